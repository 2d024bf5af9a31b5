"""Writing what a run has made so far into its folder: its rows and its policies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlcompare.protocol.descriptions import described_spaces
from rlcompare.protocol.training import Training
from rlcompare.protocol.weights import SPACES
from rlcompare.runner.controls import Controls
from rlcompare.runner.snapshots import next_multiple
from rlcompare.store import write
from rlcompare.store.layout import BEST_POLICY_FILE, POLICY_FILE, step_policy_file


class Keeper:
    def __init__(self, folder: Path, row: Mapping[str, Any], training: Training, controls: Controls) -> None:
        self._folder, self._row, self._training, self._controls = folder, row, training, controls
        self._spaces = {SPACES: np.array(described_spaces(training.task.observations.own, training.task.actions.own))}
        self._best_step: int | None = None
        self._schedule()

    def is_policy_due(self) -> bool:
        meter = self._training.meter
        return meter.steps >= self._next_step or meter.episode_count >= self._next_episode

    def keep_policy(self) -> None:
        path = step_policy_file(self._folder, self._training.meter.steps)
        path.parent.mkdir(exist_ok=True)
        self._write_policy(path, self._training.save_policy())
        self._schedule()

    def keep_latest_policy(self) -> None:
        self._write_policy(self._folder / POLICY_FILE, self._training.save_policy())

    def keep_rows(self, **changes: Any) -> None:
        """The run's own row goes last, so that it never promises more than is there."""
        training, record, row = self._training, self._training.record, {**self._row, **changes}
        if record.best_step != self._best_step:
            self._write_policy(self._folder / BEST_POLICY_FILE, record.best_policy)
            self._best_step = record.best_step
        write.write_table(self._folder, "evaluations", row, record.evaluations)
        write.write_table(self._folder, "episodes", row, training.meter.episodes())
        write.write_table(self._folder, "metrics", row, record.metrics)
        row |= {
            "steps": training.meter.steps,
            "best_step": record.best_step,
            "resumed_at": record.resumed_at,
            "train_seconds": training.clock.seconds,
            "cpu_seconds": training.clock.cpu_seconds,
            "queued_seconds": training.clock.queued_seconds,
            "eval_seconds": training.evaluation_clock.seconds,
            "caveats": [*row["caveats"], *record.caveats],
        }
        write.write_run(self._folder, row)

    def _write_policy(self, path: Path, arrays: Mapping[str, Any]) -> None:
        with write.replacing(path) as file:
            np.savez(file, **{**arrays, **self._spaces})

    def _schedule(self) -> None:
        meter = self._training.meter
        self._next_step = next_multiple(meter.steps, self._controls.save_every)
        self._next_episode = next_multiple(meter.episode_count, self._controls.save_every_episodes)
