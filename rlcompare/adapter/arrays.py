"""The setting `initialization` in NumPy, for libraries that do not use torch. It runs on Python 3.7."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np


def initial_layers(
    sizes: Sequence[int],
    *,
    is_policy: bool = False,
    has_output: bool = True,
    scheme: str,
    hidden_gain: float = math.sqrt(2),
    policy_gain: float = 0.01,
    value_gain: float = 1.0,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Draw float32 weights, shape (inputs, outputs), and biases for the linear layers between `sizes`.

    They are distributed as `initialize` leaves them, and come from NumPy's global generator.
    """
    gains = [hidden_gain] * (len(sizes) - 1)
    if has_output:
        gains[-1] = policy_gain if is_policy else value_gain
    layers = (_layer(inputs, outputs, scheme, gain) for inputs, outputs, gain in zip(sizes, sizes[1:], gains))
    return [(np.ascontiguousarray(weights, np.float32), biases.astype(np.float32)) for weights, biases in layers]


def _layer(inputs: int, outputs: int, scheme: str, gain: float) -> tuple[np.ndarray, np.ndarray]:
    shape, scale = (inputs, outputs), inputs**-0.5
    if scheme == "orthogonal":
        left, _, right = np.linalg.svd(np.random.normal(size=shape), full_matrices=False)
        return gain * left @ right, np.zeros(outputs)
    if scheme == "lecun":
        return np.random.normal(scale=scale, size=shape), np.zeros(outputs)
    if scheme not in ("torch", "xavier"):
        raise ValueError(f"There is no initialisation {scheme!r}.")
    bound = scale if scheme == "torch" else math.sqrt(6 / (inputs + outputs))
    return np.random.uniform(-bound, bound, shape), np.random.uniform(-scale, scale, outputs)
