"""Finding a run's saved policies."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from rlcompare.errors import InputError
from rlcompare.store.layout import (
    BEST_POLICY_FILE,
    FINISHED_FOLDER,
    POLICY_FILE,
    UNFINISHED_FOLDER,
    step_policy_file,
    table_file,
)
from rlcompare.store.origin import StoredRun
from rlcompare.store.write import read_run


class SavedPolicy(NamedTuple):
    file: Path
    #: Of the table "run".
    row: dict[str, Any]
    run: StoredRun


def find_policy(run: str | os.PathLike[str], which: str | int | None, store: str | os.PathLike[str]) -> SavedPolicy:
    """`run` is a run's folder, a policy's file within one, or the start of a run id in `store`.

    `which` is "final", "best" or a step. An unfinished run's "final" policy is its latest.
    """
    path = Path(run).expanduser().absolute()
    if path.is_file():
        if which is not None:
            raise InputError(f"{run} is one policy already. Name its run's folder to choose among them.")
        folder = path.parent if table_file(path.parent, "run").exists() else path.parent.parent
    else:
        folder = path if table_file(path, "run").exists() else _by_id(os.fspath(run), path, Path(store).expanduser())
        path = _chosen(folder, str("final" if which is None else which).strip().lower())
    try:
        row = read_run(folder)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"A policy needs the run.parquet of its run's folder, and {path} has none: {error}") from None
    return SavedPolicy(path, row, StoredRun.read(folder, row))


def _by_id(text: str, path: Path, store: Path) -> Path:
    """A store with one run stands for that run."""
    store, start = (path, "") if path.is_dir() else (store, text)
    folders = [folder for part in (UNFINISHED_FOLDER, FINISHED_FOLDER) for folder in (store / part).glob("[!.]*")]
    found = {
        folder.name: folder.absolute()
        for folder in folders
        if folder.name == start or folder.name.rpartition("-")[2].startswith(start)
    }
    if len(found) == 1:
        return next(iter(found.values()))
    if found:
        shown = ", ".join(sorted(found)[:3]) + ", ..." * (len(found) > 3)
        raise InputError(f"{text} stands for {len(found)} runs ({shown}). Give one's folder or its whole id.")
    raise InputError(f"{text} is neither a run's folder nor the id of a run in {store}. `rlcompare status` lists ids.")


def _chosen(folder: Path, which: str) -> Path:
    files = {"final": folder / POLICY_FILE, "best": folder / BEST_POLICY_FILE}
    pattern = step_policy_file(folder, "*")
    kept = sorted(pattern.parent.glob(pattern.name), key=lambda file: (len(file.name), file.name))
    files |= {file.stem.partition("-")[2]: file for file in kept}
    there = [name for name, file in files.items() if file.is_file()]
    if which not in there:
        others = f"It has: {', '.join(there)}." if there else "It has none."
        raise InputError(f"{folder.name} has no policy {which!r}. {others}")
    return files[which]
