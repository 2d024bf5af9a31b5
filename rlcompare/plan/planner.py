"""Crossing libraries, algorithms, environments and modes into checked entries."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from importlib import metadata
from itertools import product
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Library, Published
from rlcompare.errors import InputError
from rlcompare.plan.entries import Entry, Plan
from rlcompare.plan.facts import EnvFacts
from rlcompare.plan.layers import Catalog, Choice, Sourced, latest
from rlcompare.plan.resolution import Written, nearest_multiple, require_multiple
from rlcompare.plan.translation import translate
from rlcompare.registry import Registry, algorithms_of, installed_versions
from rlcompare.spec.nesting import merged, nested
from rlcompare.spec.request import Request
from rlcompare.spec.settings import SQUASHING
from rlcompare.spec.study import DEFAULTS_MODE, Env, Layer

DEFAULT_STEPS, DEFAULT_INTERVALS, DEFAULT_EPISODES = 100_000, 20, 10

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


def make_plan(request: Request, registry: Registry, inspect: Inspect) -> Plan:
    """Check a request and key its entries. `inspect` tries the environments, which needs a worker."""
    study = request.study
    libraries = registry.select(study.libraries)
    named = {registry.find(name).name for name in study.libraries if name.lower() != "all"}
    catalog = Catalog(registry, libraries)
    choices = [catalog.choice(item, request) for item in study.algorithms]
    notices = list(registry.problems.values())
    envs = list(zip(study.envs, inspect(study.envs), strict=True))

    rivals = defaultdict(list)
    for (env, facts), choice, mode in product(envs, choices, study.mode):
        stack = catalog.stack(choice, facts.id)
        for library, algorithm in _able(libraries, named, choice, facts, mode, notices):
            draft = _draft(library, algorithm, mode, env, facts, stack)
            rivals[env.model_dump_json(), draft.steps].append(draft)

    versions = cache(lambda name: installed_versions(registry.libraries[name]) | _common_versions())
    kinds = {facts.actions for _, facts in envs}
    device = "cpu" if study.device == "auto" else study.device  # A GPU does not pay for networks of this size.
    entries: dict[str, Entry] = {}
    for drafts in rivals.values():
        stride = math.lcm(*(draft.n_envs for draft in drafts))
        for draft in drafts:
            entry = _entry(draft, stride, kinds, device, versions(draft.library.name), registry)
            entries.setdefault(entry.entry_id, entry)
            if (agreed := _budget_and_interval(draft, stride)) != _budget_and_interval(draft, draft.n_envs):
                notices.append(
                    f"To suit every n_envs on {entry.env.id}, the budget is {agreed[0]} and the interval {agreed[1]}. "
                    "A command with fewer entries needs these as --steps and --eval-every to share runs with this one."
                )
    return Plan(tuple(entries.values()), tuple(study.seeds), tuple(dict.fromkeys(notices)))


def _able(
    libraries: list[Library], named: set[str], choice: Choice, env: EnvFacts, mode: str, notices: list[str]
) -> Iterator[tuple[Library, Algorithm]]:
    """Yield the libraries that can run a choice. One that cannot is an error if it was named, else a notice."""
    problems = {library.name: _mismatch(library, choice.algorithm, env, mode) for library in libraries}
    for library in libraries:
        if not (problem := problems[library.name]):
            yield library, algorithms_of(library)[choice.algorithm]
        elif library.name in named or all(problems.values()):
            raise InputError(problem)
        else:
            notices.append(f"Left out: {problem}")


def _mismatch(library: Library, name: str, env: EnvFacts, mode: str) -> str | None:
    algorithm = algorithms_of(library).get(name)
    fitting = [other.name for other in library.algorithms if not _unfit(other, env)]
    fits = f"In {library.name}, these fit {env.id}: {', '.join(fitting)}." if fitting else "Nor can its others."
    if algorithm is None:
        return f"{library.name} has no {name}. {fits if fitting else ''}".strip()
    if need := _unfit(algorithm, env):
        return f"{library.name} {name} needs {need}, and {env.id} has {env.action_space}. {fits}"
    if mode == DEFAULTS_MODE and _published(algorithm, env) is None:
        return f"The plugin of {library.name} declares no published settings for {name} with {env.actions} actions."
    return None


def _unfit(algorithm: Algorithm, env: EnvFacts) -> str | None:
    """Say what an algorithm needs that the environment lacks."""
    if env.actions not in algorithm.actions:
        return f"{' or '.join(algorithm.actions)} actions"
    if (algorithm.like or algorithm.name) in SQUASHING and not env.bounded:
        return "actions with finite bounds"
    return None


def _published(algorithm: Algorithm, env: EnvFacts) -> Published | None:
    return (algorithm.published.get("MuJoCo") if env.mujoco else None) or algorithm.published.get(env.actions)


def _draft(
    library: Library, algorithm: Algorithm, mode: str, env: Env, facts: EnvFacts, stack: tuple[Sourced, ...]
) -> _Draft:
    published = _published(algorithm, facts) if mode == DEFAULTS_MODE else None
    if published:  # A preset then supplies only the budget and the evaluation.
        presets = [sourced.layer for sourced in stack if sourced.is_preset]
        kept = {key: getattr(layer, key) for layer in presets for key in ("steps", "evaluation")}
        base = Layer().model_copy(update={**kept, "settings": dict(published.settings)})
        stack = (Sourced(base, published.source, is_preset=True), *stack[len(presets) :])
    return _Draft(library, mode, env, facts, published, stack, Written.collect(library.name, algorithm, stack))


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


def _entry(
    draft: _Draft, stride: int, kinds: set[str], device: str, versions: dict[str, str], registry: Registry
) -> Entry:
    library, algorithm, facts = draft.library, draft.written.algorithm, draft.facts
    budget, every = _budget_and_interval(draft, stride)
    settings = draft.written.resolve(budget, facts.actions, kinds)
    natives = [
        nested(values)
        for sourced in draft.stack
        for name, values in sourced.layer.native.items()
        if registry.find(name) is library
    ]
    passed: dict[str, Any] = reduce(merged, natives, {})
    spec = {
        "libraries": [library.name],
        "algorithms": [algorithm.name],
        "envs": [{**draft.env.model_dump(), "id": facts.id, "max_episode_steps": facts.max_episode_steps}],
        "steps": budget,
        "evaluation": {
            "every": every,
            "episodes": draft.evaluation("episodes", DEFAULT_EPISODES),
            "sample_actions": draft.evaluation("sample_actions", False),
        },
        "mode": draft.mode,
        "settings": settings,
        "native": {library.name: passed} if passed else {},
        "device": device,
    }
    translation = translate(library, algorithm, settings, budget, draft.published, passed)
    source = draft.published.source if draft.published else None
    label = latest(sourced.layer.label for sourced in draft.stack)
    return Entry(library, algorithm, facts, spec, translation, source, {**facts.versions, **versions}, label)


def _common_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("torch", "numpy", "gymnasium")}
