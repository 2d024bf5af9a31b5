"""Whole commands under SIGKILL at random moments."""

import random
import time
from glob import glob

import psutil
import pytest

import rlcompare
from harness import LIBRARIES, QUICK, outcome, start, study, toy, wait_for

pytestmark = pytest.mark.slow


def workers(command):
    """The command's grandchildren that have a run's log open."""
    found = []
    for process in psutil.Process(command.pid).children(recursive=True):
        try:
            if process.ppid() != command.pid:
                found += [process] * any(file.path.endswith("log.txt") for file in process.open_files())
        except psutil.Error:
            continue
    return found


def kill_workers(command, coin, longest, after_each=lambda: None):
    """Kill each worker at a random moment within `longest` seconds, until the command ends. Return the number."""
    kills = 0
    while command.poll() is None:
        if not (alive := workers(command)):
            time.sleep(0.005)
            continue
        time.sleep(coin.uniform(0, longest))
        try:
            coin.choice(alive).kill()
        except psutil.NoSuchProcess:
            continue
        kills += 1
        after_each()
    return kills


@pytest.mark.parametrize(
    ("algorithms", "env"), [(["ppo", "dqn"], "CartPole-v1"), (["sac"], "Pendulum-v1"), (["ppo", "sac"], "Hopper-v5")]
)
def test_runs_killed_several_times_end_with_the_rows_and_weights_of_unbroken_ones(tmp_path, algorithms, env):
    """Each round kills every run once it has saved a further snapshot: the last round, by killing the command."""
    recipes = [{"algorithm": name, "settings": {**QUICK[name], "normalize_observations": True}} for name in algorithms]
    evaluation = {"every": 800, "episodes": 1}
    name = study(tmp_path, lib=LIBRARIES, algorithm=recipes, env=env, steps=4000, settings={}, evaluation=evaluation)
    rlcompare.run(tmp_path / name, output=tmp_path / "unbroken", progress=False)
    store, coin = tmp_path / "results", random.Random(0)

    def snapshot_of(worker):
        log = next(file.path for file in worker.open_files() if file.path.endswith("log.txt"))
        return store / "unfinished" / log.split("/")[-2] / "snapshot.zip"

    for turn in range(4):
        with start("run", name, "--checkpoint-every", 96, "--jobs", 1, cwd=tmp_path) as command:
            began, done = time.time(), set()
            while command.poll() is None:
                for worker in set(workers(command)) - done:
                    snapshot = snapshot_of(worker)
                    wait_for(lambda file=snapshot, began=began: file.exists() and file.stat().st_mtime > began)
                    time.sleep(coin.uniform(0, 0.15))
                    (command if turn == 3 else worker).kill()
                    done.add(worker)
                time.sleep(0.01)
    runs = rlcompare.run(tmp_path / name, output=store, progress=False)
    print(runs[["library", "algorithm", "resumed_at"]])
    assert min(map(len, runs["resumed_at"])) >= 3
    assert outcome(store) == outcome(tmp_path / "unbroken")


def test_through_100_kills_the_store_always_opens_and_no_finished_run_is_lost_or_doubled(tmp_path):
    """These runs spend most of their time writing snapshots, rows and policies, and moving into place."""
    name = study(tmp_path, env=toy("Noisy"), seeds=60, steps=128, evaluation={"every": 32, "episodes": 1})
    rlcompare.run(tmp_path / name, output=tmp_path / "unbroken", progress=False)
    store, coin, finished, kills, half_written = tmp_path / "results", random.Random(0), set(), 0, set()

    def look():
        runs = rlcompare.load(store, "run")
        now = set(runs.loc[runs["status"] == "finished", "run_id"])
        assert runs["run_id"].is_unique
        assert now >= finished
        finished.update(now)
        # Path.glob would raise if a folder went away under it.
        half_written.update(glob("unfinished/*/**/.*", root_dir=store, recursive=True))  # noqa: PTH207

    while kills < 100:
        # Forced attempts also pass through the moment at which a new result takes the place of an old one.
        with start("run", name, "--checkpoint-every", 32, "--save-every", 32, "--force", cwd=tmp_path) as command:
            kills += kill_workers(command, coin, 0.15, look)
        rows = rlcompare.load(store)
        assert set(rows[rows["status"] == "finished"].groupby("run_id").size()) <= {5}
    print(f"{kills} kills, {len(half_written)} half-written files, {len(finished)} runs finished between them")
    assert half_written
    rlcompare.run(tmp_path / name, output=store, progress=False)
    assert outcome(store) == outcome(tmp_path / "unbroken")
    assert len(list(store.glob("runs/*"))) == 60
