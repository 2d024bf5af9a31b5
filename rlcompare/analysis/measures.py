"""The measures, and each run's score on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rlcompare.analysis.curves import seed_curves
from rlcompare.store.read import read_rows
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, OWN_PROTOCOL, STOPPED

FINAL_RETURN, MEAN_RETURN, TRAIN_SECONDS = "final_return", "mean_return", "train_seconds"
STEPS_TO_THRESHOLD = "steps_to_threshold"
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


def score_runs(runs: pd.DataFrame, curves: pd.DataFrame | None = None, threshold: float | None = None) -> pd.DataFrame:
    """Return a column for each measure, on the index of `runs`. Only finished runs score.

    `start` is the return at step 0. `reached` tells whether a run met the threshold; one that never did counts as
    having taken all its steps. The training measures are only for imported runs with no evaluations. `lost` marks the
    runs that weigh against their entry: those that failed or ended on no finite return, and imported logs that stop
    short, which may be crashes. `stopped` marks those that a callback or a time limit ended, and `unread` those whose
    evaluations are damaged.
    """
    finished = runs[runs["status"] == FINISHED]
    curves = seed_curves(finished) if curves is None else curves[curves["run"].isin(finished.index)]
    last = curves.drop_duplicates("run", keep="last").set_index("run")
    scores = pd.DataFrame(np.nan, index=runs.index, columns=["start", *MEASURES, "reached"])
    scores["start"] = curves[curves["steps"] == 0].set_index("run")["value"]
    scores[FINAL_RETURN] = last["value"]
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
    scores = scores.astype(float).replace([np.inf, -np.inf], np.nan)
    blank = (runs["status"] == FINISHED) & scores[[FINAL_RETURN, FINAL_TRAINING_RETURN]].isna().all(axis=1)
    cut_short = (runs["status"] == INTERRUPTED) & (runs["protocol"] != OWN_PROTOCOL)
    scores[blank] = np.nan
    unread = blank & (runs["protocol"] == OWN_PROTOCOL) & ~runs.index.isin(last.index)
    stopped = (runs["status"] == INTERRUPTED) & runs["error"].fillna("").astype(str).str.startswith(STOPPED)
    lost = (runs["status"] == FAILED) | (blank & ~unread) | cut_short
    return scores.assign(lost=lost, stopped=stopped, unread=unread)


def _mean_height(curves: pd.DataFrame, only: pd.Series) -> pd.Series:
    """The area under each run's curve over its width, so that uneven points weigh as they should."""
    by_run = curves.groupby("run")
    width = by_run["steps"].diff()
    area = (width * (curves["value"] + by_run["value"].shift()) / 2).groupby(curves["run"]).sum()
    whole = by_run["value"].count() == by_run.size()
    return (area / width.groupby(curves["run"]).sum()).fillna(only).where(whole)
