"""The builder of each algorithm."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, MultiBinary
from sb3_contrib import ARS, QRDQN, TQC, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from torch import nn

from rlcompare import Setup, initialize
from rlcompare_sb3.acting import ArsAgent, RecurrentAgent, Sb3Agent
from rlcompare_sb3.models import by_progress, make_model


def ppo(setup: Setup) -> Sb3Agent:
    return _on_policy(PPO, setup)


def a2c(setup: Setup) -> Sb3Agent:
    return _on_policy(A2C, setup)


def trpo(setup: Setup) -> Sb3Agent:
    # It averages the KL over the values of a Box or MultiBinary action, where the others sum it. That would make its
    # trust region n times as large.
    if setup.native.pop("sum_kl") and isinstance(space := setup.envs.action_space, Box | MultiBinary):
        for name in ("target_kl", "cg_damping"):
            setup.native[name] /= space.shape[0]
    return _on_policy(TRPO, setup)


def maskable_ppo(setup: Setup) -> Sb3Agent:
    return _on_policy(MaskablePPO, setup)


def recurrent_ppo(setup: Setup) -> Sb3Agent:
    agent = _on_policy(RecurrentPPO, setup, "MlpLstmPolicy", RecurrentAgent)
    if isinstance(space := setup.envs.action_space, MultiBinary):
        # Its buffer hands back actions in the dtype of the space, and torch's Bernoulli raises on integers.
        agent.model.rollout_buffer.action_space = Box(0, 1, space.shape)
    return agent


def dqn(setup: Setup) -> Sb3Agent:
    return _q_learning(DQN, setup, "q_net")


def qrdqn(setup: Setup) -> Sb3Agent:
    return _q_learning(QRDQN, setup, "quantile_net")


def sac(setup: Setup) -> Sb3Agent:
    return _actor_critic(SAC, setup, heads=2)


def tqc(setup: Setup) -> Sb3Agent:
    return _actor_critic(TQC, setup, heads=2)


def crossq(setup: Setup) -> Sb3Agent:
    from sb3_contrib import CrossQ  # This module must import under 2.3, which lacks it.

    return _actor_critic(CrossQ, setup, heads=2)


def td3(setup: Setup) -> Sb3Agent:
    return _actor_critic(TD3, _with_noise(setup), heads=1)


def ddpg(setup: Setup) -> Sb3Agent:
    return _actor_critic(DDPG, _with_noise(setup), heads=1)


def ars(setup: Setup) -> Sb3Agent:
    init = setup.native.pop("init")
    model = make_model(ARS, setup)
    initialize(model.policy, is_policy=True, **init)
    agent = ArsAgent(model, setup, {"policy": model.policy})
    agent.search_from_policy()
    return agent


def _on_policy(kind: Any, setup: Setup, name: str = "MlpPolicy", agent: type[Sb3Agent] = Sb3Agent) -> Sb3Agent:
    init = setup.native.pop("init")
    model = make_model(kind, setup, name)
    policy, hidden = model.policy, model.policy.mlp_extractor
    initialize(
        nn.Sequential(policy.pi_features_extractor, hidden.policy_net, policy.action_net), is_policy=True, **init
    )
    own = [] if policy.share_features_extractor else [policy.vf_features_extractor]
    initialize(nn.Sequential(*own, hidden.value_net, policy.value_net), is_policy=False, **init)
    return agent(model, setup, {"policy": policy})


def _q_learning(kind: Any, setup: Setup, network: str) -> Sb3Agent:
    init, epsilon = setup.native.pop("init"), setup.native.pop("exploration_schedule", None)
    model = make_model(kind, setup)
    if epsilon:
        model.exploration_schedule = by_progress(epsilon, setup.steps)
    initialize(getattr(model, network), is_policy=False, **init)
    return Sb3Agent(model, setup, {"q": getattr(model, network)}, {"q": getattr(model, f"{network}_target")})


def _actor_critic(kind: Any, setup: Setup, heads: int) -> Sb3Agent:
    init = setup.native.pop("init")
    model = make_model(kind, setup)
    initialize(model.actor, is_policy=True, heads=heads, **init)
    for critic in model.critic.q_networks:
        initialize(critic, is_policy=False, **init)
    networks = {"actor": model.actor, "critic": model.critic}
    targets = {name: target for name in networks if (target := getattr(model, f"{name}_target", None))}
    return Sb3Agent(model, setup, networks, targets)


def _with_noise(setup: Setup) -> Setup:
    noise = setup.native.pop("action_noise")
    kind, zeros = noise.pop("kind"), np.zeros(setup.envs.action_space.shape or ())
    if kind == "gaussian":
        setup.native["action_noise"] = NormalActionNoise(zeros, **noise)
    elif kind == "ornstein-uhlenbeck":
        setup.native["action_noise"] = OrnsteinUhlenbeckActionNoise(zeros, **{"dt": 1.0, **noise})
    return setup
