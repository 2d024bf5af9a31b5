"""What SB3's monitors count, and which of its files are one run."""

import numpy as np
import pytest

from logs import imported, monitor, zoo_run
from rlcompare import InputError, load

TABLES = ("evaluations", "episodes")


def evaluations(folder, level=0.0):
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "evaluations.npz", timesteps=[50, 100], results=level + np.array([[5, 6], [7, 8]]))


def test_a_real_atari_monitor_is_asked_about_and_then_gives_the_agents_steps(tmp_path):
    pytest.importorskip("ale_py")
    from stable_baselines3.common.env_util import make_atari_env

    env, ends = make_atari_env("ALE/Breakout-v5", seed=0, monitor_dir=str(tmp_path / "log")), []
    env.reset()
    for step, action in enumerate(np.random.default_rng(0).integers(4, size=600), 1):
        ends += [step] * ("episode" in env.step(np.array([action]))[3][0])
    env.close()
    arguments = {"files": tmp_path / "log", "store": tmp_path / "store", "algorithm": "dqn"}
    with pytest.raises(InputError, match="Give --frame-skip 4"):
        imported(**arguments)
    with pytest.raises(InputError, match="Give it as --steps"):
        imported(**arguments, frame_skip=4)
    runs = imported(**arguments, frame_skip=4, steps=600)
    assert runs[["budget", "status"]].to_numpy().tolist() == [[600, "finished"]]
    # The log does not tell how long the unfinished last game was.
    assert load(tmp_path / "store", "episodes")["step"].tolist() == pytest.approx(ends, abs=int(np.diff(ends).max()))


@pytest.mark.parametrize("env", ["ALE/Pong-v5", "PongNoFrameskip-v4", "MsPacman-v0", "PongDeterministic-v4", None])
def test_the_unit_of_any_atari_monitor_is_asked_for_and_changes_no_other(tmp_path, env):
    files = [monitor(tmp_path / "a/monitor.csv", [400], env=env)]
    flags = {"algorithm": "dqn"} if env else {"algorithm": "dqn", "env": "ALE/Pong-v5"}
    with pytest.raises(InputError, match="--frame-skip"):
        imported(files, tmp_path / "store", **flags)
    assert imported(files, tmp_path / "store", frame_skip=1, **flags)["budget"].tolist() == [400]
    other = monitor(tmp_path / "b/monitor.csv", [400], env="Hopper-v4")
    assert imported(other, tmp_path / "other", algorithm="ppo", frame_skip=4)["budget"].tolist() == [400]


def test_a_zoo_wrapper_that_repeats_actions_is_asked_about(tmp_path):
    folder = zoo_run(tmp_path, "ppo", 1, config={"env_wrapper": "[rl_zoo3.wrappers.FrameSkip]"})
    with pytest.raises(InputError, match="--frame-skip"):
        imported(folder, tmp_path / "store")
    imported(folder, tmp_path / "store", frame_skip=2)
    assert load(tmp_path / "store", "episodes")["step"].max() == 500


def test_the_files_of_a_real_run_in_several_folders_are_one_run(tmp_path):
    import gymnasium
    from stable_baselines3 import A2C
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.monitor import Monitor

    logs = tmp_path / "logs"
    env, other = (Monitor(gymnasium.make("CartPole-v1"), str(logs / name)) for name in ("monitor.csv", "second"))
    other.reset(seed=0)
    callback = EvalCallback(other, eval_freq=50, n_eval_episodes=3, log_path=str(logs / "results"), verbose=0)
    A2C("MlpPolicy", env, seed=0, device="cpu").learn(100, callback=callback)
    env.close()
    other.close()
    assert len(imported(logs, tmp_path / "store", algorithm="a2c")) == 1
    assert load(tmp_path / "store")["episode_return"].tolist() == np.ravel(callback.evaluations_results).tolist()
    assert load(tmp_path / "store", "episodes")["episode_return"].tolist() == env.get_episode_rewards()


@pytest.mark.parametrize(
    ("trained", "evaluated"),
    [("{}", "{}/results"), ("{}", "{}/cb"), ("{}/train", "{}/eval"), ("{}/logs", "{}"), ("monitors/{}", "evals/{}")],
)
def test_each_runs_evaluations_join_its_own_monitor(tmp_path, trained, evaluated):
    for name, length in (("a", 20), ("b", 25)):
        monitor(tmp_path / "x" / trained.format(name) / "monitor.csv", [length] * (100 // length))
        monitor(tmp_path / "x" / trained.format(name) / "eval.monitor.csv", [9, 9])
        evaluations(tmp_path / "x" / evaluated.format(name), length)
    assert len(imported(tmp_path / "x", tmp_path / "store", algorithm="ppo")) == 2
    firsts = [load(tmp_path / "store", table).groupby("run_id")["episode_return"].first() for table in TABLES]
    assert (firsts[0] - firsts[1]).tolist() == [5, 5]


@pytest.mark.parametrize("folders", [["seed1"], ["a", "b"]])
def test_evaluations_that_may_be_another_runs_stay_apart(tmp_path, folders):
    monitor(tmp_path / "x/monitor.csv", [50, 50])
    for level, folder in enumerate(folders):
        evaluations(tmp_path / "x" / folder, level)
    assert len(imported(tmp_path / "x", tmp_path / "store", algorithm="ppo", env="CartPole-v1")) == len(folders) + 1


def test_a_whole_run_replaces_both_halves_that_were_imported_apart(tmp_path):
    flags = {"store": tmp_path / "store", "algorithm": "ppo", "env": "CartPole-v1"}
    evaluations(tmp_path / "x/results")
    imported(monitor(tmp_path / "x/monitor.csv", [50, 50]), **flags)
    assert len(imported(tmp_path / "x/results", **flags)) == 2
    assert len(imported(tmp_path / "x", force=True, **flags)) == 1
