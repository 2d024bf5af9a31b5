"""A plan's entries and runs, and the ids that key them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Library
from rlcompare.dependencies.records import Dependencies, Scope, digest, subject_of
from rlcompare.errors import InputError
from rlcompare.plan.facts import EnvFacts
from rlcompare.plan.identity import counted_settings
from rlcompare.plan.inputs import Input
from rlcompare.plan.translation import Translation
from rlcompare.remote.placing import home_of

#: Raise it with any change to the protocol that changes results: stored runs are then no longer reused or ranked.
PROTOCOL_REVISION = 1

_UNREPEATABLE = "The environment draws random numbers that no seed reaches, so runs and episodes do not repeat."
_IN_ORDER = (
    "The environment's episodes come in a fixed order, whatever the seed. Evaluation plays the first of them, which "
    "training sees too. Draw them with self.np_random to keep the two apart."
)
_OFFLINE = "It learns from a dataset, so its steps are updates."
_WARM = "It started from a saved policy, whose training is not in its budget."


@dataclass(frozen=True)
class Entry:
    """One library's algorithm on one environment under one spec: runs that differ by seed alone."""

    library: Library
    algorithm: Algorithm
    env: EnvFacts
    #: A study with every value resolved, and no seed.
    spec: Mapping[str, Any]
    translation: Translation
    #: Under `--settings defaults`, where the values come from.
    source: str | None
    #: Of all packages that decide the result.
    versions: Mapping[str, str]
    label: str | None
    #: Its "dataset", and the policy that it takes as "init_from", if any.
    inputs: Mapping[str, Input] = field(default_factory=dict)
    #: The code of a plugin that is not rlcompare's own or of a library that is not installed, and its packages.
    code: Dependencies | None = None
    packages: tuple[str, ...] = ()
    #: If its evaluation interval is the default rounded to suit `n_envs`, the default.
    unrounded_interval: int | None = None

    @property
    def name(self) -> str:
        marks = [mark for mark in (self.label, self.source and self.spec["mode"]) if mark]
        return f"{self.library.title} {self.algorithm.name} {self.env.id}" + "".join(f" ({mark})" for mark in marks)

    @cached_property
    def dependencies(self) -> dict[Scope, Dependencies]:
        records = {Scope.ENVIRONMENT: self.env.dependencies, Scope.AGENT: self.code}
        return {scope: replace(each, subject=subject_of(scope, self.spec)) for scope, each in records.items() if each}

    @cached_property
    def task_id(self) -> str:
        task = [self.spec[key] for key in ("envs", "steps", "evaluation")]
        data = [self.inputs["dataset"].digest] if "dataset" in self.inputs else []
        edition = self.env.dependencies.edition if self.env.dependencies else self.env.sources
        return digest(PROTOCOL_REVISION, task, self.env.versions, edition, *data)

    @cached_property
    def entry_id(self) -> str:
        settings, native = counted_settings(self.algorithm, self.spec, self.translation)
        # A file counts by its content, wherever it lies.
        settings = {name: value for name, value in settings.items() if name not in self.inputs}
        contents = {name: each.digest for name, each in self.inputs.items()}
        spec = {**self.spec, "settings": settings, "device": self.device_kind, **contents}
        spec["libraries"] = [self.library.name]  # So does a library count by its versions and source.
        edition = [self.code.edition] if self.code else []
        return digest(self.task_id, spec, native, self.library.revision, self.versions, *edition)

    @cached_property
    def ranked_as(self) -> dict[str, str] | None:
        """The ids that it would have with an unrounded interval. Entries with every `n_envs` meet under those."""
        if not self.unrounded_interval:
            return None
        evaluation = {**self.spec["evaluation"], "every": self.unrounded_interval}
        unrounded = replace(self, spec={**self.spec, "evaluation": evaluation})
        return {"task_id": unrounded.task_id, "entry_id": unrounded.entry_id}

    @property
    def device_kind(self) -> str:
        return self.spec["device"].partition(":")[0]

    @property
    def caveats(self) -> list[str]:
        holding = {_UNREPEATABLE: not self.env.repeats, _IN_ORDER: self.env.ignores_seeds}
        holding |= {_OFFLINE: "dataset" in self.inputs, _WARM: "init_from" in self.inputs}
        return [*self.translation.caveats, *(caveat for caveat, holds in holding.items() if holds)]

    @property
    def explanation(self) -> dict[str, Any]:
        return {
            "rows": [asdict(row) for row in self.translation.rows],
            "differences": list(self.algorithm.differences),
            "driver": self.algorithm.driver,
            "exceptions": dict(self.algorithm.exceptions),
            "source": self.source,
        }

    def run(self, seed: int) -> "Run":
        return Run(self, seed)


@dataclass(frozen=True)
class Run:
    entry: Entry
    seed: int

    @cached_property
    def run_id(self) -> str:
        return digest(self.entry.entry_id, self.seed)

    @property
    def name(self) -> str:
        return f"{self.entry.name} seed {self.seed}"

    @property
    def keys(self) -> dict[str, Any]:
        entry = self.entry
        return {
            "run_id": self.run_id,
            "library": entry.library.name,
            "algorithm": entry.algorithm.name,
            "env": entry.env.id,
            "seed": self.seed,
        }

    @property
    def job(self) -> dict[str, Any]:
        """All that training needs, as plain JSON."""
        entry = self.entry
        return {
            "builder": entry.algorithm.builder,
            "home": home_of(entry.library),
            "native": entry.translation.native,
            "env": entry.spec["envs"][0],
            "needs": entry.algorithm.needs,
            "resumable": entry.algorithm.resumable,
            "inputs": {name: each.path for name, each in entry.inputs.items()},
            "isolate": entry.env.isolate,
            "repeats": entry.env.repeats,
            "ignores_seeds": entry.env.ignores_seeds,
            "seed": self.seed,
            **{key: entry.spec[key] for key in ("steps", "evaluation", "settings", "device")},
        }


@dataclass(frozen=True)
class Plan:
    entries: tuple[Entry, ...]
    seeds: tuple[int, ...]
    #: What was left out or is amiss, for the user to read.
    notices: tuple[str, ...] = ()

    @property
    def runs(self) -> list[Run]:
        """Seed by seed, so that a change in the machine's load falls on all entries alike."""
        return [entry.run(seed) for seed in self.seeds for entry in self.entries]

    def require_supported(self) -> None:
        for entry in self.entries:
            for row in entry.translation.unsupported:
                raise InputError(
                    f"{entry.library.title} {entry.algorithm.name} cannot run with "
                    f"{row.setting}={json.dumps(row.value)}: {row.reason}. "
                    "Change the setting or leave the library out; `rlcompare explain` shows each one."
                )
