"""The file that a figure or a page goes to."""

import os
from collections.abc import Sequence
from pathlib import Path

from rlcompare.errors import InputError
from rlcompare.store.write import replacing

PICTURES = (".png", ".svg", ".pdf")


def checked_output(output: str | os.PathLike[str], suffixes: Sequence[str]) -> Path:
    """Return the path if its suffix is one of those given, which also keeps a slip from overwriting results."""
    path = Path(output).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, it does not raise on a name that is too long.
        raise InputError(f"Cannot write {output}: it is a folder. Name a file, such as {path / f'out{suffixes[0]}'}.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {output}: the file's name must end in {' or '.join(suffixes)}.")
    return path


def save(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, making its folder if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place with -o.") from error
