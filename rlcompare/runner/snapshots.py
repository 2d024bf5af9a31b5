"""A run's snapshot on disk, and when the next one is due."""

import math
from pathlib import Path
from time import monotonic
from zipfile import ZipFile

from rlcompare.protocol import snapshots
from rlcompare.protocol.training import Training
from rlcompare.store import write

_SECONDS = 180
#: Snapshots by the clock take at most about one part in this many of a run's time, however large they are.
_WORK_PER_SNAPSHOT = 100
_MEMBER = "state.pickle"


class SnapshotFile:
    """A pickle within a zip, whose checksum keeps a damaged one from being resumed."""

    def __init__(self, path: Path, every: int | None) -> None:
        self.path, self._every = path, every
        self._schedule(0, 0.0)

    def is_due(self, steps: int) -> bool:
        return steps >= self._next_step or monotonic() >= self._next_time

    def write(self, training: Training) -> None:
        started = monotonic()
        try:
            with (
                write.replacing(self.path) as file,
                ZipFile(file, "w") as archive,
                archive.open(_MEMBER, "w", force_zip64=True) as member,
            ):
                snapshots.dump(training, member)
        finally:
            self._schedule(training.meter.steps, monotonic() - started)

    def read(self, training: Training) -> None:
        with ZipFile(self.path) as archive:
            if archive.testzip():
                raise ValueError("its checksum is wrong")
            with archive.open(_MEMBER) as member:
                snapshots.load(training, member)
        self._schedule(training.meter.steps, 0.0)

    def _schedule(self, steps: int, cost: float) -> None:
        self._next_step = next_multiple(steps, self._every)
        self._next_time = math.inf if self._every else monotonic() + seconds_between(cost)


def seconds_between(cost: float) -> float:
    """Return the wait after a snapshot by the clock that took `cost` seconds."""
    return max(_SECONDS, cost * _WORK_PER_SNAPSHOT)


def next_multiple(count: int, every: int | None) -> float:
    return (count // every + 1) * every if every else math.inf
