"""SB3's algorithms with safe points, and a `learn` that goes on from one exactly."""

from copy import deepcopy
from typing import Any


def resumable(kind: Any) -> Any:
    """Return a subclass of an algorithm, whose `learn` takes the remaining steps and `reset_num_timesteps=False`.

    The callback `on_rollout_start` comes too late for a safe point: gSDE and ARS have drawn their noise by then.
    """

    class Resumable(kind):
        action_noise: Any

        def collect_rollouts(self, *arguments: Any, **keywords: Any) -> Any:
            self.env.metered.safe_point()
            return super().collect_rollouts(*arguments, **keywords)

        def _do_one_update(self, *arguments: Any) -> None:
            """ARS has this in place of `collect_rollouts`."""
            self.env.metered.safe_point()
            super()._do_one_update(*arguments)

        def _setup_learn(self, *arguments: Any, **keywords: Any) -> Any:
            noise = deepcopy(self.action_noise)
            prepared = super()._setup_learn(*arguments, **keywords)
            if self.num_timesteps:  # SB3 has reset the noise, in mid-episode.
                self.action_noise = noise
            return prepared

        def _update_current_progress_remaining(self, steps: int, _: int) -> None:
            """ARS would measure its schedules against the remaining steps, not the budget."""
            super()._update_current_progress_remaining(steps, self._total_timesteps)

    return Resumable
