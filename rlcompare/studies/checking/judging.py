"""Measuring a case's runs against its criteria. The seeds are judged together, by their lower median."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_low

import numpy as np
import pandas as pd

from rlcompare.runner.controls import Evaluated
from rlcompare.store.read import read_rows
from rlcompare.studies.checking.cases import FINAL, TRAINING, Criteria

#: The training episodes in the mean that a callback gets.
_CALLBACK_WINDOW = 100


@dataclass(frozen=True)
class Measured:
    criterion: str
    measured: float
    required: float
    met: bool | None
    #: What each seed gave, in the order of the seeds.
    by_seed: tuple[float, ...] = ()

    @property
    def shortfall(self) -> str:
        if math.isnan(self.measured):
            return f"Most runs ended with no {self.criterion}."
        return f"Its {self.criterion} came to {self.measured:.6g}, below {self.required:.6g}."


def measure(runs: pd.DataFrame | None, criteria: Criteria) -> list[Measured]:
    """With no runs, only what is required is filled in."""
    required = {}
    if criteria.least_return is not None:
        name = f"best mean of {criteria.window} training episodes"
        name = name if criteria.measure == TRAINING else f"{criteria.measure} evaluation"
        required[name] = (criteria.least_return, lambda runs: _returns(runs, criteria))
    if criteria.least_pace:
        required["steps a second"] = (criteria.least_pace, lambda runs: runs["steps"] / runs["train_seconds"])
    elif criteria.least_steps:
        required["steps"] = (criteria.least_steps, lambda runs: runs["steps"])
    return [
        Measured(name, math.nan, least, None) if runs is None else _at_least(name, by_run(runs), least)
        for name, (least, by_run) in required.items()
    ]


def has_reached(criteria: Criteria, point: Evaluated) -> bool:
    """Tell at an evaluation whether a run is sure to measure at least its `stop_return`."""
    if criteria.stop_return is None or point.step == 0:
        return False
    if criteria.measure != TRAINING:
        return point.mean_return >= criteria.stop_return
    # If a whole stretch reaches a mean, so does one of the equal parts that it divides into.
    covered = point.train_episodes >= _CALLBACK_WINDOW and _CALLBACK_WINDOW % criteria.window == 0
    return covered and point.train_return is not None and point.train_return >= criteria.stop_return


def _at_least(criterion: str, values: Iterable[float], required: float) -> Measured:
    """The lower median meets a bound just if more than half of the seeds do, however far each went past it."""
    by_seed = tuple(map(float, values))
    middle = median_low(-math.inf if math.isnan(value) else value for value in by_seed)
    return Measured(criterion, middle if math.isfinite(middle) else math.nan, required, middle >= required, by_seed)


def _returns(runs: pd.DataFrame, criteria: Criteria) -> pd.Series:
    table = "episodes" if criteria.measure == TRAINING else "evaluations"
    rows = read_rows(runs, table, ["run", "step", "episode_return"])
    if criteria.measure == TRAINING:
        best = {
            run: _best_mean(group.to_numpy(), criteria.window) for run, group in rows.groupby("run")["episode_return"]
        }
        return pd.Series(best, dtype=float).reindex(runs.index)
    # The point at step 0 is left out: a policy that has learned nothing passes no learning test.
    points = rows[rows["step"] > 0].groupby(["run", "step"])["episode_return"].mean().groupby("run")
    return (points.nth(-1).droplevel("step") if criteria.measure == FINAL else points.max()).reindex(runs.index)


def _best_mean(returns: np.ndarray, window: int) -> float:
    """Only whole windows count, or one lucky first episode would pass. A run with less than one has its plain mean."""
    return float(pd.Series(returns).rolling(min(window, len(returns))).mean().max())
