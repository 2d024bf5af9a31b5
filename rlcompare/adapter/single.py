"""One environment as a plain Gymnasium one. It lies apart from the contract, which must load without Gymnasium."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from rlcompare.adapter.agent import Environments


class Single(gymnasium.Env):
    def __init__(self, envs: Environments) -> None:
        self._envs = envs
        self.observation_space, self.action_space = envs.observation_space, envs.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._envs.reset()[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._envs.step([action])
        return step.observations[0], float(step.rewards[0]), bool(step.terminated[0]), bool(step.truncated[0]), {}
