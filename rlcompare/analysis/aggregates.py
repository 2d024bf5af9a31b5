"""Final returns across environments: which entries and tasks are taken together, and on what scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.analysis import bootstrap
from rlcompare.analysis.measures import FINAL_RETURN

_ESTIMATE = ["value", "low", "high"]
_PROFILE_POINTS = 61


@dataclass(frozen=True)
class Across:
    aggregates: pd.DataFrame
    improvements: pd.DataFrame
    profiles: pd.DataFrame
    notes: tuple[str, ...]


def normalise(scores: pd.DataFrame) -> pd.Series:
    """Return final returns on a scale where 0 is the task's step-0 score and 1 its best entry's mean.

    With no step-0 score, 0 is the lowest final return. A failed seed gets the lower of 0 and its task's lowest score.
    A task on which no entry rose above 0 has no scale, and its scores are NaN.
    """
    task, final = scores["task_id"], scores[FINAL_RETURN]
    zero = scores["start"].groupby(task).transform("mean").fillna(final.groupby(task).transform("min"))
    one = final.groupby(scores["entry"]).transform("mean").groupby(task).transform("max")
    normalised = (final - zero) / (one - zero).where(one > zero)
    worst = normalised.groupby(task).transform("min").clip(upper=0)
    return normalised.fillna(worst.where(scores["lost"]))


def across_tasks(scores: pd.DataFrame) -> Across:
    """Aggregate the `normalised` column over environments, for each protocol apart. Entries are matched by name."""
    aggregates: list[list[Any]] = []
    improvements: list[list[Any]] = []
    profiles: list[list[Any]] = []
    notes: list[str] = []
    for protocol, everything in scores.groupby("protocol", sort=False):
        suite = largest_grid(everything.dropna(subset="normalised"))
        if suite.empty:
            continue
        seeds = {key: rows.to_numpy() for key, rows in suite.groupby(["name", "task_id"])["normalised"]}
        tasks, libraries = suite["task_id"].unique(), dict(zip(suite["name"], suite["library"], strict=True))
        contenders = {name: [seeds[name, task] for task in tasks] for name in libraries}
        # One seed on a task is resampled as itself, which would pass for certainty.
        sampled = {name: min(map(len, tasks)) > 1 for name, tasks in contenders.items()}
        low, high = np.quantile(suite["normalised"], [0.01, 0.99])
        thresholds = np.linspace(min(low, 0), max(high, 1), _PROFILE_POINTS)
        result = bootstrap.aggregate(contenders, thresholds)
        for name, library in libraries.items():
            for measure, values in (("iqm", result.iqm), ("optimality_gap", result.optimality_gap)):
                aggregates.append([protocol, name, library, len(tasks), measure, *_shown(values[name], sampled[name])])
            for threshold, values in zip(thresholds, result.profile[name].T, strict=True):
                profiles.append([protocol, name, library, threshold, *_shown(values, sampled[name])])
        for (a, b), chance in result.improvement.items():
            improvements.append([protocol, a, b, *_shown(chance, sampled[a] and sampled[b])])
        notes.extend(_notes(everything, suite, fewest=min(map(len, seeds.values()))))
    return Across(
        pd.DataFrame(aggregates, columns=["protocol", "name", "library", "tasks", "measure", *_ESTIMATE]),
        pd.DataFrame(improvements, columns=["protocol", "a", "b", *_ESTIMATE]),
        pd.DataFrame(profiles, columns=["protocol", "name", "library", "threshold", *_ESTIMATE]),
        tuple(notes),
    )


def largest_grid(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the runs of the largest full grid of several names and several environments, if there is one.

    The tasks are those of one name, or those that two share. A name alone would mostly be scaled by its own scores.
    """
    envs = dict(zip(scores["task_id"], scores["env"], strict=True))
    tasks_of = {name: frozenset(tasks) for name, tasks in scores.groupby("name", sort=False)["task_id"]}
    distinct = list(dict.fromkeys(tasks_of.values()))
    grids = [
        (tasks, [name for name, has in tasks_of.items() if tasks <= has])
        for tasks in dict.fromkeys(one & other for one in distinct for other in distinct)
        if len({envs[task] for task in tasks}) > 1
    ]
    contested = [(tasks, names) for tasks, names in grids if len(names) > 1]
    tasks, names = max(contested, key=lambda grid: len(grid[0]) * len(grid[1]), default=((), []))
    return scores[scores["task_id"].isin(tasks) & scores["name"].isin(names)]


def _shown(estimate: np.ndarray, sampled: bool) -> list[float]:
    value, low, high = estimate.tolist()
    return [value, low, high] if sampled and high - low > 1e-9 else [value, np.nan, np.nan]


def _notes(everything: pd.DataFrame, suite: pd.DataFrame, fewest: int) -> Iterator[str]:
    for column, why in (
        ("name", "as they lack results on some environment"),
        ("task_name", "as they lack an entry or a scale"),
    ):
        if missing := sorted(set(everything[column]) - set(suite[column])):
            yield f"Left out of the aggregates, {why}: {', '.join(missing)}."
    if suite.groupby("task_id")["start"].count().min() == 0:
        yield "Where there is no step-0 score, a normalised score of 0 is the lowest final return."
    if suite["lost"].any():
        yield "In the aggregates a failed seed counts as the worst score on its environment."
    if 1 < fewest < 10:
        yield f"Bootstrap intervals are too narrow with as few as {fewest} seeds: go by the verdicts, not by overlap."
