"""The training environments, which hold the budget and record episodes whatever agent steps them."""

from array import array
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from rlcompare.adapter.agent import Environments, Step
from rlcompare.protocol.clock import Clock
from rlcompare.protocol.preprocessing import RewardFilter
from rlcompare.protocol.seeding import episode_seeds
from rlcompare.protocol.spaces import first_unusable
from rlcompare.protocol.task import Task, require_finite

_EPISODE_COLUMNS = {"step": "q", "episode_return": "d", "episode_length": "q", "terminated": "b", "train_seconds": "d"}


class BudgetSpent(BaseException):
    """Ends `Agent.learn`. It is no Exception, so that a library's own error handling lets it through."""


class Meter(Environments):
    """`before_step` is called as each step is asked for: by then the agent has made every update that was due."""

    def __init__(self, task: Task, job: Mapping[str, Any], clock: Clock, before_step: Callable[[], None]) -> None:
        self._task, self._clock, self._before_step = task, clock, before_step
        self._instances = task.training_instances
        self.count, self.steps = len(self._instances), 0
        self.observation_space, self.action_space = task.observations.space, deepcopy(task.actions.space)
        self._budget = job["steps"]
        self._truncation_ends = job["settings"]["time_limit"] == "terminal"
        self._rewards = RewardFilter(self.count, job["settings"])
        self._seeds = [episode_seeds(job["seed"], index) for index in range(self.count)]
        self._returns, self._lengths = [0.0] * self.count, [0] * self.count
        self._episodes: dict[str, array[Any]] = {name: array(code) for name, code in _EPISODE_COLUMNS.items()}
        self._raw = np.empty((self.count, task.observations.size))
        for index in range(self.count):
            self._begin_episode(index)
        self._take_in()

    @property
    def episode_count(self) -> int:
        return len(self._episodes["step"])

    def episodes(self) -> dict[str, np.ndarray]:
        """Return the columns of the episodes that have ended."""
        columns = {name: np.array(values) for name, values in self._episodes.items()}
        return {**columns, "terminated": columns["terminated"].astype(bool), "episode": np.arange(self.episode_count)}

    def reset(self) -> np.ndarray:
        if under_way := [index for index, length in enumerate(self._lengths) if length]:
            for index in under_way:
                self._end_episode(index, terminated=False)
            self._take_in()
        return self._task.filter(self._raw)

    def step(self, actions: Any) -> Step:
        if self.steps >= self._budget:
            raise BudgetSpent
        self._before_step()
        task, count, raw = self._task, self.count, self._raw
        rewards, terminated, ended = np.empty(count), np.empty(count, bool), np.empty(count, bool)
        for index, action in enumerate(task.actions.decode(actions, count)):
            observation, reward, is_terminal, is_cut = self._instances[index].step(action)
            task.observations.write(observation, raw[index])
            rewards[index], terminated[index], ended[index] = reward, is_terminal, is_terminal or is_cut
            self._returns[index] += reward
            self._lengths[index] += 1
        self.steps += count
        self._require_finite(rewards, "reward")

        if ended.any():
            self._require_finite(raw, "observation")
            final = raw.copy()
            for index in ended.nonzero()[0].tolist():
                self._end_episode(index, terminated[index])
            self._take_in()
            observations, following = task.filter(final), task.filter(raw)
        else:
            self._take_in()
            observations = task.filter(raw)
            following = observations.copy()
        if self._truncation_ends:
            terminated = ended
        return Step(observations, self._rewards(rewards, ended), terminated, ended > terminated, following)

    def _take_in(self) -> None:
        self._require_finite(self._raw, "observation")
        self._task.filter.update(self._raw)

    def _require_finite(self, values: np.ndarray, what: str) -> None:
        if first_unusable(values) is not None:
            require_finite(values, what, range(self.count), f"training environment {{}} at step {self.steps}")

    def _begin_episode(self, index: int) -> None:
        self._task.observations.write(self._instances[index].reset(next(self._seeds[index])), self._raw[index])
        self._returns[index], self._lengths[index] = 0.0, 0

    def _end_episode(self, index: int, terminated: bool) -> None:
        row = (self.steps, self._returns[index], self._lengths[index], int(terminated), self._clock.seconds)
        for column, value in zip(self._episodes.values(), row, strict=True):
            column.append(value)
        self._begin_episode(index)
