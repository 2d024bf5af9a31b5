"""A quick run of the benchmarks on error rates and on runs to an answer, and the checks that tie them to `compare`."""

import sys
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from rlcompare import compare
from rlcompare.analysis import wins
from rlcompare.analysis.sequential import Design
from rlcompare.analysis.standings import ALONE
from stores import add_entry

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
simulation, speed = import_module("simulate_verdicts"), import_module("runs_to_answer")
STUDIES, SIZES = 2000, (4, 5, 8, 13)


def cases(listed, counted):
    return [pytest.param(case, counted, id=case.name) for case in listed if len(case.entries) <= 3]


@pytest.mark.parametrize(
    ("case", "counted"),
    [
        *cases(simulation.EQUAL, simulation.any_claim),
        *cases(simulation.TIED_LEADERS, simulation.any_winner),
        *cases(simulation.UNLIKE, simulation.wrongly_better),
        *cases(simulation.FALSE_EQUIVALENTS, simulation.equivalent),
    ],
)
def test_false_claims_stay_within_five_percent(case, counted):
    studies = STUDIES if len(case.entries) == 2 else STUDIES // 2
    assert not simulation.breaks_promise(
        max(simulation.simulate(case, counted, studies, sizes=SIZES).values()), studies
    )


@pytest.mark.parametrize("seeds", range(2, 13))
@pytest.mark.parametrize("effect", [0, 1e4])
def test_a_constant_beats_a_two_humped_entry_in_at_most_five_percent_of_all_outcomes(seeds, effect):
    humps = np.array(list(product([-1000.0, 1.0], repeat=seeds)))  # The most tempting: it loses by little.
    of_seed = effect * np.arange(seeds)
    assert wins.weigh(0 * humps + of_seed, humps + of_seed, seeds).shows(ALONE).mean() <= 0.05


@pytest.mark.parametrize(("first", "last"), [(5, 5), (5, 6), (5, 8), (5, 12), (5, 20), (8, 20), (10, 30), (5, 100)])
def test_all_the_looks_together_keep_the_promise_for_a_fair_coin(first, last):
    design = Design(first, last)
    levels = dict(zip(design.looks(last), design.levels(ALONE, design.looks(last)), strict=True))
    going = np.ones(1)  # The chance of each number of wins, with no claim yet.
    for seeds in range(1, last + 1):
        going = np.convolve(going, [0.5, 0.5])
        if seeds in levels:
            going[stats.binom.sf(np.arange(seeds + 1) - 1, seeds, 0.5) <= levels[seeds].shape] = 0
    assert 0.02 < 1 - going.sum() <= 0.05


def test_the_rank_test_is_scipys():
    a, b = np.random.default_rng(0).integers(0, 5, (2, 50, 9)).astype(float)
    lead = np.sign(a[:, :, None] - b[:, None, :7]).mean(axis=(1, 2))
    ours = stats.norm.sf((lead - 1 / 63) / np.sqrt(wins._lead_variance(a, b[:, :7])[0]))
    assert ours == pytest.approx(
        stats.mannwhitneyu(a, b[:, :7], alternative="greater", method="asymptotic", axis=1).pvalue
    )


@pytest.mark.parametrize("case", simulation.GAPS, ids=lambda case: case.name)
def test_a_gap_of_two_standard_deviations_is_found_with_few_seeds(case):
    result = simulation.simulate(case, simulation.first_wins, STUDIES, sizes=[10])
    assert min(result.values()) >= 0.9


def test_the_leader_of_three_is_named_from_few_seeds_and_runs():
    studies = speed.made_up(simulation.normal(), np.random.default_rng(0), 4000)
    assert speed.ours(studies, 5) >= 0.55
    assert speed.ours(studies, 7) >= 0.8
    runs, won, _ = np.mean([speed.until_decided(scores, simulation.START, 0) for scores in studies.late[:60]], axis=0)
    assert runs <= 22
    assert won >= 0.8


def test_eight_tasks_of_three_seeds_give_a_winner_to_one_standard_deviation_and_none_to_equals():
    normal = simulation.normal
    assert simulation.across_tasks((normal(440), normal()), 8, 3, STUDIES)[0] >= 0.7
    for draw in simulation.SHAPES.values():
        assert simulation.across_tasks((draw, draw), 8, 3, 4 * STUDIES).sum() <= 0.05


def test_the_bound_holds_for_whichever_entry_is_taken():
    means, random = np.array([420, 400, 390]), np.random.default_rng(0)
    answers = [speed.answer_to(list(random.normal(means[:, None], 40, (3, 6))), simulation.START) for _ in range(200)]
    assert np.mean([means[0] - means[each.choice.taken] > each.bound for each in answers]) <= 0.05
    assert np.median([each.bound for each in answers]) < 60


def test_the_simulations_give_the_answers_that_compare_gives(tmp_path):
    scores = np.random.default_rng(0).normal([[400], [400], [300]], 30, (3, 7))
    for library, finals in zip(speed.LIBRARIES, scores, strict=True):
        add_entry(tmp_path, finals, library=library, start=simulation.START)
    (row,) = compare(tmp_path).answers.itertuples()
    behind = simulation.standing_of(simulation.weighed(scores[None], 7), 3).behind[0]
    assert row.behind == np.array(speed.LIBRARIES)[behind].tolist() == ["third"]
    assert row.bound == pytest.approx(speed.answer_to(list(scores), simulation.START).bound, rel=0.01)
