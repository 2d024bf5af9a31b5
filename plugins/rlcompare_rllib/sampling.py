"""RLlib's own sampler on rlcompare's environments."""

from collections.abc import Callable
from typing import Any

import rlcompare_rllib.no_cluster  # noqa: F401  It must come before Ray.

# isort: split
import numpy as np
import torch
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.connectors.module_to_env import GetActions
from ray.rllib.core.columns import Columns
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

from rlcompare import Environments


class _Vector(VectorEnv):
    """Its infos are a list, as behind the wrapper that RLlib puts around its own."""

    def __init__(self, envs: Environments) -> None:
        self._envs, self.num_envs = envs, envs.count
        self.single_observation_space, self.single_action_space = envs.observation_space, envs.action_space
        self.observation_space = batch_space(envs.observation_space, envs.count)
        self.action_space = batch_space(envs.action_space, envs.count)
        #: The first observation of each episode that the last step began.
        self.beginnings: dict[int, np.ndarray] = {}

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._envs.reset(), [{} for _ in range(self.num_envs)]

    def step(self, actions: Any) -> Any:
        step = self._envs.step(actions)
        ended = np.flatnonzero(step.terminated | step.truncated).tolist()
        self.beginnings = {index: step.next_observations[index] for index in ended}
        return step.observations, step.rewards, step.terminated, step.truncated, [{} for _ in range(self.num_envs)]


class _WarmUp(ConnectorV2):
    """Before learning starts RLlib would act by its untrained policy."""

    def __init__(self, envs: Environments, steps: int) -> None:
        super().__init__()
        self._envs, self._steps = envs, steps

    def __call__(self, *, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        if self._envs.steps < self._steps:
            drawn = np.array([self._envs.action_space.sample() for _ in range(self._envs.count)])
            batch[Columns.ACTIONS] = torch.as_tensor(drawn)
        return batch


def runner_class(envs: Environments, random_steps: int, before_updates: Callable[[], None]) -> type:
    """Return a class, since RLlib makes its sampler itself, from a config that it copies deeply."""

    class Runner(SingleAgentEnvRunner):
        def __init__(self, **arguments: Any) -> None:
            super().__init__(**arguments)
            if random_steps:
                self._module_to_env.insert_after(GetActions, _WarmUp(envs, random_steps))

        def make_env(self) -> None:
            self.env, self.num_envs = _Vector(envs), envs.count

        def sample(self, **arguments: Any) -> Any:
            # Epsilon follows this count, which RLlib brings up to date only every thousand steps.
            self.num_env_steps_sampled_lifetime = envs.steps
            episodes = super().sample(**arguments)
            before_updates()
            return episodes

        def _new_episode(self, env_index: int, episodes: Any = None) -> None:
            """Begin the episode at once. RLlib would spend the next step on it, while the other environments go on."""
            super()._new_episode(env_index, episodes)
            if env_index in (beginnings := self.env.beginnings):
                episodes[env_index].add_env_reset(observation=beginnings.pop(env_index), infos={})
                if not beginnings:
                    self._cached_to_module = self._env_to_module(
                        episodes=episodes, batch={}, explore=True, rl_module=self.module, shared_data=self._shared_data
                    )

    return Runner
