"""PFRL's replay buffers, with workarounds.

Its agents store views of torch's outputs. Each holds a tensor and a gap in the heap, which for an LSTM's state comes to
50 kB, so those are copied.
"""

import sys
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from pfrl import replay_buffers


class ActorBuffer(replay_buffers.ReplayBuffer):
    def append(self, *, action: Any, **transition: Any) -> None:
        super().append(action=action.copy(), **transition)


class PrioritizedBuffer(replay_buffers.PrioritizedReplayBuffer):
    """Under NumPy 2 its priorities stay float32, and rounding in their sums lets a draw land on an empty leaf."""

    def update_errors(self, errors: Iterable[Any]) -> None:
        super().update_errors([float(error) for error in errors])


class SequenceBuffer(replay_buffers.EpisodicReplayBuffer):
    """PFRL takes each sequence of a batch from another episode, and makes no update while it holds too few.

    A buffer of long episodes may never hold enough. So then, and only then, an episode gives several sequences.
    """

    def append(self, *, recurrent_state: Any, next_recurrent_state: Any, **transition: Any) -> None:
        state, following = deepcopy((recurrent_state, next_recurrent_state))
        super().append(recurrent_state=state, next_recurrent_state=following, **transition)

    @property
    def n_episodes(self) -> int:
        return sys.maxsize if self.episodic_memory else 0

    def sample_episodes(self, n_episodes: int, max_len: int | None = None) -> list[Any]:
        sequences: list[Any] = []
        while missing := n_episodes - len(sequences):
            sequences += super().sample_episodes(min(missing, len(self.episodic_memory)), max_len)
        return sequences
