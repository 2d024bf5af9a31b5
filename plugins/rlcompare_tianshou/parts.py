"""Tianshou's networks, optimiser factories and noises, from native values."""

from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatdim
from tianshou.algorithm.modelfree.ddpg import ContinuousDeterministicPolicy
from tianshou.algorithm.optim import TorchOptimizerFactory
from tianshou.exploration import GaussianNoise, OUNoise
from tianshou.utils.net.common import Net
from tianshou.utils.net.continuous import ContinuousActorDeterministic, ContinuousActorProbabilistic, ContinuousCritic
from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic
from torch import nn

from rlcompare import ACTIVATIONS, Optimizers, Setup, initialize


class Parts:
    """Takes the dotted groups out of the native values and builds from them. What is left goes to the algorithm."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._net, self._init, self._optim = (setup.native.pop(key) for key in ("net", "init", "optim"))
        self._net["activation"] = ACTIVATIONS[self._net["activation"]]
        self._shared = self._net.pop("shared", False)
        self._inputs, self.actions = flatdim(setup.envs.observation_space), flatdim(setup.envs.action_space)
        self.policy_options = {"action_space": setup.envs.action_space, **setup.native.pop("policy", {})}
        self.optimizers = Optimizers()
        #: The torch optimisers that the factories have made, in order.
        self.made: list[torch.optim.Optimizer] = []

    def categorical_actor(self) -> nn.Module:
        # By default it ends in a softmax, and a distribution that takes logits would apply a second.
        actor = DiscreteActor(preprocess_net=self._trunk(), action_shape=self.actions, softmax_output=False)
        return self._ready(actor, is_policy=True)

    def gaussian_actor(self) -> nn.Module:
        options = {"unbounded": True, **self._setup.native.pop("actor")}  # By default its mean passes through tanh.
        log_std = options.pop("sigma_param", None)
        actor = ContinuousActorProbabilistic(preprocess_net=self._trunk(), action_shape=self.actions, **options)
        if log_std is not None:
            nn.init.constant_(actor.sigma_param, log_std)
        return self._ready(actor, is_policy=True, heads=2 if options.get("conditioned_sigma") else 1)

    def deterministic_policy(self) -> Any:
        actor = ContinuousActorDeterministic(preprocess_net=self._trunk(), action_shape=self.actions)
        options = self._setup.native.pop("noise")
        kind, policy = options.pop("kind"), _ClippingPolicy if options.pop("clip") else ContinuousDeterministicPolicy
        noises = {"none": lambda: None, "gaussian": GaussianNoise, "ornstein-uhlenbeck": partial(OUNoise, dt=1.0)}
        noise = noises[kind](**options)
        actor = self._ready(actor, is_policy=True)
        return policy(actor=actor, exploration_noise=noise, action_scaling=False, **self.policy_options)

    def value(self, actor: Any) -> nn.Module:
        return self._ready(DiscreteCritic(preprocess_net=actor.preprocess if self._shared else self._trunk()))

    def q_values(self) -> nn.Module:
        return self._ready(self._trunk(action_shape=self.actions))

    def critic(self) -> nn.Module:
        return self._ready(ContinuousCritic(preprocess_net=self._trunk(action_shape=self.actions, concat=True)))

    def optimizer(self, own: str = "", **base: Any) -> Any:
        """Return a factory. The native group `own` and then `base` go over the common options."""
        options = {**self._optim, **base, **self._setup.native.pop(own, {})}

        def make(parameters: Any) -> torch.optim.Optimizer:
            self.made.append(self.optimizers.make(parameters, **options))
            return self.made[-1]

        return TorchOptimizerFactory(make)

    def _trunk(self, **shape: Any) -> Any:
        return Net(state_shape=self._inputs, **shape, **self._net)

    def _ready(self, network: nn.Module, is_policy: bool = False, heads: int = 1) -> nn.Module:
        initialize(network, is_policy=is_policy, heads=heads, **self._init)
        return network.to(self._setup.device)


class _ClippingPolicy(ContinuousDeterministicPolicy):
    """Tianshou clips a noisy action for the environment, but keeps it unclipped for replay."""

    def add_exploration_noise(self, act: Any, batch: Any) -> Any:
        return np.clip(super().add_exploration_noise(act, batch), -1, 1)
