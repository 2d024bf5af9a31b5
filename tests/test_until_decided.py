"""The rounds of `--until-decided`, with made-up scores in place of training."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from rlcompare import InputError, compare
from rlcompare.studies.until_decided import first_round, until_decided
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
        until_decided(self, self.train, self.store, **options)
        return {library: len(seeds) for library, seeds in self.trained.items()}

    def verdicts(self):
        return compare(self.store, measures="final_return").comparisons["verdict"].tolist()


def wavering(mean, spread, seeds=20):
    return mean + spread * np.resize([1, -1], seeds)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def test_seeds_go_only_to_entries_still_in_doubt(store):
    study = Study(store, {"a": wavering(400, 60), "b": wavering(400, -60), "c": wavering(-900, 1)})
    assert study.run(max_seeds=8) == {"a": 8, "b": 8, "c": 5}
    assert study.verdicts() == ["undecided", "better", "better"]
    assert study.run(max_seeds=8) == {"a": 8, "b": 8, "c": 5}


def test_the_first_round_can_be_listed_without_writing(store):
    runs = first_round(Study(store, dict.fromkeys("ab")), store)
    assert [(run.entry.library, run.seed) for run in runs] == [(name, seed) for seed in range(5) for name in "ab"]
    assert not store.exists()


def test_a_forced_command_trains_again_every_seed_that_the_verdict_rests_on(store):
    scores = {"a": wavering(400, 1), "b": [400] * 20}
    assert Study(store, scores).run() == {"a": 9, "b": 9}
    forced = Study(store, scores)  # It remembers no training, so it skips nothing.
    assert forced.run() == {"a": 9, "b": 9}


def test_a_later_compare_keeps_the_stricter_level_of_the_looks(store, tmp_path):
    scores = {"a": wavering(440, 35, 8), "b": [400] * 8}  # p = 0.019 at 8 seeds.
    study = Study(store, scores)
    assert study.run(max_seeds=8) == {"a": 8, "b": 8}
    assert study.verdicts() == ["undecided"]
    fixed = Study(tmp_path / "fixed", scores)
    fixed.train([entry.run(seed) for entry in fixed.entries for seed in range(8)])
    assert fixed.verdicts() == ["better"]


def test_a_later_compare_keeps_the_margin_of_the_run(store):
    study = Study(store, {"a": wavering(400, 30), "b": [400] * 20})
    assert study.run(margin=100) == {"a": 9, "b": 9}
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
        ("ab", 1, {"max_seeds": 2}, "3 or more"),
        ("abc", 1, {"max_seeds": 3}, "4 or more"),
        ("ab", 1, {"margin": -1}, "margin"),
    ],
)
def test_a_design_that_cannot_work_is_refused_before_training(store, libraries, seeds, options, message):
    with pytest.raises(InputError, match=message):
        Study(store, dict.fromkeys(libraries), seeds=tuple(range(seeds))).run(**options)
    assert not store.exists()
