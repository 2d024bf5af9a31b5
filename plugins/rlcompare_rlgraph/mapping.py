"""How each setting reaches RLgraph."""

import math

from rlcompare import Mapped, Rule, Settings, approximated, matched, only, unsupported

_ACTOR, _CRITIC = "optimizer_spec", "value_function_optimizer_spec"


def _scheduled(*names: str) -> Rule:
    return lambda value, _: matched({name: {"type": "schedule", "points": value} for name in names})


def _activation(name: str, _: Settings) -> Mapped:
    if name == "gelu":
        return unsupported("it has no such function")
    slope = {"model.activation_params": [0.01]} if name == "leaky_relu" else {}
    return matched({"model.activation": "swish" if name == "silu" else name, **slope})


def _hidden_sizes(sizes: list[int], _: Settings) -> Mapped:
    return matched({"model.hidden_sizes": sizes}) if sizes else unsupported("its networks need a hidden layer")


def _optimizers(*owners: str) -> dict[str, Rule]:
    def weighted(key: str, value: float, settings: Settings) -> dict[str, float]:
        """Adam steps the same under a weighted loss as under an eps and a bound that are divided by the weight."""
        weights = {_ACTOR: 1, _CRITIC: settings.get("vf_coef") or 1}
        return {f"{owner}.{key}": value / weights[owner] for owner in owners}

    def eps(value: float, settings: Settings) -> Mapped:
        reason = "TensorFlow's Adam adds it before correcting for bias, so it weighs more at first"
        return approximated(weighted("epsilon", value, settings), reason)

    def clipping(bound: float | None, settings: Settings) -> Mapped:
        if bound is None:
            return matched()
        return approximated(
            weighted("clip_grad_norm", bound, settings), "it clips each layer's weights and biases apart"
        )

    return {
        "optimizer": only("adam", "its RMSProp fails to build"),
        "optimizer_eps": eps,
        "learning_rate": _scheduled(*(f"{owner}.learning_rate" for owner in owners)),
        "max_grad_norm": clipping,
    }


def _vf_coef(weight: float, _: Settings) -> Mapped:
    if not weight:
        return unsupported("its critic has an optimiser of its own, and always learns")
    return matched(note="the critic has an optimiser of its own, whose eps and bound are scaled to match")


def _normalize_advantage(is_on: bool, _: Settings) -> Mapped:
    native = {"standardize_advantages": is_on}
    reason = "advantages are standardised over the rollout, and the critic's targets are made from those"
    return approximated(native, reason) if is_on else matched(native)


def _epochs(count: int, settings: Settings) -> Mapped:
    steps = count * math.ceil(settings["rollout_steps"] / settings["batch_size"])
    return matched({"update_spec.num_iterations": steps}, "counted in gradient steps")


def _minibatch(size: int, settings: Settings) -> Mapped:
    native = {"update_spec.sample_size": size}
    if size == settings["rollout_steps"]:
        return matched(native)
    return approximated(native, "each minibatch is a run of consecutive steps from a random start")


def _rollout_steps(steps: int, _: Settings) -> Mapped:
    return matched({"loop.rollout_steps": steps}) if steps > 1 else unsupported("it needs at least 2")


def _target_update_interval(interval: int, settings: Settings) -> Mapped:
    # It adds update_interval to a count at each update, and syncs after the one that reaches sync_interval.
    updates = max(1, round(interval / settings["train_freq"])) * settings["gradient_steps"]
    native = {"update_spec.update_interval": 1, "update_spec.sync_interval": updates}
    if interval <= settings["train_freq"]:
        return matched(native, "a sync between any two rounds")
    return approximated(native, "it counts whole rounds from the first update")


_COMMON: dict[str, Rule] = {
    "n_envs": lambda count, _: matched(note="the width of get_action"),
    "gamma": lambda gamma, _: matched({"discount": float(gamma)}),
    "hidden_sizes": _hidden_sizes,
    "activation": _activation,
    "initialization": "init.scheme",
}

PPO: dict[str, Rule] = {
    **_COMMON,
    **_optimizers(_ACTOR, _CRITIC),
    "rollout_steps": _rollout_steps,
    "gae_lambda": lambda value, _: matched({"gae_lambda": float(value)}),
    "normalize_advantage": _normalize_advantage,
    "log_std_init": lambda value, _: approximated({"init.log_std": value}, "the deviation depends on the observation"),
    "ent_coef": lambda weight, _: matched({"weight_entropy": float(weight)}),
    "vf_coef": _vf_coef,
    "batch_size": _minibatch,
    "epochs": _epochs,
    "clip_range": _scheduled("clip_ratio"),
}

DQN: dict[str, Rule] = {
    **_COMMON,
    **_optimizers(_ACTOR),
    "buffer_size": "memory_spec.capacity",
    "batch_size": "update_spec.batch_size",
    "learning_starts": "loop.learning_starts",
    "train_freq": "loop.train_freq",
    "gradient_steps": "loop.gradient_steps",
    "n_step": only(1, "only its Ray workers sum rewards"),
    "tau": only(1, "its target network is copied whole"),
    "target_update_interval": _target_update_interval,
    "exploration": only("epsilon", "it explores by epsilon only"),
    "epsilon": _scheduled("exploration_spec.epsilon_spec.decay_spec"),
}
