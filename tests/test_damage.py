"""A run whose files are damaged counts as a failed seed until it is repaired."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import rlcompare
from logs import HEADER, csv_rows, imported, monitor, put, scores
from rlcompare import DamageWarning
from rlcompare.store import write
from rlcompare.store.layout import Slot
from stores import add_entry

pytestmark = pytest.mark.filterwarnings("ignore::rlcompare.DamageWarning")

PLACE = ["run_id", "library", "algorithm", "env", "seed", "entry_id", "task_id", "protocol", "budget"]


def truncate(file):
    file.write_bytes(file.read_bytes()[:100])


def rename_a_column(file):
    file.write_bytes(file.read_bytes().replace(b"status", b"statuz"))


def empty_the_folder(file):
    for each in file.parent.iterdir():
        each.unlink()


@pytest.fixture
def released(tmp_path):
    """A store as the first release wrote it."""
    return Path(shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", tmp_path / "store"))


@pytest.mark.parametrize("harm", [truncate, Path.unlink, rename_a_column, empty_the_folder])
def test_a_collapsed_seed_with_a_damaged_row_does_not_make_a_winner(tmp_path, harm):
    add_entry(tmp_path, [10, 480, 490, 500, 495], library="good", env="ns/Cart Pole-v1")
    add_entry(tmp_path, [300, 310, 305, 295, 290], library="poor", env="ns/Cart Pole-v1")
    before = rlcompare.load(tmp_path, "run")
    harm(Path(before["path"][0], "run.parquet"))
    with pytest.warns(DamageWarning, match="counts as a failed seed"):
        after = rlcompare.load(tmp_path, "run")
    pd.testing.assert_frame_equal(after[PLACE], before[PLACE])
    assert after["status"].tolist() == ["failed"] + ["finished"] * 9
    assert json.loads(after["spec"][0]) == json.loads(before["spec"][0])
    verdicts = rlcompare.compare(tmp_path).comparisons.query("measure == 'final_return'")["verdict"]
    assert verdicts.tolist() == ["undecided"]


@pytest.mark.parametrize("pattern", ["runs/sb3*", "unfinished/sb3*", "runs/pfrl*", "*/*_seed*"])
def test_every_reader_shows_a_damaged_run_of_a_released_store_as_failed(released, tmp_path, pattern):
    before = rlcompare.load(released, "run").set_index("run_id")
    for folder in (folders := list(released.glob(pattern))):
        truncate(folder / "run.parquet")
    harmed = before.index[before["path"].isin(map(str, folders))]
    after = rlcompare.status(released).set_index("run_id")
    assert set(after.index) == set(before.index)
    assert set(after.loc[harmed, "status"]) == {"failed"}
    assert set(after.loc[harmed, "error"]) == {
        "It is damaged: its run.parquet cannot be read. The same `rlcompare run` trains it again."
    }
    if len(harmed) < len(before):
        assert rlcompare.load(released, "run").set_index("run_id")["task_id"].to_dict() == before["task_id"].to_dict()
    assert any("It is damaged" in note for note in rlcompare.compare(released).notes)
    rlcompare.export(released, tmp_path / "all.csv", notify=print)
    assert set(pd.read_csv(tmp_path / "all.csv").set_index("run_id").loc[harmed, "status"]) == {"failed"}
    rlcompare.report(released, tmp_path / "report.html")
    assert "It is damaged" in (tmp_path / "report.html").read_text()


def test_an_attempt_that_was_broken_off_does_not_hide_the_damage_but_a_live_one_does(tmp_path):
    row = add_entry(tmp_path, [10, 20])[0]
    slot = Slot.of(tmp_path, row)
    truncate(slot.finished / "run.parquet")
    with slot.lock():
        write.begin(slot, {**row, "status": "running"})
        assert rlcompare.load(tmp_path, "run")["status"].tolist() == ["running", "finished"]
    assert rlcompare.load(tmp_path, "run")["status"].tolist() == ["failed", "finished"]


def test_status_shows_a_run_that_lost_its_evaluations_as_failed_and_not_one_that_had_none(tmp_path):
    files = [monitor(tmp_path / f"seed{seed}" / "monitor.csv", [50, 50 + seed]) for seed in (0, 1)]
    truncate(Path(imported(files, tmp_path / "store", algorithm="ppo")["path"][0], "evaluations.parquet"))
    runs = rlcompare.status(tmp_path / "store")
    assert runs["status"].tolist() == ["failed", "finished"]
    assert runs["error"][0] == "It is damaged: its evaluations.parquet cannot be read. Import its log again."


def test_a_folder_that_never_held_a_run_is_no_failed_seed(tmp_path):
    row = add_entry(tmp_path, [10])[0]
    Slot.of(tmp_path, {**row, "seed": 1, "run_id": "0" * 16}).unfinished.mkdir()
    put(tmp_path / "runs" / "notes" / "todo.txt", "more seeds")
    assert rlcompare.load(tmp_path, "run")["status"].tolist() == ["finished"]


@pytest.mark.parametrize("lost", ["policy.npz", "best.npz"])
def test_a_run_that_has_lost_a_policy_is_not_whole(released, lost):
    (folder,) = released.glob("runs/sb3*")
    assert write.is_whole(folder)
    (folder / lost).unlink()
    assert not write.is_whole(folder)


@pytest.mark.parametrize("table", ["run", "evaluations", "metrics"])
@pytest.mark.parametrize("harmed", [[0], [2], [0, 1, 2], [3, 4]])
def test_importing_again_repairs_a_damaged_run(tmp_path, table, harmed):
    files = [put(tmp_path / "a.csv", HEADER, *csv_rows(library="z"))]
    for seed, steps in enumerate([(510, 1020), (505, 1001), (503,)]):
        files.append(scores(tmp_path / str(seed), steps, env="CartPole-v1", algorithm="dqn", seed=seed))
    store = tmp_path / "store"
    before, rows = imported(files, store), rlcompare.load(store)
    for path in before["path"][harmed]:
        truncate(Path(path, f"{table}.parquet"))
    if table == "run":
        runs = rlcompare.load(store, "run").set_index("run_id").loc[before["run_id"][harmed]]
        assert runs["error"].str.endswith("Import its log again.").all()
    actions = rlcompare.import_results(files, store, notify=print).set_index("run_id")["action"]
    assert set(actions.index[actions == "repaired"]) == set(before["run_id"][harmed])
    pd.testing.assert_frame_equal(rlcompare.load(store, "run"), before)
    pd.testing.assert_frame_equal(rlcompare.load(store), rows)
