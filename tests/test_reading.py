"""Reading a store, also while it changes."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

from rlcompare import DamageWarning, InputError, load
from rlcompare.store import read, write
from rlcompare.store.layout import Slot
from stores import add_entry, add_run


def finish(slot):
    write.amend(slot.unfinished, status="finished")
    write.publish(slot)


def test_rows_belong_to_their_runs_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(read, "_BATCH", 2)
    for seed in range(5):
        add_run(tmp_path, [seed] * (seed + 2), seed=seed, episodes=1)
    runs = read.read_runs(tmp_path).iloc[::-1]
    rows = read.read_rows(runs, "evaluations", ["episode_return", "run"])
    assert rows["episode_return"].tolist() == runs["seed"][rows["run"]].tolist()
    assert len(rows) == len(load(tmp_path)) == 20


def test_a_run_that_finishes_while_it_is_read_is_found_at_its_new_place(tmp_path):
    slot = Slot.of(tmp_path, add_run(tmp_path, [7, 8], status="running"))
    runs = read.read_runs(tmp_path)
    finish(slot)
    assert set(read.read_rows(runs, "evaluations")["episode_return"]) == {7}
    assert read.read_folders([slot.unfinished])[["status", "path"]].to_numpy().tolist() == [
        ["finished", str(slot.finished)]
    ]


def test_a_result_that_is_being_replaced_is_still_read(tmp_path):
    slot = Slot.of(tmp_path, add_run(tmp_path, [7, 8]))
    runs = read.read_runs(tmp_path)
    slot.finished.rename(slot.unfinished)  # As between the two renames of `publish`.
    assert set(read.read_rows(runs, "evaluations")["episode_return"]) == {7, 8}


def test_a_result_is_found_though_it_moves_and_a_further_attempt_begins_after_the_listing(tmp_path, monkeypatch):
    """A forced command does both at once, if the last worker died just before it could move its result."""
    slot = Slot.of(tmp_path, add_run(tmp_path, [7, 8], status="running"))
    write.amend(slot.unfinished, status="finished")
    read_folders = read.read_folders

    def overtaken(folders):
        if not slot.finished.exists():
            write.recover(slot)
            add_run(tmp_path, [7], status="running")
        return read_folders(folders)

    monkeypatch.setattr(read, "read_folders", overtaken)
    assert load(tmp_path, "run")["status"].tolist() == ["finished"]


def test_a_run_is_running_only_while_a_process_holds_it(tmp_path):
    slot = Slot.of(tmp_path, add_run(tmp_path, [7, 8], status="running"))
    with slot.lock():
        assert load(tmp_path, "run")["status"].tolist() == ["running"]
    assert load(tmp_path, "run")["status"].tolist() == ["interrupted"]


def test_a_finished_result_hides_a_further_attempt_and_stray_files_are_passed_over(tmp_path):
    add_run(tmp_path, [7, 8])
    add_run(tmp_path, [7, 8], status="failed")
    (tmp_path / "runs/notes.txt").touch()
    (tmp_path / "unfinished/just-begun").mkdir()
    assert load(tmp_path, "run")["status"].tolist() == ["finished"]


def test_a_column_that_an_older_file_lacks_is_null(tmp_path):
    add_entry(tmp_path, [1, 2])
    file = Path(load(tmp_path, "run")["path"][0]) / "run.parquet"
    pq.write_table(pq.read_table(file).drop_columns("mode"), file)
    assert load(tmp_path, "run")["mode"].isna().tolist() == [True, False]


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:100])])
def test_a_missing_or_broken_file_is_named_and_costs_that_run_alone(tmp_path, damage):
    add_entry(tmp_path, [1, 2])
    folder = Path(load(tmp_path, "run")["path"][1])
    damage(folder / "evaluations.parquet")
    with pytest.warns(DamageWarning, match=folder.name):
        assert set(load(tmp_path)["seed"]) == {0}


def test_a_store_of_a_newer_format_is_refused(tmp_path):
    add_entry(tmp_path, [1])
    file = Path(load(tmp_path, "run")["path"][0]) / "run.parquet"
    pq.read_table(file).to_pandas().assign(format_version=99).to_parquet(file)
    with pytest.raises(InputError, match="upgrade"):
        load(tmp_path)
