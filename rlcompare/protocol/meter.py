"""The training environments, which hold the budget and record episodes whatever agent steps them."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from copy import deepcopy
from itertools import repeat
from typing import Any, Protocol

import numpy as np

from rlcompare.adapter.agent import Environments, Step
from rlcompare.protocol.clock import Clock
from rlcompare.protocol.instances import Saved
from rlcompare.protocol.observer import Observer
from rlcompare.protocol.preprocessing import RewardFilter
from rlcompare.protocol.seeding import TRAINING, derived_seed
from rlcompare.protocol.stepping import call, together
from rlcompare.protocol.support import Support
from rlcompare.protocol.task import Task, is_finite, require_finite
from rlcompare.protocol.workers import serve_workers

_EPISODE_COLUMNS = {
    "step": "q",
    "episode_return": "d",
    "episode_length": "q",
    "terminated": "b",
    "success": "b",  # -1 where the environment does not say.
    "train_seconds": "d",
}
_STATE = (
    *("steps", "action_space", "rewards", "support"),
    *("_begun", "_returns", "_lengths", "_is_new", "_episodes", "_raw"),
)
_ALL = slice(None)

#: The meter that stands in for the pickled one while an agent is unpickled.
RESTORING: ContextVar["Meter"] = ContextVar("RESTORING")


class BudgetSpent(BaseException):
    """Ends `Agent.learn`. It is no Exception, so that a library's own error handling lets it through."""


class Listener(Protocol):
    observer: Observer

    def before_step(self) -> None:
        """A step is asked for: by now the agent has made every update that was due."""

    def between_episodes(self) -> None:
        """An episode has ended, and its instance is yet to be reset."""

    def is_due(self) -> bool:
        """Tell whether `before_step` would evaluate."""


class Meter(Environments):
    def __init__(self, task: Task, job: Mapping[str, Any], clock: Clock, listener: Listener) -> None:
        self._task, self.clock, self._listener = task, clock, listener
        self._instances, self._seed = task.training_instances, job["seed"]
        self.count, self.steps, self._budget = len(self._instances), 0, job["steps"]
        self.observation_space, self.layout = task.observations.space, task.observations.layout
        self.action_space = deepcopy(task.actions.space)
        self.episode_limit = job["env"]["max_episode_steps"]
        self._truncation_ends = job["settings"]["time_limit"] == "terminal"
        self._life_ends = job["settings"].get("end_on_life_loss", False)
        self._can_copy, self._can_replay = not (job["isolate"] or task.is_shared), not task.is_shared
        #: Whether a resumed run is held to the rows of an unbroken one. A shared environment may be a robot.
        self.repeats = job.get("repeats", True) and not task.is_shared
        if not self.repeats:
            list(together(self._instances, "keep_only_the_episode"))
        #: Whether asynchronous learners have stepped it.
        self.has_workers = False
        self.rewards = RewardFilter(self.count, job["settings"])
        is_categorical = {"value_min", "value_max", "gamma"} <= job["settings"].keys()
        self.support = Support(self.count, job["settings"]) if is_categorical else None
        self._begun, self._returns, self._lengths = [0] * self.count, [0.0] * self.count, [0] * self.count
        #: Whether the agent has yet to act in what is, to it, a new episode.
        self._is_new = np.ones(self.count, bool)
        self._episodes: dict[str, array[Any]] = {name: array(code) for name, code in _EPISODE_COLUMNS.items()}
        self._raw = task.observations.rows(self.count)
        self._begin_episodes(list(range(self.count)))
        self._take_in(_ALL)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restoring, ()

    @property
    def episode_count(self) -> int:
        return len(self._episodes["step"])

    def recent_return(self, episodes: int) -> float | None:
        recent = self._episodes["episode_return"][-episodes:]
        return sum(recent) / len(recent) if recent else None

    def episodes(self) -> dict[str, np.ndarray]:
        """Return the columns of the episodes that have ended."""
        columns = {name: np.array(values) for name, values in self._episodes.items()}
        return columns | {
            "terminated": columns["terminated"].astype(bool),
            "success": np.ma.masked_array(columns["success"] > 0, columns["success"] < 0),
            "episode": np.arange(self.episode_count),
        }

    def reset(self, rows: slice = _ALL) -> np.ndarray:
        if under_way := [index for index in range(self.count)[rows] if not self._is_new[index]]:
            for index in under_way:
                self._record(index, False, None)
            self._begin_episodes(under_way)
            self._take_in(rows)
        return self._task.seen(self._raw.part(rows))

    def step(self, actions: Any, rows: slice = _ALL) -> Step:
        """Step the environments in `rows`."""
        self._admit()
        task, indices = self._task, range(self.count)[rows]
        raw, count = self._raw if rows is _ALL else self._raw.part(rows), len(indices)
        rewards, terminated, ended = np.empty(count), np.empty(count, bool), np.empty(count, bool)
        over = []
        for row, outcome in enumerate(together(self._instances[rows], "step", task.actions.decode(actions, count))):
            index, is_over = indices[row], outcome.terminated or outcome.truncated
            task.observations.write(outcome.observation, raw, row)
            is_terminal = outcome.terminated or (outcome.life_lost and self._life_ends)
            rewards[row], terminated[row], ended[row] = outcome.reward, is_terminal, is_terminal or is_over
            self._returns[index] += outcome.reward
            self._lengths[index] += 1
            if is_over:
                over.append((index, outcome.terminated, outcome.success))
        self.steps += count
        self._is_new[rows] = ended
        self._require_finite(rewards, "reward", rows)

        if over:
            self._require_finite(raw.values, "observation", rows)
            final = raw.copy()
            for episode in over:
                self._record(*episode)
            self._begin_episodes([index for index, _, _ in over])
            self._take_in(rows)
            observations, following = task.seen(final), task.seen(raw)
        else:
            self._take_in(rows)
            observations = task.seen(raw)
            following = observations.copy()
        if self._truncation_ends:
            terminated = ended
        rewards = self.rewards(rewards, ended, rows)
        if self.support:
            self.support.add(indices, rewards.tolist(), ended.tolist())
        return Step(observations, rewards, terminated, ended > terminated, following)

    def safe_point(self) -> None:
        if self.snapshot_due():
            self._listener.observer.at_safe_point()

    def snapshot_due(self) -> bool:
        return self._listener.observer.wants_snapshot()

    def add_time(self, times: Sequence[float]) -> None:
        self.clock.add(times)

    def untimed(self) -> AbstractContextManager[None]:
        return self.clock.running(False)

    def action_masks(self, rows: slice = _ALL) -> np.ndarray:
        return self._task.masks(self._instances[rows])

    def goal_rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        space = self._task.observations.own["achieved_goal"]  # type: ignore[index]
        goals = (np.asarray(goal, space.dtype).reshape(-1, *space.shape) for goal in (achieved, desired))
        return self.rewards.frozen(call(self._instances[0], "goal_rewards", *goals))

    def begin_update(self) -> None:
        self._admit()
        self.steps += 1

    def in_workers(self, work: Callable[[int, Environments], None]) -> None:
        self.has_workers = True
        serve_workers(self, work, self._seed, lambda: self.steps >= self._budget or self._listener.is_due())

    def begin_again(self) -> None:
        """Begin each episode anew under its seed, after evaluation has used the instance."""
        self._begun = [begun - 1 for begun in self._begun]
        self._begin_episodes(list(range(self.count)))

    def state(self) -> dict[str, Any]:
        saved = list(together(self._instances, "save", repeat(self._can_copy)))
        saved = saved if self._can_replay else [each._replace(history=None) for each in saved]
        return {"instances": saved, **{name: getattr(self, name) for name in _STATE}}

    def restore(self, state: dict[str, Any]) -> bool:
        """Take a `state`, and tell whether every instance came back to its own."""
        saved: list[Saved] = state.pop("instances")
        vars(self).update(state)
        return False not in list(together(self._instances, "restore", saved))

    def _admit(self) -> None:
        if self.steps >= self._budget:
            raise BudgetSpent
        self._listener.before_step()

    def _take_in(self, rows: slice) -> None:
        values = self._raw.values[rows]
        self._require_finite(values, "observation", rows)
        self._task.filter.update(values)

    def _require_finite(self, values: np.ndarray, what: str, rows: slice) -> None:
        if not is_finite(values):
            require_finite(values, what, range(self.count)[rows], f"training environment {{}} at step {self.steps}")

    def _begin_episodes(self, indices: list[int]) -> None:
        # Seeding only the first would not do: `reset(seed=None)` often ends in `np.random.seed(None)`.
        seeds = [derived_seed(self._seed, TRAINING, index, self._begun[index]) for index in indices]
        firsts = together([self._instances[index] for index in indices], "reset", seeds)
        for index, observation in zip(indices, firsts, strict=True):
            self._task.observations.write(observation, self._raw, index)
            self._returns[index], self._lengths[index], self._is_new[index] = 0.0, 0, True
            self._begun[index] += 1

    def _record(self, index: int, terminated: bool, success: bool | None) -> None:
        said = -1 if success is None else int(success)
        row = (self.steps, self._returns[index], self._lengths[index], int(terminated), said, self.clock.seconds)
        for column, value in zip(self._episodes.values(), row, strict=True):
            column.append(value)
        self._listener.between_episodes()


def _restoring() -> Meter:
    return RESTORING.get()
