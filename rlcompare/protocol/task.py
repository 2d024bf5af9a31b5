"""A run's environment as both training and evaluation see it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from rlcompare.errors import RunError
from rlcompare.protocol.actions import actions_for, checked_masks
from rlcompare.protocol.instances import Instance
from rlcompare.protocol.observations import Observations, Rows
from rlcompare.protocol.preprocessing import ObservationFilter
from rlcompare.protocol.seeding import CONSTRUCTION, derived_seed
from rlcompare.protocol.stepping import AnyInstance, Isolated, call, opened, together
from rlcompare.spec.nesting import merged

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Coding:
    """All that stands between an environment's spaces and an agent's."""

    def __init__(self, observation_space: Space[Any], action_space: Space[Any], settings: Mapping[str, Any]) -> None:
        self.observations = Observations(observation_space)
        self.actions = actions_for(action_space, settings.get("rescale_actions", True))
        self.filter = ObservationFilter(self.observations.layout.values, settings)

    def seen(self, rows: Rows) -> np.ndarray:
        """Return observations as the agent gets them, in a new array."""
        return self.observations.packed(self.filter(rows.values), rows.pixels)


class Task(Coding):
    """Makes a run's instances, which share one coding."""

    def __init__(self, job: Mapping[str, Any]) -> None:
        self._kind = Isolated if job["isolate"] or job["settings"]["subprocess_envs"] else Instance
        self._seed, self._ignores_seeds = derived_seed(job["seed"], CONSTRUCTION), job["ignores_seeds"]
        #: Whether evaluation borrows the one training instance.
        self.is_shared = bool(job["env"].get("shared"))
        self.uses_masks = "masks" in job["needs"]
        self._evaluated = evaluation_env(job)
        self.training_instances = self._instances(job["env"], range(job["settings"]["n_envs"]))
        observation_space, action_space = call(self.training_instances[0], "spaces")
        super().__init__(observation_space, action_space, job["settings"])

    def evaluation_instances(self, numbers: Sequence[int]) -> list[AnyInstance]:
        return self.training_instances if self.is_shared else self._instances(self._evaluated, numbers)

    def masks(self, instances: Sequence[AnyInstance]) -> np.ndarray:
        return checked_masks(list(together(instances, "action_mask")), self.actions)

    def require_fit(self, observation_space: Space[Any], action_space: Space[Any], what: str) -> None:
        """Refuse spaces that this task's agent could not act in."""
        if Observations(observation_space).layout != self.observations.layout:
            raise RunError(f"{what} has the observations {observation_space}, not {self.observations.own}.")
        if action_space != self.actions.own:
            raise RunError(f"{what} has the actions {action_space}, not {self.actions.own}.")

    def _instances(self, spec: Mapping[str, Any], numbers: Sequence[int]) -> list[AnyInstance]:
        """Make new instances. If seeds do not tell episodes apart, instance n is moved on to the nth episode."""
        instances = [opened(self._kind, spec, self._seed) for _ in numbers]
        for instance, number in zip(instances, numbers, strict=True):
            for _ in range(number if self._ignores_seeds else 0):
                call(instance, "reset", self._seed)
        return instances


def evaluation_env(job: Mapping[str, Any]) -> dict[str, Any]:
    rules, env = job["evaluation"], job["env"]
    limit = rules.get("max_episode_steps") or env["max_episode_steps"]
    return {**env, "kwargs": merged(env["kwargs"], rules.get("env_kwargs", {})), "max_episode_steps": limit}


def is_finite(values: np.ndarray) -> bool:
    """Tell whether no value is NaN, or infinite as a float32."""
    # This runs twice in every step. The sum of squares takes a third of the time, and nearly always settles it.
    return float(np.vdot(values, values)) <= _FLOAT32_MAX or bool(np.abs(values).max() <= _FLOAT32_MAX)


def require_finite(values: np.ndarray, what: str, rows: Sequence[Any], where: str) -> None:
    """Fail on a NaN or an infinity. `where` has a place for the name, from `rows`, of the row that holds it."""
    if not is_finite(values):
        index = tuple(int(index) for index in np.argwhere(~(np.abs(values) <= _FLOAT32_MAX))[0])
        value = "NaN" if np.isnan(values[index]) else f"{values[index]:g}"
        entry = f" at index {index[1]}" if len(index) > 1 else ""
        raise RunError(f"The {what} is {value}{entry} in {where.format(rows[index[0]])}.")
