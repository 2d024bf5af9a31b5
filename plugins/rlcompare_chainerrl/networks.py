"""Chainer's counterparts of the networks that the torch libraries share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import chainer
import numpy as np
from chainer import functions, links
from chainerrl import action_value, distribution
from chainerrl.agents import iqn
from chainerrl.links import FactorizedNoisyLinear, StatelessRecurrentSequential
from chainerrl.policies import GaussianHeadWithStateIndependentCovariance

from rlcompare import initial_layers


def _gated(gate: Callable[[Any], Any], x: Any) -> Any:
    return x * gate(x)


# A Sequential refuses to be copied if it holds a lambda.
_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "tanh": functions.tanh,
    "relu": functions.relu,
    "leaky_relu": partial(functions.leaky_relu, slope=0.01),
    "elu": functions.elu,
    "gelu": partial(_gated, functions.ndtr),
    "silu": partial(_gated, functions.sigmoid),
}


class Networks:
    """Builds from the native groups `model`, `init`, `head` and `noisy`, which it takes out."""

    def __init__(self, native: dict[str, Any], inputs: int, space: Any) -> None:
        self._model, self._init = native.pop("model"), native.pop("init")
        self._head, self._noisy = native.pop("head", None), native.pop("noisy", None)
        self._hidden, self._activation = self._model.pop("hidden_sizes"), _ACTIVATIONS[self._model.pop("activation")]
        self._dueling, self._cosines = self._model.pop("dueling", False), self._model.pop("cosines", None)
        self.lstm_size = self._model.pop("lstm_size", None)
        if self._model:
            raise TypeError(f"There is no native value model.{next(iter(self._model))}.")
        self._inputs, self._features = inputs, self.lstm_size or inputs
        self.actions = int(space.shape[0] if space.shape else space.n)

    def stochastic_policy(self) -> Any:
        head = distribution.SoftmaxDistribution
        if self._head is not None:  # With this var_func, its parameter is the log deviation.
            head = GaussianHeadWithStateIndependentCovariance(
                self.actions, var_type="diagonal", var_func=lambda x: functions.exp(2 * x), **self._head
            )
        return self._after_lstm(*self._mlp(self._features, self.actions, is_policy=True), head)

    def squashed_policy(self) -> Any:
        return chainer.Sequential(*self._mlp(self._inputs, 2 * self.actions, is_policy=True), _squashed_gaussian)

    def deterministic_policy(self) -> Any:
        layers = self._mlp(self._inputs, self.actions, is_policy=True)
        return chainer.Sequential(*layers, functions.tanh, distribution.ContinuousDeterministicDistribution)

    def value(self) -> Any:
        return self._after_lstm(*self._mlp(self._features, 1))

    def critic(self) -> Any:
        return chainer.Sequential(_joined, *self._mlp(self._inputs + self.actions, 1))

    def q_values(self) -> Any:
        return self._after_lstm(self._q_head(self._features, self._hidden), action_value.DiscreteActionValue)

    def q_distributions(self, n_atoms: int, v_min: float, v_max: float) -> Any:
        support = np.linspace(v_min, v_max, n_atoms, dtype=np.float32)

        def distributions(logits: Any) -> Any:
            return action_value.DistributionalDiscreteActionValue(functions.softmax(logits, axis=2), support)

        return chainer.Sequential(self._q_head(self._inputs, self._hidden, n_atoms), distributions)

    def q_quantiles(self) -> Any:
        split = max(1, len(self._hidden) - 1)
        sizes = [self._inputs, *self._hidden[:split]]
        embedding = iqn.CosineBasisLinear(self._cosines, sizes[-1])
        ((weights, biases),) = initial_layers([self._cosines, sizes[-1]], has_output=False, **self._init)
        embedding.linear.W.array[:], embedding.linear.b.array[:] = weights.T, biases
        return iqn.ImplicitQuantileQFunction(
            psi=chainer.Sequential(functions.identity, *self._layers(sizes, has_output=False)),
            phi=chainer.Sequential(embedding, functions.relu),
            f=self._q_head(sizes[-1], self._hidden[split:]),
        )

    def _q_head(self, inputs: int, hidden: Sequence[int], atoms: int | None = None) -> Any:
        shared = [inputs, *hidden[:-1]]
        trunk = self._layers(shared, has_output=False)
        widths = [self.actions, 1] if self._dueling else [self.actions]
        streams = [self._layers([shared[-1], *hidden[-1:], width * (atoms or 1)]) for width in widths]
        return _QHead(trunk, streams, atoms)

    def _after_lstm(self, *layers: Any) -> Any:
        if not self.lstm_size:
            return chainer.Sequential(*layers)
        return StatelessRecurrentSequential(links.NStepLSTM(1, self._inputs, self.lstm_size, 0), *layers)

    def _mlp(self, inputs: int, outputs: int, is_policy: bool = False) -> list[Any]:
        return self._layers([inputs, *self._hidden, outputs], is_policy=is_policy)

    def _layers(self, sizes: Sequence[int], has_output: bool = True, is_policy: bool = False) -> list[Any]:
        layers: list[Any] = []
        for weights, biases in initial_layers(sizes, has_output=has_output, is_policy=is_policy, **self._init):
            linear = links.Linear(*weights.shape, initialW=weights.T, initial_bias=biases)
            layers += [_NoisyLinear(linear, **self._noisy) if self._noisy else linear, self._activation]
        return layers[:-1] if has_output else layers


class _QHead(chainer.ChainList):
    """What `rlcompare.QHead` computes, without the last dimension if there are no atoms."""

    def __init__(self, trunk: list[Any], streams: list[list[Any]], atoms: int | None) -> None:
        parts = [[*trunk, *streams[0]]] if len(streams) == 1 else [[functions.identity, *trunk], *streams]
        super().__init__(*(chainer.Sequential(*part) for part in parts))
        self._shape = (-1, atoms) if atoms else (-1,)

    def forward(self, features: Any) -> Any:
        first, shape = self[0](features), (len(features), *self._shape)
        if len(self) == 1:
            return functions.reshape(first, shape)
        advantage, value = (functions.reshape(stream(first), shape) for stream in (self[1], self[2]))
        return value + advantage - functions.mean(advantage, axis=1, keepdims=True)


class _NoisyLinear(FactorizedNoisyLinear):
    """ChainerRL's own draws its means anew, whatever link it is given, and is noisy in evaluation too."""

    def __init__(self, linear: Any, **options: Any) -> None:
        super().__init__(linear, **options)
        self.mu.copyparams(linear)

    def __call__(self, x: Any) -> Any:
        return self.mu(x) if getattr(chainer.config, "mean_weights", False) else super().__call__(x)


def _joined(observations: Any, actions: Any) -> Any:
    return functions.concat((observations, actions))


def _squashed_gaussian(outputs: Any) -> Any:
    mean, log_std = functions.split_axis(outputs, 2, axis=1)
    return distribution.SquashedGaussianDistribution(mean, functions.exp(2 * functions.clip(log_std, -20.0, 2.0)))
