"""What planning needs to know of an environment, found by trying it in a worker."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EnvFacts:
    #: With its version, if the user left that out.
    id: str
    #: The kind of action space, and the space as Gymnasium prints it.
    actions: str
    action_space: str
    #: Whether every action value has both bounds.
    bounded: bool
    mujoco: bool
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
    #: For each module of the user's own that it imported: its file, and the digest of that file.
    sources: dict[str, list[str]]
