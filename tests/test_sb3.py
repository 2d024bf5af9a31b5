"""What is particular to SB3's adapter, beyond what `probe` checks in every library."""

import io

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv
from torch.nn.utils import parameters_to_vector

import tasks
from harness import build, episodes, evaluations, plan, train, weights
from rlcompare.errors import InputError
from rlcompare.protocol import snapshots
from rlcompare.protocol.observer import Observer
from rlcompare.protocol.seeding import AGENT, TRAINING, derived_seed
from rlcompare.registry import algorithms_of, discover

STEER = {"id": "tasks:Steer-v0", "kwargs": {"box": True}}
SPOT = {"id": "tasks:Spot-v0", "kwargs": {"box": True, "mixed": True}}
ENCODER = {"conv_layers": [[2, 4, 4]], "image_features": 3}
HINDSIGHT = {"hindsight": "future", "buffer_size": 64}


class Seeded(gym.Wrapper):
    """Plays the episodes of a run with seed 0. As there, a reset before any step begins no new one."""

    def __init__(self, spec):
        super().__init__(gym.make(spec["id"], **spec.get("kwargs", {})))
        self.episode = -1

    def reset(self, *, seed=None, options=None):
        if self.episode < 0 or self.unwrapped.age:
            self.episode += 1
        return self.env.reset(seed=derived_seed(0, TRAINING, 0, self.episode))


def assert_same_as_script(training, kind, policy, env, **arguments):
    plain = kind(policy, DummyVecEnv([lambda: Seeded(env)]), seed=derived_seed(0, AGENT), **arguments)
    before = parameters_to_vector(plain.policy.parameters())
    after = parameters_to_vector(plain.learn(training.meter.steps).policy.parameters())
    assert not torch.equal(before, after)
    assert torch.equal(after, parameters_to_vector(training.agent.model.policy.parameters()))


@pytest.mark.parametrize(
    ("algorithm", "kind", "policy", "env", "steps"),
    [
        ("qrdqn", sb3_contrib.QRDQN, "MlpPolicy", {"id": "tasks:Steer-v0"}, 120),
        ("tqc", sb3_contrib.TQC, "MlpPolicy", STEER, 102),
        ("crossq", sb3_contrib.CrossQ, "MlpPolicy", STEER, 103),
        ("ars", sb3_contrib.ARS, "LinearPolicy", STEER, 320),
    ],
)
def test_the_defaults_mode_is_the_bare_constructor(algorithm, kind, policy, env, steps):
    assert_same_as_script(train("sb3", algorithm, env, steps=steps, mode="defaults"), kind, policy, env)


@pytest.mark.parametrize(
    ("algorithm", "kind", "policy", "env"),
    [
        ("recurrent-ppo", sb3_contrib.RecurrentPPO, "MlpLstmPolicy", STEER),
        ("maskable-ppo", sb3_contrib.MaskablePPO, "MlpPolicy", {"id": "tasks:Masked-v0"}),
    ],
)
def test_the_variants_of_ppo_are_their_constructors(algorithm, kind, policy, env):
    training = train("sb3", algorithm, env, steps=32, mode="defaults", rollout_steps=16, batch_size=16, epochs=2)
    assert_same_as_script(training, kind, policy, env, n_steps=16, batch_size=16, n_epochs=2)


def test_hindsight_on_rows_is_sb3s_own_on_a_dict():
    env, shared = {"id": "tasks:Flip-v0"}, {"buffer_size": 64, "learning_starts": 16}
    training = train("sb3", "dqn", env, mode="defaults", hindsight="final", hindsight_goals=2, **shared)
    options = {"goal_selection_strategy": "final", "n_sampled_goal": 2}
    replay = {"replay_buffer_class": sb3.HerReplayBuffer, "replay_buffer_kwargs": options}
    assert_same_as_script(training, sb3.DQN, "MultiInputPolicy", env, **shared, **replay)


def test_hindsight_waits_for_the_first_episode_to_end():
    training = train("sb3", "dqn", "tasks:Flip-v0", steps=12, learning_starts=0, train_freq=2, **HINDSIGHT)
    assert training.agent.statistics()["updates"] == 3  # At steps 8, 10 and 12.


@pytest.mark.parametrize("sample", [False, True])
def test_no_forbidden_action_is_taken_in_training_or_evaluation(sample, monkeypatch):
    monkeypatch.setattr(tasks.Masked, "reward", lambda self, action: float(action in self.allowed))
    training = train("sb3", "maskable-ppo", "tasks:Masked-v0", steps=40, n_envs=2, episodes=8, sample=sample)
    assert {*episodes(training)["episode_return"], *evaluations(training)["episode_return"]} == {5}


def test_a_recurrent_policy_remembers_within_an_evaluation_and_not_between_two():
    agent, seen = build("sb3", "recurrent-ppo", STEER).agent, np.float32([[1], [-1]])
    with agent.policy(False) as act:
        first, second = act(seen), act(seen)
    with agent.policy(False) as act:
        assert np.array_equal(act(seen), first)
    assert (first != second).all()


def test_ars_stops_at_the_budget_within_a_population():
    training = train("sb3", "ars", STEER, steps=95, directions=2)
    assert (training.meter.steps, training.agent.statistics()["updates"]) == (95, 2)
    assert episodes(training)["episode_length"].tolist() == [10] * 9


def test_ars_reads_its_rate_before_the_episodes_of_an_update_and_comparisons_say_so():
    settings = {"directions": 2, "learning_rate": {"start": 1, "end": 0}}
    statistics = train("sb3", "ars", STEER, steps=80, **settings).agent.statistics()
    assert (statistics["updates"], statistics["learning_rate"]) == (2, 0.5)  # That of step 40, for the update at 80.
    scheduled, level = (" ".join(plan("ars", STEER, each).entries[0].caveats) for each in (settings, {}))
    assert "learning_rate is approximated" in scheduled
    assert "learning_rate" not in level


def test_ars_searches_on_from_loaded_weights():
    training = build("sb3", "ars", STEER, steps=40, directions=2, learning_rate=0)
    loaded = {name: np.full_like(array, 0.25) for name, array in training.agent.save().items()}
    training.agent.load(loaded)
    training.run()
    assert training.agent.statistics()["updates"] == 1
    assert weights(training) == {name: array.tobytes() for name, array in loaded.items()}


@pytest.mark.parametrize(
    ("algorithm", "settings", "encoders"),
    [
        ("ppo", {}, 1),
        ("ppo", {"share_encoder": False}, 2),
        ("trpo", {}, 2),
        ("td3", {"buffer_size": 8}, 3),
        ("tqc", {"buffer_size": 8, "critics": 3}, 4),
    ],
)
def test_each_network_has_an_encoder_that_is_saved_once(algorithm, settings, encoders):
    saved = build("sb3", algorithm, SPOT, **ENCODER, **settings).agent.save()
    kernels = [array.tobytes() for array in saved.values() if array.ndim == 4]
    assert len(kernels) == len(set(kernels)) == encoders


def test_loading_sets_the_target_networks():
    source, agent = (build("sb3", "td3", STEER, seed=seed, buffer_size=8).agent for seed in (0, 1))
    agent.load(source.save())
    assert torch.equal(*(parameters_to_vector(each.model.policy.parameters()) for each in (source, agent)))


class Midway(Observer):
    """Takes one snapshot, at the first safe point after step 40."""

    def __init__(self, training):
        self.training, self.file = training, io.BytesIO()

    def wants_snapshot(self):
        return self.training.meter.steps > 40 and not self.file.tell()

    def at_safe_point(self):
        snapshots.dump(self.training, self.file)


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("ddpg", STEER, {"exploration": "ornstein-uhlenbeck", "buffer_size": 64}),
        ("ppo", STEER, {"native.sb3.use_sde": True}),
        ("dqn", "tasks:Flip-v0", HINDSIGHT | {"train_freq": 6}),
        ("ars", STEER, {"directions": 1, "direction_std": {"start": 1, "end": 0.1}}),
    ],
)
def test_noise_goals_and_schedules_resume_exactly(algorithm, env, settings):
    unbroken, resumed = (build("sb3", algorithm, env, **settings) for _ in range(2))
    unbroken.observer = Midway(unbroken)
    unbroken.run()
    snapshots.load(resumed, io.BytesIO(unbroken.observer.file.getvalue()))
    assert 40 < resumed.meter.steps < 96
    resumed.run()
    assert weights(resumed) == weights(unbroken)


@pytest.mark.parametrize(
    ("algorithm", "env", "settings", "reason"),
    [
        ("dqn", "tasks:Flip-v0", {"hindsight": "future", "n_step": 3}, "no n-step"),
        ("qrdqn", "tasks:Flip-v0", {"dueling": True}, "no such option"),
        ("tqc", STEER, {"quantiles": 2}, "none of the 2 quantiles"),
        ("ars", STEER, {"n_envs": 2}, "one candidate at a time"),
        ("ars", STEER, {"top_directions": 9}, "only 8 directions"),
        ("recurrent-ppo", STEER, {"rollout_steps": 33, "batch_size": 16}, "minibatch of one"),
    ],
)
def test_what_sb3_cannot_do_is_refused_with_the_reason(algorithm, env, settings, reason):
    with pytest.raises(InputError, match=reason):
        plan(algorithm, env, settings, libraries="sb3", steps=96).require_supported()


def test_an_older_release_offers_only_what_it_has():
    old, newer = map(discover().find("sb3").release, [(2, 3, 2), (2, 7, 1)])
    assert set(algorithms_of(newer)) - set(algorithms_of(old)) == set(old.refused) == {"crossq"}
    assert "sb3-contrib==2.3.0" in old.pins.requirements
    with pytest.raises(InputError, match="n-step returns came with"):
        plan("dqn", "tasks:Steer-v0", {"n_step": 3}, libraries="sb3==2.6.0").require_supported()
    plan("dqn", "tasks:Steer-v0", {"n_step": 3}, libraries="sb3==2.7.1").require_supported()
