"""How each shared setting reaches PFRL."""

from typing import Any

from rlcompare import Mapped, Rule, Settings, approximated, if_given, matched, only, per_environment, unsupported

_FLOAT32_EPS = 2.0**-23


def replay_overhead(settings: Settings) -> int:
    """A transition is a dict of Python objects, with two states of an LSTM if there is one."""
    states = 1300 + 16 * settings["lstm_size"] if settings.get("lstm_size") else 0
    return 800 + 600 * settings.get("prioritized_replay", False) + states


def _minibatch(name: str) -> Rule:
    def rule(size: int | None, settings: Settings) -> Mapped:
        native = {name: size or settings["rollout_steps"]}
        if settings["rollout_steps"] % native[name]:
            return approximated(native, "it does not divide the rollout, and the next epoch fills the last minibatch")
        return matched(native)

    return rule


def _standardize(how: str) -> Rule:
    def rule(standardize: bool, _: Settings) -> Mapped:
        native = {"standardize_advantages": standardize}
        return approximated(native, f"advantages are standardised {how}") if standardize else matched(native)

    return rule


def _learning_starts(steps: int, settings: Settings) -> Mapped:
    # PFRL updates once the buffer reaches its start size, and the setting means once the steps exceed it.
    start = max(steps + 1, settings["batch_size"])
    native = {"warm_up.steps": steps, "replay_start_size": start}
    if start > settings["buffer_size"]:
        return unsupported(f"it learns only once its buffer holds {start} transitions, and buffer_size is smaller")
    first_update = (steps // settings["train_freq"] + 1) * settings["train_freq"]
    pending = (settings["n_step"] - 1) * settings["n_envs"]
    if start + pending > first_update:
        return approximated(native, f"updates start later, once its buffer holds {start} whole transitions")
    return matched(native)


def _real_interval(settings: Settings) -> int:
    """PFRL asserts a multiple of update_interval."""
    return max(1, round(settings["target_update_interval"] / settings["train_freq"])) * settings["train_freq"]


def _target_update_interval(interval: int, settings: Settings) -> Mapped:
    native, train_freq = {"target_update_interval": _real_interval(settings)}, settings["train_freq"]
    # Within a round the online network stands still, so only how far the target has moved by its end counts.
    is_even = train_freq % interval == 0 if settings["tau"] < 1 else interval <= train_freq
    if interval % train_freq and not is_even:
        return approximated(native, "it must be a multiple of train_freq")
    return matched(native)


def _dqn_tau(tau: float, settings: Settings) -> Mapped:
    if tau == 1:
        return matched({"target_update_method": "hard"})
    if (updates := _real_interval(settings) / settings["target_update_interval"]) == 1:
        return matched({"target_update_method": "soft", "soft_update_tau": tau})
    native = {"target_update_method": "soft", "soft_update_tau": 1 - (1 - tau) ** updates}
    return matched(native, f"each update of the target stands for {updates:.3g}")


def _ddpg_tau(tau: float, settings: Settings) -> Mapped:
    # Its DDPG updates the targets by environment steps, and by default copies them whole every 10,000.
    count = settings["gradient_steps"]
    native = {"target_update_method": "soft", "target_update_interval": settings["train_freq"], "soft_update_tau": tau}
    if count > 1:
        native["soft_update_tau"] = 1 - (1 - tau) ** count
        return approximated(native, f"the targets move once a round, as far as {count} steps of tau would take them")
    return matched(native)


def _noise(kind: str, settings: Settings) -> Mapped:
    if kind != "ornstein-uhlenbeck":
        return matched({"explorer.kind": kind})
    if settings["n_envs"] > 1:
        return unsupported("its Ornstein-Uhlenbeck explorer has one state for all environments")
    return approximated({"explorer.kind": kind}, "the noise carries on from one episode into the next")


def _prioritized(is_on: bool, _: Settings) -> Mapped:
    # PFRL's defaults clip errors to 1 and add 0.01, where Tianshou takes them as they are.
    native = {"priorities.error_max": None, "priorities.eps": _FLOAT32_EPS, "priorities.normalize_by_max": "batch"}
    return matched(native if is_on else {})


def _learning_starts_by_episodes(steps: int, settings: Settings) -> Mapped:
    if settings["batch_size"] > settings["buffer_size"]:
        return unsupported("it needs a buffer_size of at least batch_size")
    return matched({"warm_up.steps": steps, "replay_start_size": settings["batch_size"]})


def _per_worker(name: str) -> Rule:
    return lambda count, settings: matched({name: -(-count // settings["n_envs"])}, "shared out among the workers")


def _halved_loss(name: str) -> Rule:
    return lambda weight, _: matched({name: 2 * weight}, "its loss is half the squared error")


def _share_encoder(is_shared: bool, settings: Settings) -> Mapped:
    if settings.get("lstm_size") and not is_shared:
        return unsupported("actor and critic share the LSTM, and so the encoder before it")
    return matched({"encoder.shared": is_shared})


def _trust_region(delta: float | None, _: Settings) -> Mapped:
    return matched({"use_trust_region": False} if delta is None else {"trust_region_delta": delta})


_COMMON: dict[str, Rule] = {
    "n_envs": lambda count, _: matched({}, "the width of batch_act"),
    "gamma": "gamma",
    "learning_rate": "optimizer.lr",
    "hidden_sizes": "model.hidden_sizes",
    "activation": "model.activation",
    "conv_layers": "encoder.conv_layers",
    "image_features": "encoder.features",
    "conv_activation": "encoder.activation",
    "initialization": "init.scheme",
    "optimizer": "optimizer.name",
    "optimizer_eps": "optimizer.eps",
}
_ON_POLICY: dict[str, Rule] = _COMMON | {
    "rollout_steps": "update_interval",
    "gae_lambda": "lambd",
    "log_std_init": "head.var_param_init",
}
_REPLAY: dict[str, Rule] = _COMMON | {
    "buffer_size": "replay_buffer.capacity",
    "batch_size": "minibatch_size",
    "learning_starts": _learning_starts,
    "train_freq": "update_interval",
    "gradient_steps": "n_times_update",
    "n_step": "replay_buffer.num_steps",
    "tau": "soft_update_tau",
    "max_grad_norm": "max_grad_norm",
}
_ACTOR_CRITIC: dict[str, Rule] = _REPLAY | {
    "prioritized_replay": only(False, "only its DQN family updates priorities"),
    "actor_learning_rate": if_given("actor_optimizer.lr"),
    "critic_learning_rate": if_given("critic_optimizer.lr"),
}
_NOISY: dict[str, Rule] = _ACTOR_CRITIC | {
    "exploration": _noise,
    "noise_std": "explorer.sigma",
    "noise_theta": "explorer.theta",
}
_DQN: dict[str, Rule] = _REPLAY | {
    "tau": _dqn_tau,
    "target_update_interval": _target_update_interval,
    "exploration": "explorer.kind",
    "epsilon": "explorer.epsilon",
    "boltzmann_temperature": "explorer.T",
    "dueling": "model.dueling",
    "noisy": lambda is_on, _: matched(note="FactorizedNoisyLinear layers" if is_on else ""),
    "noisy_std": "noisy.sigma_scale",
    "prioritized_replay": _prioritized,
    "priority_alpha": "priorities.alpha",
    "priority_beta": "priorities.beta",
}
_C51: dict[str, Rule] = _DQN | {"atoms": "support.n_atoms", "value_min": "support.v_min", "value_max": "support.v_max"}
_ASYNC: dict[str, Rule] = _COMMON | {
    "n_envs": lambda count, _: matched({}, "the number of worker processes"),
    "worker_steps": "t_max",
    "lstm_size": if_given("model.lstm_size"),
    "share_encoder": _share_encoder,
    "log_std_init": "head.var_param_init",
    "ent_coef": "beta",
    "max_grad_norm": "max_grad_norm",
}

MAPPINGS: dict[str, dict[str, Rule]] = {
    "ppo": _ON_POLICY
    | {
        "normalize_advantage": _standardize("over the rollout by the population deviation, not in each minibatch"),
        "share_encoder": _share_encoder,
        "ent_coef": "entropy_coef",
        "vf_coef": "value_func_coef",
        "max_grad_norm": "max_grad_norm",
        "batch_size": _minibatch("minibatch_size"),
        "epochs": "epochs",
        "clip_range": "clip_eps",
    },
    "a2c": _ON_POLICY
    | {
        "rollout_steps": per_environment("update_steps"),
        "gae_lambda": lambda value, _: matched({"use_gae": value < 1, "tau": value}),
        "normalize_advantage": only(False, "its A2C does not standardise advantages"),
        "share_encoder": _share_encoder,
        "ent_coef": "entropy_coeff",
        "vf_coef": "v_loss_coef",
        "max_grad_norm": "max_grad_norm",
    },
    "trpo": _ON_POLICY
    | {
        "normalize_advantage": _standardize("by the population deviation, not the sample's"),
        "max_kl": "max_kl",
        "cg_steps": "conjugate_gradient_max_iter",
        "cg_damping": "conjugate_gradient_damping",
        "line_search_shrink": only(0.5, "it always halves the step"),
        "line_search_steps": lambda tries, _: matched(
            {"line_search_max_backtrack": tries - 1}, "not counting the first"
        ),
        "epochs": "vf_epochs",
        "batch_size": _minibatch("vf_batch_size"),
    },
    "reinforce": _COMMON
    | {
        "n_envs": only(1, "its REINFORCE steps one environment"),
        "gamma": only(1, "its REINFORCE does not discount"),
        "batch_episodes": "batchsize",
        "log_std_init": "head.var_param_init",
        "ent_coef": "beta",
        "max_grad_norm": "max_grad_norm",
    },
    "a3c": _ASYNC | {"vf_coef": _halved_loss("v_loss_coef")},
    "acer": _ASYNC
    | {
        "vf_coef": _halved_loss("Q_loss_coef"),
        "buffer_size": _per_worker("replay_buffer.capacity"),
        "replay_starts": _per_worker("replay_start_size"),
        "replay_ratio": "n_times_replay",
        "importance_clip": "truncation_threshold",
        "trust_region": _trust_region,
        "average_decay": "trust_region_alpha",
    },
    "dqn": _DQN,
    "double-dqn": _DQN,
    "c51": _C51 | {"double": "double"},
    "rainbow": _C51,
    "iqn": _DQN
    | {
        "quantiles": "quantile_thresholds_N",
        "target_quantiles": "quantile_thresholds_N_prime",
        "acting_quantiles": "quantile_thresholds_K",
        "cosines": "model.cosines",
    },
    "drqn": _DQN
    | {
        "lstm_size": "model.lstm_size",
        "sequence_length": "episodic_update_len",
        "learning_starts": _learning_starts_by_episodes,
        "n_step": only(1, "its replay of sequences has one-step targets"),
        "prioritized_replay": only(False, "its recurrent DQN does not update priorities"),
    },
    "sac": _ACTOR_CRITIC
    | {
        "temperature": "initial_temperature",
        "learn_temperature": lambda learn, _: matched({} if learn else {"entropy_target": None}),
        "target_entropy": lambda entropy, _: matched({"entropy_target": "auto" if entropy is None else entropy}),
        "temperature_learning_rate": if_given("temperature_optimizer.lr"),
    },
    "td3": _NOISY
    | {
        "policy_delay": "policy_update_delay",
        "target_noise_std": "target_policy_smoothing_func.std",
        "target_noise_clip": "target_policy_smoothing_func.clip",
    },
    "ddpg": _NOISY
    | {
        "tau": _ddpg_tau,
        "n_step": only(1, "its DDPG discounts an n-step target by gamma, not by gamma to the n"),
        "max_grad_norm": only(None, "its DDPG does not clip gradients"),
    },
}

FIXED: dict[str, dict[str, Any]] = {
    "trpo": {"entropy_coef": 0.0},
    "a3c": {"normalize_grad_by_t_max": True},  # Losses are then means over steps, as A2C's are.
    "dqn": {"clip_delta": True, "double": False},
    "double-dqn": {"clip_delta": True, "double": True},
    "drqn": {"clip_delta": True, "double": False},
    "rainbow": {"double": True},
}
