"""What `compare` says of pairs of entries."""

import json

import numpy as np
import pytest
from scipy import stats

from rlcompare import InputError, compare
from rlcompare.analysis.display import tables
from rlcompare.analysis.inference import T_TEST_RATE
from rlcompare.analysis.standings import ALONE
from rlcompare.analysis.wins import weigh
from rlcompare.store.schema import SHARED_CORE
from stores import HOST, add_entry, add_run

HIGH, LOW = [480, 470, 490, 475, 485], [100, 120, 90, 105, 110]
NOISY = [380, 500, 290, 490, 200]
IMPORTED = {"protocol": "imported:csv", "host": None, "jobs": None, "spec": None, "train_seconds": None}


def pair(store, measure="final_return", **options):
    (row,) = compare(store, measures=measure, **options).comparisons.itertuples()
    return row


def two(store, a, b, **options):
    add_entry(store, a, library="a", **options)
    add_entry(store, b, library="b", **options)
    return store


def shown(comparison):
    cells = [cell for table in tables(comparison) for row in table.rows for cell in row]
    remarks = [remark for table in tables(comparison) for remark in table.remarks]
    return "\n".join([*cells, *remarks, *comparison.notes])


@pytest.mark.parametrize(("a", "b", "verdict"), [(HIGH, LOW, "better"), (LOW, HIGH, "worse")])
def test_the_verdict_describes_a_against_b(tmp_path, a, b, verdict):
    row = pair(two(tmp_path, a, b))
    assert (row.a, row.b, row.verdict) == ("a", "b", verdict)
    assert row.gap == pytest.approx(np.mean(a) - np.mean(b))
    assert (row.low, row.high) == pytest.approx(tuple(stats.ttest_rel(a, b).confidence_interval(1 - T_TEST_RATE)))


def test_seeds_are_the_sample_not_episodes(tmp_path):
    add_entry(tmp_path, [0, 100, 200, 300, 400], episodes=150)
    (entry,) = compare(tmp_path).entries.itertuples()
    assert entry.finished == 5
    assert (entry.final_return_low, entry.final_return_high) == pytest.approx((3.7, 396.3), abs=0.1)


def test_one_seed_gives_no_interval_and_no_verdict(tmp_path):
    two(tmp_path, [500], [100], env="One-v0")
    comparison = compare(two(tmp_path, [500], [100], env="Other-v0"))
    assert set(comparison.comparisons["verdict"]) == {"undecided"}
    for frame in (comparison.entries, comparison.comparisons, comparison.aggregates, comparison.improvements):
        assert len(frame)
        assert frame.filter(regex="low$|high$").isna().all(axis=None)
    assert "[" not in shown(comparison)


def test_seeds_that_all_score_alike_give_no_interval_of_zero_width(tmp_path):
    comparison = compare(two(tmp_path, [0.1 + 0.2, 0.3, 0.3], [0.3] * 3, start=0), measures="final_return")
    assert comparison.entries["final_return_low"].isna().all()
    assert comparison.comparisons["low"].isna().all()
    assert comparison.comparisons["verdict"].tolist() == ["undecided"]
    assert "(no spread)" in shown(comparison)


@pytest.mark.parametrize(("seeds", "verdict"), [(3, "undecided"), (4, "undecided"), (5, "equivalent")])
def test_perfect_scores_are_equivalent_once_the_seeds_speak_for_typical_runs(tmp_path, seeds, verdict):
    row = pair(two(tmp_path, [500] * seeds, [500] * seeds))
    assert row.verdict == verdict
    assert verdict == "equivalent" or row.more_seeds == 5 - seeds


@pytest.mark.parametrize(("seeds", "verdict"), [(4, "undecided"), (5, "better")])
def test_a_gap_with_no_spread_needs_enough_seeds_to_rule_out_luck(tmp_path, seeds, verdict):
    assert pair(two(tmp_path, [500] * seeds, [9] * seeds)).verdict == verdict


def test_the_margin_is_a_share_of_the_gain_unless_it_is_given(tmp_path):
    scores = 420 + np.linspace(-2, 2, 10)
    two(tmp_path, scores, scores[::-1] - 10)
    assert (pair(tmp_path).margin, pair(tmp_path).verdict) == (pytest.approx(20), "equivalent")
    assert (pair(tmp_path, margin=5).margin, pair(tmp_path, margin=5).verdict) == (5, "better")
    margins = compare(tmp_path, margin=5).comparisons.set_index("measure")["margin"]
    assert margins["train_seconds"] == pytest.approx(0.5)


def test_nothing_is_equivalent_with_no_step_0_score_and_no_margin(tmp_path):
    for library in "ab":
        for seed in range(10):
            add_run(tmp_path, [400, 500], first_step=500, library=library, seed=seed)
    assert set(compare(tmp_path).comparisons["verdict"]) == {"undecided"}
    assert pair(tmp_path, margin=10).verdict == "equivalent"


@pytest.mark.parametrize(("options", "paired", "verdict"), [({}, True, "better"), (IMPORTED, False, "undecided")])
def test_seeds_are_paired_only_where_they_share_evaluation_episodes(tmp_path, options, paired, verdict):
    row = pair(two(tmp_path, [131, 229, 332, 428, 530], [100, 200, 300, 400, 500], **options))
    assert (row.paired, row.verdict) == (paired, verdict)


def test_entries_with_different_seeds_are_compared_unpaired(tmp_path):
    add_entry(tmp_path, HIGH, library="a")
    add_entry(tmp_path, LOW, library="b", first_seed=4)
    row = pair(tmp_path)
    assert (row.paired, row.seeds, row.verdict) == (False, 5, "better")


@pytest.mark.parametrize("rival", [300, 500])
def test_a_collapse_on_seeds_that_only_one_entry_ran_is_not_overlooked(tmp_path, rival):
    add_entry(tmp_path, [500] * 9 + [20] * 9, library="a")
    add_entry(tmp_path, [rival] * 9, library="b")
    row = pair(tmp_path)
    assert (row.paired, row.gap) == (False, 260 - rival)
    assert row.verdict in ("undecided", "worse")


def test_more_pairs_make_each_test_stricter_even_when_few_are_shown(tmp_path):
    two(tmp_path, [340, 310, 325, 312, 333], [300] * 5)
    ours = list(compare(tmp_path).entries["entry_id"])
    assert pair(tmp_path).verdict == "better"
    add_entry(tmp_path, LOW, library="c", env="Other-v0")
    assert pair(tmp_path).verdict == "better"
    add_entry(tmp_path, NOISY, library="c")
    pairs = compare(tmp_path, measures="final_return").comparisons
    assert list(zip(pairs["a"], pairs["b"], strict=True)) == [("a", "b"), ("a", "c"), ("b", "c")]
    assert pairs["verdict"][0] == pair(tmp_path, entry_ids=ours).verdict == "undecided"


def test_the_seeds_said_to_settle_a_pair_usually_do(tmp_path):
    gaps = np.array([-25, 10, 30, 50, 65])
    row = pair(two(tmp_path, 300 + gaps, [300] * 5), margin=0)
    studies = np.random.default_rng(0).normal(gaps.mean(), gaps.std(ddof=1), (4000, 5 + row.more_seeds))
    assert row.verdict == "undecided"
    assert 0.55 < weigh(studies, 0 * studies).shows(ALONE).mean() < 0.9


@pytest.mark.parametrize("flipped", [False, True])
def test_the_survivors_of_crashes_are_not_declared_the_winner(tmp_path, flipped):
    add_entry(tmp_path, [500, None, 499, None, 498], library="z" if flipped else "a", seconds=1)
    add_entry(tmp_path, LOW, library="b")
    comparison = compare(tmp_path)
    assert set(comparison.comparisons["verdict"]) == {"undecided"}
    assert sorted(comparison.entries["failed"]) == [0, 2]
    assert "2 of 5 seeds failed (RuntimeError: the simulator broke)" in shown(comparison)


def test_a_crash_counts_even_on_a_seed_that_the_rival_never_ran(tmp_path):
    assert pair(two(tmp_path, [*HIGH[:3], None, None, None], LOW[:3])).verdict == "undecided"


def test_crashes_do_not_save_the_loser(tmp_path):
    assert pair(two(tmp_path, HIGH, [*LOW[:4], None])).verdict == "better"


def test_one_crash_in_many_seeds_does_not_hide_a_wide_gap(tmp_path):
    assert pair(two(tmp_path, [*HIGH, *HIGH, None], [*LOW, *LOW, 100])).verdict == "better"


def test_an_entry_that_crashes_is_not_equivalent_to_one_that_does_not(tmp_path):
    assert pair(two(tmp_path, [500] * 10 + [None], [500] * 11)).verdict == "undecided"


def test_typical_runs_that_tie_are_not_equivalent_beside_collapses_in_sight(tmp_path):
    row = pair(two(tmp_path, [500] * 20, [500] * 17 + [20] * 3))
    assert (row.verdict, row.reason) == ("undecided", "typical runs are close, but the means are not")


def test_an_entry_whose_every_seed_failed_is_shown(tmp_path):
    add_entry(tmp_path, [None, None], library="a")
    assert compare(tmp_path).entries["failed"].tolist() == [2]
    add_entry(tmp_path, HIGH, library="b")
    assert (pair(tmp_path).verdict, pair(tmp_path).reason) == ("undecided", "a has no finished seed with this measure")


@pytest.mark.parametrize("lost", [{"status": "interrupted"}, {"status": "finished"}])
def test_imported_runs_that_stop_short_or_end_on_nan_weigh_as_failed(tmp_path, lost):
    two(tmp_path, HIGH[:3], LOW, **IMPORTED)
    for seed in (3, 4):
        add_run(tmp_path, [20, 250, np.nan], library="a", seed=seed, **IMPORTED, **lost)
    assert pair(tmp_path).verdict == "undecided"
    assert "weigh on the verdicts as failed" in shown(compare(tmp_path))


def test_an_interrupted_run_is_counted_but_never_scored(tmp_path):
    add_entry(tmp_path, HIGH)
    add_entry(tmp_path, [0], first_seed=5, status="running")  # No process holds its lock.
    comparison = compare(tmp_path)
    (entry,) = comparison.entries.itertuples()
    assert (entry.finished, entry.interrupted, entry.final_return) == (5, 1, np.mean(HIGH))
    assert "1 of 6 seeds interrupted" in shown(comparison)


@pytest.mark.parametrize(
    ("conditions", "verdict", "reason"),
    [
        ({}, "better", ""),
        ({"jobs": 8}, "undecided", "different loads"),
        ({"jobs": None}, "undecided", "was resumed"),
        ({"host": json.dumps({**HOST, "agent": SHARED_CORE})}, "undecided", "shared a core"),
        ({"queued_seconds": 4.0}, "better", ""),
        ({"queued_seconds": 6.0}, "undecided", "other work held the cores"),
        ({"host": json.dumps({**HOST, "name": "other"})}, "undecided", "different machines"),
        ({"host": None}, "undecided", "unknown machine"),
    ],
)
def test_times_are_ranked_only_under_one_machine_and_load(tmp_path, conditions, verdict, reason):
    add_entry(tmp_path, HIGH, library="a", seconds=10)
    add_entry(tmp_path, LOW[:4], library="b", seconds=20)
    add_entry(tmp_path, LOW[4:], library="b", seconds=21, first_seed=4, **conditions)
    row = pair(tmp_path, "train_seconds")
    assert row.verdict == verdict
    assert reason in row.reason
    assert np.isnan(row.gap) if reason else row.gap == pytest.approx(-10.2)
    assert pair(tmp_path).verdict == "better"


def test_a_run_with_no_one_load_gets_the_note_on_speeds_by_itself(tmp_path):
    add_run(tmp_path, [0, 500], jobs=None)
    assert any("speeds do not compare" in note for note in compare(tmp_path).notes)


def test_the_final_return_is_the_last_not_the_best_and_the_mean_is_the_area(tmp_path):
    add_run(tmp_path, [0, 500, 100])
    (entry,) = compare(tmp_path).entries.itertuples()
    assert (entry.final_return, entry.mean_return, entry.steps_per_second) == (100, 275, 100)


def test_runs_that_never_reach_the_threshold_count_as_their_budget(tmp_path):
    for seed in range(5):
        add_run(tmp_path, [0, 0, 480, 480, 480], library="a", seed=seed)
        add_run(tmp_path, [0, 480 * (seed == 0), 0, 0, 0], library="b", seed=seed)
    comparison = compare(tmp_path, threshold=475)
    assert comparison.entries["reached"].tolist() == [5, 1]
    assert comparison.entries["steps_to_threshold"].tolist() == [500, 850]
    assert pair(tmp_path, "steps_to_threshold", threshold=475).gap == -350
    assert pair(tmp_path, "steps_to_threshold", threshold=499).reason == "no run reached the threshold"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measures": "final_retrun"}, "Did you mean 'final_return'"),
        ({"measures": "steps_to_threshold"}, "--threshold"),
        ({"measures": "final_training_return"}, "They have: final_return"),
        ({"margin": -1}, "margin"),
        ({"margin": float("nan")}, "margin"),
        ({"threshold": float("inf")}, "threshold"),
        ({"entry_ids": ["nobody"]}, "no entry 'nobody'"),
    ],
)
def test_bad_options_are_refused_with_the_fix(tmp_path, options, message):
    add_entry(tmp_path, [1])
    with pytest.raises(InputError, match=message):
        compare(tmp_path, **options)
