"""Planning with a pool at hand, for the checks that must run code."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Library
from rlcompare.dependencies.project import Project
from rlcompare.dependencies.records import Dependencies, Scope, changed
from rlcompare.errors import InputError, RunError
from rlcompare.plan import Entry, EnvFacts, Plan, make_plan
from rlcompare.plan.planner import Inspect
from rlcompare.registry import discover
from rlcompare.remote.installing import install_homes
from rlcompare.remote.placing import home_of, packages_of
from rlcompare.runner.editions import recalled, remember_if_costly, with_editions, with_stored
from rlcompare.runner.pool import Pool, Task
from rlcompare.spec.cluster import Slurm
from rlcompare.spec.request import Request
from rlcompare.spec.study import Env
from rlcompare.store.layout import DEFAULT_STORE, Slot
from rlcompare.store.policies import find_policy


def plan_with(
    pool: Pool,
    request: Request,
    store: str | Path = DEFAULT_STORE,
    inspect: Inspect | None = None,
    slurm: Slurm | None = None,
) -> Plan:
    """`store` has the runs that may be reused, and any that the study starts from.

    `inspect` takes the place of trying the environments, for a caller who plans on them many times. With
    `slurm`, the GPUs that count are those of the jobs.
    """
    if start := request.study.init_from:
        beside = request.folder / start
        file = find_policy(
            beside if beside.exists() and "init_from" not in request.flags.model_fields_set else start, None, store
        ).file
        request = replace(request, study=request.study.model_copy(update={"init_from": str(file)}))
    registry, has_gpu = discover(), cache(lambda: bool(slurm.gpus) if slurm else _has_gpu(pool))
    tried: dict[str, EnvFacts] = {}

    def planned(may_recall: bool) -> Plan:
        def facts_of(envs: Sequence[Env]) -> list[EnvFacts]:
            named = {env.model_dump_json(): env for env in envs}
            known = {key: found for key, env in named.items() if may_recall and (found := recalled(env))} | tried
            new = {key: env for key, env in named.items() if key not in known}
            tried.update(zip(new, inspect_envs(pool, list(new.values())), strict=True))
            return [(known | tried)[env.model_dump_json()] for env in envs]

        return with_editions(make_plan(request, registry, inspect or facts_of, has_gpu), folder)

    folder = Path(store).expanduser()
    plan = planned(may_recall=True)
    if all(Slot.of(folder, run.keys).finished.exists() for run in plan.runs if run.entry.env.is_recalled):
        return plan
    return planned(may_recall=False)


def inspect_envs(pool: Pool, envs: Sequence[Env]) -> list[EnvFacts]:
    """Try each environment. Do this first in a pool: what the server has imported hides what an environment imports."""
    facts = {}
    for outcome in pool.run(Task("rlcompare.runner.checks:inspect", env.model_dump()) for env in envs):
        if outcome.error:
            raise InputError(f"Cannot use the environment {envs[outcome.index].id}. {outcome.error}")
        facts[outcome.index] = EnvFacts.parse(outcome.result)
        remember_if_costly(envs[outcome.index], facts[outcome.index])
    return [facts[index] for index in range(len(envs))]


def require_current(pool: Pool, entries: Sequence[Entry], store: Path) -> dict[str, EnvFacts]:
    """Try the environments of entries that were planned earlier, and raise RunError if what they read has changed.

    Return the facts of each task.
    """
    envs = {entry.task_id: Env.parse(entry.spec["envs"][0], "") for entry in entries}
    facts, project = dict(zip(envs, inspect_envs(pool, list(envs.values())), strict=True)), Project()
    for entry in entries:
        for scope, planned in with_stored(entry, store).items():
            tried = facts[entry.task_id].dependencies if scope is Scope.ENVIRONMENT else None
            if changes := project.changes(project.within_reach(planned), tried or Dependencies()):
                raise RunError(f"{changed(changes)} since the runs were planned. Give the command again.")
    return facts


def require_buildable(pool: Pool, entries: Sequence[Entry]) -> None:
    """Refuse native values that a library does not take, a missing device, and files or kwargs that do not fit."""
    doubtful = [
        entry
        for entry in entries
        if entry.spec["native"]
        or entry.device_kind != "cpu"
        or entry.inputs
        or "env_kwargs" in entry.spec["evaluation"]
    ]
    install_homes(entry.library for entry in doubtful)
    for outcome in pool.run(Task("rlcompare.runner.checks:build", e.run(0).job, preload_of(e)) for e in doubtful):
        if outcome.error:
            entry = doubtful[outcome.index]
            native = (
                f" with the native values {entry.spec['native'][entry.library.name]}" if entry.spec["native"] else ""
            )
            raise InputError(f"Cannot build {entry.name}{native}. {outcome.error}")


def _has_gpu(pool: Pool) -> bool:
    (outcome,) = pool.run([Task("rlcompare.runner.checks:has_gpu", {}, ("torch",))])
    return bool(outcome.result)


def preload_of(entry: Entry) -> tuple[Any, ...]:
    """The user's own agent is left to the worker, which sees what it reads as it is imported."""
    modules = preload_for(entry.library, entry.algorithm)
    if not entry.code or home_of(entry.library):
        return modules
    return (*modules[:-1], *(name for name in packages_of(entry.library) if name not in entry.packages))


def preload_for(library: Library, algorithm: Algorithm) -> tuple[Any, ...]:
    if home := home_of(library):  # First, so that the other interpreter does its imports while the server does its own.
        return ({"home": home, "builder": algorithm.builder}, "rlcompare.protocol.training")
    # Torch imports its compiler when the first optimiser is made, which would cost each worker over a second.
    return ("rlcompare.protocol.training", "torch._dynamo", algorithm.builder.partition(":")[0])
