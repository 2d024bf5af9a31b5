"""Training and scoring the points of a chain, with whatever the store has already."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.analysis.attribution import Evidence, halvings
from rlcompare.analysis.measures import score_runs
from rlcompare.analysis.wording import counted
from rlcompare.errors import RunError
from rlcompare.plan import Run
from rlcompare.plan.variants import Chain
from rlcompare.runner.trainer import Trainer
from rlcompare.store import write
from rlcompare.store.layout import Slot
from rlcompare.store.read import read_folders


@dataclass
class Bench:
    """Reads from `store`, and trains what that lacks into the trainer's own."""

    chain: Chain
    seeds: Sequence[int]
    measure: str
    store: Path
    trainer: Trainer
    jobs_are_chosen: bool
    trained: int = 0
    _scores: dict[int, np.ndarray] = field(default_factory=dict)
    _starts: list[float] = field(default_factory=list)
    _found: dict[str, Path | None] = field(default_factory=dict)

    def runs(self, points: Sequence[int]) -> list[Run]:
        return [self.chain.entries[point].run(seed) for seed in self.seeds for point in points]

    def due(self, points: Sequence[int]) -> list[Run]:
        return [run for run in self.runs(points) if not self._stored(run)]

    def cost(self, first: Sequence[int]) -> dict[str, Any]:
        """Count the runs that a search from these points may have to train."""
        least, most = len(self.due(first)), len(self.due(range(len(self.chain.entries))))
        stored = read_folders([folder for folder in self._found.values() if folder])
        return {
            "least": least,
            "one_cause": min(least + halvings(first) * len(self.seeds), most),
            "most": most,
            "steps": self.chain.entries[0].spec["steps"],
            "seconds": float((stored["train_seconds"] + stored["eval_seconds"]).mean()) if len(stored) else None,
        }

    def evidence(self, points: Sequence[int]) -> Evidence:
        new = [point for point in points if point not in self._scores]
        if due := self.due(new):
            self.trainer.limit_jobs(due, self.jobs_are_chosen)
            self.trainer.train(due)
            self.trained += len(due)
        for point in new:
            self._score(self.runs([point]), point)
        if not any(np.isfinite(scores).any() for scores in self._scores.values()):
            cause = next(iter(self.trainer.errors.values()), "None ended on a finite return.")
            raise RunError(f"No run of A or B has a score, so there is no gap to explain. {cause}")
        return Evidence(dict(self._scores), float(pd.Series(self._starts, dtype=float).mean()))

    def _score(self, runs: Sequence[Run], point: int) -> None:
        slots = [(self._stored(run), self.trainer.slot(run)) for run in runs]
        folders = [found or (slot.finished if slot.finished.exists() else slot.unfinished) for found, slot in slots]
        rows = read_folders(folders).assign(entry=point)
        scores = score_runs(rows).set_index(rows["seed"])
        ended = scores.index[scores[self.measure].notna() | scores["lost"]]
        for run in runs:
            if run.seed not in ended:
                cause = self.trainer.errors.get(run.run_id, "")
                raise RunError(f"{run.name} has no score. The same command goes on with it. {cause}".strip())
        self._scores[point] = scores.loc[list(self.seeds), self.measure].to_numpy()
        self._starts += scores["start"].tolist()

    def _stored(self, run: Run) -> Path | None:
        """Return where the run lay finished when it was first asked for."""
        if run.run_id not in self._found:
            folders = (Slot.of(store, run.keys).finished for store in (self.store, self.trainer.store))
            self._found[run.run_id] = next(filter(write.is_whole, folders), None)
        return self._found[run.run_id]


def cost_text(cost: dict[str, Any], differences: int, seeds: int) -> str:
    opening = f"{counted(differences, 'difference')}, on {seeds} seeds."
    if not cost["most"]:
        return f"{opening} Every run is in the store."
    amount = counted(cost["most"], "run")
    if cost["least"] < cost["most"]:
        amount = f"{cost['least']:,} to {amount}"
    text = f"{opening} It trains {amount} of {cost['steps']:,} steps"
    if cost["one_cause"] < cost["most"]:
        text += f", and about {cost['one_cause']:,} if there is one cause"
    if cost["seconds"]:
        total = timedelta(seconds=round(cost["seconds"] * cost["one_cause"]))
        text += f". By the stored runs' times, {cost['one_cause']:,} take about {total} on one core"
    return f"{text}."
