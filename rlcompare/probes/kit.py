"""`rlcompare.probe`: run the checks, each in a worker, and gather the verdicts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd

from rlcompare.adapter.declaration import ACTION_KINDS, Algorithm, Library
from rlcompare.errors import InputError, suggestion
from rlcompare.registry import discover
from rlcompare.remote.installing import install_homes
from rlcompare.runner.planning import preload_for
from rlcompare.runner.pool import Pool, Task
from rlcompare.spec.request import Names
from rlcompare.spec.study import listed

PASS, FAIL, EXCEPTION, UNDECLARED = "pass", "fail", "exception", "-"

#: Each check, and the trial that decides it.
CHECKS = {
    "budget": "budget",
    "seeding": "seeding",
    "evaluation": "evaluation",
    "greedy": "greedy",
    "action_bounds": "action_bounds",
    "observations": "cues",
    "delayed_reward": "cues",
    "truncation": "endings",
    "final_observation": "endings",
    "termination": "endings",
    "settings": "settings",
    "saving": "saving",
    "resume": "resume",
    "images": "images",
}

#: These trials do not depend on the kind of action, and run on the first that is declared; Box leaves no setting out.
_ONCE = ("settings", "images")
#: Several choices at once change only how actions are coded, which these trials show.
_OF_CODING = ("greedy", "action_bounds", "saving", "cues")


def probe(
    lib: Names = "all",
    algorithms: Names | None = None,
    *,
    checks: Names | None = None,
    seed: int = 0,
    jobs: int | None = None,
    device: str = "cpu",
) -> pd.DataFrame:
    """Judge adapters by their behaviour, on each kind of action space that they declare.

    Returns a row for each check of each algorithm: `library`, `algorithm`, `check`, `status` and `cause`. The status is
    "pass", "fail", "exception" if the plugin declares one, or "-" for "resume" and "images" if it does not claim them.
    """
    wanted = list(CHECKS) if checks is None else listed(checks)
    subjects = list(chosen_algorithms(lib, algorithms))
    for check in [*wanted, *(name for _, algorithm in subjects for name in algorithm.exceptions)]:
        if check not in CHECKS:
            raise InputError(f"There is no check {check!r}. {suggestion(check, CHECKS)}")
    if seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}.")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(f"device must be cpu, cuda or cuda:N, not {device!r}.")

    tasks = [task for library, algorithm in subjects for task in _tasks(library, algorithm, wanted, seed, device)]
    install_homes(library for library, _ in subjects)
    causes = defaultdict(list)
    with Pool(jobs) as pool:
        for outcome in pool.run(tasks):
            asked = tasks[outcome.index].payload
            crashed = {check: f"It crashed. {outcome.error}" for check in CHECKS if CHECKS[check] == asked["trial"]}
            for check, cause in (crashed if outcome.error else outcome.result).items():
                causes[asked["library"], asked["algorithm"], check].append((asked["actions"], cause))
    return pd.DataFrame(
        {"library": library.title, "algorithm": algorithm.name, "check": check}
        | _verdict(algorithm, check, causes[library.title, algorithm.name, check])
        for (library, algorithm), check in product(subjects, wanted)
    )


def chosen_algorithms(lib: Names, algorithms: Names | None) -> Iterator[tuple[Library, Algorithm]]:
    for library in discover().select(listed(lib)):
        offered = {algorithm.name: algorithm for algorithm in library.algorithms}
        for name in offered if algorithms is None else listed(algorithms):
            if name in library.refused:
                raise InputError(f"{library.title} {name} cannot run: {library.refused[name].removesuffix('.')}.")
            if name not in offered:
                raise InputError(f"{library.title} has no algorithm {name!r}. {suggestion(name, offered)}")
            yield library, offered[name]


def _tasks(library: Library, algorithm: Algorithm, checks: list[str], seed: int, device: str) -> Iterator[Task]:
    trials = dict.fromkeys(
        CHECKS[check] for check in checks if check not in algorithm.exceptions and _applies(algorithm, check)
    )
    kinds = [kind for kind in ACTION_KINDS if kind in algorithm.actions]
    for trial, actions in product(trials, kinds):
        if actions != kinds[0] and (trial in _ONCE or (actions.startswith("Multi") and trial not in _OF_CODING)):
            continue
        payload = {"library": library.title, "algorithm": algorithm.name, "actions": actions}
        payload["device"] = "cpu" if algorithm.cpu_only else device
        yield Task(
            "rlcompare.probes.checks:trial", {**payload, "trial": trial, "seed": seed}, preload_for(library, algorithm)
        )


def _applies(algorithm: Algorithm, check: str) -> bool:
    return {"resume": algorithm.resumable, "images": "Image" in algorithm.observations}.get(check, True)


def _verdict(algorithm: Algorithm, check: str, causes: list[tuple[str, str]]) -> dict[str, Any]:
    if check in algorithm.exceptions:
        return {"status": EXCEPTION, "cause": algorithm.exceptions[check]}
    if not _applies(algorithm, check):
        return {"status": UNDECLARED, "cause": None}
    if not causes:
        return {"status": PASS, "cause": None}
    kinds, texts = zip(*sorted(causes), strict=True)
    return {"status": FAIL, "cause": f"With {' and '.join(kinds)} actions: {texts[0]}"}
