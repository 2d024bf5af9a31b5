"""A CSV with a row for each evaluation episode of any number of runs."""

from collections.abc import Callable, Collection, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.errors import InputError
from rlcompare.store.exporting.cells import TRAINING_RETURN, unguarded
from rlcompare.store.importing.log import Log
from rlcompare.store.importing.sheet import Header, Sheet
from rlcompare.store.importing.sweeps import numbered, swept_columns
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, RUNNING

REQUIRED = ("library", "algorithm", "env", "seed", "step", "episode_return")
#: Rows that agree in all of these are one run.
_TEXT_KEYS = ("library", "algorithm", "env", "label", "library_version", "entry_id", "task_id", "run_id", "status")
_COUNTS = ("episode", "episode_length", "train_episodes", "actual_step")
_NUMERIC = ("seed", "step", "episode_return", "budget", "train_seconds", *_COUNTS)
COLUMNS = (*_TEXT_KEYS, *_NUMERIC, "terminated", "success", "protocol", TRAINING_RETURN)

_STATUSES = {"": None, FINISHED: FINISHED, FAILED: FAILED, INTERRUPTED: INTERRUPTED, RUNNING: INTERRUPTED}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def read(header: Header, decimal: str | None, given: Collection[str], notify: Callable[[str], None]) -> Iterator[Log]:
    """Yield the file's runs. The columns in `given` may be missing, since flags stand in for them."""
    _check_columns(header, given)
    sheet = Sheet.read(header, _NUMERIC, decimal, also=lambda name: True, is_log=False)
    if not len(sheet):
        raise InputError(f"{header.path} has a header but no rows.")
    keys = _keys(sheet)
    rows = _measurements(sheet, keys)
    unknown = [name for name in sheet.cells.column_names if name not in COLUMNS]
    for name in unknown:
        training = pd.Series(sheet.texts(name)).str.fullmatch("train|training|rollout", case=False).to_numpy(bool)
        sheet.require(~training, name, "marks a training return", "Keep only the rows of evaluation episodes.")
    swept = swept_columns(sheet, unknown, keys, rows["step"])
    if not swept.empty:
        notify(f"{header.path}: these columns were read as settings, which tell entries apart: {', '.join(swept)}.")
    if unread := [name for name in unknown if name not in swept]:
        notify(f"{header.path}: these columns were not read: {', '.join(unread)}.")
    keys = pd.concat([keys, swept], axis=1)
    run = numbered(keys)
    point = pd.DataFrame({"run": run, "step": rows["step"]})
    if "episode" in rows and rows["episode"].notna().any():
        twice = point.assign(episode=rows["episode"]).duplicated() & rows["episode"].notna()
        fix = "If these are two runs, tell them apart in a column named 'label'."
        sheet.require(~twice.to_numpy(), "episode", "comes twice at this step of this run", fix)
    else:
        rows["episode"] = point.groupby(["run", "step"], dropna=False).cumcount()

    firsts = keys.iloc[np.unique(run, return_index=True)[1]].astype(object)
    rows = rows.assign(run=run).dropna(subset="step").sort_values(["run", "step", "episode"], kind="stable")
    bounds = np.searchsorted(rows.pop("run"), np.arange(len(firsts) + 1))
    for index, first in enumerate(firsts.where(firsts.notna(), None).to_dict("records")):
        yield _log(header, first, list(swept), rows.iloc[bounds[index] : bounds[index + 1]])


def _check_columns(header: Header, given: Collection[str]) -> None:
    missing = [name for name in REQUIRED if name not in header.names and name not in given]
    if "episode_return" in missing and TRAINING_RETURN in header.names:
        raise InputError(f"{header.path} holds training returns, and a CSV is imported for its evaluation returns.")
    if missing:
        others = [name for name in header.names if name not in COLUMNS]
        hints = [f" Is {near!r} meant as {name!r}?" for name in missing for near in get_close_matches(name, others, 1)]
        raise InputError(
            f"{header.path}, line {header.line}: the header lacks {', '.join(missing)}.{''.join(hints)} A CSV needs "
            f"the columns {', '.join(REQUIRED)}; --lib, --algorithm, --env and --seed can stand in for the first four."
        )


def _keys(sheet: Sheet) -> pd.DataFrame:
    keys = pd.DataFrame({"": np.zeros(len(sheet), np.int8)})
    for name in (name for name in _TEXT_KEYS if name in sheet):
        keys[name] = sheet.texts(name) if name in REQUIRED else sheet.labels(name)
        if name in REQUIRED:
            sheet.require((keys[name] != "").to_numpy(), name, "is empty", "Fill it in on every row.")
    if "status" in sheet:
        known = keys["status"].str.lower().isin(_STATUSES).to_numpy()
        sheet.require(known, "status", f"is not {FINISHED}, {FAILED} or {INTERRUPTED}", "Correct or rename the column.")
    if "seed" in sheet:
        keys["seed"] = sheet.integers("seed")
    if "budget" in sheet:
        keys["budget"] = sheet.counts("budget", optional=True)
    return keys


def _measurements(sheet: Sheet, keys: pd.DataFrame) -> pd.DataFrame:
    # A run that was never evaluated is still counted, by a row with neither step nor return.
    bare: Any = "status" in sheet and (keys["status"] != "").to_numpy() & sheet.blank("step")
    bare = bare & sheet.blank("episode_return")
    rows = pd.DataFrame({"step": sheet.counts("step", bare), "episode_return": sheet.numbers("episode_return", bare)})
    for name in (name for name in _COUNTS if name in sheet):
        rows[name] = sheet.counts(name, optional=True)
    if "train_seconds" in sheet:
        rows["train_seconds"] = sheet.numbers("train_seconds", optional=True)
    for flag in ("terminated", "success"):
        if flag in sheet:  # A spreadsheet translates the two words, and no score depends on them.
            rows[flag] = pd.Series(sheet.texts(flag)).str.lower().map(_TRUTHS).astype("boolean")
    return rows


def _log(header: Header, keys: dict[str, Any], swept: Sequence[str], rows: pd.DataFrame) -> Log:
    keys = {name: unguarded(value) if isinstance(value, str) else value for name, value in keys.items()}
    names = {name: keys[name] for name in (*REQUIRED[:4], "label") if keys.get(name) not in (None, "")}
    settings = {name: keys[name] for name in ("entry_id", *swept) if keys.get(name)}
    return Log(
        "csv",
        str(header.path),
        {"evaluations": rows},
        names=names,
        part=", ".join(f"{name} {value}" for name, value in keys.items() if name in (*names, "run_id", "budget")),
        variant=", ".join(f"{name} {keys[name]}" for name in swept if keys[name]),
        settings=settings,
        library_version=keys.get("library_version") or None,
        budget=keys.get("budget"),
        task=keys.get("task_id") or None,
        status=_STATUSES[keys.get("status", "").lower()],
    )
