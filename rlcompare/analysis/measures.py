"""The measures, and each run's score on them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rlcompare.analysis.curves import seed_curves
from rlcompare.store.damage import damage_error
from rlcompare.store.layout import table_file
from rlcompare.store.read import read_rows
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, OWN_PROTOCOL, STOPPED
from rlcompare.store.write import UNREADABLE, read_table

FINAL_RETURN, MEAN_RETURN, TRAIN_SECONDS = "final_return", "mean_return", "train_seconds"
LATE_RETURN, STEPS_TO_THRESHOLD = "late_return", "steps_to_threshold"
FINAL_TRAINING_RETURN, MEAN_TRAINING_RETURN = "final_training_return", "mean_training_return"

_LAST_SHARE = 0.1
#: The most of an entry's time that may be waiting for a core: as much as the default margin.
_BUSY_SHARE = 0.05


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str

    @property
    def is_return(self) -> bool:
        """Returns are better when higher. The other measures are costs."""
        return self.unit == "return"


MEASURES = {
    FINAL_RETURN: Measure("final return", "return"),
    LATE_RETURN: Measure("late return", "return"),
    MEAN_RETURN: Measure("mean return", "return"),
    FINAL_TRAINING_RETURN: Measure("final training return", "return"),
    MEAN_TRAINING_RETURN: Measure("mean training return", "return"),
    STEPS_TO_THRESHOLD: Measure("steps to threshold", "steps"),
    TRAIN_SECONDS: Measure("train seconds", "seconds"),
}


def timed_when_busy(runs: pd.DataFrame) -> pd.Series:
    """Tell for each run whether its entry's finished runs lost too much of their time to other work on the machine."""
    times = runs[["queued_seconds", "train_seconds"]].where(runs["status"] == FINISHED)
    totals = times.groupby(runs["entry"]).transform("sum")
    return totals["queued_seconds"] > _BUSY_SHARE * totals["train_seconds"]


def with_damage(runs: pd.DataFrame, curves: pd.DataFrame) -> pd.DataFrame:
    """Return the runs, with those as failed that finished but whose `seed_curves` cannot be read."""
    lacking = runs[(runs["status"] == FINISHED) & ~runs.index.isin(curves["run"])]
    errors = {
        index: damage_error("evaluations", protocol)
        for index, protocol, path in lacking[["protocol", "path"]].itertuples()
        if protocol == OWN_PROTOCOL or not _has_table(path)  # An imported log may have had no evaluations.
    }
    damaged = runs.index.isin(errors)
    return runs.assign(
        status=runs["status"].mask(damaged, FAILED), error=runs["error"].mask(damaged, pd.Series(errors, dtype=object))
    )


def _has_table(folder: str) -> bool:
    with suppress(*UNREADABLE):
        read_table(table_file(Path(folder), "evaluations"), ["step"])
        return True
    return False


def score_runs(runs: pd.DataFrame, curves: pd.DataFrame | None = None, threshold: float | None = None) -> pd.DataFrame:
    """Return a column for each measure, on the index of `runs`. Only finished runs score.

    `start` is the return at step 0, and `lowest` and `highest` are the extremes of the run's curve. `reached` tells
    whether a run met the threshold; one that never did counts as having taken all its steps. The training measures are
    only for imported runs with no evaluations.

    `lost` marks the runs that weigh against their entry: those that failed or ended on no finite return, and imported
    logs that stop short, which may be crashes. `stopped` marks those that a callback or their own time limit ended, and
    `pending` the others that have yet to end.
    """
    finished = runs[runs["status"] == FINISHED]
    curves = seed_curves(finished) if curves is None else curves[curves["run"].isin(finished.index)]
    last = curves.drop_duplicates("run", keep="last").set_index("run")
    scores = pd.DataFrame(np.nan, index=runs.index, columns=["start", "lowest", "highest", *MEASURES, "reached"])
    scores["start"] = curves[curves["steps"] == 0].set_index("run")["value"]
    scores[FINAL_RETURN] = last["value"]
    scores["lowest"], scores["highest"] = curves.groupby("run")["value"].min(), curves.groupby("run")["value"].max()
    scores[LATE_RETURN] = _late_mean(curves, finished["budget"])
    scores[MEAN_RETURN] = _mean_height(curves, last["value"])
    scores[TRAIN_SECONDS] = finished["train_seconds"]
    if threshold is not None:
        first = curves[curves["value"] >= threshold].groupby("run")["steps"].min().reindex(last.index)
        scores[STEPS_TO_THRESHOLD], scores["reached"] = first.fillna(last["steps"]), first.notna().astype(float)
    unevaluated = finished[(finished["protocol"] != OWN_PROTOCOL) & ~finished.index.isin(last.index)]
    if len(unevaluated):
        episodes = read_rows(unevaluated, "episodes", ["run", "step", "episode_return"])
        late = episodes["step"] > (1 - _LAST_SHARE) * episodes.groupby("run")["step"].transform("max")
        scores[FINAL_TRAINING_RETURN] = episodes[late].groupby("run")["episode_return"].mean()
        # By steps, not by episodes, which would weigh most the stretch where episodes are shortest.
        steps = episodes.groupby("run")["step"].diff().fillna(episodes["step"])
        weighted = (episodes["episode_return"] * steps).groupby(episodes["run"]).sum()
        scores[MEAN_TRAINING_RETURN] = weighted / steps.groupby(episodes["run"]).sum()
        returns = episodes.groupby("run")["episode_return"]
        scores.update(pd.DataFrame({"lowest": returns.min(), "highest": returns.max()}, dtype=float))
    scores = scores.astype(float).replace([np.inf, -np.inf], np.nan)
    blank = (runs["status"] == FINISHED) & scores[[FINAL_RETURN, FINAL_TRAINING_RETURN]].isna().all(axis=1)
    cut_short = (runs["status"] == INTERRUPTED) & (runs["protocol"] != OWN_PROTOCOL)
    scores[blank] = np.nan
    lost = (runs["status"] == FAILED) | blank | cut_short
    unfinished = (runs["status"] != FINISHED) & ~lost
    # A run that a study's own deadline stopped carries its design. It was stopped for when it began, not how it did.
    stopped = unfinished & runs["error"].fillna("").astype(str).str.startswith(STOPPED) & runs["design"].isna()
    return scores.assign(lost=lost, stopped=stopped, pending=unfinished & ~stopped)


def _late_mean(curves: pd.DataFrame, budgets: pd.Series) -> pd.Series:
    """The mean of the evaluations from nine tenths of the budget on. One that is missing leaves no mean."""
    steps = curves.groupby("run")["steps"]
    end = np.fmin(steps.transform("max").astype(float), curves["run"].map(budgets).astype(float))
    # An interval is rounded to suit `n_envs`, which can put the evaluation meant for that point a little before it.
    rounding = _LAST_SHARE * end / steps.transform("size")
    late = curves[curves["steps"] >= (1 - _LAST_SHARE) * end - rounding].groupby("run")["value"]
    return late.mean().where(late.count() == late.size())


def _mean_height(curves: pd.DataFrame, only: pd.Series) -> pd.Series:
    """The area under each run's curve over its width, so that uneven points weigh as they should."""
    by_run = curves.groupby("run")
    width = by_run["steps"].diff()
    area = (width * (curves["value"] + by_run["value"].shift()) / 2).groupby(curves["run"]).sum()
    whole = by_run["value"].count() == by_run.size()
    return (area / width.groupby(curves["run"]).sum()).fillna(only).where(whole)
