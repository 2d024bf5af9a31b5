"""An agent that needs only Python 3.7 and NumPy, and misbehaves on request. It learns by random search."""

import os
import random
import signal
import sys
import time
from contextlib import contextmanager

import numpy as np

from rlcompare import Agent


def _work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def _shout(envs):
    print("from print")
    os.write(1, b"\x00\xff from a descriptor\n")


def _fail(envs):
    raise ValueError("a planted error")


def _crash(envs):
    os.kill(os.getpid(), signal.SIGSEGV)


def _hang(envs):
    time.sleep(600)


def _trace(envs):
    with envs.untimed():
        _work(0.2)


def _import(envs):
    import guestlib

    print("guestlib says", guestlib.WORD)


def _step_apart(index, envs):
    envs.reset()
    while True:
        envs.step([envs.action_space.sample()])


_DEEDS = {
    "shout": _shout,
    "fail": _fail,
    "crash": _crash,
    "hang": _hang,
    "trace": _trace,
    "work": lambda envs: _work(0.2),
    "import": _import,
    "workers": lambda envs: envs.in_workers(_step_apart),
}


class Guest(Agent):
    def __init__(self, setup):
        self.envs, self.deed = setup.envs, setup.native.get("deed")
        self.weights = np.random.normal(size=(setup.envs.observation_space.shape[0], setup.envs.action_space.n))
        self.observations, self.dataset = None, setup.dataset

    def learn(self):
        while self.dataset is not None:
            self.envs.begin_update()
            self.weights += self.dataset.observations[np.random.randint(len(self.dataset.rewards))][:, None]
        if self.observations is None:
            self.observations = self.envs.reset()
        while True:
            if self.envs.steps == 8 and self.deed:
                _DEEDS[self.deed](self.envs)
            step = self.envs.step([self.envs.action_space.sample() for _ in range(self.envs.count)])
            self.observations = step.next_observations
            self.weights += np.random.normal(size=self.weights.shape) * random.random() + self.observations.mean()
            self.envs.safe_point()

    @contextmanager
    def policy(self, sample):
        def act(observations):
            noise = np.random.gumbel(size=(len(observations), self.weights.shape[1])) * (50 * random.random())
            return (observations @ self.weights + sample * noise).argmax(axis=1)

        yield act

    def save(self):
        return {"weights": self.weights.copy()}

    def load(self, weights):
        self.weights = weights["weights"]

    def statistics(self):
        return {"python": np.float32(sys.version_info[1]), "size": np.abs(self.weights).sum()}
