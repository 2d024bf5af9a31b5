"""RLgraph's agents, assembled from native values."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlcompare import RunError, Setup, initial_layers, value_at
from rlcompare_rlgraph.components import DQN, PPO, Adam, Followed, Value, spaces
from rlcompare_rlgraph.loop import ReplayAgent, RolloutAgent


def ppo(setup: Setup) -> RolloutAgent:
    native, width = _arguments(setup), _width(setup.envs.action_space)
    loop, model, init = (native.pop(group) for group in ("loop", "model", "init"))
    log_std = init.pop("log_std", None)
    hidden, head = _network(setup, model, init, width if log_std is None else 2 * width, is_policy=True)
    if log_std is not None:
        head["weights_spec"][:, width:], head["biases_spec"][width:] = 0, log_std
    value_hidden, value_head = _network(setup, model, init, 1)
    native.setdefault("network_spec", hidden)
    native.setdefault("value_function_spec", {"type": Value, "network_spec": value_hidden, "head": value_head})
    native.setdefault("policy_spec", {"action_adapter_spec": head})
    return RolloutAgent(PPO(memory_spec={"type": "ring_buffer", "capacity": 1}, **native), setup.envs, **loop)


def dqn(setup: Setup) -> ReplayAgent:
    native = _arguments(setup)
    loop, model, init = (native.pop(group) for group in ("loop", "model", "init"))
    hidden, head = _network(setup, model, init, _width(setup.envs.action_space))
    native.setdefault("network_spec", hidden)
    native.setdefault("policy_spec", {"action_adapter_spec": head})
    return ReplayAgent(DQN(**native), setup.envs, **loop)


def _arguments(setup: Setup) -> dict[str, Any]:
    native, space = _specs(setup.native, setup), setup.envs.action_space
    for name in {"optimizer_spec", "value_function_optimizer_spec"} & set(native):
        native[name].setdefault("type", Adam)
    threads = {"inter_op_parallelism_threads": 1, "intra_op_parallelism_threads": 1}
    return {
        **native,
        # Given bounds, it would take a Beta distribution. The core clips a Gaussian's draws.
        "state_space": spaces.FloatBox(shape=setup.envs.observation_space.shape),
        "action_space": spaces.FloatBox(shape=space.shape) if space.shape else spaces.IntBox(_width(space)),
        "execution_spec": {"seed": setup.seed, "disable_monitoring": True, "session_config": threads},
        "observe_spec": {"buffer_enabled": False, "buffer_size": 1},
    }


def _width(space: Any) -> int:
    """The number of values of a Box, or of choices of a Discrete."""
    return int(space.shape[0] if space.shape else space.n)


def _specs(value: Any, setup: Setup) -> Any:
    """Return a copy of native values in which each schedule follows the run's steps."""
    if isinstance(value, str) and "." in value:
        raise RunError(f"The native value {value!r} is refused: RLgraph would import and call it, and config is data.")
    if isinstance(value, list):
        return [_specs(item, setup) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") != "schedule":
        return {name: _specs(item, setup) for name, item in value.items()}
    points = value["points"]
    if not isinstance(points, list):
        return float(points)
    return {"type": Followed, "read": lambda: value_at(points, setup.envs.steps)}


def _network(
    setup: Setup, model: dict[str, Any], init: dict[str, Any], outputs: int, is_policy: bool = False
) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    """Return the specs of the hidden layers, and the initial values of the output layer."""
    options = dict(model)
    sizes = [setup.envs.observation_space.shape[0], *options.pop("hidden_sizes"), outputs]
    layers = initial_layers(sizes, is_policy=is_policy, **init)
    *hidden, head = ({"weights_spec": weights, "biases_spec": biases} for weights, biases in layers)
    dense = {"type": "dense", **options}
    return [{**dense, "units": sizes[n], "scope": f"hidden{n}", **each} for n, each in enumerate(hidden, 1)], head
