"""Learning tests: what is planned, what is measured, and what counts as a pass."""

import json
import math
import re
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

import rlcompare
from harness import LIBRARIES, QUICK, _facts, cli
from rlcompare import InputError
from rlcompare.runner.controls import Evaluated
from rlcompare.store import write
from rlcompare.store.layout import Slot
from rlcompare.store.read import read_runs
from rlcompare.store.schema import STOPPED
from rlcompare.studies.checking import planning, running
from rlcompare.studies.checking.baseline import Baseline
from rlcompare.studies.checking.cases import Criteria
from rlcompare.studies.checking.judging import has_reached, measure
from stores import add_entry, add_run

OWN = {"algorithm": "ppo", "env": "CartPole-v1", "steps": 1000, "settings": {"n_envs": 1}}
RLLIB = {
    "env": "CartPole-v1",
    "pass_criteria": {"episode_reward_mean": 100, "timesteps_total": 6000},
    "stop": {"time_total_s": 60},
}


@pytest.fixture
def suite(tmp_path):
    def save(**experiments):
        (tmp_path / "suite.json").write_text(json.dumps(experiments))
        return tmp_path / "suite.json"

    return save


@pytest.fixture
def dry(suite, monkeypatch, tmp_path):
    """A dry run with no workers: environments are tried in this process."""
    monkeypatch.setattr(running, "Pool", lambda *_: nullcontext(SimpleNamespace(run=lambda tasks: [])))
    monkeypatch.setattr(planning, "inspect_envs", lambda _, envs: [_facts(env.model_dump_json()) for env in envs])

    def check(experiment, names=None, **options):
        path = experiment and suite(it=experiment)
        result = rlcompare.check(path, names, dry_run=True, output=tmp_path / "out", **options)
        assert not (tmp_path / "out").exists()
        return result

    return check


def rllib(run, config, **keys):
    return RLLIB | {"run": run, "config": config} | keys


def by_library(result):
    return {row["library"]: row for row in result.to_dict()["results"]}


def holds(found, **expected):
    assert {name: found[name] for name in expected} == expected


def test_rllibs_keys_become_shared_settings_and_each_is_accounted_for(dry):
    config = {
        **{"num_workers": 2, "num_envs_per_worker": 3, "rollout_fragment_length": 50, "num_gpus": 1},
        **{"lr_schedule": [[0, 0.01], [5000, 0.001]], "vf_loss_coeff": 0.5, "grad_clip": 30, "horizon": 99},
        "model": {"fcnet_hiddens": [8]},
    }
    rows = by_library(dry(rllib("A2C", config)))
    assert [row["status"] for row in rows.values()] == ["can run"] * 3
    settings, keys = rows["sb3"]["spec"]["settings"], {use["key"]: use["status"] for use in rows["sb3"]["keys"]}
    holds(settings, n_envs=6, rollout_steps=300, vf_coef=0.25, max_grad_norm=0.1, hidden_sizes=[8])
    holds(settings, learning_rate=[[0, 0.01], [5000, 0.001]])
    assert rows["sb3"]["spec"]["envs"][0]["max_episode_steps"] == 99
    assert set(keys) >= {*config, "model.fcnet_hiddens"} - {"model"}
    holds(keys, num_gpus="not applied", num_workers="applied")
    assert [each["required"] for each in rows["sb3"]["criteria"]] == [100, 100]


def test_what_is_left_out_has_rllibs_default_and_not_our_presets(dry):
    settings = by_library(dry(rllib("A2C", {}), lib="sb3"))["sb3"]["spec"]["settings"]
    holds(settings, optimizer="adam", learning_rate=1e-4, rollout_steps=200, time_limit="terminal")
    holds(settings, reward_scale=1, normalize_observations=False)


def test_a_default_that_a_library_lacks_is_reported_and_a_written_key_blocks_it(dry):
    rows = by_library(dry(rllib("DQN", {})))
    assert (rows["pfrl"]["algorithm"], rows["sb3"]["algorithm"]) == ("double-dqn", "dqn")
    unfollowed = {use["key"] for use in rows["sb3"]["keys"] if use["status"] == "default not followed"}
    assert unfollowed == {"double_q", "dueling", "prioritized_replay"}
    result = dry(rllib("DQN", {"dueling": True}))
    assert result.passed, "another library can run it"
    holds(by_library(result)["sb3"], status="cannot run", reason="dueling: in sb3, the library has no such option.")
    assert not dry(rllib("DQN", {"dueling": True}), lib="sb3,pfrl").passed


def test_atari_gets_rllibs_layers_and_ppos_missing_guards_are_declared(dry):
    row = by_library(dry(rllib("PPO", {"kl_coeff": 0.5}, env="PongNoFrameskip-v4"), lib="sb3"))["sb3"]
    layers = [[16, 8, 4, 2], [32, 4, 2, 2], [256, 11, 1, 0]]
    holds(row["spec"]["settings"], conv_layers=layers, image_features=None, hidden_sizes=[], reward_clip=1)
    assert any(note.startswith("kl_coeff (approximated)") for note in row["notes"])


def test_evaluation_is_judged_where_the_config_turns_it_on(dry):
    row = by_library(dry(rllib("PPO", {"evaluation_interval": 2, "evaluation_num_episodes": 4}), lib="sb3"))["sb3"]
    assert row["criteria"][0]["criterion"] == "best evaluation"
    holds(row["spec"]["evaluation"], every=8000, episodes=4, sample_actions=True)


@pytest.mark.parametrize(
    ("experiment", "reason"),
    [
        (rllib("PPO", {"model": {"custom_model": "mine"}}), "model.custom_model: no setting"),
        (rllib("PPO", {"lr": {"grid_search": [0.1, 0.2]}}), "lr.grid_search"),
        (rllib("PPO", {"kl_coeff": 1, "clip_param": 100}), "kl_coeff: "),
        (rllib("PPO", {"input": ["data.json"]}), "input: "),
        (rllib("PPO", {}, stop={}), "stop: "),
        (rllib("PPO", {}, env="Humanoid-v2"), "env: "),
        (rllib("DDPG", {"l2_reg": 0.1}, env="Pendulum-v1"), "l2_reg: "),
        (rllib("Dreamer", {}), "run: no library has dreamer"),
        (OWN | {"algorithm": "rainbow"}, "sb3 has no rainbow"),
    ],
)
def test_what_cannot_run_names_the_cause_and_is_no_pass(dry, experiment, reason):
    result = dry(experiment, lib="sb3")
    (outcome,) = result.outcomes
    assert (outcome.status, result.passed) == ("cannot run", False)
    assert outcome.reason.startswith(reason)
    assert ElementTree.fromstring(result.to_junit()).find("testsuite").get("errors") == "1"


@pytest.mark.parametrize(
    ("experiment", "options", "message"),
    [
        (OWN | {"settings": {"gamma": 9}}, {}, "experiment it: gamma must be at most 1"),
        (OWN | {"pass_criteria": {"min_retrun": 1}}, {}, "Did you mean 'min_return'"),
        (OWN | {"pass_criteria": {"min_steps": 5}}, {}, "Add stop.seconds"),
        (OWN | {"algorithm": "ppo,a2c"}, {}, "one algorithm"),
        (OWN | {"lib": "pfrl"}, {"lib": "sb3"}, "No experiment is meant for sb3"),
        (OWN, {"names": "its"}, "Did you mean 'it'"),
        (OWN, {"against": "x", "smoke": True}, "too little"),
        (rllib("PPO", {}, pass_criteria={"episode_len_mean": 1}), {}, "no key 'episode_len_mean'"),
    ],
)
def test_a_faulty_suite_is_bad_input(dry, experiment, options, message):
    with pytest.raises(InputError, match=message):
        dry(experiment, **options)


def test_smoke_shrinks_the_amounts_and_keeps_the_rest(dry):
    config = {"learning_starts": 20_000, "hiddens": [12]}
    row = by_library(dry(rllib("DQN", config), lib="pfrl", smoke=True, seeds=3))["pfrl"]
    assert (row["reason"], row["seeds"]) == (None, [0])
    spec = row["spec"]
    assert spec["settings"]["learning_starts"] < spec["steps"] < 1000
    holds(spec["settings"], hidden_sizes=[256, 256, 12], dueling=True)


@pytest.mark.parametrize(("finals", "met"), [([90, 110, 120], True), ([90, 95, 900], False), ([90, 900], False)])
def test_more_than_half_of_the_seeds_must_meet_a_bound(tmp_path, finals, met):
    add_entry(tmp_path, finals)
    (found,) = measure(read_runs(tmp_path), Criteria(least_return=100))
    assert (found.met, found.by_seed) == (met, tuple(finals))


def test_each_measure_is_what_it_says(tmp_path):
    row = add_run(tmp_path, [99, 10, 50, 30], seconds=4)
    columns = {"step": range(6), "episode_return": [100, 0, 0, 60, 60, 0]}
    write.write_table(Slot.of(tmp_path, row).finished, "episodes", row, columns)
    runs = read_runs(tmp_path)
    found = [measure(runs, Criteria(0, name, window=2))[0].measured for name in ("final", "best", "training")]
    assert found == [30, 50, 60], "neither the untrained policy nor one lucky episode counts"
    assert [measure(runs, Criteria(least_steps=steps, seconds=8))[0].met for steps in (2000, 2001)] == [True, False]


def test_a_run_stops_early_only_when_it_is_sure_to_pass():
    def point(episodes):
        return Evaluated("", "", "", "", 0, 10, 0.0, [0.0], episodes, 50.0, 1.0)

    assert [has_reached(Criteria(measure="training", stop_return=50), point(count)) for count in (3, 100)] == [
        False,
        True,
    ]
    assert not has_reached(Criteria(measure="training", window=500, stop_return=50), point(100))


@pytest.mark.parametrize(("shift", "verdict"), [(-100, "worse"), (1, "undecided"), (100, "better")])
def test_a_baseline_of_another_version_and_task_id_gives_a_verdict(dry, tmp_path, shift, verdict):
    add_entry(tmp_path / "old", [200, 210, 190, 205], episodes=10, version="0.9", task_id="older")
    add_entry(tmp_path / "new", [score + shift for score in (205, 195, 200, 204)], episodes=10)
    (outcome,) = dry(OWN, lib="sb3", against=tmp_path / "old").outcomes
    assert outcome.case.seeds == (0, 1, 2, 3)
    found = Baseline(tmp_path / "old").verdict(outcome.case, read_runs(tmp_path / "new"))
    assert (found.verdict, found.changes) == (verdict, ("sb3 was 0.9 and is 1.0",))
    assert math.isclose(found.today - found.baseline, shift - 0.25)
    assert (found.problem is None) == (verdict != "worse")


def test_an_open_verdict_is_no_pass_while_a_collapse_would_fit_it(dry, tmp_path):
    add_entry(tmp_path / "old", [500, 30, 480, 60], episodes=10)
    add_entry(tmp_path / "new", [20, 21, 22, 19], episodes=10)
    (outcome,) = dry(OWN, lib="sb3", against=tmp_path / "old").outcomes
    found = Baseline(tmp_path / "old").verdict(outcome.case, read_runs(tmp_path / "new"))
    assert found.verdict == "undecided"
    assert "too few seeds" in found.problem


@pytest.mark.parametrize(
    ("finals", "options", "reason"),
    [
        ([1, 2], {}, "No verdict is possible"),
        ([1, 2, 3, 4], {"seeds": 2}, "No verdict"),
        ([1], {"lib": "pfrl"}, "no finished"),
    ],
)
def test_a_baseline_that_allows_no_verdict_is_no_pass(dry, tmp_path, finals, options, reason):
    add_entry(tmp_path / "old", finals, episodes=10)
    result = dry(OWN, **{"lib": "sb3", "against": tmp_path / "old", **options})
    assert not result.passed
    assert reason in result.outcomes[0].reason


@pytest.mark.parametrize("fault", ["kwargs", "stopped", "damaged"])
@pytest.mark.filterwarnings("ignore::rlcompare.errors.DamageWarning")
def test_a_baseline_of_another_task_or_without_all_its_scores_is_no_pass(dry, tmp_path, fault):
    store, experiment = tmp_path / "old", dict(OWN)
    add_entry(store, [200, 210, 190], episodes=10)
    if fault == "kwargs":
        experiment["env"] = {"id": "CartPole-v1", "kwargs": {"sutton_barto_reward": False}}
    elif fault == "stopped":  # Those that finished are then the seeds that never reached at_return.
        add_entry(store, [500], first_seed=3, episodes=10, status="interrupted", error=f"{STOPPED} by a callback.")
    else:
        next(store.glob("runs/*/evaluations.parquet")).write_text("")
    assert dry(experiment, lib="sb3", against=store).outcomes[0].status == "cannot run"


def test_an_experiment_that_lib_leaves_out_is_named(dry, suite, capsys):
    path = suite(ours=OWN, theirs=OWN | {"lib": "pfrl"})
    assert rlcompare.check(path, lib="sb3", dry_run=True).passed
    assert "Left out, as not meant for sb3: theirs." in capsys.readouterr().err
    with pytest.raises(InputError, match="theirs is not meant for sb3"):
        rlcompare.check(path, "ours,theirs", lib="sb3", dry_run=True)


def test_the_baseline_is_never_overwritten(tmp_path):
    with pytest.raises(InputError, match="replace the baseline"):
        rlcompare.check(against=tmp_path, output=tmp_path / ".")


def test_the_command_trains_judges_and_reports(suite, tmp_path):
    small = {"algorithm": "ppo", "env": "CartPole-v1", "steps": 64, "settings": QUICK["ppo"]}
    small["evaluation"] = {"every": 32, "episodes": 1}
    endless = small | {"steps": 10**7, "pass_criteria": {"min_return": 5, "measure": "best"}}
    path = suite(
        easy=endless | {"stop": {"at_return": 5}},
        hard=small | {"pass_criteria": {"min_return": 501}},
        slow=endless | {"stop": {"seconds": 0.2}, "pass_criteria": {"min_steps": 10**6}},
        other=small,
    )
    done = cli("check", path, "easy", "hard", "slow", "--lib", "sb3", "--jobs", "1", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    assert ">= 501" in done.stdout
    results = json.loads((tmp_path / "checks" / "check.json").read_text())["results"]
    found = [(row["experiment"], row["status"], row["criteria"][0]["met"]) for row in results]
    assert found == [("easy", "passed", True), ("hard", "failed", False), ("slow", "failed", False)]
    junit = ElementTree.parse(tmp_path / "checks" / "check.xml").find("testsuite")
    assert (junit.get("tests"), junit.get("failures")) == ("3", "2")


@pytest.mark.slow
def test_a_regression_fails_against_a_baseline_and_a_repeat_does_not(suite, tmp_path):
    good = {"algorithm": "ppo", "env": "CartPole-v1", "steps": 3072, "seeds": 4, "evaluation": {"every": 3072}}
    good["settings"] = {"epochs": 10, "learning_rate": 0.002, "clip_range": 0.2}
    options = {"lib": "sb3", "jobs": 1, "progress": False}
    assert rlcompare.check(suite(it=good), output=tmp_path / "old", **options).outcomes[0].status == "ran"
    options |= {"against": tmp_path / "old", "output": tmp_path / "new"}
    (same,) = rlcompare.check(**options).outcomes
    assert (same.status, same.against.today) == ("passed", same.against.baseline)
    (broken,) = rlcompare.check(suite(it=good | {"settings": {"learning_rate": 0, "epochs": 1}}), **options).outcomes
    assert (broken.status, broken.against.today < same.against.today) == ("failed", True)


@pytest.mark.slow
def test_a_crash_fails_though_the_store_holds_an_earlier_pass(suite, tmp_path):
    (tmp_path / "fragile.py").write_text(
        "import os, gymnasium\n"
        "def make():\n"
        "    env = gymnasium.make('CartPole-v1')\n"
        "    return gymnasium.wrappers.TransformReward(env, lambda r: r / (not os.path.exists('broken')))\n"
        "gymnasium.register('Fragile-v0', make)\n"
    )
    small = {"algorithm": "ppo", "env": "fragile:Fragile-v0", "steps": 64, "settings": QUICK["ppo"]}
    arguments = ("check", suite(it=small | {"pass_criteria": {"min_return": 1}}), "--lib", "sb3", "--json")
    assert cli(*arguments, cwd=tmp_path).returncode == 0
    (tmp_path / "broken").touch()
    done = cli(*arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert "ZeroDivisionError" in json.loads(done.stdout)["results"][0]["reason"]


def test_the_manuals_suite_and_the_shipped_one_can_run_in_every_library(dry, tmp_path):
    (text,) = re.findall(r"```yaml\n(.*?)```", (Path(__file__).parent.parent / "docs/checks.md").read_text(), re.DOTALL)
    (tmp_path / "manual.yaml").write_text(text)
    for path in (tmp_path / "manual.yaml", "quick"):
        assert set(rlcompare.check(path, lib=LIBRARIES, dry_run=True).table["status"]) == {"can run"}
