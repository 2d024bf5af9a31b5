"""Tensorforce's agent files as ALGO."""

import json

import numpy as np
import pytest

from harness import plan
from rlcompare import InputError
from rlcompare.protocol.training import NO_UPDATE, Training

TODAY = {"agent": "ppo", "batch_size": 2, "multi_step": 2, "network": {"type": "auto", "size": 4}, "saver": None}
LAYERS = [{"type": "dense", "size": 4}]
OLD_DQN = {
    "type": "dqn_agent",
    "max_timesteps": 3e3,
    "network": LAYERS,
    "update_mode": {"unit": "timesteps", "batch_size": 8, "frequency": 4},
    "optimizer": {"type": "clipped_step", "clipping_value": 1, "optimizer": {"type": "adam", "learning_rate": 0.002}},
    "target_sync_frequency": 40,
    "double_q_model": True,
    "variable_noise": None,
    "actions_exploration": {"type": "epsilon_anneal", "initial_epsilon": 1, "timesteps": 50},
}
OLD_PPO = {
    "type": "ppo_agent",
    "max_episodes": 30,
    "max_episode_timesteps": 12,
    "network": LAYERS,
    "update_mode": {"batch_size": 2},
    "optimization_steps": 2,
    "gae_lambda": 0.9,
    "baseline_mode": "states",
    "baseline": {"type": "mlp", "sizes": [4]},
    "baseline_optimizer": {"type": "adam", "learning_rate": 0.01},
}


@pytest.fixture
def file(tmp_path):
    def write(data):
        (tmp_path / "mine.json").write_text(json.dumps(data))
        return str(tmp_path / "mine.json")

    return write


def test_a_file_is_passed_on_as_native_values_and_flagged_as_such(file):
    (entry,) = plan(file(TODAY), "CartPole-v1").entries
    assert entry.name == "tensorforce agent-file CartPole-v1 (mine)"
    assert entry.translation.native == {name: value for name, value in TODAY.items() if name != "saver"}
    assert any("native values that no other library was given" in caveat for caveat in entry.caveats)


def test_it_runs_in_its_own_library_alone(file):
    entries = plan(["a2c", file(TODAY)], "CartPole-v1", libraries="sb3,tensorforce").entries
    ran = {(entry.library.name, entry.algorithm.name) for entry in entries}
    assert ran == {("sb3", "a2c"), ("tensorforce", "a2c"), ("tensorforce", "agent-file")}
    with pytest.raises(InputError, match="runs in tensorforce alone"):
        plan(file(TODAY), "CartPole-v1", libraries="sb3")


def test_flags_win_over_it_and_a_shared_setting_is_refused(file):
    (entry,) = plan(file(OLD_DQN), "CartPole-v1", {"native.tensorforce.update.batch_size": 16}, steps=500).entries
    assert (entry.translation.native["update"]["batch_size"], entry.spec["steps"]) == (16, 500)
    with pytest.raises(InputError, match="no setting 'gamma'"):
        plan(file(TODAY), "CartPole-v1", {"gamma": 0.9})


def test_the_stored_spec_plans_the_same_run_without_the_file(file):
    (entry,) = plan(file(OLD_PPO), "CartPole-v1").entries
    assert plan(dict(entry.spec)).entries[0].entry_id == entry.entry_id


def test_an_old_file_keeps_its_meaning_where_units_and_defaults_have_changed(file):
    (entry,) = plan(file(OLD_DQN), "CartPole-v1").entries
    native = entry.translation.native
    assert entry.spec["steps"] == 3000
    assert native["baseline_optimizer"]["sync_frequency"] == 10
    assert native["policy"]["network"][0]["activation"] == "relu"
    assert native["reward_estimation"]["predict_action_values"] is True
    assert (native["optimizer"]["mode"], native["state_preprocessing"]) == ("value", None)
    assert plan(file(OLD_PPO), "CartPole-v1").entries[0].spec["steps"] == 30 * 12


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (OLD_DQN | {"memory": {"type": "prioritized_replay", "capacity": 9}}, "memory.type=prioritized_replay"),
        (OLD_DQN | {"network": [{"type": "conv2d"}], "scope": "x"}, r"scope, network\[0\].type=conv2d"),
        (OLD_DQN | {"discount": "high"}, "discount must be a number"),
        (OLD_DQN | {"network": 4}, "network must be a list"),
        (OLD_PPO | {"baseline_mode": "network"}, "baseline_mode=network"),
        (OLD_DQN | {"type": "naf_agent"}, "'naf_agent'"),
        (TODAY | {"agent": "os.system"}, "agent is 'os.system'"),
        (TODAY | {"optimization_steps": 3}, "takes optimization_steps"),
        (TODAY | {"network": [{"type": "function", "function": "x"}]}, "network holds 'function'"),
        (TODAY | {"network": "layers.json"}, "network holds 'layers.json'"),
        (TODAY | {"saver": {"directory": "model"}}, "saver.directory is not allowed"),
    ],
)
def test_what_cannot_run_is_refused_by_name(file, data, words):
    with pytest.raises(InputError, match=words):
        plan(file(data), "CartPole-v1")


@pytest.mark.built
@pytest.mark.parametrize(
    ("data", "env"),
    [
        (TODAY | {"network": {"type": "auto", "size": 4, "rnn": 2}, "exploration": 0.1}, "CartPole-v1"),
        (TODAY | {"use_beta_distribution": True, "max_episode_timesteps": 20}, "Pendulum-v1"),
        (OLD_DQN, "CartPole-v1"),
        (OLD_PPO, "CartPole-v1"),
    ],
)
def test_a_file_trains_and_its_sampled_evaluation_repeats(file, data, env):
    evaluation = {"every": 120, "episodes": 2, "sample_actions": True}
    training = Training(plan(file(data), env, steps=120, evaluation=evaluation).entries[0].run(0).job)
    training.run()
    assert NO_UPDATE not in training.record.caveats
    assert training.score() == training.score()


@pytest.mark.built
@pytest.mark.parametrize("episodes", [10, 40])
def test_an_old_files_trpo_steps_by_the_mean_divergence_that_it_names(file, episodes):
    data = {"type": "trpo_agent", "network": [], "learning_rate": 0.01, "update_mode": {"batch_size": episodes}}
    env = {"id": "toys:Cues-v0", "max_episode_steps": 8}
    training = Training(plan(file(data | {"ls_max_iterations": 1}), env, steps=8 * episodes).entries[0].run(0).job)

    def log_chances():
        """In each of the eight states, which every episode passes through."""
        saved = training.agent.save()
        (matrix,), (bias,) = ([saved[name] for name in saved if name.endswith(end)] for end in ("weights:0", "bias:0"))
        return (logits := matrix[:8] + bias) - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    before = log_chances()
    training.run()
    assert (np.exp(before) * (before - log_chances())).sum(axis=1).mean() == pytest.approx(0.01, rel=0.25)
