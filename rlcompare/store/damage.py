"""The rows of runs whose files cannot be read, so that each counts as a failed seed and is not dropped."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rlcompare.dependencies.records import digest
from rlcompare.store.layout import FINISHED_FOLDER, LOG_FILE, POLICY_FILE, keys_in, table_file
from rlcompare.store.schema import FAILED, FINISHED, FORMAT_VERSION, KEYS, OWN_PROTOCOL, SCHEMAS
from rlcompare.store.write import UNREADABLE, read_table

#: How the `error` of a damaged run begins.
DAMAGED = "It is damaged"

_OF_TASK = ("task_id", "env", "protocol", "budget")
_OF_ENTRY = (
    *_OF_TASK,
    *("library", "algorithm", "entry_id", "label", "library_version", "mode", "device"),
    *("spec", "native", "explanation", "versions", "design", "dependencies", "ranked_as"),
)
#: How far, as a share of the budget, the last evaluation of a finished run may lie from it.
_NEAR_BUDGET = 0.05


def damage_error(table: str, protocol: str) -> str:
    repair = "The same `rlcompare run` trains it again" if protocol == OWN_PROTOCOL else "Import its log again"
    return f"{DAMAGED}: its {table}.parquet cannot be read. {repair}."


def is_damaged(runs: pd.DataFrame) -> pd.Series:
    return (runs["status"] == FAILED) & runs["error"].fillna("").str.startswith(DAMAGED)


def with_lost_evaluations(runs: pd.DataFrame, evaluated: Collection[bool]) -> pd.DataFrame:
    """Return the runs, with those as failed that finished, but whose evaluations cannot be read.

    `evaluated` tells of each whether it gave any row. An imported log may have had none.
    """
    lacking = runs.loc[(runs["status"] == FINISHED) & ~np.asarray(evaluated, bool), ["protocol", "path"]]
    runs = runs.copy()
    for index, protocol, path in lacking.itertuples():
        try:
            read_table(table_file(Path(path), "evaluations"), ["step"])
        except UNREADABLE:
            runs.loc[index, ["status", "error"]] = FAILED, damage_error("evaluations", protocol)
    return runs


def stand_ins(folders: Sequence[Path], intact: pd.DataFrame) -> pa.Table:
    """Return a failed row, with its `path`, for each of these folders that is a run's."""
    schema = SCHEMAS["run"].append(pa.field("path", pa.string()))
    return pa.Table.from_pylist(list(_rows(folders, intact.drop_duplicates("entry_id"))), schema)


def _rows(folders: Sequence[Path], entries: pd.DataFrame) -> Iterator[dict[str, Any]]:
    known = entries.astype(object).where(entries.notna(), None).to_dict("records")
    orphans: Counter[tuple[Any, ...]] = Counter()
    for folder in folders:
        keys, steps = _remains(folder)
        if not keys:
            continue
        row = {**keys, "steps": steps}
        if sibling := next((run for run in known if digest(run["entry_id"], keys["seed"]) == keys["run_id"]), None):
            row |= _like(sibling, keys["seed"])
        else:
            row |= _task_of(folder, row, known)
            # Only a seed that comes twice shows that such runs were of two entries.
            names = row["task_id"], row["library"], row["algorithm"]
            row["entry_id"] = digest(DAMAGED, *names, orphans[*names, row["seed"]])
            orphans[*names, row["seed"]] += 1
        failure = {"status": FAILED, "error": damage_error("run", row["protocol"]), "caveats": []}
        yield {**row, **failure, "format_version": FORMAT_VERSION, "path": str(folder)}


def _remains(folder: Path) -> tuple[dict[str, Any] | None, int]:
    """Return the run's keys and its last step, from its other tables. The folder's name has the keys too, but cut."""
    for table in (table for table in SCHEMAS if table != "run"):
        with suppress(*UNREADABLE):
            rows = read_table(table_file(folder, table), [*KEYS.names, "step"])
            if len(rows) and rows.num_columns > len(KEYS):
                last = rows.slice(len(rows) - 1).to_pylist()[0]
                return {name: last[name] for name in KEYS.names}, last["step"]
    return keys_in(folder.name), 0


def _like(sibling: dict[str, Any], seed: int) -> dict[str, Any]:
    row = {name: sibling[name] for name in _OF_ENTRY}
    if row["spec"]:
        row["spec"] = json.dumps({**json.loads(row["spec"]), "seed": seed})
    if row["protocol"] != OWN_PROTOCOL:  # It names the sibling's own file.
        row["explanation"] = None
    return row


def _task_of(folder: Path, row: dict[str, Any], known: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the task of a run whose entry has no intact seed: the store's only one that fits, or else its own."""
    trained = any((folder / name).exists() for name in (LOG_FILE, POLICY_FILE))
    budget = row["steps"] if folder.parent.name == FINISHED_FOLDER else 0
    fitting = {
        run["task_id"]: run
        for run in known
        if run["env"] == row["env"]
        and (run["protocol"] == OWN_PROTOCOL) == trained
        and (not budget or abs(run["budget"] - budget) <= _NEAR_BUDGET * budget)
    }
    if len(fitting) == 1:
        return {name: run[name] for run in fitting.values() for name in _OF_TASK}
    protocol = OWN_PROTOCOL if trained else "imported:unknown"
    return {"task_id": digest(DAMAGED, row["env"], protocol, budget), "protocol": protocol, "budget": budget}
