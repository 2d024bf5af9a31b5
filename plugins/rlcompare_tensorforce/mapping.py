"""How each setting reaches Tensorforce's general agent. It tells floats from integers, so rules cast."""

import math
from typing import Any

from rlcompare import Mapped, Rule, Settings, approximated, matched, unsupported

_ACTOR, _CRITIC = "optimizer", "baseline_optimizer"
#: Its Gaussian's deviation is (softplus(x) + 0.2) / (log(2) + 0.2).
_LEAST_STD = 0.2 / (math.log(2) + 0.2)


def _parameter(value: Any) -> Any:
    return {"type": "schedule", "points": value} if isinstance(value, list) else float(value)


def _as(*names: str) -> Rule:
    return lambda value, _: matched(dict.fromkeys(names, _parameter(value)))


def _gamma(gamma: float, _: Settings) -> Mapped:
    return matched({"reward_estimation.discount": float(gamma)}) if gamma else unsupported("it divides by gamma")


def _activation(name: str, _: Settings) -> Mapped:
    if name == "leaky_relu":
        return approximated({"model.activation": "leaky-relu"}, "its slope is 0.2, not 0.01")
    if name == "gelu":
        return unsupported("it has no such layer")
    return matched({"model.activation": "swish" if name == "silu" else name})


def _log_std_init(log_std: float, _: Settings) -> Mapped:
    if math.exp(log_std) <= _LEAST_STD:
        return unsupported(f"its deviation is always above {_LEAST_STD:.3f}")
    start = math.log(math.expm1(math.exp(log_std) * (math.log(2) + 0.2) - 0.2))
    reason = f"the deviation is a softplus of its parameter, and never falls below {_LEAST_STD:.3f}"
    return approximated({"init.stddev": round(start, 9)}, reason)


def _loss_weight(owner: str, settings: Settings) -> float:
    """The factor on an optimiser's loss that vf_coef asks for, where the critic's is half the squared error.

    Adam and RMSProp step the same under a weighted loss as under an eps and a bound that are divided by the weight.
    """
    return 2.0 * (settings.get("vf_coef") or 1) if owner == _CRITIC else 1.0


def _optimizers(*owners: str) -> dict[str, Rule]:
    def kind(name: str, _: Settings) -> Mapped:
        options = {"optimizer": name} | ({"rho": 0.99} if name == "rmsprop" else {})
        return matched({f"{owner}.{key}": value for owner in owners for key, value in options.items()})

    def eps(value: float, settings: Settings) -> Mapped:
        native = {f"{owner}.epsilon": value / _loss_weight(owner, settings) for owner in owners}
        if settings["optimizer"] == "adam":
            return approximated(native, "Keras's Adam adds it before correcting for bias, so it weighs more at first")
        return matched(native)

    return {"optimizer": kind, "optimizer_eps": eps, "learning_rate": _as(*(f"{o}.learning_rate" for o in owners))}


def _clipping(*owners: str) -> Rule:
    def rule(bound: float | None, settings: Settings) -> Mapped:
        if bound is None:
            return matched()
        native = {f"{owner}.gradient_norm_clipping": bound / _loss_weight(owner, settings) for owner in owners}
        return approximated(native, "actor and critic are clipped apart") if len(owners) > 1 else matched(native)

    return rule


def _vf_coef(weight: float, _: Settings) -> Mapped:
    if not weight:
        return unsupported("its critic has an optimiser of its own, and always learns")
    return matched(note="the critic has an optimiser of its own, whose eps and bound are scaled to match")


def _ent_coef(weight: float, _: Settings) -> Mapped:
    return matched({"model.ent_coef": float(weight)}, "times the number of an action's values, which it averages over")


def _minibatches(*owners: str) -> dict[str, Rule]:
    def size(settings: Settings) -> int:
        return settings["batch_size"] or settings["rollout_steps"]

    def epochs(count: int, settings: Settings) -> Mapped:
        steps = count * math.ceil(settings["rollout_steps"] / size(settings))
        return matched({f"{owner}.multi_step": steps for owner in owners}, "counted in gradient steps")

    def batch_size(_: int | None, settings: Settings) -> Mapped:
        if size(settings) == settings["rollout_steps"]:
            return matched(note="the whole rollout")
        native = {f"{owner}.subsampling_fraction": size(settings) for owner in owners}
        return approximated(native, "each minibatch is drawn anew, with replacement")

    return {"epochs": epochs, "batch_size": batch_size}


def _normalize_advantage(is_on: bool, _: Settings) -> Mapped:
    if not is_on:
        return matched()
    native = {"reward_estimation.advantage_processing": "batch_normalization"}
    return approximated(native, "advantages are standardised over the rollout, by a deviation of at least 0.01")


def _dqn_envs(count: int, _: Settings) -> Mapped:
    return approximated({}, "with several, steps enter replay only as their episode ends") if count > 1 else matched()


def _buffer_size(size: int, settings: Settings) -> Mapped:
    if size <= settings["batch_size"] + settings["n_step"] + 2:
        return unsupported("its memory must be larger than a batch")
    # Each insertion copies the whole memory, so it gets no more room than a run can fill.
    room = min(size, 2 * settings["steps"] + settings["batch_size"] + settings["n_step"] + 2)
    return matched({"memory.capacity": room})


def _target_rounds(settings: Settings) -> int:
    return max(1, round(settings["target_update_interval"] / settings["train_freq"]))


def _tau(tau: float, settings: Settings) -> Mapped:
    updates = _target_rounds(settings) * settings["train_freq"] / settings["target_update_interval"]
    if tau == 1 or updates == 1:
        return matched({"baseline_optimizer.update_weight": _parameter(tau)})
    native = {"baseline_optimizer.update_weight": 1 - (1 - tau) ** updates}
    return matched(native, f"each update of the target stands for {updates:.3g}")


def _target_update_interval(_: int, settings: Settings) -> Mapped:
    updates = _target_rounds(settings) * settings["gradient_steps"]
    reason = "it counts gradient steps from the first, and a step that syncs the target still uses the old one"
    return approximated({"baseline_optimizer.sync_frequency": updates}, reason)


def _dueling(is_on: bool, _: Settings) -> Mapped:
    native = {"policy.state_value_mode": "separate" if is_on else "implicit"}
    return approximated(native, "value and advantage share the last hidden layer too") if is_on else matched(native)


def _never_dueling(is_on: bool, settings: Settings) -> Mapped:
    if is_on:
        return unsupported("its target would be the mean of the next Q-values, not the largest; use double-dqn")
    return _dueling(is_on, settings)


def _exploration(kind: str, _: Settings) -> Mapped:
    return matched() if kind == "epsilon" else unsupported("its value-based policy is greedy or uniform")


_COMMON: dict[str, Rule] = {
    "n_envs": lambda count, _: matched(note="parallel_interactions"),
    "gamma": _gamma,
    "hidden_sizes": "model.hidden_sizes",
    "activation": _activation,
    "initialization": "init.scheme",
}
_ON_POLICY: dict[str, Rule] = _COMMON | {
    "rollout_steps": lambda steps, _: approximated(
        {"loop.rollout_steps": steps}, "a rollout has one more row for each episode that is truncated or goes on"
    ),
    "gae_lambda": _as("reward_estimation.trace_decay"),
    "normalize_advantage": _normalize_advantage,
    "log_std_init": _log_std_init,
}
_A2C: dict[str, Rule] = {
    **_ON_POLICY,
    **_optimizers(_ACTOR, _CRITIC),
    "ent_coef": _ent_coef,
    "vf_coef": _vf_coef,
    "max_grad_norm": _clipping(_ACTOR, _CRITIC),
}
_DQN: dict[str, Rule] = {
    **_COMMON,
    **_optimizers(_ACTOR),
    "n_envs": _dqn_envs,
    "buffer_size": _buffer_size,
    "batch_size": "update.batch_size",
    "learning_starts": "loop.learning_starts",
    "train_freq": "loop.train_freq",
    "gradient_steps": "loop.gradient_steps",
    "n_step": "reward_estimation.horizon",
    "tau": _tau,
    "max_grad_norm": _clipping(_ACTOR),
    "target_update_interval": _target_update_interval,
    "exploration": _exploration,
    "epsilon": "loop.epsilon",
    "dueling": _dueling,
}

MAPPINGS: dict[str, dict[str, Rule]] = {
    "a2c": _A2C,
    "ppo": {
        **_A2C,
        **_minibatches(_ACTOR, _CRITIC),
        "clip_range": lambda value, _: approximated(
            {"objective.clipping_value": _parameter(value)}, "its lower bound is 1 / (1 + clip_range)"
        ),
    },
    "trpo": {
        **_ON_POLICY,
        **_optimizers(_CRITIC),
        **_minibatches(_CRITIC),
        "max_kl": lambda bound, _: approximated(
            {"loop.max_kl": bound}, "it sizes the full step, but the line search never checks the divergence"
        ),
        "cg_steps": "optimizer.optimizer.cg_max_iterations",
        "cg_damping": lambda damping, _: approximated(
            {"loop.cg_damping": damping}, "it adds at most 1, to a Fisher matrix that is summed over the rollout"
        ),
        "line_search_shrink": _as("optimizer.backtracking_factor"),
        "line_search_steps": lambda tries, _: approximated(
            {"optimizer.max_iterations": tries}, "it shrinks the step while that lowers the loss, and never rejects it"
        ),
    },
    "reinforce": {
        **_COMMON,
        **_optimizers(_ACTOR),
        "n_envs": lambda count, _: (
            approximated({}, "with several, an episode may span an update") if count > 1 else matched()
        ),
        "batch_episodes": "update.batch_size",
        "log_std_init": _log_std_init,
        "ent_coef": _ent_coef,
        "max_grad_norm": _clipping(_ACTOR),
    },
    "dqn": {**_DQN, "dueling": _never_dueling},
    "double-dqn": _DQN,
}

_POLICY_GRADIENT = {
    "policy.type": "parametrized_distributions",
    "objective.type": "policy_gradient",
    "reward_estimation.horizon": "episode",
}
# "early" advantages are those of the critic as it was before the update.
_WITH_CRITIC = _POLICY_GRADIENT | {
    "baseline.type": "parametrized_state_value",
    "baseline_objective.type": "state_value",
    "reward_estimation.predict_horizon_values": "early",
    "reward_estimation.estimate_advantage": "early",
}
_Q_LEARNING = {
    "policy.type": "parametrized_value_policy",
    "memory.type": "replay",
    "objective.type": "action_value",
    "objective.huber_loss": 1.0,
    "baseline_optimizer.type": "synchronization",
    "reward_estimation.predict_horizon_values": "late",
}
_RATIO = {"objective.importance_sampling": True}

FIXED: dict[str, dict[str, Any]] = {
    "a2c": _WITH_CRITIC,
    "ppo": _WITH_CRITIC | _RATIO,
    "trpo": {
        **_WITH_CRITIC,
        **_RATIO,
        "optimizer.type": "linesearch_step",
        "optimizer.optimizer.type": "natural_gradient",
    },
    "reinforce": _POLICY_GRADIENT | {"reward_estimation.predict_horizon_values": False},
    "dqn": _Q_LEARNING,
    "double-dqn": _Q_LEARNING | {"reward_estimation.predict_action_values": True},
}
