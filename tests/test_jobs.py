"""Packing runs into jobs and keeping track of them, with scripts in place of Slurm's commands."""

import os
import pickle
import signal
import subprocess
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

import rlcompare
from harness import plan
from rlcompare.errors import InputError, RunError
from rlcompare.plan import inputs
from rlcompare.runner import planning
from rlcompare.runner.controls import Controls
from rlcompare.runner.progress import Progress
from rlcompare.runner.rows import planned_row
from rlcompare.runner.slurm import cluster, job, ledger
from rlcompare.runner.slurm.packing import packed, workers_that_fit
from rlcompare.runner.trainer import Trainer
from rlcompare.spec.cluster import placed, slurm_flags
from rlcompare.spec.study import Study
from rlcompare.store import claims, write
from rlcompare.store.layout import SNAPSHOT_FILE, Slot
from test_signed import Marking

_COMMANDS = {
    "sbatch": 'echo "$@" >> sent; cat >script; echo $RLCOMPARE_KEY >key; echo "Submitted batch job $(wc -l < sent)"',
    "squeue": "cat queue",
    "scontrol": 'echo "$@" >> told; echo "MaxArraySize = 1001"; echo "SchedulerParameters = max_array_tasks=3"',
}


@cache
def runs_of(algorithm="ppo", shared=False, steps=2048, seeds=4, lib="sb3,pfrl", device=None, **settings):
    env = {"id": "toys:Endless-v0", "max_episode_steps": 5, "shared": shared}
    return plan(algorithm, env, settings, libraries=lib, seeds=seeds, steps=steps, device=device).runs


def slurm(**keys):
    return placed("slurm", keys)


@pytest.fixture
def store(tmp_path, monkeypatch):
    for name, script in _COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "queue").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster, "_SHORTEST_PAUSE", 0)
    return tmp_path / "results"


def submit(store, runs, force=False, **keys):
    """Submit, and leave as at Ctrl-C. Return the new submissions."""
    before = set(store.glob("jobs/*"))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(cluster.Cluster, "_wait", lambda _: signal.default_int_handler(signal.SIGINT, None))
        train(store, runs, force, **keys)
    return [ledger.Submission(folder) for folder in set(store.glob("jobs/*")) - before]


def train(store, runs, force=False, **keys):
    errors = {}
    waiting = cluster.Cluster(slurm(**keys), store, force, Progress(quiet=True), Controls())
    waiting.train(runs, lambda run, error: errors.update({run.run_id: error}))
    return errors


def show(store, submission, *states):
    lines = [f"{submission.name}|{index}|7_{index}|{state}|n1\n" for index, state in enumerate(states)]
    (store.parent / "queue").write_text("".join(lines))


def test_short_runs_share_jobs_with_their_rivals_and_long_ones_go_first_and_alone():
    short, long = runs_of(steps=102_400, seeds=10), runs_of(steps=2_048_000, seeds=1)
    packs = [pack.runs for pack in packed([*short, *long], slurm(), 1)]
    assert packs[:2] == [[run] for run in long]
    assert [run for pack in packs[2:] for run in pack] == short
    assert 1 < len(packs[2:]) <= len(short) / 2
    assert len(packed(short, slurm(time="2m"), 1)) > len(packs[2:])
    assert [len(pack.runs) for pack in packed(long, slurm(cpus=2), 2)] == [2]


@pytest.mark.parametrize("most", [1, 2, 3])
def test_every_run_is_in_one_job_and_a_shared_environment_is_opened_by_one_worker(most):
    shared = runs_of(shared=True, n_envs=1)
    runs = [*runs_of(), *shared]
    packs = packed(runs, slurm(pack="1s", max_jobs=most, cpus=2), 2)
    assert len(packs) == most
    assert sorted(run.run_id for pack in packs for run in pack.runs) == sorted(run.run_id for run in runs)
    assert all(run in packs[0].runs for run in shared)
    assert packs[0].needs.workers == 1


def test_a_job_asks_for_what_its_runs_need_and_the_memory_that_counts_is_the_jobs():
    large = runs_of("dqn", steps=10**9, buffer_size=10**9, lib="sb3", seeds=2)  # Some 70 GB each.
    assert packed(large, slurm(), 1)[0].needs.memory > 70_000
    assert workers_that_fit(large, slurm(cpus=2, memory="1T"), None) == 2
    assert workers_that_fit(large, slurm(cpus=2, memory="100G"), None) == 1
    with pytest.raises(InputError, match=r"buffer_size.*--slurm memory"):
        workers_that_fit(large, slurm(memory="16G"), None)
    with pytest.raises(InputError, match="cpus=4"):
        workers_that_fit(large, slurm(), 4)
    mixed = packed([*runs_of(), *runs_of(device="cuda")], slurm(), 1)
    assert [(pack.needs.gpus, len(pack.runs)) for pack in mixed] == [("1", 8), (None, 8)]


def test_flags_win_over_the_study_key_by_key():
    written = Study.parse({"slurm": {"time": "1-00:00:00", "memory": "1.5G", "options": {"qos": "low"}}}, "").slurm
    made = placed("slurm", slurm_flags(["memory=8GB", "account=0123", "options.exclusive=true"]), written)
    assert (made.time, made.memory, made.account) == (86_400, 8192, "0123")
    assert made.options == {"qos": "low", "exclusive": True}
    assert placed(None, None, written) is None


@pytest.mark.parametrize(
    ("on", "flag", "words"),
    [
        ("slurn", "time=2h", "Did you mean 'slurm'"),
        ("local", "time=2h", "--on slurm"),
        ("slurm", "time", "key=value"),
        ("slurm", "time=90", "as in 90m"),
        ("slurm", "time=30s", "at least 2m"),
        ("slurm", "memory=16", "unit"),
        ("slurm", "gpus=-1", "a100:2"),
        ("slurm", "partiton=a", "Did you mean 'partition'"),
        ("slurm", "partition=a\ntouch x", "one line"),
        ("slurm", "options.a\nb=c", "long names"),
        ("slurm", "options.job_name=x", "rlcompare decides"),
        ("slurm", "options.mem=4G", "slurm.memory"),
    ],
)
def test_bad_requests_are_refused(on, flag, words):
    with pytest.raises(InputError, match=words):
        placed(on, slurm_flags([flag]))


def test_callbacks_and_a_path_that_slurm_would_rewrite_are_refused(store):
    with pytest.raises(InputError, match=r"callbacks \(print\)"):
        Trainer(None, store, False, Progress(), callbacks=[print], slurm=slurm())
    with pytest.raises(InputError, match="'%'"):
        Trainer(None, store / "100%j", False, Progress(), slurm=slurm())
    assert not store.exists()


def test_only_what_no_live_job_has_is_submitted_again_and_status_shows_the_jobs(store):
    runs = runs_of(seeds=2)
    small, array = sorted(submit(store, runs, pack="1s"), key=lambda each: len(each.packs))
    assert [len(each.packs) for each in (small, array)] == [1, 3]
    show(store, array, "RUNNING", "PENDING", "CANCELLED")
    slot = Slot.of(store, runs[0].keys)
    write.begin(slot, {**planned_row(runs[0], 1), "status": "running", "steps": 5})
    ledger.occupy(slot, "7.0")  # And no lock, as where locks stay on their node.
    shown = rlcompare.status(store).set_index("run_id")
    assert shown["status"].to_dict() == {runs[0].run_id: "running", runs[1].run_id: "queued"}
    assert list(shown.loc[runs[0].run_id, ["job", "job_state", "steps"]]) == ["7_0", "running on n1", 5]
    with pytest.raises(InputError, match="scancel 7"):
        ledger.release_from_jobs(store, runs)
    (again,) = submit(store, runs)
    assert [row["run_id"] for row in again.packs[0]] == [run.run_id for run in runs[2:]]
    assert not small.order_file(0).exists()

    show(store, array, "NODE_FAIL")
    with slot.lock():  # As a file server keeps it for a client that vanished.
        assert list(rlcompare.status(store)["status"]) == ["interrupted"]
        ledger.release_from_jobs(store, runs)
        slot.lock().acquire(blocking=False)


def test_nothing_is_submitted_while_the_queue_cannot_be_asked(store):
    submit(store, runs_of())
    (store.parent / "queue").unlink()
    with pytest.raises(RunError, match="squeue failed"):
        train(store, runs_of())
    assert len(list(store.glob("jobs/*"))) == 1


def test_a_job_that_vanishes_leaves_a_row_that_says_so_and_names_no_host(store):
    assert set(train(store, runs_of(seeds=1)).values()) == {"Its job, 1, left the queue."}
    rows = rlcompare.load(store, "run")
    assert list(rows["status"]) == ["interrupted"] * 2
    assert rows["host"].isna().all()


@pytest.fixture
def start_job(store, monkeypatch):
    """Start a job in this process, with a function in place of its training."""
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def start(submission, training):
        monkeypatch.setattr(job._Job, "_train", training)
        job._Job(submission, job.Order.read(submission.order_file(0))).run()

    return start


def test_a_job_asks_for_more_time_only_while_that_helps_and_force_discards_only_an_old_snapshot(store, start_job):
    (run,) = runs = runs_of(seeds=1, lib="sb3")
    (submission,) = submit(store, runs, force=True)
    snapshot, found = write.begin(Slot.of(store, run.keys), planned_row(run, 1)) / SNAPSHOT_FILE, []
    snapshot.touch()
    os.utime(snapshot, (1, 1))

    def until_warned(self, _):
        self._starting(run)
        found.append(snapshot.exists())
        if len(found) == 1:
            snapshot.touch()
        self._interrupt(job.WARNING, None)

    for _ in range(2):
        start_job(submission, until_warned)
    assert found == [False, True]
    assert (store.parent / "told").read_text().count("requeue 1") == 1
    assert "--slurm time=" in submission.error(run.run_id)


def test_a_task_that_has_its_arrays_number_requeues_itself_alone(store, start_job, monkeypatch):
    (submission,) = submit(store, runs_of(seeds=2, lib="sb3"))
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "1")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "2")
    start_job(submission, lambda self, _: self._interrupt(job.WARNING, None))
    assert (store.parent / "told").read_text().splitlines()[-1] == "requeue 1_2"


def test_a_job_gets_its_users_key_and_loads_no_order_that_was_put_in_its_place(store, tmp_path, monkeypatch):
    monkeypatch.delenv("RLCOMPARE_KEY")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (submission,) = submit(store, runs_of(seeds=1, lib="sb3"))
    assert (tmp_path / "key").read_text().strip() == (tmp_path / "config" / "rlcompare" / "key").read_text()
    assert {file.name for file in submission.folder.iterdir()} == {"runs.json", "sent", "begun", "ended", "order-0.zip"}
    with zipfile.ZipFile(submission.order_file(0)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(submission.order_file(0), "w") as archive:
        for name, content in (members | {"content": pickle.dumps(Marking(tmp_path / "mark"))}).items():
            archive.writestr(name, content)
    done = subprocess.run(["bash", "script"], capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "mark").exists()) == (1, False)
    assert f"order ./results/jobs/{submission.name}/order-0.zip is unusable" in done.stderr


def test_the_log_of_a_job_that_is_over_does_not_name_its_node(store):
    (submission,) = submit(store, runs_of(seeds=1, lib="sb3"))
    submission.log("1").write_text("slurmstepd-gpu7: error: *** JOB 1 ON gpu7 CANCELLED AT 12:00 ***")
    ledger.berths(store, tidy=True)
    assert submission.log("1").read_text() == "slurmstepd-<host>: error: *** JOB 1 ON <host> CANCELLED AT 12:00 ***"


def test_a_job_refuses_packages_that_changed_while_it_waited(monkeypatch):
    (run,) = runs_of(seeds=1, lib="sb3")
    monkeypatch.setattr(planning, "inspect_envs", lambda *_: [run.entry.env])
    older = replace(run.entry, versions={**run.entry.versions, "torch": "1.0"})
    with pytest.raises(RunError, match=r"has torch .* planned with 1.0"):
        job._require_as_planned(None, [older.run(0)], Path())


def test_a_job_refuses_an_adapter_a_protocol_or_a_starting_policy_that_changed_while_it_waited(monkeypatch, tmp_path):
    (run,) = runs_of(seeds=1, lib="sb3")
    monkeypatch.setattr(planning, "inspect_envs", lambda *_: [run.entry.env])
    monkeypatch.setattr(job, "require_buildable", lambda *_: None)
    (file := tmp_path / "best.npz").write_text("early")
    warm = replace(run.entry, inputs={"init_from": inputs.policy(str(file))}).run(0)
    job._require_as_planned(None, [warm], Path())
    file.write_text("later")
    with pytest.raises(RunError, match=r"best\.npz has changed"):
        job._require_as_planned(None, [warm], Path())
    with pytest.raises(RunError, match="adapter of sb3 has changed"):
        job._require_as_planned(
            None, [replace(run.entry, library=replace(run.entry.library, revision=0)).run(0)], Path()
        )
    job._require_as_planned(None, [run], Path())
    monkeypatch.setattr("rlcompare.plan.entries.PROTOCOL_REVISION", 0)
    with pytest.raises(RunError, match="protocol"):
        job._require_as_planned(None, [run], Path())


def test_a_writer_that_was_superseded_changes_nothing(tmp_path):
    (run,) = runs_of(seeds=1, lib="sb3")
    slot = Slot.of(tmp_path, run.keys)
    with slot.lock(), claims.claiming(slot):
        folder = write.begin(slot, {**planned_row(run, 1), "status": "running", "steps": 1})
        with pytest.raises(claims.Superseded), write.replacing(folder / "policy.npz"):
            slot.lock_file.with_suffix(".writer").write_text("a worker on another machine")
        for change in (lambda: write.amend(folder, steps=2), lambda: write.publish(slot)):
            with pytest.raises(claims.Superseded):
                change()
    assert [file.name for file in folder.iterdir()] == ["run.parquet"]
    assert write.steps_so_far(folder) == 1
