"""Train in PFRL alone, and print the seconds of the loop. The arguments are a file from `peers.py` and a seed.

PFRL's own loops expect the old Gym, so this one makes their two calls and nothing else.
"""

import time
from itertools import pairwise

import numpy as np
import pfrl
import torch
from gymnasium.spaces import Discrete, flatdim
from plain import case, make_env, seed
from torch import distributions, nn

pfrl.utils.set_random_seed(seed)
envs = [make_env() for _ in range(case.n_envs)]
space, inputs = envs[0].action_space, flatdim(envs[0].observation_space)
actions = flatdim(space)


def mlp(inputs, outputs, *head):
    sizes, activation = [512 if case.is_atari else inputs, *case.hidden_sizes], {"tanh": nn.Tanh, "relu": nn.ReLU}
    hidden = [layer for size in pairwise(sizes) for layer in (nn.Linear(*size), activation[case.activation]())]
    return nn.Sequential(*hidden, nn.Linear(sizes[-1], outputs), *head)


def encoded(model):
    return nn.Sequential(pfrl.nn.LargeAtariCNN(), model) if case.is_atari else model


def adam(model):
    return torch.optim.Adam(model.parameters(), case.learning_rate)


def squashed(outputs):
    mean, log_std = outputs.chunk(2, dim=1)
    gaussian = distributions.Independent(distributions.Normal(mean, log_std.clamp(-20, 2).exp()), 1)
    return distributions.TransformedDistribution(gaussian, [distributions.TanhTransform(cache_size=1)])


common = {"gamma": case.gamma, "minibatch_size": case.batch_size, "max_grad_norm": case.max_grad_norm}
common["phi"] = (lambda x: np.asarray(x, np.float32) / 255) if case.is_atari else (lambda x: np.asarray(x, np.float32))
if case.algorithm == "ppo":
    if isinstance(space, Discrete):
        head = pfrl.policies.SoftmaxCategoricalHead()
    else:
        head = pfrl.policies.GaussianHeadWithStateIndependentCovariance(actions, "diagonal", lambda x: (2 * x).exp())
    model = encoded(pfrl.nn.Branched(mlp(inputs, actions, head), mlp(inputs, 1)))
    agent = pfrl.agents.PPO(model, adam(model), update_interval=case.rollout_steps, epochs=case.epochs, **common)
else:
    common |= {"replay_start_size": case.learning_starts, "update_interval": case.train_freq}
    common["replay_buffer"] = pfrl.replay_buffers.ReplayBuffer(case.buffer_size)
    if case.algorithm == "dqn":
        model = encoded(mlp(inputs, actions, pfrl.q_functions.DiscreteActionValueHead()))
        explorer = pfrl.explorers.ConstantEpsilonGreedy(case.epsilon, space.sample)
        interval = case.target_update_interval
        agent = pfrl.agents.DQN(model, adam(model), explorer=explorer, target_update_interval=interval, **common)
    else:
        critics = [nn.Sequential(pfrl.nn.ConcatObsAndAction(), mlp(inputs + actions, 1)) for _ in range(2)]
        networks = [mlp(inputs, 2 * actions, pfrl.nn.Lambda(squashed)), *critics]
        common |= {"entropy_target": -actions, "temperature_optimizer_lr": case.learning_rate}
        agent = pfrl.agents.SoftActorCritic(*networks, *map(adam, networks), burnin_action_func=space.sample, **common)

observations = [env.reset(seed=seed * len(envs) + index)[0] for index, env in enumerate(envs)]
started = time.perf_counter()
for _ in range(case.steps // len(envs)):
    outcomes = [env.step(action) for env, action in zip(envs, agent.batch_act(observations), strict=True)]
    reached, rewards, terminated, truncated, _ = zip(*outcomes, strict=True)
    agent.batch_observe(reached, rewards, terminated, truncated)
    observations = [env.reset()[0] if any(step[2:4]) else step[0] for env, step in zip(envs, outcomes, strict=True)]
print(time.perf_counter() - started)
