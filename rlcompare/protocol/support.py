"""Whether the returns that a categorical agent meets fit its support. Beyond either end they all look alike to it."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any

#: An episode that goes on is counted in pieces of this many steps.
_LONGEST = 1000
#: The share of steps beyond the support that earns a caveat. Clipping a few is part of the published method.
_TOO_MANY = 0.25


class Support:
    """Counts the steps whose discounted return, as the agent learns it, lies outside `value_min` to `value_max`."""

    def __init__(self, count: int, settings: Mapping[str, Any]) -> None:
        self._low, self._high, self._gamma = settings["value_min"], settings["value_max"], settings["gamma"]
        self._rewards: list[list[float]] = [[] for _ in range(count)]
        self._steps = self._outside = 0

    def add(self, indices: Iterable[int], rewards: Iterable[float], ended: Iterable[bool]) -> None:
        """Take in one step of some environments."""
        for index, reward, is_over in zip(indices, rewards, ended, strict=True):
            self._rewards[index].append(reward)
            if is_over or len(self._rewards[index]) == _LONGEST:
                self._count(self._rewards[index])

    def caveat(self) -> str | None:
        """Call this at the end of the run. The words are the same for all seeds, so that they are shown once."""
        for rewards in self._rewards:
            self._count(rewards)
        if self._outside <= _TOO_MANY * self._steps:
            return None
        return (
            f"Over {_TOO_MANY:.0%} of its steps had a discounted return outside {self._low:g} to {self._high:g}, where "
            "it cannot tell better from worse. Widen value_min and value_max, or lower reward_scale."
        )

    def _count(self, rewards: list[float]) -> None:
        returns = accumulate(reversed(rewards), lambda later, reward: reward + self._gamma * later)
        self._outside += sum(not self._low <= value <= self._high for value in returns)
        self._steps += len(rewards)
        rewards.clear()
