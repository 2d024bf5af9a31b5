"""From an agent file of Tensorforce 0.4, as rl-benchmark writes them, to the arguments of today's general agent.

Where the file is silent, the values are 0.4's defaults.
"""

import math
from collections.abc import Mapping
from typing import Any

from rlcompare import InputError

_KINDS = ("dqn_agent", "ppo_agent", "trpo_agent", "vpg_agent")
_KERAS_OPTIMIZERS = ("adadelta", "adagrad", "adam", "nadam", "rmsprop")
_ADAM = {"type": "adam", "learning_rate": 1e-3}


class _Spec:
    """A mapping in the file. What has not been taken out of it by the end is refused."""

    def __init__(self, values: Any, path: str, opened: list["_Spec"]) -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"{path.rstrip('.')} must be a mapping, not {values!r}.")
        self.left = {name: value for name, value in values.items() if value is not None}
        self.path, self._opened = path, opened
        opened.append(self)

    def take(self, name: str, default: Any = None) -> Any:
        return self.left.pop(name, default)

    def part(self, name: str, default: Any = None) -> "_Spec":
        return _Spec(self.take(name, default or {}), f"{self.path}{name}.", self._opened)

    def parts(self, name: str) -> list["_Spec"]:
        if not isinstance(items := self.take(name), list):
            raise InputError(f"{self.path}{name} must be a list of layers, not {items!r}.")
        return [_Spec(item, f"{self.path}{name}[{index}].", self._opened) for index, item in enumerate(items)]

    def number(self, name: str, default: float | None = None) -> float:
        value = self.take(name, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
            raise InputError(f"{self.path}{name} must be a number of at least 0, not {value!r}.")
        return float(value)

    def count(self, name: str, default: int | None = None) -> int:
        if not (value := self.number(name, default)).is_integer() or value < 1:
            raise InputError(f"{self.path}{name} must be a whole number of at least 1, not {value:g}.")
        return int(value)

    def optional(self, name: str) -> float | None:
        return self.number(name) if name in self.left else None

    def choice(self, name: str, *choices: Any) -> Any:
        """The first is the default. Any other value is left to be refused; a type, in place of all that it has."""
        if name == "type" and name not in self.left:
            raise InputError(f"{self.path}type is missing.")
        if (value := self.take(name, choices[0])) in choices:
            return value
        self.left = {f"{name}={value}": None, **({} if name == "type" else self.left)}
        return None


def translated(kind: str, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], int | None]:
    """Return the arguments, and the budget: a number of episodes counts as the most steps that they can take."""
    if kind not in _KINDS:
        raise InputError(f"type is {kind!r}. Of the agents of Tensorforce 0.4, these are read: {', '.join(_KINDS)}.")
    opened: list[_Spec] = []
    file = _Spec(arguments, "", opened)
    file.take("batched_observe")  # It decides only how often the graph is called.
    layers = [_dense(layer) for layer in file.parts("network")]
    native = _q_learning(file, layers) if kind == "dqn_agent" else _policy_gradient(kind, file, layers)
    native["reward_estimation"]["discount"] = file.number("discount", 0.99)
    native |= {name: file.number(name, 0) for name in ("entropy_regularization", "variable_noise")}
    native |= {"state_preprocessing": None, "exploration": _exploration(file)}
    budgets = [file.count("max_timesteps")] if "max_timesteps" in file.left else []
    if "max_episode_timesteps" in file.left:
        limit = native["max_episode_timesteps"] = file.count("max_episode_timesteps")
        budgets += [limit * file.count("max_episodes")] if "max_episodes" in file.left else []
    if left := [f"{spec.path}{name}" for spec in opened for name in spec.left]:
        raise InputError(
            f"It is written for Tensorforce 0.4, and these have no successor here: {', '.join(left)}. "
            "Remove them, or write the file for 0.6.5."
        )
    return native, min(budgets, default=None)


def _q_learning(file: _Spec, layers: list[Any]) -> dict[str, Any]:
    mode = file.part("update_mode", {"batch_size": 32, "frequency": 4})
    update = _update(mode, "timesteps") | {"start": int(mode.number("first_update", 0))}
    memory = file.part("memory", {"type": "replay"})
    memory.choice("type", "replay")
    memory.choice("include_next_states", True)
    policy = {"type": "parametrized_value_policy", "network": layers, "state_value_mode": "implicit"}
    return {
        "policy": policy,
        "baseline": policy,
        "update": update,
        "memory": {"type": "replay", "capacity": memory.count("capacity", 1000 * update["batch_size"])},
        "optimizer": _optimizer(file.part("optimizer", _ADAM)),
        "objective": {"type": "action_value", "huber_loss": file.optional("huber_loss")},
        "baseline_optimizer": {
            "type": "synchronization",
            "update_weight": file.number("target_update_weight", 1),
            # It counted steps then, and counts updates now.
            "sync_frequency": max(1, round(file.count("target_sync_frequency", 10_000) / update["frequency"])),
        },
        "reward_estimation": {
            "horizon": 1,
            "predict_horizon_values": "late",
            "predict_action_values": bool(file.choice("double_q_model", False, True)),
        },
    }


def _policy_gradient(kind: str, file: _Spec, layers: list[Any]) -> dict[str, Any]:
    memory = file.part("memory", {"type": "latest"})
    memory.choice("type", "latest")
    memory.choice("include_next_states", False)
    memory.take("capacity")  # Today's memory of recent episodes makes room for a batch by itself.
    objective: dict[str, Any] = {"type": "policy_gradient", "importance_sampling": kind != "vpg_agent"}
    optimizer: dict[str, Any] | None
    if kind == "ppo_agent":
        objective["clipping_value"] = file.number("likelihood_ratio_clipping", 0.2)
        step, fraction = _optimizer(file.part("step_optimizer", _ADAM)), file.number("subsampling_fraction", 0.1)
        step = {"type": "subsampling_step", "optimizer": step, "fraction": fraction}
        optimizer = {"type": "multi_step", "optimizer": step, "num_steps": file.count("optimization_steps", 50)}
    elif kind == "trpo_agent":
        objective["clipping_value"] = file.optional("likelihood_ratio_clipping")
        step = {
            "type": "natural_gradient",
            "cg_max_iterations": file.count("cg_max_iterations", 20),
            # They were of the mean divergence then. The builder converts them for each batch.
            "mean": {"kl": file.number("learning_rate", 1e-3), "damping": file.number("cg_damping", 1e-3)},
        }
        tries = file.count("ls_max_iterations", 10)
        optimizer = {"type": "linesearch_step", "optimizer": step, "max_iterations": tries, "backtracking_factor": 0.5}
    else:
        optimizer = _optimizer(file.part("optimizer", _ADAM))
    return {
        "policy": {"type": "parametrized_distributions", "network": layers},
        "update": _update(file.part("update_mode", {"batch_size": 10}), "episodes"),
        "optimizer": optimizer,
        "objective": objective,
        **_baseline(file),
    }


def _baseline(file: _Spec) -> dict[str, Any]:
    if file.choice("baseline_mode", None, "states") is None:
        return {"reward_estimation": {"horizon": "episode", "predict_horizon_values": False}}
    baseline = file.part("baseline")
    sizes = baseline.take("sizes") if baseline.choice("type", "mlp") else []
    if not isinstance(sizes, list):
        raise InputError(f"baseline.sizes must be a list of widths, not {sizes!r}.")
    layers = [_dense(_Spec({"type": "dense", "size": size}, "baseline.sizes.", [])) for size in sizes]
    return {
        "baseline": {"type": "parametrized_state_value", "network": layers},
        "baseline_objective": {"type": "state_value"},
        "baseline_optimizer": _optimizer(file.part("baseline_optimizer")),
        "reward_estimation": {
            "horizon": "episode",
            "predict_horizon_values": "early",
            "estimate_advantage": "early",
            "trace_decay": file.number("gae_lambda", 1),
        },
    }


def _update(mode: _Spec, unit: str) -> dict[str, Any]:
    mode.choice("unit", unit)
    size = mode.count("batch_size")
    return {"unit": unit, "batch_size": size, "frequency": mode.count("frequency", size)}


def _dense(layer: _Spec) -> dict[str, Any] | None:
    if not layer.choice("type", "dense"):
        return None
    bias, activation = layer.choice("bias", True, False), layer.take("activation", "relu")
    return {"type": "dense", "size": layer.count("size"), "bias": bias, "activation": activation}


def _optimizer(spec: _Spec) -> dict[str, Any] | None:
    kind = spec.choice("type", *_KERAS_OPTIMIZERS, "multi_step", "clipped_step")
    if kind == "multi_step":
        return {"type": kind, "num_steps": spec.count("num_steps", 10), "optimizer": _optimizer(spec.part("optimizer"))}
    if kind == "clipped_step":
        inner, bound = _optimizer(spec.part("optimizer")), spec.number("clipping_value")
        return {"type": "clipping_step", "threshold": bound, "mode": "value", "optimizer": inner}
    return kind and {"type": kind, "learning_rate": spec.number("learning_rate")}


def _exploration(file: _Spec) -> Any:
    if "actions_exploration" not in file.left:
        return 0.0
    spec = file.part("actions_exploration")
    return spec.choice("type", "epsilon_anneal") and {
        "type": "linear",
        "unit": "timesteps",
        "num_steps": spec.count("timesteps", 10_000),
        "initial_value": spec.number("initial_epsilon", 1.0),
        "final_value": spec.number("final_epsilon", 0.1),
    }
