"""The states of runs that are in jobs. The queue knows them better than a lock on another machine does."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from rlcompare.runner.slurm import ledger
from rlcompare.store.layout import Slot
from rlcompare.store.read import ORDER
from rlcompare.store.schema import FINISHED, INTERRUPTED, RUNNING

#: Of a run that waits in a job. It is shown, and never stored.
QUEUED = "queued"


def with_jobs(runs: pd.DataFrame, held: Mapping[str, ledger.Berth], store: Path) -> pd.DataFrame:
    """Add the runs that have no row yet, and the columns `job` and `job_state`, and correct `status`."""
    stored = set(runs["run_id"])
    if waiting := [{**berth.listed, "steps": 0} for run_id, berth in held.items() if run_id not in stored]:
        parts = [part for part in (runs, pd.DataFrame(waiting)) if len(part)]
        runs = pd.concat(parts).reindex(columns=runs.columns).sort_values(ORDER, ignore_index=True)
    runs = runs.astype({"status": object, "error": object})
    for index, run in runs[runs["status"] != FINISHED].iterrows():
        berth, is_occupied = held.get(run["run_id"]), ledger.occupant(Slot.of(store, run))
        if berth:
            state = RUNNING if is_occupied and berth.job.state != "PENDING" else QUEUED
            runs.loc[index, ["status", "error"]] = state, None
        elif is_occupied and run["status"] == RUNNING:
            runs.loc[index, "status"] = INTERRUPTED
    return runs.assign(
        job=runs["run_id"].map({run_id: berth.job.id for run_id, berth in held.items()}),
        job_state=runs["run_id"].map({run_id: berth.job.summary for run_id, berth in held.items()}),
    )
