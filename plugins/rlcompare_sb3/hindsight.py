"""SB3's hindsight replay on flat observations."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer


class RowHerBuffer(HerReplayBuffer):
    """Splits rows into the Dict that HerReplayBuffer wants, and joins its samples: the networks see plain rows."""

    def __init__(self, size: int, rows: spaces.Box, actions: spaces.Space[Any], *, env: Any, **options: Any) -> None:
        goal = env.metered.layout.goal
        self._columns = {
            "achieved_goal": slice(goal),
            "desired_goal": slice(goal, 2 * goal),
            "observation": slice(2 * goal, None),
        }
        parts: Any = {name: spaces.Box(rows.low[at], rows.high[at]) for name, at in self._columns.items()}
        super().__init__(size, spaces.Dict(parts), actions, env, **options)
        del self.infos  # An unused dict for each transition, which every snapshot would have to write.

    @property
    def has_episode(self) -> bool:
        """Whether there is anything to sample: only finished episodes count."""
        return bool(self.ep_length[: self.size()].any())

    def add(self, obs: Any, next_obs: Any, *others: Any) -> None:
        super().add(self._split(obs), self._split(next_obs), *others)

    def sample(self, batch_size: int, env: Any = None) -> Any:
        batch: Any = super().sample(batch_size, env)
        return batch._replace(
            observations=self._joined(batch.observations), next_observations=self._joined(batch.next_observations)
        )

    def __getstate__(self) -> dict[str, Any]:
        """SB3 leaves out the environments, which a snapshot keeps by reference."""
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def _split(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: rows[:, at] for name, at in self._columns.items()}

    def _joined(self, parts: dict[str, torch.Tensor]) -> torch.Tensor:
        return torch.cat([parts[name] for name in self._columns], dim=1)


def waiting_for_an_episode(kind: Any) -> Any:
    """Return a subclass of an algorithm that skips the updates at which HerReplayBuffer would raise."""

    class Waiting(kind):
        def train(self, *arguments: Any, **keywords: Any) -> None:
            if self.replay_buffer.has_episode:
                super().train(*arguments, **keywords)

    return Waiting
