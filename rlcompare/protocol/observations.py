"""From an environment's own observations to the flat rows that every agent sees."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcompare.adapter.agent import Layout
from rlcompare.errors import RunError

GOAL_KEYS = ("achieved_goal", "desired_goal")
#: A narrower array of bytes, such as a stack of memory dumps, is no image.
_SMALLEST_SIDE = 5


class Rows(NamedTuple):
    """A batch of observations before normalisation. The values still have all their digits."""

    values: np.ndarray
    pixels: np.ndarray

    def part(self, rows: slice) -> "Rows":
        return Rows(self.values[rows], self.pixels[rows])

    def copy(self) -> "Rows":
        return Rows(self.values.copy(), self.pixels.copy())


class _Leaf(NamedTuple):
    path: tuple[Any, ...]
    space: Any
    columns: slice
    #: For an image, whether its channels come last.
    channels_last: bool | None


class Observations:
    """Images keep their bytes, channels first. A Discrete is one-hot, and the rest is as Gymnasium flattens it."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.own = space
        goals = [space.spaces.get(key) for key in GOAL_KEYS] if isinstance(space, spaces.Dict) else [None]
        has_goals = all(isinstance(goal, spaces.Box) and not _is_image(goal) for goal in goals)
        has_goals = has_goals and len({goal.shape for goal in goals if goal is not None}) == 1
        found = list(_leaves(space))
        if has_goals:
            found.sort(key=lambda leaf: (*GOAL_KEYS, leaf[0][0]).index(leaf[0][0]))
        self._leaves, images, values, self._pixels = [], [], 0, 0
        for path, leaf in found:
            size = spaces.flatdim(leaf)
            if _is_image(leaf):
                self._leaves.append(_Leaf(path, leaf, slice(self._pixels, self._pixels + size), _channels_last(leaf)))
                height, width = _sides(leaf)
                images.append((size // (height * width), height, width))
                self._pixels += size
            else:
                self._leaves.append(_Leaf(path, leaf, slice(values, values + size), None))
                values += size
        self.layout = Layout(values, tuple(images), math.prod(found[0][1].shape) if has_goals else 0)
        self.space: Any = spaces.Box(-np.inf, np.inf, (values,), np.float32)
        if images:
            self.space = spaces.Box(0, 255, (self._pixels + 4 * values,), np.uint8)

    def rows(self, count: int) -> Rows:
        return Rows(np.zeros((count, self.layout.values)), np.zeros((count, self._pixels), np.uint8))

    def write(self, observation: Any, rows: Rows, index: int) -> None:
        """Copy an observation into a row, since the environment may go on to change its array."""
        try:
            for path, space, columns, channels_last in self._leaves:
                part = reduce(getitem, path, observation) if path else observation
                if channels_last is not None:
                    image = _bytes(np.asarray(part).reshape(space.shape))
                    rows.pixels[index, columns] = (np.moveaxis(image, -1, -3) if channels_last else image).ravel()
                elif isinstance(space, spaces.Box):
                    rows.values[index, columns] = np.asarray(part).reshape(columns.stop - columns.start)
                elif isinstance(space, spaces.Discrete):
                    choice = np.asarray(part).item() - int(space.start)
                    if choice not in range(space.n):
                        raise ValueError("it is out of range")
                    rows.values[index, columns] = 0
                    rows.values[index, columns.start + int(choice)] = 1
                else:
                    rows.values[index, columns] = spaces.flatten(space, part)
        except (ValueError, TypeError, KeyError, IndexError) as error:
            problem = f"The observation {observation!r:.200} does not fit the space {self.own}: {error}."
            raise RunError(problem) from None

    def packed(self, values: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Join float32 values and pixels into new rows, as `layout` describes them."""
        return np.concatenate([pixels, values.view(np.uint8)], axis=1) if self._pixels else values


def _leaves(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, (*path, key))
    else:
        yield path, space


def _is_image(space: Any) -> bool:
    if not (isinstance(space, spaces.Box) and space.dtype == np.uint8 and 2 <= len(space.shape) <= 4):
        return False
    return bool(space.high.min() == 255 and min(_sides(space)) >= _SMALLEST_SIDE)


def _channels_last(space: spaces.Box) -> bool:
    """Two equal lengths are the sides of a square. Otherwise the channels are at the shorter end."""
    if len(space.shape) == 2:
        return False
    first, middle, last = space.shape[-3:]
    return first == middle if (first == middle) != (middle == last) else last < first


def _sides(space: spaces.Box) -> tuple[int, ...]:
    return space.shape[-3:-1] if _channels_last(space) else space.shape[-2:]


def _bytes(image: np.ndarray) -> np.ndarray:
    if image.dtype != np.uint8 and not np.array_equal(image, image.round().clip(0, 255)):
        raise ValueError("its pixels are not whole numbers from 0 to 255")
    return image
