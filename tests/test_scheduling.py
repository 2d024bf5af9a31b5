"""Which runs start first, and how many train at once."""

import math

import pytest

from harness import plan
from rlcompare.runner import machine, memory, scheduling
from rlcompare.runner.pool import Pool
from rlcompare.runner.progress import Progress
from rlcompare.runner.trainer import Trainer

GIB = 2**30
VERSION_1 = "4:memory:/job/step\n2:cpu,cpuacct:/job/step\n1:name=systemd:/\n"


@pytest.mark.parametrize(
    ("membership", "files", "cores", "limit"),
    [
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, 8, math.inf),
        ("0::/\n", {"cpu.max": "250000 100000", "memory.max": GIB}, 2, GIB),
        ("0::/\n", {"cpu.max": "50000 100000"}, 1, math.inf),
        ("0::/\n", {"cpu.max": "6400000 100000"}, 8, math.inf),
        (
            "0::/a/b\n",
            {"a/cpu.max": "3 1", "a/b/cpu.max": "max 1", "a/memory.max": GIB, "a/b/memory.max": 2 * GIB},
            3,
            GIB,
        ),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 8, math.inf),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": 400, "cpu/cpu.cfs_period_us": 100}, 4, math.inf),
        (VERSION_1, {"memory/job/memory.limit_in_bytes": GIB, "memory/other/memory.limit_in_bytes": 1}, 8, GIB),
    ],
)
def test_the_tightest_control_group_and_the_affinity_bound_the_workers(
    monkeypatch, tmp_path, membership, files, cores, limit
):
    for name, content in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}".strip() + "\n")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "membership")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)), raising=False)
    assert (Pool().jobs, machine.memory_limit()) == (cores, limit)


@pytest.mark.parametrize("mode", ["matched", "defaults"])
def test_long_runs_start_first_and_libraries_take_turns(mode):
    runs = plan(["ppo", "sac"], "Pendulum-v1", libraries="sb3,pfrl", seeds=2, steps=40_000, mode=mode).runs
    order = [(run.entry.algorithm.name, run.seed, run.entry.library.name) for run in scheduling.longest_first(runs)]
    assert order == [(name, seed, lib) for name in ("sac", "ppo") for seed in (0, 1) for lib in ("sb3", "pfrl")]


@pytest.mark.parametrize(
    ("algorithm", "settings", "gigabytes", "is_chosen", "jobs"),
    [
        ("ppo", {"n_envs": 4}, 64, False, 8),
        ("ppo", {"n_envs": 4, "subprocess_envs": True}, 64, False, 2),
        ("ppo", {"n_envs": 16, "subprocess_envs": True}, 64, False, 1),
        ("ppo", {"n_envs": 16, "subprocess_envs": True}, 1, True, 8),
        ("a3c", {"n_envs": 2}, 64, False, 4),
        ("ppo", {}, 1, False, 2),
    ],
)
def test_fewer_runs_train_at_once_if_they_need_the_cores_or_the_memory(
    monkeypatch, tmp_path, algorithm, settings, gigabytes, is_chosen, jobs
):
    monkeypatch.setattr(memory, "total_memory", lambda: gigabytes * GIB)
    trainer = Trainer(Pool(8), tmp_path, False, Progress(quiet=True))
    trainer.limit_jobs(plan(algorithm, "CartPole-v1", settings, libraries="pfrl", seeds=20).runs, is_chosen)
    assert trainer.pool.jobs == jobs


def test_a_simulator_is_imported_ahead_unless_the_users_code_might_configure_it():
    packaged, own = (plan("ppo", env, libraries="sb3").runs for env in ("Hopper-v5", "tasks:Recall-v0"))
    assert scheduling.environment_modules(packaged) == ["gymnasium.envs.mujoco"]
    assert scheduling.environment_modules(packaged + own) == []
