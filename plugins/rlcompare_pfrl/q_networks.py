"""The networks of the DQN family: plain, categorical and implicit quantile values, dueling or noisy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pfrl
import torch
from pfrl.agents import iqn
from torch import nn

from rlcompare import QHead, Setup, mlp
from rlcompare_pfrl.networks import Networks


class QNetworks(Networks):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._dueling, self._noise = self._model.pop("dueling"), self._native.pop("noisy", None)

    def q_values(self) -> nn.Module:
        return self.on_trunk(lambda: self._values(1, pfrl.nn.Lambda(_plain_values)))

    def categorical(self) -> nn.Module:
        support = _Support(**self._native.pop("support"))
        return self._values(len(support.values), support)

    def implicit_quantiles(self) -> nn.Module:
        layers, width = self._encoded()
        sizes, cosines = self._model["hidden_sizes"], self._model.pop("cosines")
        # The embedding multiplies learned features, so an only hidden layer goes before it unless an encoder does.
        split = max(len(sizes) - 1, 0 if layers else 1)
        if before := sizes[:split]:
            *hidden, _ = mlp(width, 1, **self._model | {"hidden_sizes": before})
            layers.append(self._with_noise(self._initialized(nn.Sequential(*hidden), heads=0)))
            width = before[-1]
        embedding = nn.Sequential(iqn.CosineBasisLinear(cosines, width), nn.ReLU())
        head = self._head(width, 1, hidden_sizes=sizes[split:])
        return iqn.ImplicitQuantileQFunction(
            nn.Sequential(*layers), self._initialized(embedding, heads=0), nn.Sequential(head, nn.Flatten())
        )

    def _values(self, atoms: int, output: nn.Module) -> nn.Module:
        layers, width = self._encoded()
        return nn.Sequential(*layers, self._head(width, atoms), output)

    def _head(self, inputs: int, atoms: int, **changes: Any) -> nn.Module:
        head = QHead(inputs, self.actions, atoms, dueling=self._dueling, **self._model | changes)
        self._initialized(head.trunk, heads=0)
        for stream in filter(None, (head.advantage, head.value)):
            self._initialized(stream)
        return self._with_noise(head)

    def _with_noise(self, network: nn.Module) -> nn.Module:
        if self._noise is not None:
            for name, layer in list(network.named_modules()):
                if isinstance(layer, nn.Linear):
                    network.set_submodule(name, _NoisyLinear(layer, **self._noise))
        return network


@contextmanager
def without_noise(network: nn.Module) -> Iterator[None]:
    """Let noisy layers use their mean weights. PFRL's draw noise in evaluation too."""
    layers = [layer for layer in network.modules() if isinstance(layer, _NoisyLinear)]
    try:
        for layer in layers:
            layer.is_quiet = True
        yield
    finally:
        for layer in layers:
            layer.is_quiet = False


class _NoisyLinear(pfrl.nn.FactorizedNoisyLinear):
    """Torch's `training` flag cannot be the switch: PFRL also clears it to act in training, and on target networks."""

    is_quiet = False

    def __init__(self, mean: nn.Linear, **options: Any) -> None:
        super().__init__(mean, **options)
        self.mu = mean  # PFRL takes only the shape, which would lose the setting `initialization`.

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.mu(x) if self.is_quiet else super().forward(x)


def _plain_values(outputs: torch.Tensor) -> Any:
    return pfrl.action_value.DiscreteActionValue(outputs.squeeze(-1))


class _Support(nn.Module):
    values: torch.Tensor

    def __init__(self, n_atoms: int, v_min: float, v_max: float) -> None:
        super().__init__()
        self.register_buffer("values", torch.linspace(v_min, v_max, n_atoms), persistent=False)

    def forward(self, logits: torch.Tensor) -> Any:
        return pfrl.action_value.DistributionalDiscreteActionValue(logits.softmax(dim=-1), self.values)
