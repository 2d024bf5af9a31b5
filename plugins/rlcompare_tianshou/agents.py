"""Tianshou's algorithms, assembled from native values."""

import math
from typing import Any

from gymnasium.spaces import Discrete
from tianshou.algorithm import A2C, DDPG, DQN, PPO, SAC, TD3, TRPO
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.modelfree.sac import AutoAlpha, SACPolicy
from torch.distributions import Categorical, Distribution, Independent, Normal

from rlcompare import Setup, value_at
from rlcompare_tianshou import compilation  # noqa: F401
from rlcompare_tianshou.loop import ReplayAgent, TianshouAgent
from rlcompare_tianshou.parts import Parts


def ppo(setup: Setup) -> TianshouAgent:
    clip = setup.native.pop("eps_clip")
    agent = _on_policy(PPO, setup)
    agent.schedules.append(lambda step: setattr(agent.algorithm, "eps_clip", value_at(clip, step)))
    return agent


def a2c(setup: Setup) -> TianshouAgent:
    return _on_policy(A2C, setup)


def trpo(setup: Setup) -> TianshouAgent:
    return _on_policy(TRPO, setup)


def dqn(setup: Setup) -> TianshouAgent:
    agent = ReplayAgent(setup)
    epsilon = agent.parts.policy_options.pop("eps_training")
    policy = DiscreteQLearningPolicy(model=agent.parts.q_values(), **agent.parts.policy_options)
    agent.schedules.append(lambda step: policy.set_eps_training(value_at(epsilon, step)))
    return agent.wrap(DQN(policy=policy, optim=agent.parts.optimizer(), **setup.native), q=policy.model)


def sac(setup: Setup) -> TianshouAgent:
    agent = ReplayAgent(setup)
    parts = agent.parts
    setup.native["alpha"] = _alpha(parts, setup.device, **setup.native["alpha"])
    policy = SACPolicy(actor=parts.gaussian_actor(), action_scaling=False, **parts.policy_options)
    return _actor_critic(SAC, setup, agent, policy, "critic", "critic2")


def td3(setup: Setup) -> TianshouAgent:
    agent = ReplayAgent(setup)
    return _actor_critic(TD3, setup, agent, agent.parts.deterministic_policy(), "critic", "critic2")


def ddpg(setup: Setup) -> TianshouAgent:
    agent = ReplayAgent(setup)
    return _actor_critic(DDPG, setup, agent, agent.parts.deterministic_policy(), "critic")


def _on_policy(kind: Any, setup: Setup) -> TianshouAgent:
    agent = TianshouAgent(setup)
    parts, discrete = agent.parts, isinstance(setup.envs.action_space, Discrete)
    actor = parts.categorical_actor() if discrete else parts.gaussian_actor()
    critic = parts.value(actor)
    # The core clips and rescales actions, for all libraries alike.
    policy = ProbabilisticActorPolicy(
        actor=actor,
        dist_fn=_categorical if discrete else _gaussian,
        **{"action_scaling": False, "action_bound_method": None, **parts.policy_options},
    )
    return agent.wrap(
        kind(policy=policy, critic=critic, optim=parts.optimizer(), **setup.native), actor=actor, critic=critic
    )


def _actor_critic(kind: Any, setup: Setup, agent: ReplayAgent, policy: Any, *names: str) -> TianshouAgent:
    # Given no second critic, it would clone the first, and the two would stay equal for ever.
    critics = {name: agent.parts.critic() for name in names}
    optimizers = {name: agent.parts.optimizer(name) for name in ("policy_optim", "critic_optim")}
    return agent.wrap(kind(policy=policy, **critics, **optimizers, **setup.native), actor=policy.actor, **critics)


def _alpha(parts: Parts, device: str, *, value: float, auto: bool, target_entropy: Any = "auto") -> Any:
    if not auto:
        return float(value)  # An int raises.
    # SB3 and PFRL give the temperature a plain Adam, whatever the networks have.
    optimizer = parts.optimizer("alpha_optim", name="adam", eps=1e-8)
    target = -parts.actions if target_entropy == "auto" else target_entropy
    return AutoAlpha(target, math.log(value), optimizer).to(device)


def _categorical(logits: Any) -> Distribution:
    return Categorical(logits=logits)


def _gaussian(mean_and_deviation: Any) -> Distribution:
    return Independent(Normal(*mean_and_deviation), 1)
