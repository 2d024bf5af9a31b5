"""Train in Tianshou alone, and print the seconds of the loop. The arguments are a file from `peers.py` and a seed.

The loop only collects and updates. With a third argument, Tianshou's own off-policy trainer takes its place.
"""

import sys
import time

import numpy as np
import torch
from gymnasium.spaces import Discrete, flatdim
from plain import case, make_env, seed
from tianshou.algorithm import DQN, PPO, SAC
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.modelfree.sac import AutoAlpha, SACPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net
from tianshou.utils.net.continuous import ContinuousActorProbabilistic, ContinuousCritic
from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic
from tianshou.utils.torch_utils import policy_within_training_step
from torch import nn
from torch.distributions import Categorical, Independent, Normal

np.random.seed(seed)
torch.manual_seed(seed)
envs = DummyVectorEnv([make_env] * case.n_envs)
envs.seed(seed * case.n_envs)
space, shape = envs.action_space[0], envs.observation_space[0].shape
actions, adam = flatdim(space), AdamOptimizerFactory(lr=case.learning_rate)


def net(action_shape=0, **options):
    if case.is_atari:
        from tianshou.env.atari.atari_network import DQNet

        features = {} if action_shape else {"features_only": True, "output_dim_added_layer": 512}
        return DQNet(4, 84, 84, actions, **features)
    options |= {"hidden_sizes": case.hidden_sizes, "activation": {"tanh": nn.Tanh, "relu": nn.ReLU}[case.activation]}
    return Net(state_shape=shape, action_shape=action_shape, **options)


def gaussian(**options):
    return ContinuousActorProbabilistic(preprocess_net=net(), action_shape=actions, unbounded=True, **options)


if case.algorithm == "ppo":
    if isinstance(space, Discrete):
        actor = DiscreteActor(preprocess_net=net(), action_shape=actions, softmax_output=False)
        options = {"dist_fn": lambda logits: Categorical(logits=logits), "action_scaling": False}
    else:
        actor, options = gaussian(), {"dist_fn": lambda pair: Independent(Normal(*pair), 1)}
    policy = ProbabilisticActorPolicy(actor=actor, action_space=space, **options)
    critic = DiscreteCritic(preprocess_net=actor.preprocess if case.is_atari else net())
    algorithm = PPO(policy=policy, critic=critic, optim=adam, gamma=case.gamma, max_grad_norm=case.max_grad_norm)
elif case.algorithm == "dqn":
    policy = DiscreteQLearningPolicy(model=net(actions), action_space=space, eps_training=case.epsilon)
    interval = case.target_update_interval // case.train_freq
    algorithm = DQN(policy=policy, optim=adam, gamma=case.gamma, target_update_freq=interval, is_double=False)
else:
    policy = SACPolicy(actor=gaussian(conditioned_sigma=True), action_space=space)
    critics = {name: ContinuousCritic(preprocess_net=net(actions, concat=True)) for name in ("critic", "critic2")}
    algorithm = SAC(
        policy=policy, policy_optim=adam, critic_optim=adam, alpha=AutoAlpha(-actions, 0.0, adam), **critics
    )

buffer = VectorReplayBuffer(case.rollout_steps if case.algorithm == "ppo" else case.buffer_size, case.n_envs)
collector = Collector(algorithm, envs, buffer, exploration_noise=True)
collector.reset()
started = time.perf_counter()
if case.algorithm == "ppo":
    with policy_within_training_step(policy):
        for _ in range(case.steps // case.rollout_steps):
            collector.collect(n_step=case.rollout_steps)
            algorithm.update(buffer, case.batch_size, case.epochs)
            buffer.reset(keep_statistics=True)
else:
    collector.collect(n_step=case.learning_starts, random=True)
    if sys.argv[3:]:
        parameters = OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=case.steps - case.learning_starts,
            collection_step_num_env_steps=case.train_freq,
            update_step_num_gradient_steps_per_sample=1 / case.train_freq,
            batch_size=case.batch_size,
            verbose=False,
            show_progress=False,
        )
        algorithm.run_training(parameters)
    else:
        with policy_within_training_step(policy):
            for _ in range((case.steps - case.learning_starts) // case.train_freq):
                collector.collect(n_step=case.train_freq)
                algorithm.update(buffer, case.batch_size)
print(time.perf_counter() - started)
