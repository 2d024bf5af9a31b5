"""The questions that a store raises, and what `compare` answers."""

import json
import shlex

import numpy as np
import pytest

import rlcompare
from rlcompare import InputError, compare
from rlcompare.analysis.comparison import compare_runs
from rlcompare.analysis.entries import read_entries
from rlcompare.cli import main
from stores import add_entry, add_run

HIGH, MIDDLE, LOW = [480, 470, 490, 475, 485], [310, 290, 305, 280, 300], [100, 120, 90, 105, 110]
NOISY = [380, 500, 440, 490, 400]
KEYS = ["env", "algorithm", "measure", "winner", "best", "behind", "recommended", "reason", "bound", "next"]


def filled(store, options=None, **finals):
    for library, scores in finals.items():
        add_entry(store, scores, library=library, **(options or {}))
    return store


def only(store, **options):
    (row,) = compare(store, **options).answers.itertuples()
    return row


def text(row):
    return " ".join(row.sentences)


def printed(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert stop.value.code == 0
    return capsys.readouterr().out


def test_five_seeds_name_a_winner_among_any_number_of_entries(tmp_path, capsys):
    filled(tmp_path, a=MIDDLE, b=HIGH, c=LOW, d=LOW[::-1], e=MIDDLE[::-1], f=LOW)
    (row,) = json.loads(printed(capsys, "compare", tmp_path, "--json"))["answers"]
    expected = ["CartPole-v1", "ppo", "late_return", "b", ["b"], list("acdef"), "b", "return", 0, None]
    assert [row[key] for key in KEYS] == expected
    assert row["collapses"] == 0
    assert row["collapse_bound"] == pytest.approx(1 - 0.05 ** (1 / 5))


def test_four_seeds_name_no_winner_but_an_entry_and_the_way_on(tmp_path):
    row = only(filled(tmp_path, {"seconds": 120.0}, a=LOW[:4], b=HIGH[:4]))
    assert (row.winner, row.best, row.recommended, row.reason) == (None, ["a", "b"], "b", "leads")
    assert shlex.split(row.next) == f"rlcompare run ppo CartPole-v1 --stored --until-decided -o {tmp_path}".split()
    assert (row.next_seeds, row.next_minutes) == (5, 2)  # Two runs of two minutes, two at a time.
    assert "about 2 minutes" in text(row)


def test_one_seed_is_called_one_seed(tmp_path):
    row = only(filled(tmp_path, a=[100], b=[500]))
    assert (row.recommended, row.reason, row.bound) == ("b", "leads", 480)
    assert "one seed" in text(row)


def test_a_higher_mean_alone_wins_nothing_and_a_plain_loser_is_behind(tmp_path):
    row = only(filled(tmp_path, a=HIGH, b=NOISY, c=LOW))
    assert (row.winner, row.best, row.behind, row.recommended) == (None, ["a", "b"], ["c"], "a")
    assert 0 < row.bound < 100


def test_five_seeds_put_behind_the_half_of_the_entries_that_the_others_sweep(tmp_path):
    row = only(filled(tmp_path, a=HIGH, b=HIGH[::-1], c=HIGH, x=LOW, y=LOW[::-1], z=LOW))
    assert (row.winner, row.behind) == (None, ["x", "y", "z"])


def test_each_algorithm_has_its_question_and_the_task_has_one_more(tmp_path):
    filled(tmp_path, sb3=[340, 310, 325, 312, 333], pfrl=[300, 301, 299, 302, 298], tianshou=NOISY[:2] + LOW[:3])
    before = compare(tmp_path)
    filled(tmp_path, {"algorithm": "dqn", "start": -50}, sb3=[900] * 5, pfrl=LOW, tianshou=MIDDLE)
    after = compare(tmp_path)
    assert after.answers["algorithm"].tolist() == ["dqn", "ppo", None]
    assert after.answers["winner"].tolist() == ["sb3 dqn", None, "sb3 dqn"]
    same = after.answers.iloc[[1]].to_json(orient="records").replace(' ppo"', '"')
    assert same == before.answers.to_json(orient="records")
    pairs = after.comparisons.query("a.str.endswith('ppo') and b.str.endswith('ppo')")
    columns = ["measure", "verdict", "low", "margin", "pairs"]
    assert pairs[columns].reset_index(drop=True).equals(before.comparisons[columns])
    assert not after.comparisons.duplicated(["measure", "a", "b"]).any()
    assert len(after.comparisons) == 15 * len(after.measures)


def test_with_no_gap_in_return_the_faster_is_taken(tmp_path):
    add_entry(tmp_path, HIGH, library="slow", seconds=16.0)
    add_entry(tmp_path, [score - 3 for score in HIGH[::-1]], library="fast", seconds=10.0)
    row = only(tmp_path)
    assert (row.winner, row.recommended, row.reason, row.next) == (None, "fast", "time", None)
    assert 3 <= row.bound < row.margin
    assert text(row).startswith(f"no gap in return shown (taking fast costs at most {row.bound:.0f} of 490). Take fast")
    assert "1.6 times as fast" in text(row)


def test_learning_sooner_comes_before_time(tmp_path):
    for seed in range(5):
        add_run(tmp_path, [20, 400 + seed, 500], library="soon", seed=seed, seconds=20.0)
        add_run(tmp_path, [20, 100 + seed, 500], library="fast", seed=seed, seconds=10.0)
    row = only(tmp_path)
    assert (row.recommended, row.reason, row.bound, row.next) == ("soon", "learns_sooner", 0, None)


def test_speed_is_no_reason_to_take_an_entry_that_collapses(tmp_path):
    add_entry(tmp_path, [500] * 6, library="steady", seconds=20.0)
    add_entry(tmp_path, [500] * 5 + [20], library="fast", seconds=10.0)
    assert only(tmp_path).recommended == "steady"


def test_times_under_different_loads_are_no_reason(tmp_path):
    add_entry(tmp_path, HIGH, library="a", seconds=20.0)
    add_entry(tmp_path, [score - 1 for score in HIGH[::-1]], library="b", seconds=10.0, jobs=1)
    assert (only(tmp_path).recommended, only(tmp_path).reason) == ("a", "leads")


def test_a_usual_winner_with_the_lower_mean_comes_with_a_warning(tmp_path):
    row = only(filled(tmp_path, risky=[500] * 17 + [20] * 3, steady=np.linspace(470, 480, 20)))
    assert (row.winner, row.recommended, row.higher_mean, row.collapses) == ("risky", "risky", ["steady"], 3)
    assert row.bound == pytest.approx(475 - 428)
    assert "lower mean than steady" in text(row)
    assert "3 of its 20 runs collapsed; up to 34% could." in text(row)


def test_no_more_seeds_are_advised_than_anyone_would_run(tmp_path):
    wild = np.resize([30, 500], 10)
    comparison = compare(filled(tmp_path, a=wild, b=wild[::-1] - 1))
    (row,) = comparison.answers.itertuples()
    assert row.next is None
    assert row.bound <= 480
    assert "not worth" in text(row)
    assert not (comparison.comparisons["more_seeds"] > 20).any()
    assert comparison.comparisons[["low", "high"]].abs().max(axis=None) <= 480


def test_failed_entries_are_behind_and_with_none_finished_nothing_is_recommended(tmp_path):
    row = only(filled(tmp_path, a=[None] * 5))
    assert (row.recommended, row.reason, row.next) == (None, None, None)
    row = only(filled(tmp_path, b=LOW))
    assert (row.winner, row.recommended, row.behind) == (None, "b", ["a"])
    assert only(filled(tmp_path, c=HIGH)).winner == "c"


def test_a_rivals_failures_make_no_winner(tmp_path):
    assert only(filled(tmp_path, a=HIGH, b=[495, None, None, None, None])).winner is None


def test_the_late_return_is_the_mean_over_the_last_tenth_on_any_grid(tmp_path):
    add_run(tmp_path, [0] * 17 + [900, 100, 200, 600], library="a")
    add_run(tmp_path, [0] * 8 + [700], library="b")
    entries = compare(tmp_path).entries
    assert entries[["late_return", "final_return"]].to_numpy().tolist() == [[300, 600], [700, 700]]


def test_the_first_measure_asked_for_is_the_one_ranked(tmp_path):
    add_entry(tmp_path, HIGH, library="good", seconds=20.0)
    add_entry(tmp_path, LOW, library="fast", seconds=10.0)
    row = only(tmp_path, measures="train_seconds,final_return")
    assert (row.measure, row.winner, row.reason) == ("train_seconds", "fast", "time")


def test_against_asks_only_which_entries_beat_the_reference(tmp_path):
    filled(tmp_path, base=MIDDLE * 2, x=HIGH * 2, y=HIGH[::-1] * 2, z=LOW * 2)
    comparison = compare(tmp_path, against="base")
    (row,) = comparison.answers.itertuples()
    assert (row.against, row.beat_it, row.behind, row.winner) == ("base", ["x", "y"], ["base", "z"], None)
    assert (row.recommended in "xy", row.reason) == (True, "return")
    assert text(row).startswith("x and y usually beat base in return, and base usually beats z")
    assert set(comparison.comparisons["a"]) == {"base"}
    assert set(comparison.comparisons["pairs"]) == {3}
    with pytest.raises(InputError, match="Did you mean 'base'"):
        compare(tmp_path, against="bse")


def test_against_a_library_is_against_its_entry_of_each_algorithm(tmp_path):
    for algorithm in ("ppo", "dqn"):
        filled(tmp_path, {"algorithm": algorithm}, sb3=LOW, pfrl=HIGH)
    assert compare(tmp_path, against="sb3").answers["beat_it"].tolist() == [["pfrl dqn"], ["pfrl ppo"]]
    assert only(tmp_path, against="sb3 ppo").algorithm is None


def suite(store, envs, gap=15, **options):
    """On each task `a` wins 8 of the 9 pairs of runs, on a scale of its own."""
    for scale, env in enumerate(envs, 1):
        scores = scale * np.array([100, 110, 120])
        filled(store, {"env": env, **options}, a=scores + scale * gap, b=scores[::-1])
    return store


def test_many_tasks_with_few_seeds_have_a_winner_across_them(tmp_path):
    answers = compare(suite(tmp_path, [f"Task{number}-v0" for number in range(6)])).answers
    assert answers["winner"].tolist() == ["a"] + [None] * 6
    assert answers.iloc[0][["env", "algorithm", "reason"]].tolist() == [None, "ppo", "return"]


def test_a_rival_that_fails_on_some_tasks_does_not_block_the_winner_across_the_rest(tmp_path):
    suite(tmp_path, [f"Task{number}-v0" for number in range(5)], gap=100)
    for env in ("X-v0", "Y-v0", "Z-v0"):
        filled(tmp_path, {"env": env}, a=HIGH[:3], b=[None] * 3)
    across = compare(tmp_path).answers.iloc[0]
    assert across["winner"] == "a"
    assert "Every seed of b failed on 3 tasks." in across["sentences"]


def test_no_seeds_are_advised_across_tasks_where_they_would_not_count(tmp_path):
    design = json.dumps({"first_seeds": 5, "max_seeds": 20, "margin": 0})
    for env, rival in {"A-v0": [410, 330, 420, 350, 400], "B-v0": [450, 390, 500, 410, 480]}.items():
        filled(tmp_path, {"env": env, "design": design}, a=NOISY, b=rival)
    single, _, across = compare(tmp_path).answers.itertuples()
    assert "--margin 0" in single.next
    assert (across.next, across.winner) == (None, None)
    assert "only the first look counts" in text(across)


def test_collapses_are_seen_where_most_runs_collapse(tmp_path):
    for seed, final in enumerate([30, 35, 40, 45, 500]):
        add_run(tmp_path / "fell", [20, 500, final], seed=seed)
    assert only(tmp_path / "fell").collapses == 4
    assert only(filled(tmp_path / "stuck", a=[20, 20, 20, 20, 500])).collapses == 4


def test_the_range_of_a_few_seeds_settles_nothing(tmp_path):
    assert only(filled(tmp_path / "one", a=[60], b=[40]), margin=50).next
    assert "no bound yet" in text(only(filled(tmp_path / "two", {"start": -200}, a=[-200] * 2, b=[-200] * 2)))


def test_an_entry_with_one_seed_is_not_taken_without_saying_so(tmp_path):
    row = only(filled(tmp_path, a=HIGH * 2, b=LOW * 2, c=[499]))
    assert (row.recommended, "one seed" in text(row)) == ("c", True)


def test_budgets_on_one_environment_are_not_independent_tasks(tmp_path):
    for budget in (1000, 2000, 3000):
        suite(tmp_path, ["One-v0", "Two-v0"], budget=budget)
    across = compare(tmp_path).answers.iloc[0]
    assert (across["question"], across["winner"], across["recommended"]) == ("PPO across 6 tasks", None, "a")


def test_outdated_runs_come_last_and_are_never_taken_over_current_ones(tmp_path):
    for env in ("A-v0", "B-v0"):
        filled(tmp_path, {"env": env}, old=HIGH, new=LOW)
    runs = read_entries(tmp_path)
    runs["outdated"] = (runs["env"] == "A-v0") | (runs["library"] == "old")
    answers = compare_runs(runs).answers
    assert answers[["env", "winner", "recommended"]].to_numpy().tolist() == [
        ["B-v0", "old", "new"],
        ["A-v0", "old", "old"],
    ]


@pytest.mark.parametrize("budgets", [(1000, 1000), (100_000, 50_000)])
def test_two_algorithms_in_three_libraries_fit_in_25_lines_of_100_columns(tmp_path, capsys, monkeypatch, budgets):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for algorithm, budget in zip(("ppo", "dqn"), budgets, strict=True):
        for library, mean in (("sb3", 440), ("pfrl", 400), ("tianshou", 380)):
            for seed, final in enumerate(random.normal(mean, 50, 5).clip(max=500)):
                options = {"algorithm": algorithm, "budget": budget, "seconds": random.normal(mean / 30, 0.2)}
                add_run("results", [9, 200, final], library=library, seed=seed, **options)
    lines = printed(capsys, "compare").splitlines()
    assert lines[0].startswith("DQN on CartPole-v1")
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 100
    assert not any("undecided" in line for line in lines)
    assert "undecided" in printed(capsys, "compare", "--pairs")


def test_compare_plot_and_report_take_the_runs_asked_for(tmp_path, capsys):
    store = filled(tmp_path / "store", sb3=MIDDLE, pfrl=LOW, tianshou=HIGH)
    filled(store, {"algorithm": "dqn"}, sb3=HIGH)
    filled(store, {"env": "Other-v0"}, sb3=HIGH)
    flags = ["--lib", "sb3,pfrl", "--algorithm", "ppo", "--env", "CartPole-v1"]
    (row,) = json.loads(printed(capsys, "compare", store, *flags, "--json"))["answers"]
    assert row["winner"] == "sb3 ppo"
    for command, name in (("plot", "curves.svg"), ("report", "report.html")):
        printed(capsys, command, store, *flags, "-o", tmp_path / name)
        page = (tmp_path / name).read_text()
        assert "pfrl" in page
        assert not any(word in page for word in ("tianshou", "dqn", "Other-v0"))
    with pytest.raises(InputError, match="Did you mean 'pfrl'"):
        compare(store, library="pfr")


def test_a_failures_note_has_the_whole_error_and_no_survivors_where_none_survived(tmp_path):
    add_entry(tmp_path, [None, None], error="RuntimeError: Error(s) in loading:\n\tsize mismatch for the first layer")
    (note,) = compare(tmp_path).notes
    assert "size mismatch for the first layer" in note
    assert "survivors" not in note


@pytest.mark.filterwarnings("ignore::rlcompare.DamageWarning")
@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_text("")])
@pytest.mark.parametrize("protocol", ["rlcompare", "imported:csv"])
def test_a_run_with_damaged_evaluations_counts_as_failed_in_the_answer_and_the_report(tmp_path, harm, protocol):
    filled(tmp_path, {"protocol": protocol}, a=[*HIGH, 20], b=[*MIDDLE, 300])
    harm(next(tmp_path.glob("runs/a_*seed5*/evaluations.parquet")))
    comparison = compare(tmp_path, measures="final_return")
    assert comparison.comparisons["verdict"].tolist() == ["undecided"]
    assert comparison.entries[["finished", "failed"]].to_numpy().tolist() == [[5, 1], [6, 0]]
    page = rlcompare.report(tmp_path, tmp_path / "report.html").read_text()
    assert "a failed on 1 of 6 seeds" in page
    assert "every run finished" not in page
