"""Intervals and t tests on mean scores. Seeds lie along the last axis, and any axes before it are separate studies.

`compare` takes its intervals from here, and its verdicts from `wins`. An ablation's effects must add up and a baseline
must be guarded with three seeds, so those are judged here, by their means.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from itertools import count

import numpy as np
from scipy import special


class Verdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    EQUIVALENT = "equivalent"
    UNDECIDED = "undecided"


BETTER, WORSE, EQUIVALENT, UNDECIDED = Verdict

#: The promise: the chance of any false winner in one question.
ERROR_RATE = 0.05

#: What t tests may spend of that. They hold their level exactly on normal scores alone: on scores with two values,
#: tests at 4% err up to 5.7% of the time.
T_TEST_RATE = 0.03

#: A library that collapses on 30% of seeds hides that in 8 seeds 5.8% of the time, and in 9 seeds 4.0% of the time.
EQUIVALENCE_SEEDS = 9

#: The default margin, as a share of the distance from the step-0 score to the best entry's.
MARGIN_SHARE = 0.05


@dataclass(frozen=True)
class Gap:
    """The mean of `a` less that of `b`, with its standard error and the number of seeds on each side."""

    mean: np.ndarray
    error: np.ndarray
    seeds: tuple[int, int]

    def reach(self, level: float) -> np.ndarray:
        """Half the width of the interval that misses the true gap with probability `level`.

        The degrees of freedom are the smaller side's, paired or not. Welch's larger estimate of them names too many
        winners among two-humped scores once the level is shared by many pairs.
        """
        return -special.stdtrit(min(self.seeds) - 1, level / 2) * self.error


def mean_interval(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean and the ends of its 95% t interval.

    The ends are NaN for one seed, and for seeds that all score alike: neither says how far the next seed may fall.
    """
    mean, seeds = scores.mean(axis=-1), scores.shape[-1]
    error = _error(scores, like=scores) if seeds > 1 else np.zeros_like(mean)
    reach = np.where(error > 0, special.stdtrit(max(seeds - 1, 1), 0.975) * error, np.nan)
    return mean, mean - reach, mean + reach


def estimate_gap(a: np.ndarray, b: np.ndarray, *, paired: bool) -> Gap:
    """Estimate the gap from two or more seeds a side: by the differences if `paired`, else by each side's spread."""
    error = _error(a - b, like=a) if paired else np.hypot(_error(a, like=a), _error(b, like=b))
    return Gap(_above_rounding(a.mean(axis=-1) - b.mean(axis=-1), like=a), error, (a.shape[-1], b.shape[-1]))


def decide(gap: Gap, level: float, margin: float | np.ndarray) -> np.ndarray:
    """Return the verdict on `a` against `b`, where higher is better. With a margin of NaN nothing is equivalent.

    A gap that is real but surely within the margin is equivalent.
    """
    size, reach = np.abs(gap.mean), gap.reach(level)
    within = (size + reach < margin) & (min(gap.seeds) >= EQUIVALENCE_SEEDS)
    apart = (size > reach) & beyond_luck(*gap.seeds, level)
    return np.select([within, apart & (gap.mean > 0), apart], [EQUIVALENT, BETTER, WORSE], UNDECIDED)


def beyond_luck(seeds_a: int, seeds_b: int, level: float) -> bool:
    """Tell whether there are enough seeds for any winner.

    Of two equal libraries that each succeed or collapse, one may succeed on every seed and the other on none. That
    shows a gap with next to no spread, of which a t test is certain. So the greatest chance of it must be within the
    test's share of the promise.
    """
    share = seeds_a / (seeds_a + seeds_b)
    return 2 * share**seeds_a * (1 - share) ** seeds_b <= level * ERROR_RATE / T_TEST_RATE


def fewest_seeds(level: float) -> int:
    """Return the least number of seeds a side that allows a winner."""
    return next(seeds for seeds in count(2) if beyond_luck(seeds, seeds, level))


def default_margin(start: float | np.ndarray, best: float | np.ndarray) -> np.ndarray:
    """Return the margin for returns. It is NaN with no step-0 score, or where no entry rose above it."""
    return np.where(best > start, MARGIN_SHARE * (best - start), np.nan)


def _error(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    """The standard error of the mean."""
    return _above_rounding(values.std(axis=-1, ddof=1), like) / math.sqrt(values.shape[-1])


def _above_rounding(value: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Zero a gap or spread that is only the rounding of scores `like` these: 0.1 + 0.2 does not beat 0.3."""
    return np.where(np.abs(value) > 1e-12 * np.abs(like).max(axis=-1), value, 0.0)
