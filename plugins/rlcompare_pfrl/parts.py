"""The networks, optimisers and explorers that PFRL leaves to its caller."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pfrl
import torch
from gymnasium.spaces import Discrete, flatdim
from torch import distributions, nn

from rlcompare import Optimizers, Setup, initialize, mlp, value_at


class Parts:
    """Takes the dotted groups out of the native values and builds from them. What is left goes to the agent."""

    def __init__(self, setup: Setup) -> None:
        self._native, self._space = setup.native, setup.envs.action_space
        self._model, self._init, self._optimizer = (setup.native.pop(key) for key in ("model", "init", "optimizer"))
        self.inputs, self.actions = flatdim(setup.envs.observation_space), flatdim(self._space)
        self.optimizers = Optimizers()

    def stochastic_policy(self) -> nn.Module:
        if isinstance(self._space, Discrete):
            head = pfrl.policies.SoftmaxCategoricalHead()
        else:  # With this var_func, its parameter is the log deviation.
            head = pfrl.policies.GaussianHeadWithStateIndependentCovariance(
                self.actions, var_type="diagonal", var_func=lambda x: torch.exp(2 * x), **self._native.pop("head")
            )
        return self._network(self.inputs, self.actions, is_policy=True).append(head)

    def squashed_policy(self) -> nn.Module:
        return self._network(self.inputs, 2 * self.actions, is_policy=True).append(pfrl.nn.Lambda(_squashed_gaussian))

    def deterministic_policy(self) -> nn.Module:
        network = self._network(self.inputs, self.actions, is_policy=True)
        return network.append(nn.Tanh()).append(pfrl.policies.DeterministicHead())

    def value(self) -> nn.Module:
        return self._network(self.inputs, 1)

    def q_values(self) -> nn.Module:
        return self._network(self.inputs, self.actions).append(pfrl.q_functions.DiscreteActionValueHead())

    def critic(self) -> nn.Module:
        return self._network(self.inputs + self.actions, 1).insert(0, pfrl.nn.ConcatObsAndAction())

    def optimizer(self, network: nn.Module, own: dict[str, Any] | None = None) -> torch.optim.Optimizer:
        """Make an optimiser, with `own` options over the common ones."""
        options = {**self._optimizer, **(own or {})}
        if not (options.pop("eps_inside_sqrt", False) and options["name"] == "rmsprop"):
            return self.optimizers.make(network.parameters(), **options)
        del options["name"]
        lr = options.pop("lr")
        optimizer = pfrl.optimizers.RMSpropEpsInsideSqrt(network.parameters(), lr=value_at(lr, 0), **options)
        return self.optimizers.schedule(optimizer, lr)

    def learning_rate(self, lr: Any = None) -> Any:
        return self._optimizer["lr"] if lr is None else lr

    def replay_buffer(self) -> Any:
        return pfrl.replay_buffers.ReplayBuffer(**self._native.pop("replay_buffer"))

    def observation_normalizer(self) -> Any:
        options = self._native.pop("obs_normalizer", None)
        return None if options is None else pfrl.nn.EmpiricalNormalization(self.inputs, **options)

    def action_noise(self) -> Any:
        options = self._native.pop("explorer")
        kind = options.pop("kind")
        if kind == "gaussian":
            return pfrl.explorers.AdditiveGaussian(options.pop("sigma"), low=-1, high=1, **options)
        if kind == "ornstein-uhlenbeck":
            return _ClippedOU(start_with_mu=True, **options)
        return pfrl.explorers.Greedy(**options)

    def _network(self, inputs: int, outputs: int, is_policy: bool = False) -> nn.Sequential:
        network = mlp(inputs, outputs, **self._model)
        initialize(network, is_policy=is_policy, **self._init)
        return network


def smoothing(std: float, clip: float) -> Callable[[torch.Tensor], torch.Tensor]:
    """TD3's noise on target actions. PFRL takes it as a function, and its own has the numbers fixed."""
    return lambda actions: (actions + (std * torch.randn_like(actions)).clamp(-clip, clip)).clamp(-1, 1)


def _squashed_gaussian(outputs: torch.Tensor) -> distributions.Distribution:
    mean, log_std = outputs.chunk(2, dim=1)
    gaussian = distributions.Independent(distributions.Normal(mean, log_std.clamp(-20, 2).exp()), 1)
    # The cache gives log_prob the value before tanh, which could not be recovered where tanh saturates.
    return distributions.TransformedDistribution(gaussian, [distributions.TanhTransform(cache_size=1)])


class _ClippedOU(pfrl.explorers.AdditiveOU):
    """AdditiveOU takes no bounds, so replay would hold actions that the environment never took."""

    def select_action(self, *arguments: Any, **options: Any) -> np.ndarray:
        return super().select_action(*arguments, **options).clip(-1, 1)
