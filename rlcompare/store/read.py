"""Reading a store into pandas frames, also while other commands write to it."""

import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import Timeout

from rlcompare.errors import DamageWarning, InputError, suggestion
from rlcompare.store.damage import is_damaged, stand_ins
from rlcompare.store.layout import DEFAULT_STORE, FINISHED_FOLDER, UNFINISHED_FOLDER, Slot, table_file
from rlcompare.store.schema import FINISHED, FORMAT_VERSION, INTERRUPTED, RUNNING, SCHEMAS
from rlcompare.store.write import UNREADABLE, read_run_table, read_table

ORDER = ["env", "algorithm", "library", "entry_id", "seed"]

_BATCH = 100  # Files joined at a time: a table for each small file takes far more memory than its rows.
_THREADS = 4


def load(store: str | os.PathLike[str] = DEFAULT_STORE, table: str = "evaluations") -> pd.DataFrame:
    """Return one table of a store: "run", "evaluations", "episodes" or "metrics".

    Every row carries its run's `entry_id`, `label` and `status`. Runs that have not finished are included.
    """
    if table not in SCHEMAS:
        raise InputError(f"There is no table {table!r}. {suggestion(table, SCHEMAS)}")
    runs = read_runs(store)
    if table == "run":
        return runs
    rows = read_rows(runs, table, ["run", *SCHEMAS[table].names])
    return rows.join(runs[["entry_id", "label", "status"]], on="run").drop(columns="run")


def read_runs(store: str | os.PathLike[str], *, empty_ok: bool = False) -> pd.DataFrame:
    """Return a row for each run, with its folder as `path`. A finished result hides a further attempt at it.

    A run whose own row cannot be read is there as a failed one.
    """
    root = Path(store).expanduser()
    # Listed in the order in which a run moves, so that one that finishes meanwhile is not missed.
    unfinished, finished = (sorted((root / part).glob("[!.]*")) for part in (UNFINISHED_FOLDER, FINISHED_FOLDER))
    runs = read_folders([*finished, *unfinished])
    # Since the listing, a result may have moved into place and a further attempt have begun where it lay.
    places = {Slot(root, Path(path).name).finished for path in runs.loc[runs["status"] != FINISHED, "path"]}
    if moved := [folder for folder in places.difference(finished) if folder.exists()]:
        runs = read_folders([*moved, *finished, *unfinished])
    if runs.empty and not empty_ok:
        raise InputError(f"There are no runs in {store}. Train some with `rlcompare run -o {store} ...`.")
    return runs


def read_folders(folders: Sequence[Path]) -> pd.DataFrame:
    """Return the rows of the given run folders, as `read_runs` does for a whole store. Empty folders give none."""
    # Locks are tried before rows are read: the other way round, a run that ended in between would seem interrupted.
    unheld = [str(folder) for folder in folders if folder.parent.name != FINISHED_FOLDER and not _is_held(folder)]
    runs = _run_rows(folders)
    if (newest := runs["format_version"].max()) > FORMAT_VERSION:
        raise InputError(f"The store has format {newest}, and this rlcompare reads up to {FORMAT_VERSION}: upgrade it.")
    # Asked again, for a run that began in between.
    suspects = runs.loc[(runs["status"] == RUNNING) & runs["path"].isin(unheld), "path"]
    runs.loc[[index for index, path in suspects.items() if not _is_held(Path(path))], "status"] = INTERRUPTED
    # An attempt that was broken off has repaired nothing, so it does not hide a damaged result.
    rank = np.select([runs["status"] == FINISHED, is_damaged(runs), runs["status"] == INTERRUPTED], [0, 2, 3], 1)
    return runs.iloc[np.argsort(rank, kind="stable")].drop_duplicates("run_id").sort_values(ORDER, ignore_index=True)


def read_rows(runs: pd.DataFrame, table: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Return the given runs' rows of one table. An unfinished run may have none yet.

    Among `columns` may be "run": the label of each row's run in the index of `runs`.
    """
    stored = [name for name in columns or SCHEMAS[table].names if name != "run"]
    rows, counts, _ = _read([Path(path) for path in runs["path"]], table, stored)
    if columns and "run" in columns:
        rows.insert(list(columns).index("run"), "run", np.repeat(runs.index.to_numpy(), counts))
    return rows


def _run_rows(folders: Sequence[Path]) -> pd.DataFrame:
    rows, counts, found = _read(folders, "run", SCHEMAS["run"].names)
    runs = rows.assign(path=[str(folder) for folder, count in zip(found, counts, strict=True) if count])
    unread = [folder for folder, count in zip(folders, counts, strict=True) if not count and _has_lost_row(folder)]
    if unread:
        runs = pd.concat([runs, stand_ins(unread, runs).to_pandas()], ignore_index=True)
    return runs


def _has_lost_row(folder: Path) -> bool:
    """Tell a folder that had a row from one in which an attempt is only beginning, or never got as far as that."""
    if folder.parent.name == FINISHED_FOLDER:
        return folder.is_dir()
    return not _is_held(folder) and any(folder.glob("*.parquet"))


def _read(
    folders: Sequence[Path], table: str, columns: Sequence[str]
) -> tuple[pd.DataFrame, list[int], list[Path | None]]:
    """Return the folders' rows in order, how many each gave, and where each was found, if anywhere."""
    empty = SCHEMAS[table].empty_table().select(columns)

    def read_batch(start: int) -> tuple[pa.Table, list[int], list[Path | None]]:
        files = [_read_file(folder, table, empty) for folder in folders[start : start + _BATCH]]
        # Promotion gives nulls for a column that a file is too old to have.
        joined = pa.concat_tables([empty, *(rows for rows, _ in files)], promote_options="permissive")
        return joined.combine_chunks(), [len(rows) for rows, _ in files], [folder for _, folder in files]

    with ThreadPoolExecutor(min(_THREADS, pa.cpu_count())) as pool:
        batches = list(pool.map(read_batch, range(0, len(folders), _BATCH)))
    return (
        pa.concat_tables([empty, *(rows for rows, _, _ in batches)], promote_options="permissive").to_pandas(),
        [count for _, counts, _ in batches for count in counts],
        [folder for _, _, found in batches for folder in found],
    )


def _read_file(folder: Path, table: str, empty: pa.Table) -> tuple[pa.Table, Path | None]:
    for place in _places(folder):
        file = table_file(place, table)
        try:
            return read_run_table(place) if table == "run" else read_table(file, empty.column_names), place
        except (FileNotFoundError, NotADirectoryError):
            continue
        except UNREADABLE as error:
            _warn(f"{file} is damaged ({str(error).partition('.')[0].strip()})", table)
            return empty, None
    if folder.parent.name == FINISHED_FOLDER and folder.is_dir():
        _warn(f"{table_file(folder, table)} is missing", table)
    return empty, None


def _warn(problem: str, table: str) -> None:
    fate = "so its run counts as a failed seed" if table in ("run", "evaluations") else "and is left out"
    repair = "Repeat the `rlcompare run` or `import` that made it"
    warnings.warn(f"{problem}, {fate}. {repair}.", DamageWarning, stacklevel=1)


def _places(folder: Path) -> Iterator[Path]:
    """Yield a run's folder, then where `write.publish` may have its files meanwhile."""
    yield folder
    slot = Slot(folder.parent.parent, folder.name)
    if folder == slot.finished and not folder.exists():  # A new result is about to take its place.
        yield slot.unfinished
    yield slot.finished


def _is_held(folder: Path) -> bool:
    """Tell whether a live process is writing the run in this folder."""
    slot = Slot(folder.parent.parent, folder.name)
    if not slot.lock_file.exists():
        return False
    try:
        with slot.lock().acquire(blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # A store that is read-only for us cannot be asked, so its row is believed.
        return True
