"""Driving an RLgraph agent."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, Mapping

import numpy as np

from rlcompare import Act, Agent, Environments

#: RLgraph's bound on the log deviation of a Gaussian.
_LOG_STD_BOUND = -np.log(1e-6)


class _RLgraphAgent(Agent):
    def __init__(self, agent: Any, envs: Environments) -> None:
        self.agent, self._envs = agent, envs
        self._statistics: dict[str, float] = {"updates": 0}
        self._called: set[str] = set()

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """TensorFlow prunes and optimises its graph at the first call of each kind, which is not timed."""
        if method in self._called:
            return getattr(self.agent, method)(*arguments, **options)
        self._called.add(method)
        with self._envs.untimed():
            return self.call(method, *arguments, **options)

    def save(self) -> dict[str, np.ndarray]:
        return {
            f"{part}:{name}": array
            for part, weights in sorted(self.agent.get_weights().items())
            for name, array in sorted((weights or {}).items())
        }

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key, array in weights.items():
            part, _, name = key.partition(":")
            parts.setdefault(part, {})[name] = array
        self.agent.set_weights(**parts)

    def statistics(self) -> dict[str, float]:
        return self._statistics


class RolloutAgent(_RLgraphAgent):
    """PPO. It learns from batches that it is handed: its memory would join the steps of several environments."""

    def __init__(self, agent: Any, envs: Environments, rollout_steps: int) -> None:
        super().__init__(agent, envs)
        self._length = rollout_steps // envs.count

    def learn(self) -> None:
        observations = self._envs.reset()
        while True:
            rows = []
            for index in range(1, self._length + 1):
                actions, states = self.call("get_action", observations, extra_returns="preprocessed_states")
                step = self._envs.step(actions)
                is_last = step.terminated | step.truncated | (index == self._length)
                rows.append((states, actions, step.rewards, step.terminated, is_last))
                observations = step.next_observations
            *columns, ends = (np.concatenate(np.stack(column, axis=1)) for column in zip(*rows))
            batch = dict(zip(("states", "actions", "rewards", "terminals"), columns))
            loss, _ = self.call("update", batch, sequence_indices=ends)
            self._statistics = {"updates": self._statistics["updates"] + self.agent.iterations, "policy_loss": loss}

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        """Its own greedy action would move the generator that training draws from."""

        def act(observations: np.ndarray) -> np.ndarray:
            outputs = self.agent.graph_executor.execute(("get_outputs", [observations]))
            if not self._envs.action_space.shape:
                return (outputs + np.random.gumbel(size=outputs.shape) if sample else outputs).argmax(axis=1)
            mean, log_std = np.split(outputs, 2, axis=1)
            return np.random.normal(mean, np.exp(log_std.clip(-_LOG_STD_BOUND, _LOG_STD_BOUND))) if sample else mean

        yield act


class ReplayAgent(_RLgraphAgent):
    """DQN."""

    def __init__(
        self, agent: Any, envs: Environments, learning_starts: int, train_freq: int, gradient_steps: int
    ) -> None:
        super().__init__(agent, envs)
        self._learning_starts, self._train_freq, self._gradient_steps = learning_starts, train_freq, gradient_steps
        self._sync_target()

    def learn(self) -> None:
        envs = self._envs
        observations = envs.reset()
        while True:
            actions, states = self.call("get_action", observations, extra_returns="preprocessed_states")
            if envs.steps < self._learning_starts:
                actions = np.array([envs.action_space.sample() for _ in range(envs.count)])
            step = envs.step(actions)
            following = self.agent.preprocess_states(step.observations)
            self.call("observe", states, actions, [], step.rewards, following, step.terminated, batched=True)
            observations = step.next_observations
            if envs.steps > self._learning_starts and envs.steps % self._train_freq == 0:
                for _ in range(self._gradient_steps):
                    loss, _ = self.call("update")
                self._statistics = {"updates": self._statistics["updates"] + self._gradient_steps, "loss": loss}

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        """Its own greedy action would move the generator that training draws from."""
        agent = self.agent
        yield lambda rows: agent.graph_executor.execute(("get_q_values", [agent.preprocess_states(rows)])).argmax(
            axis=1
        )

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        super().load(weights)
        self._sync_target()

    def _sync_target(self) -> None:
        self.agent.graph_executor.execute("sync_target_qnet")
