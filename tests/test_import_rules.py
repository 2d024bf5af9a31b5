"""Which imported runs are pooled and ranked, and what importing again does."""

import re
import shutil
from pathlib import Path

import pytest

from logs import HEADER, csv_rows, imported, put, scores
from rlcompare import InputError, RlcompareError, import_results, load
from rlcompare.store import write
from stores import add_run

NAMES = {"algorithm": "dqn", "env": "CartPole-v1"}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def table(tmp_path):
    return lambda *rows, name="in.csv": put(tmp_path / name, HEADER, *rows)


def files_of(store):
    return {file: file.read_bytes() for file in store.rglob("*.parquet")}


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ({"steps": (0, 500, 1000, 1500)}, "--steps"),
        ({"steps": (0, 250, 500, 750, 1000)}, "--eval-every"),
        ({"episodes": 5}, "--eval-episodes"),
    ],
)
def test_another_budget_or_evaluation_is_ranked_only_once_cut_to_match(tmp_path, store, table, other, reason):
    file, notices = table(*csv_rows("a"), *csv_rows("b", **other)), []
    assert imported(file, store, notices)["task_id"].nunique() == 2
    assert reason in notices[-1]
    runs = imported(file, store, steps=1000, eval_every=500, eval_episodes=2, force=True)
    assert (len(runs), runs["task_id"].nunique()) == (4, 1)
    returns = load(store).groupby("library")["episode_return"].agg(list)
    assert returns["a"] == returns["b"]


def test_one_more_interval_is_another_budget_however_small(store, table):
    rows = csv_rows("a", [0], range(0, 1001, 10)) + csv_rows("b", [0], range(0, 1011, 10))
    assert imported(table(*rows), store)["budget"].tolist() == [1000, 1010]


def test_a_tool_that_finishes_its_rollout_is_ranked_and_says_so(store, table):
    runs = imported(table(*csv_rows("a", steps=(1000, 2000)), *csv_rows("b", steps=(1024, 2048))), store)
    assert (runs["task_id"].nunique(), set(runs["budget"])) == (1, {2000})
    assert [len(caveats) for caveats in runs["caveats"]] == [0, 0, 1, 1]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_seeds_that_overshoot_differently_are_pooled_even_if_imported_one_by_one(tmp_path, store, order):
    steps = [(1013, 2090, 3004), (1120, 2001, 3150), (1000, 2033, 3071)]
    for seed in order:
        runs = imported(scores(tmp_path / str(seed), steps[seed]), store, seed=seed, **NAMES)
    assert (runs["entry_id"].nunique(), set(runs["budget"]), set(runs["status"])) == (1, {3000}, {"finished"})


def test_a_seed_that_stopped_early_counts_as_interrupted(store, table):
    rows = csv_rows(seeds=(0, 1)) + csv_rows(seeds=(2, 3), steps=(0, 500)) + csv_rows(seeds=[4], steps=[0])
    runs = imported(table(*rows), store)
    assert runs["status"].tolist() == ["finished"] * 2 + ["interrupted"] * 3
    assert runs["entry_id"].nunique() == 1


def test_the_same_seeds_at_two_budgets_are_two_tasks(store, table):
    imported(table(*csv_rows(), name="long.csv"), store)
    runs = imported(table(*csv_rows(steps=(0, 500)), name="short.csv"), store)
    assert (len(runs), runs["task_id"].nunique(), set(runs["status"])) == (4, 2, {"finished"})


def test_a_missing_point_or_episode_does_not_part_a_seed_from_the_others(store, table):
    rows = csv_rows(seeds=[0], steps=range(0, 1001, 200)) + csv_rows(seeds=[1], steps=(0, 200, 600, 800, 1000))[:-1]
    assert imported(table(*rows), store)["entry_id"].nunique() == 1


def test_kinds_are_never_ranked_with_each_other_or_with_own_runs(tmp_path, store, table):
    add_run(store, [1, 2, 3])
    runs = imported(
        [table(*csv_rows(seeds=[0])), scores(tmp_path / "log", [500, 1000])], store, algorithm="ppo", env="CartPole-v1"
    )
    assert runs["protocol"].nunique() == runs["task_id"].nunique() == 3


def test_what_the_files_do_not_say_is_asked_for_and_what_they_say_is_not_overruled(tmp_path, store):
    with pytest.raises(InputError, match="Give --algorithm and --env"):
        imported(scores(tmp_path / "bare", [100]), store)
    with pytest.raises(InputError, match="its env is 'Hopper-v2', but --env"):
        imported(scores(tmp_path / "named", [100], env="Hopper-v2"), store, **NAMES)


def test_logs_without_seeds_are_as_many_runs_as_there_are_different_logs(tmp_path, store):
    for level in (1, 2):
        scores(tmp_path / "logs" / str(level), [100], level)
    shutil.copytree(tmp_path / "logs/1", tmp_path / "logs/copy")
    runs = imported(tmp_path / "logs", store, **NAMES)
    assert (len(runs), runs["entry_id"].nunique(), (runs["seed"] < 0).all()) == (2, 1, True)
    with pytest.raises(InputError, match="different data for the same run"):
        imported(tmp_path / "logs", tmp_path / "other", seed=0, **NAMES)


def test_importing_again_changes_nothing(store, table):
    imported(table(*csv_rows(), *csv_rows(seeds=[2], steps=(0, 500))), store)
    before = files_of(store)
    again = import_results([table(*csv_rows(), name="copy.csv"), table(*csv_rows(seeds=[2], steps=(0, 500)))], store)
    assert again["action"].tolist() == ["unchanged"] * 3
    assert files_of(store) == before


def test_other_data_for_a_stored_run_needs_force(store, table):
    imported(table(*csv_rows()), store)
    before, changed = files_of(store), table(*csv_rows("new"), *csv_rows(level=9), name="changed.csv")
    with pytest.raises(InputError, match=r"other data for sb3 ppo.*--force"):
        imported(changed, store)
    assert files_of(store) == before
    assert len(imported(changed, store, force=True)) == 4
    assert load(store).query("library == 'sb3'")["episode_return"].min() == 9.5


@pytest.mark.parametrize(("steps", "flags"), [([100, 200], {}), ([100], {"seed": 4}), ([100], {"label": "tuned"})])
def test_a_log_that_grew_or_was_renamed_is_not_a_second_run(tmp_path, store, steps, flags):
    imported(scores(tmp_path / "log", [100]), store, **NAMES)
    file = scores(tmp_path / "log", steps)
    with pytest.raises(InputError, match="--force"):
        imported(file, store, **NAMES, **flags)
    assert imported(file, store, force=True, **NAMES, **flags)["budget"].tolist() == steps[-1:]


def test_nothing_is_written_unless_all_is_well(tmp_path, store, table):
    good = table(*csv_rows())
    with pytest.raises(InputError, match=r"bad\.csv, line 2"):
        import_results([good, table("a,b,c,0,0,x", name="bad.csv")], store)
    with pytest.raises(InputError, match="no file or folder"):
        import_results([good, tmp_path / "absent"], store)
    assert import_results(good, store, dry_run=True)["action"].tolist() == ["added"] * 2
    assert not store.exists()


def test_an_import_that_broke_off_is_completed_by_the_next(store, table, monkeypatch):
    real = write.write_table

    def full_disk(folder, name, keys, columns):
        if name == "episodes" and keys["seed"] == 1:
            raise OSError("No space left on device")
        real(folder, name, keys, columns)

    with monkeypatch.context() as patch:
        patch.setattr(write, "write_table", full_disk)
        with pytest.raises(RlcompareError, match="No space left"):
            imported(table(*csv_rows()), store)
    assert load(store, "run")["status"].tolist() == ["finished", "interrupted"]
    assert imported(table(*csv_rows()), store)["status"].tolist() == ["finished"] * 2


def test_finishing_a_shorter_budget_is_not_finishing_the_one_given(tmp_path, store):
    rows = csv_rows("a", [0]) + csv_rows("b", [0], steps=(0, 500))
    file = put(tmp_path / "in.csv", f"{HEADER},status", *(f"{row},finished" for row in rows))
    assert imported(file, store, steps=1000)["status"].tolist() == ["finished", "interrupted"]


@pytest.mark.parametrize(("steps", "tasks"), [((480, 1040), 1), ((480, 1090), 2), ((480, 910), 2)])
def test_another_entry_joins_a_budget_only_within_a_twentieth(store, table, steps, tasks):
    runs = imported(table(*csv_rows("a", steps=(500, 1000)), *csv_rows("b", steps=steps)), store)
    assert runs["budget"].nunique() == tasks


def test_a_seed_with_a_long_last_episode_stays_in_its_entry(store, table):
    runs = imported(table(*csv_rows(seeds=[0], steps=(510, 1010)), *csv_rows(seeds=[1], steps=(530, 1090))), store)
    assert (runs["entry_id"].nunique(), set(runs["status"])) == (1, {"finished"})


def test_a_short_seed_counts_against_its_entry_in_whatever_order_the_logs_come(tmp_path, store, table):
    files = [table(*csv_rows(seeds=[2], steps=(0, 500)), name="crashed.csv"), table(*csv_rows())]
    for file in files:
        apart = imported(file, store)
    together = imported(files, tmp_path / "other")
    assert apart["status"].tolist() == ["finished", "finished", "interrupted"]
    assert apart.drop(columns="path").astype(str).equals(together.drop(columns="path").astype(str))
    assert load(store).equals(load(tmp_path / "other"))
    assert set(import_results(files, store)["action"]) == {"unchanged"}


def test_a_store_holds_no_path_or_host_of_a_log_and_knows_it_again_when_moved(tmp_path):
    private = {"load": "/home/ann lee/agents/best", "env_map": "C:\\Users\\ann\\map.txt", "hostname": "anns-box"}
    private |= {"eval_data": "/home/ann/held-out.csv", "db": "redis://anns-box:6379/0"}
    project = tmp_path / "ann" / "project"
    scores(project / "logs" / "0", [100], env="/home/ann/builds/maze", **private)
    runs = imported(project / "logs", project / "store", algorithm="dqn")
    stored = runs.drop(columns="path").to_json() + Path(runs["path"][0]).name
    assert not re.search(r"\bann|Users|home", stored)
    assert "best" in runs["spec"][0]

    moved = project.rename(tmp_path / "elsewhere")
    copy = shutil.copytree(moved / "logs", tmp_path / "copy")
    assert import_results(copy, moved / "store", algorithm="dqn")["action"].tolist() == ["unchanged"]
    scores(moved / "logs" / "0", [100, 200])
    assert imported(moved / "logs", moved / "store", algorithm="dqn", force=True)["budget"].tolist() == [200]
