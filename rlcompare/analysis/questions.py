"""The questions that a store raises. Each is a family of its own, so no answer depends on the entries outside it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rlcompare.analysis.aggregates import largest_grid
from rlcompare.analysis.contests import Contest, Tour
from rlcompare.analysis.measures import timed_when_busy
from rlcompare.analysis.ranking import Ranking
from rlcompare.analysis.selection import matching
from rlcompare.analysis.sides import Runs
from rlcompare.errors import InputError, suggestion
from rlcompare.store.schema import OWN_PROTOCOL

#: The question across so many tasks comes before those of the single tasks.
_MANY_TASKS = 5

#: Takes a measure, and returns the margin that was given for it, if any.
Margins = Callable[[str], float | None]


@dataclass(frozen=True)
class Question:
    """Which of some entries is best: those of one algorithm, or of all if that is None, on one task or on several."""

    #: Each task's runs. Across tasks, the entries have the same names on each and come in the same order.
    tasks: tuple[Runs, ...]
    algorithm: str | None
    margins: Margins
    #: The name of the entry that the others are set against, if only that is asked.
    reference: str | None = None
    _rankings: dict[str, Ranking] = field(default_factory=dict, init=False, compare=False)

    @property
    def is_across(self) -> bool:
        return len(self.tasks) > 1

    @property
    def is_imported(self) -> bool:
        return self.tasks[0]["protocol"][0] != OWN_PROTOCOL

    @property
    def is_outdated(self) -> bool:
        return bool(self.tasks[0]["outdated"].all())

    def distinct(self, column: str) -> list[str]:
        return list(dict.fromkeys(value for task in self.tasks for value in task[column]))

    def has(self, measure: str) -> bool:
        return all(np.isfinite(task[measure]).any() for task in self.tasks)

    def ranking(self, measure: str) -> Ranking:
        if measure not in self._rankings:
            contests = [Contest.of(task, measure, self.margins(measure), self.reference) for task in self.tasks]
            envs = [task["env"][0] for task in self.tasks]
            self._rankings[measure] = Tour(contests, envs) if self.is_across else contests[0]
        return self._rankings[measure]

    def among(self, names: Sequence[str]) -> "Question":
        """Return the question of which of these is best."""
        if self.reference is None and len(names) == len(self.distinct("name")):
            return self
        tasks = tuple(_rows(task, np.flatnonzero(np.isin(task["name"], names))) for task in self.tasks)
        return replace(self, tasks=tasks, reference=None)


def questions_of(
    runs: pd.DataFrame, scores: pd.DataFrame, margins: Margins, against: str | None = None
) -> list[Question]:
    """Return the questions in the order in which they are answered: current before outdated, own before imported.

    A task with one algorithm has one question, and an algorithm with one entry beside others raises none of its own.
    """
    joined = scores.join(runs[["host", "device", "design", "eval_seconds", "outdated"]]).assign(
        jobs=runs["jobs"].fillna(0),
        busy=timed_when_busy(runs),
        place=np.arange(len(runs)),
    )
    columns = {name: joined[name].to_numpy() for name in joined}

    def question(algorithm: str | None, *tasks: pd.DataFrame) -> Question:
        return Question(tuple(_rows(columns, task["place"].to_numpy()) for task in tasks), algorithm, margins)

    found = []
    keys = joined[["place", "protocol", "task_id", "env", "algorithm", "entry", "name", "outdated"]]
    for _, task in keys.groupby("task_id", sort=False):
        algorithms = dict(iter(task.groupby("algorithm", sort=False)))
        for algorithm, own in algorithms.items():
            if len(algorithms) == 1 or own["entry"].nunique() > 1:
                found.append(question(str(algorithm), own))
        if len(algorithms) > 1:
            found.append(question(None, task))
    current = keys[~joined["outdated"] & (joined["lost"] | joined["lowest"].notna())]
    for (_, algorithm), own in current.groupby(["protocol", "algorithm"], sort=False):
        if len(grid := largest_grid(own).sort_values("name", kind="stable")):
            found.append(question(str(algorithm), *(task for _, task in grid.groupby("task_id", sort=False))))
    found.sort(
        key=lambda each: (
            each.is_outdated,
            each.is_imported,
            len(each.distinct("name")) < 2,
            len(each.tasks) < _MANY_TASKS,
        )
    )
    return found if against is None else list(_against(found, runs, against))


def _against(questions: Sequence[Question], runs: pd.DataFrame, text: str) -> Iterator[Question]:
    """Yield the widest questions in which the text names one entry: "sb3" is one entry for each algorithm."""
    entries = runs.drop_duplicates("entry")
    named = {entry["entry"] for entry in matching(text, entries.to_dict("records"))}
    if not named:
        raise InputError(f"--against {text!r} names no entry here. {suggestion(text, entries['name'].unique())}")
    asked, unclear = [], {}
    for question in questions:
        found = {name for task in question.tasks for name in task["name"][np.isin(task["entry"], list(named))]}
        if len(found) == 1 and len(question.distinct("name")) > 1:
            asked.append(replace(question, reference=found.pop()))
        elif len(found) > 1 and question.algorithm:
            unclear = dict.fromkeys(sorted(found))
    if unclear:
        raise InputError(f"--against {text!r} could be any of {', '.join(map(repr, unclear))}. Give one full name.")
    if not asked:
        raise InputError(f"--against {text!r} must name one entry that shares a task with another.")
    whole = {task for question in asked if question.algorithm is None for task in question.distinct("task_id")}
    for question in asked:
        if question.algorithm is None or question.is_across or question.distinct("task_id")[0] not in whole:
            yield question


def _rows(runs: Runs, places: np.ndarray) -> Runs:
    return {name: values[places] for name, values in runs.items()}
