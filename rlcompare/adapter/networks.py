"""What adapters of torch libraries share, so that a setting builds the same thing in each of them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from rlcompare.adapter.agent import Agent, Schedule, value_at

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
}
OPTIMIZERS: dict[str, type[torch.optim.Optimizer]] = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop}


def mlp(inputs: int, outputs: int, *, hidden_sizes: Sequence[int], activation: str) -> nn.Sequential:
    """Build hidden layers and a linear output layer, for a library that leaves its networks to the caller."""
    sizes = [inputs, *hidden_sizes]
    hidden = (layer for size in pairwise(sizes) for layer in (nn.Linear(*size), ACTIVATIONS[activation]()))
    return nn.Sequential(*hidden, nn.Linear(sizes[-1], outputs))


def initialize(
    network: nn.Module,
    *,
    is_policy: bool,
    heads: int = 1,
    scheme: str,
    hidden_gain: float = math.sqrt(2),
    policy_gain: float = 0.01,
    value_gain: float = 1.0,
) -> None:
    """Apply the setting `initialization` to a network whose last `heads` linear layers are its outputs.

    The gains count for the orthogonal scheme only.
    """
    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    gains = [hidden_gain] * (len(layers) - heads) + [policy_gain if is_policy else value_gain] * heads
    for layer, gain in zip(layers, gains, strict=True):
        if scheme == "orthogonal":
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)
        elif scheme == "lecun":
            nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
            nn.init.zeros_(layer.bias)
        elif scheme == "xavier":
            nn.init.xavier_uniform_(layer.weight)
        elif scheme != "torch":
            raise ValueError(f"There is no initialisation {scheme!r}.")


class Optimizers:
    """Makes an agent's optimisers, and keeps their learning rates on schedule."""

    def __init__(self) -> None:
        self._scheduled: list[tuple[torch.optim.Optimizer, Schedule]] = []

    def make(self, parameters: Iterable[Any], *, name: str, lr: Schedule, **options: Any) -> torch.optim.Optimizer:
        arguments = {"lr": value_at(lr, 0), **options}
        return self.schedule(OPTIMIZERS[name](parameters, **arguments), lr)

    def schedule(self, optimizer: torch.optim.Optimizer, lr: Schedule) -> torch.optim.Optimizer:
        """Take charge of the rate of an optimiser that was made elsewhere."""
        if not isinstance(lr, int | float):
            self._scheduled.append((optimizer, lr))
        return optimizer

    def set_rates(self, step: int) -> None:
        """Call this before the updates that are due at `step`."""
        for optimizer, lr in self._scheduled:
            for group in optimizer.param_groups:
                group["lr"] = value_at(lr, step)


def steps_taken(optimizer: torch.optim.Optimizer) -> int:
    """Count an optimiser's steps. This is the statistic `updates`, which each library would count in its own way."""
    return max((int(state["step"]) for state in optimizer.state.values()), default=0)


class TorchAgent(Agent):
    """An agent that saves and loads `networks`: its learned modules by name."""

    networks: Mapping[str, nn.Module]

    def save(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in nn.ModuleDict(self.networks).state_dict().items()}

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        nn.ModuleDict(self.networks).load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
