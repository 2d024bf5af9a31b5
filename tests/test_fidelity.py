"""SB3 through rlcompare is SB3: a plain script on the same environments and seeds ends with the same weights."""

from functools import partial

import gymnasium as gym
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

from harness import train
from rlcompare.protocol.seeding import AGENT, TRAINING, derived_seed

SEED = 7


class Seeded(gym.Wrapper):
    def __init__(self, env_id, index):
        super().__init__(gym.make(env_id))
        self.seeds = (derived_seed(SEED, TRAINING, index, episode) for episode in range(1000))

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=next(self.seeds))


def assert_same(training, kind, env_id, steps, n_envs=1, **arguments):
    envs = DummyVecEnv([partial(Seeded, env_id, index) for index in range(n_envs)])
    plain = kind("MlpPolicy", envs, seed=derived_seed(SEED, AGENT), **arguments)
    before = torch.nn.utils.parameters_to_vector(plain.policy.parameters())
    after = torch.nn.utils.parameters_to_vector(plain.learn(steps).policy.parameters())
    assert not torch.equal(before, after)
    assert torch.equal(after, torch.nn.utils.parameters_to_vector(training.agent.model.policy.parameters()))


@pytest.mark.parametrize(
    ("kind", "env_id", "steps"),
    [
        (sb3.PPO, "Pendulum-v1", 2048),
        (sb3.A2C, "CartPole-v1", 300),
        (sb3_contrib.TRPO, "CartPole-v1", 2048),
        (sb3.DQN, "CartPole-v1", 400),
        (sb3.SAC, "Pendulum-v1", 120),
        (sb3.TD3, "Pendulum-v1", 120),
        (sb3.DDPG, "Pendulum-v1", 120),
    ],
)
def test_the_defaults_mode_is_the_bare_constructor(kind, env_id, steps):
    training = train("sb3", kind.__name__.lower(), env_id, steps=steps, episodes=1, seed=SEED, mode="defaults")
    assert_same(training, kind, env_id, steps)


def test_the_preset_of_the_main_job_is_the_script_that_it_stands_for():
    training = train("sb3", "ppo", "CartPole-v1", steps=1024, every=128, seed=SEED, mode="matched")
    arguments = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
    schedules = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
    assert_same(training, sb3.PPO, "CartPole-v1", 1024, n_envs=8, **arguments, **schedules)
