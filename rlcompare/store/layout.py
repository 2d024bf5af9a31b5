"""Where a run's files lie within a store."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from rlcompare.errors import InputError

DEFAULT_STORE = "results"
FINISHED_FOLDER, UNFINISHED_FOLDER, LOCKS_FOLDER = "runs", "unfinished", "locks"
#: Where `tune` keeps its trials, as a store of their own, and the presets of its winners.
TRIALS_FOLDER, PRESETS_FOLDER = "trials", "presets"
LOG_FILE, SNAPSHOT_FILE = "log.txt", "snapshot.zip"
#: Lies in the folder of an attempt that was forced.
FORCED_FILE = "forced"
POLICY_FILE, BEST_POLICY_FILE = "policy.npz", "best.npz"


def keys_in(name: str) -> dict[str, Any] | None:
    """Return the keys in the name of a run's folder, where the words are cut down to ASCII letters and digits."""
    pattern = (
        r"(?P<library>[^_]*)_(?P<algorithm>[^_]*)_(?P<env>[^_]*)_seed(?P<seed>-?\d{1,19})-(?P<run_id>[0-9a-f]{16})"
    )
    found = re.fullmatch(pattern, name)
    return {**found.groupdict(), "seed": int(found["seed"])} if found else None


def table_file(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"


def step_policy_file(folder: Path, step: int | str) -> Path:
    return folder / "policies" / f"step-{step}.npz"


def writable_store(store: str | os.PathLike[str]) -> Path:
    """Return the store's absolute path, having checked that it can be written. Nothing is created."""
    path = Path(store).expanduser().absolute()
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir():
        raise InputError(f"Cannot keep a store at {store}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot keep a store at {store}: {nearest} is not writable.")
    return path


@dataclass(frozen=True)
class Slot:
    """The places that belong to one run in one store."""

    store: Path
    name: str

    @classmethod
    def of(cls, store: Path, keys: Mapping[str, Any]) -> "Slot":
        """Find the slot from a run's key columns."""
        words = (re.sub(r"[^A-Za-z0-9]+", "-", keys[key]).strip("-")[:40] for key in ("library", "algorithm", "env"))
        return cls(store, f"{'_'.join(words)}_seed{keys['seed']}-{keys['run_id']}")

    @property
    def finished(self) -> Path:
        return self.store / FINISHED_FOLDER / self.name

    @property
    def unfinished(self) -> Path:
        return self.store / UNFINISHED_FOLDER / self.name

    @property
    def lock_file(self) -> Path:
        return self.store / LOCKS_FOLDER / self.name

    def lock(self) -> BaseFileLock:
        """The lock that whoever writes this run holds. The system frees it when the holder dies."""
        return FileLock(self.lock_file)
