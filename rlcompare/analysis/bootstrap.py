"""Measures across tasks, with stratified bootstrap intervals (Agarwal et al., 2021).

A contender's scores are a sequence with an array of seeds for each task. Tasks weigh alike, whatever their number of
seeds. A resample is held as a weight on each score, so the scores are sorted once, not once for each resample.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

Scores = Sequence[np.ndarray]

RESAMPLES = 2000
_BATCH = 250


@dataclass(frozen=True)
class Aggregates:
    """Each value is an array of the estimate and the low and high ends of its 95% interval, along the first axis."""

    iqm: dict[str, np.ndarray]
    optimality_gap: dict[str, np.ndarray]
    profile: dict[str, np.ndarray]
    improvement: dict[tuple[str, str], np.ndarray]


def aggregate(contenders: Mapping[str, Scores], thresholds: np.ndarray, resamples: int = RESAMPLES) -> Aggregates:
    """Measure normalised scores on the same tasks. The same scores always give the same intervals.

    The optimality gap is the mean shortfall from 1, and a profile is the share of runs above each threshold.
    `improvement[a, b]` is the chance that a run of `a` beats a run of `b` on a task drawn at random; a tie counts half.
    """
    scores = {name: [np.sort(seeds) for seeds in tasks] for name, tasks in contenders.items()}
    random = np.random.default_rng(0)
    values: dict[str, dict] = {field: defaultdict(list) for field in Aggregates.__annotations__}
    for batch in (0, *np.diff([*range(0, resamples, _BATCH), resamples])):
        weights = {name: [_weights(len(seeds), batch, random) for seeds in tasks] for name, tasks in scores.items()}
        for name, tasks in scores.items():
            for field, value in _pooled(tasks, weights[name], thresholds).items():
                values[field][name].append(value)
        below = {name: [_running(task) for task in tasks] for name, tasks in weights.items()}
        for a, b in combinations(scores, 2):
            wins = [_wins(*task) for task in zip(scores[a], weights[a], scores[b], below[b], strict=True)]
            values["improvement"][a, b].append(np.mean(wins, axis=0))
    return Aggregates(**{field: {key: _summary(of[key]) for key in of} for field, of in values.items()})


def _weights(seeds: int, batch: int, random: np.random.Generator) -> np.ndarray:
    """Return (seeds, batch) shares of each resample that fall on each seed. A batch of 0 is the sample itself."""
    if not batch:
        return np.full((seeds, 1), 1 / seeds)
    cells = random.integers(seeds, size=(seeds, batch)) * batch + np.arange(batch)
    return np.bincount(cells.ravel(), minlength=seeds * batch).reshape(seeds, batch) / seeds


def _running(weights: np.ndarray) -> np.ndarray:
    """Return the weight that lies below each score, and after the last the whole."""
    sums = np.zeros((len(weights) + 1, weights.shape[1]))
    np.cumsum(weights, axis=0, out=sums[1:])
    return sums


def _pooled(tasks: Scores, task_weights: Scores, thresholds: np.ndarray) -> dict[str, np.ndarray]:
    pooled = np.concatenate(tasks)
    order = pooled.argsort()
    scores, weights = pooled[order], np.concatenate(task_weights)[order] / len(tasks)
    below = _running(weights)
    cut = len(scores) // 4 / len(scores)  # Whole runs are cut from each end, as scipy's `trim_mean` does.
    return {
        "iqm": scores @ np.diff(below.clip(cut, 1 - cut), axis=0) / (1 - 2 * cut),
        "optimality_gap": (1 - scores).clip(min=0) @ weights,
        "profile": (1 - below[scores.searchsorted(thresholds, "right")].T).clip(0, 1),
    }


def _wins(a: np.ndarray, weights_a: np.ndarray, b: np.ndarray, below_b: np.ndarray) -> np.ndarray:
    beaten = below_b[b.searchsorted(a, "left")] + below_b[b.searchsorted(a, "right")]
    return np.einsum("sr,sr->r", weights_a, beaten) / 2


def _summary(batches: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([batches[0], np.percentile(np.concatenate(batches[1:]), [2.5, 97.5], axis=0)])
