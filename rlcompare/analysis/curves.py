"""Learning curves: one for each seed, and their mean with a band."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from rlcompare.analysis.inference import mean_interval
from rlcompare.errors import InputError, suggestion
from rlcompare.store.read import read_rows
from rlcompare.store.schema import FINISHED

AXES = ("steps", "episodes", "seconds")

_COLUMNS = {"step": "steps", "train_episodes": "episodes", "train_seconds": "seconds", "episode_return": "value"}
_MOST_POINTS = 500
_BATCH = 500


def seed_curves(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the mean evaluation return at each evaluation point of each run, finished or not.

    `runs` is from `read_entries`, or some of its rows. The columns are `run` (the index in `runs`), `entry`, `seed`,
    `status`, the `AXES` (NaN where a run did not record one) and `value`.
    """

    def reduce(rows: pd.DataFrame) -> pd.DataFrame:
        # A mean that skipped a missing return would flatter the run.
        rows["steps"] = rows.pop("actual_step").fillna(rows["steps"]).astype("int64")  # It waited for an episode's end.
        means = rows.assign(missing=~np.isfinite(rows["value"])).groupby(["run", "steps"], as_index=False).mean()
        return means.assign(value=means["value"].where(means["missing"] == 0)).drop(columns="missing")

    return _curves(runs, "evaluations", [*_COLUMNS, "actual_step"], reduce)


def training_curves(runs: pd.DataFrame, points: int = 50) -> pd.DataFrame:
    """Return the returns of *training* episodes, averaged over at most `points` equal stretches of each run.

    The columns are those of `seed_curves`. A point stands at the last episode that ended in its stretch.
    """

    def reduce(rows: pd.DataFrame) -> pd.DataFrame:
        stretches = rows.assign(episodes=rows.groupby("run").cumcount() + 1).groupby(["run", _stretch(rows, points)])
        return stretches.agg({**dict.fromkeys(AXES, "max"), "value": "mean"}).droplevel(1).reset_index()

    return _curves(runs, "episodes", ["step", "episode_return", "train_seconds"], reduce)


def metric_curves(runs: pd.DataFrame, points: int = 50) -> pd.DataFrame:
    """Return the libraries' own statistics as `training_curves` does returns, by `steps` alone, with their `name`."""

    def reduce(rows: pd.DataFrame) -> pd.DataFrame:
        stretches = rows.groupby(["run", "name", _stretch(rows, points)])
        return stretches.agg({"steps": "max", "value": "mean"}).droplevel(2).reset_index()

    return _curves(runs, "metrics", ["step", "name", "value"], reduce)


def mean_curves(curves: pd.DataFrame, x: str = "steps") -> pd.DataFrame:
    """Return each entry's mean over its finished seeds along one of the `AXES`, with a 95% t interval as the band.

    The columns are `entry`, `x`, `mean`, `low`, `high` and `seeds`. Seeds are interpolated onto the range that all of
    them cover, so every point averages the same seeds. The band is NaN where there is one seed, or no spread.
    """
    if x not in AXES:
        raise InputError(f"There is no axis {x!r}. {suggestion(x, AXES)}")
    # In plain arrays: a frame for each entry costs several times the arithmetic.
    runs, points = curves["run"].to_numpy(), curves[[x, "value"]].to_numpy(float)
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    rows = rows[np.lexsort((points[rows, 0], runs[rows]))]
    entries, statuses = curves["entry"].to_numpy(), curves["status"].to_numpy()
    lines = defaultdict(list)
    for of_run in np.split(rows, np.flatnonzero(np.diff(runs[rows])) + 1):
        if len(of_run) and statuses[of_run[0]] == FINISHED:
            lines[entries[of_run[0]]].append(points[of_run].T)
    means = [_mean_line(seeds) for seeds in lines.values()]
    frame = pd.DataFrame(np.concatenate([np.empty((0, 4)), *means]), columns=["x", "mean", "low", "high"])
    owners = pd.Series(list(lines), dtype=object).repeat([len(mean) for mean in means]).reset_index(drop=True)
    frame.insert(0, "entry", owners)
    return frame.assign(seeds=owners.map({entry: len(seeds) for entry, seeds in lines.items()}))


def _mean_line(seeds: list[np.ndarray]) -> np.ndarray:
    """Return rows of x, the mean and the ends of its interval, from each seed's x and values."""
    grid = _shared_grid([x for x, _ in seeds])
    return np.column_stack([grid, *mean_interval(np.column_stack([np.interp(grid, *seed) for seed in seeds]))])


def _shared_grid(xs: list[np.ndarray]) -> np.ndarray:
    first, last = max(x[0] for x in xs), min(x[-1] for x in xs)
    grid = np.unique(np.concatenate(xs))
    grid = grid[(grid >= first) & (grid <= last)]
    most = min(max(map(len, xs)) * 2, _MOST_POINTS)
    return grid if len(grid) <= most else np.linspace(first, last, most)


def _stretch(rows: pd.DataFrame, points: int) -> pd.Series:
    last = rows.groupby("run")["steps"].transform("max").clip(lower=1)
    return np.ceil(rows["steps"] * points / last).clip(lower=1).rename("stretch")


def _curves(
    runs: pd.DataFrame, table: str, columns: list[str], reduce: Callable[[pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    """Reduce a table's rows to points, a batch of runs at a time, so that the whole table is never in memory."""
    batches = (runs.iloc[start : start + _BATCH] for start in range(0, max(len(runs), 1), _BATCH))
    points = [reduce(read_rows(batch, table, ["run", *columns]).rename(columns=_COLUMNS)) for batch in batches]
    return pd.concat(points, ignore_index=True).join(runs[["entry", "seed", "status"]], on="run")
