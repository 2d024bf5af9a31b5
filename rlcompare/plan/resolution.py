"""From layers of settings to one checked value for each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Setting
from rlcompare.errors import InputError, suggestion
from rlcompare.plan.layers import Sourced
from rlcompare.spec.settings import OTHER_NAMES, SHARED, settings_of
from rlcompare.spec.study import sentence
from rlcompare.spec.values import setting_value

#: Pairs such as ("actions", "Box"), as `EnvFacts.conditions` gives them.
Conditions = Collection[tuple[str, str | None]]
_OF_ENVIRONMENT = {"actions": "actions are", "observations": "observations are", "family": "the environment is"}


@dataclass(frozen=True)
class Written:
    """The settings of one library's algorithm as the layers give them, not yet checked."""

    algorithm: Algorithm
    declared: Mapping[str, Setting]
    #: The value that won, and the layer that it came from.
    given: Mapping[str, tuple[Any, Sourced]]

    @classmethod
    def collect(cls, library: str, algorithm: Algorithm, stack: Sequence[Sourced]) -> "Written":
        declared = settings_of(algorithm)
        given = {name: (value, sourced) for sourced in stack for name, value in sourced.layer.settings.items()}
        for name, (_, sourced) in given.items():
            if name not in declared:
                problem = f"{library} {algorithm.name} has no setting {name!r}. {_hint(name, declared)}"
                raise InputError(sentence(sourced.source, problem))
        return cls(algorithm, declared, given)

    def value(self, name: str, budget: int) -> Any:
        value, sourced = self.given.get(name, (self.declared[name].default, None))
        try:
            return setting_value(self.declared[name], value, budget)
        except ValueError as error:
            problem = sentence(sourced.source if sourced else "", f"{name} {error}")
            hint = " To run several values, list them under `grid` in a study." * isinstance(value, list)
            raise InputError(problem + hint) from None

    def resolve(self, budget: int, here: Conditions, in_study: Conditions = ()) -> dict[str, Any]:
        """Return the settings that count on an environment. One that the user gave to no effect is refused."""
        values = {name: self.value(name, budget) for name in self.declared}

        def counts(name: str, conditions: Conditions) -> bool:
            other, allowed = self.declared[name].when or ("", ())
            if other in _OF_ENVIRONMENT:
                return any((other, kind) in conditions for kind in allowed)
            return not other or (other in values and values[other] in allowed and counts(other, conditions))

        for name, (_, sourced) in self.given.items():
            if not (sourced.is_preset or counts(name, here) or counts(name, in_study)):
                other, allowed = self.declared[name].when or ("", ())
                needed = " or ".join(str(value).lower() if isinstance(value, bool) else str(value) for value in allowed)
                problem = f"{name} has no effect unless {_OF_ENVIRONMENT.get(other, f'{other} is')} {needed}"
                raise InputError(sentence(sourced.source, problem))
        resolved = {name: value for name, value in values.items() if counts(name, here)}
        return _consistent(resolved) if (self.algorithm.like or self.algorithm.name) in SHARED else resolved


def nearest_multiple(value: int, factor: int) -> int:
    return max(1, (value + factor // 2) // factor) * factor


def require_multiple(name: str, value: int, n_envs: int, factor: int | None = None) -> None:
    """Refuse a number of steps that the environments cannot take together. `factor` is what the offer must suit."""
    if value % n_envs:
        raise InputError(
            f"{name} counts steps over all {n_envs} training environments, so it must be a multiple of "
            f"n_envs={n_envs}, and {value} is not. The nearest is {nearest_multiple(value, factor or n_envs)}."
        )


def _consistent(settings: dict[str, Any]) -> dict[str, Any]:
    """Check the settings against each other, and write those that mean the same in one way."""
    n_envs = settings["n_envs"]
    if "rollout_steps" in settings:
        require_multiple("rollout_steps", settings["rollout_steps"], n_envs)
        if settings.get("batch_size"):
            settings["batch_size"] = min(settings["batch_size"], settings["rollout_steps"])
        if settings.get("normalize_advantage") and 1 in (settings["rollout_steps"], settings.get("batch_size")):
            raise InputError("normalize_advantage needs rollout_steps and batch_size of at least 2.")
    if settings.get("value_min", 0) >= settings.get("value_max", 1):
        raise InputError("value_min must be below value_max.")
    if {"train_freq", "gradient_steps", "buffer_size"} <= set(settings):
        if n_envs % settings["train_freq"] == 0:  # The environments step together, so these rounds fall due together.
            settings["gradient_steps"] *= n_envs // settings["train_freq"]
            settings["train_freq"] = n_envs
        require_multiple("train_freq", settings["train_freq"], n_envs)
        if settings["buffer_size"] < (least := n_envs * settings.get("n_step", 1)):
            raise InputError(f"buffer_size must be at least n_envs times n_step, which is {least}.")
    return settings


def _hint(name: str, declared: Mapping[str, Setting]) -> str:
    for ours in OTHER_NAMES.get(name, ()):
        if ours in declared:
            return f"Did you mean {ours!r}?"
    if owners := [algorithm for algorithm, settings in SHARED.items() if name in settings]:
        return (
            f"It belongs to {', '.join(owners)}. To give it to one algorithm of several, write "
            f"`algorithms: [{{algorithm: {owners[0]}, settings: {{{name}: ...}}}}, ...]` in a study."
        )
    return suggestion(name, declared)
