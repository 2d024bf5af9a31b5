"""A hang, a full disk or a damaged file costs the run concerned, and no other."""

import errno
import shutil
from pathlib import Path

import pytest

import rlcompare
from harness import QUICK, outcome, plan, toy
from rlcompare import DamageWarning, InputError
from rlcompare.runner.controls import Controls
from rlcompare.store import write
from rlcompare.store.schema import FORMAT_VERSION, SCHEMAS
from stores import add_entry

BRIEF = {"lib": "sb3", "steps": 64, "eval_every": 32, "eval_episodes": 2, "settings": QUICK["ppo"], "progress": False}


def test_a_hang_a_kill_and_a_full_disk_each_cost_one_run_and_are_named(tmp_path):
    envs = [toy("Faulty", fault=fault, after=50) for fault in ("hang", "kill", "disk")] + [toy("Noisy")]
    runs = rlcompare.run("ppo", envs, output=tmp_path, hang_time=3, **BRIEF)
    assert sorted(runs["status"]) == ["failed"] * 3 + ["finished"]
    for words in ("hung for longer than --hang-time, 3 s", "as happens when memory runs out", f"Errno {errno.EFBIG}"):
        assert runs["error"].str.contains(words, regex=False).sum() == 1
    (hung,) = runs.loc[runs["error"].str.contains("hung", na=False), "path"]
    assert "toys.py" in Path(hung, "log.txt").read_text()


def test_a_damaged_run_is_named_and_then_trained_again(tmp_path):
    runs = rlcompare.run("ppo", toy("Noisy"), seeds=4, output=tmp_path, **BRIEF)
    before = outcome(tmp_path)
    cut, flipped = Path(runs["path"][0], "run.parquet"), Path(runs["path"][1], "evaluations.parquet")
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(flipped.read_bytes().replace(runs["run_id"][1].encode(), b"0" * 16, 1))
    with pytest.warns(DamageWarning) as caught:
        rows = rlcompare.load(tmp_path)
    assert [str(each.message).partition(" is damaged")[0] for each in caught] == [str(cut), str(flipped)]
    assert set(zip(rows["seed"], rows["status"], strict=True)) == {(0, "failed"), (2, "finished"), (3, "finished")}
    flipped.write_bytes(b"")
    with pytest.warns(DamageWarning):
        comparison = rlcompare.compare(tmp_path)
    assert comparison.scores["lost"][0]
    assert any("2 of 4 seeds failed (It is damaged" in note for note in comparison.notes)
    Path(runs["path"][3], "policy.npz").write_bytes(b"")
    again = rlcompare.run("ppo", toy("Noisy"), seeds=4, output=tmp_path, **BRIEF)
    assert (again["started"] == runs["started"]).tolist() == [False, False, True, False]
    assert outcome(tmp_path) == before


def test_seeds_that_were_stopped_for_doing_well_do_not_leave_the_rest_to_be_judged(tmp_path):
    add_entry(tmp_path, [100, 101, 102, 99] + [500] * 6, library="good")
    add_entry(tmp_path, [200 + seed for seed in range(10)], library="poor")
    for path in rlcompare.load(tmp_path, "run").query("library == 'good' and seed > 3")["path"]:
        write.amend(Path(path), status="interrupted", error="It was stopped by a callback.")
    pairs = rlcompare.compare(tmp_path).comparisons
    assert set(zip(pairs["verdict"], pairs["reason"], strict=True)) == {
        ("undecided", "seeds of good were stopped early")
    }


def test_a_plan_past_the_limit_is_refused_before_any_environment_is_tried():
    with pytest.raises(InputError, match="300,000 runs, and a plan holds at most 200,000"):
        plan("ppo", "NoSuchEnv-v0", libraries="sb3,pfrl,tianshou", seeds=100_000)


@pytest.mark.parametrize(
    ("text", "seconds"), [(90, 90), ("1e3", 1000), ("1h 30m", 5400), ("2D", 172800), ("1:02:03", 3723)]
)
def test_lengths_of_time_are_read_as_people_write_them(text, seconds):
    assert Controls.parse(max_time=text).max_time == seconds


@pytest.mark.parametrize("text", ["0", "-5m", "1:30", "soon", "5ms", "1,5h"])
def test_an_unclear_length_of_time_is_refused(text):
    with pytest.raises(InputError, match="--max-time must be a length of time"):
        Controls.parse(max_time=text)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_each_format_opens_whole(tmp_path, version):
    """The fixtures are never written again: a change that fails here needs a migration."""
    store = shutil.copytree(Path(__file__).parent / "fixtures" / f"format-{version}", tmp_path / "store")
    tables = {name: rlcompare.load(store, name) for name in SCHEMAS}
    runs = tables["run"]
    assert sorted(zip(runs["library"], runs["status"], strict=True)) == [
        ("pfrl", "finished"),
        ("sb3", "finished"),
        ("sb3", "interrupted"),
        ("tianshou", "finished"),
    ]
    assert all(set(table["run_id"]) == set(runs["run_id"]) for table in tables.values())
    assert len(tables["evaluations"]) == (3 * 3 + 2) * 2
    assert len(rlcompare.compare(store).entries) == 3
    rlcompare.report(store, output=tmp_path / "report.html")
    for path in runs["path"]:
        assert rlcompare.load_policy(path)([0.0, 0.0, 0.1, 0.0]) in (0, 1)
