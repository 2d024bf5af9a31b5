"""The cores and memory that this process may use, within a container or a cluster's job too."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path, PurePosixPath

_GROUPS, _MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores() -> int:
    """Count the cores that this process may run on, up to its quota of processor time. Part of a core is none."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    quotas = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return max(1, min(counts + [quota // period for quota, period in quotas]))


def memory_limit() -> float:
    """Return the bytes that this process's control groups allow, or infinity."""
    limits = [*_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min((limit for (limit,) in limits), default=math.inf)


def how_many_fit(needs: Sequence[int], room: float, most: int) -> int:
    """Count how many fit, up to `most`, even if the neediest come together."""
    fitting = sum(total <= room for total in accumulate(sorted(needs, reverse=True)))
    return most if fitting == len(needs) else min(fitting, most)


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in these files for each group that sets a limit. One that sets none says "max" or -1."""
    for folder in _groups(controller):
        with suppress(OSError, ValueError):
            numbers = [int(word) for file in files for word in (folder / file).read_text().split()]
            if min(numbers) > 0:
                yield numbers


def _groups(controller: str) -> Iterator[Path]:
    """Yield this process's control groups and all above them. A container may see its own as the root."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = _GROUPS / controller if controllers else _GROUPS  # Version 2 has one tree for all controllers.
            group = PurePosixPath(path.lstrip("/"))
            yield from (root / each for each in (group, *group.parents))
