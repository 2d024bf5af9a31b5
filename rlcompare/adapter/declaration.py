"""What a plugin declares. It is all frozen data, read without importing the library."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pluggy

from rlcompare.adapter.mapping import Rule, Settings

hookimpl = pluggy.HookimplMarker("rlcompare")

ACTION_KINDS = ("Box", "Discrete", "MultiDiscrete", "MultiBinary")
OBSERVATION_KINDS = ("Vector", "Image")
NEEDS = ("masks", "dataset")


@dataclass(frozen=True)
class Setting:
    """One setting of an algorithm: its default and the values that it takes."""

    default: Any
    help: str
    kind: Literal["number", "integer", "flag", "choice", "sizes", "convolutions", "schedule", "text"] = "number"
    above: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    choices: tuple[str, ...] = ()
    #: Whether `null` is a value too.
    optional: bool = False
    #: The values that ask nothing of a library, so that one which does not map the setting can still run.
    neutral: tuple[Any, ...] = (None,)
    #: Another setting, and those of its values under which this one counts. In place of a setting it may name
    #: "actions" or "observations", with kinds of space, or "family", with "Atari".
    when: tuple[str, tuple[Any, ...]] | None = None
    #: A value that must change training, for `probe`. By default it tries a nearby one.
    probe_value: Any = None


@dataclass(frozen=True)
class Published:
    """How a library's own docs set an algorithm up: what `--settings defaults` runs."""

    #: Where the values come from; `explain` cites it.
    source: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: What no setting expresses, by native name.
    native: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Algorithm:
    """One algorithm of one library."""

    name: str
    #: "module:name" of a callable that takes a `Setup` and returns an `Agent`.
    builder: str
    #: The kinds of action space that it handles: "Box", "Discrete", "MultiDiscrete", "MultiBinary".
    actions: tuple[str, ...]
    #: For each setting, how it reaches the library. One that is left out is refused unless its value is neutral.
    mapping: Mapping[str, Rule]
    #: Native values that no setting moves.
    fixed: Mapping[str, Any] = field(default_factory=dict)
    #: Settings of its own, beside those that the algorithm's name shares with other libraries.
    settings: Mapping[str, Setting] = field(default_factory=dict)
    #: The shared algorithm whose settings it takes, if that is not its own name.
    like: str | None = None
    #: With `like`: its own defaults for some of those settings, and the ones that it does not have.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    #: The kinds of observation that it handles. A Dict or a Tuple is an "Image" if it holds one, else a "Vector".
    observations: tuple[str, ...] = ("Vector",)
    #: What it cannot do without: "masks" from the environment, or a "dataset", which the core adds as a setting.
    needs: tuple[str, ...] = ()
    #: Whether its agents can be pickled, and call `Environments.safe_point`. If not, a broken run starts again.
    resumable: bool = False
    #: If it cannot use a GPU, the reason.
    cpu_only: str | None = None
    #: How many times replay holds the observation of each of `buffer_size` transitions, for the check on memory.
    replay_copies: int = 2
    #: From the settings to the bytes that it holds for each of them beside that.
    replay_overhead: Callable[[Settings], int] = lambda _: 64
    #: By kind of environment: a kind of action space, "Atari", or "MuJoCo", which falls back on "Box".
    published: Mapping[str, Published] = field(default_factory=dict)
    #: Sentences on how it differs from the same algorithm elsewhere, whatever the settings.
    differences: tuple[str, ...] = ()
    #: If the adapter's loop stands in for the library's own trainer, a sentence on why. It is shown beside the times.
    driver: str | None = None
    #: The checks of `probe` that it cannot pass by its nature, each with the reason.
    exceptions: Mapping[str, str] = field(default_factory=dict)
    #: Settings that make it learn `probe`'s tiny tasks, where the kit's own do not.
    probe_settings: Mapping[str, Any] = field(default_factory=dict)
    #: The same for the kit's briefest runs, of 128 steps, if those would make no update. Both may give "steps".
    probe_brief: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Pins:
    """What a Python environment of a library's own is made from.

    Exact versions are part of the run id. The library's distributions must have one, and NumPy too unless it is shared.
    """

    requirements: tuple[str, ...]
    #: Such as "3.7". By default it is the interpreter that rlcompare runs on, which `shared` needs.
    python: str | None = None
    #: Distributions that are linked from the main environment, such as torch: the same build, and no download.
    shared: tuple[str, ...] = ()
    #: Requirements that are installed without their dependencies.
    alone: tuple[str, ...] = ()
    #: Constraints on the tools that build a package which has no wheel.
    build: tuple[str, ...] = ()


@dataclass(frozen=True)
class ConfigFiles:
    """How a library's own config files work as `ALGO`: as native values, in that library alone."""

    #: From a file's data to its native values and its budget, if it has one; None if the file is not this library's.
    #: It raises `InputError` for what it cannot run, by name.
    read: Callable[[Mapping[str, Any]], tuple[dict[str, Any], int | None] | None]
    #: What runs them. Since it is nothing without a file, it is neither listed nor probed.
    algorithm: Algorithm


@dataclass(frozen=True)
class Library:
    """A library and its algorithms: what the hook `rlcompare_libraries` returns a list of."""

    name: str
    #: The distributions that must be installed. The first one's version is the library's.
    distributions: tuple[str, ...]
    algorithms: tuple[Algorithm, ...]
    #: Raise it with any change to the adapter that changes results: stored runs are then no longer reused.
    revision: int = 1
    #: The command that installs the library, if it is not plain `pip install` of the distributions.
    install: str | None = None
    #: Native names that a user may not pass because they would bend the protocol, each with the reason.
    reserved: Mapping[str, str] = field(default_factory=dict)
    #: Algorithms that the library has and that cannot run here, each with the reason.
    refused: Mapping[str, str] = field(default_factory=dict)
    #: A folder of presets, in the format of the shipped ones.
    presets: Path | None = None
    #: For a library that lives in an environment of its own. It then joins a study only when it is named.
    pins: Pins | None = None
    #: The versions of the first distribution that the adapter works with, such as ">=2.3,<3": `--lib NAME==VERSION`.
    versions: str | None = None
    #: Returns the library as one of those versions, such as (2, 3, 2), has it: its algorithms, mappings and pins.
    release: Callable[[tuple[int, ...]], "Library"] | None = None
    #: What a checkout of it holds, if the packages are not named after the distributions.
    packages: tuple[str, ...] = ()
    config_files: ConfigFiles | None = None

    @property
    def title(self) -> str:
        """The name with which `--lib` finds it again, including any version or path."""
        return self.name
