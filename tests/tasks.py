"""Tasks that cannot be solved without one feature each."""

import os
import warnings
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from toys import Toy


class Recall(Toy):
    """Shows a cue, then nothing for `delay` steps. The last action earns 1 if it matches: 0.5 without memory."""

    delay = 3

    def __init__(self, **options):
        super().__init__(**options)
        self.observation_space = spaces.Box(-1, 1, (2,))

    def begin(self):
        self.cue = int(self.np_random.integers(2))

    def observe(self):
        return np.float32([2 * self.cue - 1 if self.age == 0 else 0, self.age == self.delay])

    def reward(self, action):
        return float(self.ends() and (np.ravel(action)[0] > 0) == self.cue)

    def ends(self):
        return self.age > self.delay


class Masked(Toy):
    """Only the mask tells which 2 of 20 actions are allowed. The higher earns 1 and a forbidden one -1, five times."""

    def __init__(self, **options):
        super().__init__(**options)
        self.action_space = spaces.Discrete(20)

    def observe(self):
        self.allowed = self.np_random.choice(20, 2, replace=False)
        return np.float32([0])

    def action_masks(self):
        return np.isin(np.arange(20), self.allowed)

    def reward(self, action):
        return float(action == self.allowed.max()) if action in self.allowed else -1.0

    def ends(self):
        return self.age == 5


class Goals(Toy):
    """Each step costs 1 unless it ends at the goal. Episodes last `length` steps."""

    def __init__(self, size, **options):
        super().__init__(**options)
        goal = spaces.Box(-1, 1, (size,))
        self.observation_space = spaces.Dict(achieved_goal=goal, desired_goal=goal, observation=goal)

    def observe(self):
        place, goal = np.float32(self.place), np.float32(self.goal)
        return {"achieved_goal": place, "desired_goal": goal, "observation": goal - goal}

    def step(self, action):
        self.age += 1
        self.move(action)
        seen = self.observe()
        reward = float(self.compute_reward(seen["achieved_goal"], seen["desired_goal"], {}))
        return seen, reward, False, self.age == self.length, {"is_success": reward == 0}

    def compute_reward(self, achieved, desired, info):
        return (np.abs(achieved - desired).max(axis=-1) < 0.1) - 1.0


class Flip(Goals):
    """Flip `bits` bits to match the goal. The last action flips none."""

    def __init__(self, bits=8):
        super().__init__(bits, length=bits)
        self.action_space = spaces.Discrete(bits + 1)

    def begin(self):
        self.place, self.goal = self.np_random.choice([-1, 1], (2, self.length))

    def move(self, action):
        self.place[action : action + 1] *= -1


class Reach(Goals):
    """Steer a point to within 0.1 of the goal on each axis."""

    def __init__(self, axes=3):
        super().__init__(axes, length=10)
        self.action_space = spaces.Box(-1, 1, (axes,))

    def begin(self):
        self.place, self.goal = self.np_random.uniform(-0.7, 0.7, (2, *self.action_space.shape))

    def move(self, action):
        self.place = (self.place + 0.3 * action).clip(-1, 1)


class Spot(Toy):
    """One step: say on which side an image is lit, for 1. With `mixed`, a value beside it may reverse the answer."""

    mixed = False

    def __init__(self, **options):
        super().__init__(**options)
        image = spaces.Box(0, 255, (8, 8, 1), np.uint8)
        self.observation_space = spaces.Dict(image=image, sign=spaces.Box(-1, 1, (1,))) if self.mixed else image

    def begin(self):
        self.side, self.reversed = self.np_random.integers(2), self.mixed and self.np_random.integers(2)

    def observe(self):
        image = np.zeros((8, 8, 1), np.uint8)
        image[self.np_random.integers(8), 4 * self.side : 4 * self.side + 4] = 255
        return {"image": image, "sign": np.float32([1 - 2 * self.reversed])} if self.mixed else image

    def reward(self, action):
        return float((np.ravel(action)[0] > 0) == (self.side != self.reversed))

    def ends(self):
        return True


class Steer(Toy):
    """Bring a point to 0 and keep it there for 10 steps. Random play loses about 6, and the best about 0.5."""

    def begin(self):
        self.place = self.np_random.uniform(-1, 1)

    def observe(self):
        return np.float32([self.place])

    def step(self, action):
        push = float(action[0]) if isinstance(self.action_space, spaces.Box) else 0.5 * (2 * int(action) - 1)
        self.age, self.place = self.age + 1, float(np.clip(self.place + 0.4 * push, -1, 1))
        return self.observe(), -abs(self.place), False, self.age == 10, {}


def demonstrations(folder, box=True, episodes=100, noise=0.3):
    """Write a Minari dataset of tasks:Steer-v0, in which a share `noise` of actions are random. Return its folder."""
    import minari
    from minari.data_collector import EpisodeBuffer

    env, coin, buffers = gym.make("Steer-v0", box=box), np.random.default_rng(0), []
    env.action_space.seed(0)
    for seed in range(episodes):
        seen, actions, rewards = [env.reset(seed=2 * seed)[0]], [], []
        for _ in range(10):
            best = np.clip(-seen[-1] / 0.4, -1, 1) if box else int(seen[-1][0] < 0)
            actions.append(env.action_space.sample() if coin.random() < noise else best)
            observation, reward, *_ = env.step(actions[-1])
            seen.append(observation)
            rewards.append(reward)
        ends = {"terminations": [False] * 10, "truncations": [False] * 9 + [True]}
        buffers.append(EpisodeBuffer(observations=np.array(seen), actions=np.array(actions), rewards=rewards, **ends))
    with patch.dict(os.environ, MINARI_DATASETS_PATH=str(folder)), warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers(
            "steer-v0", buffers, observation_space=env.observation_space, action_space=env.action_space
        )
    return str(Path(folder, "steer-v0"))
