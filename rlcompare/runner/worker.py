"""What a worker does with one run: train it and keep the store up to date."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import pandas  # noqa: F401  Arrow imports it on first use; here the server does that once for all workers.

from rlcompare.errors import RunError
from rlcompare.protocol.inspection import file_digest
from rlcompare.protocol.observer import Observer
from rlcompare.protocol.processes import described
from rlcompare.protocol.training import Training
from rlcompare.runner.logs import log_to
from rlcompare.store import write
from rlcompare.store.layout import LOG_FILE, POLICY_FILE, Slot
from rlcompare.store.schema import FAILED, FINISHED, RUNNING

#: Writing the curve so far takes at most about one part in this many of a run's time.
_WORK_PER_WRITE = 200


def train(payload: Mapping[str, Any], send: Callable[[Any], None]) -> None:
    """Train a run into its slot. If another command is at it, wait and take that result."""
    slot = Slot.of(Path(payload["store"]), payload["row"])
    with slot.lock():
        write.recover(slot)
        if slot.finished.exists() and not payload["force"]:
            return
        attempt = _Attempt(slot, payload["row"], send)
        try:
            _require_unchanged(payload["sources"])
            attempt.train(payload["job"])
        except BaseException as error:
            attempt.save(status=FAILED, error=described(error))
            raise
        write.publish(slot)


class _Attempt(Observer):
    def __init__(self, slot: Slot, row: Mapping[str, Any], send: Callable[[Any], None]) -> None:
        self._row = {**row, "status": RUNNING, "steps": 0, "started": datetime.now(UTC)}
        self._folder, self._send = write.begin(slot, self._row), send
        self._training: Training | None = None
        self._next_write = 0.0
        log_to(self._folder / LOG_FILE)
        send({"steps": 0, "latest_return": None})

    def train(self, job: Mapping[str, Any]) -> None:
        self._training = Training(job, self)
        self._training.run()
        arrays: dict[str, Any] = self._training.save_policy()
        with write.replacing(self._folder / POLICY_FILE) as file:
            np.savez(file, **arrays)
        self.save(status=FINISHED)

    def save(self, **changes: Any) -> None:
        """Write the rows so far. The run's own row goes last, so that it never promises more than is there."""
        row = {**self._row, **changes}
        if training := self._training:
            write.write_table(self._folder, "evaluations", row, training.record.evaluations)
            write.write_table(self._folder, "episodes", row, training.meter.episodes())
            write.write_table(self._folder, "metrics", row, training.record.metrics)
            row |= {
                "steps": training.meter.steps,
                "train_seconds": training.clock.seconds,
                "cpu_seconds": training.clock.cpu_seconds,
                "queued_seconds": training.clock.queued_seconds,
                "eval_seconds": training.evaluation_clock.seconds,
                "caveats": [*row["caveats"], *training.record.caveats],
            }
        write.write_run(self._folder, row)

    def evaluated(self) -> None:
        assert self._training
        self._send({"steps": self._training.meter.steps, "latest_return": self._training.record.latest_return})
        if (started := monotonic()) >= self._next_write:
            self.save()
            self._next_write = started + (monotonic() - started) * _WORK_PER_WRITE


def _require_unchanged(sources: Mapping[str, list[str]]) -> None:
    for file, digest in sources.values():
        if file_digest(file) != digest:
            raise RunError(f"{file} has changed since this command began, so its runs would mix two environments.")
