"""The order in which runs start, how many train at once, and what is made ready for them."""

from collections import defaultdict
from collections.abc import Sequence

from rlcompare.plan import Entry, Run
from rlcompare.remote.placing import Placed
from rlcompare.runner.machine import how_many_fit

#: Orders of magnitude on one core, with small networks.
_START_SECONDS, _STEP_SECONDS, _UPDATE_SECONDS, _IMAGE_FACTOR = 2.0, 5e-4, 5e-3, 10
_SIMULATORS: dict[str | None, tuple[str, ...]] = {"Atari": ("ale_py", "cv2"), "MuJoCo": ("gymnasium.envs.mujoco",)}


def rough_seconds(entry: Entry) -> float:
    """Tell short runs from long ones. A wrong guess costs only time."""
    settings = entry.spec["settings"]
    updates = 0.0
    if "buffer_size" in settings or "dataset" in entry.inputs:
        updates = abs(settings.get("gradient_steps", 1)) / settings.get("train_freq", 1)
    step = (_STEP_SECONDS + updates * _UPDATE_SECONDS) * (_IMAGE_FACTOR if entry.env.images else 1)
    return _START_SECONDS + entry.spec["steps"] * step


def longest_first(runs: Sequence[Run]) -> list[Run]:
    """Start long runs first, so that none is left to end alone.

    The runs of one algorithm on one task count as equally long, whatever their libraries and settings. So they keep
    their order, which is seed by seed, and a change in the machine's load falls on all libraries alike.
    """
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    for entry in {run.entry.entry_id: run.entry for run in runs}.values():
        seconds[_contest(entry)] = max(seconds[_contest(entry)], rough_seconds(entry))
    return sorted(runs, key=lambda run: -seconds[_contest(run.entry)])


def jobs_for_cores(runs: Sequence[Run], cores: int) -> int:
    """Return how many of the runs may train at once, if each process that they start is to have a core."""
    return max(1, how_many_fit([_cores_needed(run.entry) for run in runs], cores, cores))


def jobs_with_spare_cores(runs: Sequence[Run], cores: int) -> int:
    """Return how many of the runs may train at once, if an agent's child is to have a core beside its worker's."""
    return how_many_fit([max(_cores_needed(run.entry), 1 + _has_child(run.entry)) for run in runs], cores, cores)


def children_beside_workers(runs: Sequence[Run]) -> list[Run]:
    """Return the runs of the tasks that have both an agent in a child process and one in a worker."""
    kinds = {(run.entry.task_id, _has_child(run.entry)) for run in runs}
    return [run for run in runs if (run.entry.task_id, not _has_child(run.entry)) in kinds]


def environment_modules(runs: Sequence[Run]) -> list[str]:
    """Return the simulators that the server should import once for all workers.

    None if any run has code of the user's own, which may set a variable such as MUJOCO_GL before it imports one.
    """
    entries = {run.entry.entry_id: run.entry for run in runs}.values()
    if any(":" in entry.env.id or entry.spec["envs"][0]["wrappers"] for entry in entries):
        return []
    return sorted({module for entry in entries for module in _SIMULATORS.get(entry.env.family, ())})


def _contest(entry: Entry) -> tuple[str, str]:
    return entry.task_id, entry.algorithm.name


def _has_child(entry: Entry) -> bool:
    return isinstance(entry.library, Placed)


def _cores_needed(entry: Entry) -> int:
    """A run waits while its processes work, be they environments or the learners that `worker_steps` is for."""
    settings = entry.spec["settings"]
    return settings["n_envs"] if settings["subprocess_envs"] or "worker_steps" in settings else 1
