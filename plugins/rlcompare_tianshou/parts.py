"""Tianshou's networks, optimiser factories and noises, from native values."""

from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatdim
from tianshou.algorithm.modelfree.ddpg import ContinuousDeterministicPolicy
from tianshou.algorithm.optim import TorchOptimizerFactory
from tianshou.exploration import GaussianNoise, OUNoise
from tianshou.utils.net.continuous import ContinuousActorDeterministic, ContinuousActorProbabilistic, ContinuousCritic
from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic
from torch import nn

from rlcompare import Encoder, Optimizers, QHead, Setup, initialize
from rlcompare_tianshou.networks import ImplicitQuantiles, Memory, QNetwork, Trunk, add_noise


class Parts:
    """Takes the dotted groups out of the native values and builds from them. What is left goes to the algorithm."""

    def __init__(self, setup: Setup) -> None:
        self._native, self._layout, self.device = setup.native, setup.envs.layout, setup.device
        self._net, self._init, self._optim = (setup.native.pop(key) for key in ("net", "init", "optim"))
        self._encoder = setup.native.pop("encoder", {})
        self._shares_trunk, self._shares_encoder = self._net.pop("shared", False), self._encoder.pop("shared", False)
        self.actions = flatdim(setup.envs.action_space)
        self.policy_options = {"action_space": setup.envs.action_space, **setup.native.pop("policy", {})}
        self.optimizers = Optimizers()
        #: The torch optimisers that the factories have made, in order.
        self.made: list[torch.optim.Optimizer] = []

    def categorical_actor(self) -> nn.Module:
        # By default it ends in a softmax, and a distribution that takes logits would apply a second.
        actor = DiscreteActor(preprocess_net=self._trunk(), action_shape=self.actions, softmax_output=False)
        return self._ready(actor, is_policy=True)

    def gaussian_actor(self) -> nn.Module:
        options = {"unbounded": True, **self._native.pop("actor")}  # By default its mean passes through tanh.
        log_std = options.pop("sigma_param", None)
        actor = ContinuousActorProbabilistic(preprocess_net=self._trunk(), action_shape=self.actions, **options)
        if log_std is not None:
            nn.init.constant_(actor.sigma_param, log_std)
        return self._ready(actor, is_policy=True, heads=2 if options.get("conditioned_sigma") else 1)

    def deterministic_actor(self) -> nn.Module:
        actor = ContinuousActorDeterministic(preprocess_net=self._trunk(), action_shape=self.actions)
        return self._ready(actor, is_policy=True)

    def deterministic_policy(self) -> Any:
        options = self._native.pop("noise")
        kind, policy = options.pop("kind"), _ClippingPolicy if options.pop("clip") else ContinuousDeterministicPolicy
        noises = {"none": lambda: None, "gaussian": GaussianNoise, "ornstein-uhlenbeck": partial(OUNoise, dt=1.0)}
        noise, actor = noises[kind](**options), self.deterministic_actor()
        return policy(actor=actor, exploration_noise=noise, action_scaling=False, **self.policy_options)

    def value(self, actor: Any) -> nn.Module:
        encoder = actor.preprocess.encoder if self._shares_encoder else None
        trunk = actor.preprocess if self._shares_trunk else self._trunk(encoder)
        return self._ready(DiscreteCritic(preprocess_net=trunk))

    def critic(self) -> nn.Module:
        return self._ready(ContinuousCritic(preprocess_net=self._trunk(actions=self.actions)))

    def q_network(self, output: nn.Module, atoms: int = 1) -> nn.Module:
        options = self._native.pop("q")
        size = options.pop("lstm_size", None)
        body = Memory(self._new_encoder(), self.device, size) if size else self._trunk(hidden_sizes=[])
        head = self._head(body, atoms, self._net["hidden_sizes"], **options)
        return QNetwork(body, head, output).to(self.device)

    def implicit_quantiles(self) -> nn.Module:
        options, sizes = self._native.pop("q"), self._net["hidden_sizes"]
        cosines = options.pop("num_cosines")
        # The embedding comes before the last hidden layer, unless it would then multiply a bare observation.
        before = max(len(sizes) - 1, 0 if self._layout.images else 1)
        body = self._trunk(hidden_sizes=sizes[:before])
        network = ImplicitQuantiles(body, self._head(body, 1, sizes[before:], **options), cosines)
        self._ready(network.embedding, heads=0)
        return network

    def optimizer(self, own: str = "", **base: Any) -> Any:
        """Return a factory. The native group `own` and then `base` go over the common options."""
        options = {**self._optim, **base, **self._native.pop(own, {})}

        def make(parameters: Any) -> torch.optim.Optimizer:
            self.made.append(self.optimizers.make(parameters, **options))
            return self.made[-1]

        return TorchOptimizerFactory(make)

    def _head(
        self,
        body: Any,
        atoms: int,
        sizes: list[int],
        *,
        dueling: bool,
        noisy_std: float | None = None,
        own_bias_noise: bool = False,
    ) -> QHead:
        """Return the layers that follow `body`. Both are then initialised, noisy if need be, and on the device."""
        head = QHead(body.output_dim, self.actions, atoms, dueling=dueling, **{**self._net, "hidden_sizes": sizes})
        for part, heads in ((body, 0), (head.trunk, 0), (head.advantage, 1), (head.value, 1)):
            if part is not None:
                initialize(part, is_policy=False, heads=heads, **self._init)
        if noisy_std is not None:
            add_noise(head, noisy_std, own_bias_noise)
            if isinstance(body, Trunk):
                add_noise(body.hidden, noisy_std, own_bias_noise)
        body.to(self.device)
        return head.to(self.device)

    def _new_encoder(self) -> Encoder:
        return Encoder(self._layout, **self._encoder)

    def _trunk(self, encoder: Encoder | None = None, **changes: Any) -> Trunk:
        return Trunk(encoder or self._new_encoder(), self.device, **{**self._net, **changes})

    def _ready(self, network: nn.Module, is_policy: bool = False, heads: int = 1) -> nn.Module:
        initialize(network, is_policy=is_policy, heads=heads, **self._init)
        return network.to(self.device)


class _ClippingPolicy(ContinuousDeterministicPolicy):
    """Tianshou clips a noisy action for the environment, but keeps it unclipped for replay."""

    def add_exploration_noise(self, act: Any, batch: Any) -> Any:
        return np.clip(super().add_exploration_noise(act, batch), -1, 1)
