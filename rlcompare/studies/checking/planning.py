"""Planning each experiment on each library. One that cannot run is a result, with its reason, and not an error."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rlcompare.adapter.declaration import Library
from rlcompare.errors import InputError
from rlcompare.plan import Entry, EnvFacts, Plan
from rlcompare.plan.layers import Catalog
from rlcompare.registry import Registry, algorithms_of
from rlcompare.runner.memory import jobs_that_fit
from rlcompare.runner.planning import inspect_envs, plan_with
from rlcompare.runner.pool import Pool
from rlcompare.spec.cluster import Slurm
from rlcompare.spec.request import Request
from rlcompare.spec.study import Env, Evaluation, Layer, Study
from rlcompare.studies.checking.cases import Case
from rlcompare.studies.checking.suite import Experiment

_SMOKE_STEPS = 256
#: A smoke run takes these in place of anything larger, so that it makes a few updates in its few steps.
_SMOKE_LIMITS = {
    **{"n_envs": 2, "rollout_steps": 64, "worker_steps": 16, "batch_size": 16, "epochs": 1, "batch_episodes": 1},
    **{"buffer_size": 512, "learning_starts": 128, "gradient_steps": 1, "directions": 1, "top_directions": 1},
}
_SMOKE_EPISODE = 50


@dataclass
class Planner:
    pool: Pool
    registry: Registry
    #: The command's own `libraries`, `seeds` and `device`, which win over each experiment's where they are given.
    flags: Study
    smoke: bool
    #: Without it the runs train on this machine, whose memory must hold them.
    slurm: Slurm | None
    _tried: dict[str, EnvFacts | InputError] = field(default_factory=dict)

    def facts(self, env: Env) -> EnvFacts:
        """Try an environment, once for the whole suite."""
        if (key := env.model_dump_json()) not in self._tried:
            try:
                self._tried[key] = inspect_envs(self.pool, [env])[0]
            except InputError as error:
                self._tried[key] = error
        if isinstance(found := self._tried[key], InputError):
            raise found
        return found

    def libraries(
        self, allowed: Sequence[str], algorithms: Sequence[str], folder: Path = Path()
    ) -> dict[str, tuple[Library, bool]]:
        """Return the libraries to try, and whether each was named. "all" stands for those that have the algorithm."""
        names, allowed = self.flags.libraries, ["all" if name.lower() == "all" else name for name in allowed]
        if "libraries" not in self.flags.model_fields_set:
            names = [name if name == "all" else self.registry.find(name, folder).title for name in allowed]
        elif "all" not in allowed:
            meant = {library.name for library in self.registry.select(allowed, folder)}
            names = [title for title, library in self._selected(names).items() if library.name in meant]
        named = self._selected([name for name in names if name.lower() != "all"])
        return {
            title: (library, title in named)
            for title, library in self._selected(names).items()
            if title in named or algorithms_of(library).keys() & set(algorithms)
        }

    def plan(self, request: Request, library: str) -> Plan:
        given = {key: getattr(self.flags, key) for key in self.flags.model_fields_set}
        study = request.study.model_copy(update={**given, "libraries": [library]})
        return plan_with(
            self.pool, replace(request, study=study), inspect=lambda envs: [*map(self.facts, envs)], slurm=self.slurm
        )

    def ready(self, case: Case, plan: Plan, folder: Path = Path()) -> Case:
        """Give a case its runs. Raises InputError if a setting is unsupported, or memory is too small."""
        plan.require_supported()
        (entry,) = plan.entries
        if self.smoke:
            plan = self.plan(_shrunk(entry, folder), case.library or "")
            plan.require_supported()
            return replace(case, entry=plan.entries[0], seeds=plan.seeds[:1])
        if not self.slurm:
            jobs_that_fit(plan.runs, 1, is_chosen=True)
        return replace(case, entry=entry, seeds=plan.seeds)

    def cases(self, experiment: Experiment, strict: bool = True) -> list[Case]:
        """Plan an experiment in our own words. If `strict`, a fault that every library finds in it is bad input."""
        request, study = experiment.request, experiment.request.study
        algorithm = Catalog(self.registry, []).choice(study.algorithms[0], request).algorithm
        blank = Case(experiment.name, None, algorithm, study.envs[0].id, experiment.criteria)
        cases, faults, able = [], [], 0
        for title, (library, named) in self.libraries(study.libraries, [algorithm], request.folder).items():
            case, plan = replace(blank, library=title, required=named), None
            if algorithm not in algorithms_of(library):
                reason = library.refused.get(algorithm)
                cases.append(replace(case, obstacle=f"{title} has no {algorithm}{f': {reason}' if reason else ''}."))
                continue
            able += 1
            try:
                plan = self.plan(request, title)
                cases.append(self.ready(case, plan, request.folder))
            except InputError as error:
                cases.append(replace(case, obstacle=str(error).removeprefix(f"{request.source}: ")))
                faults += [cases[-1].obstacle] * (plan is None)
        if strict and faults and len(faults) == able:
            raise InputError(f"{request.source}: {faults[0]}")
        if cases or ("all" not in study.libraries and "libraries" in self.flags.model_fields_set):
            return cases
        return [replace(blank, obstacle=self.absence(algorithm))]

    def absence(self, algorithm: str) -> str:
        """Say why none of the libraries that "all" stands for has an algorithm."""
        for library in self.registry.libraries.values():
            if algorithm in algorithms_of(library):
                how = "joins only when named" if library.pins else "is not installed"
                return f"{algorithm} is in {library.name}, which {how}: --lib {library.name}."
        for library in self.registry.libraries.values():
            if reason := library.refused.get(algorithm):
                return f"no library has {algorithm}. For {library.name}, {reason.removesuffix('.')}."
        return f"no library has {algorithm}."

    def _selected(self, names: Sequence[str]) -> dict[str, Library]:
        return {library.title: library for library in self.registry.select(names)}


def _shrunk(entry: Entry, folder: Path) -> Request:
    """The entry's own networks and environment, for a moment."""
    spec: dict[str, Any] = dict(entry.spec)
    settings = {
        name: min(value, _SMOKE_LIMITS[name]) if name in _SMOKE_LIMITS and value else value
        for name, value in spec["settings"].items()
    }
    for name in settings.keys() & {"rollout_steps", "train_freq"}:
        settings[name] = _SMOKE_LIMITS["rollout_steps"] if name == "rollout_steps" else 16
    study = Study.parse({**spec, "settings": settings, "steps": _SMOKE_STEPS, "label": "smoke"}, "")
    evaluation = Evaluation(every=_SMOKE_STEPS, episodes=1, max_episode_steps=_SMOKE_EPISODE)
    return Request(study, Layer(evaluation=evaluation), "", folder)
