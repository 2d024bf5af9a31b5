"""Keeping apart the runs whose environment or plugin read different things, and saying in words how they differ."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from rlcompare.dependencies.records import Dependencies, Scope, changed, records_of
from rlcompare.store.schema import FINISHED, OWN_PROTOCOL

#: The column that takes each scope's words, and the columns whose runs are pooled or ranked within one of its editions.
_COLUMNS = {Scope.ENVIRONMENT: ("task_edition", ["task_id", "entry"]), Scope.AGENT: ("entry_edition", ["entry"])}


@dataclass
class _Edition:
    record: Dependencies
    #: Tells it from the others of its name, if the runs under that name turned out to have read different things.
    part: int = 0
    runs: list[int] = field(default_factory=list)


def split_by_edition(runs: pd.DataFrame) -> pd.DataFrame:
    """Add `task_edition` and `entry_edition`, which are words or "", and `outdated`.

    An id vouches only for what was known before training. So runs are split here by what they did read: a file may
    have changed in mid-study, or differ between two stores that were merged.
    """
    runs = runs.assign(task_edition="", entry_edition="", outdated=False)
    if runs["dependencies"].isna().all():
        return runs
    for (scope, _), editions in _editions(runs).items():
        words, ids = _COLUMNS[scope]
        *older, latest = editions
        for edition in editions if older else ():
            runs.loc[edition.runs, words] = "current" if edition is latest else _before(edition, latest)
            runs.loc[edition.runs, "outdated"] |= edition is not latest
            if edition.part:
                runs.loc[edition.runs, ids] += f"+{edition.part}"
    return runs


def with_default_intervals(runs: pd.DataFrame, asked: Collection[str]) -> pd.DataFrame:
    """Join the tasks and entries that differ only in how `n_envs` rounded the default evaluation interval.

    Evaluation leaves no trace on training, so of two such runs with one seed, one is enough. Joined entries go by the
    id of one of them, which is among the `asked` if any is.
    """
    rounded = runs.dropna(subset="ranked_as").drop_duplicates("entry")
    if rounded.empty:
        return runs
    unrounded = [json.loads(cell) for cell in rounded["ranked_as"]]
    tasks, twins = (
        dict(zip(rounded[key], (ids[key] for ids in unrounded), strict=True)) for key in ("task_id", "entry_id")
    )
    runs = runs.assign(task_id=runs["task_id"].replace(tasks), twin=runs["entry_id"].replace(twins))
    ids = ["entry", "entry_id"]
    asked_first = runs.sort_values("entry_id", key=lambda own: ~own.isin(asked), kind="stable")
    runs[ids] = asked_first.groupby(["store", "twin"])[ids].transform("first")
    finished_first = runs.loc[asked_first.index].sort_values("status", key=lambda own: own != FINISHED, kind="stable")
    return finished_first.drop_duplicates(["entry", "seed"]).sort_index().drop(columns="twin").reset_index(drop=True)


def _editions(runs: pd.DataFrame) -> dict[tuple[Scope, str], list[_Edition]]:
    """Return the editions of each subject, the latest last."""
    named: dict[tuple[Scope, str, str], list[tuple[Dependencies, list[int]]]] = defaultdict(list)
    for scope, record, rows in _records(runs):
        named[scope, record.subject, record.edition].append((record, rows))
    found: dict[tuple[Scope, str], list[_Edition]] = defaultdict(list)
    for (scope, subject, _), records in named.items():
        written = frozenset().union(*(record.written for record, _ in records))
        parts: list[_Edition] = []
        for record, rows in ((replace(record, written=written), rows) for record, rows in records):
            part = next((part for part in parts if not part.record.differences(record)), None)
            if not part:
                parts.append(part := _Edition(record, len(parts)))
            part.record, part.runs = part.record.joined(record), part.runs + rows
        found[scope, subject] += parts
    return {key: sorted(editions, key=lambda each: each.record.since) for key, editions in found.items()}


def _records(runs: pd.DataFrame) -> Iterator[tuple[Scope, Dependencies, list[int]]]:
    """Yield each record with its runs, in the order in which those began."""
    trained = runs[(runs["protocol"] == OWN_PROTOCOL) & runs["spec"].notna()].sort_values("started", kind="stable")
    for (_, cell), alike in trained.groupby(["entry_id", "dependencies"], sort=False, dropna=False):
        for scope, record in records_of({"spec": alike["spec"].iloc[0], "dependencies": cell}).items():
            yield scope, record, list(alike.index)


def _before(edition: _Edition, latest: _Edition) -> str:
    if not edition.record.edition:
        return "before inputs were recorded"
    then, now = ({each.name for each in side.record.read} for side in (edition, latest))
    names = edition.record.differences(latest.record) or now ^ then
    return f"before {changed(names)}" if names else "older"
