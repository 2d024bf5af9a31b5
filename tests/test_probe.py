"""Each check fails on an adapter that is broken in just its way. `make probe` shows that sound ones pass."""

import pytest

from harness import cli, install_plugin, plan
from rlcompare.probes.checks import trial
from rlcompare.probes.kit import CHECKS

QUICK_TRIALS = ["budget", "seeding", "evaluation", "greedy", "action_bounds", "saving"]


@pytest.fixture
def site(tmp_path, monkeypatch):
    install_plugin(tmp_path / "site", "broken", "broken_plugin")
    monkeypatch.syspath_prepend(tmp_path / "site")
    return tmp_path / "site"


def failures(fault, trials):
    asked = {"library": "broken", "algorithm": fault, "actions": "Box" if "bounds" in fault else "Discrete", "seed": 0}
    return {check for name in trials for check in trial({**asked, "trial": name}, None)}


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("stops_early", "budget"),
        ("counts_per_environment", "budget"),
        ("fixes_the_seed", "seeding"),
        ("leaves_a_trace", "evaluation"),
        ("always_samples", "greedy"),
        ("overshoots_the_bounds", "action_bounds"),
        ("saves_half", "saving"),
        ("ignores_gamma", "delayed_reward"),
        ("bootstraps_from_the_reset", "final_observation"),
    ],
)
def test_a_fault_fails_its_own_check_alone(site, fault, check):
    assert failures(fault, {*QUICK_TRIALS, CHECKS[check]}) == {check}


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("forgets_the_seed", "seeding"),
        ("is_blind", "observations"),
        ("ends_at_truncation", "truncation"),
        ("never_terminates", "termination"),
    ],
)
def test_a_fault_that_spoils_others_too_fails_its_own_check(site, fault, check):
    assert check in failures(fault, [CHECKS[check]])


def test_the_command_names_an_ignored_setting_and_survives_a_crash(site, tmp_path):
    asked = ("ignores_the_learning_rate,crashes", "--check", "settings,greedy")
    result = cli("probe", "--lib", "broken", *asked, cwd=tmp_path, path=[site])
    assert result.returncode == 1
    assert [line.split() for line in result.stdout.splitlines()[2:4]] == [
        ["settings", "FAIL", "FAIL"],
        ["greedy", "pass", "FAIL"],
    ]
    assert "No weight changed with learning_rate=0.005. Does" in result.stdout
    assert "It crashed. ImportError: no such backend" in result.stdout


def test_a_declared_exception_is_never_a_pass_and_follows_the_results(site, tmp_path):
    result = cli("probe", "--lib", "broken", "excused", "--check", "truncation", cwd=tmp_path, path=[site])
    assert (result.returncode, result.stdout.splitlines()[2].split()) == (0, ["truncation", "exception"])
    explained = cli("explain", "--lib", "broken", "excused", "CartPole-v1", cwd=tmp_path, path=[site])
    assert "truncation: it has no signal for a time limit" in explained.stdout
    (entry,) = plan("excused", "CartPole-v1", libraries="broken").entries
    assert entry.caveats == ["It declares an exception to truncation: it has no signal for a time limit."]
