"""Writing a store in other tools' formats. They are described in docs/exchange.md."""

import json
import os
import re
import sqlite3
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from rlcompare.errors import InputError, suggestion
from rlcompare.store.exporting import curves, tables
from rlcompare.store.exporting.folders import write_folder
from rlcompare.store.layout import DEFAULT_STORE, FINISHED_FOLDER, UNFINISHED_FOLDER
from rlcompare.store.origin import anonymous_runs
from rlcompare.store.read import read_runs
from rlcompare.store.schema import FINISHED, KEYS, OWN_PROTOCOL, SCHEMAS
from rlcompare.store.write import replacing

FORMATS = ("csv", "sqlite", "scores", "tensorboard")
_SUFFIXES = {".csv": "csv", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".db": "sqlite", ".txt": "scores"}


def export(
    store: str | os.PathLike[str] = DEFAULT_STORE,
    output: str | os.PathLike[str] = "results.csv",
    *,
    format: str | None = None,
    table: str | None = None,
    library: str | None = None,
    algorithm: str | None = None,
    env: str | None = None,
    seed: int | None = None,
    force: bool = False,
    notify: Callable[[str], None] = warnings.warn,
) -> pd.DataFrame:
    """Write a store's runs to `output`, and return a row for each run written.

    `format` is "csv", "sqlite", "scores" or "tensorboard"; by default the suffix of `output` tells. A CSV holds one
    `table`, by default the evaluations. `library`, `algorithm`, `env` and `seed` choose runs. Unfinished runs are
    marked by `status` in CSV and SQLite, and left out of the others. Only `force` replaces what is no earlier export.
    """
    path = Path(output).expanduser().resolve()
    format = _format(Path(output), format)
    if table is not None and format != "csv":
        raise InputError(f"--table chooses what a CSV holds. Leave it out for the format {format}.")
    if (table := table or "evaluations") not in SCHEMAS:
        raise InputError(f"There is no table {table!r}. {suggestion(table, SCHEMAS)}")
    if format == "tensorboard":
        curves.require_tensorboard()
    if any(
        path.is_relative_to(Path(store).expanduser().resolve() / part) for part in (FINISHED_FOLDER, UNFINISHED_FOLDER)
    ):
        raise InputError(f"{output} lies among the store's own runs. Choose another place.")
    runs = _chosen(anonymous_runs(read_runs(store)), library=library, algorithm=algorithm, env=env, seed=seed)

    unfinished = int((runs["status"] != FINISHED).sum())
    fate = "are marked in the column 'status'" if format in ("csv", "sqlite") else "were left out"
    summary = f"{unfinished} of {len(runs)} runs did not finish, and {fate}."
    try:
        if format == "csv":
            _claim(path, force, lambda: tables.is_own_csv(path, table))
            tables.write_csv(runs, path, table)
        elif format == "sqlite":
            _claim(path, force, lambda: tables.is_own_sqlite(path))
            tables.write_sqlite(runs, path)
        elif (runs := runs[runs["status"] == FINISHED]).empty:
            raise InputError("None of these runs has finished. Export them as CSV or SQLite, which mark such runs.")
        elif format == "scores" and Path(output).suffix.lower() == ".txt":
            _write_one_scores_file(runs, path, force)
        else:
            _write_per_run(runs, path, format, force)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"Cannot write {output}: {error}.") from error
    if format in ("csv", "scores") and table == "evaluations" and (count := _unevaluated(runs)):
        notify(f"{count} imported runs have only training returns. A CSV with `--table episodes` holds those.")
    if unfinished:
        notify(summary)
    return runs[[*KEYS.names, "label", "status"]].reset_index(drop=True)


def _format(output: Path, format: str | None) -> str:
    implied = _SUFFIXES.get(output.suffix.lower())
    if format is None and implied is None:
        raise InputError(
            f"The name {output} does not tell the format. End it in .csv, .sqlite or .txt, or name a folder and give "
            "--format scores or --format tensorboard."
        )
    chosen = (format or implied or "").lower().removesuffix(".txt")
    if chosen not in FORMATS:
        raise InputError(f"There is no format {format!r}. {suggestion(chosen, FORMATS)}")
    if implied not in (None, chosen):
        raise InputError(f"The name {output} says {implied}, but --format says {chosen}. Change one of them.")
    return chosen


def _chosen(runs: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    for name, value in wanted.items():
        if value is not None:
            if not (matches := runs[name] == value).any():
                choices = suggestion(str(value), runs[name].astype(str).unique())
                raise InputError(f"None of these runs has the {name} {value!r}. {choices}")
            runs = runs[matches]
    return runs


def _unevaluated(runs: pd.DataFrame) -> int:
    imported = runs[(runs["protocol"] != OWN_PROTOCOL) & (runs["status"] == FINISHED)]
    return sum(not json.loads(spec).get("evaluation") for spec in imported["spec"].dropna())


def _claim(path: Path, force: bool, is_own: Callable[[], bool]) -> None:
    """Check that the file may be written, and make its folder."""
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path} is a folder or a device, and this export is one file. Name a file.")
        if path.stat().st_size and not force and not is_own():
            raise InputError(f"{path} exists, and is not an earlier export. Choose another name, or give --force.")
    path.parent.mkdir(parents=True, exist_ok=True)


def _write_one_scores_file(runs: pd.DataFrame, path: Path, force: bool) -> None:
    if len(runs) > 1:
        raise InputError(
            f"A scores.txt holds one run, and there are {len(runs)}. Write one for each with `-o FOLDER --format "
            "scores`, or choose a run with --lib, --algorithm, --env and --seed."
        )
    [(run, [evaluations])] = curves.each_run(runs, "evaluations")
    content = curves.scores_text(run, evaluations)
    # Nothing in the file could tell an export from PFRL's own log.
    _claim(path, force, lambda: path.read_bytes() == content)
    with replacing(path) as file:
        file.write(content)


def _write_per_run(runs: pd.DataFrame, path: Path, format: str, force: bool) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and this export is a folder. Choose another name.")

    def contents() -> Iterator[tuple[str, bytes]]:
        if format == "scores":
            for run, [evaluations] in curves.each_run(runs, "evaluations"):
                yield f"{_folder(run)}/{curves.SCORES_FILE}", curves.scores_text(run, evaluations)
                yield f"{_folder(run)}/{curves.ARGUMENTS_FILE}", curves.arguments_text(run)
        else:
            for run, rows in curves.each_run(runs, "evaluations", "episodes", "metrics"):
                yield f"{_folder(run)}/{curves.EVENTS_FILE}", curves.events(run, *rows)

    files = (curves.SCORES_FILE, curves.ARGUMENTS_FILE) if format == "scores" else (curves.EVENTS_FILE,)
    names = [f"{_folder(run)}/{file}" for run in runs.to_dict("records") for file in files]
    write_folder(path, format, names, contents(), force)


def _folder(run: curves.Run) -> str:
    """TensorBoard shows a run by its folder's name, so that carries the label too."""
    label = re.sub(r"[^A-Za-z0-9]+", "-", run["label"]).strip("-")[:40] if pd.notna(run["label"]) else ""
    return "_".join(filter(None, (label, Path(run["path"]).name)))
