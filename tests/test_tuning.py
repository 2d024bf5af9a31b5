"""`tune`, with made-up returns in place of training."""

import math
import re
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

import rlcompare
from harness import LIBRARIES, plan
from rlcompare import InputError, RunError
from rlcompare.cli import tune as command
from rlcompare.runner.rows import planned_row
from rlcompare.spec.files import parse_yaml
from rlcompare.spec.settings import SHARED, SQUASHING
from rlcompare.store import write
from rlcompare.store.layout import Slot
from rlcompare.store.schema import STOPPED
from rlcompare.studies.tuning import running
from rlcompare.studies.tuning.candidates import Candidates
from rlcompare.studies.tuning.space import Options, make_space

pytestmark = pytest.mark.xdist_group("tuning")

RATES = {"learning_rate": {"low": 1e-5, "high": 1e-1, "log": True}}
SMALL = {"lib": "sb3", "space": RATES, "trials": 8, "round_size": 4, "trial_seeds": 1, "seeds": 1}


class Killed(BaseException):
    pass


class MadeUp:
    """Stands in for the trainer. Returns rise in a line, and highest at a learning rate of 0.001."""

    def __init__(self, patch):
        self.trained, self.fails, self.lives = [], lambda run: False, math.inf
        patch.setattr(running, "Pool", lambda *_: nullcontext())
        patch.setattr(running, "plan_with", lambda pool, request, *_, **__: self.plan(request))
        patch.setattr(running, "Trainer", self.trainer)

    def plan(self, request):
        return plan(request.study.model_dump(), None, request.flags.settings, steps=960, evaluation={"every": 320})

    def trainer(self, pool, store, force, progress, controls, callbacks, cluster):
        def train(runs):
            for run in runs:
                if not (slot := Slot.of(store, run.keys)).finished.exists():
                    self.train(run, slot, callbacks)

        return SimpleNamespace(train=train, limit_jobs=lambda *_, **__: None)

    def train(self, run, slot, callbacks):
        row = {**planned_row(run, 1), "status": "running", "train_seconds": 1.0}
        folder = write.begin(slot, row)
        if len(self.trained) >= self.lives:
            raise Killed
        self.trained.append(run)
        height = 100 - 10 * abs(3 + math.log10(run.entry.spec["settings"]["learning_rate"])) + run.seed % 3
        curve, end = {}, {"status": "finished"}
        for step in (0, 320, 640, 960):
            curve[step] = height * step / 960
            seen = SimpleNamespace(run_id=run.run_id, step=step, returns=[curve[step]])
            if self.fails(run):
                end = {"status": "failed", "error": "It diverged."}
                break
            if any(callback(seen) for callback in callbacks):
                end = {"status": "interrupted", "error": STOPPED}
                break
        write.write_table(folder, "evaluations", row, {"step": list(curve), "episode_return": list(curve.values())})
        for table in ("episodes", "metrics"):
            write.write_table(folder, table, row, {})
        write.write_run(folder, {**row, **end, "steps": step})
        if end["status"] == "finished":
            write.publish(slot)


def tune(store, algorithm="ppo", **options):
    options = {**SMALL, "settings": {"learning_rate": 1e-7}, **options}
    return rlcompare.tune(algorithm, "CartPole-v1", output=store, progress=False, **options)


@pytest.fixture
def made_up(monkeypatch):
    return MadeUp(monkeypatch)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    store = tmp_path_factory.mktemp("tuned")
    with pytest.MonkeyPatch.context() as patch:
        trained = MadeUp(patch).trained
        tuning = tune(store, lib="sb3,pfrl", trial_seeds=2, seeds=3)
    return SimpleNamespace(store=store, tuning=tuning, trained=trained)


def test_libraries_that_score_alike_get_the_same_trials(unbroken):
    first, second = (rows["settings"].tolist() for _, rows in unbroken.tuning.trials.groupby("library"))
    assert first == second
    assert len(first) == 8


def test_the_store_gets_only_the_winners_and_the_untuned_on_seeds_that_chose_nothing(unbroken):
    runs, tried = (rlcompare.load(store, "run") for store in (unbroken.store, unbroken.store / "trials"))
    assert Counter(runs["label"].fillna("")) == {"": 6, "tuned": 6}
    assert (set(runs["seed"]), set(tried["seed"])) == ({0, 1, 2}, {1_000_000, 1_000_001})
    winner, trials = unbroken.tuning.winners.iloc[0], unbroken.tuning.trials
    assert winner["trial"] == trials.loc[trials["score"].idxmax(), "trial"]
    assert winner["untuned"] == pytest.approx(61)
    assert winner["tuned"] == pytest.approx(trials["score"].max() - 0.5)


def test_a_pruned_trial_stops_early_and_gets_no_further_seed(unbroken):
    trials, tried = unbroken.tuning.trials, rlcompare.load(unbroken.store / "trials", "run")
    pruned = trials.loc[trials["status"] == "pruned", "entry_id"]
    assert len(pruned)
    assert tried.loc[tried["entry_id"].isin(pruned), "steps"].tolist() == [320] * len(pruned)


def test_the_preset_is_the_very_entry_that_was_scored(unbroken):
    scored = unbroken.tuning.comparison.entries.query("label == 'tuned'").set_index("library")["entry_id"]
    for library, preset in unbroken.tuning.winners[["library", "preset"]].to_numpy():
        (entry,) = plan(preset, "CartPole-v1", libraries=library).entries
        assert (entry.entry_id, entry.label) == (scored[library], "tuned")


def test_a_killed_search_ends_as_an_unbroken_one_and_trains_nothing_twice(unbroken, made_up, tmp_path):
    made_up.lives = 11
    with pytest.raises(Killed):
        tune(tmp_path, trial_seeds=2)
    made_up.lives = math.inf
    assert tune(tmp_path, trial_seeds=2).trials.equals(
        unbroken.tuning.trials.query("library == 'sb3'").reset_index(drop=True)
    )
    assert max(Counter(run.run_id for run in made_up.trained).values()) == 1


def test_a_cluster_cannot_stop_trials_and_still_ends_as_one_machine_does(unbroken, made_up, tmp_path):
    trials = tune(tmp_path, trial_seeds=2, on="slurm").trials
    assert trials.equals(unbroken.tuning.trials.query("library == 'sb3'").reset_index(drop=True))
    assert set(rlcompare.load(tmp_path / "trials", "run")["status"]) == {"finished"}


def test_a_failed_trial_cannot_win_is_reported_and_is_tried_again(made_up, tmp_path, capsys):
    made_up.fails = lambda run: run.seed == 1_000_001 and run.entry.label == "trial 1"
    (tmp_path / "space.yaml").write_text("learning_rate: [0.001]")
    flags = {"lib": ["sb3"], "space": str(tmp_path / "space.yaml"), "trials": "2", "seeds": "1"}
    command.command("ppo", "CartPole-v1", **flags, assigned=["learning_rate=1e-7"], output=str(tmp_path))
    out = capsys.readouterr().out
    assert "sb3: 1 of 2 trials failed (It diverged.)" in out
    assert "sb3: no trial beat the config as given" in out
    made_up.fails = lambda run: False
    tuning = tune(tmp_path, space=flags["space"], trials=2, trial_seeds=2)
    assert (tuning.winners.loc[0, "trial"], tuning.notes) == (1, ())


def test_a_library_with_no_finished_trial_ends_the_command(made_up, tmp_path):
    made_up.fails = lambda run: True
    with pytest.raises(RunError, match=r"No trial of sb3 finished.*It diverged"):
        tune(tmp_path, trials=2)


def test_values_that_one_library_refuses_are_drawn_again_for_all(made_up, tmp_path):
    tuning = tune(tmp_path, "a2c", lib="sb3,pfrl", space={"normalize_advantage": [True, False], **RATES}, trials=4)
    assert not any(run.entry.spec["settings"]["normalize_advantage"] for run in made_up.trained)
    assert tuning.winners["finished"].tolist() == [4, 4]
    assert "pfrl a2c cannot run with normalize_advantage=true" in tuning.notes[-1]


@pytest.mark.parametrize("algorithm", SHARED)
def test_every_library_takes_both_ends_of_the_default_space(algorithm):
    entries = plan(algorithm, "Pendulum-v1" if algorithm in SQUASHING else "CartPole-v1").entries
    entries = [entry for entry in entries if entry.library.name in LIBRARIES]
    space, candidates = make_space(None, (), entries), Candidates(entries)
    ends = [each.written if isinstance(each, Options) else [each.low, each.high] for each in space.values()]
    drawn = [{name: values[end] for name, values in zip(space, ends, strict=True)} for end in (0, -1)]
    made = [candidates.entry(entries[0].library.title, values) for values in drawn]
    assert [entry.spec["settings"]["learning_rate"] for entry in made] == [3e-5, 1e-2]
    assert {entry.task_id for entry in made} == {entries[0].task_id}


def test_the_space_of_the_manual_is_valid_and_keep_leaves_a_setting_out():
    (text,) = re.findall(r"```yaml\n(.*?)```", (Path(__file__).parents[1] / "docs/tuning.md").read_text(), re.DOTALL)
    space = make_space(parse_yaml(text, ""), ["gamma"], plan("ppo", "CartPole-v1", libraries="sb3").entries)
    assert list(space) == ["learning_rate", "epochs", "hidden_sizes", "clip_range"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"gama": [0.9]}}, "Did you mean 'gamma'"),
        ({"space": {"gamma": 0.9}}, "gamma must list its values"),
        ({"space": {"gamma": {"low": 0.9, "high": 2}}}, "gamma must be at most 1"),
        ({"space": {"gamma": {"low": 0.9, "high": 0.5}}}, "low below high"),
        ({"space": {"gamma": {"low": 0, "high": 1, "log": True}}}, "low above 0"),
        ({"space": {"hidden_sizes": {"low": 8, "high": 64}}}, "a list of values"),
        ({"space": {"log_std_init": [0, 1]}}, "no effect here"),
        ({"space": {"rollout_steps": [7]}}, "draws in a row were refused.*multiple of n_envs"),
        ({"keep": "epochs"}, "which is not searched"),
        ({"seeds": [1_000_000]}, "choose the winners"),
        ({"trials": 1}, "--trials must be at least 2"),
        ({"trials": 1e6}, "at most 200,000"),
        ({"measure": "train_seconds"}, "--measure must be"),
        ({"algorithm": "ppo,a2c"}, "one algorithm on one environment"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(made_up, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        tune(tmp_path / "results", **options)
    assert not (tmp_path / "results").exists()


def test_a_missing_optuna_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match="pip install 'optuna"):
        tune(tmp_path)
