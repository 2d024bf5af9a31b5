"""The optimisers and explorers that PFRL leaves to its caller."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pfrl
import torch
from torch import nn

from rlcompare import Environments, Optimizers, Setup, value_at


class Parts:
    """Takes dotted groups out of the native values and builds from them. What is left goes to the agent."""

    def __init__(self, setup: Setup) -> None:
        self._native, self._device = setup.native, torch.device(setup.device)
        self._optimizer, self._rmsprop = setup.native.pop("optimizer"), setup.native.pop("rmsprop", {})
        self.optimizers = Optimizers()

    def optimizer(self, network: nn.Module, own: dict[str, Any] | None = None) -> torch.optim.Optimizer:
        """Make an optimiser, with `own` options over the common ones."""
        options = {**self._optimizer, **(own or {})}
        is_rmsprop = options["name"] == "rmsprop"
        options |= self._rmsprop if is_rmsprop else {}
        if not (options.pop("eps_inside_sqrt", False) and is_rmsprop):
            return self.optimizers.make(network.parameters(), **options)
        del options["name"]
        lr = options.pop("lr")
        optimizer = pfrl.optimizers.RMSpropEpsInsideSqrt(network.parameters(), lr=value_at(lr, 0), **options)
        return self.optimizers.schedule(optimizer, lr)

    def learning_rate(self, lr: Any = None) -> Any:
        return self._optimizer["lr"] if lr is None else lr

    def action_noise(self) -> Any:
        options = self._native.pop("explorer")
        kind = options.pop("kind")
        if kind == "gaussian":
            return pfrl.explorers.AdditiveGaussian(options.pop("sigma"), low=-1, high=1, **options)
        if kind == "ornstein-uhlenbeck":
            return _ClippedOU(start_with_mu=True, **options)
        return pfrl.explorers.Greedy(**options)

    def rest(self) -> dict[str, Any]:
        """Return the arguments of the agent's constructor, once all groups are taken."""
        return {"gpu": (self._device.index or 0) if self._device.type == "cuda" else None, **self._native}


def warm_up(steps: int, uniform: bool = True) -> Callable[[int], bool]:
    """Return whether the action after a number of steps is uniformly random."""
    return lambda step: uniform and step < steps


def random_action(envs: Environments) -> Callable[[], Any]:
    """A bound `sample` would be pickled with a copy of the space, whose generator the core does not restore."""
    return lambda: envs.action_space.sample()


def smoothing(std: float, clip: float) -> Callable[[torch.Tensor], torch.Tensor]:
    """TD3's noise on target actions. PFRL takes it as a function, and its own has the numbers fixed."""
    return lambda actions: (actions + (std * torch.randn_like(actions)).clamp(-clip, clip)).clamp(-1, 1)


class Boltzmann(pfrl.explorers.Boltzmann):
    """PFRL's refuses the values of its own categorical agents."""

    def select_action(self, t: int, greedy_action_func: Any, action_value: Any) -> Any:
        means = pfrl.action_value.DiscreteActionValue(action_value.q_values)
        return super().select_action(t, greedy_action_func, means)


class _ClippedOU(pfrl.explorers.AdditiveOU):
    """AdditiveOU takes no bounds, so replay would hold actions that the environment never took."""

    def select_action(self, *arguments: Any, **options: Any) -> np.ndarray:
        return super().select_action(*arguments, **options).clip(-1, 1)
