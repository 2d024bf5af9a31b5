"""`ablate`, with made-up scores in place of training, and a quick run of benchmarks/simulate_ablations.py."""

import json
import runpy
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import rlcompare
from harness import _facts, plan
from rlcompare import InputError, cli
from rlcompare.analysis import attribution
from rlcompare.plan.variants import chain_between
from rlcompare.registry import discover
from rlcompare.runner.rows import planned_row
from rlcompare.runner.trainer import Trainer
from rlcompare.studies.ablating import running
from stores import add_entry, add_run

rates = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/simulate_ablations.py"))["rates"]

HARMLESS = {"gamma": 0.97, "hidden_sizes": [32], "gae_lambda": 0.9, "vf_coef": 0.4, "epochs": 5, "reward_scale": 2}


def config(lib="sb3", **settings):
    return {"lib": lib, "algorithm": "ppo", "env": "CartPole-v1", "steps": 3200, "settings": settings}


def store_runs(store, runs):
    """A low learning rate costs 200, and PFRL 80."""
    for run in runs:
        noise = np.random.default_rng(int(run.run_id, 16)).normal(0, 3)
        harm = 200 * (run.entry.spec["settings"]["learning_rate"] == 1e-6) + 80 * (run.entry.library.name == "pfrl")
        add_run(store, [20, 400 - harm + noise], **planned_row(run, 1) | {"eval_seconds": 0.0})


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """The trainers that were asked to train, one for each run."""
    asked = []

    def train(trainer, runs):
        asked.extend([trainer] * len(runs))
        store_runs(trainer.store, runs)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(running, "Pool", lambda *_: nullcontext(SimpleNamespace(jobs=1)))
    monkeypatch.setattr(running, "inspect_envs", lambda _, envs: [_facts(env.model_dump_json()) for env in envs])
    monkeypatch.setattr(Trainer, "require_buildable", lambda *_: None)
    monkeypatch.setattr(Trainer, "train", train)
    return asked


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("rlcompare.reporting.plotting.plot_ablation", lambda *_: None)


def chain(algorithm, env, a, b):
    entries = (plan(algorithm, env, **side, steps=32000).entries[0] for side in (a, b))
    return chain_between(*entries, discover())


@pytest.mark.parametrize("shape", ["normal", "two-humped"])
def test_with_nothing_planted_at_most_one_trial_in_twenty_finds_anything(shape):
    assert rates(300, 0, shape, 6, [10])["is_wrong"] <= 0.05


def test_one_cause_among_twelve_ranks_first_for_a_few_variants():
    found = rates(100, 0, "normal", 12, [10], harm=3)
    assert found["ranks_first"] >= 0.9
    assert found["is_wrong"] <= 0.05
    assert found["variants"] < 5


def test_failed_runs_rank_but_show_no_cause():
    evidence = attribution.Evidence({0: 400.0 + np.arange(10), 1: np.full(10, np.nan)}, start=20)
    row = attribution.judge(evidence, (0, 1), attribution.span_level(1), margin=20)
    assert (row["effect"], row["verdict"], row["reason"]) == (384.5, "undecided", "it rests on failed seeds")


def test_published_native_values_and_what_one_library_cannot_take_change_in_the_library_that_can():
    made = chain("dqn", "CartPole-v1", *({"libraries": name, "mode": "defaults"} for name in ("tianshou", "sb3")))
    homes = {each.names: entry.library.name for each, entry in zip(made.differences, made.entries[1:], strict=True)}
    assert homes["native.tianshou.is_double",] == homes["n_step",] == "tianshou"
    assert homes["library",] == homes["max_grad_norm",] == "sb3"
    assert all(list({**each.a, **each.b}) == list(each.names) for each in made.differences)
    assert made.entries[1].translation.native == made.entries[0].translation.native | {"is_double": False}


def test_settings_that_depend_on_each_other_change_in_an_order_that_runs():
    a = {"n_envs": 3, "train_freq": 3, "exploration": "none"}
    b = {"n_envs": 4, "train_freq": 4, "exploration": "gaussian", "noise_std": 0.3}
    sides = (plan("td3", "Pendulum-v1", each, libraries="sb3", steps=2400).entries[0] for each in (a, b))
    noise, tied = chain_between(*sides, discover()).differences
    assert (noise.names, noise.b) == (("exploration",), {"exploration": "gaussian", "noise_std": 0.3})
    assert set(tied.names) == {"n_envs", "train_freq"}


def test_variants_find_a_dataset_that_lies_beside_its_config(tmp_path):
    (tmp_path / "demos/data").mkdir(parents=True)
    (tmp_path / "demos/data/metadata.json").write_text("{}")
    (tmp_path / "bc.yaml").write_text("{algorithm: bc, env: CartPole-v1, settings: {dataset: demos}}")
    changes = ({}, {"learning_rate": 0.5, "batch_size": 7})
    sides = (plan(tmp_path / "bc.yaml", None, each, libraries="tianshou").entries[0] for each in changes)
    assert {each.names for each in chain_between(*sides, discover()).differences} == set(zip(changes[1]))


def test_two_configs_give_the_cause_and_the_remainder_as_json_and_in_the_report(trained, capsys):
    Path("a.json").write_text(json.dumps(config()))
    Path("<b>.json").write_text(json.dumps(config("pfrl", **HARMLESS, learning_rate=1e-6)))
    with pytest.raises(SystemExit, match="0"):
        cli.main(["ablate", "a.json", "<b>.json", "--seeds", "5", "--json", "--figure", "f.svg"])
    out, err = capsys.readouterr()
    result = json.loads(out)
    assert [row["setting"] for row in result["effects"] if row["cause"]] == ["learning_rate", "library"]
    assert result["effects"][0]["low"] < 200 < result["effects"][0]["high"]
    assert result["remainder"]["low"] < 80 < result["remainder"]["high"]
    assert sum(row["effect"] for row in result["effects"]) == pytest.approx(result["gap"]["effect"])
    assert "8 differences, on 5 seeds. It trains 15 to 45 runs" in err
    assert len(trained) == result["cost"]["trained"] <= result["cost"]["one_cause"] == 30
    assert "learning_rate" in Path("f.svg").read_text()

    page = rlcompare.report().read_text()
    assert "Shown to cause it: learning_rate and library." in page
    assert "&lt;b&gt;.json (B)" in page
    assert result["implementation"][0]["text"][:30] in page
    assert set(rlcompare.compare().entries["label"]) == {"a.json", "<b>.json"}


def test_stored_entries_are_reused_and_compare_says_what_it_said(trained, undrawn):
    store_runs("results", plan(config(), seeds=2, libraries="sb3,pfrl").runs)
    store_runs("results", plan(config(learning_rate=1e-6), seeds=2, label="slow").runs)
    before = rlcompare.compare().comparisons

    first = rlcompare.ablate("pfrl", "slow", seeds=3)
    assert (first.cost["trained"], first.cost["reused"], len(trained)) == (5, 4, 5)
    assert rlcompare.compare().comparisons.equals(before)

    again = rlcompare.ablate("pfrl", first.b["entry_id"][:8], seeds=3)
    assert (len(trained), again.level) == (5, first.level)
    further = rlcompare.ablate("pfrl", "slow", seeds=2, fresh_seeds=True)
    assert (further.looks, further.level) == ([[0, 1, 2], [2, 3]], first.level / 4)


def test_a_gap_that_is_not_established_is_said_to_have_no_cause(trained, undrawn):
    a, b = config(learning_rate=1e-6), config("pfrl")
    found = rlcompare.ablate(a, b, seeds=5)
    assert "Shown to cause it: learning_rate." in found.summary
    unsure = " ".join(replace(found, gap=found.gap | {"verdict": "undecided"}).summary)
    assert "to cause it" not in unsure
    assert "Shown to act in its direction: learning_rate." in unsure


def test_seeds_that_may_have_chosen_the_pair_are_pointed_out(trained):
    store_runs("results", plan(config(), seeds=2, libraries="sb3,pfrl,tianshou").runs)
    notes = [rlcompare.ablate("sb3", "pfrl", fresh_seeds=fresh, dry_run=True).notes for fresh in (False, True)]
    assert ["--fresh-seeds" in " ".join(each) for each in notes] == [True, False]


def test_a_file_of_the_users_beside_the_records_is_none_of_them(trained):
    Path("results/ablations").mkdir(parents=True)
    Path("results/ablations/notes.json").write_text("[]")
    assert rlcompare.ablate(config(), config(gamma=0.9), dry_run=True).looks == [list(range(10))]


def test_a_dry_run_gives_the_cost_and_writes_nothing(trained):
    planned = rlcompare.ablate(config(), config(**HARMLESS), dry_run=True)
    assert [planned.cost[key] for key in ("least", "one_cause", "most")] == [20, 50, 70]
    assert len(planned.differences) == 6
    assert not trained
    assert not Path("results").exists()


def test_on_slurm_the_runs_go_to_a_trainer_with_a_cluster(trained, undrawn, monkeypatch):
    monkeypatch.setattr("rlcompare.runner.trainer.Cluster", lambda *_: SimpleNamespace(limit_workers=lambda *_: None))
    a = config() | {"slurm": {"partition": "long"}}
    rlcompare.ablate(a, config(gamma=0.9), seeds=2, on="slurm", slurm={"account": "rl"})
    assert {(trainer.slurm.partition, trainer.slurm.account) for trainer in trained} == {("long", "rl")}


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (config(), config(), {}, "same library with the same settings"),
        (config(), config() | {"steps": 6400}, {}, r"differ in steps \(3200 and 6400\)"),
        (config("sb3,pfrl"), config(), {}, "stands for 2 entries"),
        (config(), config(gamma=0.9), {"seeds": 1}, "at least 2 seeds"),
        ("sb3", "pfrll", {}, "neither a config file nor an entry.*'pfrl' on CartPole-v1"),
        ("sb3", "pfrl", {"steps": 100}, "cannot change"),
        ("sb3", "pfrl", {"settings": {"max_grad_norm": None}}, "cannot change"),
        ("sb3", "ppo", {}, "would not train today as it did: .* was None"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(trained, a, b, options, message):
    if isinstance(a, str):
        add_entry("results", [100])
        add_entry("results", [100], library="pfrl")
    with pytest.raises(InputError, match=message):
        rlcompare.ablate(a, b, **options)
    assert not Path("results/ablations").exists()
