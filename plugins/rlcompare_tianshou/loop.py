"""Driving a Tianshou algorithm through its Collector and `update`, as its trainer does but to the exact step."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any

import numpy as np
import torch
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step, torch_train_mode
from torch import nn

from rlcompare import Act, Environments, Setup, TorchAgent, steps_taken
from rlcompare_tianshou.parts import Parts

_COMMON_NAMES = {
    "actor_loss": "policy_loss",
    "vf_loss": "value_loss",
    "critic_loss": "value_loss",
    "critic1_loss": "value_loss",
    "ent_loss": "entropy",
    "alpha": "temperature",
}


class CollectorEnvs:
    """rlcompare's environments, with as much of Tianshou's vector interface as its Collector uses."""

    is_async = False

    def __init__(self, envs: Environments) -> None:
        self._envs, self.action_space = envs, envs.action_space

    def __len__(self) -> int:
        return self._envs.count

    def reset(self, env_id: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        observations = self._envs.reset() if env_id is None else self._next_observations[env_id]
        return observations, np.array([{} for _ in observations])

    def step(self, actions: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, ...]:
        step = self._envs.step(actions)
        self._next_observations = step.next_observations
        return step.observations, step.rewards, step.terminated, step.truncated, np.array([{} for _ in actions])


class TianshouAgent(TorchAgent):
    """Made before its algorithm, since it takes its own groups out of the native values. `wrap` completes it."""

    def __init__(self, setup: Setup) -> None:
        self.parts, self._envs = Parts(setup), setup.envs
        self._collect, self._update = setup.native.pop("collect"), setup.native.pop("update")
        sized = {"total_size": self._collect["n_step"], **setup.native.pop("buffer", {})}
        self.buffer = VectorReplayBuffer(buffer_num=setup.envs.count, **sized)
        # Its random_seed, 42 by default, would be shared by the sub-buffers and would not reach the choice among them.
        for index, buffer in enumerate([self.buffer, *self.buffer.buffers]):
            buffer._random_state = np.random.RandomState([setup.seed, index])
        #: Each is called with the steps so far, after every step and before the updates that it makes due.
        self.schedules: list[Callable[[int], None]] = [self.parts.optimizers.set_rates]
        self._latest: Any = None

    def wrap(self, algorithm: Any, **networks: nn.Module) -> "TianshouAgent":
        self.algorithm, self.networks = algorithm, networks
        if unknown := set(self._update) - {"repeat", *signature(algorithm.update).parameters}:
            raise TypeError(f"update() takes no argument {unknown.pop()!r}")
        return self

    def learn(self) -> None:
        policy = self.algorithm.policy
        # Without exploration_noise it applies neither epsilon nor action noise.
        collector = Collector(
            policy, CollectorEnvs(self._envs), self.buffer, exploration_noise=True, on_step_hook=self._follow_schedules
        )
        collector.reset()
        self._follow_schedules()
        with policy_within_training_step(policy):
            while True:
                self.round(collector, **self._collect)

    def round(self, collector: Any, n_step: int) -> None:
        """Collect a rollout and learn from it."""
        collector.collect(n_step=n_step)
        self._latest = self.algorithm.update(self.buffer, **self._update)
        collector.reset_buffer(keep_statistics=True)

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        policy = self.algorithm.policy
        policy.deterministic_eval = not sample  # Read outside a training step only.
        with policy_within_training_step(policy, False), torch_train_mode(policy, False), torch.no_grad():
            yield lambda observations: policy.map_action(policy(Batch(obs=observations, info=Batch())).act)

    def statistics(self) -> dict[str, float]:
        losses = self._latest.get_loss_stats_dict() if self._latest else {}
        losses.pop("gradient_steps", None)
        updates = max(map(steps_taken, self.parts.made))
        return {_COMMON_NAMES.get(name, name): value for name, value in losses.items()} | {"updates": updates}

    def _follow_schedules(self, *_: Any) -> None:
        for follow in self.schedules:
            follow(self._envs.steps)


class ReplayAgent(TianshouAgent):
    def round(self, collector: Any, n_step: int, random_steps: int = 0) -> None:
        """Collect up to the next round of updates. Tianshou has no warm-up of its own."""
        envs = self._envs
        end = envs.steps + n_step
        if (short := min(random_steps, end) - envs.steps) > 0:
            collector.collect(n_step=-(-short // envs.count) * envs.count, random=True)
        if envs.steps < end:
            collector.collect(n_step=end - envs.steps)
        if end > random_steps:
            options = dict(self._update)
            for _ in range(options.pop("repeat")):
                self._latest = self.algorithm.update(self.buffer, **options)

    def statistics(self) -> dict[str, float]:
        return super().statistics() | {"buffer_size": len(self.buffer)}
