"""Which runs `compare` pools, ranks and aggregates, what it calls them, and how it prints."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from rlcompare import compare, load
from rlcompare.analysis.bootstrap import aggregate
from rlcompare.analysis.curves import mean_curves, seed_curves, training_curves
from rlcompare.analysis.display import interval
from rlcompare.analysis.entries import read_entries
from rlcompare.cli import main
from rlcompare.store import write
from stores import add_entry, add_run

HIGH, LOW = [480, 470, 490, 475, 485], [100, 120, 90, 105, 110]


def printed(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["compare", *map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


@pytest.mark.parametrize(
    ("other", "told"),
    [
        ({"limit": 200}, "max_episode_steps=200"),
        ({"budget": 2000}, "steps=2000"),
        ({"episodes": 5}, "evaluation.episodes=5"),
        ({"protocol": "imported:csv", "task_id": "imported", "entry_id": "imported"}, "imported:csv"),
    ],
)
def test_runs_of_different_tasks_are_shown_apart_and_never_ranked(tmp_path, other, told):
    add_entry(tmp_path, HIGH)
    add_entry(tmp_path, LOW, library="pfrl", **other)
    comparison = compare(tmp_path)
    assert comparison.comparisons.empty
    assert comparison.aggregates.empty
    assert [told in name for name in comparison.entries["task_name"]] == [True, False]
    assert any("ranked" in note for note in comparison.notes)


@pytest.mark.parametrize(
    ("other", "names"),
    [
        ({"library": "pfrl"}, {"sb3", "pfrl"}),
        ({"algorithm": "dqn"}, {"sb3 ppo", "sb3 dqn"}),
        ({"version": "2.0"}, {"sb3 1.0", "sb3 2.0"}),
        ({"mode": "defaults"}, {"sb3", "sb3 defaults"}),
        ({"settings": {"gamma": 0.9}}, {"sb3 (gamma=0.99)", "sb3 (gamma=0.9)"}),
        ({"settings": {"gamma": 0.9}, "label": "short"}, {"sb3", "sb3 [short]"}),
        (
            {"entry_id": "new", "run_id": "new", "versions": '{"sb3": "1.0", "torch": "3"}'},
            {"sb3 (torch=2.13.0)", "sb3 (torch=3)"},
        ),
    ],
)
def test_entries_are_named_by_what_tells_them_apart(tmp_path, other, names):
    add_entry(tmp_path, [1])
    add_entry(tmp_path, [2], **other)
    assert set(compare(tmp_path).entries["name"]) == names


def test_entries_that_nothing_visible_tells_apart_still_get_two_names(tmp_path):
    add_entry(tmp_path, [1], label="same")
    add_entry(tmp_path, [2], label="same", entry_id="another-adapter", run_id="other")
    assert compare(tmp_path).entries["name"].nunique() == 2


def test_a_shared_caveat_is_said_once_with_all_that_it_holds_for(tmp_path):
    for library, env, caveats in (("a", "One", ["Capped."]), ("b", "One", ["Capped."]), ("b", "Two", [])):
        add_entry(tmp_path, [1], library=library, env=env, caveats=[*caveats, "Odd."])
    assert [note for note in compare(tmp_path).notes if "Odd." in note] == ["Every entry: Odd."]
    assert [note for note in compare(tmp_path).notes if "Capped." in note] == ["a; b on One: Capped."]


def test_a_verdict_on_time_comes_with_who_drove_each_library(tmp_path):
    add_entry(tmp_path, HIGH)
    add_entry(tmp_path, HIGH, library="pfrl", seconds=20.0, explanation='{"driver": "A script steps it."}')
    assert "Times of pfrl: A script steps it." in compare(tmp_path).notes
    add_entry(tmp_path, [900] * 5, library="tianshou")
    assert not any("script" in note for note in compare(tmp_path, measures="final_return").notes)


def test_pairs_that_cannot_be_tested_take_one_line_in_place_of_rows(tmp_path, capsys):
    for library, finals in (("sb3", HIGH), ("pfrl", HIGH[::-1]), ("tianshou", LOW), ("new", [300])):
        add_entry(tmp_path, finals, library=library)
    out = printed(capsys, tmp_path, "--pairs")[1]
    rows = [
        line
        for line in out.splitlines()
        if line.startswith(("final return", "late return", "mean return", "train seconds"))
    ]
    assert len(rows) == 4 * 3
    pairs = "new against pfrl, new against sb3 and new against tianshou"
    assert f"Undecided for {pairs}: one seed allows no verdict; it takes at least 4 more." in " ".join(out.split())


def test_a_label_does_not_split_an_entry(tmp_path):
    add_entry(tmp_path, [1], label="monday")
    add_entry(tmp_path, [2], label="tuesday", first_seed=1)
    assert compare(tmp_path).entries[["label", "finished"]].to_numpy().tolist() == [["monday, tuesday", 2]]


def test_copying_run_folders_merges_stores_but_labelled_stores_stay_apart(tmp_path):
    add_entry(tmp_path / "old", HIGH[:2])
    add_entry(tmp_path / "new", HIGH)
    runs = read_entries([tmp_path / "old", tmp_path / "new"], ["before", "after"])
    assert runs["name"].value_counts().to_dict() == {"before: sb3": 2, "after: sb3": 5}
    assert len(seed_curves(runs)) == 7 * 3
    shutil.copytree(tmp_path / "new/runs", tmp_path / "old/runs", dirs_exist_ok=True)
    assert compare(tmp_path / "old").entries["finished"].tolist() == [5]


def test_training_returns_never_pass_as_evaluation_returns(tmp_path):
    for library, finals in (("a", HIGH), ("b", LOW)):
        add_entry(tmp_path, finals, library=library, protocol="imported:sb3", host=None, train_seconds=None)
    for run in load(tmp_path, "run").to_dict("records"):
        write.write_table(Path(run["path"]), "evaluations", run, {})
    comparison = compare(tmp_path)
    assert comparison.measures == ("final_training_return", "mean_training_return")
    assert comparison.entries["final_training_return"].tolist() == [np.mean(HIGH), np.mean(LOW)]
    assert comparison.comparisons["verdict"].tolist() == ["better", "better"]
    assert any("not evaluation returns" in note for note in comparison.notes)


def test_a_mean_curve_has_the_same_finished_seeds_at_every_point(tmp_path):
    add_run(tmp_path, [0, 100], seconds=10)
    add_run(tmp_path, [0, 100], seconds=20, seed=1)
    add_run(tmp_path, [900, 900], seed=2, status="failed")
    runs = read_entries(tmp_path)
    curve = mean_curves(seed_curves(runs), "seconds")
    assert curve[["x", "mean", "seeds"]].to_numpy().tolist() == [[0, 0, 2], [10, 75, 2]]
    assert curve["high"][1] == pytest.approx(stats.t.interval(0.95, 1, 75, 25)[1])
    assert training_curves(runs.iloc[:1], points=1)[["steps", "episodes", "value"]].to_numpy().tolist() == [
        [1000, 2, 50]
    ]


def test_verdicts_that_go_both_ways_stand_beside_the_aggregate(tmp_path, capsys):
    for env, of_a, of_b in (("One-v0", HIGH, LOW), ("Two-v0", LOW, HIGH)):
        add_entry(tmp_path, of_a, library="a", env=env)
        add_entry(tmp_path, of_b, library="b", env=env)
    add_entry(tmp_path, HIGH, library="c", env="Three-v0")
    comparison = compare(tmp_path, measures="final_return")
    assert comparison.comparisons[["env", "verdict"]].to_numpy().tolist() == [["One-v0", "better"], ["Two-v0", "worse"]]
    assert comparison.improvements["value"].tolist() == [0.5]
    best = comparison.scores.query("env == 'One-v0' and name == 'a'")["normalised"]
    assert best.tolist() == pytest.approx([(score - 20) / (np.mean(HIGH) - 20) for score in HIGH])
    assert any("Left out" in note and note.endswith(": c.") for note in comparison.notes)
    _, out, _ = printed(capsys, tmp_path, "--pairs")
    assert all(word in out for word in ("better", "worse", "interquartile mean"))


def test_an_entry_is_not_aggregated_on_a_scale_of_its_own(tmp_path):
    for library, env in (("a", "One-v0"), ("a", "Two-v0"), ("b", "Two-v0")):
        add_entry(tmp_path, HIGH[:2], library=library, env=env)
    assert compare(tmp_path).aggregates.empty


def test_a_narrow_terminal_gets_each_interval_whole(tmp_path, capsys, monkeypatch):
    add_entry(tmp_path, [-1480, -1370, -1480, -1370], library="tianshou")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "[-1,526, -1,324]" in printed(capsys, tmp_path)[1]


def test_failed_seeds_pull_the_aggregates_down(tmp_path):
    for env in ("One-v0", "Two-v0"):
        add_entry(tmp_path, [500, 500, None, None], library="a", env=env)
        add_entry(tmp_path, [500] * 4, library="b", env=env)
    gaps = compare(tmp_path).aggregates.query("measure == 'optimality_gap'")
    assert gaps["value"].tolist() == [0.5, 0]


def test_aggregates_follow_their_definitions():
    a, b = np.random.default_rng(0).normal(0.8, 0.3, (2, 5, 7)).round(1)
    result = aggregate({"a": a, "b": b}, np.array([0.5, 1.0]))
    assert result.iqm["a"][0] == pytest.approx(stats.trim_mean(a, 0.25, axis=None))
    assert result.optimality_gap["a"][0] == pytest.approx(1 - np.minimum(a, 1).mean())
    assert result.profile["a"][0] == pytest.approx([np.mean(a > 0.5), np.mean(a > 1)])
    assert result.improvement["a", "b"][0] == pytest.approx(stats.mannwhitneyu(a, b, axis=1).statistic.mean() / 49)
    resamples = np.take_along_axis(a[None], np.random.default_rng(1).integers(7, size=(5000, 5, 7)), axis=2)
    plain = np.percentile(stats.trim_mean(resamples.reshape(5000, -1), 0.25, axis=1), [2.5, 97.5])
    assert result.iqm["a"][1:] == pytest.approx(plain, abs=0.01)


def test_an_environment_weighs_the_same_however_many_seeds_it_has():
    result = aggregate({"a": [np.zeros(2), np.ones(30)]}, np.array([0.5]))
    assert [result.iqm["a"][0], result.optimality_gap["a"][0], *result.profile["a"][0]] == pytest.approx([0.5] * 3)


def test_an_interval_is_written_with_the_digits_that_tell_its_ends_apart():
    assert interval(499.98, 499.92, 500.04) == "499.980 [499.920, 500.040]"
    assert interval(-1234.5, -1500.2, -968.8) == "-1,234 [-1,500, -969]"


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ((), "[b]50%_|"),
        (("--json",), "[b]50%_|"),
        (("--format", "markdown"), r"\[b\]50%\_\|"),
        (("--format", "latex"), r"{[}b{]}50\%\_\textbar{}"),
    ],
)
def test_every_format_shows_caveats_and_keeps_labels_as_text(tmp_path, capsys, options, label):
    add_entry(tmp_path, HIGH[:2], label="[b]50%_|", caveats=["No update was made."])
    add_entry(tmp_path, LOW[:2], library="pfrl")
    code, out, _ = printed(capsys, tmp_path, "--pairs", *options)
    assert code == 0
    assert out.count("50") >= out.count(label) >= 3
    assert any(label in line and "No update was made." in line for line in out.splitlines())


def test_json_has_the_entries_and_each_pair_once_for_each_measure(tmp_path, capsys):
    add_entry(tmp_path, HIGH)
    add_entry(tmp_path, LOW, library="pfrl")
    result = json.loads(printed(capsys, tmp_path, "--json")[1])
    assert [entry["name"] for entry in result["entries"]] == ["pfrl", "sb3"]
    assert [[row[key] for key in ("env", "measure", "a", "b", "verdict")] for row in result["comparisons"]] == [
        ["CartPole-v1", "final_return", "pfrl", "sb3", "worse"],
        ["CartPole-v1", "late_return", "pfrl", "sb3", "worse"],
        ["CartPole-v1", "mean_return", "pfrl", "sb3", "worse"],
        ["CartPole-v1", "train_seconds", "pfrl", "sb3", "equivalent"],
    ]


def test_a_missing_store_exits_2_and_is_not_created(tmp_path, capsys):
    code, out, err = printed(capsys, tmp_path / "nowhere")
    assert (code, out) == (2, "")
    assert "There are no runs in" in err
    assert not list(tmp_path.iterdir())
