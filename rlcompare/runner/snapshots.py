"""A run's snapshot on disk, and when the next one is due."""

import math
from pathlib import Path
from time import monotonic

from rlcompare.protocol import snapshots
from rlcompare.protocol.training import Training
from rlcompare.store import signed

_SECONDS = 180
#: Snapshots by the clock take at most about one part in this many of a run's time, however large they are.
_WORK_PER_SNAPSHOT = 100


class SnapshotFile:
    """A pickle that is loaded only if this user wrote it, and for this run: its folder's name ends in the run's id."""

    def __init__(self, path: Path, every: int | None) -> None:
        self.path, self._every = path, every
        self._subject = f"snapshot of {path.parent.name}"
        self._schedule(0, 0.0)

    def is_due(self, steps: int) -> bool:
        return steps >= self._next_step or monotonic() >= self._next_time

    def write(self, training: Training) -> None:
        started = monotonic()
        try:
            with signed.writing(self.path, self._subject) as file:
                snapshots.dump(training, file)
        finally:
            self._schedule(training.meter.steps, monotonic() - started)

    def read(self, training: Training) -> None:
        with signed.reading(self.path, self._subject) as file:
            snapshots.load(training, file)
        self._schedule(training.meter.steps, 0.0)

    def _schedule(self, steps: int, cost: float) -> None:
        self._next_step = next_multiple(steps, self._every)
        self._next_time = math.inf if self._every else monotonic() + seconds_between(cost)


def seconds_between(cost: float) -> float:
    """Return the wait after a snapshot by the clock that took `cost` seconds."""
    return max(_SECONDS, cost * _WORK_PER_SNAPSHOT)


def next_multiple(count: int, every: int | None) -> float:
    return (count // every + 1) * every if every else math.inf
