"""What some entries' scores show, on one task or across several: who is behind, and by how much at most."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rlcompare.analysis import wins
from rlcompare.analysis.sequential import Design, Level
from rlcompare.analysis.sides import DIGITS
from rlcompare.analysis.standings import Standing, bound_level, standing

#: A bound is found among so many points of its range, then among as many between two of those, and so on.
_POINTS, _ROUNDS = 17, 3
#: About how many standard errors a gap needs to be shown four times in five.
_ERRORS_TO_SHOW = 3.0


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
    #: The looks and margin of any sequential study that its runs were part of.
    design: Design | None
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
        low, high = self.span * 10.0 ** (2 - DIGITS), self.span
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
