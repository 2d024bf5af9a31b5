"""A search space: the settings that are searched, and the values that each may take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from rlcompare.adapter.declaration import Setting
from rlcompare.errors import InputError, suggestion
from rlcompare.plan import Entry
from rlcompare.spec import values
from rlcompare.spec.files import read_config
from rlcompare.spec.sections import Section, sentence
from rlcompare.spec.settings import settings_of
from rlcompare.spec.study import Flag, alternatives
from rlcompare.studies.tuning.default_spaces import default_space

if TYPE_CHECKING:
    from optuna import Trial

Written = str | PathLike[str] | Mapping[str, Any]


class _Bounds(Section):
    low: Annotated[float, BeforeValidator(values.number)]
    high: Annotated[float, BeforeValidator(values.number)]
    log: Flag = False


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool
    is_whole: bool

    def draw(self, trial: "Trial", name: str) -> float:
        if self.is_whole:
            return trial.suggest_int(name, int(self.low), int(self.high), log=self.log)
        # Rounded, so that a preset reads well, and so that the last bits of a logarithm do not decide a run's id.
        rounded = float(f"{trial.suggest_float(name, self.low, self.high, log=self.log):.5g}")
        return min(max(rounded, self.low), self.high)

    @property
    def written(self) -> Any:
        kind = int if self.is_whole else float
        return {"low": kind(self.low), "high": kind(self.high), "log": self.log}


@dataclass(frozen=True)
class Options:
    written: list[Any]

    def draw(self, trial: "Trial", name: str) -> Any:
        """Optuna gets positions, since its choices cannot be lists. Those of numbers keep their order."""
        if all(type(value) in (int, float) for value in self.written):
            return sorted(self.written)[trial.suggest_int(name, 0, len(self.written) - 1)]
        return self.written[trial.suggest_categorical(name, range(len(self.written)))]


Space = Mapping[str, Range | Options]


def make_space(written: Written | None, keep: Sequence[str], entries: Sequence[Entry]) -> Space:
    """Check a space, or else the algorithm's default one, against every entry. The settings in `keep` are left out."""
    source = "The space"
    if written is None:
        data: Any = default_space(entries)
    elif isinstance(written, str | PathLike):
        source, data = fspath(written), read_config(Path(written).expanduser())
    else:
        data = written
    if not isinstance(data, Mapping):
        raise InputError(f"{source} must map each setting to a list of values, or to {{low: A, high: B}}.")
    data = {str(name): given for name, given in data.items()}
    for name in keep:
        if name not in data:
            raise InputError(f"--keep names {name!r}, which is not searched. {suggestion(name, data)}")
    if not (data := {name: given for name, given in data.items() if name not in keep}):
        raise InputError(f"There is no setting of {entries[0].algorithm.name} to search. List some with --space FILE.")
    space = {}
    for entry in entries:
        declared, who = settings_of(entry.algorithm), f"{entry.library.title} {entry.algorithm.name}"
        for name, given in data.items():
            if name not in declared:
                raise InputError(sentence(source, f"{who} has no setting {name!r}. {suggestion(name, declared)}"))
            if name not in entry.spec["settings"] and (when := declared[name].when) and when[0] not in data:
                raise InputError(sentence(source, f"{name} has no effect here, since it depends on {when[0]}"))
            try:
                space[name] = _dimension(declared[name], given, entry.spec["steps"])
            except ValueError as error:
                raise InputError(sentence(source, f"{name} {error}")) from None
    return space


def _dimension(setting: Setting, given: Any, budget: int) -> Range | Options:
    if not isinstance(given, Mapping):
        return Options([values.setting_value(setting, value, budget) for value in alternatives(given)])
    if setting.kind not in ("number", "integer", "schedule"):
        raise ValueError("is no number, so it takes a list of values and not a range")
    try:
        bounds = _Bounds.parse(given, "")
    except InputError as error:
        raise ValueError(f"is no range: {error}") from None
    low, high = (values.setting_value(setting, end, budget) for end in (bounds.low, bounds.high))
    if low >= high:
        raise ValueError(f"must have low below high, not {low:g} and {high:g}")
    if bounds.log and low <= 0:
        raise ValueError(f"must have low above 0 on a log scale, not {low:g}")
    return Range(low, high, bounds.log, setting.kind == "integer")
