"""One run, from its job to its rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from rlcompare.adapter.agent import Agent, Setup
from rlcompare.errors import RunError
from rlcompare.protocol.clock import Clock
from rlcompare.protocol.evaluation import EPISODE_CAP, Episode, evaluate
from rlcompare.protocol.meter import BudgetSpent, Meter
from rlcompare.protocol.seeding import AGENT, derived_seed, seed_globals
from rlcompare.protocol.task import Task

NO_UPDATE = "It made no update within the budget, so its scores are those of an untrained policy."
CAPPED = (
    f"The environment has no episode limit, so evaluation episodes were capped at {EPISODE_CAP} steps. "
    "Set max_episode_steps to choose the limit."
)
_REPORT_SECONDS = 0.5
_NORMALIZER = "normalizer/"


class Training:
    """Builds an agent and trains it under the protocol.

    `report` is called after each evaluation, and every half second between them, with the clock stopped.
    """

    def __init__(self, job: Mapping[str, Any], report: Callable[[], None] = lambda: None) -> None:
        self._job, self._report = job, report
        self.clock, self.evaluation_clock = Clock(), Clock()
        self.evaluations: dict[str, list[Any]] = defaultdict(list)
        self.metrics: dict[str, list[Any]] = defaultdict(list)
        self.caveats: list[str] = []
        self.latest_return: float | None = None
        self._next_point, self._next_report = 0, _REPORT_SECONDS

        builder = resolve_name(job["builder"])
        self.task = Task(job)
        self.meter = Meter(self.task, job, self.clock, self._before_step)
        _tune_torch()  # After the environment's module, which may have set any of this.
        seed = derived_seed(job["seed"], AGENT)
        seed_globals(seed)
        torch.manual_seed(seed)
        self.meter.action_space.seed(seed)
        self.agent: Agent = builder(Setup(deepcopy(job["native"]), self.meter, seed, job["steps"], job["device"]))

    def run(self) -> None:
        initial = self.agent.save()
        try:
            with self.clock.running(), suppress(BudgetSpent):
                self.agent.learn()
        except Exception as error:
            self._require_finite_weights()  # A NaN there is the cause of whatever the library tripped over.
            if "probability tensor contains" in str(error):  # Torch's words, where finite weights overflow.
                raise self._diverged("The policy's probabilities are NaN") from error
            raise
        if self.meter.steps != self._job["steps"]:
            raise RunError(f"The agent stopped after {self.meter.steps} of its {self._job['steps']} steps.")
        self._evaluation_point()
        if all(np.array_equal(initial.get(name, ()), array) for name, array in self.agent.save().items()):
            self.caveats.append(NO_UPDATE)
        for instance in self.task.training_instances:
            instance.close()

    def score(self) -> list[Episode]:
        return evaluate(self.agent, self.task, self._job, self.meter.steps)

    def save_policy(self) -> dict[str, np.ndarray]:
        """Return the weights and the normaliser as plain arrays."""
        return self.agent.save() | {_NORMALIZER + name: array for name, array in self.task.filter.save().items()}

    def load_policy(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.agent.load({name: array for name, array in arrays.items() if not name.startswith(_NORMALIZER)})
        self.task.filter.load({name.removeprefix(_NORMALIZER): array for name, array in arrays.items()})

    def _before_step(self) -> None:
        if self.meter.steps == self._next_point:
            self._next_point += self._job["evaluation"]["every"]
            self._evaluation_point()
        elif self.clock.seconds >= self._next_report:
            self._next_report = self.clock.seconds + _REPORT_SECONDS
            with self.clock.running(False):
                self._report()

    def _evaluation_point(self) -> None:
        with self.clock.running(False):
            with self.evaluation_clock.running():
                self._require_finite_weights()
                episodes = self.score()
            point = {"step": self.meter.steps, "train_episodes": self.meter.episode_count}
            for episode in episodes:
                row = {**point, "train_seconds": self.clock.seconds, **vars(episode)}
                if row.pop("capped") and CAPPED not in self.caveats:
                    self.caveats.append(CAPPED)
                _append(self.evaluations, row)
            for name, value in self.agent.statistics().items():
                if math.isfinite(value):
                    _append(self.metrics, {"step": self.meter.steps, "name": name, "value": float(value)})
            self.latest_return = sum(episode.episode_return for episode in episodes) / len(episodes)
            self._report()

    def _require_finite_weights(self) -> None:
        for name, array in self.agent.save().items():
            if not np.isfinite(array).all():
                value = "NaN" if np.isnan(array).any() else "infinite"
                raise self._diverged(f"The weights {name} are {value}")

    def _diverged(self, symptom: str) -> RunError:
        return RunError(
            f"{symptom} at step {self.meter.steps}: training diverged. "
            "Try a lower learning_rate, or normalise observations and rewards."
        )


def _tune_torch() -> None:
    """Settings of the process that are the same for all libraries and change no weight."""
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)
    torch.distributions.Distribution.set_default_validate_args(False)  # We look for NaN ourselves.
    # Optimisers mark each step for a profiler, though none runs here. With small networks that takes 4% of a run.
    marker: Any = torch.autograd.profiler.record_function
    marker.__enter__, marker.__exit__ = lambda self: self, lambda self, *_: None


def _append(columns: dict[str, list[Any]], row: Mapping[str, Any]) -> None:
    for name, value in row.items():
        columns[name].append(value)
