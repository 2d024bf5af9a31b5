"""A verdict for each pair of entries of one task, on one measure. A pair is judged within its narrowest question."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import combinations

import numpy as np

from rlcompare.analysis.contests import Contest
from rlcompare.analysis.inference import T_TEST_RATE, Verdict, estimate_gap
from rlcompare.analysis.questions import Question
from rlcompare.analysis.sequential import FEWEST_SEEDS
from rlcompare.analysis.sides import Side
from rlcompare.analysis.standings import ALONE


class Doubt(Enum):
    """Why two entries that could be tested are undecided, where it is not just their spread."""

    NONE = ""
    ONE_SEED = "one seed allows no verdict"
    FEW_SEEDS = f"a verdict needs {FEWEST_SEEDS} seeds"
    FAILURES = "failed seeds could overturn it"
    FAILS_MORE = "close, but one fails more often"
    CENSORED = "close, but some runs never reached the threshold"
    MEANS_APART = "typical runs are close, but the means are not"
    MANY_ENTRIES = "one leads, but not surely enough among this many entries"


@dataclass(frozen=True)
class Pair:
    """A row of `Comparison.comparisons`, which describes the fields."""

    env: str
    measure: str
    a: str
    b: str
    verdict: str
    gap: float
    low: float
    high: float
    margin: float
    more_seeds: int | None
    reason: str
    seeds: int
    paired: bool
    sequential: bool
    pairs: int
    level: float
    task_id: str
    task_name: str
    a_entry: str
    b_entry: str


def judge_pairs(question: Question, measure: str) -> Iterator[Pair]:
    contest = question.ranking(measure) if question.has(measure) and not question.is_across else None
    if not isinstance(contest, Contest):
        return
    (runs,), count = question.tasks, int(contest.asked.sum()) // 2
    algorithms = dict(zip(runs["entry"], runs["algorithm"], strict=True))
    lifted, leads = contest.shows(ALONE, contest.margin), contest.shows(ALONE)
    for a, b in combinations(range(len(contest.sides)), 2):
        first, second = contest.sides[a], contest.sides[b]
        has_own_question = not question.algorithm and algorithms[first.entry] == algorithms[second.entry]
        if not contest.asked[a, b] or (has_own_question and not question.reference):
            continue
        seeds = min(len(first.finished), len(second.finished))
        if obstacle := contest.obstacle(a, b):
            verdict, reason = Verdict.UNDECIDED, obstacle[0].value.format(obstacle[1])
        else:
            verdict, doubt = _judge(contest, a, b, lifted[a, b] and lifted[b, a], leads[a, b] or leads[b, a])
            reason = doubt.value
        gap = low = high = math.nan
        paired, level = contest.is_paired(a, b) and not obstacle and seeds > 1, T_TEST_RATE / count
        if not obstacle and seeds > 1:
            gap, low, high = _interval(contest, first, second, paired, level)
        needed = contest.seeds_needed(a, b) if verdict == Verdict.UNDECIDED else None
        yield Pair(
            env=runs["env"][0],
            measure=measure,
            a=first.name,
            b=second.name,
            verdict=verdict.value,
            gap=gap,
            low=low,
            high=high,
            margin=contest.margin,
            more_seeds=needed and needed - int(min(contest.seeds[[a, b]])),
            reason=reason,
            seeds=seeds,
            paired=paired,
            sequential=contest.pair_design(a, b) is not None,
            pairs=count,
            level=level,
            task_id=runs["task_id"][0],
            task_name=runs["task_name"][0],
            a_entry=first.entry,
            b_entry=second.entry,
        )


def _judge(contest: Contest, a: int, b: int, are_close: bool, one_leads: bool) -> tuple[Verdict, Doubt]:
    """A gap that is real but surely within the margin is equivalent."""
    first, second = contest.sides[a], contest.sides[b]
    unlike = {
        Doubt.FAILS_MORE: first.failed != second.failed,
        Doubt.CENSORED: first.censored + second.censored > 0,
        Doubt.MEANS_APART: abs(contest.means[a] - contest.means[b]) >= contest.margin,
    }
    if are_close and not any(unlike.values()):
        return Verdict.EQUIVALENT, Doubt.NONE
    if contest.standing.better[a, b] or contest.standing.better[b, a]:
        return Verdict.BETTER if contest.standing.better[a, b] else Verdict.WORSE, Doubt.NONE
    seeds = min(contest.seeds[[a, b]])
    doubts = {
        Doubt.ONE_SEED: min(len(first.finished), len(second.finished)) == 1,
        Doubt.FEW_SEEDS: seeds < FEWEST_SEEDS,
        **(unlike if are_close else {}),
        Doubt.MANY_ENTRIES: one_leads,
        Doubt.FAILURES: first.failed + second.failed > 0,
    }
    return Verdict.UNDECIDED, next((doubt for doubt, holds in doubts.items() if holds), Doubt.NONE)


def _interval(contest: Contest, a: Side, b: Side, paired: bool, level: float) -> tuple[float, float, float]:
    """Return the gap between the means of the finished seeds, and its t interval, cut to the range of scores."""
    of_a, of_b = (np.array([side.finished[seed] for seed in sorted(side.finished)]) for side in (a, b))
    estimate = estimate_gap(of_a, of_b, paired=paired)
    gap, reach = float(estimate.mean) * (1 if contest.is_return else -1) + 0.0, float(estimate.reach(level)) or math.nan
    return gap, max(gap - reach, -contest.span), min(gap + reach, contest.span)
