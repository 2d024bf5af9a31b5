"""What adapters of torch libraries share, so that a setting builds the same thing in each of them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import MultiBinary, MultiDiscrete
from torch import distributions, nn

from rlcompare.adapter.agent import Agent, Layout, Schedule, value_at

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
}
OPTIMIZERS: dict[str, type[torch.optim.Optimizer]] = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop}


#: Makes a layer from its numbers of inputs and outputs. A library's noisy layer can stand in for `nn.Linear`.
Linear = Callable[[int, int], nn.Module]


def mlp(
    inputs: int, outputs: int, *, hidden_sizes: Sequence[int], activation: str, linear: Linear = nn.Linear
) -> nn.Sequential:
    """Build hidden layers and a linear output layer, for a library that leaves its networks to the caller."""
    sizes = [inputs, *hidden_sizes]
    hidden = (layer for size in pairwise(sizes) for layer in (linear(*size), ACTIVATIONS[activation]()))
    return nn.Sequential(*hidden, linear(sizes[-1], outputs))


class Encoder(nn.Module):
    """From observations to `size` features: the first layers of every network, the same in every library.

    Each image is scaled to 0..1 and goes through convolutions and then, unless `features` is None, one dense layer.
    The other values follow as they are, so without images this has no weights. Leading dimensions are kept.
    """

    def __init__(
        self,
        layout: Layout,
        conv_layers: Sequence[Sequence[int]] = (),
        activation: str = "relu",
        features: int | None = None,
    ) -> None:
        super().__init__()
        self._shapes, self._has_values = layout.images, layout.values > 0
        self._widths = [*map(math.prod, layout.images), 4 * layout.values]
        self.towers, self.size = nn.ModuleList(), layout.values
        for shape in layout.images:
            tower, channels = nn.Sequential(), shape[0]
            for filters, *geometry in conv_layers:
                tower.extend([nn.Conv2d(channels, filters, *geometry), ACTIVATIONS[activation]()])  # type: ignore[arg-type]
                channels = filters
            size = tower.append(nn.Flatten())(torch.zeros(1, *shape)).shape[1]
            if features:
                tower.extend([nn.Linear(size, features), ACTIVATIONS[activation]()])
            self.towers.append(tower)
            self.size += features or size

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """Take rows in their own dtype, or cast to float as some libraries do."""
        if not self._shapes:
            return observations
        *images, rest = observations.reshape(-1, observations.shape[-1]).split(self._widths, dim=1)
        parts = [
            tower((image / 255).view(-1, *shape))
            for tower, image, shape in zip(self.towers, images, self._shapes, strict=True)
        ]
        if self._has_values:
            parts.append(rest.to(torch.uint8).flatten().clone().view(torch.float32).view(len(rest), -1))
        return torch.cat(parts, dim=1).view(*observations.shape[:-1], self.size)


class QHead(nn.Module):
    """From features to `atoms` numbers for each action, shape (..., actions, atoms).

    With `dueling`, value and advantage each have the last hidden layer to themselves.
    """

    def __init__(
        self,
        inputs: int,
        actions: int,
        atoms: int = 1,
        *,
        hidden_sizes: Sequence[int],
        activation: str,
        dueling: bool = False,
        linear: Linear = nn.Linear,
    ) -> None:
        super().__init__()
        self._shape = (actions, atoms)
        shared, last = hidden_sizes[:-1], hidden_sizes[-1:]
        options: dict[str, Any] = {"activation": activation, "linear": linear}
        self.trunk = nn.Sequential()
        if shared:
            self.trunk = mlp(inputs, shared[-1], hidden_sizes=shared[:-1], **options).append(ACTIVATIONS[activation]())
        inputs, options["hidden_sizes"] = [inputs, *shared][-1], last
        self.advantage = mlp(inputs, actions * atoms, **options)
        self.value = mlp(inputs, atoms, **options) if dueling else None

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        hidden = self.trunk(features)
        outputs = self.advantage(hidden).unflatten(-1, self._shape)
        if self.value is None:
            return outputs
        return self.value(hidden).unsqueeze(-2) + outputs - outputs.mean(dim=-2, keepdim=True)


def independent_choices(logits: torch.Tensor, space: MultiDiscrete | MultiBinary) -> distributions.Distribution:
    """Make the distribution over a MultiDiscrete or a MultiBinary from `flatdim(space)` logits."""
    if isinstance(space, MultiBinary):
        table = torch.stack([torch.zeros_like(logits), logits], dim=-1)
    else:  # Shorter rows are filled with choices that have no chance.
        rows, widest = logits.split(space.nvec.tolist(), dim=-1), int(space.nvec.max())
        table = torch.stack([nn.functional.pad(row, (0, widest - row.shape[-1]), value=-1e4) for row in rows], dim=-2)
    return distributions.Independent(distributions.Categorical(logits=table), 1)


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
    layers = [module for module in network.modules() if isinstance(module, nn.Linear | nn.Conv2d)]
    gains = [hidden_gain] * (len(layers) - heads) + [policy_gain if is_policy else value_gain] * heads
    for layer, gain in zip(layers, gains, strict=True):
        if scheme == "orthogonal":
            nn.init.orthogonal_(layer.weight, gain)
        elif scheme == "lecun":
            nn.init.normal_(layer.weight, std=layer.weight[0].numel() ** -0.5)
        elif scheme == "xavier":
            nn.init.xavier_uniform_(layer.weight)
        elif scheme != "torch":
            raise ValueError(f"There is no initialisation {scheme!r}.")
        if scheme in ("orthogonal", "lecun") and layer.bias is not None:
            nn.init.zeros_(layer.bias)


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
    #: The target network of each that has one, under the same name.
    targets: Mapping[str, nn.Module] = {}

    def save(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in nn.ModuleDict(self.networks).state_dict().items()}

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        nn.ModuleDict(self.networks).load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        for name, target in self.targets.items():
            target.load_state_dict(self.networks[name].state_dict())
