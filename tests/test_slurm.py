"""Runs on a real Slurm: they give what a local command gives, whatever befalls their jobs."""

import json
import signal
import sys
from contextlib import suppress

import psutil
import pytest

import rlcompare
from harness import QUICK, cli, outcome, study, wait_for
from rlcompare.store import write
from rlcompare.store.layout import Slot
from slurm_cluster import ARRAY_LIMIT, NODES, Cluster

pytestmark = pytest.mark.slurm

ENV = {"id": "paced:Paced-v0", "max_episode_steps": 10}
LONG = {"env": ENV, "steps": 2048, "settings": {**QUICK["ppo"], "rollout_steps": 16, "epochs": 1}}
RUN = ("run", "study.json", "--on", "slurm")


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("slurm")) as made:
        yield made


@pytest.fixture
def cluster(running_cluster):
    running_cluster.reset()
    return running_cluster


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert cli("run", study(folder, **LONG), cwd=folder).returncode == 0
    return outcome(folder / "results")


def finish(process, code=0):
    out, err = process.communicate(timeout=400)
    assert process.returncode == code, err
    return out, err


def read_until(process, words):
    told = ""
    while words not in told:
        line = process.stderr.readline()
        assert line, told
        told += line


def status(cluster, folder, *arguments):
    return json.loads(finish(cluster.rlcompare("status", "--json", *arguments, cwd=folder))[0])


def under_way(cluster, folder, *arguments, snapshot=True):
    """Start the long run, and return its command once the run crawls. With `snapshot`, it has one by then."""
    study(folder, **LONG)
    (folder / "slow").touch()
    command = cluster.rlcompare(*RUN, *["--checkpoint-every", "32"] * snapshot, *arguments, cwd=folder)

    def crawls():
        assert command.poll() is None, command.communicate()
        return any(write.steps_so_far(each) >= 32 * snapshot for each in folder.glob("results/unfinished/*/"))

    wait_for(
        lambda: crawls() and any(folder.glob(f"results/unfinished/*/{'snapshot.zip' if snapshot else 'metrics*'}"))
    )
    return command


def assert_resumed(folder, unbroken):
    assert outcome(folder / "results") == unbroken
    (run,) = rlcompare.load(folder / "results", "run").itertuples()
    assert run.status == "finished"
    assert len(run.resumed_at) == 1
    assert run.resumed_at[0] > 0


def test_jobs_give_the_rows_of_a_local_run_and_outlive_their_command(cluster, tmp_path):
    store = "it's $(touch x) `touch x` #1; é"
    slurm = {"cpus": 2, "pack": "1s", "time": "1h", "options": {"comment": '$(touch x) "it\'s" #1'}}
    study(tmp_path, env=ENV, lib="sb3,pfrl", seeds=3, label="$(touch x)", slurm=slurm)
    arguments = (*RUN, "-o", store, "--slurm", "time=20m")
    cluster.ask("scontrol", "update", "PartitionName=main", "State=DOWN")
    try:
        first = cluster.rlcompare(*arguments, cwd=tmp_path, variables={"SBATCH_JOB_NAME": "mine"})
        read_until(first, "go on without this command")
        first.kill()
        first.communicate()
        jobs = cluster.jobs()
        assert sorted(job.partition("_")[2] for job in jobs) == ["", *map(str, range(ARRAY_LIMIT))]
        assert set(cluster.jobs("%l|%c|%m|%k")) == {f"20:00|2|3G|{slurm['options']['comment']}"}
        waiting = status(cluster, tmp_path, store)
        assert [run["status"] for run in waiting] == ["queued"] * 6
        assert {run["job"] for run in waiting} == set(jobs)
        assert "Slurm has jobs for 6 of" in finish(cluster.rlcompare(*RUN[:2], "-o", store, cwd=tmp_path), 2)[1]
        second = cluster.rlcompare(*arguments, cwd=tmp_path, variables={"SQUEUE_PARTITION": "urgent"})
        read_until(second, "Slurm has jobs for 6 of 6 runs already")
    finally:
        cluster.ask("scontrol", "update", "PartitionName=main", "State=UP")
    assert "Submitted" not in finish(second)[1]
    assert set(cluster.jobs("%N", "all")) == set(NODES)
    assert cli(*RUN[:2], "--jobs", "1", cwd=tmp_path).returncode == 0
    assert outcome(tmp_path / store) == outcome(tmp_path / "results")
    runs = rlcompare.load(tmp_path / store, "run")
    assert set(runs["jobs"]) == {2}
    assert not list(tmp_path.rglob("x"))


def test_a_run_outlives_its_node_and_the_lock_that_the_node_left(cluster, tmp_path, unbroken):
    command = under_way(cluster, tmp_path, "--force")
    ((node,), (row,)) = cluster.jobs("%N"), status(cluster, tmp_path)
    assert (row["status"], row["job_state"]) == ("running", f"running on {node}")
    cluster.kill_node(node)
    (tmp_path / "slow").unlink()
    with Slot.of(tmp_path / "results", row).lock():  # As a file server keeps it for a client that vanished.
        finish(command)
    assert_resumed(tmp_path, unbroken)


def test_a_node_that_was_taken_for_dead_does_not_spoil_the_result(cluster, tmp_path, unbroken):
    command = under_way(cluster, tmp_path)
    (node,) = cluster.jobs("%N")
    frozen = cluster.freeze_node(node)
    wait_for(lambda: "resumes at step" in "".join(log.read_text() for log in tmp_path.glob("results/jobs/*/*.out")))
    job = [process for process in frozen if not process.name().startswith("slurm")]
    for process in job:
        process.resume()
    wait_for(lambda: not any(map(is_alive, job)))
    assert "Another machine took it over" in next(tmp_path.glob("results/jobs/*/*.out")).read_text()
    (tmp_path / "slow").unlink()
    finish(command)
    assert_resumed(tmp_path, unbroken)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_cancelled_job_saves_its_run_and_the_same_command_goes_on(cluster, tmp_path, unbroken):
    command = under_way(cluster, tmp_path, snapshot=False)
    cluster.ask("scancel", *cluster.jobs())
    assert "ended as CANCELLED" in finish(command, 1)[1]
    assert [run["status"] for run in status(cluster, tmp_path)] == ["interrupted"]
    (tmp_path / "slow").unlink()
    finish(cluster.rlcompare(*RUN, cwd=tmp_path))
    assert_resumed(tmp_path, unbroken)


@pytest.mark.parametrize("partition", ["main", "spot"], ids=["requeued", "submitted again"])
def test_a_preempted_job_resumes(cluster, tmp_path, unbroken, partition):
    command = under_way(cluster, tmp_path, "--slurm", f"partition={partition}", snapshot=False)
    (node,) = cluster.jobs("%N")
    cluster.ask("sbatch", "--partition=urgent", f"--nodelist={node}", "--exclusive", "--mem=1G", "--wrap=true")
    wait_for(lambda: any(tmp_path.glob("results/unfinished/*/snapshot.zip")))
    (tmp_path / "slow").unlink()
    assert finish(command)[1].count("Submitted") == (2 if partition == "spot" else 1)
    assert_resumed(tmp_path, unbroken)


def test_a_job_that_runs_out_of_time_comes_back_with_no_command_waiting(cluster, tmp_path, unbroken):
    command = under_way(cluster, tmp_path, "--slurm", "time=8m", snapshot=False)
    command.send_signal(signal.SIGINT)
    assert "scancel" in finish(command, 130)[1]
    (job,) = cluster.jobs()
    cluster.ask("scontrol", "update", f"JobId={job}", "TimeLimit=2")  # So that Slurm's warning is due at once.
    wait_for(lambda: any(tmp_path.glob("results/unfinished/*/snapshot.zip")))
    cluster.ask("scontrol", "update", f"JobId={job}", "TimeLimit=8")
    (tmp_path / "slow").unlink()
    wait_for(lambda: not cluster.jobs())
    assert_resumed(tmp_path, unbroken)


def test_a_task_that_runs_out_of_time_leaves_the_rest_of_its_array_alone(cluster, tmp_path):
    """The last task to start has the array's own number."""
    command = under_way(cluster, tmp_path, "--seeds", "2", "--slurm", "pack=1s", "--slurm", "time=8m", snapshot=False)
    wait_for(lambda: len(list(tmp_path.glob("results/unfinished/*/metrics*"))) == 2)
    by_number = dict(line.split() for line in cluster.jobs("%A %i"))
    (last,) = (task for number, task in by_number.items() if task.startswith(f"{number}_"))
    cluster.ask("scontrol", "update", f"JobId={last}", "TimeLimit=2")
    wait_for(lambda: last in cluster.jobs(states="pending"), 180)
    cluster.ask("scontrol", "update", f"JobId={last}", "TimeLimit=8")
    (tmp_path / "slow").unlink()
    finish(command)
    assert sorted(map(len, rlcompare.load(tmp_path / "results", "run")["resumed_at"])) == [0, 1]
    kept = b"".join(file.read_bytes() for file in tmp_path.glob("results/jobs/**/*") if file.is_file())
    assert b"resumes at step" in kept
    assert not [told for told in (str(tmp_path), sys.prefix) if told.encode() in kept]


def test_seeds_are_added_in_rounds_of_jobs_and_a_failure_costs_one_entry(cluster, tmp_path):
    envs = [ENV, {"id": "toys:Faulty-v0", "kwargs": {"after": 50}, "max_episode_steps": 10}]
    study(tmp_path, env=envs, algorithm=["ppo", {"algorithm": "ppo", "settings": {"gamma": 0.5}}])
    out, err = finish(cluster.rlcompare(*RUN, "--until-decided", "--max-seeds", "6", "--json", cwd=tmp_path), 1)
    assert err.count("Submitted") > 1
    ends = {(run["env"], run["status"]) for run in json.loads(out)["runs"]}
    assert ends == {(ENV["id"], "finished"), ("toys:Faulty-v0", "failed")}


def test_what_slurm_refuses_is_told_in_its_words(cluster, tmp_path):
    study(tmp_path, env=ENV)
    assert "nowhere" in finish(cluster.rlcompare(*RUN, "--slurm", "partition=nowhere", cwd=tmp_path), 1)[1]
    assert not list(tmp_path.glob("results/jobs/*"))


def test_a_suite_is_checked_in_jobs(cluster, tmp_path):
    experiment = {"algorithm": "ppo", "env": ENV, "steps": 96, "settings": QUICK["ppo"], "stop": {"at_return": -100}}
    experiment |= {"evaluation": {"episodes": 1, "every": 32}, "pass_criteria": {"min_return": -100, "measure": "best"}}
    (tmp_path / "suite.json").write_text(json.dumps({"easy": experiment}))
    out, err = finish(cluster.rlcompare("check", "suite.json", "--lib", "sb3", "--on", "slurm", cwd=tmp_path))
    assert "Submitted" in err
    assert "1 passed" in out
