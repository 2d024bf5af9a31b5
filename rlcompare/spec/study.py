"""The shape of a study and of a preset. The values of settings are checked later, once the algorithm is known."""

import re
from collections import Counter
from collections.abc import Mapping
from numbers import Real
from os import PathLike, fspath
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from rlcompare.errors import InputError
from rlcompare.spec import values
from rlcompare.spec.cluster import Slurm
from rlcompare.spec.nesting import tuples_marked
from rlcompare.spec.sections import Count, Section
from rlcompare.spec.sections import sentence as sentence

MATCHED_MODE, DEFAULTS_MODE = MODES = ("matched", "defaults")
MOST_SEEDS = 100_000
MOST_AXES = 32


def listed(value: Any) -> list[Any]:
    """Read one item, a comma-separated text or a sequence as a list."""
    if isinstance(value, PathLike):
        return [fspath(value)]
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    if isinstance(value, list | tuple | range):
        return [fspath(item) if isinstance(item, PathLike) else item for item in value]
    return [value]


def alternatives(value: Any) -> list[Any]:
    """Read the values that one setting is to take in turn. Each may itself be a list."""
    if not isinstance(value, list | tuple | range) or not value:
        raise ValueError(f"must list its values in brackets, as in [0.9, 0.99], not {value!r}")
    for text, count in Counter(map(repr, value)).items():
        if count > 1:
            raise ValueError(f"lists {text} twice. A value that is a list needs brackets of its own: [[64, 64], [32]]")
    return list(value)


def _seeds(value: Any) -> list[int]:
    if isinstance(value, list | tuple | range):
        if not 1 <= len(value) <= MOST_SEEDS:
            raise ValueError(f"must list from 1 to {MOST_SEEDS} seeds")
        return list(dict.fromkeys(values.integer(seed, 0) for seed in value))
    return _seeds(range(values.integer(value, 1)))


def _device(value: Any) -> str:
    kind, colon, index = str(value).partition(":")
    kind = values.choice(kind, ("cpu", "cuda", "auto"))
    return f"{kind}:{values.integer(index, 0)}" if colon and kind == "cuda" else kind


def _label(value: Any) -> Any:
    if isinstance(value, str) and re.search(r"[\x00-\x1f\x7f]", value.strip()):
        raise ValueError(f"must be one line of plain text, not {value!r}")
    return str(value).strip() if isinstance(value, str | Real) else value


Flag = Annotated[bool, BeforeValidator(values.flag)]
Listed = BeforeValidator(listed)
Kwargs = Annotated[dict[str, JsonValue], BeforeValidator(tuples_marked)]


class Wrapper(Section):
    shorthand = "id"
    id: str
    kwargs: Kwargs = {}

    @classmethod
    def rearranged(cls, data: dict[str, Any]) -> dict[str, Any]:
        if len(data) == 1 and "id" not in data and "kwargs" not in data:  # {package.Class: {its: kwargs}}
            ((name, kwargs),) = data.items()
            return {"id": name, "kwargs": kwargs}
        return data


class Atari(Section):
    frame_skip: Count | None = None
    noop_max: Annotated[int, BeforeValidator(lambda value: values.integer(value, 0))] | None = None
    size: Count | None = None
    frame_stack: Count | None = None


def _atari(value: Any) -> Any:
    """True asks for the usual preprocessing, and false for none."""
    if not isinstance(value, Mapping):
        return Atari() if values.flag(value) else False
    try:
        return Atari.parse(value, "")
    except InputError as error:
        raise ValueError(f"is wrong: {error}") from None


def _chance(value: Any) -> float:
    if not 0 <= (chance := values.number(value)) <= 1:
        raise ValueError(f"must be from 0 to 1, not {value!r}")
    return chance


class Env(Section):
    shorthand = "id"
    id: str
    kwargs: Kwargs = {}
    wrappers: Annotated[list[Wrapper], Listed] = []
    max_episode_steps: Count | None = None
    atari: Annotated[Atari | bool, BeforeValidator(_atari)] | None = None
    #: Whether it can be opened only once, so that training and evaluation take turns.
    shared: Flag = False

    @classmethod
    def rearranged(cls, data: dict[str, Any]) -> dict[str, Any]:
        kwargs = data.get("kwargs")
        if isinstance(kwargs, Mapping) and "max_episode_steps" in kwargs:  # Where gymnasium.make takes it.
            rest = {key: value for key, value in kwargs.items() if key != "max_episode_steps"}
            return {**data, "max_episode_steps": kwargs["max_episode_steps"], "kwargs": rest}
        return data


class Evaluation(Section):
    every: Count | None = None
    episodes: Count | None = None
    #: In place of `episodes`.
    steps: Count | None = None
    sample_actions: Flag | None = None
    epsilon: Annotated[float, BeforeValidator(_chance)] | None = None
    max_episode_steps: Count | None = None
    env_kwargs: Kwargs | None = None

    @classmethod
    def rearranged(cls, data: dict[str, Any]) -> dict[str, Any]:
        if "episodes" in data and "steps" in data:
            raise ValueError("gives both episodes and steps: keep one")
        return data


class Layer(Section):
    """What a preset, a study and the flags can each say about training. Later layers win."""

    steps: Count | None = None
    evaluation: Evaluation = Field(default_factory=Evaluation)
    settings: dict[str, Any] = {}
    native: dict[str, dict[str, JsonValue]] = {}
    label: Annotated[str, BeforeValidator(_label)] | None = None

    @classmethod
    def rearranged(cls, data: dict[str, Any]) -> dict[str, Any]:
        if "time_limit" in data and isinstance(data.get("settings", {}), Mapping):
            data["settings"] = {"time_limit": data.pop("time_limit"), **data.get("settings", {})}
        return data


class Gridded(Layer):
    #: Several values for each of some settings. Every combination is run.
    grid: dict[str, Annotated[list[Any], BeforeValidator(alternatives)]] = {}

    @model_validator(mode="after")
    def _one_place_each(self) -> Self:
        if len(self.grid) > MOST_AXES:
            raise ValueError(f"has {len(self.grid):,} settings in its grid, and the limit is {MOST_AXES}")
        if both := sorted(self.grid.keys() & self.settings.keys()):
            raise ValueError(f"gives {both[0]} under both settings and grid: keep one")
        return self


def _variants(value: Any) -> Any:
    """They are a mapping by label, or a list in which each has its own."""
    if not isinstance(value, Mapping):
        return value
    bodies: dict[Any, Any] = {label: {} if body is None else body for label, body in value.items()}
    return [{"label": label, **body} if isinstance(body, Mapping) else body for label, body in bodies.items()]


class Varied(Gridded):
    #: Sets of values that are run in turn, each under its label.
    variants: Annotated[list[Gridded], BeforeValidator(_variants)] = []

    @model_validator(mode="after")
    def _told_apart(self) -> Self:
        for label, count in Counter(variant.label for variant in self.variants).items():
            if not label or count > 1:
                raise ValueError("must give each of its variants a label of its own")
        return self

    @property
    def varies(self) -> bool:
        return bool(self.grid or self.variants)


class Recipe(Varied):
    """An algorithm with values of its own."""

    shorthand = "algorithm"
    algorithm: str
    #: In a preset: the environments for which it applies without being named.
    default_for: Annotated[list[str], Listed] = []


class Item(Recipe):
    """One of a study's algorithms. A plain text names an algorithm, a preset or a file."""

    synonyms: ClassVar[dict[str, str]] = {"env": "envs", "environments": "envs"}
    #: In place of the study's.
    envs: Annotated[list[Env], Listed] = []


class Study(Varied):
    synonyms: ClassVar[dict[str, str]] = {
        "lib": "libraries",
        "library": "libraries",
        "algorithm": "algorithms",
        **Item.synonyms,
    }
    libraries: Annotated[list[str], Listed, Field(min_length=1)] = ["all"]
    algorithms: Annotated[list[Item], Listed] = []
    envs: Annotated[list[Env], Listed] = []
    seeds: Annotated[list[int], BeforeValidator(_seeds)] = [0]
    mode: Annotated[
        list[Annotated[str, BeforeValidator(lambda value: values.choice(value, MODES))]], Listed, Field(min_length=1)
    ] = [MATCHED_MODE]
    device: Annotated[str, BeforeValidator(_device)] = "cpu"
    #: A run, or a policy's file, to start from.
    init_from: Annotated[str, BeforeValidator(lambda v: fspath(v) if isinstance(v, PathLike) else v)] | None = None
    #: What each job asks for under `--on slurm`. Without that flag it has no effect.
    slurm: Slurm | None = None

    @classmethod
    def rearranged(cls, data: dict[str, Any]) -> dict[str, Any]:
        if "seed" in data:
            if "seeds" in data:
                raise ValueError("gives both seed and seeds: keep one")
            data["seeds"] = [data.pop("seed")]
        if isinstance(data.get("settings"), str) and "mode" not in data:  # As the flag --settings has it.
            data["mode"] = data.pop("settings")
        if data.get("mode") == "both":
            data["mode"] = MODES
        data.pop("default_for", None)  # So that a copy of a preset is a config like any other.
        return super().rearranged(data)

    def envs_of(self, item: Item) -> list[Env]:
        return item.envs or self.envs


def is_foreign(data: Any) -> bool:
    """Tell whether a config is in another tool's format: a mapping that has none of a study's keys."""
    return isinstance(data, Mapping) and bool(data) and not data.keys() & {*Study.model_fields, *Study.synonyms}
