"""What a run really read decides whether it is reused, and what it is pooled with."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import gymnasium
import pandas as pd
import pytest

import rlcompare
from harness import QUICK, install_plugin, plan
from rlcompare import RunError
from rlcompare.adapter.declaration import Setting
from rlcompare.analysis.entries import read_entries
from rlcompare.dependencies import digests
from rlcompare.dependencies.records import parting
from rlcompare.dependencies.sources import read_source
from rlcompare.registry import algorithms_of, discover
from rlcompare.runner import editions
from rlcompare.spec import settings

SHOP = '''
"""Pays what its files and variables say. It looks at most of them only in the course of a run."""
import importlib.util, json, os, shutil, sqlite3, subprocess, sys, tempfile
from pathlib import Path
import gymnasium as gym, numpy as np, pyarrow.csv, pyarrow.parquet as pq
import wave  # The user's own.

HERE = Path(__file__).parent
LUCK, SCRATCH = np.random.rand(), tempfile.TemporaryDirectory()
shutil.copy("demand.csv", SCRATCH.name)


class Shop(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, split="train"):
        self.pay = float(np.loadtxt("demand.csv")) * float(os.environ.get("SHOP_SCALE", "1")) + wave.BONUS
        self.pay += float(Path("train.txt" if split == "train" else "test.txt").read_text())
        self.pay += float(Path("override.txt").read_text()) if os.path.exists("override.txt") else 0
        Path(f"{os.environ['SHOP_TOWN']}.log").touch()
        self.where = os.environ["PATH"], os.environ.get("SLURM_JOB_ID"), os.environ["SHOP_TOKEN"], dict(os.environ)
        if not Path("cache.npy").exists():
            np.save("cache.npy", np.zeros(1))
        np.load("cache.npy")

    def reset(self, *, seed=None, options=None):
        with open("visits.log", "a") as log:
            log.write("one more")
        self.age = len(Path("visits.log").read_text()) * 0
        return np.float32([LUCK]), {}

    def step(self, action):
        self.age += 1
        is_late = self.age == 4 and "torch" in sys.modules  # No trial gets here.
        return np.zeros(1, np.float32), self.pay + (self.late() if is_late else 0), self.age == 4, False, {}

    def late(self):
        import late_module, unversioned
        spec = importlib.util.spec_from_file_location("anything", HERE / "rules" / "by_path.py")
        spec.loader.exec_module(by_path := importlib.util.module_from_spec(spec))
        pay = late_module.BONUS + by_path.BONUS + float(os.getenv("LONG_TERM", "0"))
        pay += sum(float(file.read_text()) for file in Path("months").glob("*.txt"))
        pay += sum(float(file.read_text()) for file in Path().rglob("*.bonus"))  # This walks through the store.
        pay += pq.read_table(HERE / "data" / f"prices-{self.age}.parquet")["price"][0].as_py()
        pay += sqlite3.connect("stock.db").execute("select count from stock").fetchone()[0]
        pay += float(subprocess.check_output(["cat", "fees.dat"]))
        pay += float(Path(f"towns/{os.environ['SHOP_TOWN']}.txt").read_text())
        pay += pyarrow.csv.read_csv("taxes.csv")[0][0].as_py()
        pay += pyarrow.memory_map(json.load(open("config.json"))["rents"]).size() - 1
        output = f"out{os.getpid()}.txt"
        pay += subprocess.call(f"echo 0 > {output}", shell=True) + float(Path(output).read_text())
        return pay + float(Path(FAR).read_text())


gym.register("Shop-v0", Shop)
'''
TOKEN = "correct-horse-battery"
FLAGS = {"lib": "sb3", "steps": 32, "eval_every": 32, "eval_episodes": 1, "settings": QUICK["ppo"]}


def write_prices(price):
    pd.DataFrame({"price": [price]}).to_parquet("data/prices-4.parquet")


def write_stock(count):
    with closing(sqlite3.connect("stock.db")) as database:
        database.executescript(f"drop table if exists stock; create table stock as select {count} as count")


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def enter(folder, patch):
    patch.chdir(folder)
    patch.syspath_prepend(folder / "site")
    patch.setenv("SHOP_TOKEN", TOKEN)
    patch.setenv("SHOP_TOWN", "leeds")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, far = tmp_path_factory.mktemp("shop"), tmp_path_factory.mktemp("far") / "far.txt"
    with pytest.MonkeyPatch.context() as patch:
        enter(folder, patch)
        write("shop.py", f"{SHOP}\nFAR = {str(far)!r}\n")
        for name in ("wave.py", "late_module.py", "rules/by_path.py"):
            write(name, "BONUS = 0")
        for name in ("train.txt", "test.txt", "months/may.txt", "fees.dat", "data/notes.txt", "a/b/c.bonus", far):
            write(name, "0")
        write("towns/leeds.txt", "0")
        write("taxes.csv", "tax\n0\n")
        write("config.json", '{"rents": "let flats/rents.arrow"}')
        write("let flats/rents.arrow", "0")
        write("demand.csv", "1")
        write("site/unversioned.py", "")
        write("site/unversioned-1.0.dist-info/METADATA", "Name: unversioned\nVersion: 1.0\n")
        write_prices(0)
        write_stock(0)
        assert list(rlcompare.run("ppo", "shop:Shop-v0", seeds=2, **FLAGS)["final_return"]) == [4, 4]
    return folder, far


@pytest.fixture
def moved(trained, tmp_path, monkeypatch):
    """A copy of the project and its store, somewhere else."""
    enter(shutil.copytree(trained[0], tmp_path / "deeper" / "shop"), monkeypatch)
    yield trained[1]
    trained[1].write_text("0")


def planned(capsys, **flags):
    runs = rlcompare.run("ppo", "shop:Shop-v0", **{**FLAGS, "seeds": 2, "dry_run": True, **flags})
    return set(runs["status"]), " ".join(capsys.readouterr().err.split())


shop = pytest.mark.xdist_group("shop")

CHANGES = {
    "demand.csv": lambda *_: write("demand.csv", "2"),
    "SHOP_SCALE": lambda patch, _: patch.setenv("SHOP_SCALE", "10"),
    "LONG_TERM": lambda patch, _: patch.setenv("LONG_TERM", "10"),
    "towns/${SHOP_TOWN}.txt": lambda *_: write("towns/leeds.txt", "1"),
    "a/*.bonus": lambda *_: write("a/new.bonus", "1"),
    "taxes.csv": lambda *_: write("taxes.csv", "tax\n1\n"),
    "let flats/rents.arrow": lambda *_: write("let flats/rents.arrow", "1"),
    "override.txt": lambda *_: write("override.txt", "0"),
    "wave.py": lambda *_: write("wave.py", "BONUS = 1"),
    "late_module.py": lambda *_: write("late_module.py", "BONUS = 1"),
    "rules/by_path.py": lambda *_: write("rules/by_path.py", "BONUS = 1"),
    "months/*.txt": lambda *_: write("months/june.txt", "1"),
    "data/prices-4.parquet": lambda *_: write_prices(1),
    "stock.db": lambda *_: write_stock(1),
    "fees.dat": lambda *_: write("fees.dat", "1"),
    "far.txt": lambda _, far: far.write_text("1"),
    "unversioned": lambda *_: write("site/unversioned-1.0.dist-info/METADATA", "Name: unversioned\nVersion: 1.1\n"),
}


@shop
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_to_anything_that_a_run_read_is_named_and_trains_again(moved, monkeypatch, capsys, name):
    CHANGES[name](monkeypatch, moved)
    digests.distributions.cache_clear()
    statuses, said = planned(capsys)
    assert statuses == {"due"}
    assert f"{name} changed: training again." in said
    assert " and " not in said


@shop
def test_comments_plumbing_and_files_that_were_not_read_change_nothing(moved, monkeypatch, capsys):
    source = Path("shop.py").read_text().replace("Pays what", "It pays what")
    write("shop.py", "# A comment.\r\n" + source.replace("self.age += 1", "self.age  +=  1  # Another."))
    write("late_module.py", '"""A docstring."""\nBONUS = 0\n')
    for name in ("test.txt", "visits.log", "data/notes.txt", "months/notes.md", "other.md"):
        write(name, "7")
    write("demand.csv", "1")
    for name in ("SLURM_JOB_ID", "UNRELATED"):
        monkeypatch.setenv(name, "7")
    monkeypatch.setenv("PATH", "/nowhere", prepend=":")
    assert planned(capsys) == ({"finished"}, "")


@shop
def test_a_store_holds_no_value_of_a_variable_and_no_absolute_path(trained):
    (cell, _) = rlcompare.load(trained[0] / "results", "run")["dependencies"]
    assert "SHOP_TOKEN" in cell
    assert "far.txt" in cell
    assert TOKEN not in cell
    assert "leeds" not in cell
    assert '"/' not in cell


@shop
def test_old_and_new_runs_are_told_apart_in_words_and_an_edit_can_be_undone(moved, capsys):
    def scores():
        entries = rlcompare.compare().entries
        return {row.task_name: (row.finished, row.final_return) for row in entries.itertuples()}

    old = rlcompare.load(table="run")["path"][0]
    assert rlcompare.evaluate(old, episodes=1, allow="shop").attrs["caveats"] == []
    write("late_module.py", "BONUS = 1000")
    rlcompare.run("ppo", "shop:Shop-v0", seeds=3, **FLAGS)
    assert scores() == {"shop:Shop-v0 (before late_module.py changed)": (2, 4), "shop:Shop-v0 (current)": (3, 1004)}
    (caveat,) = rlcompare.evaluate(old, episodes=1, allow="shop").attrs["caveats"]
    assert "no longer the one that the policy was trained on: late_module.py changed" in caveat

    write("late_module.py", "BONUS = 0")
    rlcompare.run("ppo", "shop:Shop-v0", seeds=2, **FLAGS)
    assert "Skipping 2 of 2" in capsys.readouterr().err
    assert scores() == {"shop:Shop-v0 (before late_module.py changed)": (3, 1004), "shop:Shop-v0 (current)": (2, 4)}


@shop
def test_runs_that_met_an_edit_in_mid_study_are_never_pooled(moved):
    def edit_between_runs(seen):
        if (seen.seed, seen.step) == (2, 32):
            write("late_module.py", "BONUS = 100")

    with pytest.raises(RunError, match=r"late_module\.py changed while the runs trained"):
        rlcompare.run("ppo", "shop:Shop-v0", seeds=4, jobs=1, callbacks=edit_between_runs, **FLAGS)
    entries = rlcompare.compare().entries
    assert sorted(zip(entries["finished"], entries["final_return"], strict=True)) == [(1, 104), (3, 4)]
    assert entries["task_id"].nunique() == 2


SMALL = """
import ctypes, os, gymnasium as gym, numpy as np
class Small(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)
    def __init__(self):
        self.pay = PAY
    def reset(self, *, seed=None, options=None):
        self.age = 0
        return np.zeros(1, np.float32), {}
    def step(self, action):
        self.age += 1
        return np.zeros(1, np.float32), float(self.pay * (self.age == 60)), self.age == 60, False, {}
gym.register("Small-v0", Small)
"""


def test_the_trace_catches_what_no_hook_sees(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write("small.py", SMALL.replace("PAY", "1 + bool(ctypes.CDLL(None).getenv(b'HIDDEN'))"))
    assert list(rlcompare.run("ppo", "small:Small-v0", **FLAGS)["final_return"]) == [1]
    monkeypatch.setenv("HIDDEN", "1")
    assert list(rlcompare.run("ppo", "small:Small-v0", dry_run=True, **FLAGS)["status"]) == ["due"]
    assert "behaviour changed: training again" in capsys.readouterr().err


def test_an_environment_that_picks_its_files_by_chance_keeps_its_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(256):
        write(f"levels/{number}.txt", str(number))
    write("small.py", SMALL.replace("PAY", "float(open(f'levels/{os.urandom(1)[0]}.txt').read())").replace("60", "2"))
    rlcompare.run("ppo", "small:Small-v0", **FLAGS)
    assert list(rlcompare.run("ppo", "small:Small-v0", dry_run=True, **FLAGS)["status"]) == ["finished"]


def test_a_file_in_the_kwargs_counts_if_compiled_code_reads_it_even_through_a_link(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("objects/1f2e", (Path(gymnasium.__file__).parent / "envs/mujoco/assets/inverted_pendulum.xml").read_text())
    Path("model.xml").symlink_to("objects/1f2e")
    env = {"id": "InvertedPendulum-v5", "kwargs": {"xml_file": "./model.xml"}}
    (entry,) = plan("ppo", env, libraries="sb3").entries
    assert [each.name for each in entry.env.dependencies.read if each.kind == "file"] == ["model.xml"]


def test_a_file_that_only_evaluation_reads_counts_for_gymnasiums_own_environments_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = (Path(gymnasium.__file__).parent / "envs/mujoco/assets/inverted_pendulum.xml").read_text()
    flags = {**FLAGS, "settings": {**QUICK["ppo"], "evaluation.env_kwargs.xml_file": "./test.xml"}}
    write("test.xml", model)
    assert list(rlcompare.run("ppo", "InvertedPendulum-v5", **flags)["status"]) == ["finished"]
    write("test.xml", model.replace("-9.81", "-30"))
    assert list(rlcompare.run("ppo", "InvertedPendulum-v5", dry_run=True, **flags)["status"]) == ["due"]


def test_generated_code_too_deep_to_write_out_counts_by_its_bytes():
    first, second = (read_source(f"x = {'1 + ' * 900}{last}".encode()) for last in (1, 2))
    assert first.digest != second.digest


def test_traces_that_rounding_has_parted_tell_nothing():
    assert parting([1, 2, 3], [1, 2.1, 3]) == 1
    assert parting([1, 2, 3], [1, 2.000001, 9]) is None
    assert parting([1, 2], [1, 2, 3]) is None


def test_a_finished_study_does_not_read_a_large_file_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(editions, "_COSTLY_BYTES", 1000)
    monkeypatch.setattr(digests, "_SETTLED_NANOSECONDS", 0)
    write("large.bin", "1" * 1000)
    write("small.py", SMALL.replace("PAY", "len(open('large.bin').read()) * open('reads.log', 'a').write('x')"))
    rlcompare.run("ppo", "small:Small-v0", **FLAGS)
    reads = Path("reads.log").read_text()
    with monkeypatch.context() as patch:
        patch.delattr(digests.hashlib, "file_digest")
        assert list(rlcompare.run("ppo", "small:Small-v0", **FLAGS)["final_return"]) == [1000]
    assert Path("reads.log").read_text() == reads
    write("large.bin", "2" * 1000)
    assert list(rlcompare.run("ppo", "small:Small-v0", dry_run=True, **FLAGS)["status"]) == ["due"]


PLUGIN = """
from dataclasses import replace
import rlcompare as rc, rlcompare_sb3
@rc.hookimpl
def rlcompare_libraries():
    (sb3,) = rlcompare_sb3.rlcompare_libraries()
    ppo = next(each for each in sb3.algorithms if each.name == "ppo")
    return [rc.Library("mine", ("mine",), (replace(ppo, builder="my_agent:build"),))]
"""
AGENT = """
import pkgutil
RATE = float(open("rate.txt").read())
def build(setup):
    import my_helper
    return pkgutil.resolve_name(BUILDER)(setup)
"""


def test_an_edit_to_the_users_own_plugin_trains_again(tmp_path, monkeypatch, capsys):
    def statuses():
        return list(rlcompare.run("ppo", "CartPole-v1", **{**FLAGS, "lib": "mine", "dry_run": True})["status"])

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    install_plugin(tmp_path, "mine", "my_plugin", PLUGIN)
    write("my_agent.py", AGENT.replace("BUILDER", repr(algorithms_of(discover().find("sb3"))["ppo"].builder)))
    files = {"my_helper.py": "FACTOR = 1", "rate.txt": "1"}
    for name, text in files.items():
        write(name, text)
    assert list(rlcompare.run("ppo", "CartPole-v1", **{**FLAGS, "lib": "mine"})["status"]) == ["finished"]
    for name, text in files.items():
        write(name, text + "0")
        assert statuses() == ["due"]
        assert f"{name} changed: training again." in capsys.readouterr().err
        write(name, text)
    write("my_helper.py", "FACTOR = 1  # A comment.")
    assert statuses() == ["finished"]


@pytest.mark.parametrize("where", [settings.SHARED["ppo"], settings._ALWAYS])
def test_a_new_shared_setting_changes_no_id_at_its_default(monkeypatch, where):
    def entry(**values):
        return plan("ppo", "CartPole-v1", values, libraries="sb3").entries[0]

    before, registry = entry(), discover()
    monkeypatch.setattr("harness.discover", lambda: registry)
    monkeypatch.setitem(where, "patience", Setting(3.0, "New."))
    monkeypatch.setitem(algorithms_of(registry.find("sb3"))["ppo"].mapping, "patience", "library_patience")
    assert entry().translation.native["library_patience"] == 3
    assert entry().entry_id == before.entry_id != entry(patience=4).entry_id


def test_runs_whose_default_intervals_differ_by_n_envs_are_ranked_together(tmp_path):
    def run(lib, *n_envs):
        items = [{"algorithm": "ppo", "settings": {**QUICK["ppo"], "n_envs": n}} for n in n_envs]
        study = {"algorithms": items, "env": "CartPole-v1", "steps": 96, "evaluation": {"episodes": 1}}
        runs = rlcompare.run(study, lib=lib, output=tmp_path)
        assert set(read_entries(tmp_path, asked=set(runs["entry_id"]))["entry_id"]) == set(runs["entry_id"])
        return {json.loads(spec)["evaluation"]["every"] for spec in runs["spec"]}

    assert [run("sb3", 1), run("sb3", 1, 8)] == [{4}, {8}]
    comparison = rlcompare.compare(tmp_path)
    assert list(comparison.entries["task_name"]) == ["CartPole-v1"] * 2
    assert len(comparison.comparisons)
