"""RLlib's algorithms, trained by their own `train`, with one sampler and one learner in this process."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any

import rlcompare_rllib.no_cluster  # noqa: F401  It must come before Ray.

# isort: split
import numpy as np
import scipy.signal  # noqa: F401  The replay buffers would import it while the clock runs.
import torch
from ray.rllib.algorithms.appo import APPOConfig
from ray.rllib.algorithms.cql import CQLConfig
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.dqn.dqn_catalog import DQNCatalog
from ray.rllib.algorithms.impala import IMPALAConfig
from ray.rllib.algorithms.impala.impala_learner import _LearnerThread
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.ppo.ppo_catalog import PPOCatalog
from ray.rllib.algorithms.sac import SACConfig
from ray.rllib.algorithms.sac.sac_catalog import SACCatalog
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import TorchSquashedGaussian
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.utils.replay_buffers import PrioritizedEpisodeReplayBuffer
from ray.tune import Trainable

from rlcompare import Act, Optimizers, RunError, Setup, TorchAgent, steps_taken, value_at
from rlcompare_rllib.configs import configure
from rlcompare_rllib.networks import initialize_module
from rlcompare_rllib.sampling import runner_class

Trainable._setup_logdir = lambda self: None  # It would leave a folder in ~/ray_results for every run.
_LearnerThread.start = lambda self: None  # `_InTurn` does its work.

_RATES = {
    "default_optimizer": "lr",
    "policy": "actor_lr",
    "qf": "critic_lr",
    "qf_twin": "critic_lr",
    "alpha": "alpha_lr",
}
_COMMON_NAMES = {
    "policy_loss": "policy_loss",
    "mean_pi_loss": "policy_loss",
    "vf_loss": "value_loss",
    "mean_vf_loss": "value_loss",
    "qf_loss": "value_loss",
    "total_loss": "loss",
    "entropy": "entropy",
    "qf_mean": "q",
    "alpha_value": "temperature",
    "vf_explained_var": "explained_variance",
    "cql_loss": "cql_loss",
}


class RllibAgent(TorchAgent):
    """What is evaluated and saved is the learner's module. The sampler acts with a copy."""

    def __init__(self, config: Any, catalog: type, setup: Setup) -> None:
        init, eps = setup.native.pop("init"), setup.native.pop("adam_epsilon")
        self._setup, self._random_steps = setup, setup.native.pop("random_steps", 0)
        self._schedules = configure(config, catalog, setup)
        self.learner = self._build(config)
        self.module = self.learner.module[DEFAULT_MODULE_ID]
        initialize_module(self.module, **init)
        self._pairs: list[Any] = getattr(self.module, "get_target_network_pairs", list)()
        targets = [target for _, target in self._pairs]
        self.networks = {name: part for name, part in self.module.named_children() if part not in targets}
        self._spread_weights()

        self._rates = Optimizers()
        optimizers = dict(self.learner.get_optimizers_for_module(DEFAULT_MODULE_ID))
        for name, optimizer in optimizers.items():
            optimizer.param_groups[0]["eps"] = eps  # RLlib has no option for it.
            self._rates.schedule(optimizer, self._schedules[_RATES[name]])
        self._optimizer = next(iter(optimizers.values()))

    def _build(self, config: Any) -> Any:
        """Make the library's objects, and return its learner."""
        config.env_runners(env_runner_cls=runner_class(self._setup.envs, self._random_steps, self._follow_schedules))
        self.algorithm = config.build_algo()
        self._reported: Mapping[str, Any] = {}
        learner = self.algorithm.learner_group._learner
        # The generators of its buffers take no seed.
        if (buffer := self.algorithm.local_replay_buffer) is not None:
            buffer.rng = np.random.default_rng([self._setup.seed, 1])
        if isinstance(buffer, PrioritizedEpisodeReplayBuffer):
            buffer.sample = partial(_sample_or_fail, buffer)
        if isinstance(config, IMPALAConfig):
            learner._agg_event = _InTurn(learner)
            learner._learner_thread_in_queue._rng = np.random.default_rng([self._setup.seed, 1])
        return learner

    def learn(self) -> None:
        while True:
            self._reported = self.algorithm.train().get("learners", {}).get(DEFAULT_MODULE_ID, {})

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        def act(observations: np.ndarray) -> np.ndarray:
            outputs = self.module._forward_inference({Columns.OBS: torch.as_tensor(observations)})
            if Columns.ACTIONS in outputs:
                return outputs[Columns.ACTIONS].numpy()
            choice = self.module.get_inference_action_dist_cls().from_logits(outputs[Columns.ACTION_DIST_INPUTS])
            if sample:
                return choice.sample().numpy()
            greedy = choice.to_deterministic().sample()
            # For SAC that is the mean before its tanh, which is no action that the policy takes.
            return (greedy.tanh() if isinstance(choice, TorchSquashedGaussian) else greedy).numpy()

        with torch.no_grad():
            yield act

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        super().load(weights)
        self._spread_weights()

    def statistics(self) -> dict[str, float]:
        found = {
            common: float(values[name])
            for values in self._results()
            for name, common in _COMMON_NAMES.items()
            if isinstance(values.get(name), Real | torch.Tensor) and math.isfinite(values[name])
        }
        return found | {"updates": steps_taken(self._optimizer)}

    def _results(self) -> list[Mapping[str, Any]]:
        """The learner's statistics from the last iteration, and then from the one under way."""
        return [self._reported, self.algorithm.metrics.peek(("learners", DEFAULT_MODULE_ID), default={})]

    def _spread_weights(self) -> None:
        for network, target in self._pairs:
            target.load_state_dict(network.state_dict())
        if algorithm := getattr(self, "algorithm", None):
            algorithm.env_runner.module.set_state(self.module.get_state(inference_only=True))

    def _follow_schedules(self) -> None:
        steps = self._setup.envs.steps
        self._rates.set_rates(steps)
        if "clip_param" in self._schedules:  # The config is frozen against plain assignment.
            config = self.learner.config.get_config_for_module(DEFAULT_MODULE_ID)
            vars(config)["clip_param"] = value_at(self._schedules["clip_param"], steps)
        if "beta" in self._schedules:
            self.algorithm.config.replay_buffer_config["beta"] = value_at(self._schedules["beta"], steps)


def _sample_or_fail(buffer: Any, *, n_step: Any, **arguments: Any) -> Any:
    """This buffer draws until it has found steps with `n_step` more in their episode, for ever if there are none."""
    if not any(len(episode) >= np.min(n_step) for episode in buffer.episodes):
        raise RunError(
            f"RLlib's prioritised replay needs an episode of at least n_step ({n_step}) steps, and none is that long. "
            "Lower n_step, or raise learning_starts."
        )
    return PrioritizedEpisodeReplayBuffer.sample(buffer, n_step=n_step, **arguments)


class _InTurn:
    """Stands in for the event on which IMPALA waits for its learner's thread, and does that thread's work instead.

    In a thread, updates would race with sampling and with evaluation, and no run would repeat.
    """

    def __init__(self, learner: Any) -> None:
        self._thread, self._queue = learner._learner_thread, learner._learner_thread_in_queue

    def wait(self) -> None:
        while self._queue.qsize():
            self._thread.step()

    def set(self) -> None:
        pass

    clear = set


class OfflineAgent(RllibAgent):
    """RLlib reads datasets through Ray Data, which needs a cluster. So its learner is handed the batches."""

    def _build(self, config: Any) -> Any:
        spaces = (config.observation_space, config.action_space)
        self._batch_size = config.train_batch_size_per_learner
        return config.build_learner_group(spaces={INPUT_ENV_SPACES: spaces, DEFAULT_MODULE_ID: spaces})._learner

    def learn(self) -> None:
        dataset, envs = self._setup.dataset, self._setup.envs
        assert dataset
        columns = {
            Columns.OBS: dataset.observations,
            Columns.ACTIONS: dataset.actions,
            Columns.REWARDS: dataset.rewards,
            Columns.NEXT_OBS: dataset.next_observations,
            Columns.TERMINATEDS: dataset.terminated,
        }
        while True:
            envs.begin_update()
            self._follow_schedules()
            rows = np.random.randint(len(dataset.rewards), size=self._batch_size)
            batch = SampleBatch({name: column[rows] for name, column in columns.items()}).as_multi_agent()
            # The count that ends its cloning phase is one of the metrics, and reducing those would set it back.
            self.learner.update(batch=batch, timesteps={}, _no_metrics_reduce=True)

    def _results(self) -> list[Mapping[str, Any]]:
        return [self.learner.metrics.peek(DEFAULT_MODULE_ID, default={})]


def ppo(setup: Setup) -> RllibAgent:
    return RllibAgent(PPOConfig(), PPOCatalog, setup)


def appo(setup: Setup) -> RllibAgent:
    return RllibAgent(APPOConfig(), PPOCatalog, setup)


def impala(setup: Setup) -> RllibAgent:
    return RllibAgent(IMPALAConfig(), PPOCatalog, setup)


def dqn(setup: Setup) -> RllibAgent:
    return RllibAgent(DQNConfig(), DQNCatalog, setup)


def sac(setup: Setup) -> RllibAgent:
    return RllibAgent(SACConfig(), SACCatalog, setup)


def cql(setup: Setup) -> RllibAgent:
    return OfflineAgent(CQLConfig(), SACCatalog, setup)
