"""An agent rebuilt from a saved policy, only to act."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from rlcompare.adapter.agent import Agent, Environments, Step
from rlcompare.errors import RunError
from rlcompare.protocol.descriptions import rebuilt_spaces
from rlcompare.protocol.making import make_env
from rlcompare.protocol.task import Coding
from rlcompare.protocol.training import build_agent
from rlcompare.protocol.weights import SPACES, take_policy


class _NoEnvironments(Environments):
    def __init__(self, coding: Coding, count: int) -> None:
        self.count, self.steps, self.layout = count, 0, coding.observations.layout
        self.observation_space, self.action_space = coding.observations.space, deepcopy(coding.actions.space)

    def reset(self) -> np.ndarray:
        return np.zeros((self.count, *self.observation_space.shape), self.observation_space.dtype)

    def step(self, actions: Any) -> Step:
        raise RuntimeError("An agent that is built only to act has no environments.")


def saved_spaces(job: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> tuple[Any, Any]:
    if SPACES not in arrays:
        raise RunError("That file is not a policy that rlcompare saved.")
    if text := str(arrays[SPACES]):
        return rebuilt_spaces(text)
    env = make_env(job["env"])
    env.close()
    return env.observation_space, env.action_space


def acting_agent(job: Mapping[str, Any], coding: Coding, arrays: Mapping[str, np.ndarray]) -> Agent:
    agent = build_agent(job, _NoEnvironments(coding, job["settings"]["n_envs"]))
    take_policy(agent, coding, arrays)
    return agent
