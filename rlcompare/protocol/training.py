"""One run, from its job to its rows."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from rlcompare.adapter.agent import Agent, Environments, Setup, Transitions
from rlcompare.errors import RunError
from rlcompare.process import seed_globals, tune_torch
from rlcompare.protocol import datasets
from rlcompare.protocol.clock import Clock
from rlcompare.protocol.evaluation import EPISODE_CAP, Episode, evaluate
from rlcompare.protocol.meter import BudgetSpent, Meter
from rlcompare.protocol.observer import Observer
from rlcompare.protocol.seeding import AGENT, derived_seed
from rlcompare.protocol.stepping import close
from rlcompare.protocol.task import Task
from rlcompare.protocol.weights import policy_arrays, read_arrays, take_policy
from rlcompare.remote.agent import RemoteAgent

NO_UPDATE = "It made no update within the budget, so its scores are those of an untrained policy."
CAPPED = (
    f"The environment has no episode limit, so evaluation episodes were capped at {EPISODE_CAP} steps. "
    "Set max_episode_steps to choose the limit."
)


@dataclass
class Record:
    """What a run has found so far, apart from its training episodes."""

    initial_weights: bytes
    evaluations: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    metrics: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    caveats: list[str] = field(default_factory=list)
    #: The step of the next evaluation point.
    next_point: int = 0
    #: The steps of the snapshots that it went on from.
    resumed_at: list[int] = field(default_factory=list)
    #: The machines and loads that its time was spent under, as the runner names them.
    timed_under: set[Any] = field(default_factory=set)
    latest_returns: list[float] = field(default_factory=list)
    best_return: float = -math.inf
    #: The latest of the policies with that return, and the step of its point.
    best_policy: dict[str, np.ndarray] = field(default_factory=dict)
    best_step: int | None = None

    @property
    def latest_return(self) -> float | None:
        return sum(self.latest_returns) / len(self.latest_returns) if self.latest_returns else None

    def note(self, caveat: str) -> None:
        if caveat not in self.caveats:
            self.caveats.append(caveat)


class Training:
    """Builds an agent and trains it under the protocol. `episodes` take the place of the job's dataset."""

    def __init__(
        self, job: Mapping[str, Any], observer: Observer | None = None, episodes: Iterable[Any] | None = None
    ) -> None:
        self.job, self.observer = job, observer or Observer()
        self.clock, self.evaluation_clock = Clock(), Clock()
        _builder(job)  # Before the environment's module, which might shadow what the library imports.
        self.task = Task(job)
        self.meter = Meter(self.task, job, self.clock, self)
        if folder := job["inputs"].get("dataset"):
            episodes = datasets.read_episodes(folder, self.task)
        dataset = None if episodes is None else datasets.transitions(episodes, self.task, job["settings"])
        tune_torch(job["device"])  # After the environment's module, which may have set any of this.
        self.agent = build_agent(job, self.meter, dataset)
        if start := job["inputs"].get("init_from"):
            self.load_policy(read_arrays(start))
        self.record = Record(self._digest())

    def run(self) -> None:
        budget = self.job["steps"]
        if self.task.is_shared and not self.record.next_point:
            self._evaluate()
            self.meter.begin_again()
        try:
            with self.clock.running(), suppress(BudgetSpent):
                self.agent.learn()
        except Exception as error:
            self._require_finite_weights()  # A NaN there is the cause of whatever the library tripped over.
            if "probability tensor contains" in str(error):  # Torch's words, where finite weights overflow.
                raise self._diverged("The policy's probabilities are NaN") from error
            raise
        if self.meter.steps != budget:
            raise RunError(f"The agent stopped after {self.meter.steps} of its {budget} steps.")
        self._evaluate()
        if self._digest() == self.record.initial_weights:
            self.record.note(NO_UPDATE)
        if self.meter.support and (caveat := self.meter.support.caveat()):
            self.record.note(caveat)
        close(self.task.training_instances)

    def score(self) -> list[Episode]:
        return evaluate(self.agent, self.task, self.job, self.meter.steps)

    def save_policy(self) -> dict[str, np.ndarray]:
        return policy_arrays(self.agent, self.task)

    def load_policy(self, arrays: Mapping[str, np.ndarray]) -> None:
        take_policy(self.agent, self.task, arrays)

    def is_due(self) -> bool:
        return self.meter.steps >= self.record.next_point

    def before_step(self) -> None:
        if self.is_due() and not (self.task.is_shared and "dataset" not in self.job["needs"]):
            self._evaluate()
        self.observer.before_step()

    def between_episodes(self) -> None:
        if self.task.is_shared and self.is_due() and self.meter.steps < self.job["steps"]:
            self._evaluate()

    def _evaluate(self) -> None:
        """Score the policy once, for every point that is due. Only a shared environment makes that several."""
        record, steps, every = self.record, self.meter.steps, self.job["evaluation"]["every"]
        points = list(range(record.next_point, steps + 1, every))
        record.next_point += every * len(points)
        points += [steps] * (steps == self.job["steps"] and steps not in points)
        with self.clock.running(False):
            with self.evaluation_clock.running():
                self._require_finite_weights()
                episodes = self.score()
            made = {"actual_step": steps, "train_episodes": self.meter.episode_count}
            for point in points:
                for episode in episodes:
                    row = {"step": point, **made, "train_seconds": self.clock.seconds, **vars(episode)}
                    if row.pop("capped"):
                        record.note(CAPPED)
                    _append(record.evaluations, row)
            statistics = dict(self.agent.statistics())
            if any(episode.success is not None for episode in episodes):
                statistics["success_rate"] = sum(bool(episode.success) for episode in episodes) / len(episodes)
            for name, value in statistics.items():
                if math.isfinite(value):
                    _append(record.metrics, {"step": steps, "name": name, "value": float(value)})
            record.latest_returns = [episode.episode_return for episode in episodes]
            if (score := record.latest_return or 0.0) >= record.best_return:
                record.best_return, record.best_step = score, points[-1]
                record.best_policy = self.save_policy()
            self.observer.evaluated()

    def _digest(self) -> bytes:
        return hashlib.sha256(b"".join(array.tobytes() for array in self.agent.save().values())).digest()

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


def build_agent(job: Mapping[str, Any], envs: Environments, dataset: Transitions | None = None) -> Agent:
    """Seed the process for a job's agent, and build it."""
    builder = _builder(job)
    seed = derived_seed(job["seed"], AGENT)
    seed_globals(seed)
    if job["device"] != "cpu":
        torch.cuda.manual_seed_all(seed)
    envs.action_space.seed(seed)
    return builder(Setup(deepcopy(job["native"]), envs, seed, job["steps"], job["device"], dataset))


def _builder(job: Mapping[str, Any]) -> Callable[[Setup], Agent]:
    return partial(RemoteAgent, job["home"], job["builder"]) if job.get("home") else resolve_name(job["builder"])


def _append(columns: dict[str, list[Any]], row: Mapping[str, Any]) -> None:
    for name, value in row.items():
        columns[name].append(value)
