"""A run that is broken off goes on as if it had not been."""

import io
import pickle
import time

import numpy as np
import pytest

import rlcompare
import toys
from harness import LIBRARIES, QUICK, build, episodes, evaluations, outcome, start, study, toy, train, wait_for, weights
from rlcompare.protocol import history, module_state, snapshots
from rlcompare.protocol.instances import Instance
from rlcompare.protocol.observer import Observer
from rlcompare.runner.worker import timing_conditions


class SnapshotAt(Observer):
    def __init__(self, training, step):
        self.training, self.step, self.file = training, step, None

    def wants_snapshot(self):
        return self.file is None and self.training.meter.steps >= self.step

    def at_safe_point(self):
        self.file = io.BytesIO()
        snapshots.dump(self.training, self.file)
        self.file.seek(0)


def unbroken_and_resumed(library, algorithm, env, before=None, between=None, **settings):
    unbroken, resumed = (build(library, algorithm, env, steps=128, every=32, **settings) for _ in range(2))
    unbroken.observer = taken = SnapshotAt(unbroken, 60)
    if before:
        before()
    unbroken.run()
    if between:
        between()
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
        (toy("Locked", limit=25, climbs=1), {"n_envs": 2}),
        (toy("ClassCurriculum", limit=25), {}),
        ({"id": "BipedalWalker-v3", "max_episode_steps": 25}, {}),
    ],
    ids=lambda value: value.get("id", ""),
)
def test_an_environment_goes_on_in_mid_episode_whether_or_not_it_pickles(env, settings):
    assert_same(*unbroken_and_resumed("sb3", "ppo", env, episodes=1, **settings))


def test_an_environment_that_cannot_be_restored_starts_a_new_episode_and_the_run_says_so():
    _, resumed = unbroken_and_resumed("sb3", "ppo", toy("Hardware", limit=25))
    assert resumed.record.caveats == [snapshots.NEW_EPISODE]
    assert episodes(resumed)["episode_length"].tolist() == [25, 25, 15, 25, 25]


def test_what_a_module_keeps_unseen_by_the_trials_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(module_state, "_PACKAGES", {})
    monkeypatch.setattr(toys, "SCHEDULE", {"steps": 0})
    env, counts = toy("LateCurriculum", limit=25, after=str(tmp_path / "on")), (tmp_path / "on").touch
    assert_same(*unbroken_and_resumed("sb3", "ppo", env, counts, lambda: toys.SCHEDULE.update(steps=0), episodes=1))
    assert toys.SCHEDULE == {"steps": 128}
    module_state.forget_instances()
    assert toys.SCHEDULE == {"steps": 0}


def test_a_run_never_goes_on_where_a_repeating_environment_replays_otherwise(tmp_path):
    env = toy("Unsteady", limit=25, climbs=0, after=str(tmp_path / "on"))
    with pytest.raises(snapshots.EnvironmentLostError):
        unbroken_and_resumed("sb3", "ppo", env, between=(tmp_path / "on").touch, episodes=1)


def played(spec, steps):
    instance, generator = Instance(spec, 0), np.random.default_rng(0)
    instance.reset(0)
    for step in range(1, steps + 1):
        instance.step(generator.random(1, np.float32) if spec["kwargs"]["box"] else generator.integers(2))
        if step % 7 == 0:
            instance.reset(step)
    return instance


@pytest.mark.parametrize("box", [False, True])
def test_a_packed_history_replays_again_and_again_until_it_is_too_large(box, monkeypatch):
    monkeypatch.setattr(history, "_CALLS_PER_PACK", 16)
    spec = {**toy("ReusedArrays", box=box), "wrappers": []}
    saved = played(spec, 100).save(with_copy=False)
    for _ in range(2):
        instance = played(spec, 0)
        assert instance.restore(pickle.loads(pickle.dumps(saved)))
        saved = instance.save(with_copy=False)
    monkeypatch.setattr(history, "MOST_BYTES", 500)
    saved = played(spec, 100).save(with_copy=False)
    assert saved.history.size <= 500
    assert not played(spec, 0).restore(saved)


@pytest.mark.parametrize("name", ["Pendulum-v1", "Hopper-v5", "pybullet_envs_gymnasium:HopperBulletEnv-v0"])
def test_a_well_known_environment_keeps_only_the_episode_under_way(name):
    instance = Instance({"id": name, "kwargs": {}, "wrappers": [], "max_episode_steps": None}, 0)
    for seed in range(3):
        instance.reset(seed)
    assert instance.save(with_copy=False).history.calls_from(1) is None


def test_a_path_that_a_stored_spec_writes_from_the_home_reaches_the_environment_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    spec = {**toy("Goal", anything={"files": ["~/a.csv", "~", "a~/b"]}), "wrappers": []}
    assert Instance(spec, 0).env.unwrapped.anything == {"files": [f"{tmp_path}/a.csv", "~", "a~/b"]}


@pytest.mark.parametrize("has_spare_core", [False, True])
def test_asynchronous_learners_in_a_child_are_timed_apart_from_all_others(has_spare_core, monkeypatch):
    monkeypatch.setattr("rlcompare.remote.agent.RemoteAgent.has_spare_core", has_spare_core)
    a3c, ppo = (train("pfrl", name, toy("Noisy"), steps=8, episodes=1, n_envs=1) for name in ("a3c", "ppo"))
    a3c_in_child, *others = (
        timing_conditions(each.job | {"home": home}, each.meter.has_workers)
        for each in (a3c, ppo)
        for home in ({"python": "python"}, None)
    )
    assert a3c_in_child not in others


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
