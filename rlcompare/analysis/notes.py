"""The sentences that go wherever a comparison is shown."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from rlcompare.analysis.entries import parsed
from rlcompare.analysis.inference import ERROR_RATE, UNDECIDED
from rlcompare.analysis.measures import (
    FINAL_TRAINING_RETURN,
    MEAN_TRAINING_RETURN,
    MEASURES,
    TRAIN_SECONDS,
    timed_when_busy,
)
from rlcompare.analysis.wording import listed, one_line
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, OWN_PROTOCOL


def notes_on(runs: pd.DataFrame, scores: pd.DataFrame, entries: pd.DataFrame) -> Iterator[str]:
    """Yield what a reader must know to read the answers and the scores rightly, the gravest first."""
    yield from _unfinished(runs, entries)
    yield from _unscored(scores)
    yield from _caveats(entries)
    yield from _kept_apart(runs, entries)
    if "reached" in entries and (entries["reached"] < entries["finished"]).any():
        yield "A run that never reached the threshold counts as its whole budget, so such means are lower bounds."


def notes_on_pairs(runs: pd.DataFrame, comparisons: pd.DataFrame) -> Iterator[str]:
    on_returns = comparisons[comparisons["measure"].isin([name for name in MEASURES if MEASURES[name].is_return])]
    if bare := list(on_returns.loc[on_returns["margin"].isna() & on_returns["gap"].notna(), "task_name"].unique()):
        yield (
            f"On {', '.join(bare)} there is no step-0 score, or no gain over it, to take a margin from: "
            "give --margin to allow the verdict equivalent."
        )
    if len(seeds := on_returns.loc[on_returns["verdict"] != UNDECIDED, "seeds"]):
        unseen = 1 - ERROR_RATE ** (1 / seeds.min())
        yield f"A verdict from {seeds.min()} seeds cannot rule out a collapse that strikes up to {unseen:.0%} of seeds."
    if comparisons["sequential"].any():
        yield "Seeds were added one by one, which the verdicts allow for. A gap that ended them tends to look large."
    timed = comparisons[(comparisons["measure"] == TRAIN_SECONDS) & (comparisons["verdict"] != UNDECIDED)]
    yield from on_drivers(runs[runs["task_id"].isin(timed["task_id"])])


def on_drivers(runs: pd.DataFrame) -> list[str]:
    """Return a note on the libraries that did not run their own training loop, since their times depend on that."""
    libraries: dict[str, dict[str, None]] = defaultdict(dict)
    for library, explanation in runs.drop_duplicates("entry")[["library", "explanation"]].to_numpy():
        if driver := parsed(explanation).get("driver"):
            libraries[driver][library] = None
    return [f"Times of {listed(names)}: {driver}" for driver, names in libraries.items()]


def mixed_timing(runs: pd.DataFrame) -> list[str]:
    """Return the names of the tasks that were timed on more than one machine or load, or on a busy machine."""
    timed = runs[(runs["status"] == FINISHED) & runs["host"].notna()]
    conditions = timed.drop_duplicates(["task_id", "host", "device", "jobs"])
    unlike = conditions.loc[conditions.duplicated("task_id") | conditions["jobs"].isna(), "task_name"]
    return list(dict.fromkeys([*unlike, *runs.loc[timed_when_busy(runs), "task_name"]]))


def _unfinished(runs: pd.DataFrame, entries: pd.DataFrame) -> Iterator[str]:
    errors = runs[runs["status"] == FAILED].dropna(subset="error").groupby("entry")["error"].first()
    for entry in entries.itertuples():
        total = entry.finished + entry.failed + entry.interrupted + entry.running
        where = f"{entry.name} on {entry.task_name}"
        if entry.failed:
            cause = f" ({text})" if (text := one_line(errors.get(entry.entry, ""))) else ""
            rest = " Its scores are those of the survivors." if entry.finished else ""
            yield f"{where}: {entry.failed} of {total} seeds failed{cause}.{rest}"
        for count, state in ((entry.interrupted, "interrupted"), (entry.running, "still running")):
            if count:
                yield f"{where}: {count} of {total} seeds {state}, and not scored."


def _unscored(scores: pd.DataFrame) -> Iterator[str]:
    for (name, task), count in scores[scores["stopped"]].groupby(["name", "task_name"], sort=False).size().items():
        yield (
            f"{name} on {task}: {count} of its seeds were stopped early, so the scores of the rest are no fair sample. "
            "Let them finish for a verdict."
        )
    for status, fault in ((FINISHED, "ended on no finite return"), (INTERRUPTED, "have logs that stop short")):
        lost = scores[scores["lost"] & (scores["status"] == status)]
        for (name, task), count in lost.groupby(["name", "task_name"], sort=False).size().items():
            yield f"{name} on {task}: the seeds that {fault} ({count}) weigh on the verdicts as failed."


def _caveats(entries: pd.DataFrame) -> Iterator[str]:
    """Yield each caveat once, after the names it holds for. Their tasks are given unless it holds on all of them."""
    tasks = entries["name"].value_counts()
    held = entries[["name", "task_name", "caveats"]].explode("caveats").dropna()
    for caveat, rows in held.groupby("caveats", sort=False):
        holders = defaultdict(list)
        for name, where in rows.groupby("name", sort=False)["task_name"]:
            holders["" if len(where) == tasks[name] else f" on {listed(where)}"].append(name)
        named = "; ".join(listed(names) + where for where, names in sorted(holders.items()))
        yield f"{'Every entry' if len(rows) == len(entries) > 1 else named}: {caveat}"


def _kept_apart(runs: pd.DataFrame, entries: pd.DataFrame) -> Iterator[str]:
    for (env, _), tasks in entries.groupby(["env", "protocol"], sort=False)["task_id"].nunique().items():
        if tasks > 1:
            yield f"{env} was run with {tasks} set-ups, budgets or evaluations, and each is ranked apart."
    if len(marks := entries.loc[entries["protocol"] != OWN_PROTOCOL, "protocol"].unique()):
        yield f"Runs marked {listed(marks)} were made under another protocol, and are ranked only within their kind."
    if {FINAL_TRAINING_RETURN, MEAN_TRAINING_RETURN} & set(entries):
        yield "Training returns come from episodes with exploration. They are not evaluation returns."
    if mixed := mixed_timing(runs):
        yield f"Runs on {', '.join(mixed)} were timed on different machines or loads, so their speeds do not compare."
