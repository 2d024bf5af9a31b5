"""A run that is broken off goes on as if it had not been."""

import io
import time

import numpy as np
import pytest

import rlcompare
from harness import LIBRARIES, QUICK, build, episodes, evaluations, outcome, start, study, toy, wait_for, weights
from rlcompare.protocol import snapshots
from rlcompare.protocol.observer import Observer


class SnapshotAt(Observer):
    def __init__(self, training, step):
        self.training, self.step, self.file = training, step, None

    def wants_snapshot(self):
        return self.file is None and self.training.meter.steps >= self.step

    def at_safe_point(self):
        self.file = io.BytesIO()
        snapshots.dump(self.training, self.file)
        self.file.seek(0)


def unbroken_and_resumed(library, algorithm, env, **settings):
    unbroken, resumed = (build(library, algorithm, env, steps=128, every=32, **settings) for _ in range(2))
    unbroken.observer = taken = SnapshotAt(unbroken, 60)
    unbroken.run()
    snapshots.load(resumed, taken.file)
    assert 60 <= resumed.meter.steps < 128
    resumed.run()
    return unbroken, resumed


def assert_same(unbroken, resumed):
    assert weights(unbroken) == weights(resumed)
    assert episodes(unbroken).equals(episodes(resumed))
    assert evaluations(unbroken).equals(evaluations(resumed))
    assert resumed.record.caveats == unbroken.record.caveats


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "sac"])
def test_weights_and_rows_are_those_of_an_unbroken_run(library, algorithm):
    normalised = {"normalize_observations": True, "normalize_rewards": True, "n_envs": 2}
    assert_same(*unbroken_and_resumed(library, algorithm, toy("Noisy", algorithm), **normalised))


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ({"id": "Hopper-v5", "max_episode_steps": 25}, {}),
        ({"id": "LunarLander-v3", "max_episode_steps": 25}, {}),
        ({"id": "HopperBulletEnv-v0", "max_episode_steps": 25}, {}),
        ({"id": "ALE/Breakout-v5", "max_episode_steps": 25}, {"conv_layers": [[2, 8, 8]], "image_features": 4}),
        (toy("GlobalDraws", limit=25), {}),
        (toy("OwnGenerators", limit=25), {"subprocess_envs": True}),
        (toy("Curriculum", limit=25), {}),
        (toy("Demand", limit=25), {}),
    ],
    ids=lambda value: value.get("id", ""),
)
def test_an_environment_goes_on_in_mid_episode_whether_or_not_it_pickles(env, settings):
    assert_same(*unbroken_and_resumed("sb3", "ppo", env, episodes=1, **settings))


def test_an_environment_that_cannot_be_restored_starts_a_new_episode_and_the_run_says_so():
    _, resumed = unbroken_and_resumed("sb3", "ppo", toy("Hardware", limit=25))
    assert resumed.record.caveats == [snapshots.NEW_EPISODE]
    assert episodes(resumed)["episode_length"].tolist() == [25, 25, 15, 25, 25]


@pytest.mark.parametrize(("climbs", "caveat"), [(0, snapshots.ONLY_REPLAYED), (1, snapshots.NEW_EPISODE)])
def test_a_replay_alone_is_never_passed_off_as_exact(climbs, caveat):
    _, resumed = unbroken_and_resumed("sb3", "ppo", toy("Locked", limit=25, climbs=climbs))
    assert resumed.record.caveats == [caveat]


def test_a_forced_run_goes_on_too_and_a_long_replay_is_no_hang_and_no_policy_is_missed(tmp_path):
    slow, env = tmp_path / "slow", toy("Locked", limit=500, climbs=0, slow_if=str(tmp_path / "slow"))
    asked = {"lib": "sb3", "steps": 128, "eval_every": 32, "output": tmp_path / "results", "progress": False}
    asked |= {"settings": {**QUICK["ppo"], "evaluation.max_episode_steps": 1}, "eval_episodes": 1, "force": True}
    asked |= {"checkpoint_every": 96, "save_every": 96}
    rlcompare.run("ppo", env, **asked, callbacks=lambda each: each.step == 96)
    slow.touch()
    (run,) = rlcompare.run("ppo", env, **asked, hang_time=1.5).itertuples()
    assert (run.status, list(run.resumed_at)) == ("finished", [96])
    assert [file.name for file in tmp_path.rglob("step-*")] == ["step-96.npz"]


@pytest.mark.parametrize(("jobs", "stored"), [(1, [1]), (2, [])])
def test_a_run_that_goes_on_under_another_load_names_none(tmp_path, jobs, stored):
    asked = {"lib": "sb3", "steps": 64, "eval_every": 32, "eval_episodes": 1, "output": tmp_path, "progress": False}
    asked |= {"settings": QUICK["ppo"], "checkpoint_every": 32}
    rlcompare.run("ppo", "CartPole-v1", **asked, jobs=1, callbacks=lambda each: each.step == 32)
    runs = rlcompare.run("ppo", "CartPole-v1", **asked, jobs=jobs)
    assert (list(runs["resumed_at"].item()), runs["jobs"].dropna().tolist()) == ([32], stored)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    rlcompare.run(folder / gated(folder), output=folder / "results", progress=False)
    return outcome(folder / "results")


def gated(folder):
    """A study whose training slows to a crawl while the file "slow" lies in the current folder."""
    settings = {**QUICK["dqn"], "epsilon": {"start": 1, "end": 0}}
    evaluation = {"every": 80, "episodes": 2}
    return study(folder, algorithm="dqn", env=toy("Gated"), steps=1600, settings=settings, evaluation=evaluation)


class TestWholeCommands:
    pytestmark = pytest.mark.xdist_group("resumed")

    def test_killed_and_then_terminated_it_ends_as_an_unbroken_run(self, tmp_path, unbroken):
        store = tmp_path / "results"
        (tmp_path / "slow").touch()
        with start("run", gated(tmp_path), "--checkpoint-every", 16, cwd=tmp_path) as command:
            wait_for(lambda: list(store.glob("unfinished/*/snapshot.zip")))
            assert rlcompare.status(store)["status"].tolist() == ["running"]
            assert set(rlcompare.load(store)["status"]) == {"running"}
            command.kill()
        wait_for(lambda: rlcompare.status(store)["status"].tolist() == ["interrupted"])
        with start("run", gated(tmp_path), cwd=tmp_path) as command:
            resumed_at = next(int(line.split()[-1].strip(".")) for line in command.stderr if "It resumes at" in line)
            time.sleep(0.5)
            command.terminate()
            command.communicate()
        assert command.returncode == 130
        (reached,) = rlcompare.status(store).query("status == 'interrupted'")["steps"]
        rlcompare.plot(store, output=tmp_path / "so-far.png")

        (run,) = rlcompare.run(tmp_path / "study.json", output=store, progress=False).itertuples()
        assert list(run.resumed_at) == [resumed_at, reached]  # SIGTERM lost no step.
        assert outcome(store) == unbroken
        assert not list(store.rglob("snapshot.zip"))

    def test_a_time_limit_stops_a_run_and_a_damaged_snapshot_is_never_resumed(self, tmp_path, unbroken, capsys):
        path, store = tmp_path / gated(tmp_path), tmp_path / "results"
        (run,) = rlcompare.run(path, output=store, max_time="0.001s").itertuples()
        assert (run.status, run.error) == ("interrupted", "It was stopped at its time limit of 0.001 s.")
        assert np.isnan(run.final_return)
        (snapshot,) = store.rglob("snapshot.zip")
        content = bytearray(snapshot.read_bytes())
        content[len(content) // 2] ^= 1
        snapshot.write_bytes(content)
        rlcompare.run(path, output=store)
        assert f"starts again from step 0: {snapshot} is unusable" in capsys.readouterr().err
        assert outcome(store) == unbroken


def test_callbacks_see_each_evaluation_and_stop_a_run_which_starts_again_if_it_cannot_resume(tmp_path, capsys):
    seen = []
    asked = {"lib": "pfrl", "steps": 60, "eval_every": 20, "settings": {"n_envs": 2}, "output": tmp_path}
    (run,) = rlcompare.run("a3c", toy("Noisy"), **asked, callbacks=[seen.append, lambda e: e.step == 40]).itertuples()
    assert (run.status, run.steps, run.error) == ("interrupted", 40, "It was stopped by a callback.")
    stored = rlcompare.load(tmp_path).groupby("step")["episode_return"].agg(list)
    assert [(each.run_id, each.step, each.returns) for each in seen] == [(run.run_id, *row) for row in stored.items()]
    assert rlcompare.run("a3c", toy("Noisy"), **asked)["status"].tolist() == ["finished"]
    assert "starts again from step 0, not 40: its adapter cannot resume" in capsys.readouterr().err
