"""Reading a suite: named experiments, each in rlcompare's words or in RLlib's."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rlcompare.errors import InputError, suggestion
from rlcompare.spec import values
from rlcompare.spec.files import read_config
from rlcompare.spec.preset_files import SHIPPED
from rlcompare.spec.request import Names, Request
from rlcompare.spec.study import Count, Layer, Section, Study, listed
from rlcompare.spec.zoo_files import with_zoo_changes
from rlcompare.studies.checking.cases import FINAL, RETURNS, Criteria

Number = Annotated[float, BeforeValidator(values.number)]
Seconds = Annotated[float, BeforeValidator(values.seconds)]


class _Pass(Section):
    min_return: Number | None = None
    measure: Annotated[str, BeforeValidator(lambda value: values.choice(value, RETURNS))] = FINAL
    min_steps: Count | None = None


class _Stop(Section):
    seconds: Seconds | None = None
    at_return: Number | None = None


class _Conditions(Section):
    pass_criteria: _Pass = Field(default_factory=_Pass)
    stop: _Stop = Field(default_factory=_Stop)


@dataclass(frozen=True)
class Experiment:
    """A study of one algorithm on one environment, and what it must achieve."""

    name: str
    request: Request
    criteria: Criteria


def suite_path(suite: str | PathLike[str]) -> Path:
    """A plain name that is no file is that of a shipped suite."""
    shipped = {path.stem: path for path in (SHIPPED.parent / "suites").iterdir()}
    path = Path(suite).expanduser()
    return path if path.is_file() else shipped.get(fspath(suite), path)


def read_suite(path: Path, only: Names | None) -> dict[str, Mapping[str, Any]]:
    """Return the chosen experiments as they are written, in the order of the file."""
    data = read_config(path)
    if not isinstance(data, Mapping) or not data:
        raise InputError(f"{path} must map the name of each experiment to its keys.")
    suite = {str(name): experiment for name, experiment in data.items()}
    for name, experiment in suite.items():
        if not isinstance(experiment, Mapping):
            raise InputError(
                f"{path}: {name} must be an experiment, with its keys indented under its name, not {experiment!r}."
            )
    if only is None:
        return suite
    chosen = [only] if isinstance(only, str) and only in suite else listed(only)
    for name in chosen or [""]:
        if name not in suite:
            raise InputError(f"{path} has no experiment {name!r}. {suggestion(name, suite)}")
    return {name: experiment for name, experiment in suite.items() if name in chosen}


def own_experiment(name: str, written: Mapping[str, Any], path: Path) -> Experiment:
    source = f"{path}, experiment {name}"
    conditions = _Conditions.parse({key: written.get(key) for key in _Conditions.model_fields}, source)
    passing, stop = conditions.pass_criteria, conditions.stop
    if passing.min_steps and not stop.seconds:
        raise InputError(f"{source}: min_steps counts the steps within a time limit. Add stop.seconds.")
    study = Study.parse({key: value for key, value in written.items() if key not in _Conditions.model_fields}, source)
    envs = [env for item in study.algorithms for env in study.envs_of(item)]
    if any(len(part) != 1 for part in (study.algorithms, envs, study.mode)):
        raise InputError(f"{source} must have one algorithm, one env and one mode. (RLlib's experiments have `run`.)")
    if study.varies or study.algorithms[0].varies:
        raise InputError(f"{source} cannot have a grid or variants. Write an experiment for each.")
    env = with_zoo_changes(envs[0], study.algorithms, path.parent)
    item = study.algorithms[0].model_copy(update={"envs": []})
    request = Request(study.model_copy(update={"algorithms": [item], "envs": [env]}), Layer(), source, path.parent)
    criteria = Criteria(
        least_return=passing.min_return,
        measure=passing.measure,
        least_steps=passing.min_steps,
        seconds=stop.seconds,
        stop_return=stop.at_return,
    )
    return Experiment(name, request, criteria)
