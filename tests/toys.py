"""Small environments, many of them careless on purpose. Tests name them as a user would: toys:Name-v0."""

import ctypes
import fcntl
import os
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Toy(gym.Env):
    """Observes its age, pays 1 a step and never ends. Subclasses change one thing."""

    def __init_subclass__(cls):
        gym.register(f"{cls.__name__}-v0", cls)

    def __init__(self, box=False, **options):
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))
        self.action_space = spaces.Box(-1, 1, (1,)) if box else spaces.Discrete(2)
        vars(self).update(options)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seed, self.age = seed, 0
        self.begin()
        return self.observe(), {}

    def step(self, action):
        self.age += 1
        reward = self.reward(action)
        return self.observe(), reward, self.ends(), False, {}

    @property
    def is_evaluated(self):
        return self.seed % 2 == 1

    def begin(self):
        pass

    def observe(self):
        return np.float32([self.age])

    def reward(self, action):
        return 1.0

    def ends(self):
        return False


class Endless(Toy):
    pass


class Constant(Toy):
    def observe(self):
        return np.float32([1])


class Noisy(Toy):
    """Its return depends on every action and on its own generator."""

    offset, scale = 0.0, 1.0

    def observe(self):
        self.shown = self.np_random.normal()
        return np.array([self.shown + self.offset])

    def reward(self, action):
        return self.scale * self.shown * (float(np.sum(action)) - 0.4)

    def ends(self):
        return self.age == 7


class Cues(Toy):
    """Shows 16 cues in turn, and pays 1 for each that is answered with its parity. PPO learns it in 256 steps."""

    def __init__(self):
        super().__init__(observation_space=spaces.Box(0, 1, (16,)))

    def observe(self):
        return np.float32(np.arange(16) == self.age)

    def reward(self, action):
        return float(action == self.age % 2)

    def ends(self):
        return self.age == 16


class Lottery(Toy):
    """The reset seed alone decides the length, 1 or 100, and the pay."""

    def begin(self):
        self.length, self.pay = self.np_random.choice([1, 100]), self.np_random.random()

    def reward(self, action):
        return self.pay

    def ends(self):
        return self.age == self.length


class Sleepy(Noisy):
    """Moves a made-up clock on by an hour for each step of an evaluation."""

    slept = 0

    def reward(self, action):
        Sleepy.slept += 3600 * self.is_evaluated
        return 1.0


class Faulty(Noisy):
    """Goes wrong at its `after`-th step of training or of evaluation."""

    fault, after, in_evaluation, only_if, total = "raise", 20, False, None, 0

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.total += 1
        armed = self.only_if is None or Path(self.only_if).exists()
        if armed and self.is_evaluated == self.in_evaluation and self.total >= self.after:
            if self.fault == "reward":
                reward = float("nan")
            elif self.fault == "observation":
                observation = observation * np.nan
            elif self.fault == "huge":
                observation = observation * 1e300
            elif self.fault == "segfault":
                ctypes.string_at(0)
            elif self.fault == "hang":
                ctypes.PyDLL(None).sleep(600)  # In C, and holding the interpreter's lock.
            elif self.fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            elif self.fault == "disk":
                resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
            elif self.fault == "exit":
                sys.exit(0)
            else:
                raise RuntimeError("the simulator broke")
        return observation, reward, *rest


class Slow(Noisy):
    """Trains slowly, starts a helper process as simulators do, and notes both process ids in a folder."""

    folder, told = None, False

    def reward(self, action):
        if not self.is_evaluated and "torch" in sys.modules:
            time.sleep(0.02)
            if not self.told and self.age > 1:
                self.told = True
                helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
                for pid in (helper.pid, os.getpid()):
                    (Path(self.folder) / str(pid)).touch()
        return 1.0


class Gated(Noisy):
    def begin(self):
        if Path("slow").exists():
            time.sleep(0.2)


class Robot(Noisy):
    """Refuses to be opened twice."""

    is_open = False

    def __init__(self, **options):
        assert not Robot.is_open
        Robot.is_open = True
        super().__init__(**options)

    def close(self):
        Robot.is_open = False


class Continuing(Toy):
    def step(self, action):
        return *super().step(action)[:4], {"needs_reset": self.age == 5}


class Curriculum(Toy):
    """Pays more in each episode of an instance, which no observation shows."""

    level = 0

    def begin(self):
        self.level += 1

    def reward(self, action):
        return self.level * float(action)


class Demand(Toy):
    """Holds the global generators themselves."""

    def __init__(self, **options):
        super().__init__(draws=(np.random.normal, random.random), **options)

    def reward(self, action):
        return float(action) * sum(draw() for draw in self.draws)


class Locked(Curriculum):
    """Cannot be pickled, and takes 20 ms a step while the file `slow_if` exists."""

    slow_if = None

    def begin(self):
        self.level, self.lock = self.level + self.climbs, threading.Lock()

    def reward(self, action):
        time.sleep(0.02 * bool(self.slow_if and Path(self.slow_if).exists()))
        return float(self.level)


class Unsteady(Locked):
    """Repeats in the trials, but pays another sum once the file `after` exists."""

    def reward(self, action):
        return float(Path(self.after).exists())


class ClassCurriculum(Toy):
    """Counts its episodes in its class, which the trials see."""

    level = 0

    def begin(self):
        ClassCurriculum.level += 1

    def reward(self, action):
        return ClassCurriculum.level * float(action)


SCHEDULE = {"steps": 0}


class LateCurriculum(Toy):
    """Counts its steps in its module, but only once the file `after` exists, so that the trials miss it."""

    def reward(self, action):
        SCHEDULE["steps"] += not self.is_evaluated and Path(self.after).exists()
        return SCHEDULE["steps"] * float(action)


class Hardware(Toy):
    """Neither pickles nor repeats."""

    def begin(self):
        self.lock = threading.Lock()

    def observe(self):
        return np.float32([random.SystemRandom().random()])


class Chatty(Noisy):
    def begin(self):
        print("python says hello")
        os.write(1, b"C says hello\n")


SPACES = {
    "float64 with an offset": spaces.Box(np.array([100.0, -3.0]), np.array([200.0, -1.0]), dtype=np.float64),
    "float16 matrix": spaces.Box(-0.3, 0.7, (2, 2), np.float16),
    "scalar": spaces.Box(0, 5, ()),
    "integers": spaces.Box(-2, 3, (2,), np.int32),
    "bytes": spaces.Box(0, 255, (2, 2, 3), np.uint8),
    "booleans": spaces.Box(0, 1, (2,), np.bool_),
    "one value fixed": spaces.Box(np.float32([1, 0]), np.float32([1, 4])),
    "unbounded": spaces.Box(np.float32([-np.inf, 2, -np.inf]), np.float32([np.inf, np.inf, -7])),
    "discrete from -3": spaces.Discrete(4, start=-3),
    "discrete of one": spaces.Discrete(1),
}


class Strict(Toy):
    """Has one of SPACES for both observations and actions, and accepts no action outside it."""

    def __init__(self, space):
        self.observation_space = self.action_space = SPACES[space]

    def observe(self):
        return self.observation_space.sample()

    def reward(self, action):
        assert self.action_space.contains(action), f"{action!r} is outside {self.action_space}"
        assert action.dtype == self.action_space.dtype
        return np.sum(action, dtype=np.float32, keepdims=np.ndim(action) == 1)

    def ends(self):
        return np.bool_(self.age == 5)


class Walk(Toy):
    """A tidy walk. Its careless twins below must give the very same runs."""

    def begin(self):
        self.position = np.float32([self.np_random.normal()])

    def observe(self):
        return self.position.copy()

    def reward(self, action):
        self.position += np.float32(np.sum(action) - 0.4)
        return -abs(float(self.position[0]))

    def ends(self):
        return self.age == 6


class ReusedArrays(Walk):
    def begin(self):
        if not hasattr(self, "position"):
            self.position = np.zeros(1, np.float32)
        self.position[0] = self.np_random.normal()

    def observe(self):
        return self.position

    def reward(self, action):
        reward = super().reward(action)
        if isinstance(action, np.ndarray):
            action *= 100
        return reward


class Reseeding(Walk):
    def reward(self, action):
        np.random.seed(0)
        random.seed(0)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(0)
        return super().reward(action)


class SharedState(Walk):
    def begin(self):
        SharedState.position = np.float32([self.np_random.normal()])

    def reward(self, action):
        SharedState.position += np.float32(np.sum(action) - 0.4)
        return -abs(float(self.position[0]))


class GlobalDraws(Toy):
    """Draws from everything but its own generator, and reseeds with whatever reset is given."""

    def __init__(self):
        super().__init__()
        self.layout = np.random.rand() + self.np_random.random() + np.random.default_rng().random()

    def reset(self, *, seed=None, options=None):
        self.age, self.own = 0, np.random.default_rng(seed)
        return self.observe(), {}

    def reward(self, action):
        draws = np.random.normal() + random.random() + self.own.random() + self.np_random.random()
        return draws + self.action_space.sample()

    def observe(self):
        return np.float32([self.layout])

    def ends(self):
        return self.age == 4


class OwnGenerators(Toy):
    def __init__(self):
        super().__init__()
        self.rng, self.parts = np.random.default_rng(42), SimpleNamespace(legacy=np.random.RandomState(0))
        self.plain = random.Random(1)

    def begin(self):
        self.draws = self.rng.random(), self.parts.legacy.rand(), self.plain.random()

    def reward(self, action):
        return self.draws[self.age - 1]

    def ends(self):
        return self.age == 3


class LegacyGenerator(Toy):
    def __init__(self):
        super().__init__()
        self.np_random = np.random.RandomState()

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return np.float32([self.np_random.randint(10**6)]), {}


class Dataset(Toy):
    """Goes through its items in order, and pays the item's number."""

    item = -1

    def begin(self):
        self.item += 1

    def reward(self, action):
        return self.item

    def ends(self):
        return True


class Goal(Toy):
    def __init__(self, goal=(0, 0), anything=None):
        super().__init__(goal=goal, anything=anything)


class Unseedable(Noisy):
    def reward(self, action):
        return float(os.urandom(1)[0])


class Remote(Toy):
    """Drives a simulator that lives in a file, and pays when that has counted `length` steps."""

    simulator, length, is_noisy = None, 10, False

    def begin(self):
        Path(self.simulator).write_text("")

    def observe(self):
        return np.float32([os.urandom(1)[0] * self.is_noisy])

    def reward(self, action):
        with Path(self.simulator).open("a") as file:
            file.write("x")
            return float(self.age == self.length and file.tell() == self.length)

    def ends(self):
        return self.age == self.length


class Licensed(Toy):
    """Holds the machine's one licence, a lock on a file. Without it, it raises or crashes."""

    def __init__(self, licence, crashes=False):
        super().__init__(file=Path(licence).open("a"))  # noqa: SIM115
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            if crashes:
                os._exit(1)
            raise RuntimeError("no licence is free") from None

    def close(self):
        self.file.close()


class Differentiable(Toy):
    def reward(self, action):
        import torch

        return torch.ones(1, requires_grad=True) * 2


class OldReset(Toy):
    def reset(self):
        return self.observe()


class OldGym(Toy):
    def step(self, action):
        return self.observe(), 1.0, False, {}


class WrongShape(Toy):
    def observe(self):
        return np.zeros(3)


class DoubledReward(gym.RewardWrapper):
    def __init__(self, env, factor=2):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return reward * self.factor
