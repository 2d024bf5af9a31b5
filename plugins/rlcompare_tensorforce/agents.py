"""Tensorforce's agents, assembled from native values."""

from __future__ import annotations

from collections import deque
from copy import deepcopy
from functools import partial
from typing import Any, Callable

from rlcompare import RunError, Setup, initial_layers, value_at
from rlcompare_tensorforce.loop import EpisodicAgent, ReplayAgent, RolloutAgent, TensorforceAgent
from rlcompare_tensorforce.modules import Followed, allow_single_steps

#: It keeps room for whole episodes. This is their length where the environment names no limit.
_EPISODE_STEPS = 1000
#: The adapter asks for each update. An integer here would also tie down how often `observe` reaches the memory.
_ANY_FREQUENCY = {"type": "constant", "value": 1}


def on_policy(setup: Setup) -> TensorforceAgent:
    rollout_steps = setup.native.pop("loop")["rollout_steps"]

    def build(rows: Callable[[], int]) -> Any:
        batch_size = {"type": Followed, "read": rows, "bounds": (1, 2 * rollout_steps)}
        agent = _general(
            setup,
            update={"unit": "timesteps", "batch_size": batch_size, "frequency": _ANY_FREQUENCY},
            max_episode_timesteps=rollout_steps // setup.envs.count + 1,
            buffer_observe="episode",
        )
        allow_single_steps(agent.model)
        return agent

    return RolloutAgent(build, setup.envs, rollout_steps)


def trpo(setup: Setup) -> TensorforceAgent:
    loop, options = setup.native["loop"], setup.native["optimizer"]["optimizer"]
    scale = loop["rollout_steps"] / _action_values(setup)
    for name, value in _natural_gradient(loop["max_kl"], loop["cg_damping"], scale).items():
        options.setdefault(name, value)
    return on_policy(setup)


def _natural_gradient(kl: float, damping: float, scale: float) -> dict[str, float]:
    """Its divergence is a sum over the batch and a mean over the action's values, and its rate is the root of that."""
    return {"learning_rate": (kl * scale) ** 0.5, "cg_damping": min(1.0, damping * scale)}


def reinforce(setup: Setup) -> TensorforceAgent:
    update, limit = {"unit": "episodes", **setup.native.pop("update")}, setup.envs.episode_limit or _EPISODE_STEPS
    return EpisodicAgent(_general(setup, "episode", update=update, max_episode_timesteps=limit), setup.envs)


def dqn(setup: Setup) -> TensorforceAgent:
    native, envs = setup.native, setup.envs
    loop = native.pop("loop")
    epsilon = loop.pop("epsilon", None)

    def exploration() -> float:
        return 1.0 if envs.steps < loop["learning_starts"] else value_at(epsilon, envs.steps)

    # With several environments it holds each episode back, and its memory must have room for two.
    held = min((envs.episode_limit or _EPISODE_STEPS) + 1, native["memory"]["capacity"] // 2)
    agent = _general(
        setup,
        "episode" if envs.count > 1 else 1,
        update={"unit": "timesteps", "frequency": _ANY_FREQUENCY, **native.pop("update")},
        max_episode_timesteps=max(held, native["reward_estimation"]["horizon"]) if envs.count > 1 else None,
        exploration={"type": Followed, "read": exploration, "bounds": (0, 1)},
    )
    return ReplayAgent(agent, envs, **loop)


def from_file(setup: Setup) -> TensorforceAgent:
    """The agent that the native values name. It is told the bounds of a space if all of them are finite."""
    native, envs = setup.native, setup.envs
    if "agent" not in native:
        raise RunError("This algorithm runs an agent file of Tensorforce's. Give that file's path as ALGO.")
    native.setdefault("max_episode_timesteps", envs.episode_limit or _EPISODE_STEPS)
    states, actions = _space(envs.observation_space, bounded=True), _space(envs.action_space, bounded=True)
    lengths = _follow_batches(native)
    agent = TensorforceAgent(_create(setup, states=states, actions=actions, **native), envs)
    agent.latest_lengths = lengths
    return agent


def _follow_batches(native: dict[str, Any]) -> deque[int]:
    """Size the step of a 0.4 file's TRPO by the episodes of each batch. Return where their lengths are to go."""
    step = native.get("optimizer")
    step = step.get("optimizer") if isinstance(step, dict) else None
    if not isinstance(step, dict) or "mean" not in step:
        return deque(maxlen=0)
    mean, episodes = step.pop("mean"), native["update"]["batch_size"]
    lengths: deque[int] = deque(maxlen=episodes)

    def read(name: str) -> float:
        return _natural_gradient(scale=sum(lengths), **mean)[name]

    for name, most in _natural_gradient(scale=episodes * native["max_episode_timesteps"], **mean).items():
        step.setdefault(name, {"type": Followed, "read": partial(read, name), "bounds": (0, most)})
    return lengths


def _general(setup: Setup, buffer_observe: str | int, **own: Any) -> Any:
    """Make the general agent. Its spaces have no bounds, so it neither scales observations nor squashes actions."""
    native, envs = _with_schedules(setup.native, setup), setup.envs
    model, init = native.pop("model"), native.pop("init")
    layers = [{"type": "dense", "size": size, "activation": model["activation"]} for size in model["hidden_sizes"]]
    native["policy"].setdefault("network", layers)
    if envs.action_space.shape:
        native["policy"].setdefault("distributions", {"type": "gaussian", "stddev_mode": "global"})
    if "ent_coef" in model:
        native.setdefault("entropy_regularization", model["ent_coef"] * _action_values(setup))
    if "baseline" in native:
        native["baseline"].setdefault("network", deepcopy(layers))
    elif "baseline_optimizer" in native:
        native["baseline"] = deepcopy(native["policy"])
    native["config"] = {
        "buffer_observe": buffer_observe,
        "enable_int_action_masking": False,
        **native.get("config", {}),
    }
    agent = _create(
        setup, states=_space(envs.observation_space), actions=_space(envs.action_space), **{**own, **native}
    )
    _initialize(agent.model, **init)
    return agent


def _action_values(setup: Setup) -> int:
    shape = setup.envs.action_space.shape
    return shape[0] if shape else 1


def _create(setup: Setup, config: dict[str, Any] | None = None, **arguments: Any) -> Any:
    from tensorforce import Agent

    # Its assertions are off, as torch's checks on arguments are for the other libraries.
    config = {"create_tf_assertions": False, **(config or {}), "seed": setup.seed}
    arguments.setdefault("tracking", ["loss"])
    return Agent.create(config=config, parallel_interactions=setup.envs.count, **arguments)


def _with_schedules(value: Any, setup: Setup) -> Any:
    """Return a copy of native values in which each schedule follows the run's steps."""
    if not isinstance(value, dict):
        return value
    if value.get("type") != "schedule":
        return {name: _with_schedules(item, setup) for name, item in value.items()}
    points, levels = value["points"], [level for _, level in value["points"]]
    return {"type": Followed, "read": lambda: value_at(points, setup.envs.steps), "bounds": (min(levels), max(levels))}


def _space(space: Any, bounded: bool = False) -> dict[str, Any]:
    if not space.shape:
        return {"type": "int", "shape": (), "num_values": int(space.n)}
    spec = {"type": "float", "shape": tuple(space.shape)}
    if bounded:
        low, high = (bound.astype(float).clip(-1e30, 1e30) for bound in (space.low, space.high))
        spec.update({"min_value": low, "max_value": high} if (high - low < 1e29).all() else {})
    return spec


def _initialize(model: Any, stddev: float | None = None, **scheme: Any) -> None:
    """Its layers take no initialiser, so their variables are assigned."""
    for network in (model.policy, *([model.baseline] if model.separate_baseline else [])):
        is_policy = hasattr(network, "distributions")
        variables = {each.name.rpartition(":")[0]: each for each in network.trainable_variables}
        for name, variable in variables.items():
            layer, _, role = name.rpartition("/")
            if role == "stddev":
                variable.assign(variable * 0 + stddev)
            elif role == "weights" and len(variable.shape) == 2:
                is_output = "/network/" not in name
                ((weights, biases),) = initial_layers(
                    variable.shape, is_policy=is_policy, has_output=is_output, **scheme
                )
                variable.assign(weights)
                if f"{layer}/bias" in variables:
                    variables[f"{layer}/bias"].assign(biases)
