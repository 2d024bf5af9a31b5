"""Spaces as JSON, so that a saved policy can be loaded where its environment is not installed."""

import json
from typing import Any

import numpy as np
from gymnasium import spaces


def described_spaces(observation_space: spaces.Space[Any], action_space: spaces.Space[Any]) -> str:
    """The text is empty if a space is of a kind that has no description, such as Text."""
    try:
        return json.dumps([_described(observation_space), _described(action_space)])
    except NotImplementedError:
        return ""


def rebuilt_spaces(text: str) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    observation_space, action_space = map(_rebuilt, json.loads(text))
    return observation_space, action_space


def _described(space: Any) -> list[Any]:
    match space:
        case spaces.Box():
            bounds = (end.flat[0] if (end == end.flat[0]).all() else end for end in (space.low, space.high))
            return ["Box", *(end.tolist() for end in bounds), space.shape, space.dtype.name]
        case spaces.Discrete():
            return ["Discrete", int(space.n), int(space.start)]
        case spaces.MultiDiscrete():
            return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist(), np.dtype(space.dtype).name]
        case spaces.MultiBinary():
            return ["MultiBinary", np.array(space.n).tolist()]
        case spaces.Dict():
            return ["Dict", *([key, _described(part)] for key, part in space.items())]
        case spaces.Tuple():
            return ["Tuple", *map(_described, space)]
    raise NotImplementedError


def _rebuilt(description: list[Any]) -> spaces.Space[Any]:
    match description:
        case ["Box", low, high, shape, dtype]:
            return spaces.Box(np.full(shape, low, dtype), np.full(shape, high, dtype), dtype=dtype)
        case ["Discrete", n, start]:
            return spaces.Discrete(n, start=start)
        case ["MultiDiscrete", nvec, start, dtype]:
            return spaces.MultiDiscrete(nvec, dtype, start=start)
        case ["MultiBinary", n]:
            return spaces.MultiBinary(n)
        case ["Dict", *items]:
            return spaces.Dict([(key, _rebuilt(part)) for key, part in items])
        case ["Tuple", *parts]:
            return spaces.Tuple(map(_rebuilt, parts))
    raise ValueError(f"{description!r:.100} describes no space")
