"""Tianshou's buffers, fitted to rlcompare's rows, seeds and snapshots."""

from typing import Any

import numpy as np
from tianshou.data import (
    Batch,
    HERVectorReplayBuffer,
    PrioritizedVectorReplayBuffer,
    ReplayBuffer,
    ReplayBufferManager,
    VectorReplayBuffer,
)
from tianshou.data.batch import create_value

from rlcompare import Environments, Transitions


def replay(envs: Environments, seed: int, *, prioritized: bool = False, hindsight: bool = False, **options: Any) -> Any:
    """Return a buffer with a part for each environment."""
    if hindsight:
        return _seeded(Hindsight(envs, **options), seed)
    kinds = (Sequences, PrioritizedSequences) if "stack_num" in options else (Uniform, Prioritized)
    return _seeded(kinds[prioritized](buffer_num=envs.count, **options), seed)


def from_dataset(dataset: Transitions, seed: int) -> ReplayBuffer:
    columns: dict[str, Any] = {
        "obs": dataset.observations,
        "act": dataset.actions,
        "rew": dataset.rewards.astype(np.float64),  # As in its own buffers, and as its numba functions are compiled.
        "terminated": dataset.terminated,
        "truncated": dataset.truncated,
        "done": dataset.terminated | dataset.truncated,
        "obs_next": dataset.next_observations,
    }
    buffer = ReplayBuffer.from_data(**columns)
    buffer.last_index[0] = len(buffer) - 1  # It is left at 0, where it would cut n-step returns short.
    return _seeded(buffer, seed)


def _seeded(buffer: Any, seed: int) -> Any:
    # Its random_seed, 42 by default, would be shared by the sub-buffers and would not reach the choice among them.
    for index, each in enumerate([buffer, *getattr(buffer, "buffers", ())]):
        each._random_state = np.random.RandomState([seed, index])
    return buffer


class _Parted(ReplayBufferManager):
    """Its sub-buffers are views of its memory. Pickled plainly, they would double the file and come back as copies."""

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "buffers": [_without_rows(part) for part in self.buffers]}
        # Room that is not yet used is left out. Loading then copies the rows, so past half it would need more memory.
        if self._meta.get_keys() and 2 * len(self) < self.maxsize:
            state["_meta"] = [part._meta[: max(len(part), 1)] for part in self.buffers]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(used := state["_meta"], list):
            self._meta = create_value(used[0], self.maxsize, stack=False)
            for offset, rows in zip(self._offset, used, strict=True):
                self._meta[offset : offset + len(rows)] = rows
        if self._meta.get_keys():
            self._set_batch_for_children()

    def get_buffer_indices(self, start: int, stop: int) -> np.ndarray:
        """Give the Collector only the last step of each finished episode.

        It copies the episode out for a statistic that we do not read. With images that can take gigabytes, and
        prioritised replay raises if the episode is just as long as the sub-buffer.
        """
        return np.array([stop - 1])


def _without_rows(part: ReplayBuffer) -> ReplayBuffer:
    bare = object.__new__(type(part))  # What copy.copy makes of a buffer shares even its dict of attributes.
    vars(bare).update(vars(part), _meta=Batch())
    return bare


class Uniform(_Parted, VectorReplayBuffer):
    pass


class Prioritized(_Parted, PrioritizedVectorReplayBuffer):
    pass


class _Stacking(ReplayBufferManager):
    """Replays an observation as `rows`: up to `stack_num` of its episode, which end with itself at index `last`.

    Tianshou's own stacks repeat an episode's first row, which the policy never sees when it acts. And its stack of
    next observations lacks that row, so a cue given there would not reach the target.
    """

    def add(self, batch: Any, buffer_ids: Any = None) -> Any:
        batch.pop("policy")  # The LSTM's state at each step, which no update reads.
        return super().add(batch, buffer_ids)

    def __getitem__(self, index: Any) -> Any:
        batch, steps = super().__getitem__(index), [index]
        if self.stack_num == 1:  # Tianshou then gives bare rows.
            return batch
        for _ in range(self.stack_num - 1):
            steps.append(self.prev(steps[-1]))
        repeats = (np.diff(steps, axis=0) == 0).sum(axis=0)
        following = np.concatenate([batch.obs[:, 1:], batch.obs_next[:, -1:]], axis=1)
        batch.obs, batch.obs_next = _unpadded(batch.obs, repeats), _unpadded(following, np.maximum(repeats - 1, 0))
        return batch


def _unpadded(stacks: np.ndarray, repeats: np.ndarray) -> Batch:
    count, length = stacks.shape[:2]
    order = np.minimum(np.arange(length) + repeats[:, None], length - 1)
    return Batch(rows=stacks[np.arange(count)[:, None], order], last=length - 1 - repeats)


class Sequences(_Stacking, Uniform):
    pass


class PrioritizedSequences(_Stacking, Prioritized):
    pass


class Hindsight(_Parted, HERVectorReplayBuffer):
    """Takes and gives flat rows. Within, each has its goals beside it, under the names that Tianshou relabels."""

    def __init__(self, envs: Environments, **options: Any) -> None:
        super().__init__(buffer_num=envs.count, compute_reward_fn=envs.goal_rewards, horizon=1, **options)
        size = envs.layout.goal
        self._achieved, self._desired = slice(size), slice(size, 2 * size)

    def add(self, batch: Any, buffer_ids: Any = None) -> Any:
        # It looks `horizon` steps ahead for an episode's end, and not every environment states a limit.
        for part in self.buffers:
            part.horizon = max(part.horizon, part._ep_len + 1)
        batch.obs, batch.obs_next = self._split(batch.obs), self._split(batch.obs_next)
        return super().add(batch, buffer_ids)

    def __getitem__(self, index: Any) -> Any:
        batch = super().__getitem__(index)
        batch.obs, batch.obs_next = self._joined(batch.obs), self._joined(batch.obs_next)
        return batch

    def __getstate__(self) -> dict[str, Any]:
        self._restore_cache()  # It relabels in place, and undoes that only when it is next used.
        return super().__getstate__()

    def _split(self, rows: np.ndarray) -> Batch:
        return Batch(observation=rows, achieved_goal=rows[:, self._achieved], desired_goal=rows[:, self._desired])

    def _joined(self, parts: Batch) -> np.ndarray:
        rows = parts.observation.copy()
        rows[..., self._desired] = parts.desired_goal
        return rows


class Growing(ReplayBuffer):
    """For whole episodes of one environment, however long. Tianshou's buffers overwrite their oldest steps."""

    _meta: Any
    _indices: np.ndarray

    def add(self, batch: Any, buffer_ids: Any = None) -> Any:
        if len(self) == self.maxsize - 1:
            self._meta = self._meta[np.tile(self._indices, 2)]
            self.maxsize *= 2
            self._indices = np.arange(self.maxsize)
        return super().add(batch, buffer_ids)
