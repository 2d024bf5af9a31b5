"""Environments that have just the property that a benchmark needs."""

import time

import gymnasium
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.spaces import Box, Discrete

GAP_EPISODES, _GAP_STEPS = 10, 20


class Own(CartPoleEnv):
    """The same work as CartPole-v1, in a class of the user's."""


class Slow(CartPoleEnv):
    """Waits for each step, as for a simulator elsewhere."""

    def step(self, action):
        time.sleep(0.005)
        return super().step(action)


class Screen(gymnasium.Env):
    """Observations of Atari's size, at next to no cost."""

    observation_space, action_space = Box(0, 255, (4, 84, 84), np.uint8), Discrete(2)
    _image = np.random.default_rng(0).integers(0, 256, observation_space.shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._image, {}

    def step(self, action):
        return self._image, 0.0, False, False, {}


class Gap(gymnasium.Env):
    """An untrained policy scores 0 and a trained one 3. The mean of GAP_EPISODES returns has a deviation of 1."""

    observation_space, action_space = Box(-1, 1, (1,)), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self._steps += 1
        is_right, is_over = int(action[0] > 0.05), self._steps == _GAP_STEPS
        # Of two draws, so that the two policies' luck is independent on the same seed.
        luck = self.np_random.normal(0, GAP_EPISODES**0.5, 2)[is_right] if is_over else 0.0
        return np.zeros(1, np.float32), 3 * is_right / _GAP_STEPS + luck, is_over, False, {}


for kind in (Own, Slow, Screen, Gap):
    gymnasium.register(f"{kind.__name__}-v0", kind, max_episode_steps=500)
