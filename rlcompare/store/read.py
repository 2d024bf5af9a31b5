"""Reading a store into pandas frames."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from filelock import Timeout

from rlcompare.errors import InputError, suggestion
from rlcompare.store.layout import DEFAULT_STORE, FINISHED_FOLDER, UNFINISHED_FOLDER, Slot, table_file
from rlcompare.store.schema import FINISHED, FORMAT_VERSION, INTERRUPTED, RUNNING, SCHEMAS

ORDER = ["env", "algorithm", "library", "entry_id", "seed"]


def load(store: str | os.PathLike[str] = DEFAULT_STORE, table: str = "evaluations") -> pd.DataFrame:
    """Return one table of a store: "run", "evaluations", "episodes" or "metrics".

    Every row carries its run's `entry_id`, `label` and `status`. Runs that have not finished are included.
    """
    if table not in SCHEMAS:
        raise InputError(f"There is no table {table!r}. {suggestion(table, SCHEMAS)}")
    runs = read_runs(store)
    if table == "run":
        return runs
    return read_rows(runs, table).merge(runs[["run_id", "entry_id", "label", "status"]], on="run_id")


def read_runs(store: str | os.PathLike[str]) -> pd.DataFrame:
    """Return a row for each run, with its folder as `path`. A finished result hides a further attempt at it."""
    root = Path(store).expanduser()
    folders = [
        folder
        for part in (FINISHED_FOLDER, UNFINISHED_FOLDER)
        for folder in sorted((root / part).glob("[!.]*"))
        if table_file(folder, "run").is_file()
    ]
    if not folders:
        raise InputError(f"There are no runs in {store}. Train some with `rlcompare run -o {store} ...`.")
    return read_folders(folders)


def read_folders(folders: Sequence[Path]) -> pd.DataFrame:
    """Return the rows of the given run folders, as `read_runs` does for a whole store."""
    runs = _read([table_file(folder, "run") for folder in folders], "run").to_pandas()
    runs["path"] = [str(folder) for folder in folders]
    if (newest := runs["format_version"].max()) > FORMAT_VERSION:
        raise InputError(f"The store has format {newest}, and this rlcompare reads up to {FORMAT_VERSION}: upgrade it.")
    dead = [index for index, path in runs.loc[runs["status"] == RUNNING, "path"].items() if not _is_held(Path(path))]
    runs.loc[dead, "status"] = INTERRUPTED
    finished_first = runs.sort_values("status", key=lambda status: status != FINISHED, kind="stable")
    return finished_first.drop_duplicates("run_id").sort_values(ORDER, ignore_index=True)


def read_rows(runs: pd.DataFrame, table: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Return the given runs' rows of one table. An unfinished run may have none yet.

    Among `columns` may be "run": the label of each row's run in the index of `runs`.
    """
    files = pd.Series([table_file(Path(path), table) for path in runs["path"]], index=runs.index, dtype=object)
    files = files[[status == FINISHED or file.exists() for file, status in zip(files, runs["status"], strict=True)]]
    names = columns and ["__fragment_index" if name == "run" else name for name in columns]
    rows = _read(list(files), table, names).to_pandas().rename(columns={"__fragment_index": "run"})
    return rows.assign(run=files.index[rows["run"]]) if "run" in rows else rows


def _read(files: Sequence[Path], table: str, columns: Sequence[str] | None = None) -> pa.Table:
    try:
        return ds.dataset([str(file) for file in files], schema=SCHEMAS[table], format="parquet").to_table(columns)
    except (OSError, pa.ArrowException):
        for file in files:
            try:
                pq.read_table(file)
            except (OSError, pa.ArrowException) as error:
                raise InputError(f"Cannot read {file}: {error}. Delete that run's folder to go on.") from error
        raise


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
