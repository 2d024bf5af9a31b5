"""The policies and critics that PFRL leaves to its caller."""

from functools import partial
from typing import Any

import pfrl
import torch
from gymnasium.spaces import Box, Discrete, flatdim
from pfrl.agents import acer
from torch import distributions, nn

from rlcompare import Encoder, Setup, independent_choices, initialize, mlp


class Networks:
    """Takes the groups that describe networks out of the native values, and builds from them."""

    def __init__(self, setup: Setup) -> None:
        native = self._native = setup.native
        self._layout, self._space = setup.envs.layout, setup.envs.action_space
        self._model, self._init, self._encoder = native.pop("model"), native.pop("init"), native.pop("encoder", {})
        self._encoder_init = self._init | self._init.pop("encoder", {})
        self._shares_encoder = self._encoder.pop("shared", False)
        self._lstm_size = self._model.pop("lstm_size", None)
        #: The width of what the trunk gives, once there is one.
        self._features: int | None = None
        self.actions = flatdim(self._space)

    def on_trunk(self, build_head: Any) -> nn.Module:
        """Put the layers that all outputs share, if any, before the module that `build_head()` returns."""
        if not (self._shares_encoder or self._lstm_size):
            return build_head()
        layers, width = self._encoded()
        self._features = self._lstm_size or width
        if not self._lstm_size:
            return nn.Sequential(*layers, build_head())
        self._native["recurrent"] = True
        return pfrl.nn.RecurrentSequential(*layers, nn.LSTM(width, self._lstm_size), build_head())

    def policy_and_value(self) -> nn.Module:
        return self.on_trunk(lambda: pfrl.nn.Branched(self.stochastic_policy(), self.value()))

    def acer_head(self) -> nn.Module:
        if isinstance(self._space, Box):
            return acer.ACERContinuousActionHead(self.stochastic_policy(), self.value(), self.critic())
        q_values = self._network(self.actions).append(pfrl.q_functions.DiscreteActionValueHead())
        return acer.ACERDiscreteActionHead(self.stochastic_policy(), q_values)

    def stochastic_policy(self) -> nn.Module:
        if isinstance(self._space, Discrete):
            head = pfrl.policies.SoftmaxCategoricalHead()
        elif isinstance(self._space, Box):  # With this var_func, its parameter is the log deviation.
            head = pfrl.policies.GaussianHeadWithStateIndependentCovariance(
                self.actions, var_type="diagonal", var_func=lambda x: torch.exp(2 * x), **self._native.pop("head")
            )
        else:
            head = pfrl.nn.Lambda(partial(independent_choices, space=self._space))
        return self._network(self.actions, is_policy=True).append(head)

    def squashed_policy(self) -> nn.Module:
        return self._network(2 * self.actions, is_policy=True).append(pfrl.nn.Lambda(_squashed_gaussian))

    def deterministic_policy(self) -> nn.Module:
        return self._network(self.actions, is_policy=True).append(nn.Tanh()).append(pfrl.policies.DeterministicHead())

    def value(self) -> nn.Module:
        return self._network(1)

    def critic(self) -> nn.Module:
        layers, width = self._encoded()
        join = _EncodeAndConcat(*layers) if layers else pfrl.nn.ConcatObsAndAction()
        return nn.Sequential(join, *self._initialized(mlp(width + self.actions, 1, **self._model)))

    def observation_normalizer(self) -> Any:
        """PFRL's own, which its examples use on vectors. It would garble a row of bytes."""
        options = self._native.pop("obs_normalizer", None)
        if options is None or self._layout.images:
            return None
        return pfrl.nn.EmpiricalNormalization(self._layout.values, **options)

    def _network(self, outputs: int, is_policy: bool = False) -> nn.Sequential:
        layers, width = self._encoded()
        return nn.Sequential(*layers, *self._initialized(mlp(width, outputs, **self._model), is_policy))

    def _encoded(self) -> tuple[list[nn.Module], int]:
        """Return a new encoder if a network needs its own, and the width of what the hidden layers then get."""
        if self._features or not self._layout.images:
            return [], self._features or self._layout.values
        encoder = Encoder(self._layout, **self._encoder)
        _initialize(encoder, is_policy=False, heads=0, **self._encoder_init)
        return [encoder], encoder.size

    def _initialized(self, network: nn.Sequential, is_policy: bool = False, heads: int = 1) -> nn.Sequential:
        _initialize(network, is_policy=is_policy, heads=heads, **self._init)
        return network


@torch.no_grad()
def _initialize(network: Any, is_policy: bool, bias: float | None = None, policy_scale: float = 1, **rest: Any) -> None:
    """PFRL's Atari examples also start some biases at a constant, and shrink the policy's last layer."""
    initialize(network, is_policy=is_policy, **rest)
    if is_policy:
        network[-1].weight.mul_(policy_scale)
    for layer in network.modules():
        if bias is not None and isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            layer.bias.fill_(bias)


def _squashed_gaussian(outputs: torch.Tensor) -> distributions.Distribution:
    mean, log_std = outputs.chunk(2, dim=1)
    gaussian = distributions.Independent(distributions.Normal(mean, log_std.clamp(-20, 2).exp()), 1)
    # The cache gives log_prob the value before tanh, which could not be recovered where tanh saturates.
    return distributions.TransformedDistribution(gaussian, [distributions.TanhTransform(cache_size=1)])


class _EncodeAndConcat(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, pair: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        observations, actions = pair
        return torch.cat([self.encoder(observations), actions], dim=-1)
