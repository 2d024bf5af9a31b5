"""Finding the logs among the paths given, and the reader for each."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from rlcompare.errors import InputError
from rlcompare.store.importing import episode_table, rllib, sb3, scores
from rlcompare.store.importing.log import Log
from rlcompare.store.importing.sheet import HEADER_LINES, Header, find_header

_KNOWN_COLUMNS = frozenset((*episode_table.COLUMNS, *sb3.COLUMNS, *scores.COLUMNS, *rllib.COLUMNS))
_LOG_NAMES = ("monitor.csv", "evaluations.npz", "scores.txt", rllib.PROGRESS_FILE)
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def read_logs(
    paths: Sequence[Path], hints: sb3.Hints, given: Collection[str], notify: Callable[[str], None]
) -> Iterator[Log]:
    """Yield the runs in these files, and in the logs anywhere below these folders. `given` names the flags set."""
    decimal = hints.decimal
    sb3_files = []
    for file, named in _files(paths):
        if file.suffix == ".npz":
            sb3_files.append(file)
            continue
        if file.name == rllib.RESULTS_FILE:
            yield rllib.read_results(file)
            continue
        header = find_header(file, _KNOWN_COLUMNS) or scores.header_to_come(file)
        match _kind(header):
            case kind if kind == "sb3" or (kind is None and named and file.name.endswith("monitor.csv")):
                sb3_files.append(file)
            case "scores" if header:
                yield scores.read(header, decimal)
            case "rllib" if header:
                yield rllib.read_progress(header, decimal)
            case "csv" if header:
                yield from episode_table.read(header, decimal, given, notify)
            case _ if named:
                raise InputError(_not_a_log(file))
            case _:
                notify(f"Left out {file}: it has none of the headers that rlcompare reads.")
    yield from sb3.read_files(sb3_files, hints, notify)


def _kind(header: Header | None) -> str | None:
    names = set(header.names if header else ())
    if {"step", "episode_return"} <= names:
        return "csv"
    if names >= set(sb3.COLUMNS):
        return "sb3"
    if {"steps", "mean"} <= names:
        return "scores"
    if names.intersection(rllib.RETURNS):
        return "rllib"
    return "csv" if len(names.intersection(episode_table.REQUIRED)) > 1 else None


def _not_a_log(file: Path) -> str:
    if not file.stat().st_size:
        return f"{file} is empty."
    return (
        f"{file} has no header that rlcompare knows in its first {HEADER_LINES} lines. It reads a CSV with the columns "
        f"{', '.join(episode_table.REQUIRED)} (parted by commas, semicolons or tabs), SB3's monitor.csv and "
        "evaluations.npz, PFRL's scores.txt, and RLlib's result.json or a progress.csv with a column of mean returns."
    )


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each file once, and whether it was named itself."""
    seen = set()
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long.
            raise InputError(f"There is no file or folder {path}.")
        if path.is_dir():
            files = sorted(_logs_below(path))
            if not files:
                raise InputError(f"There is no {', '.join(_LOG_NAMES)} below {path}. Name any other CSV file itself.")
        elif path.suffix.lower() in _WORKBOOKS:
            raise InputError(f"{path} is a workbook. Save the sheet as 'CSV UTF-8', and import that.")
        elif not path.is_file():
            raise InputError(f"{path} is not a regular file. Save its content to one, and import that.")
        else:
            files = [path]
        for file in files:
            fuller = file.name == rllib.PROGRESS_FILE and rllib.has_results(file.parent)
            log = file.with_name(rllib.RESULTS_FILE) if fuller else file
            if (real := log.resolve()) not in seen:
                seen.add(real)
                yield log, file == path


def _logs_below(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        visited.add(Path(folder).resolve())
        # Hidden names are editors' and systems' copies, and PFRL keeps a folder's earlier state as a ".backup".
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and not name.endswith(".backup") and Path(folder, name).resolve() not in visited
        ]
        yield from (Path(folder, name) for name in names if name.endswith(_LOG_NAMES) and not name.startswith("."))
        if rllib.PROGRESS_FILE not in names and rllib.has_results(Path(folder)):
            yield Path(folder, rllib.RESULTS_FILE)
