"""Each of PFRL's further algorithms learns, and those with memory or an encoder learn a task that needs it."""

from dataclasses import replace

import pytest

from harness import evaluations, train
from rlcompare.probes.effects import idle_settings
from rlcompare.probes.subject import Subject, weights
from rlcompare.registry import algorithms_of, discover

pytestmark = pytest.mark.slow

SMALL = {"hidden_sizes": [32], "learning_rate": 5e-3, "gamma": 0.9}
REPLAY = SMALL | {"n_envs": 8, "learning_starts": 400, "train_freq": 8, "gradient_steps": 1, "batch_size": 32}
REPLAY |= {"target_update_interval": 80, "tau": 1.0}
SUPPORT = {"atoms": 21, "value_min": -8, "value_max": 0}
WORKERS = {"n_envs": 2, "hidden_sizes": [], "learning_rate": 0.01, "optimizer": "adam", "gamma": 0.9}
RECALL = {"id": "tasks:Recall-v0", "kwargs": {"delay": 1}}


def score(algorithm, env, steps, **settings):
    rows = evaluations(train("pfrl", algorithm, env, steps=steps, episodes=50, **settings))
    mean = rows.loc[rows["step"] == steps, "episode_return"].mean()
    print(algorithm, mean)
    return mean


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("double-dqn", REPLAY | {"dueling": True, "prioritized_replay": True, "n_step": 2}),
        ("c51", REPLAY | SUPPORT),
        ("rainbow", REPLAY | SUPPORT),
        ("iqn", REPLAY | {"hidden_sizes": [32, 32]}),
        ("reinforce", SMALL | {"gamma": 1, "batch_episodes": 10, "learning_rate": 0.02}),
    ],
)
def test_it_learns_to_steer_though_every_episode_is_truncated(algorithm, settings):
    assert score(algorithm, "tasks:Steer-v0", 2400, **settings) > -2.5


def test_drqn_remembers_a_cue_and_dqn_cannot():
    assert score("drqn", "tasks:Recall-v0", 2000, **REPLAY, lstm_size=16, sequence_length=4) > 0.95
    assert score("dqn", "tasks:Recall-v0", 2000, **REPLAY) < 0.75


@pytest.mark.parametrize(("algorithm", "more"), [("a3c", {}), ("acer", {"replay_starts": 100, "replay_ratio": 1})])
def test_workers_remember_a_cue_with_an_lstm_and_not_without(algorithm, more):
    assert score(algorithm, RECALL, 800, **WORKERS, **more, lstm_size=16) > 0.95
    assert score(algorithm, RECALL, 400, **WORKERS, **more, lstm_size=None) < 0.75


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("dqn", REPLAY),
        # Without an entropy bonus it can settle early on a rule that is right in most states.
        ("ppo", SMALL | {"n_envs": 8, "rollout_steps": 128, "batch_size": 32, "epochs": 4, "ent_coef": 0.2}),
        ("sac", SMALL | {"n_envs": 8, "learning_starts": 400, "batch_size": 64, "temperature": 0.1}),
    ],
)
def test_it_learns_from_an_image_and_a_value_together(algorithm, settings):
    env = {"id": "tasks:Spot-v0", "kwargs": {"mixed": True, "box": algorithm == "sac"}}
    # Four filters are too few: after ReLU they can all be blind to one row of the image.
    encoder = {"conv_layers": [[16, 4, 4]], "image_features": None}
    assert score(algorithm, env, 2048, **encoder, **settings) > 0.9


@pytest.mark.parametrize("name", ["a3c", "acer"])
def test_with_one_worker_a_run_repeats_and_each_setting_changes_it(name):
    """`probe` uses several workers, whose races would hide a setting that does nothing."""
    library = discover().find("pfrl")
    algorithm = algorithms_of(library)[name]
    alone = replace(algorithm, probe_brief={**algorithm.probe_brief, "n_envs": 1, "steps": 64})
    subject = Subject(library, alone, "Box", 0)
    assert weights(subject.brief()) == weights(subject.brief())
    assert idle_settings(subject) == []
