"""Driving a Tianshou algorithm through its Collector and `update`, as its trainer does but to the exact step."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any, Self

import numpy as np
import torch
from tianshou.data import Batch, Collector
from tianshou.utils.torch_utils import policy_within_training_step, torch_train_mode
from torch import nn
from torch.distributions import Categorical

from rlcompare import Act, Environments, Setup, TorchAgent, steps_taken, value_at
from rlcompare_tianshou import buffers
from rlcompare_tianshou.networks import without_draws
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
        self._next_observations = envs.reset()

    def __len__(self) -> int:
        return self._envs.count

    def reset(self, env_id: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The Collector asks only for episodes that have just begun, since the environments reset themselves."""
        observations = self._next_observations if env_id is None else self._next_observations[env_id]
        return observations, np.array([{} for _ in observations])

    def step(self, actions: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, ...]:
        step = self._envs.step(actions)
        self._next_observations = step.next_observations
        return step.observations, step.rewards, step.terminated, step.truncated, np.array([{} for _ in actions])


class TianshouAgent(TorchAgent):
    """Made before its algorithm, since it takes its own groups out of the native values. `wrap` completes it."""

    buffer: Any

    def __init__(self, setup: Setup) -> None:
        self.parts, self._envs = Parts(setup), setup.envs
        self._collect, self._update = setup.native.pop("collect", {}), setup.native.pop("update")
        #: Each is called with the steps so far, after every step and before the updates that it makes due.
        self.schedules: list[Callable[[int], None]] = [self.parts.optimizers.set_rates]
        self._collector: Any = None
        self._latest: Any = None

    def wrap(self, algorithm: Any, **networks: nn.Module) -> Self:
        self.algorithm, self.networks = algorithm.to(self.parts.device), networks
        lagged = {name: getattr(algorithm, "model_old" if name == "q" else f"{name}_old", None) for name in networks}
        self.targets = {name: getattr(old, "module", old) for name, old in lagged.items() if old is not None}
        if unknown := set(self._update) - {"repeat", *signature(algorithm.update).parameters}:
            raise TypeError(f"update() takes no argument {unknown.pop()!r}")
        return self

    def learn(self) -> None:
        self._follow_schedules()
        with policy_within_training_step(self.algorithm.policy):
            while True:
                self.round()
                self._envs.safe_point()

    @abstractmethod
    def round(self) -> None:
        """Collect up to the next updates, and make them."""

    def collect(self, **amount: Any) -> None:
        if self._collector is None:
            # Without exploration_noise it applies neither epsilon nor action noise.
            options: dict[str, Any] = {"exploration_noise": True, "on_step_hook": self._follow_schedules}
            self._collector = Collector(self.algorithm.policy, CollectorEnvs(self._envs), self.buffer, **options)
            self._collector.reset_env()
        self._collector.collect(**amount)

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        policy, state = self.algorithm.policy, None
        policy.deterministic_eval = not sample  # Read outside a training step only.

        def act(observations: np.ndarray) -> np.ndarray:
            nonlocal state
            result = policy(Batch(obs=observations, info=Batch()), state)
            state = result.state
            return policy.map_action(self._chosen(result, sample))

        with (
            policy_within_training_step(policy, False),
            torch_train_mode(policy, False),
            without_draws(policy),
            torch.no_grad(),
        ):
            yield act

    def statistics(self) -> dict[str, float]:
        losses = self._latest.get_loss_stats_dict() if self._latest else {}
        losses.pop("gradient_steps", None)
        updates = max(map(steps_taken, self.parts.made))
        return {_COMMON_NAMES.get(name, name): value for name, value in losses.items()} | {"updates": updates}

    def _chosen(self, result: Batch, sample: bool) -> Any:
        return result.act

    def _follow_schedules(self, *_: Any) -> None:
        for follow in self.schedules:
            follow(self._envs.steps)


class RolloutAgent(TianshouAgent):
    """Learns from a number of steps, or of whole episodes, and then forgets them."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.native.pop("buffer", {})
        if "n_episode" in self._collect:
            self.buffer = buffers.Growing(64, **options)
        else:
            self.buffer = buffers.replay(setup.envs, setup.seed, **{"total_size": self._collect["n_step"], **options})

    def round(self) -> None:
        self.collect(**self._collect)
        self._latest = self.algorithm.update(self.buffer, **self._update)
        self.buffer.reset(keep_statistics=True)


class ReplayAgent(TianshouAgent):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.native.pop("buffer")
        if options.get("prioritized"):
            beta, options["beta"] = options["beta"], value_at(options["beta"], 0)
            self.schedules.append(lambda step: self.buffer.set_beta(value_at(beta, step)))
        self.buffer = buffers.replay(setup.envs, setup.seed, **options)

    def round(self) -> None:
        """Tianshou has no warm-up of its own."""
        envs, random_steps = self._envs, self._collect["random_steps"]
        end = envs.steps + self._collect["n_step"]
        if (short := min(random_steps, end) - envs.steps) > 0:
            self.collect(n_step=-(-short // envs.count) * envs.count, random=True)
        if envs.steps < end:
            self.collect(n_step=end - envs.steps)
        if end > random_steps:
            options = dict(self._update)
            for _ in range(options.pop("repeat")):
                self._latest = self.algorithm.update(self.buffer, **options)

    def statistics(self) -> dict[str, float]:
        return super().statistics() | {"buffer_size": len(self.buffer)}


class OfflineAgent(TianshouAgent):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.buffer = None if setup.dataset is None else buffers.from_dataset(setup.dataset, setup.seed)

    def wrap(self, algorithm: Any, **networks: nn.Module) -> Self:
        if self.buffer is not None:
            self.buffer = algorithm.process_buffer(self.buffer)
        return super().wrap(algorithm, **networks)

    def round(self) -> None:
        self._envs.begin_update()
        self._follow_schedules()
        self._latest = self.algorithm.update(self.buffer, **self._update)


class CloningAgent(OfflineAgent):
    def _chosen(self, result: Batch, sample: bool) -> Any:
        """Its policy learns the chance of each choice, but only ever gives the likeliest."""
        if sample and self.algorithm.policy.action_type == "discrete":
            return Categorical(logits=result.logits).sample()
        return result.act
