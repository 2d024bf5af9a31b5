"""Levels, and how they are shared among the looks of a study that adds seeds until it has an answer."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import NamedTuple

from scipy import special

#: No winner is possible with fewer: a clean sweep of 4 seeds happens by luck once in 16.
FEWEST_SEEDS = 5
DEFAULT_MAX_SEEDS = 20


class Level(NamedTuple):
    """How often each of the two tests of `wins` may err, in one direction."""

    equal: float
    shape: float


#: The shares of a level for the first look and for all the later ones. A study that errs at one look tends to err at
#: the next, and a few seeds allow only a few p-values, so they add up to more than 1.
_FIRST_SHARE = Level(equal=0.7, shape=0.8)
_LATER_SHARE = Level(equal=0.7, shape=0.95)


@dataclass(frozen=True)
class Design:
    """A look at every number of seeds from `first_seeds` to `max_seeds`. It is kept in each run's `design` column."""

    first_seeds: int
    max_seeds: int
    margin: float | None = None
    #: The seeds that were asked for by number. They came first, and then the others from the lowest up.
    asked: tuple[int, ...] = ()

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def parse(cls, text: str) -> "Design":
        stored = json.loads(text)
        return cls(stored["first_seeds"], stored["max_seeds"], stored["margin"], tuple(stored.get("asked", ())))

    @classmethod
    def covering(cls, designs: Iterable["Design | None"]) -> "Design | None":
        """Return a design with the looks of all these and their narrowest margin, or None for none."""
        given = [design for design in designs if design]
        if not given:
            return None
        return cls(
            min(design.first_seeds for design in given),
            max(design.max_seeds for design in given),
            min((design.margin for design in given if design.margin is not None), default=None),
            min((design.asked for design in given), key=lambda asked: (len(asked), asked)),
        )

    def in_order(self, seeds: Iterable[int]) -> list[int]:
        return sorted(seeds, key=lambda seed: (self.asked.index(seed) if seed in self.asked else math.inf, seed))

    def looks(self, seeds: int) -> tuple[int, ...]:
        """Return the looks made up to so many seeds. Seeds added by hand beyond the last count as further looks."""
        return tuple(range(min(self.first_seeds, seeds), seeds + 1))

    def levels(self, level: Level, looks: Sequence[int]) -> list[Level]:
        """Return a level for each look, such that all the design's looks together err as one look at `level` does.

        Most of it goes to the first look that could pass at all, since a wide gap shows there.
        """
        last = max(self.max_seeds, looks[-1])
        first = max(looks[0], math.ceil(-math.log2(level.shape * _FIRST_SHARE.shape)))
        if first >= last:
            return [level if seeds == last else Level(0, 0) for seeds in looks]
        opening = Level(*(rate * share for rate, share in zip(level, _FIRST_SHARE, strict=True)))
        later = Level(*(_each(rate * share, first + 1, last) for rate, share in zip(level, _LATER_SHARE, strict=True)))
        return [Level(0, 0) if seeds < first else opening if seeds == first else later for seeds in looks]


@cache
def _each(rate: float, first: int, last: int) -> float:
    """Return one level for the looks from `first` to `last` seeds, so that together they err at about `rate`.

    A random walk crosses a boundary of z standard errors about 1 + z² ln(last / first) / 2 times as often as it lies
    beyond it at one look. No look gets more than a third, or a few looks would take all that the first has left.
    """
    level = rate
    for _ in range(4):
        level = rate / max(3, 1 + special.ndtri(level) ** 2 * math.log(last / first) / 2)
    return float(level)
