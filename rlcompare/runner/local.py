"""Training runs on this machine's cores."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import Timeout

from rlcompare.plan import Run
from rlcompare.remote.installing import install_homes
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
    #: Every run that was asked for, by id, and the errors of those that failed.
    asked: dict[str, Run] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    def slot(self, run: Run) -> Slot:
        return Slot.of(self.store, run.keys)

    def is_due(self, run: Run) -> bool:
        return self.force or not self.slot(run).finished.exists()

    def warm_up(self, runs: Sequence[Run]) -> None:
        """Start importing what the first run that is due will need."""
        if first := next(filter(self.is_due, runs), None):
            self.pool.preload(preload_for(first.entry.library, first.entry.algorithm))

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
        if due:
            self._train(due)
        for run in new:
            self._relabel(run)

    def _train(self, runs: list[Run]) -> None:
        with self.progress.showing(runs):
            try:
                for outcome in self.pool.run(map(self._task, runs), self.progress.update):
                    run = runs[outcome.index]
                    if outcome.error:
                        self.errors[run.run_id] = outcome.error
                        self._close(run, FAILED, outcome.error)
                    log = self.slot(run).unfinished / LOG_FILE
                    self.progress.end(outcome.index, outcome.error and f"{outcome.error} Log: {log}")
            except BaseException:
                self.pool.stop()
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
        }
        return Task("rlcompare.runner.worker:train", payload, preload_for(run.entry.library, run.entry.algorithm))

    def _close(self, run: Run, status: str, error: str | None) -> None:
        """Record an end that the worker could not record itself. A full disk must not stop the other runs here."""
        slot = self.slot(run)
        with suppress(Timeout, OSError), slot.lock().acquire(timeout=1):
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
        if label and slot.finished.exists() and write.read_run(slot.finished)["label"] != label:
            with slot.lock():
                write.amend(slot.finished, label=label)
