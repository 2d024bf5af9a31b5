"""How each shared setting reaches Tianshou."""

from typing import Any

from rlcompare import Mapped, Rule, Settings, approximated, if_given, matched, only, unsupported


def _ppo_batch_size(size: int, settings: Settings) -> Mapped:
    native = {"update.batch_size": size}
    if settings["rollout_steps"] % size:
        return approximated(native, "it does not divide the rollout, and the rest joins the last minibatch")
    return matched(native)


def _trpo_batch_size(size: int | None, settings: Settings) -> Mapped:
    if size in (None, settings["rollout_steps"]):
        return matched({"update.batch_size": None})
    return unsupported("it would also make a policy step for each minibatch")


def _target_update_interval(interval: int, settings: Settings) -> Mapped:
    # Tianshou counts gradient steps. An interval within one round means a sync before every round.
    rounds = max(1, round(interval / settings["train_freq"]))
    native = {"target_update_freq": rounds * settings["gradient_steps"]}
    if interval > settings["train_freq"] and interval % settings["train_freq"]:
        return approximated(native, f"it is rounded to {rounds * settings['train_freq']}, a multiple of train_freq")
    return matched(native, "counted in gradient steps")


def _noise(kind: str, _: Settings) -> Mapped:
    if kind == "ornstein-uhlenbeck":
        return approximated({"noise.kind": kind}, "the noise carries on from one episode into the next")
    return matched({"noise.kind": kind})


_COMMON: dict[str, Rule] = {
    "n_envs": lambda count, _: matched({}, "the width of its Collector"),
    "gamma": "gamma",
    "learning_rate": "optim.lr",
    "hidden_sizes": "net.hidden_sizes",
    "activation": "net.activation",
    "initialization": "init.scheme",
    "optimizer": "optim.name",
    "optimizer_eps": "optim.eps",
}
_ON_POLICY: dict[str, Rule] = _COMMON | {
    "rollout_steps": "collect.n_step",
    "gae_lambda": "gae_lambda",
    "normalize_advantage": "advantage_normalization",
    "log_std_init": "actor.sigma_param",
}
_JOINT_LOSS: dict[str, Rule] = _ON_POLICY | {
    "ent_coef": "ent_coef",
    "vf_coef": "vf_coef",
    "max_grad_norm": "max_grad_norm",
}
_REPLAY: dict[str, Rule] = _COMMON | {
    "buffer_size": "buffer.total_size",
    "batch_size": "update.sample_size",
    "learning_starts": "collect.random_steps",
    "train_freq": "collect.n_step",
    "gradient_steps": "update.repeat",
    "n_step": "n_step_return_horizon",
    "tau": "tau",
    "max_grad_norm": only(None, "it does not clip the gradients of off-policy algorithms"),
}
_ACTOR_CRITIC: dict[str, Rule] = _REPLAY | {
    "actor_learning_rate": if_given("policy_optim.lr"),
    "critic_learning_rate": if_given("critic_optim.lr"),
}
_DDPG: dict[str, Rule] = _ACTOR_CRITIC | {
    "exploration": _noise,
    "noise_std": "noise.sigma",
    "noise_theta": "noise.theta",
}

MAPPINGS: dict[str, dict[str, Rule]] = {
    "ppo": _JOINT_LOSS | {"batch_size": _ppo_batch_size, "epochs": "update.repeat", "clip_range": "eps_clip"},
    "a2c": _JOINT_LOSS | {"normalize_advantage": only(False, "its A2C does not standardise advantages")},
    "trpo": _ON_POLICY
    | {
        "max_kl": "max_kl",
        "cg_steps": only(10, "it always makes 10 iterations"),
        "cg_damping": only(0.1, "its damping is always 0.1"),
        "line_search_shrink": "backtrack_coeff",
        "line_search_steps": "max_backtracks",
        "epochs": "optim_critic_iters",
        "batch_size": _trpo_batch_size,
    },
    "dqn": _REPLAY
    | {
        "tau": only(1.0, "it always copies the whole network to the target"),
        "target_update_interval": _target_update_interval,
        "exploration": lambda kind, _: matched() if kind == "epsilon" else unsupported("it has only epsilon-greedy"),
        "epsilon": "policy.eps_training",
    },
    "sac": _ACTOR_CRITIC
    | {
        "temperature": "alpha.value",
        "learn_temperature": "alpha.auto",
        "target_entropy": lambda entropy, _: matched({"alpha.target_entropy": "auto" if entropy is None else entropy}),
        "temperature_learning_rate": if_given("alpha_optim.lr"),
    },
    "td3": _DDPG
    | {"policy_delay": "update_actor_freq", "target_noise_std": "policy_noise", "target_noise_clip": "noise_clip"},
    "ddpg": _DDPG,
}

#: Where its own default is not what the other libraries do.
FIXED: dict[str, dict[str, Any]] = {
    "a2c": {"update.batch_size": None, "update.repeat": 1},
    "trpo": {"update.repeat": 1},
    "dqn": {"is_double": False, "huber_loss_delta": 1.0},
    "sac": {"actor.conditioned_sigma": True},
    "td3": {"noise.clip": True},
    "ddpg": {"noise.clip": True},
}
