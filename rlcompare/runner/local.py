"""Training runs on this machine's cores."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

import numpy as np

from rlcompare.dependencies.records import Scope
from rlcompare.plan import Run
from rlcompare.runner.controls import Callback, Controls, Evaluated
from rlcompare.runner.endings import record_end
from rlcompare.runner.machine import cores
from rlcompare.runner.planning import preload_of
from rlcompare.runner.pool import Pool, Task
from rlcompare.runner.progress import Progress
from rlcompare.runner.rows import planned_row
from rlcompare.runner.scheduling import jobs_with_spare_cores
from rlcompare.store.layout import LOG_FILE, Slot
from rlcompare.store.schema import FAILED, INTERRUPTED

#: Takes a run that has ended, and what befell it if it failed or was stopped.
Ended = Callable[[Run, str | None], None]


class Feed(Protocol):
    """Chooses further runs while others train."""

    #: By `time.monotonic`. No run begins after it, and those under way are saved and stopped.
    deadline: float

    def ended(self, run: Run) -> None: ...

    def more(self) -> Sequence[Run]:
        """Return the runs for a free worker. Where there are none now, there may be once another run has ended."""


class _Queue(Iterator[Run]):
    """The runs given, and then a feed's, which join `runs`."""

    def __init__(self, runs: Sequence[Run], feed: Feed | None) -> None:
        self.runs, self._feed, self._taken = list(runs), feed, 0
        self.deadline = feed.deadline if feed else math.inf

    def __next__(self) -> Run:
        if self._feed and self._taken == len(self.runs):
            self.runs += self._feed.more()
        if self._taken == len(self.runs) or monotonic() >= self.deadline:
            raise StopIteration
        self._taken += 1
        return self.runs[self._taken - 1]


@dataclass
class Workers:
    """A pool's workers, in a command or in a cluster's job."""

    pool: Pool
    store: Path
    progress: Progress
    controls: Controls
    callbacks: Sequence[Callback] = ()
    #: Called just before a run gets its worker.
    starting: Callable[[Run], None] | None = None

    def train(self, runs: Sequence[Run], ended: Ended, *, force: bool, afresh: bool, feed: Feed | None = None) -> None:
        """`force` trains a run that is finished, and `afresh` ignores its snapshot. An interrupt saves the runs."""
        queue = _Queue(runs, feed)
        runs = queue.runs

        def call_back(index: int, facts: dict[str, Any]) -> bool:
            answers = [callback(Evaluated(**runs[index].keys, **facts)) for callback in self.callbacks]
            # Loggers return all sorts of things.
            return any(answer is True or answer is np.True_ for answer in answers)

        has_spare_core = min(math.inf if feed else len(runs), self.pool.jobs) <= jobs_with_spare_cores(runs, cores())
        # Unlike a generator, `map` goes on if the queue does.
        tasks = map(lambda run: self._task(run, force, afresh, has_spare_core, queue.deadline), queue)  # noqa: C417
        with self.progress.showing(runs), _terminated_as_interrupted():
            try:
                for outcome in self.pool.run(tasks, self.progress.update, call_back):
                    run, problem = runs[outcome.index], outcome.result
                    if outcome.error:
                        self._close(run, FAILED, outcome.error)
                        problem = f"FAILED. {outcome.error} Log: {Slot.of(self.store, run.keys).unfinished / LOG_FILE}"
                    self.progress.end(outcome.index, problem)
                    ended(run, outcome.error or outcome.result)
                    if feed:
                        feed.ended(run)
            except BaseException:
                if self.progress.under_way:
                    self.progress.notice("Saving the runs, so that the same command goes on. Ctrl-C again gives up.")
                try:
                    self.pool.wind_down() if self.progress.under_way else self.pool.stop()
                finally:
                    for index in self.progress.under_way:
                        self._close(runs[index], INTERRUPTED, None)
                raise

    def _task(self, run: Run, force: bool, afresh: bool, has_spare_core: bool, deadline: float) -> Task:
        if self.starting:
            self.starting(run)
        left = {"max_time": max(round(deadline - monotonic(), 1), 0.1)} if deadline < math.inf else {}
        payload = {
            "job": run.job,
            "row": planned_row(run, self.pool.jobs),
            "packages": {Scope.ENVIRONMENT: run.entry.env.packages, Scope.AGENT: run.entry.packages},
            "store": str(self.store),
            "force": force,
            "afresh": afresh,
            "controls": asdict(self.controls) | left,
            "has_callbacks": bool(self.callbacks),
            "has_spare_core": has_spare_core,
        }
        return Task("rlcompare.runner.worker:train", payload, preload_of(run.entry))

    def _close(self, run: Run, status: str, error: str | None) -> None:
        record_end(Slot.of(self.store, run.keys), planned_row(run, self.pool.jobs), status, error)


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
