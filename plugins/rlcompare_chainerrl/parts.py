"""The optimisers, buffers and explorers that ChainerRL leaves to its caller."""

import sys
from collections.abc import Callable
from typing import Any

import chainer
import numpy as np
from chainerrl import explorers, links, replay_buffers

from rlcompare import Schedule, Setup, value_at
from rlcompare_chainerrl.networks import Networks


class Parts:
    """Takes the dotted groups out of the native values and builds from them. What is left goes to the agent."""

    def __init__(self, setup: Setup) -> None:
        chainer.global_config.type_check = False  # As torch's checks on arguments are off for the other libraries.
        self.native, self.envs = setup.native, setup.envs
        self._inputs = setup.envs.observation_space.shape[0]
        self.networks = Networks(self.native, self._inputs, setup.envs.action_space)
        self._optimizer, self._max_grad_norm = self.native.pop("optimizer"), self.native.pop("max_grad_norm", None)
        #: Each is called with the steps so far, after every step and before the updates that it makes due.
        self.schedules: list[Callable[[int], None]] = []

    def follow(self, owner: Any, name: str, schedule: Schedule, least: float = 0.0) -> None:
        """Keep an attribute on schedule."""
        self.schedules.append(lambda step: setattr(owner, name, max(least, float(value_at(schedule, step)))))

    def optimizer(self, network: Any, own: str = "") -> Any:
        """Make an optimiser, with the native group `own` over the common options."""
        optimizer = self.bare_optimizer(**self.native.get(own, {})).setup(network)
        if self._max_grad_norm:
            optimizer.add_hook(chainer.optimizer_hooks.GradientClipping(self._max_grad_norm))
        return optimizer

    def bare_optimizer(self, **own: Any) -> Any:
        options = {**self._optimizer, **own}
        kinds = {"adam": (chainer.optimizers.Adam, "alpha"), "rmsprop": (chainer.optimizers.RMSprop, "lr")}
        (kind, rate), schedule = kinds[options.pop("name")], options.pop("lr")
        optimizer = kind(**options)
        self.follow(optimizer, rate, schedule)
        return optimizer

    def observation_normalizer(self) -> Any:
        options = self.native.pop("obs_normalizer", None)
        return None if options is None else links.EmpiricalNormalization(self._inputs, **options)

    def replay_buffer(self) -> Any:
        options, priorities = self.native.pop("replay_buffer"), self.native.pop("priorities", None)
        if self.networks.lstm_size:
            return _SequenceBuffer(**options)
        if not priorities:
            return replay_buffers.ReplayBuffer(**options)
        beta = priorities.pop("beta")
        buffer = replay_buffers.PrioritizedReplayBuffer(betasteps=None, **options, **priorities)
        self.follow(buffer, "beta", beta)
        return buffer

    def warm_up(self) -> tuple[int, int]:
        """Return the steps without updates, and those with uniformly random actions."""
        options = self.native.pop("warm_up")
        return options["steps"], options["steps"] if options.get("uniform", True) else 0

    def action_choice(self) -> Any:
        options = self.native.pop("explorer")
        if options.pop("kind") == "boltzmann":
            level, explorer = "T", explorers.Boltzmann()
        else:
            level, explorer = "epsilon", explorers.ConstantEpsilonGreedy(1.0, self.envs.action_space.sample)
        self.follow(explorer, level, options[level])
        return explorer

    def action_noise(self) -> Any:
        options = self.native.pop("explorer")
        kind = options.pop("kind")
        if kind == "gaussian":
            return explorers.AdditiveGaussian(options.pop("sigma"), low=-1, high=1, **options)
        if kind == "ornstein-uhlenbeck":
            return _ClippedOU(start_with_mu=True, **options)
        return explorers.Greedy(**options)


def smoothing(std: float, clip: float) -> Callable[[np.ndarray], np.ndarray]:
    """TD3's noise on target actions. ChainerRL takes it as a function, and its own has the numbers fixed."""
    return lambda actions: (actions + np.random.normal(0, std, actions.shape).astype("f").clip(-clip, clip)).clip(-1, 1)


class _ClippedOU(explorers.AdditiveOU):
    """AdditiveOU takes no bounds, so replay would hold actions that the environment never took."""

    def select_action(self, *arguments: Any, **options: Any) -> np.ndarray:
        return super().select_action(*arguments, **options).clip(-1, 1)


class _SequenceBuffer(replay_buffers.EpisodicReplayBuffer):
    """ChainerRL makes no update while it has fewer episodes than a batch. Until then, one gives several sequences."""

    @property
    def n_episodes(self) -> int:
        return sys.maxsize if self.episodic_memory else 0

    def sample_episodes(self, n_episodes: int, max_len: int | None = None) -> list[Any]:
        held = len(self.episodic_memory)
        counts = [held] * (n_episodes // held) + [n_episodes % held]
        draw = super().sample_episodes
        return [sequence for count in counts if count for sequence in draw(count, max_len)]
