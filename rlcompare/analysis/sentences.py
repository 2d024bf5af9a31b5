"""An answer in words. A sentence claims only what the answer does: a higher mean alone wins nothing."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rlcompare.analysis.advice import Advice
from rlcompare.analysis.answers import Answer, Reason
from rlcompare.analysis.contests import Contest, Tour
from rlcompare.analysis.measures import LATE_RETURN, MEASURES
from rlcompare.analysis.sequential import FEWEST_SEEDS
from rlcompare.analysis.wording import counted, listed, number
from rlcompare.store.schema import OWN_PROTOCOL

_MOST_NAMED = 3


def subject(answer: Answer, everything: pd.DataFrame) -> str:
    """Name the question, as in "PPO on CartPole-v1". A task's full name is for telling it from others in the store."""
    question = answer.question
    what = question.algorithm.upper() if question.algorithm else "All entries"
    if not question.is_across:
        (env,), (task,) = question.distinct("env"), question.distinct("task_name")
        alike = everything[(everything["env"] == env) & everything["algorithm"].isin(question.distinct("algorithm"))]
        is_plain = alike["task_id"].nunique() == 1 and not question.is_imported and not question.is_outdated
        return f"{what} on {env if is_plain else task}"
    (protocol,) = question.distinct("protocol")
    return f"{what} across {len(question.tasks)} tasks" + f" [{protocol}]" * (protocol != OWN_PROTOCOL)


def sentences(answer: Answer, advice: Advice | None) -> list[str]:
    """Return what is shown, what to take, what a reader should know before doing so, and how to learn more."""
    if not answer.choice:
        if answer.ranking.broken.all():
            return ["every seed failed."]
        return [f"no run has a {MEASURES[answer.measure].title} yet."]
    return list(_Words(answer).all(advice))


class _Words:
    def __init__(self, answer: Answer) -> None:
        assert answer.choice
        self.answer, self.ranking, self.choice = answer, answer.ranking, answer.choice
        self.taken = self.named([self.choice.taken])
        self.title = "return" if answer.measure == LATE_RETURN else MEASURES[answer.measure].title
        #: The fewest seeds of an entry that may be the best.
        self.seeds = int(min(self.ranking.seeds[[self.choice.taken, *answer.costs]]))

    def all(self, advice: Advice | None) -> Iterator[str]:
        if len(self.ranking.names) == 1:
            yield f"{self.taken} is the only entry, so nothing is ranked."
            if self.seeds == 1:
                yield "This is one seed, and the next may score very differently."
            return
        yield self.finding()
        yield f"Take {self.taken}{self.why()}."
        yield from self.cautions()
        if advice or self.answer.open_rivals:
            yield from self.remedy(advice)

    def named(self, places: Sequence[int]) -> str:
        """Names go without the algorithm where the subject has it."""
        if len(places) > _MOST_NAMED:
            return f"{len(places)} entries"
        names = [self.ranking.names[place] for place in places]
        if algorithm := self.answer.question.algorithm:
            names = [re.sub(rf"^([^[(]*?) {re.escape(algorithm)}(?= |$)", r"\1", name) for name in names]
        return listed(names)

    def finding(self) -> str:
        answer, standing = self.answer, self.ranking.standing
        beaten = [place for place in answer.behind if self.ranking.scored[place]]
        if (reference := self.ranking.reference) is not None:
            above = standing.better[:, reference].nonzero()[0].tolist()
            below = standing.better[reference].nonzero()[0].tolist()
            shown = f"{self.named(above)} usually {_verb('beat', above)}" if above else "no entry is shown to beat"
            shown += f" {self.named([reference])} in {self.title}"
            shown += f", and {self.named([reference])} usually beats {self.named(below)}" if below else ""
        elif answer.winner is not None:
            others = [place for place in beaten if place != answer.winner]
            rivals = self.named(others) if len(others) <= _MOST_NAMED else "every other entry"
            shown = f"{self.named([answer.winner])} usually beats {rivals} in {self.title}"
        elif beaten:
            shown = f"{self.named(beaten)} {'is' if len(beaten) == 1 else 'are'} behind in {self.title}"
        elif not self.others():
            return f"only {self.taken} has a {self.title}."
        elif self.seeds == 1:
            return f"one seed cannot show a gap in {self.title}."
        else:
            shown = f"no gap in {self.title} shown"
        if not answer.costs or self.seeds == 1:
            return f"{shown}."
        if answer.bound >= self.ranking.span > 0 or any(map(answer.lacks_seeds, answer.costs)):
            return f"{shown} (the seeds set no bound yet)."
        return f"{shown} (taking {self.taken} costs at most {self.share(answer.bound)})."

    def share(self, size: float) -> str:
        ranking = self.ranking
        if not isinstance(ranking, Contest):
            return f"{math.ceil(100 * size)}% of a task's range"
        amount = number(size, ranking.span / 10) if size else "0"
        if not ranking.is_return:
            return f"{amount} {MEASURES[ranking.measure].unit}"
        if 0 <= ranking.lowest <= ranking.span / 10:
            return f"{amount} of {number(ranking.highest)}"
        return f"{amount} in a range of {number(ranking.span)}"

    def why(self) -> str:
        ranking, second, taken = self.ranking, self.choice.tie_break, self.choice.taken
        if second:
            own = second.names.index(ranking.names[taken])
            others = [place for place in range(len(second.names)) if place != own and second.scored[place]]
            if self.choice.reason == Reason.LEARNS_SOONER:
                return ": it learns sooner"
            if not isinstance(second, Contest) or not others:
                return ": it trains faster"
            nearest = max(others, key=lambda place: second.means[place])
            rival = self.named([ranking.names.index(second.names[nearest])])
            ratio = second.means[nearest] / second.means[own]
            return f": it trains {ratio:.{1 if ratio >= 1.1 else 2}f} times as fast as {rival}"
        if self.choice.reason != Reason.LEADS:
            if not isinstance(ranking, Contest) or self.answer.higher_means or self.answer.winner is None:
                return ""
            lead = ranking.means[taken] - max(ranking.means[place] for place in self.others())
            return f": its mean leads by {self.share(lead)}"
        if not self.others():
            return ": no other entry has a score"
        if ranking.outdated[self.others()].all() and not ranking.outdated[taken]:
            return ": no other entry is current"
        if any(ranking.means[place] == ranking.means[taken] for place in self.others()):
            return ": it is level with the best so far"
        return ": it is the best of the rest" if self.answer.higher_means else ": it leads so far"

    def others(self) -> list[int]:
        return [place for place in self.ranking.scored.nonzero()[0].tolist() if place != self.choice.taken]

    def cautions(self) -> Iterator[str]:
        answer, ranking = self.answer, self.ranking
        if beaten := [place for place in answer.higher_means if place in answer.behind]:
            gap = self.share(max(ranking.means[beaten]) - ranking.means[self.choice.taken])
            yield f"But it has a lower mean than {self.named(beaten)}, by {gap}: when it loses, it loses by more."
        if passed := [place for place in answer.best if ranking.outdated[place] and not answer.question.is_outdated]:
            yield f"Outdated, and so not to be taken: {self.named(passed)}."
        if broken := ranking.broken.nonzero()[0].tolist():
            yield f"Every seed of {self.named(broken)} failed."
        elif isinstance(ranking, Tour):
            tasks = sum(contest.broken for contest in ranking.contests)
            for place in np.flatnonzero(tasks).tolist():
                yield f"Every seed of {self.named([place])} failed on {counted(int(np.take(tasks, place)), 'task')}."
        seen, runs, rate = answer.collapses
        if runs == 1 and (answer.behind or ranking.reference is not None):
            yield "This is one seed of it, and the next may score very differently."
        if runs > 1 and MEASURES[answer.measure].is_return:
            yield f"{seen} of its {runs} runs collapsed; up to {rate:.0%} could."

    def remedy(self, advice: Advice | None) -> Iterator[str]:
        if advice is None:
            if not all(self.ranking.can_test(self.choice.taken, rival) for rival in self.answer.open_rivals):
                yield "Some entries cannot be tested: `--pairs` says why."
            elif self.answer.question.is_across and self.ranking.design:
                yield "Of a task that was run until decided, only the first look counts here."
            elif (
                not self.answer.question.is_outdated
                and self.ranking.asked[self.choice.taken, self.answer.open_rivals].any()
            ):
                yield "Settling it is not worth the seeds."
            return
        if 1 < self.seeds < FEWEST_SEEDS and not self.answer.question.is_across:
            yield f"A winner takes {FEWEST_SEEDS} seeds."
        if advice.command is None:
            yield f"About {advice.seeds} seeds each would settle it."
        else:
            is_least = any(map(self.answer.lacks_seeds, self.answer.costs))
            yield f"To settle it{_duration(advice.minutes, is_least)}: {advice.command}"


def _verb(verb: str, subjects: Sequence[int]) -> str:
    return verb + "s" * (len(subjects) == 1)


def _duration(minutes: float, is_least: bool) -> str:
    """The cost of reaching the fewest seeds is all that is known before they are there."""
    if math.isnan(minutes):
        return ""
    return f" in about {counted(max(round(minutes), 1), 'minute')}" + " or more" * is_least
