"""Joining a study file and the flags, or the arguments of a Python call, into one request."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from rlcompare.errors import InputError
from rlcompare.spec.files import parse_yaml, read_config
from rlcompare.spec.nesting import merged, nested
from rlcompare.spec.preset_files import is_config_path
from rlcompare.spec.study import Env, Layer, Study, is_foreign, listed
from rlcompare.spec.zoo_files import with_zoo_changes

#: One name, several with commas between, or a sequence of them.
Names = str | Sequence[str]
Algorithms = str | PathLike[str] | Mapping[str, Any] | Sequence[Any]
Envs = str | Mapping[str, Any] | Sequence[Any]

#: Keys of `--set` that lead into a section of the study. Any other key is a setting.
_SECTIONS = ("env", "evaluation", "native", "settings", "steps")


@dataclass(frozen=True)
class Request:
    #: What to run, with the flags' choices in place, and the file's own layer of values.
    study: Study
    #: The layer that wins over all others.
    flags: Layer
    #: The study's file, which errors name; empty if there is none.
    source: str
    #: Where the configs that the study names are looked for.
    folder: Path


def assignments(texts: Iterable[str]) -> dict[str, Any]:
    """Read the texts of `--set key=value`. A value is YAML."""
    result = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals or not key.strip() or not value.strip():
            raise InputError(f"--set takes key=value, as in --set gamma=0.98, not {text!r}.")
        result[key.strip()] = parse_yaml(value, f"--set {text}")
    return result


def make_request(
    algorithm: Algorithms, env: Envs | None, settings: Mapping[str, Any] | None = None, **flags: Any
) -> Request:
    """Validate what was asked for.

    `algorithm` is a whole study if it is a mapping or the path of one config. `settings` holds the keys of `--set`,
    and `flags` the study's own keys, with None for those not given.
    """
    study, source, folder = Study(), "", Path()
    names = listed(algorithm)
    if isinstance(algorithm, Mapping):
        study = Study.parse(algorithm, "The study")
    elif len(names) == 1 and _is_study(names[0]):
        path = Path(names[0]).expanduser()
        study, source, folder = Study.parse(read_config(path), names[0]), names[0], path.parent
    else:
        flags["algorithms"] = algorithm

    if not isinstance(settings, Mapping | None):
        raise InputError(f"settings must be a mapping of names to values, not {settings!r}. Did you mean mode=?")
    sections = nested({_path(key): value for key, value in (settings or {}).items()})
    env_changes = sections.pop("env", {})
    given = Study.parse(merged(_given({**flags, "envs": env}), sections), "")
    chosen = {name: getattr(given, name) for name in given.model_fields_set - set(Layer.model_fields)}
    study = study.model_copy(update=chosen)
    homeless = [item.algorithm for item in study.algorithms if not study.envs_of(item)]
    if homeless or not study.algorithms:
        missing = f"environment for {homeless[0]}" if homeless else "algorithm"
        where = f"{source} names no {missing}" if source else f"No {missing} is named"
        raise InputError(f"{where}. Give ALGO and ENV, as in `ppo CartPole-v1`, or a study with algorithms and envs.")
    if not isinstance(env_changes, Mapping):
        raise InputError("--set env takes a key of the environment, as in env.kwargs.size=8.")

    def changed(envs: list[Env]) -> list[Env]:
        envs = [Env.parse(merged(each.model_dump(), env_changes), "--set env") for each in envs]
        return [with_zoo_changes(each, study.algorithms, folder) for each in envs]

    items = [item.model_copy(update={"envs": [] if given.envs else changed(item.envs)}) for item in study.algorithms]
    return Request(study.model_copy(update={"algorithms": items, "envs": changed(study.envs)}), given, source, folder)


def _is_study(name: Any) -> bool:
    return isinstance(name, str) and is_config_path(name) and not is_foreign(read_config(Path(name).expanduser()))


def _path(key: str) -> str:
    if key == "max_episode_steps":
        return f"env.{key}"
    return key if key.partition(".")[0] in _SECTIONS else f"settings.{key}"


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if value is not None}
