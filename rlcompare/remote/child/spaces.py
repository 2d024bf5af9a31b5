"""Spaces as plain data, and stand-ins for Gymnasium's classes where the environment has no Gymnasium."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Mapping

import numpy as np

_ARGUMENTS = {"Box": ("low", "high"), "Discrete": ("n",), "MultiDiscrete": ("nvec",), "MultiBinary": ("n",)}


def description(space: Any) -> dict[str, Any]:
    kind = type(space).__name__
    arguments = {name: getattr(space, name) for name in _ARGUMENTS[kind]}
    if kind in ("Box", "MultiDiscrete"):
        arguments["dtype"] = space.dtype.name
    return {"kind": kind, "arguments": arguments}


def rebuilt(described: Mapping[str, Any]) -> Any:
    module = import_module("gymnasium.spaces" if find_spec("gymnasium") else __name__)
    return getattr(module, described["kind"])(**described["arguments"])


class _Space:
    def __init__(self, shape: tuple[int, ...], dtype: str) -> None:
        self.shape, self.dtype, self.np_random = shape, np.dtype(dtype), np.random.RandomState()

    def seed(self, seed: int) -> None:
        self.np_random.seed([seed, 1])  # Not the stream of the global generator, which has the same seed.


class Box(_Space):
    def __init__(self, low: np.ndarray, high: np.ndarray, dtype: str) -> None:
        super().__init__(low.shape, dtype)
        self.low, self.high = low, high

    def sample(self) -> np.ndarray:
        """Draw uniformly between two bounds, and else from a normal distribution."""
        drawn, bounded = self.np_random.normal(size=self.shape), np.isfinite(self.high - self.low)
        drawn[bounded] = self.np_random.uniform(self.low[bounded], self.high[bounded])
        return drawn.clip(self.low, self.high).astype(self.dtype)


class Discrete(_Space):
    def __init__(self, n: int) -> None:
        super().__init__((), "int64")
        self.n = n

    def sample(self) -> int:
        return self.np_random.randint(self.n)


class MultiDiscrete(_Space):
    def __init__(self, nvec: np.ndarray, dtype: str) -> None:
        super().__init__(nvec.shape, dtype)
        self.nvec = nvec

    def sample(self) -> np.ndarray:
        return (self.np_random.random_sample(self.shape) * self.nvec).astype(self.dtype)


class MultiBinary(_Space):
    def __init__(self, n: Any) -> None:
        super().__init__(tuple(np.atleast_1d(n).tolist()), "int8")
        self.n = n

    def sample(self) -> np.ndarray:
        return self.np_random.randint(2, size=self.shape).astype(self.dtype)
