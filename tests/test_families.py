"""Atari, MuJoCo, PyBullet, Box2D and robotics, by their ids alone."""

import numpy as np
import pytest

import rlcompare
from harness import LIBRARIES, build, episodes, evaluations, plan, train
from rlcompare import InputError, RunError
from rlcompare.protocol import families
from rlcompare.protocol.making import make_env, registered_id
from rlcompare.protocol.training import NO_UPDATE
from rlcompare.runner import memory

BREAKOUT = "BreakoutNoFrameskip-v4"
TINY = {"conv_layers": [[2, 8, 8]], "image_features": 8}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("env", "family", "algorithm"),
    [
        (BREAKOUT, "Atari", "dqn"),
        ("Hopper-v5", "MuJoCo", "ppo"),
        ("HopperBulletEnv-v0", "PyBullet", "sac"),
        ("LunarLander-v3", "Box2D", "ppo"),
    ],
)
def test_each_family_trains_in_each_library(library, env, family, algorithm):
    spec = {"id": env, "max_episode_steps": 20}
    training = train(library, algorithm, spec, steps=64, episodes=1, n_envs=1, **TINY if family == "Atari" else {})
    assert plan(algorithm, spec, libraries=library).entries[0].env.family == family
    assert NO_UPDATE not in training.record.caveats
    assert 0 < max(evaluations(training)["episode_length"]) <= 20
    assert len(episodes(training)) >= 3


def test_a_robot_with_goals_trains_with_hindsight_and_reports_success():
    training = train("sb3", "sac", "FetchReach-v4", steps=80, episodes=1, learning_starts=56, hindsight="future")
    assert NO_UPDATE not in training.record.caveats
    assert "success_rate" in training.record.metrics["name"]


def test_lost_lives_and_clipping_reach_the_agent_while_returns_are_whole_games_at_raw_score():
    meter = build("sb3", "dqn", "SpaceInvadersNoFrameskip-v4", steps=5000, episodes=1, **TINY).meter
    meter._listener.record.next_point = 5000
    game, coin, ends, learned = meter._instances[0].env.unwrapped, np.random.default_rng(0), 0, []
    first = meter.reset()
    assert (first.dtype, first.shape, meter.layout.images) == (np.uint8, (1, 4 * 84 * 84), ((4, 84, 84),))
    while not meter.episode_count:
        frames = game.ale.getEpisodeFrameNumber()
        step = meter.step(coin.integers(6, size=1))
        learned.append(step.rewards[0])
        if step.terminated[0]:
            ends += 1
            meter.reset()  # As a library with one plain environment would. The game must go on.
        assert meter.episode_count or game.ale.getEpisodeFrameNumber() == frames + 4
    (row,) = episodes(meter._listener).itertuples()
    assert (ends, set(learned), row.episode_length) == (3, {0, 1}, len(learned))
    assert row.episode_return >= 5 * sum(learned)  # An invader is worth 5 points or more.


def test_a_step_is_four_frames_under_every_id_unless_the_user_says_otherwise():
    def options(env):
        return plan("dqn", env, libraries="sb3").entries[0].spec["envs"][0]["atari"]

    assert options("ALE/Pong-v5") == {"frame_skip": 4, "noop_max": 30, "size": 84, "frame_stack": 4}
    assert options({"id": "ALE/Pong-v5", "kwargs": {"frameskip": 3}, "atari": {"size": 42}})["frame_skip"] == 3
    with pytest.raises(InputError, match="Drop that wrapper"):
        options({"id": BREAKOUT, "wrappers": ["AtariPreprocessing"]})


def frames_of_steps(env):
    """Return the frames that each of some steps takes, and how many of its last ones the observation is made from."""
    made = make_env(plan("dqn", env, libraries="sb3").entries[0].spec["envs"][0])
    made.reset(seed=0)
    ale, counts, pooled = made.unwrapped.ale, [], set()
    for _ in range(30):
        before = ale.getEpisodeFrameNumber()
        made.step(0)
        counts.append(ale.getEpisodeFrameNumber() - before)
        pooled.add(sum(screen.any() for screen in made.get_wrapper_attr("obs_buffer")))
    return set(counts), pooled


@pytest.mark.parametrize("env", ["Pong-v0", "Pong-v4", "PongNoFrameskip-v4", "ALE/Pong-v5"])
def test_every_kind_of_id_plays_four_frames_a_step_and_shows_the_maximum_of_two(env):
    assert frames_of_steps(env) == ({4}, {2})


@pytest.mark.parametrize("asked", [{"kwargs": {"frameskip": [2, 5]}}, {"atari": {"frame_skip": 1}}])
def test_the_games_random_skipping_can_be_asked_for_and_is_another_task(asked):
    assert frames_of_steps({"id": "Pong-v4", **asked}) == ({2, 3, 4}, {1})
    usual, random = (plan("dqn", {"id": "Pong-v4", **more}, libraries="sb3").entries[0] for more in ({}, asked))
    assert usual.task_id != random.task_id


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Humanoid-v2", "Humanoid-v5"),
        ("PongDeterministic-v4", "PongNoFrameskip-v4"),
        ("LunarLander-v2", "LunarLander-v3"),
        ("FetchReach-v3", "FetchReach-v4"),
    ],
)
def test_a_retired_id_names_its_successor(old, new):
    with pytest.raises(RunError, match=new):
        registered_id(old)


@pytest.mark.parametrize(
    ("env", "package"),
    [("ALE/Pong-v5", "ale-py"), ("AntBulletEnv-v0", "pybullet-envs-gymnasium"), ("FetchPush-v4", "gymnasium-robotics")],
)
def test_a_missing_package_is_named(monkeypatch, env, package):
    monkeypatch.setattr(families, "find_spec", lambda _: None)
    with pytest.raises(RunError, match=f"pip install {package}"):
        families.register(env)


def test_buffers_that_cannot_fit_together_are_caught_in_the_plan(monkeypatch):
    monkeypatch.setattr(memory, "total_memory", lambda: 16e9)
    runs = plan("dqn", BREAKOUT, {"buffer_size": 100_000}, libraries="sb3", seeds=4, steps=1e6).runs
    assert memory.replay_bytes(runs[0].entry) == pytest.approx(100_000 * 2 * 4 * 84 * 84, rel=0.01)
    assert memory.jobs_that_fit(runs, 4, is_chosen=False) == 2
    with pytest.raises(InputError, match=r"4 runs at once need 22.6 GB.*--jobs 2"):
        memory.jobs_that_fit(runs, 4, is_chosen=True)


def test_a_buffer_that_no_machine_holds_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="Set buffer_size to at most"):
        rlcompare.run("dqn", BREAKOUT, lib="sb3", steps=1e9, settings={"buffer_size": 1e9}, output=tmp_path / "results")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_ppo_reaches_950_on_the_inverted_pendulum_in_every_library(tmp_path):
    runs = rlcompare.run("ppo", "InvertedPendulum-v5", lib=LIBRARIES, output=tmp_path, progress=False)
    print(runs[["library", "final_return", "train_seconds"]])
    assert (runs["final_return"] >= 950).tolist() == [True] * 3
