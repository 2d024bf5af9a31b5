"""Intervals and tests on scores. Seeds lie along the last axis, and any axes before it are separate studies."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

BETTER, WORSE, EQUIVALENT, UNDECIDED = "better", "worse", "equivalent", "undecided"

#: What the tests of one task and measure may spend together. It is a point under the 5% promised, because a t test
#: holds its level exactly on normal scores alone.
ERROR_RATE = 0.04

#: A library that collapses on 30% of seeds hides that in 8 seeds 5.8% of the time, and in 9 seeds 4.0% of the time.
EQUIVALENCE_SEEDS = 9

#: The default margin, as a share of the distance from the step-0 score to the best entry's.
MARGIN_SHARE = 0.05

_POWER = 0.8
_MORE_SEEDS = np.unique(np.geomspace(1, 10_000, 120).round())


@dataclass(frozen=True)
class Gap:
    """The mean of `a` less that of `b`, with its standard error and degrees of freedom, and the seeds on each side."""

    mean: np.ndarray
    error: np.ndarray
    freedom: np.ndarray
    seeds: tuple[int, int]

    def reach(self, level: float) -> np.ndarray:
        """Half the width of the interval that misses the true gap with probability `level`."""
        return -special.stdtrit(self.freedom, level / 2) * self.error


def mean_interval(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean and the ends of its 95% t interval.

    The ends are NaN for one seed, and for seeds that all score alike: neither says how far the next seed may fall.
    """
    mean, seeds = scores.mean(axis=-1), scores.shape[-1]
    error = _error(scores) if seeds > 1 else np.zeros_like(mean)
    reach = np.where(error > 0, special.stdtrit(max(seeds - 1, 1), 0.975) * error, np.nan)
    return mean, mean - reach, mean + reach


def estimate_gap(a: np.ndarray, b: np.ndarray, *, paired: bool) -> Gap:
    """Estimate the gap from at least two seeds a side: from differences by seed if `paired`, else as Welch does."""
    seeds = a.shape[-1], b.shape[-1]
    mean = a.mean(axis=-1) - b.mean(axis=-1)
    if paired:
        return Gap(mean, _error(a - b, size=np.abs(a).max(axis=-1)), np.asarray(seeds[0] - 1), seeds)
    of_a, of_b = _error(a) ** 2, _error(b) ** 2
    share = np.divide(of_a, of_a + of_b, out=np.full_like(mean, 0.5), where=of_a + of_b > 0)
    return Gap(mean, np.sqrt(of_a + of_b), 1 / (share**2 / (seeds[0] - 1) + (1 - share) ** 2 / (seeds[1] - 1)), seeds)


def decide(gap: Gap, level: float, margin: float | np.ndarray) -> np.ndarray:
    """Return the verdict on `a` against `b`, where higher is better. With a margin of NaN nothing is equivalent.

    A gap that is real but surely within the margin is equivalent.
    """
    size, reach = np.abs(gap.mean), gap.reach(level)
    within = (size + reach < margin) & (min(gap.seeds) >= EQUIVALENCE_SEEDS)
    apart = (size > reach) & (size > 0) & (luck(*gap.seeds) <= level)
    return np.select([within, apart & (gap.mean > 0), apart], [EQUIVALENT, BETTER, WORSE], UNDECIDED)


def luck(seeds_a: float, seeds_b: float) -> float:
    """Return the greatest chance that of two equal libraries, one succeeds on every seed and the other on none.

    Scores in two tight humps then show a gap with next to no spread, of which a t test is certain. No evidence from
    so few seeds is taken to be stronger than this.
    """
    share = seeds_a / (seeds_a + seeds_b)
    return 2 * share**seeds_a * (1 - share) ** seeds_b


def fewest_seeds(level: float) -> int:
    """Return the number of seeds a side below which `luck` allows no winner."""
    return math.ceil(math.log(level / 2, 1 / 4))


def more_seeds(gap: Gap, level: float, margin: float) -> float:
    """Return how many more seeds a side give a verdict four times in five, if the gap and the spread are as they seem.

    NaN means that no number within reach would.
    """
    have, size = min(gap.seeds), abs(float(gap.mean))
    seeds = have + _MORE_SEEDS
    freedom = gap.freedom * (seeds - 1) / (have - 1)
    reach = (special.stdtrit(freedom, _POWER) - special.stdtrit(freedom, level / 2)) * gap.error * np.sqrt(have / seeds)
    settled = ((size > reach) & (seeds >= fewest_seeds(level))) | (
        (size + reach < margin) & (seeds >= EQUIVALENCE_SEEDS)
    )
    return float(_MORE_SEEDS[settled][0]) if settled.any() else math.nan


def default_margin(start: float | np.ndarray, best: float | np.ndarray) -> np.ndarray:
    """Return the margin for returns. It is NaN with no step-0 score, or where no entry rose above it."""
    return np.where(best > start, MARGIN_SHARE * (best - start), np.nan)


def _error(scores: np.ndarray, size: np.ndarray | None = None) -> np.ndarray:
    """The standard error of the mean. A spread that is only the rounding of numbers of this `size` counts as none."""
    spread = scores.std(axis=-1, ddof=1)
    rounding = 1e-12 * (np.abs(scores).max(axis=-1) if size is None else size)
    return np.where(spread > rounding, spread, 0.0) / math.sqrt(scores.shape[-1])
