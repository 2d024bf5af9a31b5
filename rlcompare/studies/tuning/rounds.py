"""Training one round's trials, and reading how each ended from the store."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rlcompare.analysis.measures import MEAN_RETURN, score_runs
from rlcompare.errors import RunError
from rlcompare.plan import Run
from rlcompare.runner.controls import Callback, Evaluated
from rlcompare.store import write
from rlcompare.store.layout import Slot
from rlcompare.store.read import read_folders, read_rows
from rlcompare.store.schema import FAILED, FINISHED
from rlcompare.studies.tuning.search import PRUNED, Trial


@dataclass(frozen=True)
class Rounds:
    #: The trials' own store.
    store: Path
    #: Trains runs into it and stores their failures. It may ignore the callback: that costs only time.
    train: Callable[[Sequence[Run], Callback | None], object]
    seeds: Sequence[int]
    measure: str

    def play(self, trials: Sequence[Trial]) -> None:
        """Bring each trial to its end, and only then tell the searches, so that the order of ends does not count."""
        self._first_seed(trials)
        alive = [trial for trial in trials if not trial.status]
        runs = [trial.entry.run(seed) for seed in self.seeds for trial in alive]
        self._train([run for run in runs if run.seed != self.seeds[0]], None)
        stored = self._stored(runs)
        scores = score_runs(stored.assign(entry=stored["entry_id"])) if alive else stored
        for trial in alive:
            own = stored[stored["entry_id"] == trial.entry.entry_id]
            if (lost := scores.loc[own.index, "lost"]).any():
                trial.status = FAILED
                trial.error = own.loc[lost, "error"].fillna("It ended on no finite return.").iloc[0]
            elif (own["status"] == FINISHED).sum() < len(self.seeds):
                raise _unfinished(trial)
            else:
                means = scores.loc[own.index].mean(numeric_only=True)
                trial.status, trial.score = FINISHED, (float(means[self.measure]), float(means[MEAN_RETURN]))
        for trial in trials:
            trial.search.tell(trial)

    def _first_seed(self, trials: Sequence[Trial]) -> None:
        runs = [trial.entry.run(self.seeds[0]) for trial in trials]
        # Equal draws share a run. The first stands for them, since trial 0 is never pruned.
        judges = {run.run_id: trial for run, trial in reversed(list(zip(runs, trials, strict=True)))}
        curves = _curves(self._stored(runs))

        def prune(seen: Evaluated) -> bool:
            earlier = {step: value for step, value in curves[seen.run_id].items() if step < seen.step}
            curves[seen.run_id] = earlier | {seen.step: _mean(seen.returns)}
            return judges[seen.run_id].pruned_at(curves[seen.run_id]) is not None

        self._train([run for run in runs if judges[run.run_id].pruned_at(curves[run.run_id]) is None], prune)
        stored = self._stored(runs)
        curves, ends = _curves(stored), stored.set_index("run_id")
        for run, trial in zip(runs, trials, strict=True):
            last = trial.pruned_at(curve := curves[run.run_id])
            trial.curve = {step: value for step, value in curve.items() if 0 < step <= (last or step)}
            if last:
                trial.status = PRUNED
            elif (status := ends["status"].get(run.run_id)) == FAILED:
                trial.status, trial.error = FAILED, ends.loc[run.run_id, "error"]
            elif status != FINISHED:
                raise _unfinished(trial)

    def _train(self, runs: Sequence[Run], callback: Callback | None) -> None:
        if due := {run.run_id: run for run in runs if not write.is_whole(Slot.of(self.store, run.keys).finished)}:
            self.train(list(due.values()), callback)

    def _stored(self, runs: Sequence[Run]) -> pd.DataFrame:
        slots = [Slot.of(self.store, run.keys) for run in runs]
        return read_folders(
            [folder for slot in slots for folder in (slot.finished, slot.unfinished) if folder.exists()]
        )


def _curves(runs: pd.DataFrame) -> dict[str, dict[int, float]]:
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    rows = read_rows(runs, "evaluations", ["run_id", "step", "episode_return"])
    for (run_id, step), returns in rows.groupby(["run_id", "step"])["episode_return"]:
        curves[run_id][int(step)] = _mean(returns)
    return curves


def _mean(returns: Sequence[float]) -> float:
    """The same sum for a running trial and a stored one, or a tie with the median could fall both ways."""
    return float(np.mean(list(returns)))


def _unfinished(trial: Trial) -> RunError:
    """Counting it as bad, or leaving it out, would charge a library for what befell the machine."""
    return RunError(f"{trial.entry.name} was stopped, or could not be stored. The same command goes on with it.")
