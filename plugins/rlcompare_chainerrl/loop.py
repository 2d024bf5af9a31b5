"""Driving a ChainerRL agent. Its own loops expect the old Gym API."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import chainer
import numpy as np
from chainerrl.action_value import ActionValue

from rlcompare import Act, Agent, Step
from rlcompare_chainerrl.parts import Parts

_COMMON_NAMES = {
    "average_loss": "loss",
    "average_q": "q",
    "average_q1": "q",
    "average_entropy": "entropy",
    "average_kl": "kl",
    **dict.fromkeys(("average_policy_loss", "average_actor_loss", "average_actor"), "policy_loss"),
    **dict.fromkeys(("average_value_loss", "average_critic_loss", "average_q_func1_loss"), "value_loss"),
}


class ChainerAgent(Agent):
    """An agent with the batch interface."""

    def __init__(self, agent: Any, parts: Parts, counted: Any, **networks: Any) -> None:
        """`counted` is the optimiser whose steps are the statistic `updates`. The network "policy" acts."""
        self.agent, self._envs, self._schedules, self._counted = agent, parts.envs, parts.schedules, counted
        self._networks = {name: network for name, network in networks.items() if network is not None}
        self._observations: np.ndarray | None = None

    def learn(self) -> None:
        if self._observations is None:
            self._observations = self._envs.reset()
            self._follow_schedules()
        while True:
            step = self._envs.step(self.act(self._observations))
            self._follow_schedules()
            self.observe(step)
            self._observations = step.next_observations
            if self.is_picklable():
                self._envs.safe_point()

    def act(self, observations: np.ndarray) -> Any:
        return self.agent.batch_act_and_train(observations)

    def observe(self, step: Step) -> None:
        outcome = (step.rewards.tolist(), step.terminated.tolist(), step.truncated.tolist())
        self.agent.batch_observe_and_train(step.observations, *outcome)

    def is_picklable(self) -> bool:
        return True

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        """Use the network itself: `batch_act` is missing from some agents, and in A2C it always samples."""
        network, normalizer, state = self._networks["policy"], self._networks.get("obs_normalizer"), None

        def act(observations: np.ndarray) -> np.ndarray:
            nonlocal state
            batch = normalizer(observations, update=False) if normalizer else observations
            output, state = network(batch, state) if getattr(self.agent, "recurrent", False) else (network(batch), None)
            if count := getattr(self.agent, "quantile_thresholds_K", None):
                output = output(np.tile(np.linspace(0, 1, count, dtype=np.float32), (len(batch), 1)))
            if isinstance(output, ActionValue):
                return output.greedy_actions.array
            return (output.sample() if sample else output.most_probable).array

        with chainer.no_backprop_mode(), chainer.using_config("mean_weights", True):
            yield act

    def save(self) -> dict[str, np.ndarray]:
        serializer = chainer.serializers.DictionarySerializer()
        for name, network in self._networks.items():
            network.serialize(serializer[name])
        return {name: np.array(array) for name, array in sorted(serializer.target.items())}

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        for name, network in self._networks.items():
            chainer.serializers.NpzDeserializer(weights, f"{name}/").load(network)
        for name in ("model", "policy", "q_func1", "q_func2"):
            if hasattr(self.agent, f"target_{name}"):
                getattr(self.agent, f"target_{name}").copyparams(getattr(self.agent, name))

    def statistics(self) -> dict[str, float]:
        own = {_COMMON_NAMES.get(name, name): value for name, value in self.agent.get_statistics()}
        if hasattr(self.agent, "replay_buffer"):
            own["buffer_size"] = len(self.agent.replay_buffer)
        return {name: own[name] for name in own if not name.endswith("n_updates")} | {"updates": self._counted.t}

    def _follow_schedules(self) -> None:
        for follow in self._schedules:
            follow(self._envs.steps)


class BootstrappingA2C(ChainerAgent):
    """Its A2C treats a reset as terminal, so the value that this would lose is added to the reward."""

    def observe(self, step: Step) -> None:
        rewards, ended = step.rewards, step.terminated | step.truncated
        if step.truncated.any():
            with chainer.no_backprop_mode():
                values = self._networks["value"](step.observations).array[:, 0]
            rewards = rewards + self.agent.gamma * values * step.truncated
        super().observe(step._replace(rewards=rewards, terminated=ended, truncated=np.zeros_like(ended)))

    def statistics(self) -> dict[str, float]:
        statistics = super().statistics()
        statistics["value_loss"] = statistics.pop("average_value")  # Despite its name, that is what it averages.
        return statistics


class UnbatchedAgent(ChainerAgent):
    """PCL. It takes one observation at a time, with the reward of the step before."""

    _reward = 0.0

    def act(self, observations: np.ndarray) -> Any:
        return [self.agent.act_and_train(observations[0], self._reward)]

    def observe(self, step: Step) -> None:
        self._reward = float(step.rewards[0])
        if step.terminated[0] or step.truncated[0]:
            self.agent.stop_episode_and_train(step.observations[0], self._reward, bool(step.terminated[0]))
            self._reward = 0.0

    def is_picklable(self) -> bool:
        """Between updates it holds graphs of its computations, which a pickle loses."""
        return not (self.agent.past_values or self.agent.online_batch_losses)


class EpisodicAgent(UnbatchedAgent):
    """REINFORCE."""

    def observe(self, step: Step) -> None:
        """It throws a truncated episode away, so that is passed as an ended one."""
        super().observe(step._replace(terminated=step.terminated | step.truncated))

    def is_picklable(self) -> bool:
        return self.agent.reward_sequences == [[]] and not self.agent.n_backward
