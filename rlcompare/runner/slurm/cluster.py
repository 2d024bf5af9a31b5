"""The command's side: submit what no job has yet, and wait. The jobs need nothing more from it."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import BaseFileLock, FileLock

from rlcompare.errors import RunError
from rlcompare.plan import Run
from rlcompare.runner.controls import Controls
from rlcompare.runner.endings import record_end
from rlcompare.runner.local import Ended
from rlcompare.runner.progress import Progress
from rlcompare.runner.rows import planned_row
from rlcompare.runner.slurm import ledger, queue
from rlcompare.runner.slurm.packing import packed, workers_that_fit
from rlcompare.runner.slurm.submitting import require_slurm, submit
from rlcompare.spec.cluster import Slurm
from rlcompare.store import write
from rlcompare.store.layout import FINISHED_FOLDER, LOCKS_FOLDER, UNFINISHED_FOLDER, Slot
from rlcompare.store.schema import FAILED, INTERRUPTED

#: The queue is asked after a tenth of the time waited so far, within these seconds. Its controller serves everyone.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 30
#: How often a run is submitted again after a mishap that Slurm does not requeue for.
_RETRIES = 3


class Cluster:
    def __init__(self, slurm: Slurm, store: Path, force: bool, progress: Progress, controls: Controls) -> None:
        require_slurm(store)
        self._slurm, self._store, self._force, self._progress, self._controls = slurm, store, force, progress, controls
        self._workers = slurm.cpus
        #: The runs that are awaited, and where.
        self._runs: dict[str, Run] = {}
        self._held: dict[str, ledger.Berth] = {}
        #: The runs whose jobs were on their way out when this command found them, and were not its to lose.
        self._leaving: set[str] = set()
        self._afresh: set[str] = set()
        self._retries: Counter[str] = Counter()

    def limit_workers(self, runs: Sequence[Run], chosen: int | None) -> None:
        self._workers = workers_that_fit(runs, self._slurm, chosen)
        if not chosen and self._workers < self._slurm.cpus:
            self._progress.notice(f"A job's memory holds the replay buffers of {self._workers} at a time.")

    def train(self, runs: Sequence[Run], ended: Ended) -> None:
        """Return when each run has ended. An interrupt ends only the waiting."""
        self._runs, self._ended = {run.run_id: run for run in runs}, ended
        self._afresh = set(self._runs) if self._force else set()
        try:
            self._place(runs)
            self._progress.notice(f"The jobs go on without this command. To stop them: {self._cancelling()}")
            self._wait()
        except KeyboardInterrupt:
            if self._held:
                self._progress.notice(f"The same command waits for the jobs again. To stop them: {self._cancelling()}")
            raise
        with suppress(RunError), self._lock():  # If the queue cannot be asked now, the next command tidies.
            ledger.berths(self._store, tidy=True)

    def _lock(self) -> BaseFileLock:
        return FileLock(self._store / LOCKS_FOLDER / ledger.JOBS_FOLDER)

    def _place(self, runs: Sequence[Run]) -> None:
        """See that each run is in a job."""
        with self._lock():
            queued = ledger.berths(self._store, tidy=True)
            found = {run.run_id: queued[run.run_id] for run in runs if run.run_id in queued}
            if found:
                self._progress.notice(f"Slurm has jobs for {len(found)} of {len(runs)} runs already.")
            self._held |= found
            self._leaving |= {run_id for run_id, berth in found.items() if berth.job.state == "COMPLETING"}
            arrays = defaultdict(list)
            for pack in packed([run for run in runs if run.run_id not in found], self._slurm, self._workers):
                arrays[pack.needs].append(pack)
            limit = queue.array_limit()
            for packs in arrays.values():
                for start in range(0, len(packs), limit):
                    part = packs[start : start + limit]
                    sent = submit(part, self._slurm, self._store, self._controls, self._force, self._afresh)
                    self._held |= sent
                    number = next(iter(sent.values())).job.id.partition("_")[0]
                    self._progress.notice(
                        f"Submitted {_counted(len(sent), 'run')} in {_counted(len(part), 'job')}, as {number}."
                    )

    def _wait(self) -> None:
        started, told = time.monotonic(), ""
        while self._held:
            time.sleep(min(max(_SHORTEST_PAUSE, (time.monotonic() - started) / 10), _LONGEST_PAUSE))
            try:
                jobs = queue.jobs_named({berth.submission.name for berth in self._held.values()})
            except RunError as error:  # The jobs outlive a restart of the controller.
                news = f"{error} Still waiting."
            else:
                self._settle(jobs)
                states = Counter({berth.key: _state(berth.job) for berth in self._held.values()}.values())
                news = f"Jobs: {', '.join(f'{count} {state}' for state, count in sorted(states.items()))}."
            if self._held and news != told:
                self._progress.notice(told := news)

    def _settle(self, jobs: dict[tuple[str, int], queue.Job]) -> None:
        """The queue was asked first, so a job that is gone from it has written all that it will."""
        ended = {each: each.ended() for each in {berth.submission for berth in self._held.values()}}
        for part in (FINISHED_FOLDER, UNFINISHED_FOLDER):
            ledger.refresh(self._store / part)
        again = []
        for run_id, berth in list(self._held.items()):
            run, job = self._runs[run_id], jobs.get(berth.key)
            if run_id in ended[berth.submission]:
                self._end(run, berth.submission.error(run_id))
            elif job and job.is_alive:
                self._held[run_id] = replace(berth, job=job)
            elif not self._force and write.is_whole(Slot.of(self._store, run.keys).finished):
                self._end(run, None)
            elif run_id in self._leaving or (job and job.state in queue.MISHAPS and self._retries[run_id] < _RETRIES):
                self._leaving.discard(run_id)
                self._retries[run_id] += 1
                if run_id in self._afresh and run_id in berth.submission.begun():
                    self._afresh.remove(run_id)
                again.append(run)
            else:
                self._lose(run, berth, job)
        if again:
            self._place(again)

    def _lose(self, run: Run, berth: ledger.Berth, job: queue.Job | None) -> None:
        slot, log = Slot.of(self._store, run.keys), berth.submission.log(berth.job.id)
        error = f"Its job, {berth.job.id}, " + (f"ended as {job.state}." if job else "left the queue.")
        status = FAILED if job and job.state in ("FAILED", "OUT_OF_MEMORY") else INTERRUPTED
        if status == FAILED:
            error += f" See {log}." if log.exists() else " It left no log: do the nodes share this store's folder?"
        # Another command may have submitted it again since, and then that job is the occupant.
        if not ledger.occupant(slot) or run.run_id not in ledger.berths(self._store):
            ledger.free(slot)
            record_end(slot, {**planned_row(run, self._workers), "host": None}, status, error, overrule=True)
        self._end(run, error)

    def _end(self, run: Run, error: str | None) -> None:
        del self._held[run.run_id]
        self._ended(run, error)
        count = len(self._runs)
        self._progress.notice(f"[{count - len(self._held)}/{count}] {run.name}: {error or 'finished'}")

    def _cancelling(self) -> str:
        return ledger.cancelling(self._held.values())


def _state(job: queue.Job) -> str:
    return job.summary if job.state == "PENDING" else job.state.lower()


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
