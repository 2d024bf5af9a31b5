"""Whole commands: workers, the store, and what the user sees."""

import json
import os
import pty
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

import rlcompare
from harness import QUICK, cli, start, study, toy, wait_for
from rlcompare.store import write
from rlcompare.store.layout import Slot
from rlcompare.store.schema import SCHEMAS

BRIEF = {"steps": 96, "eval_every": 48, "eval_episodes": 2, "settings": QUICK["ppo"], "progress": False}


def rows(store, table):
    frame = rlcompare.load(store, table).drop(columns=["train_seconds", "label"], errors="ignore")
    return frame.sort_values(["run_id", "step"], kind="stable", ignore_index=True)


def are_gone(processes):
    return not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    store = tmp_path_factory.mktemp("trained") / "results"
    runs = rlcompare.run("ppo", toy("Chatty"), lib="sb3,pfrl,tianshou", seeds=2, jobs=2, output=store, **BRIEF)
    return store, runs


class TestOneStudy:
    """These share one trained store, so they run in order on one worker."""

    pytestmark = pytest.mark.xdist_group("trained")

    def test_a_finished_run_is_four_tables_of_one_schema_and_a_log(self, trained):
        store, runs = trained
        assert runs["status"].tolist() == ["finished"] * 6
        assert sorted(Path(path) for path in runs["path"]) == sorted((store / "runs").iterdir())
        assert not any((store / "unfinished").iterdir())
        for folder in (store / "runs").iterdir():
            for table, schema in SCHEMAS.items():
                assert pq.read_schema(folder / f"{table}.parquet").remove_metadata() == schema
            assert "python says hello\nC says hello" in (folder / "log.txt").read_text()
        last = rlcompare.load(store).query("step == 96").groupby("run_id")["episode_return"].mean()
        assert runs.set_index("run_id")["final_return"].to_dict() == last.to_dict()
        assert (runs["steps"] == 96).all()
        assert set(rlcompare.load(store, "metrics").query("name == 'value_loss'")["run_id"]) == set(runs["run_id"])

    def test_results_do_not_depend_on_jobs_or_company(self, trained, tmp_path):
        store, _ = trained
        alone = rlcompare.run("ppo", toy("Chatty"), lib="tianshou,sb3", seed=1, jobs=1, output=tmp_path, **BRIEF)
        for table in ("evaluations", "episodes", "metrics"):
            expected = rows(store, table).loc[lambda frame: frame["run_id"].isin(alone["run_id"])]
            pd.testing.assert_frame_equal(rows(tmp_path, table), expected.reset_index(drop=True))

    def test_a_stored_spec_repeats_its_run_and_ends_with_the_evaluation_table(self, trained, tmp_path):
        store, runs = trained
        run = runs.query("library == 'pfrl' and seed == 1").iloc[0]
        (tmp_path / "spec.json").write_text(run["spec"])
        result = cli("run", "spec.json", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        assert result.stdout.split("\n")[0].split() == [
            "steps",
            "episodes",
            "seconds",
            "mean",
            "median",
            "stdev",
            "min",
            "max",
        ]
        assert "normalize_advantage is approximated" in result.stdout
        assert "hello" not in result.stdout + result.stderr
        assert "Gym" not in result.stdout + result.stderr
        expected = rows(store, "evaluations").query("run_id == @run.run_id").reset_index(drop=True)
        pd.testing.assert_frame_equal(rows(tmp_path / "results", "evaluations"), expected)

    def test_more_seeds_train_only_the_new_ones_and_a_label_trains_nothing(self, trained):
        store, before = trained
        after = rlcompare.run("ppo", toy("Chatty"), lib="sb3", seeds=3, label="=x [red]", output=store, **BRIEF)
        assert after["started"][:2].tolist() == before.query("library == 'sb3'")["started"].tolist()
        assert after["label"].tolist() == ["=x [red]"] * 3
        assert "=x [red]" in cli("status", store, cwd=store).stdout
        assert len(json.loads(cli("status", store, "--json", cwd=store).stdout)) == 7

    def test_a_run_that_died_while_being_moved_into_place_is_not_lost(self, trained):
        store, runs = trained
        slot = Slot.of(store, runs.iloc[0])
        slot.finished.rename(slot.unfinished)
        assert rlcompare.status(store)["status"].eq("finished").all()
        write.recover(slot)
        assert slot.finished.exists()


def test_a_crash_of_any_kind_costs_one_run_and_is_retried(tmp_path):
    armed = tmp_path / "armed"
    armed.touch()
    envs = [toy("Faulty", fault=fault, only_if=str(armed)) for fault in ("segfault", "raise", "exit")] + [toy("Noisy")]
    result = cli("run", study(tmp_path, envs=envs), cwd=tmp_path)
    assert result.returncode == 1
    assert "3 of 4 runs failed" in result.stderr
    assert "Traceback" not in result.stderr
    runs = rlcompare.status(tmp_path / "results")
    assert sorted(runs["status"]) == ["failed"] * 3 + ["finished"]
    assert runs["latest_return"].notna().all(), "the curve so far is kept"
    for cause in ("Segmentation fault", "the simulator broke", "SystemExit"):
        (path,) = runs.loc[runs["error"].str.contains(cause, na=False), "path"]
        assert Path(path).parent.name == "unfinished"
        assert "toys.py" in (Path(path) / "log.txt").read_text()

    armed.unlink()
    result = cli("run", "study.json", "--json", cwd=tmp_path)
    assert (result.returncode, "Training 3 runs" in result.stderr) == (0, True)
    assert [run["status"] for run in json.loads(result.stdout)["runs"]] == ["finished"] * 4


def test_force_keeps_the_old_result_until_the_new_one_is_whole(tmp_path):
    armed, store = tmp_path / "armed", tmp_path / "results"

    def run(**options):
        return rlcompare.run(
            "ppo", toy("Faulty", only_if=str(armed)), lib="sb3", output=store, **BRIEF, **options
        ).iloc[0]

    first = run()
    armed.touch()
    assert run(force=True)["status"] == "failed"
    assert rlcompare.load(store, "run")[["status", "started"]].to_numpy().tolist() == [["finished", first["started"]]]
    armed.unlink()
    assert run(force=True)["started"] > first["started"]
    assert [path.parent.name for path in store.glob("*/*/") if path.is_dir()] == ["runs"]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_command_and_a_broken_run_never_counts(tmp_path, sent):
    pids = tmp_path / "pids"
    pids.mkdir()
    name = study(tmp_path, env=toy("Slow", folder=str(pids)), steps=96_000, seeds=3)
    as_on_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    with start("run", name, "--jobs", 2, cwd=tmp_path, preexec_fn=as_on_a_terminal) as command:
        try:
            wait_for(lambda: len(list(pids.iterdir())) == 4)
            family = psutil.Process(command.pid).children(recursive=True)
            assert rlcompare.status(tmp_path / "results")["status"].tolist() == ["running"] * 2
            command.send_signal(sent)
            _, errors = command.communicate(timeout=60)
        finally:
            command.kill()
    assert command.returncode == (130 if sent == signal.SIGINT else -sent)
    assert "Traceback" not in errors
    assert len(family) == 5
    wait_for(lambda: are_gone(family), 30)
    assert rlcompare.status(tmp_path / "results")["status"].tolist() == ["interrupted"] * 2
    assert not (tmp_path / "results" / "runs").exists()


def test_a_killed_server_costs_the_runs_under_way_and_leaves_no_process(tmp_path):
    pids = tmp_path / "pids"
    pids.mkdir()
    name = study(tmp_path, envs=[toy("Slow", folder=str(pids)), toy("Noisy")], steps=960)
    with start("run", name, "--jobs", 1, cwd=tmp_path) as command:
        wait_for(lambda: len(list(pids.iterdir())) == 2)
        server, *others = psutil.Process(command.pid).children(recursive=True)
        server.kill()
        _, errors = command.communicate(timeout=240)
    assert "server was killed by signal 9" in errors
    assert sorted(rlcompare.status(tmp_path / "results")["status"]) == ["failed", "finished"]
    assert are_gone(others)


def test_two_commands_on_one_store_train_each_run_once(tmp_path):
    name = study(tmp_path, env=toy("Noisy"), seeds=4)
    commands = [start("run", name, "--jobs", 1, cwd=tmp_path) for _ in range(2)]
    errors = "".join(command.communicate(timeout=240)[1] for command in commands)
    assert [command.returncode for command in commands] == [0, 0], errors
    assert errors.count("finished in") == 4
    assert rlcompare.status(tmp_path / "results")["status"].tolist() == ["finished"] * 4


def test_a_plain_script_finds_its_environment_in_the_current_folder_and_sees_edits(tmp_path):
    (tmp_path / "physics.py").write_text("PAY = 1.0\n")
    (tmp_path / "mine.py").write_text(
        "import physics, toys\nclass Mine(toys.Toy):\n    def reward(self, action):\n        return physics.PAY\n"
    )
    (tmp_path / "script.py").write_text(
        "import pathlib, rlcompare\n"
        "for pay in (1.0, 2.0):\n"
        "    pathlib.Path('physics.py').write_text(f'PAY = {pay}')\n"
        "    env = {'id': 'mine:Mine-v0', 'max_episode_steps': 5}\n"
        "    print(rlcompare.run('a2c', env, lib='sb3', steps=20, eval_episodes=1)['final_return'].item())\n"
    )
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    result = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert result.stdout.split() == ["5.0", "10.0"], result.stderr
    assert rlcompare.load(tmp_path / "results", "run")["task_id"].nunique() == 2


def test_a_terminal_gets_live_bars(tmp_path):
    ours, theirs = pty.openpty()
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parent), "TERM": "xterm", "COLUMNS": "120"}
    name = study(tmp_path, env=toy("Slow", folder=str(tmp_path)))
    with subprocess.Popen([sys.executable, "-m", "rlcompare", "run", name], cwd=tmp_path, env=env, stderr=theirs):
        os.close(theirs)
        shown = b""
        while b"finished in" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"/96 steps, return" in shown
    assert b"left" in shown


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("ppo CartPole-v1 --set gamma=9.9", "gamma must be at most 1"),
        ("ppo CartPole-v1 --set learning_rte=0.001", "Did you mean 'learning_rate'?"),
        ("ppo CartPol-v1", "Did you mean 'CartPole-v1'?"),
        ("sac CartPole-v1", "fit CartPole-v1: ppo, a2c, trpo, dqn"),
        ("ppo CartPole-v1 --lib sb3 --set native.sb3.use_sdee=true", "unexpected keyword argument 'use_sdee'"),
        ("ppo CartPole-v1 --lib sb3 --device cuda:63", "There is no device cuda:63"),
        ("ppo CartPole-v1 --jobs 0", "jobs must be at least 1"),
        ("ppo CartPole-v1 --lib sb3 --until-decided", "needs two entries"),
        (f"ppo CartPole-v1 -o {os.devnull}/store", "is not a folder"),
        ("missing.yaml", "Cannot read missing.yaml"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(tmp_path, arguments, fix):
    result = cli("run", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.stderr
    assert fix in result.stderr
    assert not any(tmp_path.iterdir())


def test_a_dry_run_lists_the_runs_and_writes_nothing(tmp_path):
    result = cli(
        "run", "--lib", "sb3,pfrl", "ppo,dqn", "CartPole-v1", "--seeds", 3, "--dry-run", "--json", cwd=tmp_path
    )
    assert [run["status"] for run in json.loads(result.stdout)["runs"]] == ["due"] * 12
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_import_nothing_slow(command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rlcompare", command], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "numpy", "gymnasium", "matplotlib", "scipy", "pyarrow"}


def test_explain_shows_the_native_values_that_a_run_stores(tmp_path):
    settings = {**QUICK["dqn"], "target_update_interval": 20}
    explained = rlcompare.explain("dqn", "CartPole-v1", lib="tianshou", steps=32, settings=settings).settings
    run = rlcompare.run("dqn", "CartPole-v1", lib="tianshou", steps=32, settings=settings, output=tmp_path).iloc[0]
    row = explained.set_index("setting").loc["target_update_interval"]
    assert (row["native"], row["status"]) == ({"target_update_freq": 2}, "approximated")
    assert json.loads(run["native"])["target_update_freq"] == 2
    assert f"target_update_interval is approximated: {row['reason']}." in run["caveats"]

    shown = cli(
        "explain", "dqn", "CartPole-v1", "--set", "max_grad_norm=5", "--settings", "matched,defaults", cwd=tmp_path
    )
    assert shown.returncode == 0
    for text in ("tianshou: max_grad_norm is unsupported", "is_double=true", "train_dqn_gym.py", "no setting removes"):
        assert text in shown.stdout


def test_until_decided_agrees_with_a_later_compare(tmp_path):
    idle = {"algorithm": "ppo", "label": "idle", "settings": {"learning_rate": 0}}
    asked = {"algorithms": ["ppo", idle], "settings": {**QUICK["ppo"], "gamma": 0.1}, "env": toy("Noisy")}
    options = {"lib": "sb3", "steps": 320, "eval_every": 320, "eval_episodes": 20, "progress": False}
    runs = rlcompare.run(asked, until_decided=True, max_seeds=16, output=tmp_path, **options)
    (pair,) = rlcompare.compare(tmp_path, measures="final_return").comparisons.itertuples()
    assert pair.verdict == ("worse" if "idle" in pair.a else "better")
    assert len(runs) < 32
