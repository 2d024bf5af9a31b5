"""The kit's environments. Each takes `actions`: "Discrete" or "Box"."""

from itertools import count
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

TERMINATES, TRUNCATES, GOES_ON = range(3)


class Option(NamedTuple):
    reward: float
    then: int
    leads_to: str


def _questions(**options: tuple[Option, Option]) -> dict[str, tuple[Option, Option]]:
    """Ask each question in two states, with the better option first in one and last in the other."""
    return {
        f"{name}/{right}": (worse, better) if right else (better, worse)
        for name, (better, worse) in options.items()
        for right in (0, 1)
    }


# Episodes also start in "good" and "bad", so their values, 1 and -1, are learned whatever the policy does.
_KNOWN = {
    "good": (Option(1, TERMINATES, "good"),) * 2,
    "bad": (Option(-1, TERMINATES, "bad"),) * 2,
}

#: In each question the better option is better only if values flow as the protocol says, at a gamma near 0.9.
PUZZLES = {
    "cues": _KNOWN
    | _questions(
        observations=(Option(1, TERMINATES, "good"), Option(0, TERMINATES, "good")),
        delayed_reward=(Option(0, GOES_ON, "good"), Option(0.6, GOES_ON, "bad")),
    ),
    # A first observation is worth about 1 on average. So bootstrapping from one gets only "final_observation" wrong.
    "endings": _KNOWN
    | _questions(
        truncation=(Option(0, TRUNCATES, "good"), Option(0.3, TERMINATES, "good")),
        final_observation=(Option(1, TERMINATES, "bad"), Option(1.3, TRUNCATES, "bad")),
        termination=(Option(1.1, TERMINATES, "bad"), Option(0.5, TERMINATES, "good")),
    ),
}


class Puzzle(gymnasium.Env[Any, Any]):
    """Starts in any state, and offers two options there. A Box action sets the chance of the second."""

    def __init__(self, puzzle: str, actions: str) -> None:
        self._options, self._states = list(PUZZLES[puzzle].values()), list(PUZZLES[puzzle])
        self.observation_space = spaces.Discrete(len(self._states))
        self.action_space = spaces.Discrete(2) if actions == "Discrete" else spaces.Box(0, 1, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = int(self.np_random.integers(len(self._states)))
        return self._state, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        chance = np.asarray(action).item()
        option = self._options[self._state][int(self.np_random.random() < chance)]
        # With the best action at a bound, an actor that leans the wrong way at first would stick there in its tanh.
        effort = 0.0 if isinstance(self.action_space, spaces.Discrete) else 0.3 * (2 * chance - 1) ** 2 - 0.1
        self._state = self._states.index(option.leads_to)
        return self._state, float(option.reward - effort), option.then == TERMINATES, option.then == TRUNCATES, {}


class Drift(gymnasium.Env[Any, Any]):
    """Every action moves the return, and episodes end in both ways. Training ignores seeds, to test the agent's."""

    def __init__(self, actions: str) -> None:
        self.observation_space = spaces.Box(-np.inf, np.inf, (3,))
        self.action_space: spaces.Space[Any] = spaces.Discrete(3, start=4)
        if actions == "Box":
            self.action_space = spaces.Box(np.array([2, -1], np.float32), np.array([5, 3], np.float32))
        self._episodes = count()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        is_evaluated = seed is not None and seed % 2 == 1
        self._noise = np.random.default_rng(seed if is_evaluated else next(self._episodes))
        self._age, self._position = 0, self._noise.normal(size=3)
        return self._position, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"The action {action!r} is outside {self.action_space}.")
        push = float(np.sum(action)) - 5
        reward = push * self._position[0]
        self._age, self._position = self._age + 1, self._noise.normal(size=3) + 0.2 * push
        return self._position, reward, self._age > 8 and self._position[1] > 1, self._age == 15, {}


gymnasium.register("rlcompare/Puzzle-v0", f"{__name__}:Puzzle")
gymnasium.register("rlcompare/Drift-v0", f"{__name__}:Drift")
