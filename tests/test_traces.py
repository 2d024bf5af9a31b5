"""Results never change under one run id, and ids never change unnoticed."""

import json
from dataclasses import replace

import pytest

import traces
from harness import LIBRARIES
from rlcompare.protocol.training import Training
from traces import Case, cases, record, recorded, trace, unannounced


@pytest.mark.parametrize("case", list(cases()), ids=str)
def test_a_short_run_has_its_recorded_id_and_results(case):
    old, new = recorded(case.library).get(case.name), trace(case)
    assert old, "It has no trace yet. Run `make traces`."
    assert not unannounced(case, old, new)
    assert new.run_id == old.run_id, "Its stored runs would all train again. If that is meant, run `make traces`."


@pytest.mark.parametrize("library", LIBRARIES)
def test_no_trace_is_left_without_its_case(library):
    assert set(recorded(library)) == {case.name for case in cases() if case.library == library}


def plant(monkeypatch, name, change):
    """Have the adapter pass on a native value other than the one in the id."""

    def training(job, **options):
        return Training({**job, "native": {**job["native"], name: change(job["native"][name])}}, **options)

    monkeypatch.setattr(traces, "Training", training)


@pytest.mark.parametrize(
    ("case", "name", "change"),
    [
        (Case("sb3", "ppo", "CartPole-v1"), "gae_lambda", lambda value: 0.9 * value),
        (Case("sb3", "dqn", "CartPole-v1"), "gradient_steps", lambda value: value + 1),
        (Case("pfrl", "sac", "Pendulum-v1"), "n_times_update", lambda value: value - 1),
        (Case("pfrl", "a3c", "CartPole-v1"), "gamma", lambda value: 0.99 * value),
        (Case("tianshou", "dqn", "CartPole-v1"), "target_update_freq", lambda value: value + 1),
    ],
    ids=lambda each: "" if callable(each) else str(each),
)
def test_a_planted_change_is_caught(monkeypatch, case, name, change):
    plant(monkeypatch, name, change)
    assert "weights/" in unannounced(case, recorded(case.library)[case.name], trace(case))


def test_recording_takes_new_results_only_with_a_new_revision(monkeypatch, tmp_path):
    case, file = Case("sb3", "dqn", "CartPole-v1"), tmp_path / "sb3.json"
    record([case], tmp_path)
    before = file.read_text()
    plant(monkeypatch, "gradient_steps", lambda value: value + 1)
    with pytest.raises(SystemExit, match=r"sb3 dqn CartPole-v1 has other results under the same id.*\nNothing was"):
        record([case], tmp_path)
    assert file.read_text() == before

    registry = traces.discover()
    monkeypatch.setitem(registry.libraries, "sb3", replace(registry.libraries["sb3"], revision=1000))
    monkeypatch.setattr("harness.discover", lambda: registry)
    record([case], tmp_path)
    old, new = (json.loads(text)[case.name] for text in (before, file.read_text()))
    assert old["run_id"] != new["run_id"]
    assert old["results"]["metrics/updates"][-1] < new["results"]["metrics/updates"][-1]
