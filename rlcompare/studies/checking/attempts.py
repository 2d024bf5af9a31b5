"""Training the cases of one experiment, once, and saying how each came out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from rlcompare.runner.controls import Evaluated
from rlcompare.runner.trainer import Trainer
from rlcompare.store.layout import LOG_FILE, SNAPSHOT_FILE
from rlcompare.store.read import read_folders
from rlcompare.store.schema import FINISHED, INTERRUPTED, OUT_OF_TIME
from rlcompare.studies.checking.baseline import Baseline
from rlcompare.studies.checking.cases import Case, Criteria
from rlcompare.studies.checking.judging import has_reached, measure
from rlcompare.studies.checking.results import CAN_RUN, CANNOT_RUN, FAILED, PASSED, RAN, Outcome


def unattempted(case: Case) -> Outcome:
    if case.entry is None:
        return Outcome(case, CANNOT_RUN, case.obstacle)
    return Outcome(case, CAN_RUN, criteria=tuple(measure(None, case.criteria)), caveats=tuple(case.entry.caveats))


def attempt(cases: Sequence[Case], template: Trainer, baseline: Baseline | None, smoke: bool) -> list[Outcome]:
    """Train with a copy of `template` that has the experiment's stop conditions."""
    if not (runs := [run for case in cases for run in case.runs]):
        return [*map(unattempted, cases)]
    criteria = Criteria() if smoke else next(case.criteria for case in cases if case.entry)
    reached: set[str] = set()

    def stop(point: Evaluated) -> bool:
        if has_reached(criteria, point):
            reached.add(point.run_id)
        return point.run_id in reached

    callbacks = [] if criteria.stop_return is None or template.slurm else [stop]  # A job cannot call back.
    controls = replace(template.controls, max_time=criteria.seconds)
    trainer, jobs = replace(template, controls=controls, callbacks=callbacks, asked={}, errors={}), template.pool.jobs
    trainer.progress.notice(f"Checking {cases[0].experiment}.")
    trainer.limit_jobs(runs, is_chosen=False)
    trainer.train(runs)
    trainer.pool.jobs = jobs
    for run in runs:  # Nothing here is ever resumed, and a replay buffer can be large.
        (trainer.slot(run).unfinished / SNAPSHOT_FILE).unlink(missing_ok=True)
    return [
        _judged(case, criteria, *_results(case, trainer, reached), baseline) if case.entry else unattempted(case)
        for case in cases
    ]


def _results(case: Case, trainer: Trainer, reached: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows of this attempt, never an earlier one's, and each end that no stop condition accounts for."""
    errors, slots = trainer.errors, {run.run_id: trainer.slot(run) for run in case.runs}
    rows = read_folders([slot.unfinished if key in errors else slot.finished for key, slot in slots.items()])
    statuses, problems = dict(zip(rows["run_id"], rows["status"], strict=True)), []
    for run in case.runs:
        status, error = statuses.get(run.run_id), errors.get(run.run_id, "")
        allowed = status == INTERRUPTED and (run.run_id in reached or error.startswith(OUT_OF_TIME))
        if (error or status != FINISHED) and not allowed:
            problems.append(f"Seed {run.seed}: {error} Log: {slots[run.run_id].unfinished / LOG_FILE}")
    return rows, problems


def _judged(
    case: Case, criteria: Criteria, runs: pd.DataFrame, problems: list[str], baseline: Baseline | None
) -> Outcome:
    measured, against = () if problems else tuple(measure(runs, criteria)), None
    if baseline and not problems:
        if (runs["status"] == FINISHED).all():
            against = baseline.verdict(case, runs)
        else:
            problems.append("It ran out of time before its budget, so it has no final return to compare.")
    if against and against.problem:
        problems.append(against.problem)
    problems += [each.shortfall for each in measured if not each.met]
    return Outcome(
        case,
        FAILED if problems else PASSED if measured or against else RAN,
        " ".join(problems) or None,
        measured,
        against,
        float(runs["train_seconds"].sum()),
        tuple(runs["caveats"].explode().dropna().unique()),
        tuple(runs["path"]),
    )
