"""From equal weights and equal random draws, the libraries end with equal weights, or differ just as `explain` says."""

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Normal

import insides
from harness import build, plan, toy

others = pytest.mark.parametrize("library", ["pfrl", "tianshou"])


@pytest.fixture
def outcome(monkeypatch):
    """Train from fixed weights, with each draw decided by the step at which it is made, and return the change."""

    def train(library, algorithm, env, prepare=lambda agent: None, **settings):
        training = build(library, algorithm, env, **{"hidden_sizes": [16, 16], "learning_rate": 1e-3, **settings})
        agent = training.agent

        def draws():
            return np.random.default_rng(training.meter.steps)

        def noise(shape):
            return torch.tensor(draws().normal(size=tuple(shape)), dtype=torch.float32)

        def choose(self, sample_shape=()):
            return (self.probs.cumsum(-1)[:, :-1] < torch.tensor(draws().random((len(self.probs), 1)))).sum(-1)

        with monkeypatch.context() as patch:
            patch.setattr(Categorical, "sample", choose)
            patch.setattr(
                Normal, "rsample", lambda self, sample_shape=(): self.loc + self.scale * noise(self.loc.shape)
            )
            patch.setattr(Normal, "sample", lambda self, sample_shape=(): self.rsample().detach())
            patch.setattr(torch.Tensor, "normal_", lambda self, mean, std: self.copy_(mean + std * noise(self.shape)))
            patch.setattr(torch, "randn_like", lambda like: noise(like.shape))
            patch.setattr(torch, "randn", lambda size, device: noise(size))
            if algorithm not in ("ppo", "a2c", "trpo"):
                insides.set_replay_sampling(library, agent, lambda stored, wanted: draws().choice(stored, wanted))
            size = len(insides.flat(library, agent))
            start = torch.tensor(np.random.default_rng(1).normal(0, 0.2, size), dtype=torch.float32)
            insides.set_flat(library, agent, start)
            prepare(agent)
            training.run()
        change = insides.flat(library, agent) - start
        assert change.abs().max() > 5e-4
        return change

    return train


def gap(first, second):
    return float((first - second).abs().max())


def explained(library, algorithm, env):
    entry = plan(algorithm, env, libraries=library).entries[0]
    return " ".join([*entry.caveats, *entry.algorithm.differences])


ENVS = [{"id": "CartPole-v1", "max_episode_steps": 15}, {"id": "Pendulum-v1", "max_episode_steps": 15}]
ROLLOUTS = {"steps": 384, "n_envs": 2, "rollout_steps": 128, "gamma": 0.95, "gae_lambda": 0.9, "reward_scale": 0.3}
PPO = {**ROLLOUTS, "batch_size": 128, "epochs": 4, "ent_coef": 0.02, "vf_coef": 0.7, "max_grad_norm": 0.6}


@others
@pytest.mark.parametrize("env", ENVS, ids=["discrete", "box"])
def test_ppo(outcome, library, env):
    schedules = {"clip_range": {"start": 0.02, "end": 0.002}, "learning_rate": [[0, 1e-3], [200, 2e-3], [384, 5e-4]]}
    settings = {**PPO, **schedules, "normalize_advantage": library != "pfrl"}
    assert gap(outcome("sb3", "ppo", env, **settings), outcome(library, "ppo", env, **settings)) < 1e-5


def test_pfrls_ppo_differs_only_by_the_deviation_of_its_advantages(outcome, monkeypatch):
    settings = {**PPO, "steps": 24, "rollout_steps": 8, "batch_size": 8, "ent_coef": 0.5}
    reference = outcome("sb3", "ppo", ENVS[0], **settings)
    assert gap(reference, outcome("pfrl", "ppo", ENVS[0], **settings)) > 1e-5
    monkeypatch.setattr(torch, "std_mean", lambda values, unbiased: (values.std(), values.mean()))
    assert gap(reference, outcome("pfrl", "ppo", ENVS[0], **settings)) < 1e-5
    assert "population deviation" in explained("pfrl", "ppo", "CartPole-v1")


@others
@pytest.mark.parametrize("env", ENVS, ids=["discrete", "box"])
@pytest.mark.parametrize("gae_lambda", [1.0, 0.9])
def test_a2c(outcome, library, env, gae_lambda):
    settings = {**ROLLOUTS, "steps": 160, "rollout_steps": 32, "gae_lambda": gae_lambda, "ent_coef": 0.02}
    assert gap(outcome("sb3", "a2c", env, **settings), outcome(library, "a2c", env, **settings)) < 1e-5


DQN = {"steps": 80, "learning_starts": 32, "train_freq": 4, "batch_size": 16, "epsilon": 0, "reward_scale": 2}


@pytest.mark.parametrize("more", [{}, {"tau": 0.3, "max_grad_norm": 0.2, "learning_rate": {"start": 2e-3, "end": 0}}])
def test_dqn_in_pfrl(outcome, more):
    settings = {**DQN, "target_update_interval": 16, **more}
    assert gap(outcome("sb3", "dqn", ENVS[0], **settings), outcome("pfrl", "dqn", ENVS[0], **settings)) < 1e-5


def test_dqn_in_tianshou_until_the_first_sync(outcome):
    settings = {**DQN, "target_update_interval": 1000}
    assert gap(outcome("sb3", "dqn", ENVS[0], **settings), outcome("tianshou", "dqn", ENVS[0], **settings)) < 1e-5


def test_tianshous_dqn_differs_only_by_syncing_after_the_targets_are_computed(outcome):
    def sync_first(agent):
        algorithm, preprocess = agent.algorithm, agent.algorithm._preprocess_batch
        sync, algorithm._periodically_update_lagged_network_weights = (
            algorithm._periodically_update_lagged_network_weights,
            lambda: None,
        )
        algorithm._preprocess_batch = lambda *arguments: (sync(), preprocess(*arguments))[1]

    # The first update is at step 32, so counting the interval from there or from step 0 comes to the same.
    settings = {**DQN, "learning_starts": 28, "target_update_interval": 16, "reward_scale": 0.2}
    reference = outcome("sb3", "dqn", ENVS[0], **settings)
    assert gap(reference, outcome("tianshou", "dqn", ENVS[0], **settings)) > 1e-5
    assert gap(reference, outcome("tianshou", "dqn", ENVS[0], sync_first, **settings)) < 1e-5
    assert "after that update's targets are computed" in explained("tianshou", "dqn", "CartPole-v1")


# Adam's first step is the gradient's sign, whatever its size. With a large epsilon, the size counts too.
ONE_UPDATE = {"steps": 33, "learning_starts": 32, "train_freq": 1, "batch_size": 16, "optimizer_eps": 0.01, "tau": 0.3}
SEVERAL = {**ONE_UPDATE, "steps": 40}


def test_sb3_alone_adds_noise_to_the_actions_of_the_warm_up():
    def actions(library, exploration):
        training = build(library, "td3", toy("Noisy", "td3"), steps=16, exploration=exploration)
        training.run()
        return insides.replay(library, training.agent)[1].tolist()

    for library in ("sb3", "pfrl", "tianshou"):
        assert (actions(library, "gaussian") != actions(library, "none")) == (library == "sb3")
    assert "warm-up" in explained("sb3", "td3", "Pendulum-v1")


@others
@pytest.mark.parametrize("settings", [ONE_UPDATE, SEVERAL, {**SEVERAL, "steps": 48, "train_freq": 4}])
def test_ddpg(outcome, library, settings):
    settings = {**settings, "exploration": "none"}
    assert gap(outcome("sb3", "ddpg", ENVS[1], **settings), outcome(library, "ddpg", ENVS[1], **settings)) < 1e-5


@others
@pytest.mark.parametrize("settings", [ONE_UPDATE, SEVERAL])
def test_td3(outcome, library, settings):
    settings = {**settings, "target_noise_std": 0.1, "target_noise_clip": 0.1, "policy_delay": 1, "exploration": "none"}
    assert gap(outcome("sb3", "td3", ENVS[1], **settings), outcome(library, "td3", ENVS[1], **settings)) < 1e-5


def test_tianshous_td3_differs_only_by_when_it_updates_the_actor_and_by_not_clamping(outcome):
    def count_from_one(agent):
        agent.algorithm._cnt = 1

    def clamp(agent):
        count_from_one(agent)
        smoothed = agent.algorithm._target_q_compute_action
        agent.algorithm._target_q_compute_action = lambda batch: type(batch)(act=smoothed(batch).act.clamp(-1, 1))

    env = toy("Noisy", "td3")
    for noise, partly, wholly in [(0.1, lambda agent: None, count_from_one), (3.0, count_from_one, clamp)]:
        settings = {**SEVERAL, "target_noise_std": noise, "target_noise_clip": noise}
        reference = outcome("sb3", "td3", env, **settings)
        assert gap(reference, outcome("pfrl", "td3", env, **settings)) < 1e-5
        assert gap(reference, outcome("tianshou", "td3", env, partly, **settings)) > 1e-5
        assert gap(reference, outcome("tianshou", "td3", env, wholly, **settings)) < 1e-5
    assert "first gradient step" in explained("tianshou", "td3", "Pendulum-v1")
    assert "not clamped" in explained("tianshou", "td3", "Pendulum-v1")


@others
def test_one_update_of_sac(outcome, library):
    settings = {**ONE_UPDATE, "optimizer_eps": 1e-8}
    assert gap(outcome("sb3", "sac", ENVS[1], **settings), outcome(library, "sac", ENVS[1], **settings)) < 1e-5


def test_tianshous_sac_differs_only_by_its_doubled_critic_loss(outcome):
    def halve(agent):
        for optimizer in (agent.algorithm.critic_optim, agent.algorithm.critic2_optim):
            optimizer.step = lambda loss, step=optimizer.step: step(loss / 2)

    reference = outcome("sb3", "sac", ENVS[1], **SEVERAL)
    assert gap(reference, outcome("tianshou", "sac", ENVS[1], **SEVERAL)) > 1e-5
    assert gap(reference, outcome("tianshou", "sac", ENVS[1], halve, **SEVERAL)) < 1e-5
    assert "critic loss is twice" in explained("tianshou", "sac", "Pendulum-v1")


def test_pfrls_sac_differs_only_by_its_temperature_loss(outcome):
    fixed = {**SEVERAL, "learning_rate": 0.01, "steps": 64, "learn_temperature": False, "temperature": 0.5}
    assert gap(outcome("sb3", "sac", ENVS[1], **fixed), outcome("pfrl", "sac", ENVS[1], **fixed)) < 1e-5
    learned = {**fixed, "learn_temperature": True}
    assert gap(outcome("sb3", "sac", ENVS[1], **learned), outcome("pfrl", "sac", ENVS[1], **learned)) > 1e-5
    assert "linear in the temperature" in explained("pfrl", "sac", "Pendulum-v1")


@others
def test_trpos_trust_region_is_as_large_as_sb3s_with_several_action_values(outcome, library):
    settings = {"steps": 32, "max_kl": 1e-4, "learning_rate": 0, "normalize_advantage": False}
    ours, theirs = (outcome(name, "trpo", "tasks:Reach-v0", **settings) for name in (library, "sb3"))
    assert torch.cosine_similarity(ours, theirs, dim=0) > 0.999
    # The full step lands on the region's edge, so each line search may or may not halve it. Unmatched, this is 1.73.
    assert min(abs(theirs.norm() / ours.norm() - ratio) for ratio in (0.5, 1, 2)) < 0.01
