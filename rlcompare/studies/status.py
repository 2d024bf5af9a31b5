"""What a store holds: each run's state, and one run's evaluations."""

from os import PathLike
from pathlib import Path

import pandas as pd

from rlcompare.runner.slurm import ledger
from rlcompare.runner.slurm.states import with_jobs
from rlcompare.store.damage import with_lost_evaluations
from rlcompare.store.layout import DEFAULT_STORE
from rlcompare.store.read import read_rows, read_runs


def status(store: str | PathLike[str] = DEFAULT_STORE) -> pd.DataFrame:
    """Return a row for each run: its state, how far it got, its latest score, and any Slurm job that has it.

    The states are finished, running, queued, failed and interrupted.
    """
    root = Path(store).expanduser()
    held = ledger.berths(root)
    runs = with_latest_return(read_runs(store, empty_ok=bool(held)))
    runs = with_jobs(runs, held, root)
    shown = ["run_id", "library", "algorithm", "env", "seed", "entry_id", "label", "mode", "status", "steps", "budget"]
    return runs[[*shown, "latest_return", "train_seconds", "job", "job_state", "error", "path"]]


def with_latest_return(runs: pd.DataFrame) -> pd.DataFrame:
    """Add the mean return of each run's last evaluation so far. A run that has lost its evaluations has failed."""
    rows = read_rows(runs, "evaluations", ["run_id", "step", "episode_return"])
    last = rows[rows["step"] == rows.groupby("run_id")["step"].transform("max")]
    runs = with_lost_evaluations(runs, runs["run_id"].isin(last["run_id"]))
    return runs.assign(latest_return=runs["run_id"].map(last.groupby("run_id")["episode_return"].mean()))


def evaluation_table(run: pd.DataFrame) -> pd.DataFrame:
    """Summarise each evaluation point of one run, given as a frame of its one row."""
    rows = read_rows(run, "evaluations").rename(columns={"step": "steps"}).astype({"success": float})
    points = rows.groupby("steps", as_index=False)
    statistics = {"mean": "mean", "median": "median", "stdev": "std", "min": "min", "max": "max"}
    rates = {"success_rate": ("success", "mean")} if rows["success"].notna().any() else {}
    return points.agg(
        episodes=("train_episodes", "first"),
        seconds=("train_seconds", "first"),
        **{name: ("episode_return", statistic) for name, statistic in statistics.items()},
        **rates,
    )
