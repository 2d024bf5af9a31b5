"""Driving a Tensorforce agent through `act` and `observe`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Callable

import numpy as np

from rlcompare import Act, Agent, Environments, RunError, Step
from rlcompare_tensorforce.modules import tracing_evaluation

#: Its values of `terminal`. The return of an aborted step is the value of the observation that was acted on.
GOES_ON, TERMINATED, ABORTED = range(3)
_STATISTICS = {
    "policy-objective-loss": "policy_loss",
    "baseline-objective-loss": "value_loss",
}


class TensorforceAgent(Agent):
    """An agent that updates when it sees fit, and is told of truncation as Tensorforce's own runner tells it."""

    def __init__(self, agent: Any, envs: Environments) -> None:
        self.agent, self._envs, self._all = agent, envs, np.arange(envs.count)
        #: Of the episodes that have ended, for a builder that needs them. One is here before the update that it brings.
        self.latest_lengths: deque[int] = deque(maxlen=0)
        model = agent.model
        self.has_target = model.separate_baseline and model.baseline_objective is None and not model.advantage_in_loss
        for name in ("act", "observe", "update"):
            setattr(model, name, self._untimed_at_first(getattr(model, name)))
        with tracing_evaluation(model), self.policy(sample=False) as act:
            act(np.zeros((1, *envs.observation_space.shape), np.float32))

    def learn(self) -> None:
        observations = self._envs.reset()
        while True:
            observations = self.observe(self._envs.step(self.agent.act(observations, parallel=self._all)))

    def observe(self, step: Step) -> np.ndarray:
        """Learn from a step, and return what to act on next."""
        at_limit = self.lengths() + 1 >= (self.agent.max_episode_timesteps or np.inf)
        terminal = np.where(step.terminated, TERMINATED, np.where(step.truncated | at_limit, ABORTED, GOES_ON))
        self.latest_lengths.extend((self.lengths()[terminal != GOES_ON] + 1).tolist())
        self.agent.observe(step.rewards, terminal, self._all)
        is_cut = at_limit & ~step.terminated & ~step.truncated
        if is_cut.any() and self._envs.count > 1:
            raise RunError("Episodes outlast max_episode_timesteps, and cannot be reset one by one. Set n_envs=1.")
        return self._envs.reset() if is_cut.any() else step.next_observations

    def lengths(self) -> np.ndarray:
        """The steps that it has observed of each episode under way."""
        return self.agent.timestep_counter

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        agent, internals = self.agent, None

        def act(observations: np.ndarray) -> np.ndarray:
            nonlocal internals
            options = {"independent": True, "deterministic": not sample}
            if not len(agent.internals_spec):
                return np.asarray(agent.act(observations, **options))
            internals = internals or [agent.initial_internals()] * len(observations)
            actions, internals = agent.act(observations, internals, **options)
            return np.asarray(actions)

        yield act

    def save(self) -> dict[str, np.ndarray]:
        return {name: variable.numpy() for name, variable in self._variables().items()}

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, variable in self._variables().items():
            variable.assign(weights[name])
        self.sync_target()

    def sync_target(self) -> None:
        if self.has_target:
            model = self.agent.model
            online = {each.name.replace("/policy/", "/baseline/"): each for each in model.policy.trainable_variables}
            for variable in model.baseline.trainable_variables:
                variable.assign(online[variable.name])

    def statistics(self) -> dict[str, float]:
        tracked = self.agent.tracked_tensors() if self.agent.updates else {}
        losses = {_STATISTICS.get(name.rpartition("/")[2]): value for name, value in tracked.items()}
        if self.has_target:
            losses = {"loss": losses["policy_loss"]} if "policy_loss" in losses else {}
        return {name: value for name, value in losses.items() if name} | {"updates": self._gradient_steps()}

    def _gradient_steps(self) -> int:
        optimizers = (each for each in self.agent.model.submodules if hasattr(each, "tf_optimizer"))
        return max([self.agent.updates, *(int(each.tf_optimizer.iterations) for each in optimizers)])

    def _variables(self) -> dict[str, Any]:
        model = self.agent.model
        parts = [model.policy, *model.state_preprocessing.values(), *([] if self.has_target else [model.baseline])]
        return {each.name: each for part in parts for each in part.variables if getattr(each, "is_saved", True)}

    def _untimed_at_first(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A graph is traced and optimised on its first call, which takes seconds."""
        is_traced = False

        def call(**arguments: Any) -> Any:
            nonlocal is_traced
            if is_traced:
                return function(**arguments)
            is_traced = True
            with self._envs.untimed():
                return function(**arguments)

        return call


class EpisodicAgent(TensorforceAgent):
    """VPG. Without a critic it would drop the reward of an aborted step, so a truncated one is passed as ended."""

    def observe(self, step: Step) -> np.ndarray:
        ended, limit = step.terminated | step.truncated, self.agent.max_episode_timesteps
        if (self.lengths()[~ended] + 1 >= limit).any():
            raise RunError(f"Tensorforce's VPG needs a limit on episodes of over {limit} steps. Set max_episode_steps.")
        return super().observe(step._replace(terminated=ended))


class ScheduledAgent(TensorforceAgent):
    """An agent that the adapter tells when to update, and gives the final observation of an unfinished episode."""

    def __init__(self, agent: Any, envs: Environments) -> None:
        agent.model.update_frequency = None  # What frequency="never" means; given as that, the agent fails to build.
        super().__init__(agent, envs)

    def remember(self, step: Step, cut_all: bool = False) -> int:
        """Pass a step on, and return the number of rows that this made."""
        agent = self.agent
        agent.observe(step.rewards, step.terminated.astype(int), self._all)
        is_full = self.lengths() + 1 >= (agent.max_episode_timesteps or np.inf)
        (cut,) = np.nonzero(~step.terminated & (step.truncated | is_full | cut_all))
        if len(cut):
            agent.act(step.observations[cut], parallel=cut)
            agent.observe(np.zeros(len(cut)), np.full(len(cut), ABORTED), cut)
        return self._envs.count + len(cut)


class RolloutAgent(ScheduledAgent):
    def __init__(self, build: Callable[[Callable[[], int]], Any], envs: Environments, rollout_steps: int) -> None:
        """`build` makes the agent from a function that gives the rows of its next batch."""
        self._rollout_steps, self._rows = rollout_steps, 0
        super().__init__(build(lambda: self._rows), envs)

    def observe(self, step: Step) -> np.ndarray:
        is_due = self._envs.steps % self._rollout_steps == 0
        self._rows += self.remember(step, cut_all=is_due)
        if is_due:
            self.agent.update()
            self._rows = 0
        return step.next_observations


class ReplayAgent(ScheduledAgent):
    def __init__(
        self, agent: Any, envs: Environments, learning_starts: int, train_freq: int, gradient_steps: int
    ) -> None:
        super().__init__(agent, envs)
        self._learning_starts, self._train_freq, self._gradient_steps_a_round = (
            learning_starts,
            train_freq,
            gradient_steps,
        )
        self.sync_target()

    def observe(self, step: Step) -> np.ndarray:
        self.remember(step)
        steps, model = self._envs.steps, self.agent.model
        is_due = steps > self._learning_starts and steps % self._train_freq == 0
        if is_due and int(model.memory.buffer_index) > model.reward_horizon.max_value():
            for _ in range(self._gradient_steps_a_round):
                self.agent.update()
        return step.next_observations

    def statistics(self) -> dict[str, float]:
        memory = self.agent.model.memory
        return super().statistics() | {"buffer_size": min(int(memory.buffer_index), memory.capacity)}
