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


def _prioritized(wanted: bool, _: Settings) -> Mapped:
    if not wanted:
        return matched()
    return matched(
        {"buffer.prioritized": True}, "errors are not clipped, and weights are divided by the batch's largest"
    )


def _priority_alpha(alpha: float, _: Settings) -> Mapped:
    return matched({"buffer.alpha": alpha}) if alpha else unsupported("it must be above 0; turn prioritized_replay off")


def _hindsight(goals: str, settings: Settings) -> Mapped:
    if goals == "none":
        return matched()
    if goals != "future":
        return unsupported("it takes only future goals")
    if settings["prioritized_replay"] or "sequence_length" in settings:
        return unsupported("its hindsight buffer has neither priorities nor sequences")
    return approximated(
        {"buffer.hindsight": True},
        "a batch's transitions from one episode share one goal, and the number of episodes to relabel is rounded down "
        "for each environment",
    )


def _value_max(highest: float, settings: Settings) -> Mapped:
    return (
        matched({"policy.v_max": highest})
        if highest > settings["value_min"]
        else unsupported("it must exceed value_min")
    )


def _double(wanted: bool, _: Settings) -> Mapped:
    return matched() if wanted else approximated({}, "it is always double: the online network chooses the next action")


def _several(name: str) -> Rule:
    return lambda count, _: matched({name: count}) if count > 1 else unsupported("it needs at least 2")


_NETWORK: dict[str, Rule] = {
    "learning_rate": "optim.lr",
    "hidden_sizes": "net.hidden_sizes",
    "activation": "net.activation",
    "conv_layers": "encoder.conv_layers",
    "image_features": "encoder.features",
    "conv_activation": "encoder.activation",
    "initialization": "init.scheme",
    "optimizer": "optim.name",
    "optimizer_eps": "optim.eps",
}
_COMMON: dict[str, Rule] = _NETWORK | {
    "n_envs": lambda count, _: matched({}, "the width of its Collector"),
    "gamma": "gamma",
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
    "share_encoder": "encoder.shared",
}
_NO_CLIPPING = only(None, "it does not clip the gradients of off-policy algorithms")
_REPLAY: dict[str, Rule] = _COMMON | {
    "buffer_size": "buffer.total_size",
    "batch_size": "update.sample_size",
    "learning_starts": "collect.random_steps",
    "train_freq": "collect.n_step",
    "gradient_steps": "update.repeat",
    "n_step": "n_step_return_horizon",
    "max_grad_norm": _NO_CLIPPING,
    "prioritized_replay": _prioritized,
    "priority_alpha": _priority_alpha,
    "priority_beta": "buffer.beta",
    "hindsight": _hindsight,
    # It leaves one in future_k as it was.
    "hindsight_goals": lambda goals, _: matched({"buffer.future_k": goals + 1}),
}
_OFFLINE: dict[str, Rule] = _NETWORK | {"batch_size": "update.sample_size"}

_Q_VALUES: dict[str, Rule] = {
    "tau": only(1.0, "it always copies the whole network to the target"),
    "dueling": "q.dueling",
}
_DQN: dict[str, Rule] = (
    _REPLAY
    | _Q_VALUES
    | {
        "target_update_interval": _target_update_interval,
        "exploration": lambda kind, _: matched() if kind == "epsilon" else unsupported("it has only epsilon-greedy"),
        "epsilon": "policy.eps_training",
        "noisy": lambda noisy, _: matched(note="rlcompare renews the noise in each pass, and acts with it" * noisy),
        "noisy_std": lambda std, _: matched(
            {"q.noisy_std": std}, "for biases it is scaled by a layer's outputs, as in PFRL, unless q.own_bias_noise"
        ),
    }
)
_C51: dict[str, Rule] = _DQN | {"atoms": "policy.num_atoms", "value_min": "policy.v_min", "value_max": _value_max}
_IQN: dict[str, Rule] = _DQN | {
    "quantiles": _several("policy.online_sample_size"),
    "target_quantiles": _several("policy.target_sample_size"),
    "acting_quantiles": _several("policy.sample_size"),
    "cosines": "q.num_cosines",
}

_ACTOR_CRITIC: dict[str, Rule] = {
    "tau": "tau",
    "actor_learning_rate": if_given("policy_optim.lr"),
    "critic_learning_rate": if_given("critic_optim.lr"),
}
_SOFT: dict[str, Rule] = _ACTOR_CRITIC | {
    "temperature": "alpha.value",
    "learn_temperature": "alpha.auto",
    "target_entropy": lambda entropy, _: matched({"alpha.target_entropy": "auto" if entropy is None else entropy}),
    "temperature_learning_rate": if_given("alpha_optim.lr"),
}
_DDPG: dict[str, Rule] = (
    _REPLAY | _ACTOR_CRITIC | {"exploration": _noise, "noise_std": "noise.sigma", "noise_theta": "noise.theta"}
)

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
    "reinforce": _COMMON
    | {
        "n_envs": only(1, "to collect whole episodes, its Collector would have some environments wait"),
        "batch_episodes": "collect.n_episode",
        "log_std_init": "actor.sigma_param",
    },
    "dqn": _DQN,
    "double-dqn": _DQN,
    "c51": _C51 | {"double": _double},
    "rainbow": _C51,
    "qrdqn": _DQN | {"double": _double, "quantiles": _several("num_quantiles")},
    "iqn": _IQN | {"double": _double},
    "double-iqn": _IQN,
    "drqn": _DQN | {"lstm_size": "q.lstm_size", "sequence_length": "buffer.stack_num"},
    "sac": _REPLAY | _SOFT,
    "td3": _DDPG
    | {"policy_delay": "update_actor_freq", "target_noise_std": "policy_noise", "target_noise_clip": "noise_clip"},
    "ddpg": _DDPG,
    "cql": _OFFLINE
    | _SOFT
    | {
        "gamma": "gamma",
        "max_grad_norm": lambda norm, _: matched({"max_grad_norm": norm}, "of each critic; the actor's is not clipped"),
        "cql_weight": "cql_weight",
        "cql_temperature": "temperature",
        "cql_actions": "num_repeat_actions",
        "lagrange": "with_lagrange",
        "lagrange_threshold": "lagrange_threshold",
        "lagrange_learning_rate": "cql_alpha_lr",
        "calibrated": "calibrated",
    },
    "discrete-cql": _OFFLINE
    | _Q_VALUES
    | {
        "gamma": "gamma",
        "n_step": "n_step_return_horizon",
        "max_grad_norm": _NO_CLIPPING,
        "target_update_interval": "target_update_freq",
        "quantiles": _several("num_quantiles"),
        "cql_weight": "min_q_weight",
    },
    "bc": _OFFLINE,
}

_WHOLE_ROLLOUT = {"update.batch_size": None, "update.repeat": 1}
_SINGLE_Q = {"is_double": False, "huber_loss_delta": 1.0}

#: Where its own default is not what the other libraries do.
FIXED: dict[str, dict[str, Any]] = {
    "a2c": _WHOLE_ROLLOUT,
    "trpo": {"update.repeat": 1},
    "reinforce": _WHOLE_ROLLOUT,
    "dqn": _SINGLE_Q,
    "double-dqn": _SINGLE_Q | {"is_double": True},
    "drqn": _SINGLE_Q,
    "sac": {"actor.conditioned_sigma": True},
    "td3": {"noise.clip": True},
    "ddpg": {"noise.clip": True},
    "cql": {"actor.conditioned_sigma": True},
}
