"""Whether the replay buffers of the runs that train at once fit in memory."""

from collections.abc import Sequence

import psutil

from rlcompare.errors import InputError
from rlcompare.plan import Entry, Run
from rlcompare.runner.machine import memory_limit

#: The rest is left to the libraries themselves and to the system.
_SHARE = 0.85
#: For a transition's action, reward and flags.
_OTHER_BYTES = 64


def jobs_that_fit(runs: Sequence[Run], jobs: int, is_chosen: bool, memory: int | None = None) -> int:
    """Return how many of the runs may train at once. Fewer than `jobs` is an error if the user chose that number.

    `memory` is in bytes, and is this machine's unless given.
    """
    room = _SHARE * (memory or total_memory())
    largest = sorted(runs, key=lambda run: replay_bytes(run.entry), reverse=True)[:jobs]
    needs = [replay_bytes(run.entry) for run in largest]
    if sum(needs) <= room:
        return jobs
    fitting = sum(sum(needs[: count + 1]) <= room for count in range(len(needs)))
    if fitting and not is_chosen:
        return fitting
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


def usable_memory() -> float:
    return _SHARE * total_memory()


def _transition_bytes(entry: Entry) -> int:
    return entry.algorithm.replay_copies * entry.env.observation_bytes + _OTHER_BYTES
