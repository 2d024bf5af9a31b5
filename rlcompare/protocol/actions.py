"""Between an environment's own actions and the plain ones that every agent chooses.

Each kind has `space`, the agent's. `decode` turns a batch of the agent's actions into the environment's, `encode` does
the reverse, and `draw` gives one of the agent's at random, within a mask if there is one.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlcompare.errors import RunError

#: People write "no bound" as the largest number they can think of.
_NO_BOUND = 1e18


class DiscreteActions:
    """The agent counts from 0, wherever the environment starts."""

    def __init__(self, space: spaces.Discrete) -> None:
        self.own, self.space, self.choices = space, spaces.Discrete(int(space.n)), [int(space.n)]
        self._own_actions = dict(
            enumerate(space.start + np.arange(space.n, dtype=space.dtype))
        )  # As `sample` gives them.

    def decode(self, actions: Any, count: int) -> list[Any]:
        try:
            return [self._own_actions[action] for action in np.asarray(actions).reshape(count).tolist()]
        except KeyError as error:
            raise RunError(f"The agent chose the action {error}, which is not in {self.space}.") from None

    def encode(self, actions: Any) -> np.ndarray:
        return np.asarray(actions, np.int64).reshape(len(actions)) - int(self.own.start)

    def draw(self, generator: np.random.Generator, mask: np.ndarray | None = None) -> Any:
        return _draw_choices(self.choices, generator, mask)[0]


class MultipleActions:
    """Several choices at once, as a flat vector that counts from 0."""

    def __init__(self, space: spaces.MultiDiscrete | spaces.MultiBinary) -> None:
        self.own = space
        if isinstance(space, spaces.MultiBinary):
            self.choices, self._start = [2] * spaces.flatdim(space), np.zeros(1, int)
            self.space: Any = spaces.MultiBinary(len(self.choices))
        else:
            self.choices, self._start = space.nvec.ravel().tolist(), space.start.ravel().astype(int)
            self.space = spaces.MultiDiscrete(self.choices)

    def decode(self, actions: Any, count: int) -> list[Any]:
        values = np.asarray(actions).reshape(count, len(self.choices))
        if not ((values >= 0) & (values < self.choices) & (values % 1 == 0)).all():
            raise RunError(f"The agent chose the actions {values.tolist()}, which are not in {self.space}.")
        return [row.astype(self.own.dtype).reshape(self.own.shape) for row in values + self._start]

    def encode(self, actions: Any) -> np.ndarray:
        return np.asarray(actions, np.int64).reshape(len(actions), -1) - self._start

    def draw(self, generator: np.random.Generator, mask: np.ndarray | None = None) -> Any:
        return np.array(_draw_choices(self.choices, generator, mask))


class BoxActions:
    """The agent gives flat float32 vectors; the environment gets its own shape and dtype, within its bounds.

    With `rescale`, -1 and 1 stand for the bounds. A value with one bound counts from that bound, unscaled.
    """

    def __init__(self, space: spaces.Box, rescale: bool) -> None:
        self.own, self.choices = space, list[int]()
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
        return [row.astype(self.own.dtype).reshape(self.own.shape) for row in values]

    def encode(self, actions: Any) -> np.ndarray:
        values = np.asarray(actions, float).reshape(len(actions), -1) - self._offset
        values /= np.where(self._scale == 0, 1, self._scale)
        return values.astype(np.float32).clip(self.space.low, self.space.high)

    def draw(self, generator: np.random.Generator, mask: None = None) -> Any:
        """A side with no bound is taken to end at 1."""
        low, high = (
            np.where(np.abs(end) < _NO_BOUND / 2, end, np.sign(end)) for end in (self.space.low, self.space.high)
        )
        return generator.uniform(np.minimum(low, high), np.maximum(low, high))


Actions = DiscreteActions | MultipleActions | BoxActions


def actions_for(space: spaces.Space[Any], rescale: bool) -> Actions:
    if isinstance(space, spaces.Discrete):
        return DiscreteActions(space)
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return MultipleActions(space)
    if isinstance(space, spaces.Box):
        return BoxActions(space, rescale)
    raise RunError(
        f"Actions must be Box, Discrete, MultiDiscrete or MultiBinary, not {space}. An action wrapper can convert them."
    )


def checked_masks(masks: list[Any], actions: Actions) -> np.ndarray:
    """Join one mask from each environment into a batch. A mask for several choices may be flat or a row for each."""
    rows = [np.hstack(list(mask)).astype(bool) for mask in masks]
    for row in rows:
        if row.shape != (sum(actions.choices),):
            raise RunError(f"An action mask for {actions.own} must have {sum(actions.choices)} values, not {row.size}.")
    return np.array(rows)


def _draw_choices(choices: list[int], generator: np.random.Generator, mask: np.ndarray | None) -> list[int]:
    allowed = np.split(np.ones(sum(choices), bool) if mask is None else mask, np.cumsum(choices)[:-1])
    return [int(generator.choice(np.flatnonzero(part))) for part in allowed]
