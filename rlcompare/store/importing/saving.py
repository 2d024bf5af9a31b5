"""Writing imported runs into a store: never twice, and never over other data unasked."""

import json
import shutil
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rlcompare.errors import DamageWarning, InputError
from rlcompare.store import paths, write
from rlcompare.store.importing import tasks
from rlcompare.store.importing.grid import Grid
from rlcompare.store.importing.log import TABLES, Log
from rlcompare.store.importing.naming import FLAGS
from rlcompare.store.importing.sources import Source, anonymous, without_path
from rlcompare.store.importing.tasks import Placement
from rlcompare.store.layout import Slot, table_file
from rlcompare.store.read import read_runs
from rlcompare.store.schema import FINISHED, KEYS, RUNNING

ADDED, UNCHANGED, REPLACED, REPAIRED = "added", "unchanged", "replaced", "repaired"


@dataclass(frozen=True)
class Record:
    """An imported run: its row, and what recognises it when it comes again."""

    row: dict[str, Any]
    placement: Placement
    source: Source
    data_id: str
    #: Whether its log itself says that it finished.
    says_finished: bool


def stored_records(store: Path) -> list[Record]:
    with warnings.catch_warnings(action="ignore", category=DamageWarning):  # This command may be the repair.
        runs = read_runs(store, empty_ok=True)
    records = []
    # An import that was killed while it wrote a run has left a row with no explanation. So has damage to the row.
    for row in runs[runs["protocol"].str.startswith("imported:") & runs["explanation"].notna()].to_dict("records"):
        if origin := json.loads(row["explanation"]).get("imported"):
            placement, source = Placement(**origin["placement"]), Source.stored(origin, store)
            records.append(Record(row, placement, source, origin["data_id"], origin.get("says_finished", False)))
    return records


def outrun(stored: Sequence[Record], new: Sequence[Placement]) -> Iterator[tuple[Log, Record, Record]]:
    """Yield each stored run that these new seeds of its entry show to have stopped short, with its new record."""
    budgets = {run.family: run.budget for run in sorted(new, key=lambda run: run.budget) if run.status == FINISHED}
    olds = [old for old in stored if old.placement.budget < budgets.get(old.placement.family, 0)]
    olds = [old for old in olds if write.is_whole(Path(old.row["path"]))]
    logs = [_stored_log(old) for old in olds]
    everyone = [*(old.placement for old in stored), *new]
    placed = tasks.with_short_runs_counted(logs, list(map(Grid.of, logs)), [old.placement for old in olds], everyone)
    for log, old, placement in zip(logs, olds, placed, strict=True):
        if placement != old.placement:
            yield log, old, record_of(log, placement, old.data_id, old.source)


def _stored_log(record: Record) -> Log:
    row, spec = record.row, json.loads(record.row["spec"])
    tables = {table: write.read_table(table_file(Path(row["path"]), table)).drop(KEYS.names) for table in TABLES}
    return Log(
        row["protocol"].partition(":")[2],
        record.source.name,
        {name: table.to_pandas(integer_object_nulls=True) for name, table in tables.items()},
        names={name: row[name] for name in FLAGS if pd.notna(row[name])},
        settings=spec["settings"],
        library_version=row["library_version"] if pd.notna(row["library_version"]) else None,
        env_settings=spec["envs"][0]["kwargs"],
        status=FINISHED if record.says_finished else None,
        caveats=tuple(row["caveats"]),
    )


def record_of(log: Log, placement: Placement, data_id: str, source: Source) -> Record:
    names, end = paths.map_texts(without_path, log.names), Grid.of(log).end
    env_settings, settings = paths.map_texts(anonymous, [log.env_settings, log.settings])
    spec = {
        "libraries": [names["library"]],
        "algorithms": [names["algorithm"]],
        "envs": [{"id": names["env"], "kwargs": env_settings, "wrappers": []}],
        "seed": names["seed"],
        "steps": placement.budget,
        "evaluation": placement.evaluation,
        "settings": settings,
        "native": {},
    }
    says_finished = log.status == FINISHED
    origin = {**source.as_stored(), "data_id": data_id, "placement": asdict(placement), "says_finished": says_finished}
    finished = placement.status == FINISHED
    row = {
        **{"label": None, **names},
        "run_id": placement.run_id,
        "entry_id": placement.entry_id,
        "task_id": placement.task_id,
        "library_version": log.library_version,
        "protocol": f"imported:{log.kind}",
        "status": placement.status,
        "error": None if finished else f"The log ends at step {end} of {placement.budget}.",
        "budget": placement.budget,
        "steps": placement.budget if finished else end,
        "train_seconds": _train_seconds(log),
        "caveats": list(tasks.caveats(log, placement)),
        "spec": json.dumps(spec),
        "explanation": json.dumps(
            {"rows": [], "differences": [], "exceptions": {}, "source": None, "imported": origin}
        ),
    }
    return Record(row, placement, source, data_id, says_finished)


def is_damaged(store: Path, record: Record) -> bool:
    """Tell whether the store has this run, but not whole."""
    slot = Slot.of(store, record.row)
    folder = slot.finished if record.row["status"] == FINISHED else slot.unfinished
    return folder.is_dir() and not write.is_whole(folder)


def _train_seconds(log: Log) -> float | None:
    table = log.tables.get("evaluations", {})
    seconds = table["train_seconds"].iloc[-1:].dropna() if "train_seconds" in table else ()
    return next(map(float, seconds), None)


def displaced(
    new: Sequence[Record], stored: Sequence[Record], again: Collection[str], force: bool
) -> list[list[Record]]:
    """Return, for each new run, the stored runs whose place it takes. Without `force` there may be none.

    `again` has the ids of the stored runs that this import brings too.
    """
    by_id = {old.placement.run_id: old for old in stored}
    by_place: dict[str, list[Record]] = {}
    for old in stored:
        for place in old.source.places:
            by_place.setdefault(place, []).append(old)
    firsts: dict[str, Record] = {}
    found = []
    for record in new:
        if (first := firsts.setdefault(record.placement.run_id, record)) is not record:
            raise InputError(
                f"{first.source} and {record.source} hold different data for the same run: {_title(record)}. Import "
                "one of them, or each by itself with its own --seed or --label."
            )
        there = {old.placement.run_id: old for place in record.source.places for old in by_place.get(place, [])}
        olds = [old for old in there.values() if _same_log(old, record)]
        olds += [old for old in by_place.get(record.source.pooled_place or "", []) if old.placement.run_id not in again]
        if (same_id := by_id.get(record.placement.run_id)) and not any(old is same_id for old in olds):
            olds.append(same_id)
        if olds and not force:
            if olds[0].data_id == record.data_id:
                problem, other = f"{record.source} is in the store already, as {_title(olds[0])}", ""
            elif record.source.pooled_place in olds[0].source.places:
                problem, other = f"The store has {olds[0].source} with its settings not told apart", ""
            else:
                problem = f"The store has other data for {_title(olds[0])}, from {olds[0].source}, than {record.source}"
                other = ", or --seed or --label if this is another run"
            raise InputError(f"{problem}. Give --force to replace it{other}.")
        found.append(olds)
    return found


def _same_log(old: Record, new: Record) -> bool:
    """Tell whether two runs from one path are one log: under other names now, or grown since."""
    grown = old.placement.family == new.placement.family and old.placement.seed == new.placement.seed
    return old.data_id == new.data_id or grown or max(old.placement.seed, new.placement.seed) < 0


def _title(record: Record) -> str:
    return "{library} {algorithm} on {env}, seed {seed}, {budget} steps".format(**record.row)


def save(store: Path, log: Log, record: Record, olds: Sequence[Record]) -> None:
    """Write a run, and only then remove those that it replaces."""
    slot = Slot.of(store, record.row)
    with slot.lock():
        if not olds and write.is_whole(slot.finished):
            raise InputError(f"Another command has just written {_title(record)}. Run this one again.")
        folder = write.begin(slot, {**record.row, "status": RUNNING, "explanation": None})
        for table in TABLES:
            write.write_table(folder, table, record.row, dict(log.tables.get(table, {}).items()))
        write.write_run(folder, record.row)
        if record.row["status"] == FINISHED:
            write.publish(slot)
        else:
            shutil.rmtree(slot.finished, ignore_errors=True)
    for old in olds:
        if (old_slot := Slot.of(store, old.row)) != slot:
            with old_slot.lock():
                shutil.rmtree(old.row["path"], ignore_errors=True)
