"""What a job does on its node: train its pack as a command would, and come back for more time if it needs it."""

import io
import os
import pickle
import signal
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO
from zipfile import BadZipFile

import cloudpickle

from rlcompare.errors import RlcompareError, RunError
from rlcompare.plan import Run, inputs
from rlcompare.plan.planner import common_versions
from rlcompare.registry import discover, installed_versions
from rlcompare.runner.controls import Controls
from rlcompare.runner.endings import record_end
from rlcompare.runner.local import Workers
from rlcompare.runner.planning import require_buildable, require_current
from rlcompare.runner.pool import Pool
from rlcompare.runner.progress import Progress
from rlcompare.runner.rows import planned_row
from rlcompare.runner.slurm import ledger, queue
from rlcompare.store import signed
from rlcompare.store.layout import SNAPSHOT_FILE, Slot
from rlcompare.store.paths import anonymous
from rlcompare.store.schema import FAILED, INTERRUPTED

#: Slurm sends it as the time limit draws near. A job that is pre-empted or cancelled gets SIGTERM.
WARNING = signal.SIGUSR2

_TOO_LONG = "Its job's time ran out before it could finish or save a snapshot. Give it more with --slurm time=."


@dataclass(frozen=True)
class Order:
    """What the command leaves for one job. It is a pickle, so it is signed."""

    runs: Sequence[Run]
    workers: int
    controls: Controls
    force: bool
    #: The ids of the runs that must not go on from a snapshot which is older than this order.
    afresh: Collection[str]

    def write(self, file: Path) -> None:
        with signed.writing(file, _subject(file)) as content:
            cloudpickle.dump(self, content)

    @staticmethod
    def read(file: Path) -> "Order":
        try:
            with signed.reading(file, _subject(file)) as content:
                return pickle.load(content)
        except (OSError, ValueError, KeyError, BadZipFile) as error:
            raise RunError(f"The job's order {file} is unusable ({error}). The same command submits it anew.") from None


def _subject(order_file: Path) -> str:
    return f"{order_file.parent.name}/{order_file.name}"


def main(folder: str, *path: str) -> None:
    """`folder` is the submission's. `path` is the command's, on which it found the environments and the plugins."""
    sys.path[:] = path
    sys.stdout, sys.stderr = _Anonymous(sys.stdout), _Anonymous(sys.stderr)
    submission, index = ledger.Submission(Path(folder)), int(os.environ.get("SLURM_ARRAY_TASK_ID", 0))
    file = submission.order_file(index)
    if not file.exists() and {row["run_id"] for row in submission.packs[index]} <= submission.ended():
        return  # It was requeued in its last moment.
    try:
        if _Job(submission, Order.read(file)).run():
            file.unlink(missing_ok=True)  # It holds absolute paths.
    except RunError as error:
        sys.exit(str(error))


class _Anonymous(io.TextIOBase):
    """A job's prints go into the store."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        print(anonymous(text), end="", file=self._stream, flush=True)
        return len(text)


class _Job:
    def __init__(self, submission: ledger.Submission, order: Order) -> None:
        self._submission, self._order, self._store = submission, order, submission.folder.parent.parent
        ended, self._begun = submission.ended(), submission.begun()
        self._open = {run.run_id: run for run in order.runs if run.run_id not in ended}
        self._name = f"{os.environ['SLURM_JOB_ID']}.{os.environ.get('SLURM_RESTART_COUNT', 0)}"
        self._signal: int | None = None

    def run(self) -> bool:
        """Return whether all its runs have ended."""
        runs = list(self._open.values())
        for run in runs:
            ledger.free(self._slot(run))
        # These have the job's whole time, so more of the same will not help one that gets nowhere in it.
        first = {run.run_id: self._snapshot_time(run) for run in runs[: self._order.workers]}
        with suppress(KeyboardInterrupt):
            for number in (WARNING, signal.SIGTERM):
                signal.signal(number, self._interrupt)
            self._train(runs)
        for run in list(self._open.values()):
            if self._is_mine(run):
                ledger.occupy(self._slot(run), None)
            if self._signal == WARNING and run.run_id in first and first[run.run_id] == self._snapshot_time(run):
                self._give_up(run, INTERRUPTED, _TOO_LONG)
        if self._signal == WARNING and self._open:
            queue.requeue_self()
        return not self._open

    def _train(self, runs: Sequence[Run]) -> None:
        order = self._order
        with Pool(order.workers, order.controls.hang_time) as pool:
            try:
                _require_as_planned(pool, runs, self._store)
            except RlcompareError as error:
                for run in runs:
                    self._give_up(run, FAILED, str(error))
                return
            workers = Workers(pool, self._store, Progress(), order.controls, starting=self._starting)
            workers.train(runs, self._ended, force=order.force, afresh=False)

    def _starting(self, run: Run) -> None:
        ledger.occupy(self._slot(run), self._name)
        if run.run_id in self._order.afresh and run.run_id not in self._begun:
            (self._slot(run).unfinished / SNAPSHOT_FILE).unlink(missing_ok=True)
        self._submission.begin(run.run_id)

    def _ended(self, run: Run, error: str | None) -> None:
        if not self._is_mine(run):  # Slurm took this node for dead, and the pack is another's now.
            raise KeyboardInterrupt
        ledger.occupy(self._slot(run), None)
        self._submission.end(run.run_id, error)
        del self._open[run.run_id]

    def _give_up(self, run: Run, status: str, error: str) -> None:
        record_end(self._slot(run), planned_row(run, self._order.workers), status, error, overrule=True)
        self._submission.end(run.run_id, error)
        del self._open[run.run_id]

    def _interrupt(self, number: int, _: object) -> None:
        """Only the first signal counts: a second interrupt would give up the saving."""
        if self._signal is None:
            self._signal = number
            raise KeyboardInterrupt

    def _is_mine(self, run: Run) -> bool:
        return ledger.occupant(self._slot(run)) == self._name

    def _snapshot_time(self, run: Run) -> int | None:
        file = self._slot(run).unfinished / SNAPSHOT_FILE
        return file.stat().st_mtime_ns if file.exists() else None

    def _slot(self, run: Run) -> Slot:
        return Slot.of(self._store, run.keys)


def _require_as_planned(pool: Pool, runs: Sequence[Run], store: Path) -> None:
    """A run's id vouches for versions, revisions and files, which may have changed while the job waited."""
    entries = list({run.entry.entry_id: run.entry for run in runs}.values())
    facts = require_current(pool, entries, store)
    registry, common = discover(), common_versions()
    for entry in entries:
        for name, found in (facts[entry.task_id].versions | installed_versions(entry.library) | common).items():
            if (planned := entry.versions.get(name, found)) != found:
                raise RunError(f"Its node has {name} {found}, and it was planned with {planned}.")
        if registry.declared(entry.library.name).revision != entry.library.revision:
            raise RunError(f"The adapter of {entry.library.name} has changed since it was planned.")
        if replace(entry).task_id != entry.task_id:  # The order holds the planned id, and a copy works it out anew.
            raise RunError("rlcompare's protocol has changed since it was planned.")
        for name, (path, digest) in entry.inputs.items():
            if (inputs.dataset(path, Path()) if name == "dataset" else inputs.policy(path)).digest != digest:
                raise RunError(f"{path} has changed since it was planned.")
    require_buildable(pool, [entry for entry in entries if entry.device_kind != "cpu"])
