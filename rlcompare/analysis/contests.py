"""Some entries on one measure, on one task or across several: who beats whom, and by how much at most."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import takewhile
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.analysis import inference, wins
from rlcompare.analysis.measures import MEASURES, STEPS_TO_THRESHOLD, TRAIN_SECONDS
from rlcompare.analysis.sequential import FEWEST_SEEDS, Design, Level
from rlcompare.analysis.standings import Standing, bound_level, standing
from rlcompare.store.schema import OWN_PROTOCOL, SHARED_CORE

#: The columns of some runs and of their scores.
Runs = Mapping[str, np.ndarray]

#: A bound is found among so many points of its range, then among as many between two of those, and so on.
_POINTS, _ROUNDS = 17, 3
#: Scores that agree to so many digits of the largest are tied: 0.1 + 0.2 does not beat 0.3.
_DIGITS = 11
_MOST_COMPARED = 2**22
#: A run has collapsed if it lost this share of what its entry's good runs gained, and half that share of the range.
_COLLAPSE = 0.5
#: About how many standard errors a gap needs to be shown four times in five.
_ERRORS_TO_SHOW = 3.0


class Obstacle(Enum):
    """Why two entries cannot be tested at all."""

    THINNED = "seeds of {} were stopped early"
    UNSCORED = "{} has no finished seed with this measure"
    UNKNOWN_MACHINE = "not ranked: timed on an unknown machine"
    RESUMED = "not ranked: a run was resumed on another machine or under another load"
    SHARED_CORE = "not ranked: an agent's child shared a core"
    MACHINES = "not ranked: timed on different machines"
    LOADS = "not ranked: timed under different loads"
    BUSY = "not ranked: timed while other work held the cores"
    NEVER_REACHED = "no run reached the threshold"


@dataclass(frozen=True)
class Side:
    """One entry's scores by seed, signed so that higher is better. A failed seed's is NaN."""

    entry: str
    name: str
    scores: Mapping[int, float]
    design: Design | None = None
    censored: int = 0
    #: Whether some seeds were stopped early, so that the rest may be just the worst or the best.
    is_thinned: bool = False
    is_outdated: bool = False
    #: Each machine, device and load that it was timed under.
    conditions: frozenset[tuple[Any, ...]] = frozenset()
    busy: bool = False

    @cached_property
    def finished(self) -> dict[int, float]:
        return {seed: score for seed, score in self.scores.items() if not math.isnan(score)}

    @property
    def failed(self) -> int:
        return len(self.scores) - len(self.finished)


class Ranking(ABC):
    """What a contest on one task and one across tasks have in common. Entries go by their places in `names`."""

    names: list[str]
    #: The place of the entry that the others are set against, if only those pairs are asked about.
    reference: int | None
    #: Which entries have a score, and which have none because all their seeds failed.
    scored: np.ndarray
    broken: np.ndarray
    outdated: np.ndarray
    #: How many seeds of each entry count on a task, and how many runs on all.
    seeds: np.ndarray
    runs: np.ndarray
    #: How far apart two scores can be, and the largest gap that does not matter.
    span: float
    margin: float
    #: The fewest seeds that are worth advising, and the most that anyone would run.
    fewest_seeds: int
    most_seeds: int

    @property
    @abstractmethod
    def means(self) -> np.ndarray:
        """Each entry's mean, with the worst score in sight for a failed seed."""

    @property
    @abstractmethod
    def collapses(self) -> np.ndarray:
        """How many of each entry's runs failed, or ended far below its good ones."""

    @abstractmethod
    def gap_error(self, a: int, b: int) -> float:
        """Return the standard error of the gap between two means. It is NaN for one seed."""

    @abstractmethod
    def can_test(self, a: int, b: int) -> bool: ...

    @abstractmethod
    def shows(self, level: Level, lift: float = 0) -> np.ndarray:
        """Tell whether each row's entry, with `lift` added to its scores, beats each column's."""

    @abstractmethod
    def _lifted(self, a: int, b: int, lifts: np.ndarray) -> wins.Evidence | None:
        """Weigh one pair once for each of the lifts, if it can be tested."""

    @cached_property
    def asked(self) -> np.ndarray:
        asked = ~np.eye(len(self.names), dtype=bool)
        if self.reference is None:
            return asked
        is_reference = np.arange(len(self.names)) == self.reference
        return asked & (is_reference | is_reference[:, None])

    @cached_property
    def standing(self) -> Standing:
        """An entry whose every seed failed is behind, and is no rival that a winner has to beat."""
        places = np.flatnonzero(~self.broken)
        among, count = np.ix_(places, places), len(self.names)
        whole = Standing(np.zeros(count, bool), self.broken & self.scored.any(), np.zeros((count, count), bool))
        if len(places) > 1:
            found = standing(lambda level: self.shows(level)[among], self.asked[among])
            whole.wins[places], whole.behind[places], whole.better[among] = found.wins, found.behind, found.better
        return whole

    def costs(self, taken: int, rivals: Sequence[int]) -> dict[int, float]:
        """Return the most that each rival's typical run may lead that of the entry taken by.

        It is the least lift with which the entry is shown to beat the rival, and no less than the gap in their means.
        """
        level = bound_level(int(self.scored.sum()))
        return {
            rival: max(
                0.0 if self.standing.better[taken, rival] else self._least_lift(taken, rival, level),
                min(float(self.means[rival] - self.means[taken]), self.span),
            )
            for rival in rivals
        }

    def seeds_needed(self, a: int, b: int) -> int | None:
        """Return about how many seeds each would show that one does not trail by the margin, if the gap is as it seems.

        None means more than anyone would run, or that seeds are not what is lacking.
        """
        have, error = int(min(self.seeds[[a, b]])), self.gap_error(a, b)
        if not self.can_test(a, b):
            return None
        if have < self.fewest_seeds:
            return self.fewest_seeds
        room = abs(self.means[a] - self.means[b]) + np.nan_to_num(self.margin)
        needed = max(math.ceil(have * (_ERRORS_TO_SHOW * error / room) ** 2), have + 2) if room and error >= 0 else None
        return needed if needed and needed <= self.most_seeds else None

    def _least_lift(self, a: int, b: int, level: Level) -> float:
        low, high = self.span * 10.0 ** (2 - _DIGITS), self.span
        for turn in range(_ROUNDS):
            lifts = np.linspace(low, high, _POINTS)
            evidence = self._lifted(a, b, lifts)
            short = np.flatnonzero(~evidence.shows(level)) if evidence else [_POINTS - 1]
            if not len(short):
                return low if turn else 0.0
            if short[-1] == _POINTS - 1:
                break
            low, high = lifts[short[-1] : short[-1] + 2]
        return float(high)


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
            [_side(runs, np.flatnonzero(codes == code), measure) for code in range(len(entries))],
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
        def count(scores: np.ndarray) -> int:
            good = np.sort(scores)[len(scores) * 3 // 4]
            gain = good - (self.lowest if math.isnan(self.start) else self.start)
            return int((good - scores > _COLLAPSE * max(gain, self.span / 2)).sum())

        finished = [np.array(list(side.finished.values())) for side in self.sides]
        return np.array(
            [side.failed + (len(own) and count(own)) for side, own in zip(self.sides, finished, strict=True)]
        )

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
        if self.measure == TRAIN_SECONDS and (unlike := _unlike_timing(*sides)):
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
        tasks = []
        for contest in self.contests:
            if contest.broken[a] or contest.broken[b]:  # It cannot be left out, and it must not help: a task lost.
                tasks.append(_stacked((np.zeros(1), np.ones(1), 0), 0 * lifts))
            else:
                # How many seeds followed a design's first look depends on how they fell, so only that look counts.
                design = contest.pair_design(a, b)
                sample = contest.sample(a, b, design.first_seeds if design else None)
                tasks.append(_stacked(sample, lifts * contest.span))
        return wins.weigh_tasks(tasks, self.envs)


def _stacked(sample: tuple[np.ndarray, np.ndarray, int], lifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    a, b, shared = sample
    return a + lifts[:, None], np.broadcast_to(b, (len(lifts), len(b))), shared


def _side(runs: Runs, rows: np.ndarray, measure: str) -> Side:
    kept = rows[np.isfinite(runs[measure][rows])]
    # An entry with no curve of this kind has not failed at it.
    lost = rows[runs["lost"][rows]] if len(kept) or runs["lost"][rows].all() else rows[:0]
    size = np.fmax.reduce(np.abs(runs[measure]), initial=0)
    digits = _DIGITS - math.ceil(math.log10(size or 1))
    signed = runs[measure][kept].round(digits) * (1 if MEASURES[measure].is_return else -1)
    scores = dict.fromkeys(runs["seed"][lost].tolist(), math.nan)
    scores.update(zip(runs["seed"][kept].tolist(), signed.tolist(), strict=True))
    design = Design.covering(Design.parse(text) for text in set(runs["design"][rows]) if isinstance(text, str))
    seeds = sorted(scores)
    if design:  # A seed that ended before an earlier one may have done so for how it scored, so it waits its turn.
        pending = runs["seed"][rows[runs["pending"][rows]]].tolist()
        seeds = list(takewhile(scores.__contains__, design.in_order([*scores, *pending]))) or seeds[:1]
    return Side(
        entry=runs["entry"][rows[0]],
        name=runs["name"][rows[0]],
        scores={seed: scores[seed] for seed in seeds},
        design=design,
        censored=int((runs["reached"][kept] == 0).sum()) if measure == STEPS_TO_THRESHOLD else 0,
        is_thinned=bool(runs["stopped"][rows].any()),
        is_outdated=bool(runs["outdated"][rows].all()),
        conditions=frozenset(zip(*(runs[column][kept] for column in ("host", "device", "jobs")), strict=True)),
        busy=bool(runs["busy"][rows[0]]),
    )


def _unlike_timing(a: Side, b: Side) -> Obstacle | None:
    conditions = a.conditions | b.conditions
    if any(not isinstance(host, str) for host, _, _ in conditions):
        return Obstacle.UNKNOWN_MACHINE
    faults = {
        Obstacle.RESUMED: not all(jobs for _, _, jobs in conditions),
        Obstacle.SHARED_CORE: len({SHARED_CORE in host for host, _, _ in conditions}) > 1,
        Obstacle.MACHINES: len({(host, device) for host, device, _ in conditions}) > 1,
        Obstacle.LOADS: len(conditions) > 1,
        Obstacle.BUSY: a.busy or b.busy,
    }
    return next((obstacle for obstacle, holds in faults.items() if holds), None)
