"""The verdicts in plain sentences. A sentence claims only what a verdict does: a higher mean alone wins nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rlcompare.analysis.comparison import Comparison
from rlcompare.analysis.display import interval, measure_title, number
from rlcompare.analysis.inference import BETTER, EQUIVALENT, UNDECIDED, WORSE
from rlcompare.analysis.measures import (
    FINAL_RETURN,
    FINAL_TRAINING_RETURN,
    MEAN_RETURN,
    STEPS_TO_THRESHOLD,
    TRAIN_SECONDS,
)
from rlcompare.analysis.wording import counted, listed
from rlcompare.store.schema import OWN_PROTOCOL

_MOST_PAIRS, _MOST_NAMED = 3, 4


@dataclass(frozen=True)
class Answer:
    """What one task says. `winner` is the entry that is better than every other, if there is one."""

    task: str
    headline: str
    warnings: tuple[str, ...]
    sentences: tuple[str, ...] = ()
    winner: str | None = None


def answers(comparison: Comparison) -> list[Answer]:
    """Return an answer for each task: first those with something to rank, and those of imported runs last."""
    entries = comparison.entries
    kinds = {"imported": entries["protocol"] != OWN_PROTOCOL, "alone": ~entries.duplicated("task_id", keep=False)}
    ordered = entries.assign(**kinds).sort_values(list(kinds), kind="stable")
    pairs: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for pair in comparison.comparisons.itertuples():
        pairs[pair.task_id, pair.measure].append(pair)
    return [
        _answer(entries, {measure: pairs[task_id, measure] for measure in comparison.measures}, comparison)
        for task_id, entries in ordered.groupby("task_id", sort=False)
    ]


def overview(comparison: Comparison, by_task: list[Answer]) -> list[str]:
    """Return what holds across tasks: who wins where, and the aggregates, which never stand in for that."""
    sentences = []
    sizes = comparison.entries[comparison.entries["protocol"] == OWN_PROTOCOL]["task_name"].value_counts()
    contests = [answer for answer in by_task if sizes.get(answer.task, 0) > 1]
    if len(contests) > 1:
        wins = Counter(answer.winner for answer in contests)
        open_count = wins.pop(None, 0)
        parts = [f"{winner} does best on {count}" for winner, count in wins.most_common()]
        parts += [f"there is no single winner on {open_count if wins else 'any'}"] if open_count else []
        which = " with several entries" if len(contests) < len(sizes) else ""
        sentences.append(f"Of {len(contests)} tasks{which}, {listed(parts)}.")
    means = comparison.aggregates[comparison.aggregates["measure"] == "iqm"]
    for protocol, rows in means.groupby("protocol", sort=False):
        first, second = (
            f"{interval(row.value, row.low, row.high)} for {row.name}" for row in rows.nlargest(2, "value").itertuples()
        )
        runs = "" if protocol == OWN_PROTOCOL else f" of the runs marked {protocol}"
        sentences.append(
            f"Across {rows['tasks'].iloc[0]} environments, the highest interquartile means of the normalised "
            f"final return{runs} are {first} and {second}. That is a summary, not a verdict."
        )
    return sentences


def _answer(entries: pd.DataFrame, pairs: dict[str, list[Any]], comparison: Comparison) -> Answer:
    task, names = entries["task_name"].iloc[0], list(entries["name"])
    finals = [measure for measure in (FINAL_RETURN, FINAL_TRAINING_RETURN) if measure in pairs]
    measure = next((measure for measure in finals if entries[measure].notna().any()), None)
    warnings = tuple(_warnings(entries))
    if measure is None:
        return Answer(task, "No run has a final score yet.", warnings)
    title = measure_title(measure, comparison)
    top = entries.loc[entries[measure].idxmax()]
    score = interval(top[measure], top[f"{measure}_low"], top[f"{measure}_high"])
    seeds = counted(top["finished"], "finished seed")
    if len(names) == 1:
        alone = "It is the only entry on this task, so nothing is ranked."
        return Answer(task, f"{top['name']} has a {title} of {score} over {seeds}.", warnings, (alone,))

    winner = _winner(pairs[measure], names)
    verdicts = {pair.verdict for pair in pairs[measure]}
    if winner:
        headline = f"{winner} does best in {title}, by more than seed noise explains."
    elif verdicts == {EQUIVALENT}:
        headline = f"{listed(names) if len(names) <= 3 else 'All entries'} are equivalent in {title}."
    elif verdicts == {UNDECIDED}:
        which = f"of {listed(names)}" if len(names) <= 3 else "entry"
        headline = f"These seeds do not settle which {which} has the better {title}."
    else:
        loser = _winner(pairs[measure], names, side=1)
        headline = f"No single winner in {title}" + (f", but {loser} trails all the others." if loser else ".")
    if len(pairs[measure]) <= _MOST_PAIRS:
        details = [_on_pair(pair) for pair in sorted(pairs[measure], key=lambda pair: pair.verdict == UNDECIDED)]
    else:
        details = list(_on_leader(winner or top["name"], pairs[measure]))
    highest = listed(entries.loc[entries[measure] == top[measure], "name"])
    sentences = [f"The highest mean is {score}, that of {highest}.", *details, *_on_others(pairs, names, comparison)]
    return Answer(task, headline, warnings, tuple(sentences), winner)


def _warnings(entries: pd.DataFrame) -> Iterator[str]:
    if entries["protocol"].iloc[0] != OWN_PROTOCOL:
        yield "These runs were imported: they were made under another protocol, and are ranked only among themselves."
    for entry in entries.itertuples():
        total = entry.finished + entry.failed + entry.interrupted + entry.running
        if entry.failed:
            yield f"{entry.name} failed on {entry.failed} of {counted(total, 'seed')}."
        if unfinished := entry.interrupted + entry.running:
            yield f"{entry.name} has not finished {unfinished} of {counted(total, 'seed')}."


def _beaten(pair: Any) -> tuple[str, str] | None:
    """Return the better entry and the worse, if the pair has them."""
    return {BETTER: (pair.a, pair.b), WORSE: (pair.b, pair.a)}.get(pair.verdict)


def _winner(pairs: list[Any], names: list[str], side: int = 0) -> str | None:
    """Return the entry that beats all the others or, with `side` 1, that they all beat."""
    wins = Counter(order[side] for order in map(_beaten, pairs) if order)
    return next((name for name, count in wins.items() if count == len(names) - 1), None)


def _on_pair(pair: Any) -> str:
    if order := _beaten(pair):
        ends = sorted((abs(pair.low), abs(pair.high)))
        return f"{order[0]} is better than {order[1]}, by {interval(abs(pair.gap), *ends)}."
    if pair.verdict == EQUIVALENT:
        return f"{pair.a} and {pair.b} are equivalent: they differ by less than {number(pair.margin)}."
    return f"{pair.a} against {pair.b} is undecided{_remedy(pair)}."


def _remedy(pair: Any) -> str:
    reason = f" ({pair.reason})" if pair.reason else ""
    if pd.isna(pair.more_seeds):
        return reason
    more = counted(int(pair.more_seeds), "more seed")
    return reason + (f": it takes at least {more}" if pd.isna(pair.gap) else f": about {more} each may settle it")


def _on_leader(leader: str, pairs: list[Any]) -> Iterator[str]:
    rivals: dict[str, list[str]] = {"better than": [], "equivalent to": [], "undecided against": [], "worse than": []}
    others: Counter[str] = Counter()
    for pair in pairs:
        order = _beaten(pair)
        if leader not in (pair.a, pair.b):
            others["won by one side" if order else pair.verdict] += 1
            continue
        if order:
            relation = "better than" if order[0] == leader else "worse than"
        else:
            relation = "equivalent to" if pair.verdict == EQUIVALENT else "undecided against"
        rivals[relation].append(pair.b if pair.a == leader else pair.a)
    for relation, names in rivals.items():
        if names:
            many = "every other entry" if len(names) + others.total() == len(pairs) else f"{len(names)} other entries"
            yield f"{leader} is {relation} {listed(names) if len(names) <= _MOST_NAMED else many}."
    shares = listed(
        f"{count if len(others) > 1 else 'all'} {'is' if count == 1 else 'are'} {state}"
        for state, count in others.most_common()
    )
    yield f"Of the {others.total()} pairs without it, {shares}."
    hopeful = [pair for pair in pairs if leader in (pair.a, pair.b) and pd.notna(pair.more_seeds)]
    if hopeful:
        yield f"Nearest to a verdict: {_on_pair(min(hopeful, key=lambda pair: pair.more_seeds))}"


def _on_others(pairs: dict[str, list[Any]], names: list[str], comparison: Comparison) -> Iterator[str]:
    claims = {
        MEAN_RETURN: "has the best mean return over the whole of training",
        TRAIN_SECONDS: "trains fastest, as timed here (see Speed)",
    }
    if comparison.threshold is not None:
        claims[STEPS_TO_THRESHOLD] = f"reaches a return of {comparison.threshold:g} in the fewest steps"
    for measure, claim in claims.items():
        if winner := _winner(pairs.get(measure, []), names):
            yield f"{winner} {claim}."
