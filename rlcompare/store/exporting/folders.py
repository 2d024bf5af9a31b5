"""Writing an export of many files into a folder that may hold other people's files too."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from rlcompare.errors import InputError
from rlcompare.store.write import replacing


def write_folder(
    folder: Path, kind: str, names: Sequence[str], contents: Iterable[tuple[str, bytes]], force: bool
) -> None:
    """Write the files of these names, and remove those that only the last export of this kind had.

    A list kept in the folder tells which files are an export's. No other is removed or, without `force`, replaced.
    """
    listing = folder / f".rlcompare-{kind}.json"
    own = _listed(listing)
    for name in names:
        if (folder / name).exists() and name not in own and not force:
            raise InputError(f"{folder / name} is not an earlier export. Choose another folder, or give --force.")
    folder.mkdir(parents=True, exist_ok=True)
    _write(listing, json.dumps(sorted(own.union(names))).encode())  # First, so that a killed export is still known.
    for name, content in contents:
        _write(folder / name, content)
    for name in own.difference(names):
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            (folder / name).parent.rmdir()
    _write(listing, json.dumps(sorted(names)).encode())


def _listed(listing: Path) -> set[str]:
    """Return the listed files that are there, each in a folder of its own directly below the export's."""
    try:
        names = set(json.loads(listing.read_bytes()))
    except (OSError, ValueError, TypeError):
        return set()
    return names & {file.relative_to(listing.parent).as_posix() for file in listing.parent.glob("*/*")}


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write(content)
