"""The files that a run starts from, which count in its id by their content."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rlcompare.dependencies.digests import FileDigests
from rlcompare.errors import InputError


class Input(NamedTuple):
    path: str
    digest: str


def minari_root() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser()


def dataset(name: str, folder: Path) -> Input:
    """Find a dataset as a folder, or else by its id where Minari keeps them. `folder` is the study's."""
    root, given = minari_root(), Path(name).expanduser()
    for place in (folder / given, given, root / given):
        place = place.parent if place.name == "data" and (place / "metadata.json").is_file() else place
        if (place / "data" / "metadata.json").is_file():
            files = sorted(path for path in (place / "data").rglob("[!.]*") if path.is_file())
            return Input(str(place.absolute()), _digest(files))
    raise InputError(
        f"There is no Minari dataset {name!r}, as a folder or in {root}. `rlcompare evaluate RUN --dataset FOLDER` "
        "makes one, and `minari download` fetches one."
    )


def policy(path: str) -> Input:
    return Input(path, _digest([Path(path)]))


def _digest(files: Iterable[Path]) -> str:
    whole = hashlib.sha256()
    with FileDigests() as digests:
        for path in files:
            try:
                whole.update(bytes.fromhex(digests.file(path.absolute())))
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return whole.hexdigest()
