"""SB3's models, trained by their own `learn`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sb3_contrib import TRPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from torch import nn

from rlcompare import ACTIVATIONS, OPTIMIZERS, Act, Schedule, Setup, TorchAgent, initialize, steps_taken, value_at
from rlcompare_sb3.environments import MeteredVecEnv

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
    def __init__(self, model: Any, setup: Setup, networks: dict[str, nn.Module], optimizer: Any) -> None:
        self.model, self.networks, self._optimizer, self._steps = model, networks, optimizer, setup.steps
        model.set_logger(Logger(None, []))  # Its default logger makes a folder in the temporary directory.

    def learn(self) -> None:
        # One call for the whole budget: repeated calls distort the schedules. Logging would clear the statistics.
        self.model.learn(self._steps, log_interval=None)

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        policy, training = self.model.policy, self.model.policy.training

        def act(observations: np.ndarray) -> np.ndarray:
            # The model's `predict` adds DQN's epsilon, and the policy's spends half its time setting modes again.
            actions = policy._predict(torch.as_tensor(observations, device=self.model.device), not sample).cpu().numpy()
            return policy.unscale_action(actions) if policy.squash_output else actions

        policy.set_training_mode(False)
        with torch.no_grad():
            yield act
        policy.set_training_mode(training)

    def statistics(self) -> dict[str, float]:
        logged = {key.partition("/")[2]: value for key, value in self.model.logger.name_to_value.items()}
        logged.pop("n_updates", None)  # For PPO it counts epochs.
        if "entropy_loss" in logged:
            logged["entropy"] = -logged.pop("entropy_loss")
        if buffer := getattr(self.model, "replay_buffer", None):
            logged["buffer_size"] = buffer.size() * buffer.n_envs
        return {_COMMON_NAMES.get(name, name): value for name, value in logged.items()} | {
            "updates": steps_taken(self._optimizer)
        }


def ppo(setup: Setup) -> Sb3Agent:
    return _on_policy(PPO, setup)


def a2c(setup: Setup) -> Sb3Agent:
    return _on_policy(A2C, setup)


def trpo(setup: Setup) -> Sb3Agent:
    return _on_policy(TRPO, setup)


def dqn(setup: Setup) -> Sb3Agent:
    init, epsilon = setup.native.pop("init"), setup.native.pop("exploration_schedule", None)
    model = _model(DQN, setup)
    if epsilon:
        model.exploration_schedule = _by_progress(epsilon, setup.steps)
    initialize(model.q_net, is_policy=False, **init)
    model.q_net_target.load_state_dict(model.q_net.state_dict())
    return Sb3Agent(model, setup, {"q": model.q_net}, model.policy.optimizer)


def sac(setup: Setup) -> Sb3Agent:
    return _actor_critic(SAC, setup, heads=2)


def td3(setup: Setup) -> Sb3Agent:
    return _actor_critic(TD3, _with_noise(setup), heads=1)


def ddpg(setup: Setup) -> Sb3Agent:
    return _actor_critic(DDPG, _with_noise(setup), heads=1)


def _on_policy(kind: Any, setup: Setup) -> Sb3Agent:
    init = setup.native.pop("init")
    model = _model(kind, setup)
    policy = model.policy
    initialize(nn.Sequential(policy.mlp_extractor.policy_net, policy.action_net), is_policy=True, **init)
    initialize(nn.Sequential(policy.mlp_extractor.value_net, policy.value_net), is_policy=False, **init)
    return Sb3Agent(model, setup, {"policy": policy}, policy.optimizer)


def _actor_critic(kind: Any, setup: Setup, heads: int) -> Sb3Agent:
    init = setup.native.pop("init")
    model = _model(kind, setup)
    initialize(model.actor, is_policy=True, heads=heads, **init)
    for critic in model.critic.q_networks:
        initialize(critic, is_policy=False, **init)
    networks = {"actor": model.actor, "critic": model.critic}
    for name, network in networks.items():
        if target := getattr(model, f"{name}_target", None):
            target.load_state_dict(network.state_dict())
    return Sb3Agent(model, setup, networks, model.critic.optimizer)


def _with_noise(setup: Setup) -> Setup:
    noise = setup.native.pop("action_noise")
    kind, zeros = noise.pop("kind"), np.zeros(setup.envs.action_space.shape or ())
    if kind == "gaussian":
        setup.native["action_noise"] = NormalActionNoise(zeros, **noise)
    elif kind == "ornstein-uhlenbeck":
        setup.native["action_noise"] = OrnsteinUhlenbeckActionNoise(zeros, **{"dt": 1.0, **noise})
    return setup


def _model(kind: Any, setup: Setup) -> Any:
    native, options = setup.native, setup.native["policy_kwargs"]
    options["activation_fn"] = ACTIVATIONS[options["activation_fn"]]
    options["optimizer_class"] = OPTIMIZERS[options["optimizer_class"]]
    for name in ("learning_rate", "clip_range"):
        if isinstance(native.get(name), list):
            native[name] = _by_progress(native[name], setup.steps)
    if native.get("max_grad_norm", 0) is None:
        native["max_grad_norm"] = math.inf
    policy = native.pop("policy", "MlpPolicy")
    return kind(policy, MeteredVecEnv(setup.envs), seed=setup.seed, device=setup.device, **native)


def _by_progress(schedule: Schedule, budget: int) -> Callable[[float], float]:
    """SB3 calls a schedule with the share of the budget that remains."""
    return lambda remaining: value_at(schedule, round((1 - remaining) * budget))
