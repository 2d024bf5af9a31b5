"""The logs of SB3, rl-zoo3, PFRL and RLlib."""

import json
import os
from types import SimpleNamespace

import numpy as np
import pytest

from logs import imported, monitor, put, scores, zoo_run
from rlcompare import InputError, load


def test_sb3s_own_files_give_the_steps_and_returns_that_it_saw(tmp_path):
    from stable_baselines3 import A2C
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.logger import configure

    folder, ends = tmp_path / "log", []

    class Watcher(EvalCallback):
        def _on_step(self):
            ends.extend((self.num_timesteps, i["episode"]["r"]) for i in self.locals["infos"] if "episode" in i)
            return super()._on_step()

    env = make_vec_env("CartPole-v1", n_envs=3, seed=0, monitor_dir=str(folder))
    watcher = Watcher(make_vec_env("CartPole-v1"), eval_freq=50, n_eval_episodes=2, log_path=str(folder), verbose=0)
    agent = A2C("MlpPolicy", env, seed=0, device="cpu")
    agent.set_logger(configure(str(folder), ["csv"]))  # SB3 has a progress.csv too, which is not RLlib's.
    agent.learn(300, callback=watcher, log_interval=10)
    env.close()

    notices = []
    [run] = imported(folder, tmp_path / "store", notices, algorithm="a2c", seed=0).to_dict("records")
    assert (run["library"], run["env"], run["protocol"], run["budget"]) == ("sb3", "CartPole-v1", "imported:sb3", 300)
    episodes, evaluations = load(tmp_path / "store", "episodes"), load(tmp_path / "store")
    assert len(ends) > 3
    assert list(zip(episodes["step"], episodes["episode_return"], strict=True)) == ends
    assert evaluations["step"].tolist() == [150, 150, 300, 300]
    assert evaluations["episode_return"].tolist() == np.ravel(watcher.evaluations_results).tolist()
    assert any("Left out" in notice and "progress.csv" in notice for notice in notices)

    imported(folder / "1.monitor.csv", tmp_path / "other", algorithm="a2c")
    assert load(tmp_path / "other", "episodes")["step"].tolist() == episodes["step"].tolist()
    assert load(tmp_path / "other").empty


def test_monitors_that_were_not_one_runs_environments_stay_apart(tmp_path):
    for name, start, length in (("0", 0, 10), ("1", 100, 20), ("ppo_seed7", 0, 25)):
        monitor(tmp_path / "log" / f"{name}.monitor.csv", [length] * (100 // length), start)
    runs = imported(tmp_path / "log", tmp_path / "store", algorithm="ppo")
    assert runs["budget"].tolist() == [100] * 3
    assert sorted(runs["seed"] < 0) == [False, True, True]
    assert runs["seed"].max() == 7


def test_monitors_left_by_an_earlier_run_do_not_break_up_the_later_one(tmp_path):
    for number, start in enumerate((100, 100, 0)):
        monitor(tmp_path / "log" / f"{number}.monitor.csv", [10 + number] * 4, start)
    runs = imported(tmp_path / "log", tmp_path / "store", algorithm="ppo")
    assert len(runs) == 2
    assert load(tmp_path / "store", "episodes")["step"].max() == 2 * 11 * 4
    assert sum("parallel environments" in " ".join(caveats) for caveats in runs["caveats"]) == 1


def test_seeds_that_never_learned_are_not_taken_for_copies(tmp_path):
    for name in "ab":
        (tmp_path / "logs" / name).mkdir(parents=True)
        np.savez(tmp_path / "logs" / name / "evaluations.npz", timesteps=[10, 20], results=[[-200.0], [-200.0]])
    flags = {"algorithm": "ppo", "env": "MountainCar-v0"}
    with pytest.raises(InputError, match="copies or two runs"):
        imported(tmp_path / "logs", tmp_path / "store", **flags)
    for seed, name in enumerate("ab"):
        (tmp_path / "logs" / name).rename(tmp_path / "logs" / f"seed{seed}")
    assert imported(tmp_path / "logs", tmp_path / "store", **flags)["seed"].tolist() == [0, 1]


def test_a_monitor_and_evaluations_in_two_folders_are_one_run(tmp_path):
    monitor(tmp_path / "log" / "monitor.csv", [50, 50])
    (tmp_path / "log" / "eval").mkdir()
    np.savez(tmp_path / "log" / "eval" / "evaluations.npz", timesteps=[100], results=[[[7.0], [8.0]]])
    assert len(imported(tmp_path / "log", tmp_path / "store", algorithm="ppo", env="CartPole-v1", seed=1)) == 1
    assert load(tmp_path / "store")["episode_return"].tolist() == [7, 8]
    assert load(tmp_path / "store", "episodes")["episode_return"].tolist() == [50, 50]


def test_a_zoo_folder_names_its_runs_and_pools_only_equal_settings(tmp_path):
    logs = tmp_path / "logs"
    for number in (1, 2):
        zoo_run(logs, "ppo", number)
        zoo_run(logs, "a2c", number, n_timesteps=1000, config={"n_timesteps": 5e6})
    zoo_run(logs, "ppo", 3, config={"gamma": 0.9})
    zoo_run(logs, "ppo", 4, env_kwargs="{sutton_barto_reward: true}")
    zoo_run(logs, "ppo", 5, steps=(500, 1000, 1500))  # Its last rollout went on to one more evaluation.
    runs = imported(logs, tmp_path / "store")
    assert sorted(runs.groupby("entry_id")["seed"].agg(sorted)) == [[101, 102], [101, 102, 105], [103], [104]]
    assert sorted(runs.groupby("task_id").size()) == [1, 6]
    assert set(runs["status"]) == {"finished"}
    assert load(tmp_path / "store")["step"].max() == 1000


def test_zoo_runs_that_crashed_count_against_their_entry(tmp_path):
    for number, steps in enumerate([(500, 1000), (500,), ()]):
        zoo_run(tmp_path / "logs", "ppo", number, steps=steps)
    runs = imported(tmp_path / "logs", tmp_path / "store")
    assert runs["status"].tolist() == ["finished", "interrupted", "interrupted"]
    assert runs["entry_id"].nunique() == 1
    assert runs["error"][1] == "The log ends at step 500 of 1000."


def test_atari_frames_are_not_taken_for_steps(tmp_path):
    wrapper = {"env_wrapper": "[stable_baselines3.common.atari_wrappers.AtariWrapper]"}
    folder = zoo_run(tmp_path / "logs", "dqn", 1, env="PongNoFrameskip-v4", config=wrapper)
    monitor(folder / "0.monitor.csv", [2000, 2000], env="PongNoFrameskip-v4")
    imported(folder, tmp_path / "store")
    assert load(tmp_path / "store", "episodes")["step"].tolist() == [500, 1000]
    assert load(tmp_path / "store")["episode_length"].tolist() == [51 // 4, 52 // 4, 101 // 4, 102 // 4]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.mkdir, ()


def test_nothing_in_a_log_is_run(tmp_path):
    sprung = tmp_path / "sprung"
    config = {"hook": f"!!python/object/apply:os.mkdir [{sprung}]", "activation": "!!python/name:torch.nn.ReLU ''"}
    folder = zoo_run(tmp_path / "logs", "ppo", 1, config=config)
    assert json.loads(imported(folder, tmp_path / "store")["spec"][0])["settings"]["activation"] == "torch.nn.ReLU"
    np.savez(folder / "evaluations.npz", timesteps=[500], results=np.array([[Trap(sprung)]]))
    with pytest.raises(InputError, match="pickled"):
        imported(folder, tmp_path / "store")
    assert not sprung.exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"weights": [1.0]}, "lacks the arrays"),
        ({"timesteps": [1, 2], "results": [[1.0]]}, "shape"),
        ({"timesteps": [5, 5], "results": [[1.0], [2.0]]}, "not rising"),
        ({"timesteps": [5], "results": [[np.nan]]}, "step 5 is not a finite"),
    ],
)
def test_a_faulty_archive_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "evaluations.npz", **arrays)
    with pytest.raises(InputError, match=message):
        imported(tmp_path / "evaluations.npz", tmp_path / "store", algorithm="ppo", env="E-v0")


def test_pfrls_own_scores_give_one_row_for_each_evaluation(tmp_path, monkeypatch):
    evaluator = pytest.importorskip("pfrl.experiments.evaluator")
    from pfrl.experiments import prepare_output_dir

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {"PATH": os.defpath})  # PFRL copies it into the folder.
    arguments = {"env": "Hopper-v2", "seed": 3, "steps": 2000, "eval_interval": 1000, "eval_n_runs": 2}
    folder = prepare_output_dir(arguments, "log", exp_id="a", argv=["examples/train_soft_actor_critic.py"])
    agent = SimpleNamespace(get_statistics=lambda: [("average_q", np.float32(1.5)), ("average_loss", np.nan)])
    returns = iter([[1.0, 2.0], [5.0, 8.0]])
    monkeypatch.setattr(evaluator, "run_evaluation_episodes", lambda *_, **__: (next(returns), [9, 9]))
    writer = evaluator.Evaluator(agent, object(), None, 2, 1000, folder, save_best_so_far_agent=False)
    for step, episodes in ((600, 5), (1043, 9), (2000, 14)):
        writer.evaluate_if_necessary(step, episodes)

    [run] = imported("log", "store").to_dict("records")
    names = [run[name] for name in ("library", "algorithm", "env", "seed", "status")]
    assert names == ["pfrl", "sac", "Hopper-v2", 3, "finished"]
    assert any("mean" in caveat for caveat in run["caveats"])
    rows = load("store")
    assert rows[["step", "episode_return", "train_episodes"]].to_numpy().tolist() == [[1043, 1.5, 9], [2000, 6.5, 14]]
    assert rows["train_seconds"].isna().all()
    assert set(load("store", "metrics")["name"]) == {"average_q", "wall_seconds"}


def test_the_last_line_of_a_killed_writer_is_left_out(tmp_path):
    file = scores(tmp_path / "log", [1010, 2020], env="E-v0", steps=3000, eval_interval=1000, seed=0)
    file.write_text(file.read_text() + "3000\t60\t31.5\t2")
    runs = imported(file, tmp_path / "store", library="chainerrl", algorithm="dqn")
    assert runs[["library", "status", "steps"]].to_numpy().tolist() == [["chainerrl", "interrupted", 2020]]


def test_an_asynchronous_seed_that_crashed_before_its_header_is_counted(tmp_path):
    for seed in (0, 1):
        file = scores(tmp_path / f"logs/{seed}", [1000], env="E-v0", steps=1000, seed=seed)
    file.write_text("")
    assert imported(tmp_path / "logs", tmp_path / "store", algorithm="a3c")["status"].tolist() == [
        "finished",
        "interrupted",
    ]


@pytest.mark.parametrize(("agent", "algorithm"), [("DoubleDQN", "double-dqn"), ("DQN", "dqn"), ("PAL", "pal")])
def test_the_atari_dqn_script_is_named_for_the_agent_that_it_ran(tmp_path, agent, algorithm):
    file = scores(tmp_path / "log", [1000], env="E-v0", agent=agent)
    put(tmp_path / "log/command.txt", "examples/atari/train_dqn_ale.py")
    assert imported(file, tmp_path / "store")["algorithm"].tolist() == [algorithm]


RAY_2_53 = {"stats_cls_lookup": {}}


def trial(root, header, *rows, **params):
    folder = root / "PPO_CartPole-v1_ab12c_00000_0_2024-05-01_10-00-00"
    put(folder / "params.json", json.dumps({"env": "CartPole-v1", "seed": None, **RAY_2_53, **params}))
    return put(folder / "progress.csv", header, *rows)


@pytest.mark.parametrize(
    ("steps", "returns"),
    [
        ("timesteps_total", "episode_reward_mean"),
        ("num_env_steps_sampled", "sampler_results/episode_reward_mean"),
        ("num_env_steps_sampled_lifetime", "env_runners/episode_return_mean"),
    ],
)
def test_rllibs_training_and_evaluation_returns_stay_apart(tmp_path, steps, returns):
    header = f"training_iteration,{steps},{returns},evaluation/{returns},hist_stats/episode_reward"
    rows = ["1,100,nan,nan,[]", f'2,200.0,11,50,"[{"1.0, " * 40_000}\n2.0]"', "3,300,12,50,[]", "4,400,13,60,[]"]
    [run] = imported(trial(tmp_path, header, *rows, evaluation_interval=2), tmp_path / "store").to_dict("records")
    assert (run["library"], run["algorithm"], run["env"], run["budget"]) == ("rllib", "ppo", "CartPole-v1", 400)
    assert load(tmp_path / "store")[["step", "episode_return"]].to_numpy().tolist() == [[200, 50], [400, 60]]
    assert load(tmp_path / "store", "episodes")["episode_return"].tolist() == [11, 12, 13]


def test_a_restored_rllib_trial_counts_each_step_once_and_is_not_an_evaluation(tmp_path):
    file = trial(tmp_path, "timesteps_total,episode_reward_mean", "100,1", "200,2", "300,3", "200,4", "300,5")
    runs = imported(file, tmp_path / "store")
    assert load(tmp_path / "store", "episodes")["episode_return"].tolist() == [1, 4, 5]
    assert load(tmp_path / "store").empty
    assert any("no evaluations" in caveat for caveat in runs["caveats"][0])


def test_rllib_seeds_are_pooled_though_their_settings_show_addresses(tmp_path):
    for seed in (1, 2):
        function = f"<function mapping at 0x7f{seed}0>"
        trial(tmp_path / f"logs/{seed}", "timesteps_total,episode_reward_mean", "100,1", seed=seed, mapping=function)
    runs = imported(tmp_path / "logs", tmp_path / "store")
    assert (runs["seed"].tolist(), runs["entry_id"].nunique()) == ([1, 2], 1)


def test_an_rllib_iteration_without_new_steps_does_not_hide_an_evaluation(tmp_path):
    header = "training_iteration,timesteps_total,evaluation/episode_reward_mean"
    imported(trial(tmp_path, header, "1,100,", "2,200,5", "3,200,5", "4,400,6", evaluation_interval=2), tmp_path / "s")
    assert load(tmp_path / "s")["episode_return"].tolist() == [5, 6]


@pytest.mark.parametrize("named", ["", "progress.csv", "result.json"])
def test_returns_that_rllibs_first_iteration_lacked_are_not_lost(tmp_path, named):
    folder = trial(tmp_path, "training_iteration,num_env_steps_sampled_lifetime", "1,100", evaluation_interval=2).parent
    results = [{"training_iteration": n, "num_env_steps_sampled_lifetime": 100.0 * n} for n in range(1, 5)]
    for n in (1, 3):
        results[n]["env_runners"] = {"episode_return_mean": n}
        results[n]["evaluation"] = {"env_runners": {"episode_return_mean": n + 0.5}}
    (folder / "result.json").write_text("\n".join([*map(json.dumps, results), '{"training_iteration": 5, "num_e']))
    assert len(imported(folder / named, tmp_path / "store")) == 1
    assert load(tmp_path / "store")[["step", "episode_return"]].to_numpy().tolist() == [[200, 1.5], [400, 3.5]]
    assert load(tmp_path / "store", "episodes")["episode_return"].tolist() == [1, 3]
    put(folder / "result.json", "{}", "[]")
    with pytest.raises(InputError, match=r"result\.json, line 2"):
        imported(folder / named, tmp_path / "store")


def test_an_rllib_trial_that_crashed_in_its_first_iteration_is_counted(tmp_path):
    for seed in (1, 2):
        file = trial(tmp_path / f"logs/{seed}", "timesteps_total,evaluation/episode_reward_mean", "100,1", seed=seed)
        file.with_name("result.json").touch()
    file.unlink()  # Tune makes it with the first result.
    runs = imported(tmp_path / "logs", tmp_path / "store")
    assert (runs["status"].tolist(), runs["entry_id"].nunique()) == (["finished", "interrupted"], 1)
