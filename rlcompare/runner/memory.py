"""How many runs have room in memory at once."""

from collections.abc import Sequence

import psutil

from rlcompare.errors import InputError
from rlcompare.plan import Entry, Run
from rlcompare.runner.machine import how_many_fit, memory_limit

#: The rest is left to the libraries themselves and to the system.
_SHARE = 0.85
#: What a worker takes beside its replay and the pages that it shares with the server.
_WORKER_BYTES = 300 * 2**20


def jobs_that_fit(runs: Sequence[Run], jobs: int, is_chosen: bool, memory: int | None = None) -> int:
    """Return how many of the runs may train at once. `memory` is in bytes, and is this machine's unless given.

    Replay buffers that cannot fit are refused: one alone, or `jobs` of them if the user chose that number.
    """
    room = _SHARE * (memory or total_memory())
    largest = sorted(runs, key=lambda run: replay_bytes(run.entry), reverse=True)[:jobs]
    needs = [replay_bytes(run.entry) for run in largest]
    fitting = how_many_fit(needs, room, jobs)
    if is_chosen and fitting == jobs:
        return jobs
    if fitting and not is_chosen:
        return max(1, how_many_fit([_WORKER_BYTES + need for need in needs], room, jobs))
    entry = largest[0].entry
    size = int(room / (len(needs) if fitting else 1) / _transition_bytes(entry))
    together = f", and {len(needs)} runs at once need {sum(needs) / 1e9:.1f} GB" if fitting else ""
    raise InputError(
        f"The replay buffer of {entry.name} needs {needs[0] / 1e9:.1f} GB of memory{together}. There is room for "
        f"{room / 1e9:.1f} GB. Set buffer_size to at most {size}" + (f", or use --jobs {fitting}." if fitting else ".")
    )


def replay_bytes(entry: Entry) -> int:
    return min(entry.spec["settings"].get("buffer_size", 0), entry.spec["steps"]) * _transition_bytes(entry)


def total_memory() -> float:
    return min(psutil.virtual_memory().total, memory_limit())


def _transition_bytes(entry: Entry) -> int:
    algorithm = entry.algorithm
    return algorithm.replay_copies * entry.env.observation_bytes + algorithm.replay_overhead(entry.spec["settings"])
