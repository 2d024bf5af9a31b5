"""The answer to a question: which entry to take, why, at what risk, and what more seeds are needed for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from scipy import special

from rlcompare.analysis.inference import ERROR_RATE
from rlcompare.analysis.measures import (
    FINAL_RETURN,
    FINAL_TRAINING_RETURN,
    LATE_RETURN,
    MEAN_RETURN,
    MEAN_TRAINING_RETURN,
    STEPS_TO_THRESHOLD,
    TRAIN_SECONDS,
)
from rlcompare.analysis.questions import Question
from rlcompare.analysis.ranking import Ranking
from rlcompare.analysis.sequential import FEWEST_SEEDS
from rlcompare.analysis.standings import ALONE

#: A question is answered on the first of these that its runs have.
DEFAULT_MEASURES = (LATE_RETURN, FINAL_TRAINING_RETURN, FINAL_RETURN)


class Reason(StrEnum):
    RETURN = "return"
    LEARNS_SOONER = "learns_sooner"
    TIME = "time"
    #: Nothing is shown yet.
    LEADS = "leads"


#: What chooses among the entries that may be the best, in turn.
_TIE_BREAKERS = {
    MEAN_RETURN: Reason.LEARNS_SOONER,
    MEAN_TRAINING_RETURN: Reason.LEARNS_SOONER,
    TRAIN_SECONDS: Reason.TIME,
}
_COSTS = {STEPS_TO_THRESHOLD: Reason.LEARNS_SOONER, TRAIN_SECONDS: Reason.TIME}


@dataclass(frozen=True)
class Choice:
    """The entry to take, by its place in the ranking."""

    taken: int
    reason: Reason
    #: If another measure broke the tie: that measure, on the entries among which it did.
    tie_break: Ranking | None = None


@dataclass(frozen=True)
class Answer:
    """Entries go by their places in `ranking`. There is no `choice` only if no run has finished."""

    question: Question
    measure: str
    ranking: Ranking
    choice: Choice | None
    #: For each other entry that may be the best, the most that it may lead the one taken by.
    costs: Mapping[int, float] = field(default_factory=dict)

    @property
    def winner(self) -> int | None:
        return next(iter(np.flatnonzero(self.ranking.standing.wins).tolist()), None)

    @property
    def behind(self) -> list[int]:
        return np.flatnonzero(self.ranking.standing.behind).tolist()

    @property
    def best(self) -> list[int]:
        return np.flatnonzero(~self.ranking.standing.behind).tolist()

    @property
    def margin(self) -> float:
        return 0.0 if math.isnan(self.ranking.margin) else self.ranking.margin

    @property
    def higher_means(self) -> list[int]:
        """The entries whose mean is higher than that of the one taken."""
        means = self.ranking.means
        return np.flatnonzero(means > means[self.choice.taken]).tolist() if self.choice else []

    @property
    def bound(self) -> float:
        """The most that the choice could cost. An entry that usually loses still counts by a higher mean."""
        if not self.choice:
            return math.nan
        gaps = self.ranking.means[self.higher_means] - self.ranking.means[self.choice.taken]
        return float(min(max([0.0, *gaps, *self.costs.values()]), self.ranking.span))

    @property
    def open_rivals(self) -> list[int]:
        """The entries that may still lead the one taken by more than the margin. With none, the question is settled."""
        return [rival for rival, cost in self.costs.items() if cost > self.margin or self.lacks_seeds(rival)]

    def lacks_seeds(self, rival: int) -> bool:
        """Tell whether a rival's cost is merely the range seen so far, which bounds nothing."""
        assert self.choice
        return not self.question.is_across and min(self.ranking.seeds[[self.choice.taken, rival]]) < FEWEST_SEEDS

    @property
    def collapses(self) -> tuple[int, int, float]:
        """Of the entry taken: the runs that collapsed, all its runs, and the highest rate that they do not rule out."""
        assert self.choice
        seen, runs = int(self.ranking.collapses[self.choice.taken]), int(self.ranking.runs[self.choice.taken])
        return seen, runs, float(special.betaincinv(seen + 1, runs - seen, 1 - ERROR_RATE)) if seen < runs else 1.0

    def pursued(self) -> list[int]:
        """Return the entries that further seeds should go to.

        A rival that the entry taken has beaten waits, since a winner needs no more of it. If the question stays open
        for long, it gets seeds again, so that it can be shown to be behind at that claim's stricter level.
        """
        if not self.choice or not (rivals := self.open_rivals):
            return []
        taken, seeds = self.choice.taken, self.ranking.seeds
        beaten = self.ranking.shows(ALONE)[taken]
        lagging = [rival for rival in self.costs if beaten[rival] and 2 * seeds[rival] <= seeds[taken]]
        return sorted({taken, *rivals, *lagging})


def answer(question: Question, measures: Sequence[str] = DEFAULT_MEASURES) -> Answer:
    """Answer on the first of the measures that the question's runs have."""
    measure = next(filter(question.has, measures), measures[0])
    ranking = question.ranking(measure)
    if not ranking.scored.any():
        return Answer(question, measure, ranking, None)
    choice = _choose(question, measure, ranking)
    rivals = [place for place in np.flatnonzero(~ranking.standing.behind).tolist() if place != choice.taken]
    return Answer(question, measure, ranking, choice, ranking.costs(choice.taken, rivals))


def _choose(question: Question, measure: str, ranking: Ranking) -> Choice:
    shown, standing = _COSTS.get(measure, Reason.RETURN), ranking.standing
    left = _narrowed(_narrowed(ranking.scored, ~ranking.outdated), ~standing.behind)
    beats_reference = standing.better[:, ranking.reference] if ranking.reference is not None else np.zeros_like(left)
    left = _narrowed(left, beats_reference)
    is_alone = left.sum() == 1 and (ranking.scored & standing.behind).sum() == ranking.scored.sum() - 1 > 0
    has_won = (is_alone and not standing.behind[left].any()) or beats_reference[left].all()
    others = [other for other in _TIE_BREAKERS if other != measure and question.has(other)]

    def leader(places: Sequence[int]) -> int:
        tied = [place for place in places if ranking.means[place] == ranking.means[places].max()]
        means = [np.nan_to_num(question.ranking(other).means, nan=-np.inf) for other in others if len(tied) > 1]
        return max(tied, key=lambda place: [each[place] for each in means])

    candidates = np.flatnonzero(left).tolist()
    first = leader(candidates)
    candidates = [place for place in candidates if not _trails(ranking, place, first)]
    for other in others:
        if len(candidates) > 1:
            second = question.among([ranking.names[place] for place in candidates]).ranking(other)
            # A difference too small to matter is no reason, however sure it is.
            matters = np.fmax.reduce(second.means) - second.means > np.nan_to_num(second.margin)
            candidates = np.array(candidates)[~(second.standing.behind & matters)].tolist()
            if len(candidates) == 1:
                return Choice(candidates[0], _TIE_BREAKERS[other], second)
    return Choice(leader(candidates), shown if has_won else Reason.LEADS)


def _narrowed(flags: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return flags & wanted if (flags & wanted).any() else flags


def _trails(ranking: Ranking, place: int, leader: int) -> bool:
    """Tell whether an entry looks so much worse that speed is no reason to take it, though nothing is shown yet."""
    gap = ranking.means[leader] - ranking.means[place]
    rates = ranking.collapses / np.maximum(ranking.runs, 1)
    is_plain = not gap <= 2 * ranking.gap_error(leader, place) or rates[place] > rates[leader]
    return bool(gap > np.nan_to_num(ranking.margin) and is_plain)
