"""The kit's environments. Each takes `actions`, a kind of action space."""

from types import SimpleNamespace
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
    """Starts in any state, and offers two options there. A Box action sets the chance of the second.

    Of several choices, the last one picks the option. An agent with memory values a history, not a state, and would
    never learn the value of one that is always cut off. So `for_memory`, a fifth of the truncated episodes go on.
    """

    def __init__(self, puzzle: str, actions: str, for_memory: bool = False) -> None:
        self._for_memory = for_memory
        self._options, self.states = list(PUZZLES[puzzle].values()), list(PUZZLES[puzzle])
        self.observation_space = spaces.Discrete(len(self.states))
        self.action_space = {
            "Box": spaces.Box(0, 1, (1,)),
            "Discrete": spaces.Discrete(2),
            "MultiDiscrete": spaces.MultiDiscrete([3, 2]),
            "MultiBinary": spaces.MultiBinary(2),
        }[actions]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(len(self.states)))
        return self.state, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        chance = np.ravel(action)[-1].item()
        option = self._options[self.state][int(self.np_random.random() < chance)]
        # With the best action at a bound, an actor that leans the wrong way at first would stick there in its tanh.
        effort = 0.3 * (2 * chance - 1) ** 2 - 0.1 if isinstance(self.action_space, spaces.Box) else 0.0
        self.state = self.states.index(option.leads_to)
        truncated = option.then == TRUNCATES and not (self._for_memory and self.np_random.random() < 0.2)
        return self.state, float(option.reward - effort), option.then == TERMINATES, truncated, {}

    def action_masks(self) -> np.ndarray:
        return np.ones(_choices(self.action_space), bool)


class Drift(gymnasium.Env[Any, Any]):
    """Every action moves the return, and episodes end in both ways. Training ignores seeds, to test the agent's.

    `observations` is "Vector", "Image" (a Dict of an image and values) or "Goal". With `masked`, the first choice is
    forbidden at every other step.
    """

    def __init__(self, actions: str, observations: str = "Vector", masked: bool = False) -> None:
        values = spaces.Box(-np.inf, np.inf, (3,))
        self.observation_space = {
            "Vector": values,
            "Image": spaces.Dict(image=spaces.Box(0, 255, (6, 5, 2), np.uint8), values=values),
            "Goal": spaces.Dict(achieved_goal=values, desired_goal=values, observation=values),
        }[observations]
        self.action_space = {
            "Box": spaces.Box(np.array([2, -1], np.float32), np.array([5, 3], np.float32)),
            "Discrete": spaces.Discrete(3, start=4),
            "MultiDiscrete": spaces.MultiDiscrete([3, 2], start=[4, -1]),
            "MultiBinary": spaces.MultiBinary([2, 3]),
        }[actions]
        self._kind, self._masked, self._episodes = observations, masked, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        is_evaluated = seed is not None and seed % 2 == 1
        self._noise = np.random.default_rng(seed if is_evaluated else self._episodes)
        self._episodes += not is_evaluated
        self._age, self._position = 0, self._noise.normal(size=3)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"The action {action!r} is outside {self.action_space}.")
        is_first = np.ravel(action)[0] == np.ravel(getattr(self.action_space, "start", 0))[0]
        if self._masked and is_first and not self.action_masks()[0]:
            raise ValueError(f"The action {action!r} is masked.")
        push = float(np.sum(action)) - 5
        reward = push * self._position[0]
        self._age, self._position = self._age + 1, self._noise.normal(size=3) + 0.2 * push
        return self._observe(), reward, self._age > 8 and self._position[1] > 1, self._age == 15, {}

    def action_masks(self) -> np.ndarray:
        return np.arange(_choices(self.action_space)) >= self._age % 2

    def compute_reward(self, achieved: np.ndarray, desired: np.ndarray, info: Any) -> Any:
        return -np.abs(achieved - desired).sum(axis=-1)

    def _observe(self) -> Any:
        if self._kind == "Image":
            return {"image": self._noise.integers(256, size=(6, 5, 2), dtype=np.uint8), "values": self._position}
        if self._kind == "Goal":
            return {"achieved_goal": self._position, "desired_goal": np.ones(3), "observation": self._position}
        return self._position


def _choices(space: spaces.Space[Any]) -> int:
    return spaces.flatdim(space) * (2 if isinstance(space, spaces.MultiBinary) else 1)


def played(env: gymnasium.Env[Any, Any], steps: int, seed: int) -> list[SimpleNamespace]:
    """Return episodes of random play, with the fields of Minari's. Only "observations" is mostly answered well."""
    episodes: list[SimpleNamespace] = []
    env.action_space.seed(seed)
    coin = np.random.default_rng(seed)
    while steps > 0:
        seen, rows, ended = [env.reset(seed=2 * (seed + len(episodes)))[0]], [], False
        while not ended:
            action, name = env.action_space.sample(), env.states[env.state] if isinstance(env, Puzzle) else ""
            if name.startswith("observations/") and coin.random() < 0.7:
                while (np.ravel(action)[-1] > 0.5) != name.endswith("1"):
                    action = env.action_space.sample()
            observation, reward, terminated, truncated, _ = env.step(action)
            seen.append(observation)
            rows.append((action, reward, terminated))
            ended = terminated or truncated
        actions, rewards, terminations = zip(*rows, strict=True)
        episodes.append(SimpleNamespace(observations=seen, actions=actions, rewards=rewards, terminations=terminations))
        steps -= len(rows)
    return episodes


gymnasium.register("rlcompare/Puzzle-v0", f"{__name__}:Puzzle")
gymnasium.register("rlcompare/Drift-v0", f"{__name__}:Drift")
