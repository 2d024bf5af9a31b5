"""Between an environment's own spaces and the plain ones that every agent sees."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlcompare.errors import RunError

_FLOAT32_MAX = float(np.finfo(np.float32).max)
#: People write "no bound" as the largest number they can think of.
_NO_BOUND = 1e18


class Observations:
    """Observations as flat vectors: a Box as it is, a Discrete one-hot, anything else as Gymnasium flattens it."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._own = space
        self.size = spaces.flatdim(space)
        self.space = spaces.Box(-np.inf, np.inf, (self.size,), np.float32)

    def write(self, observation: Any, row: np.ndarray) -> None:
        """Copy an observation into a row, since the environment may go on to change its array."""
        own = self._own
        try:
            if isinstance(own, spaces.Box):
                row[:] = np.asarray(observation).reshape(self.size)
            elif isinstance(own, spaces.Discrete):
                index = np.asarray(observation).item() - int(own.start)
                if index not in range(self.size):
                    raise ValueError("it is out of range")
                row[:] = 0
                row[int(index)] = 1
            else:
                row[:] = spaces.flatten(own, observation)
        except (ValueError, TypeError, KeyError, IndexError) as error:
            raise RunError(f"The observation {observation!r:.200} does not fit the space {own}: {error}.") from None


def first_unusable(values: np.ndarray) -> tuple[int, ...] | None:
    """Return the index of the first value that is NaN, or infinite as a float32."""
    if np.abs(values).max(initial=0) <= _FLOAT32_MAX:
        return None
    return tuple(int(index) for index in np.argwhere(~(np.abs(values) <= _FLOAT32_MAX))[0])


class DiscreteActions:
    """The agent counts from 0, wherever the environment starts."""

    def __init__(self, space: spaces.Discrete) -> None:
        self.space = spaces.Discrete(int(space.n))
        self._choices = dict(enumerate(space.start + np.arange(space.n, dtype=space.dtype)))  # As `sample` gives them.

    def decode(self, actions: Any, count: int) -> list[Any]:
        try:
            return [self._choices[action] for action in np.asarray(actions).reshape(count).tolist()]
        except KeyError as error:
            raise RunError(f"The agent chose the action {error}, which is not in {self.space}.") from None


class BoxActions:
    """The agent gives flat float32 vectors; the environment gets its own shape and dtype, within its bounds.

    With `rescale`, -1 and 1 stand for the bounds. A value with one bound counts from that bound, unscaled.
    """

    def __init__(self, space: spaces.Box, rescale: bool) -> None:
        self._own = space
        self._whole = not np.issubdtype(space.dtype, np.floating)
        low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        has_low = space.bounded_below.ravel() & (low > -_NO_BOUND)
        has_high = space.bounded_above.ravel() & (high < _NO_BOUND)
        self._low, self._high = np.maximum(low, -_NO_BOUND), np.minimum(high, _NO_BOUND)
        both = has_low & has_high
        self.bounded = bool(both.all())
        self._offset, self._scale = np.zeros_like(low), np.ones_like(low)
        low, high = self._low, self._high
        if rescale:
            self._offset = np.select([both, has_low, has_high], [(low + high) / 2, low, high], 0.0)
            # Half a unit beyond each bound gives the outermost whole numbers as wide a share as the others.
            self._scale = np.where(both, (high - low + self._whole) / 2, 1.0)
            low, high = np.where(both, -1.0, low - self._offset), np.where(both, 1.0, high - self._offset)
        self.space = spaces.Box(low.astype(np.float32), high.astype(np.float32), dtype=np.float32)

    def decode(self, actions: Any, count: int) -> list[Any]:
        values = np.asarray(actions, dtype=float).reshape(count, -1)
        if np.isnan(values).any():
            raise RunError("The agent chose an action that is NaN.")
        values = self._offset + self._scale * values
        values = np.minimum(np.maximum(values.round() if self._whole else values, self._low), self._high)
        return [row.astype(self._own.dtype).reshape(self._own.shape) for row in values]


Actions = DiscreteActions | BoxActions


def actions_for(space: spaces.Space[Any], rescale: bool) -> Actions:
    if isinstance(space, spaces.Discrete):
        return DiscreteActions(space)
    if isinstance(space, spaces.Box):
        return BoxActions(space, rescale)
    raise RunError(f"Actions must be Box or Discrete, not {space}. An action wrapper can convert them.")
