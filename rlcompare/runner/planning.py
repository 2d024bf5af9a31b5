"""Planning with a pool at hand, for the checks that must run code."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Library
from rlcompare.errors import InputError
from rlcompare.plan import Entry, EnvFacts, Plan, make_plan
from rlcompare.plan.planner import Inspect
from rlcompare.registry import discover
from rlcompare.remote.installing import install_homes
from rlcompare.remote.placing import home_of
from rlcompare.runner.pool import Pool, Task
from rlcompare.spec.cluster import Slurm
from rlcompare.spec.request import Request
from rlcompare.spec.study import Env
from rlcompare.store.layout import DEFAULT_STORE
from rlcompare.store.policies import find_policy


def plan_with(
    pool: Pool,
    request: Request,
    store: str | Path = DEFAULT_STORE,
    inspect: Inspect | None = None,
    slurm: Slurm | None = None,
) -> Plan:
    """`store` is where a run that the study starts from is looked for by its id.

    `inspect` takes the place of trying the environments, for a caller who plans on them many times. With
    `slurm`, the GPUs that count are those of the jobs.
    """
    if start := request.study.init_from:
        beside = request.folder / start
        file = find_policy(
            beside if beside.exists() and "init_from" not in request.flags.model_fields_set else start, None, store
        ).file
        request = replace(request, study=request.study.model_copy(update={"init_from": str(file)}))
    return make_plan(
        request,
        discover(),
        inspect or (lambda envs: inspect_envs(pool, envs)),
        cache(lambda: bool(slurm.gpus) if slurm else _has_gpu(pool)),
    )


def inspect_envs(pool: Pool, envs: Sequence[Env]) -> list[EnvFacts]:
    """Try each environment. Do this first in a pool: what the server has imported hides what an environment imports."""
    facts = {}
    for outcome in pool.run(Task("rlcompare.runner.checks:inspect", env.model_dump()) for env in envs):
        if outcome.error:
            raise InputError(f"Cannot use the environment {envs[outcome.index].id}. {outcome.error}")
        facts[outcome.index] = EnvFacts(**outcome.result)
    return [facts[index] for index in range(len(envs))]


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
    for outcome in pool.run(
        Task("rlcompare.runner.checks:build", e.run(0).job, preload_for(e.library, e.algorithm)) for e in doubtful
    ):
        if outcome.error:
            entry = doubtful[outcome.index]
            native = (
                f" with the native values {entry.spec['native'][entry.library.name]}" if entry.spec["native"] else ""
            )
            raise InputError(f"Cannot build {entry.name}{native}. {outcome.error}")


def _has_gpu(pool: Pool) -> bool:
    (outcome,) = pool.run([Task("rlcompare.runner.checks:has_gpu", {}, ("torch",))])
    return bool(outcome.result)


def preload_for(library: Library, algorithm: Algorithm) -> tuple[Any, ...]:
    if home := home_of(library):  # First, so that the other interpreter does its imports while the server does its own.
        return ({"home": home, "builder": algorithm.builder}, "rlcompare.protocol.training")
    # Torch imports its compiler when the first optimiser is made, which would cost each worker over a second.
    return ("rlcompare.protocol.training", "torch._dynamo", algorithm.builder.partition(":")[0])
