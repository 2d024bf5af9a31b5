"""Adding seeds one by one, to the entries that an open question needs them from."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import pandas as pd

from rlcompare.analysis.answers import answer
from rlcompare.analysis.comparison import check_margin, scores_of
from rlcompare.analysis.curves import seed_curves
from rlcompare.analysis.entries import Store, read_entries
from rlcompare.analysis.measures import MEASURES, with_damage
from rlcompare.analysis.questions import questions_of
from rlcompare.analysis.sequential import DEFAULT_MAX_SEEDS, FEWEST_SEEDS, Design
from rlcompare.errors import InputError
from rlcompare.store import write
from rlcompare.store.damage import is_damaged
from rlcompare.store.read import read_runs
from rlcompare.store.schema import FAILED, FINISHED, OUT_OF_TIME

if TYPE_CHECKING:
    from rlcompare.plan import Plan, Run

#: An entry's id and a seed.
_Key = tuple[str, int]


class Schedule:
    """Which run of a sequential study to train next. Nothing is written until a run has ended.

    A failed seed is not replaced: it counts towards `max_seeds` and weighs on the answer. The design is written into
    the runs, and the answers that steer it are those of `compare`. So a later `compare` gives the ones that ended it.
    """

    def __init__(
        self,
        plan: "Plan",
        store: Store,
        *,
        max_seeds: int | None = None,
        margin: float | None = None,
        deadline: float = math.inf,
    ) -> None:
        """Raise InputError if no such study is possible. No run begins after the `deadline`, by `time.monotonic`."""
        self._plan, self._store, self.deadline = plan, store, deadline
        tasks = {entry.entry_id: entry.task_id for entry in plan.entries}
        runs = read_runs(store, empty_ok=True)
        if runs["entry_id"].isin(tasks).any():  # The store may rank tasks together that have different ids.
            known = read_entries(store, asked=tasks).drop_duplicates("entry_id").set_index("entry_id")["task_id"]
            joined = {task_id: known[entry_id] for entry_id, task_id in tasks.items() if entry_id in known}
            tasks = {entry_id: joined.get(task_id, task_id) for entry_id, task_id in tasks.items()}
        rivals, self._tasks = Counter(tasks.values()), tasks
        self._contested = {entry_id for entry_id, task_id in tasks.items() if rivals[task_id] > 1}
        self._looked = _first_looks(runs[runs["entry_id"].isin(self._contested)], self._contested)
        self.design = _design(plan, self._looked, max_seeds, margin)
        others = (seed for seed in count() if seed not in plan.seeds)
        self._seeds = [*plan.seeds, *islice(others, self.design.max_seeds - len(plan.seeds))]
        stored = set(runs[["entry_id", "seed"]].itertuples(index=False, name=None))
        #: The runs that it begins with. They include the later seeds that the store has: the answers rest on those too,
        #: so a forced command must train them again, and any command must retry the ones that did not finish.
        self.first = [
            entry.run(seed)
            for place, seed in enumerate(self._seeds)
            for entry in plan.entries
            if seed in plan.seeds
            or (
                entry.entry_id in self._contested
                and (place < self.design.first_seeds or (entry.entry_id, seed) in stored)
            )
        ]
        self._begun = set(map(_key, self.first))
        self._under_way = set(self._begun)
        self._pursued: set[str] | None = None

    @property
    def possible(self) -> list["Run"]:
        """Every run that it may come to."""
        later = (entry.run(seed) for seed in self._seeds for entry in self._plan.entries)
        return [run for run in later if run.entry.entry_id in self._contested or run.seed in self._plan.seeds]

    def ended(self, run: "Run") -> None:
        """Call this for each run, also for one that needed no training."""
        self._under_way.discard(_key(run))
        self._pursued = None

    def more(self, most: int | None = 1) -> list["Run"]:
        """Return further runs, which then count as under way: at `most` so many, or with None one for each entry.

        They are chosen by the seeds that have ended, so that no core waits for a look. The entry with fewest is first.
        """
        if monotonic() >= self.deadline:
            return []
        if self._pursued is None:
            self._pursued = self._look()
        following = []
        for entry in self._plan.entries:
            lacking = (place for place, seed in enumerate(self._seeds) if (entry.entry_id, seed) not in self._begun)
            if entry.entry_id in self._pursued and (place := next(lacking, None)) is not None:
                following.append((place, entry.run(self._seeds[place])))
        runs = [run for _, run in sorted(following, key=lambda pair: pair[0])[:most]]
        self._begun.update(map(_key, runs))
        self._under_way.update(map(_key, runs))
        return runs

    def record(self) -> pd.DataFrame:
        """Write the design into the runs that have ended, and return the entries' runs. Earlier looks stay counted."""
        runs = read_entries(self._store, asked=self._contested)
        runs = runs[runs["entry_id"].isin(self._contested)]
        ended = runs["status"].isin([FINISHED, FAILED]) & ~is_damaged(runs)
        if self.deadline < math.inf:
            ended |= runs["error"].fillna("").str.startswith(OUT_OF_TIME)
        # A forced run under way is about to replace the result that the store shows.
        ended &= ~pd.MultiIndex.from_frame(runs[["entry_id", "seed"]]).isin(self._under_way)
        texts = {}
        for entry_id, own in runs.groupby("entry_id")["design"]:
            first = max(self.design.first_seeds, looked := self._looked[str(entry_id)])
            # Its seeds were chosen by hand and have got no more, so what they showed stands as it was.
            if own.isna().all() and len(own) == looked > self.design.first_seeds and self.design.margin is None:
                continue
            design = replace(self.design, first_seeds=first, max_seeds=max(first, self.design.max_seeds))
            covering = Design.covering([design, *map(Design.parse, own.dropna().unique())])
            texts[entry_id] = replace(covering or design, margin=design.margin).to_json()
        designs = runs["entry_id"].map(texts)
        stale = ended & designs.notna() & (runs["design"] != designs)
        for path, text in zip(runs.loc[stale, "path"], designs[stale], strict=True):
            write.amend(Path(path), design=text)
        return runs.assign(design=designs)[ended]

    def _look(self) -> set[str]:
        """Return the entries that some open question needs more seeds of. A task is open until each has a result."""
        if len(self._under_way) == len(self._begun):
            return set(self._contested)
        runs = self.record()
        # Only the seeds before an entry's first that is under way count: which ends first may depend on the score.
        runs = runs[[self._is_in_turn(key) for key in zip(runs["entry_id"], runs["seed"], strict=True)]]
        unknown = {entry_id for entry_id, _ in self._under_way} - set(runs["entry_id"])
        waiting = {self._tasks[entry_id] for entry_id in unknown}
        pursued = {entry_id for entry_id in self._contested if self._tasks[entry_id] in waiting}
        if len(runs):
            curves = seed_curves(runs)
            runs, ids = with_damage(runs, curves), dict(zip(runs["entry"], runs["entry_id"], strict=True))
            for question in questions_of(runs, scores_of(runs, curves), self._margin):
                if not question.is_across:
                    entries = question.distinct("entry")
                    pursued.update(ids[entries[place]] for place in answer(question).pursued())
        return pursued

    def _is_in_turn(self, key: _Key) -> bool:
        entry_id, seed = key
        earlier = self._seeds[: self._seeds.index(seed)] if seed in self._seeds else self._seeds
        return not any((entry_id, other) in self._under_way for other in earlier)

    def _margin(self, measure: str) -> float | None:
        return self.design.margin if MEASURES[measure].is_return else None


def follow(schedule: Schedule, train: Callable[[Sequence["Run"]], object]) -> None:
    """Follow a schedule to its end. `train` stores failures and raises none.

    It may take further runs from the schedule by itself. Where it does not, as on a cluster, they go out in rounds.
    """
    due = schedule.first
    while due:
        train(due)
        for run in due:
            schedule.ended(run)
        due = schedule.more(None)
    schedule.record()


def _first_looks(stored: pd.DataFrame, contested: set[str]) -> dict[str, int]:
    """Return each entry's seeds at its first look so far. Seeds that were chosen by hand were looked at together."""
    looked = dict.fromkeys(contested, 0)
    for entry_id, texts in stored[stored["status"] == FINISHED].groupby("entry_id")["design"]:
        earlier = Design.covering(map(Design.parse, texts.dropna().unique()))
        looked[str(entry_id)] = earlier.first_seeds if earlier else len(texts)
    return looked


def _design(plan: "Plan", looked: dict[str, int], max_seeds: int | None, margin: float | None) -> Design:
    check_margin(margin)
    most = max(DEFAULT_MAX_SEEDS, len(plan.seeds)) if max_seeds is None else max_seeds
    if not looked:
        raise InputError("--until-decided needs two entries with one environment and budget, as from --lib sb3,pfrl.")
    if most < len(plan.seeds):
        raise InputError(
            f"--max-seeds {most} is below the {len(plan.seeds)} seeds asked for. Raise it, or ask for fewer."
        )
    if most < FEWEST_SEEDS:
        raise InputError(f"--max-seeds {most} allows no winner. Make it {FEWEST_SEEDS} or more.")
    first = max(FEWEST_SEEDS, len(plan.seeds), min(looked.values()))
    asked = () if list(plan.seeds) == list(range(len(plan.seeds))) else tuple(plan.seeds)
    return Design(min(first, most), most, margin, asked)


def _key(run: "Run") -> _Key:
    return run.entry.entry_id, run.seed
