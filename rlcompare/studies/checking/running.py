"""`rlcompare.check`: plan a suite, train it afresh, and judge it."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from rlcompare.errors import InputError
from rlcompare.registry import discover
from rlcompare.runner.controls import Controls
from rlcompare.runner.pool import Pool
from rlcompare.runner.progress import Progress
from rlcompare.runner.trainer import Trainer
from rlcompare.spec.cluster import placed
from rlcompare.spec.request import Names
from rlcompare.spec.study import Study
from rlcompare.store.layout import writable_store
from rlcompare.studies.checking.attempts import attempt, unattempted
from rlcompare.studies.checking.baseline import Baseline
from rlcompare.studies.checking.cases import Case
from rlcompare.studies.checking.planning import Planner
from rlcompare.studies.checking.results import JSON_FILE, JUNIT_FILE, Check, Outcome
from rlcompare.studies.checking.rllib.experiment import rllib_cases
from rlcompare.studies.checking.suite import own_experiment, read_suite, suite_path


def check(
    suite: str | PathLike[str] | None = None,
    names: Names | None = None,
    *,
    lib: Names | None = None,
    seeds: int | str | Sequence[int] | None = None,
    against: str | PathLike[str] | None = None,
    allow: Names | None = None,
    smoke: bool = False,
    dry_run: bool = False,
    jobs: int | None = None,
    on: str | None = None,
    slurm: Mapping[str, Any] | None = None,
    device: str | None = None,
    output: str | PathLike[str] = "checks",
    progress: bool = True,
) -> Check:
    """Train the experiments of a suite, each once and from the start, and measure them against their criteria.

    The arguments are those of `rlcompare check`. `output` gets the runs, check.json and check.xml. An experiment that
    fails or cannot run does not raise: see the result's `passed` and `table`. Bad input raises `InputError` before
    anything is written.
    """
    store = writable_store(output)
    if suite is None and (against is None or names):
        raise InputError("Name a suite, as in `rlcompare check quick`, or give --against STORE alone.")
    if against is not None and smoke:
        raise InputError("--smoke trains too little to be compared. Leave out it or --against.")
    if against is not None and Path(against).expanduser().resolve() == store.resolve():
        raise InputError(f"Today's runs would replace the baseline in {against}. Give them another folder with -o.")
    flags = Study.parse({"libraries": lib, "seeds": seeds, "device": device}, "")
    path = None if suite is None else suite_path(suite)
    written = read_suite(path, names) if path else {}
    baseline = None if against is None else Baseline(against, allow)
    cluster = placed(on, slurm)
    with Pool(jobs, Controls().hang_time) as pool:
        planner = Planner(pool, discover(), flags, smoke, cluster)
        cases = _cases(written, path, baseline, planner)
        left_out = [name for name in written if all(case.experiment != name for case in cases)]
        meant_for = ", ".join(flags.libraries)
        if left_out and names:
            raise InputError(f"{path}: {left_out[0]} is not meant for {meant_for}. Leave it out, or add to --lib.")
        trainer = Trainer(pool, store, True, Progress(quiet=not progress), slurm=cluster, afresh=True)
        trainer.require_buildable([run for case in cases for run in case.runs])
        for problem in planner.registry.problems.values():
            trainer.progress.notice(problem)
        if left_out:
            trainer.progress.notice(f"Left out, as not meant for {meant_for}: {', '.join(left_out)}.")
        if not dry_run:  # A command that is interrupted must not leave an earlier verdict to be taken for its own.
            for name in (JSON_FILE, JUNIT_FILE):
                (store / name).unlink(missing_ok=True)
        outcomes: list[Outcome] = []
        for name in dict.fromkeys(case.experiment for case in cases):
            together = [case for case in cases if case.experiment == name]
            outcomes += map(unattempted, together) if dry_run else attempt(together, trainer, baseline, smoke)
    result = Check(fspath(suite if suite is not None else against or ""), tuple(outcomes))
    if not dry_run:
        result.write(store)
    return result


def _cases(
    written: Mapping[str, Mapping[str, Any]], path: Path | None, baseline: Baseline | None, planner: Planner
) -> list[Case]:
    cases = []
    if path:
        for name, keys in written.items():
            is_rllibs = "run" in keys
            cases += (
                rllib_cases(name, keys, path, planner) if is_rllibs else planner.cases(own_experiment(name, keys, path))
            )
    elif baseline:
        cases = [case for experiment in baseline.experiments() for case in planner.cases(experiment, strict=False)]
    if not cases:
        raise InputError(f"No experiment is meant for {', '.join(planner.flags.libraries)}.")
    keep_seeds = "seeds" in planner.flags.model_fields_set
    return [baseline.prepared(case, keep_seeds) for case in cases] if baseline else cases
