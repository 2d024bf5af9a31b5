"""Driving a PFRL agent through its batch interface. PFRL's own loops expect the old Gym API."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from rlcompare import Act, Optimizers, Setup, Step, TorchAgent, steps_taken

_COMMON_NAMES = {
    "average_loss": "loss",
    "average_policy_loss": "policy_loss",
    "average_actor_loss": "policy_loss",
    "average_actor": "policy_loss",
    "average_value_loss": "value_loss",
    "average_critic_loss": "value_loss",
    "average_q_func1_loss": "value_loss",
    "average_q": "q",
    "average_q1": "q",
    "average_entropy": "entropy",
    "average_kl": "kl",
}
_COUNTERS = ("n_updates", "q_func_n_updates", "cumulative_steps", "rlen")


class PfrlAgent(TorchAgent):
    def __init__(
        self, agent: Any, setup: Setup, optimizers: Optimizers, counted: Any, networks: dict[str, nn.Module | None]
    ) -> None:
        """`counted` is the optimiser whose steps are the statistic `updates`."""
        self.agent, self._envs, self._counted = agent, setup.envs, counted
        self.networks = {name: network for name, network in networks.items() if network is not None}
        #: Each is called with the steps so far, after every step and before the updates that it makes due.
        self.schedules: list[Callable[[int], None]] = [optimizers.set_rates]
        #: What to act on next. It is empty until the first reset.
        self._observations: list[np.ndarray] = []

    def learn(self) -> None:
        if not self._observations:
            self._observations = [row.copy() for row in self._envs.reset()]
            self._follow_schedules()
        while True:
            if self.is_picklable():
                self._envs.safe_point()
            step = self._envs.step(self.act(self._observations))
            self._follow_schedules()
            # PFRL keeps the very arrays that it is given. A view would keep its whole batch alive, and a second array
            # for the same observation would double replay.
            reached = [row.copy() for row in step.observations]
            self.observe(reached, step)
            self._observations = reached.copy()
            for index in np.flatnonzero(step.terminated | step.truncated):
                self._observations[index] = step.next_observations[index].copy()

    def act(self, observations: list[np.ndarray]) -> Any:
        return self.agent.batch_act(observations)

    def observe(self, observations: list[np.ndarray], step: Step) -> None:
        self.agent.batch_observe(observations, step.rewards.tolist(), step.terminated.tolist(), step.truncated.tolist())

    def is_picklable(self) -> bool:
        """Tell, between two steps, whether a pickle would hold all that the agent needs to go on."""
        return True

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        self.agent.act_deterministically = not sample  # Read in evaluation mode only.
        self.agent.test_recurrent_states = None
        with self.agent.eval_mode():
            yield lambda observations: np.asarray(self.agent.batch_act(observations))

    def statistics(self) -> dict[str, float]:
        own = self.renamed(self.agent.get_statistics())
        if hasattr(self.agent, "replay_buffer"):
            own["buffer_size"] = len(self.agent.replay_buffer)
        return own | {"updates": steps_taken(self._counted)}

    @staticmethod
    def renamed(statistics: Iterable[tuple[str, float]]) -> dict[str, float]:
        return {_COMMON_NAMES.get(name, name): value for name, value in statistics if name not in _COUNTERS}

    def _follow_schedules(self) -> None:
        for follow in self.schedules:
            follow(self._envs.steps)


class BootstrappingA2C(PfrlAgent):
    """PFRL's A2C treats a reset as terminal, so the value that this would lose is added to the reward."""

    def observe(self, observations: list[np.ndarray], step: Step) -> None:
        rewards, agent = step.rewards, self.agent
        if step.truncated.any():
            with torch.no_grad():
                _, values = agent.model(torch.as_tensor(step.observations, device=agent.device))
            rewards = rewards + agent.gamma * values[:, 0].cpu().numpy() * step.truncated
        ended = step.terminated | step.truncated
        super().observe(observations, step._replace(rewards=rewards, terminated=ended, truncated=np.zeros_like(ended)))

    def statistics(self) -> dict[str, float]:
        statistics = super().statistics()
        statistics["value_loss"] = statistics.pop("average_value")  # Despite its name, that is what it averages.
        return statistics
