"""`rlcompare.run`: plan a study and train what the store lacks."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from time import monotonic
from typing import TYPE_CHECKING, Any

from rlcompare.errors import InputError, RunError
from rlcompare.runner.controls import Callback, Controls
from rlcompare.runner.pool import Pool
from rlcompare.spec.cluster import placed
from rlcompare.spec.request import Algorithms, Envs, Names, make_request
from rlcompare.spec.study import Study
from rlcompare.store.layout import DEFAULT_STORE, table_file, writable_store

if TYPE_CHECKING:
    import pandas as pd

    from rlcompare.plan import Run
    from rlcompare.runner.trainer import Trainer


def run(
    algorithm: Algorithms,
    env: Envs | None = None,
    *,
    lib: Names | None = None,
    seeds: int | str | Sequence[int] | None = None,
    seed: int | str | None = None,
    steps: float | str | None = None,
    eval_every: float | str | None = None,
    eval_episodes: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    mode: Names | None = None,
    device: str | None = None,
    label: str | None = None,
    output: str | PathLike[str] = DEFAULT_STORE,
    jobs: int | None = None,
    on: str | None = None,
    slurm: Mapping[str, Any] | None = None,
    force: bool = False,
    dry_run: bool = False,
    until_decided: bool = False,
    max_seeds: int | None = None,
    margin: float | None = None,
    stored: bool = False,
    allow: Names | None = None,
    init_from: str | PathLike[str] | None = None,
    checkpoint_every: float | str | None = None,
    save_every: float | str | None = None,
    save_every_episodes: float | str | None = None,
    max_time: float | str | None = None,
    hang_time: float | str | None = None,
    callbacks: Callback | Sequence[Callback] = (),
    progress: bool = True,
) -> "pd.DataFrame":
    """Train and evaluate each run that is not in the store yet, and return a row for every run that was asked for.

    The arguments are those of `rlcompare run`. `algorithm` may also be a whole study, as a path or a mapping;
    `settings` holds what `--set` takes, and `mode` is `--settings`. The rows are those of the table "run", with
    `final_return` added. A run that fails does not raise: its `status` and `error` say so. Bad input raises
    `InputError` before anything is written.

    With `until_decided`, `max_time` is for the whole call, and not for each run.

    With `stored`, the arguments `algorithm`, `env` and `lib` choose entries of the store `output`, which get further
    seeds just as they were stored.

    Each of the `callbacks` is called in this process with an `Evaluated` after each evaluation, while that run waits.
    If one returns True, the run stops there with the status "interrupted".

    With `on="slurm"` the runs go out as jobs, which ask for what `slurm` maps, as in {"time": "2h"}. They go on if this
    call is interrupted, and the same call waits for them again. Callbacks are refused there.
    """
    began = monotonic()
    evaluation = {"every": eval_every, "episodes": eval_episodes}
    values = {"steps": steps, "evaluation": evaluation, "mode": mode, "device": device, "label": label}
    if stored:
        given = [settings or None, init_from, *evaluation.values(), steps, mode, device, label]
        if any(value is not None for value in given):
            raise InputError("--stored repeats entries as they are: leave out flags such as --steps and --set.")
        request, study = None, Study.parse({"seeds": seeds, "seed": seed}, "")
    else:
        request = make_request(
            algorithm, env, settings, libraries=lib, seeds=seeds, seed=seed, init_from=init_from, **values
        )
        study = request.study
    intervals = {
        "checkpoint_every": checkpoint_every,
        "save_every": save_every,
        "save_every_episodes": save_every_episodes,
    }
    controls = Controls.parse(**intervals, max_time=max_time, hang_time=hang_time)
    callbacks = [callbacks] if callable(callbacks) else list(callbacks)
    if max_seeds is not None and not until_decided:
        raise InputError("--max-seeds limits --until-decided. Add that flag, or give a number of seeds with --seeds.")
    cluster = placed(on, slurm, study.slurm)
    store = writable_store(output)
    with Pool(jobs, controls.hang_time) as pool:
        # The slow imports come while the server is busy with its own.
        pool.preload(["rlcompare.runner.checks"])
        from rlcompare.runner.planning import plan_with
        from rlcompare.runner.progress import Progress
        from rlcompare.runner.trainer import Trainer

        planner = partial(plan_with, pool, store=store, slurm=cluster)
        if request:
            plan = planner(request)
        else:
            from rlcompare.studies.stored import stored_plan

            plan = stored_plan(store, planner, study.seeds, allow, lib, algorithm, env)
        plan.require_supported()
        trainer = Trainer(pool, store, force, Progress(quiet=not progress), controls, callbacks, cluster)
        if not dry_run:
            trainer.warm_up(plan.runs)
        from rlcompare.analysis.comparison import check_margin
        from rlcompare.studies.until_decided import Schedule, follow

        check_margin(margin)
        schedule, deadline = None, began + (controls.max_time or math.inf)
        if until_decided:
            schedule = Schedule(plan, store, max_seeds=max_seeds, margin=margin, deadline=deadline)
        first = schedule.first if schedule else plan.runs
        for notice in plan.notices:
            trainer.progress.notice(notice)
        possible = schedule.possible if schedule else first
        trainer.limit_jobs(possible, is_chosen=jobs is not None)
        trainer.time_alike(possible, is_chosen=jobs is not None)
        if dry_run:
            return _planned(first, trainer)
        if schedule:
            follow(schedule, partial(trainer.train, feed=schedule))
        else:
            trainer.train(first)
    if not trainer.asked:
        raise RunError(f"No run could begin within --max-time {max_time}. Give it more time.")
    return _results(trainer)


def _planned(runs: Sequence["Run"], trainer: "Trainer") -> "pd.DataFrame":
    import pandas as pd

    trainer.require_buildable(runs)
    return pd.DataFrame(
        {
            **run.keys,
            "library": run.entry.library.title,
            "entry_id": run.entry.entry_id,
            "label": run.entry.label,
            "mode": run.entry.spec["mode"],
            "budget": run.entry.spec["steps"],
            "eval_every": run.entry.spec["evaluation"]["every"],
            "eval_episodes": run.entry.spec["evaluation"].get("episodes"),
            "status": "due" if trainer.is_due(run) else "finished",
            "caveats": run.entry.caveats,
        }
        for run in runs
    )


def _results(trainer: "Trainer") -> "pd.DataFrame":
    from rlcompare.store.read import read_folders
    from rlcompare.store.schema import FINISHED
    from rlcompare.studies.status import with_latest_return

    folders, unstored = [], []
    for run_id, run in trainer.asked.items():
        # A forced attempt that failed is this call's outcome, though the store keeps the earlier result.
        folder = trainer.slot(run).unfinished if run_id in trainer.errors else trainer.slot(run).finished
        if not table_file(folder, "run").exists():
            unstored.append(f"{run.name} could not be stored in {trainer.store}. {trainer.errors.get(run_id, '')}")
        folders.append(folder)
    if unstored:
        raise RunError("\n".join(unstored))
    runs = with_latest_return(read_folders(folders))
    runs["final_return"] = runs.pop("latest_return").where(runs["status"] == FINISHED)
    return runs
