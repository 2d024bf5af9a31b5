"""What every command that trains does with its runs, be it on this machine or on a cluster."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from rlcompare.errors import InputError
from rlcompare.plan import Run
from rlcompare.remote.installing import install_homes
from rlcompare.runner.controls import Callback, Controls
from rlcompare.runner.editions import marked_current, require_steady
from rlcompare.runner.local import Feed, Workers
from rlcompare.runner.machine import cores
from rlcompare.runner.memory import jobs_that_fit
from rlcompare.runner.planning import preload_of, require_buildable, require_current
from rlcompare.runner.pool import Pool
from rlcompare.runner.progress import Progress
from rlcompare.runner.scheduling import (
    children_beside_workers,
    environment_modules,
    jobs_for_cores,
    jobs_with_spare_cores,
    longest_first,
)
from rlcompare.runner.slurm.cluster import Cluster
from rlcompare.runner.slurm.ledger import release_from_jobs
from rlcompare.spec.cluster import Slurm
from rlcompare.store import write
from rlcompare.store.layout import Slot


@dataclass
class Trainer:
    """Trains one command's runs into a store."""

    pool: Pool
    store: Path
    force: bool
    progress: Progress
    controls: Controls = field(default_factory=Controls)
    callbacks: Sequence[Callback] = ()
    #: With it, the runs go out as jobs, and the pool serves only to check them.
    slurm: Slurm | None = None
    #: Whether even a forced run's snapshot is set aside. On a cluster, forcing always does that.
    afresh: bool = False
    #: Every run that was asked for, by id, and what befell those that failed or were stopped.
    asked: dict[str, Run] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    #: The runs that were found finished. Finding that out reads all their tables.
    _whole: set[str] = field(default_factory=set, init=False)
    #: The tasks that were planned on recalled facts, and have been tried since.
    _tried: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        if self.slurm and self.callbacks:
            names = ", ".join(getattr(callback, "__name__", type(callback).__name__) for callback in self.callbacks)
            raise InputError(
                f"callbacks ({names}) cannot be used with on='slurm': they run in this process, which jobs cannot "
                "reach and may outlive. Leave them out, or train locally."
            )
        self._cluster = self.slurm and Cluster(self.slurm, self.store, self.force, self.progress, self.controls)

    def slot(self, run: Run) -> Slot:
        return Slot.of(self.store, run.keys)

    def is_due(self, run: Run) -> bool:
        if not self.force and run.run_id not in self._whole and write.is_whole(self.slot(run).finished):
            self._whole.add(run.run_id)
        return run.run_id not in self._whole

    def warm_up(self, runs: Sequence[Run]) -> None:
        """Start importing what the first run that is due will need."""
        if not self._cluster and (first := next(filter(self.is_due, longest_first(runs)), None)):
            self.pool.preload(preload_of(first.entry))

    def limit_jobs(self, runs: Sequence[Run], is_chosen: bool) -> None:
        """Train fewer runs at once if their processes, their memory or a shared environment demand it."""
        due = [run for run in runs if self.force or not self.slot(run).finished.exists()]
        if self._cluster:
            self._cluster.limit_workers(due, self.pool.jobs if is_chosen else None)
            return
        if any(run.entry.spec["envs"][0].get("shared") for run in runs):
            self.pool.jobs = 1
        if not is_chosen:
            self._take_turns(jobs_for_cores(due, self.pool.jobs), "cores serve the processes")
        self._take_turns(jobs_that_fit(due, self.pool.jobs, is_chosen), "memory holds the workers")

    def time_alike(self, runs: Sequence[Run], is_chosen: bool) -> None:
        """Leave a core for each agent's child, if its time will stand beside that of an agent in a worker.

        Taking turns with its worker on one core slows its own work. Times are ranked only under one load, so where some
        of the runs are finished, the others follow theirs.
        """
        rivals = children_beside_workers(runs)
        if self._cluster or not rivals:
            return
        due, most = [run for run in runs if self.is_due(run)], self.pool.jobs
        loads = {write.read_run(self.slot(run).finished)["jobs"] for run in rivals if not self.is_due(run)}
        fitting = jobs_with_spare_cores(due, cores())
        jobs = most if is_chosen else min(most, next(filter(None, loads), fitting) or 1)
        if loads - {jobs} or min(len(due), jobs) > fitting:
            if due and (fair := min(most, jobs_with_spare_cores(runs, cores()))):
                self.progress.notice(
                    "The speeds of agents in other Python environments will not be ranked against the rest. To rank "
                    f"them, use --jobs {fair}{' --force' * bool(loads)}."
                )
        elif jobs < most:
            self.pool.jobs = jobs
            if due:
                self.progress.notice(
                    f"The runs train {jobs} at a time, so that agents in other Python environments are timed fairly "
                    f"against the rest. --jobs {most} ends sooner, without that ranking."
                )

    def require_buildable(self, runs: Sequence[Run]) -> None:
        entries = list({run.entry.entry_id: run.entry for run in runs}.values())
        if self._cluster:  # The GPUs are on the nodes, and each job looks for its own.
            entries = [replace(entry, spec={**entry.spec, "device": "cpu"}) for entry in entries]
        require_buildable(self.pool, entries)

    def train(self, runs: Sequence[Run], feed: Feed | None = None) -> None:
        """Train those that are due, each at most once for this command. A failure is stored, not raised.

        On this machine, each worker that comes free after them gets a run from the `feed`.
        """
        new = [run for run in runs if run.run_id not in self.asked]
        due = [run for run in new if self.is_due(run)]
        # The pool is busy while a feed chooses, so each entry that it may choose is made ready now.
        ready = [*self.asked.values(), *new] if feed and due else due
        recalled = {run.entry.task_id: run.entry for run in ready if run.entry.env.is_recalled}
        if untried := [entry for task_id, entry in recalled.items() if task_id not in self._tried]:
            self._tried |= set(require_current(self.pool, untried, self.store))
        self.require_buildable(ready)
        install_homes(run.entry.library for run in ready)
        self.asked |= {run.run_id: run for run in new}
        if len(due) < len(new):
            self.progress.notice(f"Skipping {len(new) - len(due)} of {len(new)} runs, which are finished already.")
            if self.callbacks or self.controls.save_every or self.controls.save_every_episodes:
                self.progress.notice("Callbacks and policies on the way need training: --force trains them again.")
        if due and self._cluster:
            self._cluster.train(due, self._note)
        elif due:
            release_from_jobs(self.store, due)
            self.pool.preload(environment_modules(due))
            self._train_here(due, feed)
        for run in new:
            self._amend(run)
        if due:
            require_steady(self.asked.values(), self.store)

    def _train_here(self, due: Sequence[Run], feed: Feed | None) -> None:
        workers = Workers(self.pool, self.store, self.progress, self.controls, self.callbacks)
        if feed:
            for run in due:  # One that the deadline keeps from beginning was never asked for.
                del self.asked[run.run_id]
            for run in self.asked.values():
                feed.ended(run)
            workers.starting = self._ask
        # Under a deadline they go seed by seed, so that every entry has some when it comes.
        order = due if feed and feed.deadline < math.inf else longest_first(due)
        workers.train(order, self._note, force=self.force, afresh=self.afresh, feed=feed)

    def _ask(self, run: Run) -> None:
        release_from_jobs(self.store, [run])
        self.asked[run.run_id] = run

    def _take_turns(self, fitting: int, limit: str) -> None:
        if fitting < self.pool.jobs:
            self.progress.notice(f"The {limit} of {fitting} at a time, so the runs take turns.")
            self.pool.jobs = fitting

    def _note(self, run: Run, error: str | None) -> None:
        if error:
            self.errors[run.run_id] = error

    def _amend(self, run: Run) -> None:
        """Bring up to date what does not decide a finished run's result. A new label renames it, for one."""
        slot, entry = self.slot(run), run.entry
        if not (entry.label or entry.dependencies or entry.ranked_as):
            return
        with suppress(*write.UNREADABLE):  # It did not finish, or the store is read-only.
            row = write.read_run(slot.finished)
            wanted = {
                "label": entry.label,
                "ranked_as": entry.ranked_as and json.dumps(entry.ranked_as),
                "dependencies": marked_current(row.get("dependencies"), entry),
            }
            if changes := {name: value for name, value in wanted.items() if value and value != row.get(name)}:
                with slot.lock():
                    write.amend(slot.finished, **changes)
