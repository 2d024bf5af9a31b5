"""Exports hold the store's numbers, keep text as text, and destroy nothing."""

import csv
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import rlcompare
from logs import imported, monitor, put
from rlcompare import InputError, load
from rlcompare.cli import main
from stores import add_run


def export(*arguments, **options):
    return rlcompare.export(*arguments, notify=lambda _: None, **options)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    for seed in (0, 1):
        add_run(store, [0.1, -1 / 3, 200 + seed], seed=seed, label=f"day {seed}")
    add_run(store, [0.1, 5, 7], seed=2, status="failed")
    add_run(store, [0.1, 5, 9], settings={"gamma": 0.9})
    add_run(store, [0.1, 5, 11], library="pfrl", limit=200)
    return store


def grouping(store):
    """The final returns and statuses of each entry of each task."""
    runs = load(store).groupby(["run_id", "entry_id", "status"])["episode_return"].agg(tuple).reset_index()
    runs = runs.merge(load(store, "run")[["run_id", "task_id"]])
    return sorted(
        sorted(
            sorted(zip(entry["status"], entry["episode_return"], strict=True)) for _, entry in task.groupby("entry_id")
        )
        for _, task in runs.groupby("task_id")
    )


def test_an_exported_csv_imports_again_with_the_same_scores_entries_and_failures(store, tmp_path):
    export(store, tmp_path / "out.csv")
    runs = imported(tmp_path / "out.csv", tmp_path / "again")
    assert grouping(tmp_path / "again") == grouping(store)
    assert set(runs["protocol"]) == {"imported:csv"}


def test_a_run_that_failed_before_any_evaluation_is_still_counted(tmp_path):
    add_run(tmp_path / "store", [1, 2])
    add_run(tmp_path / "store", [1, 2], seed=1, status="failed")
    next((tmp_path / "store/unfinished").glob("*/evaluations.parquet")).unlink()
    export(tmp_path / "store", tmp_path / "out.csv")
    runs = imported(tmp_path / "out.csv", tmp_path / "again")
    assert (runs["status"].tolist(), runs["entry_id"].nunique()) == (["finished", "failed"], 1)


def test_exported_training_returns_do_not_import_as_evaluations(store, tmp_path):
    export(store, tmp_path / "out.csv", table="episodes")
    assert len(pd.read_csv(tmp_path / "out.csv")) == len(load(store, "episodes"))
    with pytest.raises(InputError, match="training returns"):
        imported(tmp_path / "out.csv", tmp_path / "again")


LABELS = ["=1+1", "+1", "-1+1", "@SUM(1)", "a;=1+1", "a\n=1", "'=1", 'x;"=1', 'say "hi", 100%', "it's"]


def test_no_text_in_a_csv_is_a_formula_and_all_comes_back(tmp_path):
    for seed, label in enumerate(LABELS):
        add_run(tmp_path / "store", [-1, -2], seed=seed, label=label, env="=E", episodes=1)
    for table in ("run", "evaluations"):
        export(tmp_path / "store", tmp_path / f"{table}.csv", table=table)
        for delimiter in ",;":
            with (tmp_path / f"{table}.csv").open(newline="") as file:
                cells = {cell for row in csv.reader(file, delimiter=delimiter) for cell in row}
            assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} <= {"-1", "-2"}
    runs = imported(tmp_path / "evaluations.csv", tmp_path / "again")
    assert (runs["label"].tolist(), set(runs["env"])) == (LABELS, {"=E"})


def test_sqlite_holds_all_four_tables_and_marks_unfinished_runs(store, tmp_path):
    export(store, tmp_path / "out.db")
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        for table in ("run", "evaluations", "episodes", "metrics"):
            rows, stored = pd.read_sql(f"SELECT * FROM {table}", database), load(store, table)
            shared = [name for name in ("seed", "status", "step", "episode_return", "value", "spec") if name in rows]
            pd.testing.assert_frame_equal(rows[shared], stored[shared])
        types = database.execute("SELECT DISTINCT typeof(step), typeof(terminated) FROM evaluations").fetchall()
        assert types == [("integer", "integer")]


def test_scores_txt_has_pfrls_columns_and_statistics(tmp_path):
    put(tmp_path / "in.csv", "step,episode_return", "10,1", "10,2", "10,6")
    imported(tmp_path / "in.csv", tmp_path / "store", library="a", algorithm="b", env="c", seed=0)
    export(tmp_path / "store", tmp_path / "scores.txt")
    [row] = pd.read_csv(tmp_path / "scores.txt", sep="\t").to_dict("records")
    expected = {"steps": 10, "episodes": np.nan, "elapsed": np.nan, "mean": 3, "median": 2, "stdev": 7**0.5}
    assert row == pytest.approx({**expected, "max": 6, "min": 1}, nan_ok=True)


def test_a_folder_of_scores_has_the_finished_runs_and_imports_again(store, tmp_path):
    with pytest.raises(InputError, match=r"holds one run.*--format scores"):
        export(store, tmp_path / "scores.txt")
    with pytest.warns(UserWarning, match="1 of 5 runs did not finish, and were left out"):
        rlcompare.export(store, tmp_path / "out", format="scores")
    runs = imported(tmp_path / "out", tmp_path / "again")
    assert (len(runs), runs["entry_id"].nunique(), runs["task_id"].nunique()) == (4, 3, 2)
    assert set(runs["library_version"]) == set(load(store, "run")["library_version"])
    assert sorted(load(tmp_path / "again").query("step == 1000")["episode_return"]) == [9, 11, 200, 201]


def test_tensorboard_reads_the_curves(store, tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    for _ in range(2):
        export(store, tmp_path, format="tensorboard", seed=1)
    [folder] = tmp_path.glob("day-1_sb3_*")
    events = reader.EventAccumulator(str(folder)).Reload()
    points = [(event.step, event.value, event.wall_time) for event in events.Scalars("evaluation/episode_return")]
    assert np.allclose(points, [(0, 0.1, 0), (500, -1 / 3, 5), (1000, 201, 10)])
    assert "training/episode_return" in events.Tags()["scalars"]
    assert events.Scalars("library/loss")[-1].wall_time == 10


def test_without_tensorboard_the_install_command_is_named(store, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorboard.summary.writer.record_writer", None)
    with pytest.raises(SystemExit) as stop:
        main(["export", str(store), "-o", str(tmp_path / "out"), "--format", "tensorboard"])
    assert stop.value.code == 2
    assert "pip install tensorboard" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.csv", "out.sqlite", "scores.txt"])
def test_only_an_earlier_export_is_replaced_unasked(store, tmp_path, name):
    file = put(tmp_path / name, "a week of work")
    with pytest.raises(InputError, match="--force"):
        export(store, file, library="pfrl")
    assert file.read_text() == "a week of work\n"
    export(store, file, library="pfrl", force=True)
    assert len(export(store, file, library="pfrl")) == 1
    assert list(tmp_path.iterdir()) == [file]


def test_a_database_with_the_users_own_table_is_no_longer_an_export(store, tmp_path):
    export(store, tmp_path / "out.db")
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        database.execute("CREATE TABLE notes (text)")
    with pytest.raises(InputError, match="--force"):
        export(store, tmp_path / "out.db")


def test_exporting_to_a_folder_again_removes_only_its_own_stale_files(store, tmp_path):
    export(store, tmp_path, format="scores")
    theirs = put(tmp_path / "mine/scores.txt", "kept")
    export(store, tmp_path, format="scores", library="pfrl")
    assert len(list(tmp_path.glob("*/scores.txt"))) == 2
    assert theirs.read_text() == "kept\n"
    next(tmp_path.glob(".rlcompare*")).unlink()
    with pytest.raises(InputError, match="not an earlier export"):
        export(store, tmp_path, format="scores")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.xlsx", {}, "does not tell the format"),
        ("out", {"format": "tensorbord"}, "Did you mean 'tensorboard'"),
        ("out.csv", {"format": "sqlite"}, "says csv"),
        ("out.csv", {"table": "episode"}, "Did you mean 'episodes'"),
        ("out.csv", {"env": "CartPole-v0"}, "Did you mean 'CartPole-v1'"),
        ("out", {"format": "scores", "seed": 2}, "None of these runs has finished"),
    ],
)
def test_a_bad_request_writes_nothing(store, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        export(store, tmp_path / "new" / name, **options)
    assert not list(tmp_path.iterdir())


def test_training_returns_are_not_exported_as_evaluations(tmp_path):
    imported(monitor(tmp_path / "monitor.csv", [10, 20]), tmp_path / "store", algorithm="ppo")
    with pytest.warns(UserWarning, match="--table episodes"):
        rlcompare.export(tmp_path / "store", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["episode_return"].isna().tolist() == [True]


@pytest.mark.parametrize(("name", "format"), [("out.csv", "csv"), ("out", "scores")])
def test_a_run_with_only_training_returns_does_not_come_back_as_a_failure(tmp_path, name, format):
    add_run(tmp_path / "store", [1, 2])
    imported(monitor(tmp_path / "monitor.csv", [10, 20]), tmp_path / "store", algorithm="a2c")
    export(tmp_path / "store", tmp_path / name, format=format)
    assert imported(tmp_path / name, tmp_path / "again")["algorithm"].tolist() == ["ppo"]
