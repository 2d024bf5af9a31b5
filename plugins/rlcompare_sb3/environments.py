"""rlcompare's environments as an SB3 VecEnv."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rlcompare import Environments


class MeteredVecEnv(VecEnv):
    def __init__(self, envs: Environments) -> None:
        self.metered = envs
        super().__init__(envs.count, envs.observation_space, envs.action_space)

    def reset(self) -> np.ndarray:
        return self.metered.reset()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        step = self.metered.step(self._actions)
        dones = step.terminated | step.truncated
        # SB3 bootstraps only where both of these keys are set.
        infos = [
            {"terminal_observation": step.observations[index], "TimeLimit.truncated": bool(step.truncated[index])}
            if done
            else {}
            for index, done in enumerate(dones.tolist())
        ]
        return step.next_observations, step.rewards.astype(np.float32), dones, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name not in ("render_mode", "action_masks"):  # MaskablePPO asks only whether the second is there.
            raise AttributeError(attr_name)
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        """The core closes the environments."""

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("An agent may only step its environments.")

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        if method_name == "action_masks":
            return list(self.metered.action_masks())
        if method_name == "compute_reward":
            return [self.metered.goal_rewards(*method_args[:2])]
        raise NotImplementedError("An agent may only step its environments.")
