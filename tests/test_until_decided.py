"""The rounds of `--until-decided`, with made-up scores in place of training."""

import json
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import rlcompare
from harness import QUICK, cli, toy
from rlcompare import InputError, compare
from rlcompare.runner import local
from rlcompare.store.schema import OUT_OF_TIME
from rlcompare.studies import until_decided
from rlcompare.studies.until_decided import Schedule, follow
from stores import add_entry


@dataclass
class Study:
    """Stands in for a plan and its trainer. `scores` has each library's final return for each seed."""

    store: object
    scores: dict
    seeds: tuple = (0,)

    def __post_init__(self):
        self.trained = {library: [] for library in self.scores}
        self.entries = [self.entry(library) for library in self.scores]

    def entry(self, library):
        (row,) = add_entry(self.store.with_name("ids"), [0], library=library)
        entry = SimpleNamespace(library=library, entry_id=row["entry_id"], task_id=row["task_id"])
        entry.run = lambda seed: SimpleNamespace(entry=entry, seed=seed)
        return entry

    def train(self, runs):
        for library, seed in ((run.entry.library, run.seed) for run in runs):
            if seed not in self.trained[library]:
                self.trained[library].append(seed)
                add_entry(self.store, [self.scores[library][seed]], first_seed=seed, library=library)

    def run(self, **options):
        follow(Schedule(self, self.store, **options), self.train)
        return {library: len(seeds) for library, seeds in self.trained.items()}

    def verdicts(self):
        return compare(self.store, measures="final_return").comparisons["verdict"].tolist()

    def answer(self):
        return compare(self.store).answers.iloc[0]


def wavering(mean, spread, seeds=20):
    return mean + spread * np.resize([1, -1], seeds)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def test_a_further_entry_leaves_what_seeds_chosen_by_hand_have_shown(store):
    scores = {"a": wavering(400, 30), "b": wavering(300, -30), "new": wavering(-900, 1)}
    study = Study(store, scores)
    study.train([entry.run(seed) for entry in study.entries[:2] for seed in range(10)])
    before = compare(store).answers.to_json()
    assert study.run() == {"a": 10, "b": 10, "new": 5}
    assert compare(store, library="a,b").answers.to_json() == before
    assert rlcompare.load(store, "run").dropna(subset="design")["library"].unique().tolist() == ["new"]


def test_seeds_go_only_to_entries_still_in_doubt(store):
    study = Study(store, {"a": wavering(400, 60), "b": wavering(400, -60), "c": wavering(-900, 1)})
    assert study.run(max_seeds=8) == {"a": 8, "b": 8, "c": 5}
    assert study.answer()["behind"] == ["c"]
    assert study.run(max_seeds=8) == {"a": 8, "b": 8, "c": 5}


def test_two_losers_are_never_split(store):
    study = Study(store, {"a": wavering(400, 5), "b": wavering(100, 60), "c": wavering(100, -60)})
    assert study.run() == {"a": 5, "b": 5, "c": 5}
    assert study.answer()["winner"] == "a"


def test_it_stops_once_the_bound_is_within_the_margin(store):
    study = Study(store, dict.fromkeys("abc", [500] * 20))
    assert study.run() == {"a": 5, "b": 5, "c": 5}
    assert study.answer()[["winner", "bound", "next"]].tolist() == [None, 0, None]


def test_a_free_core_gets_a_further_seed_before_the_look_is_complete(store):
    study = Study(store, {"a": wavering(400, 5), "b": wavering(100, 5)})
    schedule = Schedule(study, store)
    *others, last = schedule.first
    study.train(others)
    for run in others:
        schedule.ended(run)
    (early,) = schedule.more()
    assert (early.entry.library, early.seed) == ("a", 5)
    for run in (last, early):
        study.train([run])
        schedule.ended(run)
    assert schedule.more() == []
    assert study.answer()["winner"] == "a"


def test_a_seed_that_ends_early_waits_for_those_before_it(store):
    design = '{"first_seeds": 5, "max_seeds": 20, "margin": null}'
    add_entry(store, [100] * 6, library="b", design=design)
    add_entry(store, [400] * 4, library="a", design=design)
    add_entry(store, [400], library="a", first_seed=4, status="running")
    add_entry(store, [400], library="a", first_seed=5, design=design)
    assert compare(store).answers["winner"].tolist() == [None]


def test_a_winner_at_one_look_falls_if_later_seeds_undo_it(store):
    study = Study(store, {"a": [400] * 6 + [20] * 14, "b": wavering(100, 5)})
    study.run()
    study.train([entry.run(5) for entry in study.entries])
    assert study.answer()["winner"] == "a"
    study.train([entry.run(seed) for entry in study.entries for seed in range(6, 12)])
    assert study.answer()["winner"] is None


def test_a_design_of_format_1_still_holds_the_verdict_to_its_looks(store):
    design = '{"first_seeds": 5, "max_seeds": 20, "margin": 1}'
    for env, finals in (("Clear-v0", [460] * 8), ("Narrow-v0", [460, 300, 450, 455, 470, 465, 440, 445])):
        add_entry(store, finals, library="a", env=env, design=design)
        add_entry(store, [400] * 8, library="b", env=env, design=design)
    assert compare(store).answers[["winner", "margin"]][:2].to_numpy().tolist() == [["a", 1], [None, 1]]


def test_the_first_round_can_be_listed_without_writing(store):
    runs = Schedule(Study(store, dict.fromkeys("ab")), store).first
    assert [(run.entry.library, run.seed) for run in runs] == [(name, seed) for seed in range(5) for name in "ab"]
    assert not store.exists()


def test_a_forced_command_trains_again_every_seed_that_the_verdict_rests_on(store):
    scores = {"a": wavering(400, 60), "b": wavering(400, -60)}
    assert Study(store, scores).run(max_seeds=9) == {"a": 9, "b": 9}
    forced = Study(store, scores)  # It remembers no training, so it skips nothing.
    assert len(Schedule(forced, store).first) == 18


def test_a_later_compare_keeps_the_stricter_level_of_the_looks(store, tmp_path):
    scores = {"a": [460, 300, 450, 455, 470, 465, 440, 445], "b": [400] * 8}  # 7 wins of 8: p = 0.035.
    study = Study(store, scores)
    assert study.run(max_seeds=8, margin=0) == {"a": 8, "b": 8}
    assert study.verdicts() == ["undecided"]
    fixed = Study(tmp_path / "fixed", scores)
    fixed.train([entry.run(seed) for entry in fixed.entries for seed in range(8)])
    assert fixed.verdicts() == ["better"]


def test_a_later_compare_keeps_the_margin_of_the_run(store):
    study = Study(store, {"a": wavering(400, 30), "b": [400] * 20})
    assert study.run(margin=100) == {"a": 5, "b": 5}
    assert study.verdicts() == ["equivalent"]
    assert compare(store, margin=1).comparisons["verdict"][0] == "undecided"


def test_the_seeds_asked_for_are_all_trained(store):
    study = Study(store, {"a": wavering(400, 5), "b": wavering(100, 1)}, seeds=(7,))
    study.run()
    assert study.trained["a"] == [7, 0, 1, 2, 3]
    study.seeds = tuple(range(8))
    assert study.run() == {"a": 8, "b": 8}


def test_a_failed_seed_is_not_replaced_and_a_broken_entry_is_not_pursued(store):
    study = Study(store, {"a": [500, None] * 10, "b": wavering(300, 1), "c": [None] * 20})
    assert study.run(max_seeds=7) == {"a": 7, "b": 7, "c": 5}
    assert set(study.verdicts()) == {"undecided"}


@pytest.mark.parametrize(
    ("libraries", "seeds", "options", "message"),
    [
        ("a", 1, {}, "two entries"),
        ("ab", 6, {"max_seeds": 5}, "below the 6 seeds"),
        ("ab", 1, {"max_seeds": 4}, "5 or more"),
        ("ab", 1, {"margin": -1}, "margin"),
    ],
)
def test_a_design_that_cannot_work_is_refused_before_training(store, libraries, seeds, options, message):
    with pytest.raises(InputError, match=message):
        Study(store, dict.fromkeys(libraries), seeds=tuple(range(seeds))).run(**options)
    assert not store.exists()


TWO = {"algorithms": ["ppo", {"algorithm": "ppo", "label": "myopic", "settings": {"gamma": 0.5}}], "lib": "sb3"}
BRIEF = {"steps": 96, "eval_every": 96, "eval_episodes": 2, "settings": QUICK["ppo"], "progress": False}


def test_the_next_command_adds_seeds_to_the_very_entries_and_keeps_both_cores_busy(tmp_path):
    held, store = set(), tmp_path / "results"
    first = rlcompare.run(TWO, toy("Noisy"), seeds=4, output=store, **BRIEF)
    (command,) = compare(store).answers["next"]
    words = shlex.split(command)
    assert words[:2] == ["rlcompare", "run"]
    assert len(json.loads(cli(*words[1:], "--dry-run", "--json", cwd=Path.cwd()).stdout)["runs"]) == 10

    def note_seeds(evaluated):
        held.add(tuple(sorted(rlcompare.load(store, "run").query("status == 'running'")["seed"])))

    options = {"until_decided": True, "max_seeds": 6, "margin": 0, "jobs": 3, "callbacks": note_seeds}
    runs = rlcompare.run(*words[2:4], stored=True, output=store, progress=False, **options)
    assert set(runs["entry_id"]) == set(first["entry_id"])
    assert set(runs["status"]) == {"finished"}
    assert any({4, 5} <= set(seeds) for seeds in held), "a sixth seed trains before the look at five"
    with pytest.raises(InputError, match="leave out flags"):
        rlcompare.run(*words[2:4], stored=True, steps=5, output=store)


def test_max_time_ends_the_whole_study_with_the_answer_so_far(tmp_path, monkeypatch):
    def run_out(evaluated):
        if evaluated.seed == 2:
            for module in (local, until_decided):
                monkeypatch.setattr(module, "monotonic", lambda: time.monotonic() + 3600)

    options = {"until_decided": True, "max_time": "1h", "jobs": 1, "callbacks": run_out}
    runs = rlcompare.run(TWO, toy("Noisy"), output=tmp_path, **options, **BRIEF)
    assert sorted(runs["seed"]) == [0, 0, 1, 1, 2]
    assert compare(tmp_path).answers[["seeds", "reason"]].to_numpy().tolist()[0] in ([2, "leads"], [3, "leads"])


def test_a_run_that_the_deadline_stops_does_not_take_its_entrys_verdict(store):
    study = Study(store, {"a": wavering(400, 5), "b": wavering(100, 5)})
    add_entry(store, [400], library="a", first_seed=5, status="interrupted", error=f"{OUT_OF_TIME} of 3 s.")
    study.trained["a"].append(5)
    study.run(deadline=time.monotonic())
    assert study.answer()["winner"] == "a"


def test_entries_whose_default_intervals_differ_are_answered_and_continued_together(tmp_path):
    for n_envs in (2, 3):
        settings = {**QUICK["ppo"], "n_envs": n_envs, "rollout_steps": 48}
        options = {"lib": "sb3", "output": tmp_path, "progress": False}
        runs = rlcompare.run("ppo", toy("Noisy"), steps=168, eval_episodes=1, settings=settings, **options)
    assert rlcompare.load(tmp_path, "run")["task_id"].nunique() == 2
    assert compare(tmp_path, entry_ids=list(runs["entry_id"])).entries["late_return"].notna().all()
    algorithm, env = shlex.split(compare(tmp_path).answers["next"][0])[2:4]
    assert len(rlcompare.run(algorithm, env, stored=True, until_decided=True, dry_run=True, **options)) == 10
