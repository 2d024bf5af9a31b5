"""The environments that were made from pins: where they lie, which there are, and removing them."""

import fcntl
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from rlcompare.errors import InputError, RunError, suggestion
from rlcompare.keys import user_cache
from rlcompare.remote.home import Home

#: Written last, so an environment that has it is whole.
_RECORD = "rlcompare.json"


def cache_folder() -> Path:
    return user_cache() / "environments"


@dataclass(frozen=True)
class Cached:
    """One environment's place in the cache."""

    folder: Path

    @classmethod
    def of(cls, home: Home) -> "Cached":
        assert home.pins
        shared = [metadata.distribution(name) for name in home.pins["shared"]]
        python = home.pins["python"] or sys.implementation.cache_tag
        links = [(each.version, str(each.locate_file(""))) for each in shared]
        key = json.dumps([home.pins, python, links], sort_keys=True)
        return cls(cache_folder() / f"{home.library}-{hashlib.sha256(key.encode()).hexdigest()[:12]}")

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def is_ready(self) -> bool:
        """False also once the interpreter that it was made from is gone."""
        return (self.folder / _RECORD).exists() and self.python.exists()

    def record(self, facts: dict[str, str]) -> None:
        draft = self.folder / f"{_RECORD}.draft"
        draft.write_text(json.dumps(facts))
        draft.replace(self.folder / _RECORD)

    def clear(self) -> None:
        (self.folder / _RECORD).unlink(missing_ok=True)
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def lock(self) -> IO[Any]:
        """Wait for the turn to make it, which lasts until the returned file is closed."""
        return self._locked("lock", fcntl.LOCK_EX)

    def claim(self, alone: bool = False) -> IO[Any]:
        """Return a file which says, while any process has it open, that the environment is being made or used."""
        return self._locked("users", fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)

    def _locked(self, suffix: str, operation: int) -> IO[Any]:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        # A cache in an image, or another user's, may be read-only. NFS locks for one alone only what is open to write.
        mode = "r" if operation == fcntl.LOCK_SH else "a"
        with ExitStack() as stack:
            file = stack.enter_context(open(f"{self.folder}.{suffix}", mode, opener=_creating))
            fcntl.flock(file, operation)
            stack.pop_all()
        return file


def _creating(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o666)


def cached_rows() -> list[dict[str, Any]]:
    """Return each environment's `library`, `version`, `python` and `path`."""
    records = sorted(cache_folder().glob(f"*/{_RECORD}"))
    return [{**json.loads(record.read_text()), "path": str(record.parent)} for record in records]


def remove_cached(names: Iterable[str]) -> list[str]:
    """Remove environments by library, as library==version, or "all", and return their folders."""
    known = {
        Cached(lock.with_suffix("")): {"all", lock.stem.rpartition("-")[0]}
        for lock in sorted(cache_folder().glob("*.users"))
        if lock.with_suffix("").is_dir()
    }
    for row in cached_rows():
        known.setdefault(Cached(Path(row["path"])), {"all", row["library"]}).add(f"{row['library']}=={row['version']}")
    wanted, valid = set(names), sorted({"all"}.union(*known.values()))
    if unknown := sorted(wanted.difference(valid)):
        raise InputError(f"There is no environment for {unknown[0]!r}. {suggestion(unknown[0], valid)}")
    chosen = [cached for cached, aliases in known.items() if aliases & wanted]
    with ExitStack() as held:
        for cached in chosen:
            try:
                held.enter_context(cached.claim(alone=True))
            except BlockingIOError:
                raise RunError(f"Another command is using {cached.folder}, so nothing was removed.") from None
            except OSError as error:
                raise RunError(f"Cannot remove {cached.folder} ({error.strerror}), so nothing was removed.") from None
        for cached in chosen:
            cached.clear()
    return [str(cached.folder) for cached in chosen]
