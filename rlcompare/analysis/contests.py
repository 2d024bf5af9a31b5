"""The two kinds of ranking: a contest on one task, and a tour of several."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.analysis import inference, wins
from rlcompare.analysis.measures import FINAL_RETURN, LATE_RETURN, MEASURES, TRAIN_SECONDS
from rlcompare.analysis.ranking import Ranking
from rlcompare.analysis.sequential import FEWEST_SEEDS, Design, Level
from rlcompare.analysis.sides import Obstacle, Runs, Side, side_of, unlike_timing
from rlcompare.store.schema import OWN_PROTOCOL

_MOST_COMPARED = 2**22
#: A run has collapsed if it lost this share of what its entry's good runs gained, and half that share of the range.
_COLLAPSE = 0.5
#: So has one that ends this share of the range below its entry's best run.
_STUCK = 0.9
_AT_THE_END = (LATE_RETURN, FINAL_RETURN)


class Contest(Ranking):
    """The entries of one task. Nothing in it depends on any other entry of the store."""

    fewest_seeds, most_seeds = FEWEST_SEEDS, 30

    def __init__(
        self,
        sides: Sequence[Side],
        measure: str,
        *,
        start: float = math.nan,
        extremes: tuple[float, float] | None = None,
        margin: float | None = None,
        may_pair: bool = True,
        reference: int | None = None,
    ) -> None:
        """`start` is the mean return at step 0, and `extremes` are the lowest and highest return at any time."""
        self.sides, self.measure, self.may_pair, self.reference = list(sides), measure, may_pair, reference
        self.names, self.is_return = [side.name for side in sides], MEASURES[measure].is_return
        self.scored = np.array([bool(side.finished) for side in sides])
        self.broken = ~self.scored & np.array([side.failed > 0 and not side.is_thinned for side in sides])
        self.outdated = np.array([side.is_outdated for side in sides])
        self.seeds = self.runs = np.array([len(side.scores) for side in sides])
        seen = [score for side in sides for score in side.finished.values()] or [math.nan]
        self.start = start if self.is_return else math.nan
        self.worst = float(np.fmin(self.start, min(seen)))
        ends = [self.worst, max(seen), *(extremes or () if self.is_return else [0])]
        self.lowest, self.highest = float(np.fmin.reduce(ends)), float(np.fmax.reduce(ends))
        self.span = self.highest - self.lowest
        self.design = Design.covering(side.design for side in sides)
        if margin is None and self.design and self.is_return:
            margin = self.design.margin
        self.margin = self._default_margin(start) if margin is None else margin
        self._weighed: dict[float, list[tuple[Any, wins.Evidence]]] = {}

    @classmethod
    def of(cls, runs: Runs, measure: str, margin: float | None = None, reference: str | None = None) -> "Contest":
        """`reference` is an entry's name."""
        codes, entries = pd.factorize(runs["entry"])
        starts = runs["start"][np.isfinite(runs["start"])]
        return cls(
            [side_of(runs, np.flatnonzero(codes == code), measure) for code in range(len(entries))],
            measure,
            start=starts.mean() if len(starts) else math.nan,
            extremes=(np.fmin.reduce(runs["lowest"]), np.fmax.reduce(runs["highest"])),
            margin=margin,
            may_pair=runs["protocol"][0] == OWN_PROTOCOL,
            reference=None if reference is None else int(codes[runs["name"] == reference][0]),
        )

    @cached_property
    def means(self) -> np.ndarray:
        return np.array([self.counted(side).mean() if side.finished else math.nan for side in self.sides])

    @cached_property
    def collapses(self) -> np.ndarray:
        floor = self.lowest if math.isnan(self.start) else self.start

        def count(side: Side) -> int:
            scores = np.array(list(side.finished.values()))
            good = np.sort(scores)[len(scores) * 3 // 4]
            peaks = np.array([side.peaks.get(seed, math.nan) for seed in side.finished])
            trails = good - scores > _COLLAPSE * max(good - floor, self.span / 2)
            # The quartile is no guide where most runs have collapsed.
            fell = (peaks - scores > _COLLAPSE * self.span) & (self.measure in _AT_THE_END)
            stuck = scores.max() - scores > _STUCK * self.span
            return int((trails | fell | stuck).sum())

        return np.array([side.failed + (len(side.finished) and count(side)) for side in self.sides])

    def gap_error(self, a: int, b: int) -> float:
        if min(self.seeds[[a, b]]) < 2:
            return math.nan
        first, second = self.counted(self.sides[a]), self.counted(self.sides[b])
        is_paired = self.may_pair and list(self.sides[a].scores) == list(self.sides[b].scores)
        return float(inference.estimate_gap(first, second, paired=is_paired).error)

    def is_paired(self, a: int, b: int) -> bool:
        """Tell whether the gap between the two means may be taken seed by seed."""
        return self.may_pair and self.sides[a].finished.keys() == self.sides[b].finished.keys()

    def can_test(self, a: int, b: int) -> bool:
        return not self.obstacle(a, b)

    def counted(self, side: Side) -> np.ndarray:
        """Return an entry's scores, with the worst in sight for each failed seed."""
        return np.nan_to_num(list(side.scores.values()), nan=self.worst)

    def obstacle(self, a: int, b: int) -> tuple[Obstacle, str] | None:
        """Return why the two cannot be tested at all, if they cannot, and any entry that this is about."""
        sides = self.sides[a], self.sides[b]
        for side in sides:
            if side.is_thinned or not side.finished:
                return Obstacle.THINNED if side.is_thinned else Obstacle.UNSCORED, side.name
        if self.measure == TRAIN_SECONDS and (unlike := unlike_timing(*sides)):
            return unlike, ""
        if all(side.censored == len(side.finished) for side in sides):
            return Obstacle.NEVER_REACHED, ""
        return None

    def sample(self, a: int, b: int, most: int | None = None) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the scores for a claim that `a` beats `b`, and how many seeds at the front they share.

        A failure must never help the claim, since a run can fail for reasons that are not its own. So a failed seed of
        `a` gets the worst score in sight, and one of `b` gets the best of its own.
        """
        first, second = (dict(list(self.sides[place].scores.items())[:most]) for place in (a, b))
        shared = [seed for seed in first if seed in second] if self.may_pair else []

        def arranged(scores: dict[int, float], failed: float) -> np.ndarray:
            values = np.array([scores[seed] for seed in dict.fromkeys([*shared, *scores])])
            return np.where(np.isnan(values), failed, values)

        return arranged(first, self.worst), arranged(second, max(self.sides[b].finished.values())), len(shared)

    def shows(self, level: Level, lift: float = 0) -> np.ndarray:
        shown = np.zeros(self.asked.shape, bool)
        if lift not in self._weighed:
            self._weighed[lift] = [
                (places, wins.weigh(a + lift, b, *rest)) for places, a, b, rest in self._batches if not math.isnan(lift)
            ]
        for places, evidence in self._weighed[lift]:
            shown[places] = evidence.shows(level)
        return shown

    def pair_design(self, a: int, b: int) -> Design | None:
        return Design.covering([self.sides[a].design, self.sides[b].design])

    @cached_property
    def _batches(self) -> list[tuple[Any, np.ndarray, np.ndarray, tuple[int, Design | None]]]:
        """The pairs that can be tested, stacked where they are alike: one by one they take ten times as long."""
        alike = defaultdict(list)
        for a, b in np.argwhere(self.asked).tolist():
            if not self.obstacle(a, b):
                first, second, shared = self.sample(a, b)
                alike[len(first), len(second), shared, self.pair_design(a, b)].append((a, b, first, second))
        batches = []
        for (of_a, of_b, shared, design), pairs in alike.items():
            size = max(_MOST_COMPARED // (of_a * of_b), 1)
            for start in range(0, len(pairs), size):
                rows, columns, first, second = map(np.array, zip(*pairs[start : start + size], strict=True))
                batches.append(((rows, columns), first, second, (shared, design)))
        return batches

    def _lifted(self, a: int, b: int, lifts: np.ndarray) -> wins.Evidence | None:
        if self.obstacle(a, b):
            return None
        return wins.weigh(*_stacked(self.sample(a, b), lifts), self.pair_design(a, b))

    def _default_margin(self, start: float) -> float:
        best = max((fmean(side.finished.values()) for side in self.sides if side.finished), default=math.nan)
        if self.is_return:
            return float(inference.default_margin(start, best))
        return math.nan if math.isnan(start) else float(-inference.MARGIN_SHARE * best)  # A cost is zero at step 0.


class Tour(Ranking):
    """The same entries, in the same order, on several tasks. Each task's scores count as shares of its own range."""

    fewest_seeds, most_seeds = 3, 10

    def __init__(self, contests: Sequence[Contest], envs: Sequence[str]) -> None:
        self.contests, self.envs, self.span, self.margin = list(contests), list(envs), 1.0, inference.MARGIN_SHARE
        seeds = [contest.seeds for contest in contests]
        self.seeds, self.runs, self.outdated = np.min(seeds, axis=0), np.sum(seeds, axis=0), contests[0].outdated
        self.names, self.reference = contests[0].names, contests[0].reference
        self.scored = np.any([contest.scored for contest in contests], axis=0)
        self.broken = np.all([contest.broken for contest in contests], axis=0)
        self.design = Design.covering(contest.design for contest in contests)
        self._weighed: dict[float, dict[tuple[int, int], wins.Evidence | None]] = {}

    @cached_property
    def means(self) -> np.ndarray:
        shares = [(contest.means - contest.lowest) / (contest.span or 1) for contest in self.contests]
        return np.where(self.scored, np.nan_to_num(shares).mean(axis=0), math.nan)

    @cached_property
    def collapses(self) -> np.ndarray:
        return np.sum([contest.collapses for contest in self.contests], axis=0)

    def gap_error(self, a: int, b: int) -> float:
        errors = [contest.gap_error(a, b) / (contest.span or 1) for contest in self.contests]
        return float(np.linalg.norm(errors)) / len(errors)

    def can_test(self, a: int, b: int) -> bool:
        return all(contest.can_test(a, b) or contest.broken[[a, b]].any() for contest in self.contests)

    def shows(self, level: Level, lift: float = 0) -> np.ndarray:
        if lift not in self._weighed:
            pairs = np.argwhere(self.asked).tolist()
            self._weighed[lift] = {(a, b): self._lifted(a, b, np.array([lift])) for a, b in pairs}
        shown = np.zeros(self.asked.shape, bool)
        for pair, evidence in self._weighed[lift].items():
            shown[pair] = evidence is not None and evidence.shows(level).item()
        return shown

    def _lifted(self, a: int, b: int, lifts: np.ndarray) -> wins.Evidence | None:
        if not self.can_test(a, b):
            return None
        # A rival's failures must not help the claim, and must not stand in its way. The entry's own are a task lost.
        counted = [place for place, contest in enumerate(self.contests) if contest.broken[a] or not contest.broken[b]]
        tasks = []
        for contest in (self.contests[place] for place in counted):
            if contest.broken[a]:
                tasks.append(_stacked((np.zeros(1), np.ones(1), 0), 0 * lifts))
            else:
                # How many seeds followed a design's first look depends on how they fell, so only that look counts.
                design = contest.pair_design(a, b)
                sample = contest.sample(a, b, design.first_seeds if design else None)
                tasks.append(_stacked(sample, lifts * contest.span))
        return wins.weigh_tasks(tasks, [self.envs[place] for place in counted]) if tasks else None


def _stacked(sample: tuple[np.ndarray, np.ndarray, int], lifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    a, b, shared = sample
    return a + lifts[:, None], np.broadcast_to(b, (len(lifts), len(b))), shared
