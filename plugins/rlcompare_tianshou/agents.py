"""Tianshou's algorithms, assembled from native values."""

import math
from functools import partial
from typing import Any

from gymnasium.spaces import Box, Discrete
from tianshou.algorithm import (
    A2C,
    C51,
    CQL,
    DDPG,
    DQN,
    IQN,
    PPO,
    QRDQN,
    SAC,
    TD3,
    DiscreteCQL,
    RainbowDQN,
    Reinforce,
)
from tianshou.algorithm.imitation.imitation_base import ImitationPolicy, OfflineImitationLearning
from tianshou.algorithm.modelfree.c51 import C51Policy
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.iqn import IQNPolicy
from tianshou.algorithm.modelfree.qrdqn import QRDQNPolicy
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.modelfree.sac import AutoAlpha, SACPolicy
from torch import nn
from torch.distributions import Categorical, Distribution, Independent, Normal

from rlcompare import Setup, independent_choices, value_at
from rlcompare_tianshou import compilation  # noqa: F401
from rlcompare_tianshou.loop import CloningAgent, OfflineAgent, ReplayAgent, RolloutAgent, TianshouAgent
from rlcompare_tianshou.parts import Parts
from rlcompare_tianshou.trpo import CheckedTRPO


def ppo(setup: Setup) -> TianshouAgent:
    clip = setup.native.pop("eps_clip")
    agent = _on_policy(PPO, setup)
    agent.schedules.append(lambda step: setattr(agent.algorithm, "eps_clip", value_at(clip, step)))
    return agent


def a2c(setup: Setup) -> TianshouAgent:
    return _on_policy(A2C, setup)


def trpo(setup: Setup) -> TianshouAgent:
    return _on_policy(CheckedTRPO, setup)


def reinforce(setup: Setup) -> TianshouAgent:
    agent = RolloutAgent(setup)
    policy = _stochastic_policy(agent.parts)
    return agent.wrap(Reinforce(policy=policy, optim=agent.parts.optimizer(), **setup.native), actor=policy.actor)


def dqn(setup: Setup) -> TianshouAgent:
    agent = ReplayAgent(setup)
    return _q_learning(DQN, setup, agent, DiscreteQLearningPolicy, agent.parts.q_network(nn.Flatten()))


def c51(setup: Setup, kind: Any = C51) -> TianshouAgent:
    agent = ReplayAgent(setup)
    model = agent.parts.q_network(nn.Softmax(dim=-1), agent.parts.policy_options["num_atoms"])
    return _q_learning(kind, setup, agent, C51Policy, model)


def rainbow(setup: Setup) -> TianshouAgent:
    return c51(setup, RainbowDQN)


def qrdqn(setup: Setup) -> TianshouAgent:
    return _quantile_regression(QRDQN, setup, ReplayAgent(setup))


def iqn(setup: Setup) -> TianshouAgent:
    agent = ReplayAgent(setup)
    return _q_learning(IQN, setup, agent, IQNPolicy, agent.parts.implicit_quantiles())


def sac(setup: Setup) -> TianshouAgent:
    return _soft_actor_critic(SAC, setup, ReplayAgent(setup))


def td3(setup: Setup) -> TianshouAgent:
    agent = ReplayAgent(setup)
    return _actor_critic(TD3, setup, agent, agent.parts.deterministic_policy(), "critic", "critic2")


def ddpg(setup: Setup) -> TianshouAgent:
    agent = ReplayAgent(setup)
    return _actor_critic(DDPG, setup, agent, agent.parts.deterministic_policy(), "critic")


def cql(setup: Setup) -> TianshouAgent:
    agent = _soft_actor_critic(CQL, setup, OfflineAgent(setup))
    # It optimises the Lagrange multiplier on the CPU, and on another device would read a copy that never changes.
    (multiplier,) = agent.algorithm.cql_alpha_optim.param_groups[0]["params"]
    multiplier.data = multiplier.data.to(setup.device)
    agent.algorithm.cql_log_alpha = multiplier
    return agent


def discrete_cql(setup: Setup) -> TianshouAgent:
    return _quantile_regression(DiscreteCQL, setup, OfflineAgent(setup))


def bc(setup: Setup) -> TianshouAgent:
    agent = CloningAgent(setup)
    parts = agent.parts
    actor = parts.deterministic_actor() if isinstance(setup.envs.action_space, Box) else parts.categorical_actor()
    policy = ImitationPolicy(actor=actor, **parts.policy_options)
    return agent.wrap(OfflineImitationLearning(policy=policy, optim=parts.optimizer(), **setup.native), actor=actor)


def _on_policy(kind: Any, setup: Setup) -> TianshouAgent:
    agent = RolloutAgent(setup)
    policy = _stochastic_policy(agent.parts)
    critic = agent.parts.value(policy.actor)
    algorithm = kind(policy=policy, critic=critic, optim=agent.parts.optimizer(), **setup.native)
    return agent.wrap(algorithm, actor=policy.actor, critic=critic)


def _stochastic_policy(parts: Parts) -> Any:
    space = parts.policy_options["action_space"]
    # The core clips and rescales actions, for all libraries alike.
    options = {"action_scaling": False, "action_bound_method": None, **parts.policy_options}
    if isinstance(space, Box):
        return ProbabilisticActorPolicy(actor=parts.gaussian_actor(), dist_fn=_gaussian, **options)
    choices = _categorical if isinstance(space, Discrete) else partial(independent_choices, space=space)
    return ProbabilisticActorPolicy(actor=parts.categorical_actor(), dist_fn=choices, **options)


def _q_learning(kind: Any, setup: Setup, agent: TianshouAgent, policy_kind: Any, model: nn.Module) -> TianshouAgent:
    epsilon = agent.parts.policy_options.pop("eps_training", 0.0)
    policy = policy_kind(model=model, **agent.parts.policy_options)
    agent.schedules.append(lambda step: policy.set_eps_training(value_at(epsilon, step)))
    return agent.wrap(kind(policy=policy, optim=agent.parts.optimizer(), **setup.native), q=model)


def _quantile_regression(kind: Any, setup: Setup, agent: TianshouAgent) -> TianshouAgent:
    model = agent.parts.q_network(nn.Identity(), setup.native["num_quantiles"])
    return _q_learning(kind, setup, agent, QRDQNPolicy, model)


def _soft_actor_critic(kind: Any, setup: Setup, agent: TianshouAgent) -> TianshouAgent:
    parts = agent.parts
    setup.native["alpha"] = _alpha(parts, **setup.native["alpha"])
    policy = SACPolicy(actor=parts.gaussian_actor(), action_scaling=False, **parts.policy_options)
    return _actor_critic(kind, setup, agent, policy, "critic", "critic2")


def _actor_critic(kind: Any, setup: Setup, agent: TianshouAgent, policy: Any, *names: str) -> TianshouAgent:
    # Given no second critic, it would clone the first, and the two would stay equal for ever.
    critics = {name: agent.parts.critic() for name in names}
    optimizers = {name: agent.parts.optimizer(name) for name in ("policy_optim", "critic_optim")}
    return agent.wrap(kind(policy=policy, **critics, **optimizers, **setup.native), actor=policy.actor, **critics)


def _alpha(parts: Parts, *, value: float, auto: bool, target_entropy: Any = "auto") -> Any:
    if not auto:
        return float(value)  # An int raises.
    # SB3 and PFRL give the temperature a plain Adam, whatever the networks have.
    optimizer = parts.optimizer("alpha_optim", name="adam", eps=1e-8)
    target = -parts.actions if target_entropy == "auto" else target_entropy
    return AutoAlpha(target, math.log(value), optimizer).to(parts.device)


def _categorical(logits: Any) -> Distribution:
    return Categorical(logits=logits)


def _gaussian(mean_and_deviation: Any) -> Distribution:
    return Independent(Normal(*mean_and_deviation), 1)
