"""Which runs share a job, and what that job needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rlcompare.errors import InputError
from rlcompare.plan import Run
from rlcompare.runner.memory import jobs_that_fit, replay_bytes
from rlcompare.runner.scheduling import longest_first, rough_seconds
from rlcompare.spec.cluster import Slurm

#: What a job and each of its workers are allowed for the libraries themselves, beside the replay buffers.
_JOB_BYTES = _WORKER_BYTES = 2**30
#: Of a job's memory, what the libraries are sure to take.
_LEAST_OVERHEAD_BYTES = 2**29
_BUFFER_MARGIN = 1.2


@dataclass(frozen=True)
class Needs:
    """Jobs with equal needs can go into one array."""

    workers: int
    #: In MiB.
    memory: int
    gpus: str | None


@dataclass(frozen=True)
class Pack:
    runs: Sequence[Run]
    needs: Needs


def workers_that_fit(runs: Sequence[Run], slurm: Slurm, chosen: int | None) -> int:
    """Return how many runs each job trains at once: `chosen`, or as many as its cores and its memory allow."""
    if chosen and chosen > slurm.cpus:
        raise InputError(
            f"On Slurm, --jobs is how many runs each job trains at once, and {chosen} is more than its cpus, "
            f"{slurm.cpus}. Add --slurm cpus={chosen}. To limit the number of jobs, use --slurm max_jobs={chosen}."
        )
    if not slurm.memory:
        return chosen or slurm.cpus
    try:
        return jobs_that_fit(runs, chosen or slurm.cpus, bool(chosen), slurm.memory * 2**20 - _LEAST_OVERHEAD_BYTES)
    except InputError as error:
        raise InputError(f"{error} Or give each job more than {slurm.memory}M with --slurm memory=.") from None


def packed(runs: Sequence[Run], slurm: Slurm, workers: int) -> list[Pack]:
    """Put long runs first. Rivals stay side by side, so that nodes favour no library."""
    seconds = min(slurm.pack, (slurm.time or math.inf) / 2)
    runs = sorted(longest_first(runs), key=lambda run: run.entry.device_kind == "cpu")
    # An environment that can be opened only once must not be opened by two jobs either.
    shared = [run for run in runs if _is_shared(run)]
    groups: list[list[Run]] = []
    loads: list[float] = []
    for run in (run for run in runs if not _is_shared(run)):
        fits = groups and (not min(loads) or min(loads) + rough_seconds(run.entry) <= seconds)
        if not fits or run.entry.device_kind != groups[-1][0].entry.device_kind:
            groups.append([])
            loads = [0.0] * workers
        groups[-1].append(run)
        loads[loads.index(min(loads))] += rough_seconds(run.entry)
    if shared and slurm.max_jobs == 1:
        shared, groups = runs, []
    count = min(len(groups), slurm.max_jobs - bool(shared))
    groups = [[run for group in groups[start::count] for run in group] for start in range(count)]
    packs = [Pack(group, _needs(group, slurm, workers)) for group in groups]
    return [Pack(shared, _needs(shared, slurm, 1)), *packs] if shared else packs


def _is_shared(run: Run) -> bool:
    return bool(run.entry.spec["envs"][0].get("shared"))


def _needs(runs: Sequence[Run], slurm: Slurm, workers: int) -> Needs:
    buffers = sorted((replay_bytes(run.entry) for run in runs), reverse=True)[:workers]
    gigabytes = round((_JOB_BYTES + workers * _WORKER_BYTES + _BUFFER_MARGIN * sum(buffers)) / 2**30)
    has_cuda = any(run.entry.device_kind != "cpu" for run in runs)
    return Needs(workers, slurm.memory or gigabytes * 2**10, slurm.gpus or ("1" if has_cuda else None))
