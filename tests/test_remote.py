"""Agents in a child process. The child is the main interpreter, so nothing is installed."""

import gc
import io
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import psutil
import pytest

import harness
import rlcompare
from harness import episodes, evaluations, train, weights
from rlcompare import Algorithm, Library, Pins, RunError
from rlcompare.probes.checks import trial
from rlcompare.probes.tiny import played
from rlcompare.protocol import snapshots
from rlcompare.protocol.observer import Observer
from rlcompare.protocol.training import Training
from rlcompare.remote import launching
from rlcompare.remote.agent import RemoteAgent
from rlcompare.remote.child.wire import Wire
from rlcompare.remote.home import Home
from rlcompare.remote.placing import Selector, home_of, place
from rlcompare.runner.pool import Pool
from rlcompare.runner.progress import Progress
from rlcompare.runner.scheduling import jobs_with_spare_cores
from rlcompare.runner.trainer import Trainer
from rlcompare.store import write
from rlcompare.store.schema import SHARED_CORE

pytestmark = pytest.mark.xdist_group("remote")

PROXIED_SB3 = f"sb3@{sys.executable}"
GUEST = Library("guest", ("numpy",), (Algorithm("search", "guest:Guest", ("Discrete",), {}),), packages=("guestlib",))
HOME = home_of(place(GUEST, Selector("guest", None, sys.executable)))
PLUGIN = """
from rlcompare import Algorithm, Library, Setting, hookimpl

@hookimpl
def rlcompare_libraries():
    settings = {"deed": Setting("shout", "What it does.", "text")}
    search = Algorithm("search", "guest:Guest", ("Discrete",), {"deed": "deed"}, settings=settings)
    return [Library("guest", ("numpy",), (search,), packages=("guestlib",))]
"""


def guest_job(home=HOME, deed=None, n_envs=2, env="CartPole-v1"):
    evaluation = {"every": 32, "episodes": 3, "sample_actions": True}
    plan = harness.plan("ppo", env, {"n_envs": n_envs}, libraries="sb3", steps=96, evaluation=evaluation)
    return plan.entries[0].run(0).job | {"builder": "guest:Guest", "home": home, "native": {"deed": deed}}


def trained(job, **options):
    training = Training(job, **options)
    training.run()
    return training


def assert_same_rows(first, second):
    pd.testing.assert_frame_equal(evaluations(first), evaluations(second))
    pd.testing.assert_frame_equal(episodes(first), episodes(second))
    assert first.record.metrics == second.record.metrics
    assert weights(first) == weights(second)


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("ppo", "CartPole-v1", {"n_envs": 2}),
        ("dqn", "tasks:Flip-v0", {"hindsight": "future"}),
        ("maskable-ppo", "tasks:Masked-v0", {}),
    ],
)
def test_sb3_gives_the_same_rows_through_the_proxy(algorithm, env, settings):
    runs = (train(library, algorithm, env, every=48, sample=True, **settings) for library in ("sb3", PROXIED_SB3))
    assert_same_rows(*runs)


def test_sb3_resumes_through_the_proxy():
    payload = {"library": PROXIED_SB3, "algorithm": "dqn", "actions": "Discrete", "seed": 0, "trial": "resume"}
    assert trial(payload, None) == {}


def test_the_global_generators_are_seeded_and_evaluation_borrows_them():
    assert_same_rows(trained(guest_job()), trained(guest_job(home=None)))


def test_a_policy_that_is_left_does_not_rewind_the_callers_generators():
    agent, drawn = Training(guest_job()).agent, set()
    for _ in range(3):
        with agent.policy(False):
            drawn.add(np.random.random())
    assert len(drawn) == 3


def test_a_dataset_reaches_the_child():
    def offline(home):
        job = guest_job(home, n_envs=1, env={"id": "rlcompare.probes.tiny:rlcompare/Drift-v0", "kwargs": drift})
        data = played(gymnasium.make("rlcompare/Drift-v0", **drift).unwrapped, 50, seed=0)
        return trained(job | {"needs": ["dataset"]}, episodes=data)

    drift = {"actions": "Discrete"}
    assert weights(offline(HOME)) == weights(offline(None))


def test_workers_of_the_child_step_an_environment_each():
    training = trained(guest_job(deed="workers"))
    assert sorted(set(evaluations(training)["actual_step"])) == [0, 32, 64, 96]


def test_a_snapshot_holds_the_childs_generators():
    class Snapshot(Observer):
        def wants_snapshot(self):
            return not file.tell() and first.meter.steps >= 40

        def at_safe_point(self):
            snapshots.dump(first, file)

    file = io.BytesIO()
    first, resumed = Training(guest_job(), Snapshot()), Training(guest_job())
    first.run()
    snapshots.load(resumed, io.BytesIO(file.getvalue()))
    assert resumed.meter.steps == 40
    resumed.run()
    assert_same_rows(first, resumed)


def test_the_clock_counts_the_childs_work_and_neither_tracing_nor_transport(monkeypatch):
    """The child burns 0.2 s of processor time, and so do the 96 messages."""
    from guest import _work

    send = Wire.send
    monkeypatch.setattr(Wire, "send", lambda *arguments: (_work(0.002), send(*arguments)))
    worked, traced = (trained(guest_job(deed=deed, n_envs=1)).clock for deed in ("work", "trace"))
    assert traced.cpu_seconds < 0.15 < 0.2 < worked.cpu_seconds < 0.35
    assert worked.seconds > 0.2


def test_a_child_that_hangs_is_ended_and_says_where_it_was(monkeypatch, capfd):
    training = Training(guest_job(deed="hang"))
    monkeypatch.setattr(training.agent._line._child, "_patience", 1)
    with pytest.raises(RunError, match="hung: it gave no answer"):
        training.run()
    assert "in _hang" in capfd.readouterr().err


def test_a_child_ends_with_its_agent():
    training = Training(guest_job())
    child = psutil.Process(training.agent._line._child._pid)
    del training
    gc.collect()
    child.wait(timeout=30)


def test_a_child_outlasts_a_sigterm_that_reaches_every_process():
    """Slurm pre-empts a job so, and the worker then needs its agent for a snapshot."""
    training = Training(guest_job())
    child = psutil.Process(training.agent._line._child._pid)
    for process in (child.parent(), child):
        process.send_signal(signal.SIGTERM)
    training.run()
    assert training.meter.steps == 96


def test_a_child_outlasts_the_thread_that_started_it():
    with ThreadPoolExecutor(1) as thread:
        training = thread.submit(Training, guest_job(HOME | {"title": "a guest with no parent yet"})).result()
    training.run()
    assert training.meter.steps == 96


def test_children_end_with_a_killed_owner_though_another_process_holds_its_sockets():
    script = f"""
import os, time
from rlcompare.remote.home import Home
from rlcompare.remote.launching import Child
child = Child(Home(**{HOME!r}), "guest:Guest")
if not (holder := os.fork()):
    time.sleep(60)
    os._exit(0)
print(child._pid, holder, flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent, stdout=subprocess.PIPE) as owner:
        child, holder = (psutil.Process(int(pid)) for pid in owner.stdout.readline().split())
        owner.kill()
    try:
        harness.wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE, 30)
        assert holder.is_running()
    finally:
        holder.kill()


@pytest.mark.parametrize("seconds", ["soon", "0", "nan"])
def test_a_timeout_that_is_no_time_is_refused(monkeypatch, seconds):
    monkeypatch.setenv("RLCOMPARE_AGENT_TIMEOUT", seconds)
    with pytest.raises(RunError, match="RLCOMPARE_AGENT_TIMEOUT must be a number of seconds above 0"):
        Training(guest_job())


def test_an_error_or_crash_fails_one_run_and_prints_go_to_the_log(tmp_path):
    harness.install_plugin(tmp_path, "guests", "guest_plugin", PLUGIN)
    (tmp_path / "fork" / "guestlib").mkdir(parents=True)
    (tmp_path / "fork" / "guestlib" / "__init__.py").write_text("WORD = 'hello'")
    deeds = ["crash", "fail", "shout", "import"]
    items = ", ".join(f"{{algorithm: search, label: {deed}, settings: {{deed: {deed}}}}}" for deed in deeds)
    (tmp_path / "study.yaml").write_text(f"{{libraries: [guest@fork], envs: [CartPole-v1], algorithms: [{items}]}}")
    done = harness.cli(
        "run", "study.yaml", "--steps", 20, "--eval-every", 20, "--jobs", 1, cwd=tmp_path, path=[tmp_path]
    )
    assert done.returncode == 1, done.stderr
    runs = rlcompare.status(tmp_path / "results").set_index("label").loc[deeds]
    assert list(runs["status"]) == ["failed", "failed", "finished", "finished"]
    assert "killed by signal 11" in runs["error"]["crash"]
    assert "ValueError: a planted error" in runs["error"]["fail"]
    logs = [next(tmp_path.glob(f"results/*/*{run_id}/log.txt")).read_bytes() for run_id in runs["run_id"]]
    said = [b"in _crash", b"in _fail", b"from print\n\x00\xff from a descriptor", b"guestlib says hello"]
    assert [words in log for words, log in zip(said, logs, strict=True)] == [True] * 4


@pytest.mark.parametrize("deed", ["os.system(PROGRAM)", "os.kill(os.getpid(), signal.SIGSEGV)"], ids=["hang", "crash"])
def test_an_import_that_hangs_or_crashes_fails_the_run_and_says_where(deed, tmp_path, monkeypatch, capfd):
    program = f"exec tail -f {tmp_path}/unsound.py"
    (tmp_path / "unsound.py").write_text(f"import os, signal; PROGRAM = {program!r}\n{deed}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(launching, "_IMPORT_SECONDS", 1)
    launching.warm_up({"home": HOME, "builder": "unsound:Guest"})
    capfd.readouterr()
    with pytest.raises(RunError, match="crashed or hung while it imported"):
        launching.Child(Home(**HOME), "unsound:Guest")
    assert 'unsound.py", line 2' in capfd.readouterr().err
    words = program.split()[1:]
    harness.wait_for(lambda: all(each.info["cmdline"] != words for each in psutil.process_iter(["cmdline"])), 30)


@pytest.mark.built
def test_the_childs_side_runs_on_python_3_7_with_numpy_alone():
    library = Library("guest", ("numpy",), (), pins=Pins(("numpy==1.16.6",), python="3.7"))
    job = guest_job(home_of(place(library, Selector.parse("guest"))))
    training = trained(job)
    assert training.agent.statistics()["python"] == 7
    assert weights(trained(job | {"evaluation": {**job["evaluation"], "every": 96}})) == weights(training)


def test_staying_awake_between_messages_changes_no_row(monkeypatch):
    asleep = trained(guest_job())
    monkeypatch.setattr(RemoteAgent, "has_spare_core", True)
    awake = trained(guest_job())
    assert awake.agent._line._wire._poller
    assert_same_rows(asleep, awake)


@pytest.mark.parametrize(("cores", "jobs"), [(1, 0), (2, 1), (8, 4), (14, 9), (15, 15)])
def test_only_a_run_with_a_child_needs_a_second_core(cores, jobs):
    runs = harness.plan("ppo", "CartPole-v1", libraries=["sb3", PROXIED_SB3], seeds=5).runs
    assert jobs_with_spare_cores(runs, cores) == jobs


def use_cores(monkeypatch, count):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(count)), raising=False)
    monkeypatch.setattr("rlcompare.runner.machine._groups", lambda _: [])


@pytest.mark.parametrize(("chosen", "jobs", "shares"), [(None, 1, False), (2, 2, True)])
def test_a_child_is_timed_against_an_agent_in_a_worker_only_on_a_core_of_its_own(
    chosen, jobs, shares, tmp_path, monkeypatch
):
    use_cores(monkeypatch, 2)
    asked = {"steps": 64, "eval_every": 64, "eval_episodes": 1, "settings": harness.QUICK["ppo"], "jobs": chosen}
    runs = rlcompare.run("ppo", "CartPole-v1", lib=["sb3", PROXIED_SB3], output=tmp_path, progress=False, **asked)
    assert {"agent." in run.versions: SHARED_CORE in run.host for run in runs.itertuples()} == {
        True: shares,
        False: False,
    }
    assert (set(runs["jobs"]), runs["host"].nunique()) == ({jobs}, 1 + shares)
    if shares:
        assert any("speeds do not compare" in note for note in rlcompare.compare(tmp_path).notes)


BOTH, SLOWER, UNRANKED = ["sb3", PROXIED_SB3], "at a time, so", "To rank them, use"


@pytest.mark.parametrize(
    ("cores", "asked", "chosen", "finished", "jobs", "said"),
    [
        (2, {}, None, [], 1, f"train 1 {SLOWER}"),
        (2, {}, 2, [], 2, f"{UNRANKED} --jobs 1."),
        (2, {"libraries": PROXIED_SB3}, None, [], 2, ""),
        (2, {"settings": {"n_envs": 2, "subprocess_envs": True}}, None, [], 1, f"train 1 {SLOWER}"),
        (1, {}, None, [], 1, ""),
        (6, {}, None, [], 6, ""),
        (6, {}, 8, [], 8, ""),
        # These runs are finished, each under that many jobs.
        (2, {}, None, [1, 1, 1], 1, f"train 1 {SLOWER}"),
        (2, {}, None, [1, 1, 1, 1], 1, ""),
        (2, {}, None, [2, 2], 2, f"{UNRANKED} --jobs 1 --force."),
        (2, {}, None, [1, None], 2, f"{UNRANKED} --jobs 1 --force."),
        (8, {"seeds": 3}, None, [8, 8, 8, 8], 8, ""),
    ],
)
def test_runs_take_turns_only_where_that_gets_their_speeds_ranked(
    cores, asked, chosen, finished, jobs, said, tmp_path, monkeypatch, capsys
):
    use_cores(monkeypatch, cores)
    runs = harness.plan("ppo", "CartPole-v1", **{"libraries": BOTH, "seeds": 2} | asked).runs
    trainer = Trainer(Pool(chosen), tmp_path, False, Progress())
    loads = {trainer.slot(run).finished: {"jobs": load} for run, load in zip(runs, finished, strict=False)}
    monkeypatch.setattr(write, "is_whole", loads.__contains__)
    monkeypatch.setattr(write, "read_run", loads.get)
    trainer.time_alike(runs, is_chosen=bool(chosen))
    notices = capsys.readouterr().err
    assert (trainer.pool.jobs, bool(notices), said in notices) == (jobs, bool(said), True)
