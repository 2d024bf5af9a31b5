"""Crossing libraries, algorithms, environments and modes into checked entries."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Library, Published
from rlcompare.dependencies.digests import any_is_a_file
from rlcompare.dependencies.plugins import is_editable, plugin_dependencies
from rlcompare.dependencies.records import Dependencies
from rlcompare.errors import InputError
from rlcompare.plan import grids, inputs
from rlcompare.plan.devices import pays_on_a_gpu
from rlcompare.plan.entries import Entry, Plan
from rlcompare.plan.facts import EnvFacts
from rlcompare.plan.fitting import able, fitted, published_for
from rlcompare.plan.layers import Catalog, Choice, Sourced, latest
from rlcompare.plan.resolution import Conditions, Written, nearest_multiple, require_multiple
from rlcompare.plan.translation import translate
from rlcompare.registry import Registry, algorithms_of, installed_versions
from rlcompare.remote.placing import Placed, Selector, packages_of
from rlcompare.spec.nesting import flattened, merged, nested
from rlcompare.spec.request import Request
from rlcompare.spec.study import DEFAULTS_MODE, Env, Layer, Study

DEFAULT_STEPS, DEFAULT_INTERVALS, DEFAULT_EPISODES = 100_000, 20, 10
MOST_RUNS = 200_000

#: What learning on Atari has meant since the first DQN. It lies beneath every preset.
_ATARI = {"reward_clip": 1.0, "end_on_life_loss": True}

Inspect = Callable[[Sequence[Env]], Sequence[EnvFacts]]


@dataclass(frozen=True)
class _Draft:
    """An entry whose budget and evaluation points are still to be agreed with those it will be ranked against."""

    library: Library
    mode: str
    env: Env
    facts: EnvFacts
    published: Published | None
    stack: tuple[Sourced, ...]
    written: Written

    @property
    def n_envs(self) -> int:
        return self.written.value("n_envs", budget=1)

    @property
    def steps(self) -> int:
        return latest((sourced.layer.steps for sourced in self.stack), DEFAULT_STEPS)

    def evaluation(self, key: str, default: Any = None) -> Any:
        return latest((getattr(sourced.layer.evaluation, key) for sourced in self.stack), default)


def make_plan(request: Request, registry: Registry, inspect: Inspect, has_gpu: Callable[[], bool] = bool) -> Plan:
    """Check a request and key its entries. `inspect` tries the environments. It and `has_gpu` need a worker."""
    study = request.study
    folder = Path() if "libraries" in request.flags.model_fields_set else request.folder
    libraries = registry.select(study.libraries, folder)
    named = {registry.declared(Selector.parse(name).name).name for name in study.libraries if name.lower() != "all"}
    catalog = Catalog(registry, libraries)
    tasks = _choices_by_env(request, catalog, len(libraries))
    choices = [choice for _, on_it in tasks for choice in on_it]
    _require_offered([choice for choice in choices if not choice.owner], libraries, registry)
    owners = {choice.owner: _owners(choice.owner, libraries, study, registry) for choice in choices if choice.owner}
    notices = list(registry.problems.values())
    inspected = inspect([env for env, _ in tasks])

    rivals = defaultdict(list)
    for (env, on_it), facts in zip(tasks, inspected, strict=True):
        for choice, mode in product(on_it, study.mode):
            stack, candidates = catalog.stack(choice, facts), owners.get(choice.owner or "", libraries)
            for library, algorithm in able(candidates, named, choice, facts, mode, notices):
                draft = _draft(library, algorithm, mode, env, facts, stack)
                rivals[env.model_dump_json(), draft.steps].append(draft)

    libraries += [library for each in owners.values() for library in each]
    versions = {library.title: installed_versions(library) | common_versions() for library in libraries}
    conditions = set().union(*(facts.conditions for facts in inspected))
    start = {"init_from": inputs.policy(study.init_from)} if study.init_from else {}
    datasets = cache(lambda name: inputs.dataset(name, request.folder))
    code = {library.title: _code(library, registry) for library in libraries}
    entries: dict[str, Entry] = {}
    for drafts in rivals.values():
        stride = math.lcm(*(draft.n_envs for draft in drafts))
        made = [_entry(draft, stride, conditions, versions[draft.library.title], registry) for draft in drafts]
        for draft, entry in zip(drafts, made, strict=True):
            data = {"dataset": datasets(name)} if (name := entry.spec["settings"].get("dataset")) else {}
            if data and start and entry.spec["settings"].get("normalize_observations"):
                raise InputError(
                    "With a dataset and --init-from, leave normalize_observations off: each has statistics of its own."
                )
            placed = {"device": _device(study.device, entry, made, has_gpu), **{k: v.path for k, v in start.items()}}
            entry = replace(entry, inputs=start | data, spec={**entry.spec, **placed}, **code[entry.library.title])
            if (kept := entries.setdefault(entry.entry_id, entry)).label != entry.label:
                notices.append(f"{entry.name} comes to the same values as {kept.name}, and runs under that name alone.")
            if (agreed := _budget_and_interval(draft, stride)) != _budget_and_interval(draft, draft.n_envs):
                notices.append(
                    f"To suit every n_envs on {entry.env.id}, the budget is {agreed[0]} and the interval {agreed[1]}. "
                    "A command with fewer entries needs these as --steps and --eval-every to share runs with this one."
                )
    return Plan(tuple(entries.values()), tuple(study.seeds), tuple(dict.fromkeys(notices)))


def _code(library: Library, registry: Registry) -> dict[str, Any]:
    """Return an entry's `code` and `packages`. Our own adapters go by their revision, and a release by its version."""
    modules = [registry.modules[library.name]] if library.name in registry.modules else []
    modules += [algorithm.builder.partition(":")[0] for algorithm in algorithms_of(library).values() if modules]
    packages = {module.partition(".")[0] for module in modules}
    # A worker sees what else its agent imports. Nothing watches an agent in another interpreter.
    whole = packages if isinstance(library, Placed) else set(filter(is_editable, packages_of(library))) - packages
    own = tuple(sorted(packages | whole))
    return {"code": plugin_dependencies(modules, whole, own), "packages": own} if own else {}


def _choices_by_env(request: Request, catalog: Catalog, libraries: int) -> list[tuple[Env, list[Choice]]]:
    """Return each environment with what runs on it, grids spread. A study that is too large is refused beforehand."""
    study = request.study
    repeats = libraries * len(study.mode) * len(study.seeds)
    if (runs := repeats * sum(len(study.envs_of(item)) for item in study.algorithms)) > MOST_RUNS:
        raise InputError(f"The study has {runs:,} runs, and a plan holds at most {MOST_RUNS:,}. Split it.")
    items = [(catalog.choice(item, request), study.envs_of(item)) for item in study.algorithms]
    if grids.exceeds([choice for choice, envs in items for _ in envs], MOST_RUNS // repeats):
        raise InputError(f"The study's grid has more runs than the {MOST_RUNS:,} that a plan holds. Split it.")
    tasks: dict[str, tuple[Env, list[Choice]]] = {}
    for choice, envs in items:
        points = list(grids.spread(choice))
        for env in envs:
            tasks.setdefault(env.model_dump_json(), (env, []))[1].extend(points)
    return list(tasks.values())


def _device(asked: str, entry: Entry, rivals: list[Entry], has_gpu: Callable[[], bool]) -> str:
    """Under "auto", all libraries' entries of one algorithm get one kind of device, so that their times compare."""
    if asked == "auto":
        alike = [rival for rival in rivals if rival.algorithm.name == entry.algorithm.name]
        pays = any(pays_on_a_gpu(rival.spec["settings"], rival.env) for rival in alike)
        return "cuda" if pays and not entry.algorithm.cpu_only and has_gpu() else "cpu"
    if asked != "cpu" and (reason := entry.algorithm.cpu_only):
        raise InputError(f"{entry.name} runs on the CPU only: {reason}. Use --device cpu or auto.")
    return asked


def _require_offered(choices: list[Choice], libraries: list[Library], registry: Registry) -> None:
    """Point to the library that has an algorithm, if it is one that "all" leaves out."""
    for name in (choice.algorithm for choice in choices):
        if not any(name in (*algorithms_of(library), *library.refused) for library in libraries):
            having = [other for other in registry.libraries.values() if name in algorithms_of(other)]
            if having and all(other.pins for other in having):
                raise InputError(f"{name} is in {having[0].name}, which joins only when named: --lib {having[0].name}.")


def _owners(name: str, libraries: list[Library], study: Study, registry: Registry) -> list[Library]:
    """Return the versions of a library that run one of its own config files. Under "all", the file calls it in."""
    if chosen := [library for library in libraries if library.name == name]:
        return chosen
    if "all" not in map(str.lower, study.libraries):
        raise InputError(f"A config file of {name}'s runs in {name} alone. Add it to --lib.")
    return registry.select([name])


def _draft(
    library: Library, algorithm: Algorithm, mode: str, env: Env, facts: EnvFacts, stack: tuple[Sourced, ...]
) -> _Draft:
    published = published_for(algorithm, facts) if mode == DEFAULTS_MODE else None
    if published:  # A preset then supplies only the budget and the evaluation.
        presets = [sourced.layer for sourced in stack if sourced.is_preset]
        kept = {key: getattr(layer, key) for layer in presets for key in ("steps", "evaluation")}
        base = Layer().model_copy(update={**kept, "settings": dict(published.settings)})
        stack = (Sourced(base, published.source, is_preset=True), *stack[len(presets) :])
    if facts.family == "Atari":
        stack = (Sourced(Layer.model_construct(settings=_ATARI), "Atari", is_preset=True), *stack)
    return _Draft(library, mode, env, facts, published, stack, Written.collect(library.title, algorithm, stack))


def _budget_and_interval(draft: _Draft, stride: int) -> tuple[int, int]:
    """The user's own numbers are refused if they do not fit. Ours are multiples of `stride`, which suits all rivals."""
    budget = draft.steps
    if any(sourced.layer.steps and not sourced.is_preset for sourced in draft.stack):
        require_multiple("steps", budget, draft.n_envs, stride)
    else:
        budget = nearest_multiple(budget, stride)
    every = min(draft.evaluation("every") or nearest_multiple(budget // DEFAULT_INTERVALS, stride), budget)
    require_multiple("The evaluation interval", every, draft.n_envs, stride)
    return budget, every


def _entry(draft: _Draft, stride: int, conditions: Conditions, versions: dict[str, str], registry: Registry) -> Entry:
    library, algorithm, facts = draft.library, draft.written.algorithm, draft.facts
    budget, every = _budget_and_interval(draft, stride)
    settings = fitted(draft.written.resolve(budget, facts.conditions, conditions), facts, draft.env.shared, budget)
    natives = [
        nested(values)
        for sourced in draft.stack
        for name, values in sourced.layer.native.items()
        if registry.declared(name).name == library.name
    ]
    passed: dict[str, Any] = reduce(merged, natives, {})
    spec = {
        "libraries": [library.title],
        "algorithms": [algorithm.name],
        "envs": [_env(draft)],
        "steps": budget,
        "evaluation": _evaluation(draft, every),
        "mode": draft.mode,
        "settings": settings,
        "native": {library.name: passed} if passed else {},
    }
    translation = translate(library, algorithm, settings, budget, draft.published, passed)
    source = draft.published.source if draft.published else None
    label = latest(sourced.layer.label for sourced in draft.stack)
    if not facts.dependencies and any_is_a_file(map(str, flattened(draft.evaluation("env_kwargs", {})).values())):
        facts = replace(facts, dependencies=Dependencies().new_edition())  # No trial reads it, and the runs will.
    default = None if draft.evaluation("every") else max(budget // DEFAULT_INTERVALS, 1)
    entry = Entry(library, algorithm, facts, spec, translation, source, {**facts.versions, **versions}, label)
    return entry if default in (None, every) else replace(entry, unrounded_interval=default)


def _env(draft: _Draft) -> dict[str, Any]:
    env, facts = draft.env.model_dump(exclude={"atari", "shared"}), draft.facts
    env |= {"id": facts.id, "max_episode_steps": facts.max_episode_steps}
    if facts.family == "Atari":
        env["atari"] = facts.atari or False
    return env | ({"shared": True} if draft.env.shared else {})


def _evaluation(draft: _Draft, every: int) -> dict[str, Any]:
    """Of a number of episodes and a number of steps, the later one counts. Rules that are not in use are left out."""
    lengths = [
        sourced.layer.evaluation.model_dump(include={"episodes", "steps"}, exclude_none=True) for sourced in draft.stack
    ]
    length = latest(filter(None, lengths), {"episodes": DEFAULT_EPISODES})
    others = {key: draft.evaluation(key) for key in ("epsilon", "max_episode_steps", "env_kwargs")}
    if draft.env.shared and others["env_kwargs"]:
        raise InputError(f"{draft.facts.id} is shared, so evaluation cannot have env_kwargs of its own.")
    limit = draft.facts.max_episode_steps
    if draft.env.shared and limit and (others["max_episode_steps"] or 0) > limit:
        raise InputError(f"{draft.facts.id} is shared, so evaluation episodes cannot outlast its limit of {limit}.")
    sampled = {"sample_actions": draft.evaluation("sample_actions", False)}
    return {"every": every, **length, **sampled, **{key: value for key, value in others.items() if value}}


def common_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("torch", "numpy", "gymnasium")}
