"""A quick run of benchmarks/simulate_verdicts.py, and the checks that tie it to what `compare` does."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from rlcompare import compare
from rlcompare.analysis.sequential import look_level, pair_level
from stores import add_entry

simulation = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/simulate_verdicts.py")))
STUDIES = 10_000


def cases(listed):
    return pytest.mark.parametrize(
        "case", [case for case in listed if len(case.entries) <= 3], ids=lambda case: case.name
    )


@cases(simulation.FALSE_WINNERS)
def test_false_winners_stay_within_five_percent(case):
    assert simulation.worst(simulation.simulate(case, ("better", "worse"), STUDIES)) <= 0.05


@cases(simulation.FALSE_EQUIVALENTS)
def test_false_equivalence_stays_within_five_percent(case):
    assert simulation.worst(simulation.simulate(case, ("equivalent",), STUDIES)) <= 0.05


@cases(simulation.GAPS)
def test_a_gap_of_two_standard_deviations_is_found_with_few_seeds(case):
    result = simulation.simulate(case, ("better",), STUDIES)
    assert min(result["10"], result["until decided"]) >= 0.9
    assert result["mean seeds"] <= 8


def test_the_boundary_spends_its_error_rate_over_all_looks():
    gaps = np.random.default_rng(0).standard_normal((40_000, 12))
    lowest = np.min([stats.ttest_1samp(gaps[:, :seeds], 0, axis=1).pvalue for seeds in range(5, 13)], axis=0)
    assert np.mean(lowest < look_level(0.04, 5, 12)) == pytest.approx(0.04, abs=0.003)  # Three standard errors.
    assert look_level(0.04, 7, 7) == pytest.approx(0.04)


def test_the_simulation_gives_the_verdicts_that_compare_gives(tmp_path):
    scores = np.random.default_rng(0).normal([[400], [400], [370], [400]], [[3], [3], [10], [90]], (4, 9))
    for library, finals in zip("abcd", scores, strict=True):
        add_entry(tmp_path, finals, library=library, start=simulation.START)
    simulated = simulation.verdicts(simulation.Case("", ()), scores[:, None], pair_level(6), paired=True)[:, 0]
    assert compare(tmp_path, measures="final_return").comparisons["verdict"].tolist() == simulated.tolist()
    assert set(simulated) >= {"better", "equivalent", "undecided"}
