"""What a store knows of its jobs.

Each sbatch has a folder under `jobs/`, whose name is the jobs' name. It is written before sbatch is called, and the
queue is asked by name, so a command that dies at any moment leaves no job unknown. Only the queue says whether a job
lives: a lock may not be seen from another node, and may outlast a node that died.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

from rlcompare.errors import InputError
from rlcompare.runner.slurm import queue
from rlcompare.store import write
from rlcompare.store.layout import Slot
from rlcompare.store.paths import anonymous

if TYPE_CHECKING:
    from rlcompare.plan import Run

JOBS_FOLDER = "jobs"
_MANIFEST, _SENT, _BEGUN, _ENDED = "runs.json", "sent", "begun", "ended"
#: Where Slurm names the node, in the lines that it adds to a job's log.
_NODE = re.compile(r"(?<=slurmstepd-)[^:\s]+|(?<=\d ON )\S+(?= (?:CANCELLED|FAILED))")


@dataclass(frozen=True)
class Submission:
    """One job, or one array of them."""

    folder: Path

    @classmethod
    def create(cls, store: Path, packs: Sequence[Sequence["Run"]]) -> Self:
        made = cls(store / JOBS_FOLDER / f"rlcompare-{uuid4().hex[:10]}")
        for part in (_BEGUN, _ENDED):
            (made.folder / part).mkdir(parents=True)
        _write(made.folder / _MANIFEST, json.dumps([[_listed(run) for run in pack] for pack in packs]))
        return made

    @property
    def name(self) -> str:
        return self.folder.name

    def order_file(self, index: int | str) -> Path:
        return self.folder / f"order-{index}.zip"

    def mark_sent(self) -> None:
        (self.folder / _SENT).touch()

    @cached_property
    def packs(self) -> list[list[dict[str, Any]]]:
        """For each job, what `status` shows of each of its runs."""
        try:
            return json.loads((self.folder / _MANIFEST).read_bytes())
        except FileNotFoundError:  # Another command has just retired it.
            return []

    def log(self, job_id: str) -> Path:
        return self.folder / f"{job_id}_0_log.out"

    def begin(self, run_id: str) -> None:
        (self.folder / _BEGUN / run_id).touch()

    def begun(self) -> set[str]:
        return {path.name for path in (self.folder / _BEGUN).iterdir()}

    def end(self, run_id: str, error: str | None) -> None:
        """Note that a run needs no more of its job, so that a requeued job does not try it again."""
        _write(self.folder / _ENDED / run_id, anonymous(error or ""))

    def ended(self) -> set[str]:
        return {path.name for path in (self.folder / _ENDED).glob("[!.]*")}

    def error(self, run_id: str) -> str | None:
        return (self.folder / _ENDED / run_id).read_text(encoding="utf-8") or None

    def retire(self) -> None:
        """Keep only the logs, without the names of their nodes."""
        for log in self.folder.glob(self.log("*").name):
            with suppress(OSError):
                if not log.is_symlink() and _NODE.search(text := log.read_text(errors="replace")):
                    _write(log, _NODE.sub("<host>", text))
        for file in (*self.folder.glob(self.order_file("*").name), self.folder / _MANIFEST):
            file.unlink(missing_ok=True)


@dataclass(frozen=True)
class Berth:
    """A run's place in a job."""

    submission: Submission
    index: int
    listed: Mapping[str, Any]
    #: As the queue last showed it.
    job: queue.Job

    @property
    def key(self) -> tuple[str, int]:
        return self.submission.name, self.index


def berths(store: Path, *, tidy: bool = False) -> dict[str, Berth]:
    """Return, by id, the runs that a live job has yet to end. With `tidy`, retire the submissions that are over."""
    submissions = [Submission(file.parent) for file in sorted((store / JOBS_FOLDER).glob(f"*/{_MANIFEST}"))]
    if not submissions or not queue.has_slurm():  # The store may have been copied off its cluster.
        return {}
    # Looked for before the queue is asked, since another command may be about to call sbatch.
    sent = {each.name for each in submissions if (each.folder / _SENT).exists()}
    jobs = queue.jobs_named([each.name for each in submissions])
    alive = {key: job for key, job in jobs.items() if job.is_alive}
    busy = {name for name, _ in alive}
    found: dict[str, Berth] = {}
    for submission in submissions:
        if submission.name in busy:
            ended = submission.ended()
            for index, pack in enumerate(submission.packs):
                if job := alive.get((submission.name, index)):
                    open_rows = (row for row in pack if row["run_id"] not in ended)
                    found |= {row["run_id"]: Berth(submission, index, row, job) for row in open_rows}
        elif tidy and submission.name in sent:
            submission.retire()
    return found


def release_from_jobs(store: Path, runs: Sequence["Run"]) -> None:
    """Make runs ready to be trained outside any job, or raise InputError if a job has some of them."""
    if not (store / JOBS_FOLDER).exists():
        return
    held = berths(store)
    if taken := [held[run.run_id] for run in runs if run.run_id in held]:
        raise InputError(
            f"Slurm has jobs for {len(taken)} of these runs. Add --on slurm to wait for them, or cancel them first: "
            f"{cancelling(taken)}"
        )
    for run in runs:
        free(Slot.of(store, run.keys))


def cancelling(held: Iterable[Berth]) -> str:
    """Return the command that cancels these jobs, with the rest of their arrays."""
    return f"scancel {' '.join(sorted({berth.job.id.partition('_')[0] for berth in held}))}"


def occupy(slot: Slot, job: str | None) -> None:
    """Note which job is training a run right now, or that none is any more."""
    if job:
        slot.lock_file.parent.mkdir(exist_ok=True)
        _write(_occupant_file(slot), job)
    else:
        _occupant_file(slot).unlink(missing_ok=True)


def occupant(slot: Slot) -> str | None:
    try:
        return _occupant_file(slot).read_text()
    except FileNotFoundError:
        return None


def free(slot: Slot) -> None:
    """Take a run from a job that died while training it. The caller knows from the queue that no other job has it.

    A file server may keep a dead node's lock until that node is back, so the lock's file is replaced. Should the node
    be alive after all, its worker finds its claim gone.
    """
    if occupant(slot):
        slot.lock_file.unlink(missing_ok=True)
        occupy(slot, None)


def refresh(folder: Path) -> None:
    """Make NFS forget that it found a name missing in this folder, which it otherwise believes for up to a minute."""
    if folder.exists():
        os.scandir(folder).close()


def _occupant_file(slot: Slot) -> Path:
    return slot.lock_file.with_suffix(".job")


def _listed(run: "Run") -> dict[str, Any]:
    entry = run.entry
    described = {"entry_id": entry.entry_id, "label": entry.label, "mode": entry.spec["mode"]}
    return {**run.keys, **described, "budget": entry.spec["steps"]}


def _write(path: Path, text: str) -> None:
    with write.replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
