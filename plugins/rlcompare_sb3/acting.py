"""SB3's models as agents, trained by their own `learn`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from rlcompare import Act, Setup, TorchAgent, steps_taken

_COMMON_NAMES = {
    "policy_gradient_loss": "policy_loss",
    "actor_loss": "policy_loss",
    "critic_loss": "value_loss",
    "approx_kl": "kl",
    "kl_divergence_loss": "kl",
    "ent_coef": "temperature",
    "exploration_rate": "epsilon",
}


class Sb3Agent(TorchAgent):
    """The `targets` start as copies of their networks, which may have been initialised since SB3 made them."""

    def __init__(
        self, model: Any, setup: Setup, networks: dict[str, nn.Module], targets: dict[str, nn.Module] | None = None
    ) -> None:
        self.model, self.networks, self.targets, self._steps = model, networks, targets or {}, setup.steps
        for name, target in self.targets.items():
            target.load_state_dict(networks[name].state_dict())

    def learn(self) -> None:
        # One call for all that remains: shorter calls distort the schedules. Logging would clear the statistics.
        self.model.learn(self._steps - self.model.num_timesteps, log_interval=None, reset_num_timesteps=False)

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        policy, training, predict = self.model.policy, self.model.policy.training, self._predictor(not sample)

        def act(observations: np.ndarray, *masks: np.ndarray) -> np.ndarray:
            actions = predict(torch.as_tensor(observations, device=self.model.device), *masks).cpu().numpy()
            return policy.unscale_action(actions) if policy.squash_output else actions

        policy.set_training_mode(False)
        with torch.no_grad():
            yield act
        policy.set_training_mode(training)

    def statistics(self) -> dict[str, float]:
        logged = {key.partition("/")[2]: value for key, value in self.model.logger.name_to_value.items()}
        for name in ("n_updates", "iterations"):  # For PPO the first counts epochs.
            logged.pop(name, None)
        if "entropy_loss" in logged:
            logged["entropy"] = -logged.pop("entropy_loss")
        if buffer := getattr(self.model, "replay_buffer", None):
            logged["buffer_size"] = buffer.size() * buffer.n_envs
        return {_COMMON_NAMES.get(name, name): value for name, value in logged.items()} | {"updates": self._updates()}

    def _predictor(self, greedy: bool) -> Callable[..., torch.Tensor]:
        # The model's `predict` adds DQN's epsilon, and the policy's spends half its time setting modes again.
        return lambda observations, *masks: self.model.policy._predict(observations, greedy, *masks)

    def _updates(self) -> int:
        return steps_taken(getattr(self.model, "critic", self.model.policy).optimizer)


class RecurrentAgent(Sb3Agent):
    def _predictor(self, greedy: bool) -> Callable[..., torch.Tensor]:
        policy, state = self.model.policy, None

        def predict(observations: torch.Tensor) -> torch.Tensor:
            nonlocal state
            starts = torch.zeros(len(observations), device=observations.device)
            if state is None:
                layers, _, units = policy.lstm_hidden_state_shape
                state = (starts.new_zeros(layers, len(starts), units),) * 2
            actions, state = policy._predict(observations, state, starts, greedy)
            return actions

        return predict


class ArsAgent(Sb3Agent):
    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        super().load(weights)
        self.search_from_policy()

    def search_from_policy(self) -> None:
        """ARS searches around a vector of its own, and overwrites the policy with it after each update."""
        self.model.weights = nn.utils.parameters_to_vector(self.model.policy.parameters()).detach()

    def _updates(self) -> int:
        return self.model._n_updates
