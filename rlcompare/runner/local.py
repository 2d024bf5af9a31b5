"""Training runs on this machine's cores."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import Timeout

from rlcompare.plan import Run
from rlcompare.remote.installing import install_homes
from rlcompare.runner.controls import Callback, Controls, Evaluated
from rlcompare.runner.memory import jobs_that_fit
from rlcompare.runner.planning import preload_for, require_buildable
from rlcompare.runner.pool import Pool, Task
from rlcompare.runner.progress import Progress
from rlcompare.runner.rows import planned_row
from rlcompare.store import write
from rlcompare.store.layout import LOG_FILE, Slot, table_file
from rlcompare.store.schema import FAILED, INTERRUPTED, RUNNING


@dataclass
class Trainer:
    """Trains one command's runs into a store."""

    pool: Pool
    store: Path
    force: bool
    progress: Progress
    controls: Controls = field(default_factory=Controls)
    callbacks: Sequence[Callback] = ()
    #: Every run that was asked for, by id, and what befell those that failed or were stopped.
    asked: dict[str, Run] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    def slot(self, run: Run) -> Slot:
        return Slot.of(self.store, run.keys)

    def is_due(self, run: Run) -> bool:
        return self.force or not write.is_whole(self.slot(run).finished)

    def warm_up(self, runs: Sequence[Run]) -> None:
        """Start importing what the first run that is due will need."""
        if first := next(filter(self.is_due, runs), None):
            self.pool.preload(preload_for(first.entry.library, first.entry.algorithm))

    def limit_jobs(self, runs: Sequence[Run], is_chosen: bool) -> None:
        """Train fewer runs at once if their buffers or a shared environment demand it."""
        if any(run.entry.spec["envs"][0].get("shared") for run in runs):
            self.pool.jobs = 1
        due = [run for run in runs if self.force or not self.slot(run).finished.exists()]
        if (fitting := jobs_that_fit(due, self.pool.jobs, is_chosen)) < self.pool.jobs:
            self.progress.notice(f"Memory holds the replay buffers of {fitting} at a time, so the runs take turns.")
            self.pool.jobs = fitting

    def require_buildable(self, runs: Sequence[Run]) -> None:
        require_buildable(self.pool, list({run.entry.entry_id: run.entry for run in runs}.values()))

    def train(self, runs: Sequence[Run]) -> None:
        """Train those that are due, each at most once for this command. A failure is stored, not raised."""
        new = [run for run in runs if run.run_id not in self.asked]
        due = [run for run in new if self.is_due(run)]
        self.require_buildable(due)
        install_homes(run.entry.library for run in due)
        self.asked |= {run.run_id: run for run in new}
        if len(due) < len(new):
            self.progress.notice(f"Skipping {len(new) - len(due)} of {len(new)} runs, which are finished already.")
            if self.callbacks or self.controls.save_every or self.controls.save_every_episodes:
                self.progress.notice("Callbacks and policies on the way need training: --force trains them again.")
        if due:
            self._train(due)
        for run in new:
            self._relabel(run)

    def _train(self, runs: list[Run]) -> None:
        def call_back(index: int, facts: dict[str, Any]) -> bool:
            answers = [callback(Evaluated(**runs[index].keys, **facts)) for callback in self.callbacks]
            return any(
                answer is True or answer is np.True_ for answer in answers
            )  # Loggers return all sorts of things.

        with self.progress.showing(runs), _terminated_as_interrupted():
            try:
                for outcome in self.pool.run(map(self._task, runs), self.progress.update, call_back):
                    run, problem = runs[outcome.index], outcome.result
                    if outcome.error:
                        self._close(run, FAILED, outcome.error)
                        problem = f"FAILED. {outcome.error} Log: {self.slot(run).unfinished / LOG_FILE}"
                    if problem:
                        self.errors[run.run_id] = outcome.error or outcome.result
                    self.progress.end(outcome.index, problem)
            except BaseException:
                if self.progress.under_way:
                    self.progress.notice("Saving the runs, so that the same command goes on. Ctrl-C again gives up.")
                try:
                    self.pool.wind_down() if self.progress.under_way else self.pool.stop()
                finally:
                    for index in self.progress.under_way:
                        self._close(runs[index], INTERRUPTED, None)
                raise

    def _task(self, run: Run) -> Task:
        payload = {
            "job": run.job,
            "row": planned_row(run, self.pool.jobs),
            "sources": run.entry.env.sources,
            "store": str(self.store),
            "force": self.force,
            "controls": asdict(self.controls),
            "has_callbacks": bool(self.callbacks),
        }
        return Task("rlcompare.runner.worker:train", payload, preload_for(run.entry.library, run.entry.algorithm))

    def _close(self, run: Run, status: str, error: str | None) -> None:
        """Record an end that the worker could not record itself. A full disk must not stop the other runs here."""
        slot = self.slot(run)
        with suppress(Timeout, OSError, pa.ArrowException), slot.lock().acquire(timeout=1):
            if not table_file(slot.unfinished, "run").exists():
                if error:
                    write.begin(
                        slot, {**planned_row(run, self.pool.jobs), "status": status, "error": error, "steps": 0}
                    )
            elif write.read_run(slot.unfinished)["status"] == RUNNING:
                write.amend(slot.unfinished, status=status, error=error)

    def _relabel(self, run: Run) -> None:
        """A label does not decide the result, so a new one renames a finished run and does not train it again."""
        slot, label = self.slot(run), run.entry.label
        if label and write.is_whole(slot.finished) and write.read_run(slot.finished)["label"] != label:
            with slot.lock():
                write.amend(slot.finished, label=label)


@contextmanager
def _terminated_as_interrupted() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, unless the program has a handler of its own."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
