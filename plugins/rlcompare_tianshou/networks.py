"""Networks with the shapes that all libraries share, called as Tianshou calls its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from tianshou.data import Batch
from tianshou.utils.net.common import MLP, ModuleWithVectorOutput
from tianshou.utils.net.discrete import CosineEmbeddingNetwork, NoisyLinear
from torch import nn

from rlcompare import ACTIVATIONS, Encoder, QHead


class Trunk(ModuleWithVectorOutput):
    """The encoder and hidden layers. A critic's rows end in `actions` values, which join after the encoder."""

    def __init__(self, encoder: Encoder, device: str, actions: int = 0, *, activation: str, **options: Any) -> None:
        hidden = MLP(input_dim=encoder.size + actions, activation=ACTIVATIONS[activation], **options)
        super().__init__(hidden.output_dim)
        self.encoder, self.hidden = encoder, hidden.model
        self._device, self._actions = device, actions

    def forward(self, obs: Any, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        rows = torch.as_tensor(obs, device=self._device)
        if self._actions and self.encoder.towers:
            # Its critic has joined the two, so the action's gradient would be computed for each pixel too.
            observations, actions = rows[:, : -self._actions].detach(), rows[:, -self._actions :]
            features = torch.cat([self.encoder(observations), actions], dim=1)
        else:
            features = self.encoder(rows)
        return self.hidden(features), state


class Memory(ModuleWithVectorOutput):
    """The encoder and an LSTM, over one step from `state`, or over the replayed sequences of `buffers.Sequences`."""

    def __init__(self, encoder: Encoder, device: str, size: int) -> None:
        super().__init__(size)
        self.encoder, self.lstm = encoder, nn.LSTM(encoder.size, size, batch_first=True)
        self._device = device

    def forward(self, obs: Any, state: Any = None) -> tuple[torch.Tensor, Batch | None]:
        self.lstm.flatten_parameters()
        if isinstance(obs, Batch):
            outputs, _ = self.lstm(self._encoded(obs.rows))
            return outputs[torch.arange(len(outputs)), obs.last], None
        before = None if state is None else (state.hidden[None], state.cell[None])
        outputs, (hidden, cell) = self.lstm(self._encoded(obs)[:, None], before)
        # At an episode's end, the Collector clears a state that is a Batch, and fails to clear a bare tensor.
        return outputs[:, 0], Batch(hidden=hidden[0].detach(), cell=cell[0].detach())

    def _encoded(self, rows: Any) -> torch.Tensor:
        return self.encoder(torch.as_tensor(rows, device=self._device))


class QNetwork(nn.Module):
    """Gives what `output` makes of the head's numbers: values, probabilities of atoms, or quantiles."""

    def __init__(self, body: nn.Module, head: QHead, output: nn.Module) -> None:
        super().__init__()
        self.body, self.head, self.output = body, head, output

    def forward(self, obs: Any, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        features, state = self.body(obs, state)
        return self.output(self.head(features)), state


class _Drawing(nn.Module):
    """A module that draws random numbers, except within `without_draws`.

    Torch's modes cannot say when: Tianshou collects in evaluation mode, and keeps target networks in it.
    """

    draws = True


@contextmanager
def without_draws(network: nn.Module) -> Iterator[None]:
    """Let noisy layers use their mean weights, and IQN evenly spaced quantiles."""
    modules = [module for module in network.modules() if isinstance(module, _Drawing)]
    try:
        for module in modules:
            module.draws = False
        yield
    finally:
        for module in modules:
            module.draws = True


class ImplicitQuantiles(_Drawing):
    """Tianshou's ImplicitQuantileNetwork has a fixed kind of head, and draws its quantiles in evaluation too."""

    def __init__(self, body: Trunk, head: QHead, cosines: int) -> None:
        super().__init__()
        self.body, self.embedding, self.head = body, CosineEmbeddingNetwork(cosines, body.output_dim), head

    def forward(self, obs: Any, sample_size: int, state: Any = None, info: Any = None) -> tuple[Any, Any]:
        features, state = self.body(obs, state)
        if self.draws:
            taus = torch.rand(len(features), sample_size, device=features.device)
        else:
            taus = torch.linspace(0, 1, sample_size, device=features.device).repeat(len(features), 1)
        quantiles = self.head(features[:, None] * self.embedding(taus)).squeeze(-1)
        return (quantiles.transpose(1, 2).contiguous(), taus), state


class _NoisyLayer(NoisyLinear, _Drawing):
    """Has new noise in each pass. Tianshou's has none while collecting, and only its Rainbow ever renews it."""

    def __init__(self, mean: nn.Linear, std: float, own_bias_noise: bool) -> None:
        super().__init__(mean.in_features, mean.out_features, std)
        self.mu_W, self.mu_bias = mean.weight, mean.bias
        if not own_bias_noise:
            # As PFRL and ChainerRL scale it. Tianshou divides by the root of the inputs, as the paper does, and with
            # few observations that is several times the noise: enough to decide a comparison.
            self.sigma_bias = nn.Parameter(torch.full_like(mean.bias, std / mean.out_features**0.5))
        for name in ("eps_p", "eps_q"):  # As parameters, the draws would be saved as if they were learned.
            noise = getattr(self, name).data
            delattr(self, name)
            self.register_buffer(name, noise, persistent=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.training = self.draws
        if self.draws:
            NoisyLinear.sample(self)
        return super().forward(x)


def add_noise(network: nn.Module, std: float, own_bias_noise: bool) -> None:
    """Make each linear layer noisy. Its weights become the mean."""
    for name, child in network.named_children():
        if isinstance(child, nn.Linear):
            setattr(network, name, _NoisyLayer(child, std, own_bias_noise))
        else:
            add_noise(child, std, own_bias_noise)
