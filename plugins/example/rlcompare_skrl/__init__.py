"""skrl's PPO, declared without importing skrl."""

from pathlib import Path

import rlcompare as rc


def _minibatches(size: int, settings: rc.Settings) -> rc.Mapped:
    count, rest = divmod(settings["rollout_steps"], size)
    return rc.unsupported("it must divide rollout_steps") if rest else rc.matched({"mini_batches": count})


def _normalize_advantage(normalize: bool, _: rc.Settings) -> rc.Mapped:
    reason = "advantages are always standardised, over the whole rollout"
    return rc.approximated({}, reason) if normalize else rc.unsupported(reason)


PPO = rc.Algorithm(
    name="ppo",
    builder="rlcompare_skrl.agent:SkrlPpo",
    actions=("Discrete",),
    mapping={
        "n_envs": lambda count, _: rc.matched({}, "the width of its memory"),
        "gamma": "discount_factor",
        "learning_rate": "optimizer.lr",
        "optimizer": "optimizer.name",
        "optimizer_eps": "optimizer.eps",
        "hidden_sizes": "model.hidden_sizes",
        "activation": "model.activation",
        "initialization": "init.scheme",
        "rollout_steps": rc.per_environment("rollouts"),
        "batch_size": _minibatches,
        "epochs": "learning_epochs",
        "gae_lambda": "gae_lambda",
        "normalize_advantage": _normalize_advantage,
        "clip_range": "ratio_clip",
        "ent_coef": "entropy_loss_scale",
        "vf_coef": "value_loss_scale",
        "max_grad_norm": lambda norm, _: rc.matched({"grad_norm_clip": norm or 0}),
        "kl_threshold": "kl_threshold",
    },
    # By default skrl clips the value loss, and does not bootstrap at a time limit.
    fixed={"value_clip": 0, "time_limit_bootstrap": True},
    driver="The plugin's loop calls the agent's own methods, in place of skrl's trainer.",
    settings={"kl_threshold": rc.Setting(0.0, "KL that ends an epoch early; 0 is none.", at_least=0, probe_value=1e-6)},
)


@rc.hookimpl
def rlcompare_libraries() -> list[rc.Library]:
    return [rc.Library("skrl", distributions=("skrl",), algorithms=(PPO,), presets=Path(__file__).parent / "presets")]
