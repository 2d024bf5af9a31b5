"""What a worker does with one run: train or resume it, and keep the store up to date."""

import json
import math
import signal
import traceback
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import Any

import pandas  # noqa: F401  Arrow imports it on first use; here the server does that once for all workers.

from rlcompare.process import described
from rlcompare.protocol import module_state
from rlcompare.protocol.observer import Observer
from rlcompare.protocol.snapshots import EnvironmentLostError
from rlcompare.protocol.stepping import close
from rlcompare.protocol.training import Training
from rlcompare.remote.agent import RemoteAgent
from rlcompare.runner.controls import Controls
from rlcompare.runner.gpus import gpu_name, take_gpu
from rlcompare.runner.keeping import Keeper
from rlcompare.runner.logs import log_to
from rlcompare.runner.messages import GRACE_SECONDS, Line
from rlcompare.runner.reading import Reading
from rlcompare.runner.snapshots import SnapshotFile
from rlcompare.store import claims, write
from rlcompare.store.layout import FORCED_FILE, LOG_FILE, SNAPSHOT_FILE, Slot
from rlcompare.store.schema import (
    FAILED,
    FINISHED,
    INTERRUPTED,
    OUT_OF_TIME,
    RUNNING,
    SHARED_CORE,
    STOPPED,
    WITH_TRANSPORT,
)

#: Writing the curve so far takes at most about one part in this many of a run's time.
_WORK_PER_WRITE = 200
_REPORT_SECONDS = 0.5
_RECENT_EPISODES = 100


class _Stopped(BaseException):
    """Ends a run before its budget, through no fault of its own."""


def train(payload: Mapping[str, Any], line: Line) -> str | None:
    """Train a run into its slot, and return why if it was stopped. If another command is at it, take that result."""
    slot = Slot.of(Path(payload["store"]), payload["row"])
    try:
        with slot.lock(), claims.claiming(slot):
            return _train_held(slot, payload, line)
    except claims.Superseded as lost:
        return str(lost)


def _train_held(slot: Slot, payload: Mapping[str, Any], line: Line) -> str | None:
    write.recover(slot)
    if not payload["force"] and write.is_whole(slot.finished):
        return None
    attempt = _Attempt(slot, payload, line)
    try:
        attempt.train(payload["job"])
    except _Stopped as stop:
        attempt.end(INTERRUPTED, str(stop))
        return str(stop)
    except BaseException as error:
        with suppress(OSError):  # On a full disk, the first error is the one to tell.
            attempt.end(FAILED, described(error))
        raise
    write.publish(slot)
    return None


def timing_conditions(job: Mapping[str, Any], has_workers: bool) -> dict[str, str]:
    """Return what a run adds to its `host`. Times are ranked only between runs that agree in all of that."""
    conditions = {"gpu": gpu} if (gpu := gpu_name(job["device"])) else {}
    # Taking turns on a core slows an agent's own work, so its times do not compare with those in a worker.
    if job["home"] and not RemoteAgent.has_spare_core:
        conditions["agent"] = SHARED_CORE
    # Asynchronous learners work at once, so no one's wait for the transport can be taken off the clock.
    if job["home"] and has_workers:
        conditions["learners"] = WITH_TRANSPORT
    return conditions


class _Attempt(Observer):
    def __init__(self, slot: Slot, payload: Mapping[str, Any], line: Line) -> None:
        self._row = {**payload["row"], "status": RUNNING, "steps": 0, "started": datetime.now(UTC)}
        self._controls, self._asks, self._line = Controls(**payload["controls"]), payload["has_callbacks"], line
        self._snapshot = SnapshotFile(slot.unfinished / SNAPSHOT_FILE, self._controls.checkpoint_every)
        # Forcing sets earlier work aside, but not that of the same forced command, which was broken off.
        mark = slot.unfinished / FORCED_FILE
        afresh = payload["afresh"] or (payload["force"] and not mark.exists())
        self._resumes = self._snapshot.path.exists() and not afresh
        self._lost_steps = 0 if afresh else write.steps_so_far(slot.unfinished)
        self._reading = Reading(self._row["dependencies"], slot.unfinished if self._resumes else None)
        self._packages, self._row["dependencies"] = payload["packages"], self._reading.cell()
        self._folder = write.begin(slot, self._row, keep=self._resumes)
        if payload["force"]:
            mark.touch()
        self._keeper: Keeper | None = None
        self._next_write = self._next_report = 0.0
        self._deadline = monotonic() + (self._controls.max_time or math.inf)
        self._reason = f"{OUT_OF_TIME} of {self._controls.max_time or 0:g} s."
        RemoteAgent.has_spare_core = payload["has_spare_core"]
        signal.signal(signal.SIGTERM, self._interrupt)
        log_to(self._folder / LOG_FILE)
        line.tell({"steps": 0, "latest_return": None})

    def train(self, job: Mapping[str, Any]) -> None:
        take_gpu(job["device"], self._line.place)
        self._reading.begin(job, self._packages)
        self._note_timing(job, has_workers=False)
        self._training = training = self._resumed(job) if self._resumes else self._new(job)
        training.record.timed_under.add((self._row["host"], self._row["jobs"]))
        if len(training.record.timed_under) > 1:
            self._row["jobs"] = None
        self._grace = GRACE_SECONDS if job["resumable"] else 0
        self._keeper = Keeper(self._folder, self._row, training, self._controls)
        training.run()
        self._note_timing(job, training.meter.has_workers)
        if self._keeper.is_policy_due():
            self._keeper.keep_policy()
        self.end(FINISHED)

    def end(self, status: str, error: str | None = None) -> None:
        if not self._keeper:
            write.amend(self._folder, status=status, error=error, dependencies=self._reading.cell())
            return
        if status != FAILED:
            self._keeper.keep_latest_policy()
        self._keep_rows(status=status, error=error)

    def before_step(self) -> None:
        assert self._keeper
        if self._keeper.is_policy_due():
            with self._training.clock.running(False):
                self._keeper.keep_policy()
        if (now := monotonic()) >= self._deadline + self._grace:  # No safe point came in time.
            raise _Stopped(self._reason)
        if now >= self._next_report:
            with self._training.clock.running(False):
                self._report()

    def evaluated(self) -> None:
        self._report()
        training, meter = self._training, self._training.meter
        if not self._asks:
            return
        facts = {
            "step": meter.steps,
            "mean_return": training.record.latest_return,
            "returns": training.record.latest_returns,
            "train_episodes": meter.episode_count,
            "train_return": meter.recent_return(_RECENT_EPISODES),
            "train_seconds": training.clock.seconds,
        }
        if self._line.ask(facts) and meter.steps < training.job["steps"]:
            raise _Stopped(f"{STOPPED} by a callback.")

    def wants_snapshot(self) -> bool:
        steps = self._training.meter.steps
        is_wanted = self._snapshot.is_due(steps) or monotonic() >= self._deadline
        return is_wanted and self._training.job["resumable"] and steps < self._training.job["steps"]

    def at_safe_point(self) -> None:
        assert self._keeper
        with self._training.clock.running(False), self._line.saving():
            try:
                if self._keeper.is_policy_due():  # A run that goes on from here looks only for later ones.
                    self._keeper.keep_policy()
                if cell := self._reading.cell():  # A run that goes on from here must know all that was read before.
                    write.amend(self._folder, dependencies=cell)
                self._snapshot.write(self._training)
                self._keeper.keep_latest_policy()
                self._keep_rows()
            except Exception as error:  # The run itself is sound, and may yet finish.
                self._line.tell({"notice": f"A snapshot could not be saved. {described(error)}"})
        if monotonic() >= self._deadline:
            raise _Stopped(self._reason)

    def _new(self, job: Mapping[str, Any]) -> Training:
        if self._lost_steps:
            why = "it has no snapshot" if job["resumable"] else "its adapter cannot resume"
            self._line.tell({"notice": f"It starts again from step 0, not {self._lost_steps:,}: {why}."})
        return Training(job, self)

    def _resumed(self, job: Mapping[str, Any]) -> Training:
        training = Training(job, self)
        try:
            self._snapshot.read(training)
        except Exception as error:
            traceback.print_exc()
            why = error if isinstance(error, EnvironmentLostError) else f"{self._snapshot.path} is unusable ({error})"
            self._line.tell({"notice": f"It starts again from step 0: {why}."})
            close(training.task.training_instances)
            module_state.forget_instances()
            return Training(job, self)
        training.record.resumed_at.append(training.meter.steps)
        self._line.tell({"notice": f"It resumes at step {training.meter.steps:,}.", "resumed_at": training.meter.steps})
        return training

    def _note_timing(self, job: Mapping[str, Any], has_workers: bool) -> None:
        self._row["host"] = json.dumps(json.loads(self._row["host"]) | timing_conditions(job, has_workers))

    def _keep_rows(self, **changes: Any) -> None:
        assert self._keeper
        self._keeper.keep_rows(dependencies=self._reading.cell(), **changes)

    def _interrupt(self, *_: object) -> None:
        if (now := monotonic()) < self._deadline:
            self._deadline, self._reason = now, "It was interrupted."

    def _report(self) -> None:
        self._line.tell({"steps": self._training.meter.steps, "latest_return": self._training.record.latest_return})
        if (started := monotonic()) >= self._next_write:
            with suppress(OSError):  # A full disk may have room again by the end.
                self._keep_rows()
            self._next_write = started + (monotonic() - started) * _WORK_PER_WRITE
        self._next_report = monotonic() + _REPORT_SECONDS
