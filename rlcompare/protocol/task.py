"""A run's environment as both training and evaluation see it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlcompare.errors import RunError
from rlcompare.protocol.instances import AnyInstance, Instance, Isolated
from rlcompare.protocol.preprocessing import ObservationFilter
from rlcompare.protocol.seeding import CONSTRUCTION, derived_seed
from rlcompare.protocol.spaces import Observations, actions_for, first_unusable


class Task:
    """Makes a run's instances, and holds the encodings and the normaliser that they share."""

    def __init__(self, job: Mapping[str, Any]) -> None:
        self._kind = Isolated if job["isolate"] else Instance
        self._spec, self._seed = job["env"], derived_seed(job["seed"], CONSTRUCTION)
        self._ignores_seeds = job["ignores_seeds"]
        self.training_instances = self.instances(range(job["settings"]["n_envs"]))
        observation_space, action_space = self.training_instances[0].spaces()
        self.observations = Observations(observation_space)
        self.actions = actions_for(action_space, job["settings"].get("rescale_actions", True))
        self.filter = ObservationFilter(self.observations.size, job["settings"])

    def instances(self, numbers: Sequence[int]) -> list[AnyInstance]:
        """Make new instances. If seeds do not tell episodes apart, instance n is moved on to the nth episode."""
        instances = [self._kind(self._spec, self._seed) for _ in numbers]
        for instance, number in zip(instances, numbers, strict=True):
            for _ in range(number if self._ignores_seeds else 0):
                instance.reset(self._seed)
        return instances


def require_finite(values: np.ndarray, what: str, rows: Sequence[Any], where: str) -> None:
    """Fail on a NaN or an infinity. `where` has a place for the name, from `rows`, of the row that holds it."""
    if (index := first_unusable(values)) is not None:
        value = "NaN" if np.isnan(values[index]) else f"{values[index]:g}"
        entry = f" at index {index[1]}" if len(index) > 1 else ""
        raise RunError(f"The {what} is {value}{entry} in {where.format(rows[index[0]])}.")
