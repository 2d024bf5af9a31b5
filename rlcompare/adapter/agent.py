"""The contract between the core and an agent during one run.

The core calls the builder once with a `Setup`, then `Agent.learn`. The agent only steps `Setup.envs`: counting,
timing, evaluating and storing all happen inside those steps.

An agent in an environment of its own imports this too, so it needs no more than Python 3.7 and NumPy.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Callable, Mapping, NamedTuple, Sequence, Union

import numpy as np

if TYPE_CHECKING:
    import gymnasium
    from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

#: From a batch of observations, shape (n, size), to a batch of n actions. An algorithm that needs "masks" is also
#: given the batch's action masks.
Act = Callable[..., np.ndarray]

#: A number, or points [step, value] that straight lines join.
Schedule = Union[float, Sequence[Sequence[float]]]


def value_at(schedule: Schedule, step: float) -> float:
    """Return a schedule's value after `step` steps. It is level before its first point and after its last."""
    if isinstance(schedule, (int, float)):
        return schedule
    following = bisect_right([point[0] for point in schedule], step)
    if following in (0, len(schedule)):
        return schedule[-1 if following else 0][1]
    (start, first), (end, last) = schedule[following - 1], schedule[following]
    return first + (last - first) * (step - start) / (end - start)


class Step(NamedTuple):
    """One transition of each environment. The arrays are new, and the agent may keep them."""

    #: Where each action led: the final observation if the episode ended.
    observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    #: Cut short and not terminated: bootstrap from `observations`.
    truncated: np.ndarray
    #: What to act on next: the first observation of a new episode where one ended.
    next_observations: np.ndarray


class Layout(NamedTuple):
    """What lies where in an observation's row.

    Without images the row is float32. With them it is bytes, so that replay stays small: each image in turn, then the
    bytes of the float32 values. `Encoder` reads both kinds.
    """

    #: How many float32 values there are.
    values: int
    #: The shape of each image, as (channels, height, width).
    images: tuple[tuple[int, int, int], ...] = ()
    #: In a goal environment, the values begin with the achieved goal and then the desired one, each of this size.
    goal: int = 0


class Transitions(NamedTuple):
    """A dataset: episodes end to end, a row for each step, encoded and scaled as the environments' steps are."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    #: Where each action led.
    next_observations: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Environments(ABC):
    """A run's training environments, stepped together. An episode that ends is followed by a new one at once."""

    count: int
    #: Steps taken so far, summed over the environments: the position in every schedule.
    steps: int
    #: Of one environment. Always a flat Box, which `layout` describes.
    observation_space: Box
    layout: Layout
    #: Of one environment. It is flat, and choices count from 0. Values beyond a Box's bounds are clipped.
    action_space: Box | Discrete | MultiDiscrete | MultiBinary
    #: The step at which an episode is truncated at the latest, if that is known.
    episode_limit: int | None = None

    @abstractmethod
    def reset(self) -> np.ndarray:
        """Return first observations, shape (count, size). An episode that is under way is cut short."""

    @abstractmethod
    def step(self, actions: Any) -> Step:
        """Take one action in each environment.

        Past the budget this raises a BaseException that ends `Agent.learn`; let it through.
        """

    def safe_point(self) -> None:
        """Say that a copy of the agent, pickled now, would go on exactly if its `learn` were called.

        A resumable agent calls this often: between any two rounds of updates. It is free unless a snapshot is due.
        """
        return

    def untimed(self) -> AbstractContextManager[None]:
        """Hold the training clock still, for compiling or tracing a graph on its first use and for nothing else."""
        return nullcontext()

    def snapshot_due(self) -> bool:
        """Tell whether `safe_point` would take a snapshot now."""
        return False

    def add_time(self, times: Sequence[float]) -> None:
        """For the core's proxy: correct the clock by wall, processor and queued seconds. An adapter never calls it."""
        return

    def action_masks(self) -> np.ndarray:
        """Return which actions are allowed next, shape (count, choices). Needs "masks".

        The choices of a MultiDiscrete lie end to end, and each value of a MultiBinary has two.
        """
        raise NotImplementedError

    def goal_rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        """Return the reward to learn from for each row of goals, for hindsight replay."""
        raise NotImplementedError

    def begin_update(self) -> None:
        """Count one update from a dataset as one step. An algorithm that needs "dataset" calls this before each.

        It ends `Agent.learn` at the budget, as `step` does.
        """
        raise NotImplementedError

    def in_workers(self, work: Callable[[int, Environments], None]) -> None:
        """Fork a process for each environment, which calls `work` with its index and that one environment.

        The workers step at their own pace, and their `steps` counts all of them. What they learn must lie in shared
        memory: the agent in this process is the one evaluated, while every worker waits. It ends at the budget.
        """
        raise NotImplementedError

    def single(self) -> gymnasium.Env[Any, Any]:
        """Return the only environment as a plain Gymnasium one, for a library that wants no more."""
        if self.count != 1:
            raise ValueError(f"single() needs one environment, and there are {self.count}: leave n_envs unmapped.")
        from rlcompare.adapter.single import Single

        return Single(self)


@dataclass(frozen=True)
class Setup:
    """All that a builder gets. It sees native values only, so what `explain` shows is what the library gets."""

    #: The builder's own copy, nested at the dots of the names.
    native: dict[str, Any]
    envs: Environments
    #: The global generators of Python, NumPy and torch, and the action space, are seeded with this already.
    seed: int
    #: The budget.
    steps: int
    device: str
    #: For an algorithm that needs "dataset". It is None when the agent is built only to act.
    dataset: Transitions | None = None


class Agent(ABC):
    """A library's agent, ready to learn."""

    @abstractmethod
    def learn(self) -> None:
        """Train on the setup's environments. Make each update as soon as it is due, before the next step.

        An endless loop is fine: the environments end it at the budget. If the algorithm is `resumable`, this is also
        called on a copy that cloudpickle made at a safe point, and must go on from there without a reset.
        """

    @abstractmethod
    def policy(self, sample: bool) -> AbstractContextManager[Act]:
        """Yield the current policy: its most likely action or, with `sample`, a draw; never exploration noise.

        The core enters this from within a training step, once for each batch of fresh episodes. Row i stays episode
        i throughout, so recurrent state starts empty here. On leaving, modes and training's state are as they were.
        """

    @abstractmethod
    def save(self) -> dict[str, np.ndarray]:
        """Return a copy of the learned weights by name, without target networks."""

    @abstractmethod
    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        """Take weights that `save` returned under the same settings. Target networks take them too."""

    def statistics(self) -> Mapping[str, float]:
        """Return the library's latest statistics, under the common names where one fits."""
        return {}
