"""Digests of files, variables and packages. Those of files are kept in the user's cache until the file changes."""

import hashlib
import json
import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from rlcompare.dependencies.records import ABSENT, digest
from rlcompare.dependencies.sources import Source, read_source
from rlcompare.keys import keyed_digest, user_cache

#: A file this fresh could change again with the same times, where the file system keeps whole seconds.
_SETTLED_NANOSECONDS = 10**9

#: Size, inode, and the times of the last write and of the last change. Nobody can set the last.
Signature = tuple[int, int, int, int]


def signature(path: str | Path) -> Signature | None:
    """Return None unless there is a plain file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def any_is_a_file(words: Iterable[str]) -> bool:
    return any(signature(os.path.expanduser(word)) for word in words)


def recall(key: str) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(_cache_file(key).read_bytes())
    return None


def remember(key: str, value: Any) -> None:
    """A cache that cannot be written costs only time."""
    with suppress(OSError):
        (file := _cache_file(key)).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as new:
            json.dump(value, new)
        Path(new.name).replace(file)


def _cache_file(key: str) -> Path:
    return user_cache() / "digests" / f"{digest(key)}.json"


class FileDigests:
    """What it finds goes to the cache at the end of each `with`."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, Any]] = {}
        self._unsaved: set[Path] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._unsaved:
            folder = self._unsaved.pop()
            remember(str(folder), (recall(str(folder)) or {}) | self._folders[folder])

    def file(self, path: Path) -> str:
        """Return the SHA-256 of the content. Raises OSError."""

        def read() -> str:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        return self._cached(path, "file", read)

    def source(self, path: Path) -> Source:
        return Source(*self._cached(path, "source", lambda: read_source(path.read_bytes())))

    def _cached(self, path: Path, form: str, work: Callable[[], Any]) -> Any:
        if path.parent not in self._folders:
            self._folders[path.parent] = recall(str(path.parent)) or {}
        known, key, before = self._folders[path.parent], f"{form} {path.name}", signature(path)
        if before and key in known and tuple(known[key][0]) == before:
            return known[key][1]
        started, value = time.time_ns(), work()
        if before and before == signature(path) and abs(started - before[-1]) > _SETTLED_NANOSECONDS:
            known[key] = before, value
            self._unsaved.add(path.parent)
        return value


@cache
def place_of(folder: Path) -> str:
    """Return a key to a folder that tells nobody else where it is."""
    return keyed_digest("folder", str(folder))[:16]


@cache
def remember_place(folder: Path) -> None:
    remember(f"place {place_of(folder)}", str(folder))


def folder_at(place: str) -> Path | None:
    return Path(folder) if (folder := recall(f"place {place}")) else None


def listing_digest(folder: Path, suffix: str) -> str:
    with suppress(OSError):
        names = (name for name in os.listdir(folder) if not name.startswith((".", "__pycache__")))
        if matching := sorted(name for name in names if name.endswith(suffix)):
            return digest(matching)
    return ABSENT


@cache
def variable_digest(name: str, value: str | None) -> str:
    """Hash a value as passwords are hashed, since it may be one."""
    if value is None:
        return ABSENT
    return hashlib.scrypt(os.fsencode(value), salt=os.fsencode(f"rlcompare {name}"), n=2**14, r=8, p=1, dklen=6).hex()


@cache
def distributions(folder: Path) -> dict[str, dict[str, str]]:
    """Return, for each top-level package that was installed into a folder, the versions of its distributions.

    Reading every distribution's list of files takes a second, so the result is kept until one of them changes.
    """
    if not (records := sorted(folder.glob("*-info"))):
        return {}
    key = f"distributions {folder} {[(each.name, signature(each / 'METADATA')) for each in records]}"
    if (found := recall(key)) is None:
        found = {}
        for each in map(metadata.PathDistribution, records):
            about, files = each.metadata, (each.read_text("RECORD") or each.read_text("top_level.txt") or "").split()
            if "Name" in about:
                for package in {top_level(file) for file in (*files, about["Name"].replace("-", "_"))}:
                    found.setdefault(package, {})[about["Name"]] = about["Version"]
        remember(key, found)
    return found


def top_level(relative_path: str) -> str:
    return relative_path.partition("/")[0].partition(".")[0]
