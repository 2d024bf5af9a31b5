"""Stable-Baselines3 with sb3-contrib. Native names are the arguments of the algorithm's constructor."""

from typing import Any

from rlcompare import (
    Algorithm,
    Library,
    Mapped,
    Published,
    Rule,
    Settings,
    approximated,
    hookimpl,
    matched,
    only,
    per_environment,
    unsupported,
)

_SOURCE = "the constructor defaults of Stable-Baselines3 and sb3-contrib 2.9"
_ONE_RATE = only(None, "it has one learning rate for all networks")


def _on_policy_initialization(scheme: str, _: Settings) -> Mapped:
    own = scheme == "orthogonal"
    return matched({"policy_kwargs.ortho_init": own, "init.scheme": "torch" if own else scheme})


def _max_grad_norm(norm: float | None, _: Settings) -> Mapped:
    return matched({"max_grad_norm": norm}, "" if norm else "passed as infinity, since None raises")


def _ppo_batch_size(size: int, settings: Settings) -> Mapped:
    if settings["rollout_steps"] % size:
        return approximated({"batch_size": size}, "it does not divide the rollout, and the last minibatch is short")
    return matched({"batch_size": size})


def _trpo_batch_size(size: int | None, settings: Settings) -> Mapped:
    return _ppo_batch_size(size or settings["rollout_steps"], settings)


def _target_update_interval(interval: int, settings: Settings) -> Mapped:
    native, n_envs = {"target_update_interval": interval}, settings["n_envs"]
    if interval > settings["train_freq"] and interval % n_envs:
        return approximated(native, f"it is rounded down to {interval // n_envs * n_envs}, a multiple of n_envs")
    return matched(native)


def _epsilon(epsilon: Any, settings: Settings) -> Mapped:
    points = epsilon if isinstance(epsilon, list) else [[0, epsilon], [settings["steps"], epsilon]]
    if len(points) > 2 or points[0][0] > 0 or points[-1][0] == 0:
        return matched({"exploration_schedule": points}, "set as an attribute; the constructor takes only a line")
    (_, first), (end, last) = points
    fraction = end / settings["steps"]
    return matched({"exploration_initial_eps": first, "exploration_final_eps": last, "exploration_fraction": fraction})


def _temperature(temperature: float, settings: Settings) -> Mapped:
    return matched({"ent_coef": f"auto_{temperature}" if settings["learn_temperature"] else temperature})


_COMMON: dict[str, Rule] = {
    "n_envs": lambda count, _: matched({}, "the width of its VecEnv"),
    "gamma": "gamma",
    "learning_rate": "learning_rate",
    "hidden_sizes": "policy_kwargs.net_arch",
    "activation": "policy_kwargs.activation_fn",
    "initialization": "init.scheme",
    "optimizer": "policy_kwargs.optimizer_class",
    "optimizer_eps": "policy_kwargs.optimizer_kwargs.eps",
}
_ON_POLICY: dict[str, Rule] = _COMMON | {
    "initialization": _on_policy_initialization,
    "rollout_steps": per_environment("n_steps"),
    "gae_lambda": "gae_lambda",
    "normalize_advantage": "normalize_advantage",
    "log_std_init": "policy_kwargs.log_std_init",
}
_A2C: dict[str, Rule] = _ON_POLICY | {"ent_coef": "ent_coef", "vf_coef": "vf_coef", "max_grad_norm": _max_grad_norm}
_PPO: dict[str, Rule] = _A2C | {"batch_size": _ppo_batch_size, "epochs": "n_epochs", "clip_range": "clip_range"}
_TRPO: dict[str, Rule] = _ON_POLICY | {
    "max_kl": "target_kl",
    "cg_steps": "cg_max_steps",
    "cg_damping": "cg_damping",
    "line_search_shrink": "line_search_shrinking_factor",
    "line_search_steps": "line_search_max_iter",
    "epochs": "n_critic_updates",
    "batch_size": _trpo_batch_size,
}
_REPLAY: dict[str, Rule] = _COMMON | {
    "buffer_size": "buffer_size",
    "batch_size": "batch_size",
    "learning_starts": "learning_starts",
    "train_freq": per_environment("train_freq"),
    "gradient_steps": "gradient_steps",
    "n_step": "n_steps",
    "tau": "tau",
}
_DQN: dict[str, Rule] = _REPLAY | {
    "max_grad_norm": _max_grad_norm,
    "target_update_interval": _target_update_interval,
    "exploration": lambda kind, _: matched() if kind == "epsilon" else unsupported("it has only epsilon-greedy"),
    "epsilon": _epsilon,
}
_ACTOR_CRITIC: dict[str, Rule] = _REPLAY | {"actor_learning_rate": _ONE_RATE, "critic_learning_rate": _ONE_RATE}
_SAC: dict[str, Rule] = _ACTOR_CRITIC | {
    "temperature": _temperature,
    "learn_temperature": lambda learn, _: matched({}, 'through "auto" in ent_coef'),
    "target_entropy": lambda entropy, _: matched({"target_entropy": "auto" if entropy is None else entropy}),
    "temperature_learning_rate": _ONE_RATE,
}
_DDPG: dict[str, Rule] = _ACTOR_CRITIC | {
    "exploration": "action_noise.kind",
    "noise_std": "action_noise.sigma",
    "noise_theta": "action_noise.theta",
}
_TD3: dict[str, Rule] = _DDPG | {
    "policy_delay": "policy_delay",
    "target_noise_std": "target_policy_noise",
    "target_noise_clip": "target_noise_clip",
}


def _algorithm(
    name: str, actions: tuple[str, ...], mapping: dict[str, Rule], *differences: str, **defaults: Any
) -> Algorithm:
    """`defaults` are the constructor's, where the shared ones differ."""
    unscaled = {"rescale_actions": False} if "rollout_steps" in mapping else {}
    published = {kind: Published(_SOURCE, defaults | (unscaled if kind == "Box" else {})) for kind in actions}
    return Algorithm(
        name, f"rlcompare_sb3.agents:{name}", actions, mapping, published=published, differences=differences
    )


_NOISY_WARM_UP = "It adds the exploration noise to the random actions of the warm-up too."
_BOTH = ("Box", "Discrete")


@hookimpl
def rlcompare_libraries() -> list[Library]:
    algorithms = (
        _algorithm("ppo", _BOTH, _PPO),
        _algorithm("a2c", _BOTH, _A2C),
        _algorithm(
            "trpo",
            _BOTH,
            _TRPO,
            "The trust region bounds KL(new, old); PFRL and Tianshou bound KL(old, new).",
            cg_steps=15,
            line_search_shrink=0.8,
            batch_size=128,
        ),
        _algorithm(
            "dqn",
            ("Discrete",),
            _DQN,
            "One coin decides for all environments whether a step is random.",
            max_grad_norm=10,
        ),
        _algorithm("sac", ("Box",), _SAC),
        _algorithm("td3", ("Box",), _TD3, _NOISY_WARM_UP),
        _algorithm("ddpg", ("Box",), _DDPG, _NOISY_WARM_UP),
    )
    reserved = {
        "env": "rlcompare supplies the environments",
        "seed": "the run's seed decides it",
        "device": "use --device",
        "use_rms_prop": "the setting optimizer decides it",
        "rms_prop_eps": "the setting optimizer_eps decides it",
        "tensorboard_log": "`rlcompare export` writes TensorBoard files",
        "optimize_memory_usage": "it loses the final observation, which truncation bootstraps from",
        "replay_buffer_kwargs.handle_timeout_termination": "the setting time_limit decides it for all libraries",
    }
    return [Library("sb3", ("stable-baselines3", "sb3-contrib"), algorithms, reserved=reserved)]
