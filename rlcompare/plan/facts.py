"""What planning needs to know of an environment, found by trying it in a worker."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from rlcompare.dependencies.records import Dependencies


@dataclass(frozen=True)
class EnvFacts:
    #: With its version, if the user left that out.
    id: str
    #: The kind of action space, and the space as Gymnasium prints it.
    actions: str
    action_space: str
    #: Whether every action value has both bounds.
    bounded: bool
    #: How many values an observation has beside its images, and the shape of each image.
    values: int
    images: Sequence[Sequence[int]]
    #: Whether it has goals and `compute_reward`, and whether it masks actions.
    has_goals: bool
    has_masks: bool
    #: "Atari", "MuJoCo", "PyBullet", "Box2D" or "Robotics", if it is one of those.
    family: str | None
    #: The preprocessing of an Atari game.
    atari: dict[str, int] | None
    #: The user's limit, or else the registered one. It applies beneath the wrappers.
    max_episode_steps: int | None
    #: Whether its instances disturb each other unless each has a process of its own.
    isolate: bool
    #: Whether one seed gives one episode.
    repeats: bool
    #: Whether its episodes follow one another in a fixed order, whatever their seeds.
    ignores_seeds: bool
    #: Of the installed packages that it imported.
    versions: dict[str, str]
    #: For Gymnasium's and ALE's own, which no user edits: the digest of each module of ALE's.
    sources: dict[str, str]
    #: For any other: what it read in its trials, and the packages that hold it and its wrappers.
    dependencies: Dependencies | None
    packages: Sequence[str]
    #: Whether these facts are from an earlier command's trials.
    is_recalled: bool = False

    @classmethod
    def parse(cls, data: Mapping[str, Any]) -> Self:
        read = data["dependencies"] and Dependencies.parse(data["dependencies"]).new_edition()
        return cls(**{**data, "dependencies": read})

    @property
    def observation_bytes(self) -> int:
        return 4 * self.values + sum(map(math.prod, self.images))

    @property
    def conditions(self) -> set[tuple[str, str | None]]:
        """What a setting's `when` can ask of an environment, as far as it holds."""
        kinds = {"Vector": self.values, "Image": self.images}
        return {("actions", self.actions), ("family", self.family), *(("observations", k) for k in kinds if kinds[k])}
