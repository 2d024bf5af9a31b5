"""Dividing a gap among differences by halving. The method is described in docs/ablation.md.

A *point* `i` is the variant that has B's side of the first `i` differences. A *span* is two points, and its effect is
the score at the first less that at the second, so the effects of neighbouring spans add up to the gap.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from rlcompare.analysis import inference
from rlcompare.analysis.inference import BETTER, EQUIVALENT, T_TEST_RATE, UNDECIDED, WORSE, Gap

Span = tuple[int, int]

# These two steer the search, and so its cost. No verdict rests on them.
_HINT_LEVEL = 0.2
_LEAST_SHARE = 0.2


@dataclass(frozen=True)
class Evidence:
    """The scores of the points that were trained, on the same seeds in the same order. A failed seed's is NaN."""

    scores: Mapping[int, np.ndarray]
    #: The mean return at step 0.
    start: float = math.nan

    @property
    def spans(self) -> list[Span]:
        return list(pairwise(sorted(self.scores)))

    @property
    def whole(self) -> Span:
        return 0, max(self.scores)

    @cached_property
    def counted(self) -> dict[int, np.ndarray]:
        """The scores with each failed seed given the worst in sight."""
        worst = np.nanmin(np.concatenate([[self.start], *self.scores.values()]))
        return {point: np.where(np.isnan(scores), worst, scores) for point, scores in self.scores.items()}

    def gap(self, span: Span) -> Gap:
        return inference.estimate_gap(*(self.counted[point] for point in span), paired=True)


def span_level(differences: int, look: int = 1) -> float:
    """Return the level at which the intervals of all spans that a search could reach hold together.

    Where a span is cut does not depend on any score, so there are at most 2n - 1 of them, known beforehand. Sharing
    the error among them all leaves the search free to go by the scores. The `look` counts the sets of seeds that were
    tried: by its square, all looks together spend under 1.65 times the first one's rate, which is within the promise.
    """
    return T_TEST_RATE / (2 * differences - 1) / look**2


def first_points(differences: int, implementation: int | None, each: bool = False) -> list[int]:
    """Return the points that every search trains: the ends, and both sides of a change of library."""
    around = () if implementation is None else (implementation, implementation + 1)
    return list(range(differences + 1)) if each else sorted({0, differences, *around})


def halvings(points: Sequence[int]) -> int:
    """Return how many more points it takes at most to follow one cause down from these."""
    return max(math.ceil(math.log2(last - first)) for first, last in pairwise(points))


def search(points: Sequence[int], measure: Callable[[Sequence[int]], Evidence]) -> Evidence:
    """Halve the spans that seem to matter until none is left. `measure` trains what it lacks of the points given."""
    while True:
        evidence = measure(points)
        if not (middles := [(first + last) // 2 for first, last in _promising(evidence) if last - first > 1]):
            return evidence
        points = sorted([*points, *middles])


def _promising(evidence: Evidence) -> list[Span]:
    def hints(span: Span) -> bool:
        gap = evidence.gap(span)
        return bool(abs(gap.mean) > gap.reach(_HINT_LEVEL))

    sizes = {span: abs(float(evidence.gap(span).mean)) for span in evidence.spans}
    largest = max(sizes.values())
    return [
        span
        for span, size in sizes.items()
        if (size >= _LEAST_SHARE * largest and hints(span)) or (size == largest and hints(evidence.whole))
    ]


def default_margin(evidence: Evidence) -> float:
    best = max(evidence.counted[point].mean() for point in evidence.whole)
    return float(inference.default_margin(evidence.start, best))


def judge(evidence: Evidence, span: Span, level: float, margin: float) -> dict[str, Any]:
    """Return a span's `effect`, `low`, `high`, `verdict`, `reason`, whether it is a `cause`, and its effect `by_seed`.

    A cause is a decided effect in the direction of the gap. A verdict must also hold on the finished seeds alone, since
    a run can fail for reasons that have nothing to do with its settings.
    """
    gap, (before, after) = evidence.gap(span), (evidence.scores[point] for point in span)
    verdict, reason = str(inference.decide(gap, level, margin)), ""
    finished = np.isfinite(before) & np.isfinite(after)
    if not inference.beyond_luck(*gap.seeds, level):
        reason = f"a verdict needs {inference.fewest_seeds(level)} seeds"
    elif verdict != UNDECIDED and not finished.all():
        alone = finished.sum() > 1 and inference.estimate_gap(before[finished], after[finished], paired=True)
        if verdict == EQUIVALENT or not alone or inference.decide(alone, level, margin) != verdict:
            verdict, reason = UNDECIDED, "it rests on failed seeds"
    effect, reach = float(gap.mean), float(gap.reach(level)) or math.nan
    return {
        "effect": effect,
        "low": effect - reach,
        "high": effect + reach,
        "verdict": verdict,
        "cause": verdict in (BETTER, WORSE) and bool(effect * evidence.gap(evidence.whole).mean > 0),
        "reason": reason,
        "by_seed": (evidence.counted[span[0]] - evidence.counted[span[1]]).tolist(),
    }
