"""What would settle an open question, and at what cost."""

import math
import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rlcompare.analysis.answers import Answer
from rlcompare.analysis.measures import LATE_RETURN, TRAIN_SECONDS
from rlcompare.analysis.questions import Question
from rlcompare.analysis.sequential import DEFAULT_MAX_SEEDS
from rlcompare.store.layout import DEFAULT_STORE

_ID_LENGTH = 8


@dataclass(frozen=True)
class Advice:
    #: About how many seeds each entry in doubt would have by then.
    seeds: int
    #: None for runs that rlcompare cannot add to.
    command: str | None = None
    minutes: float = math.nan


def advise(answer: Answer, everything: pd.DataFrame, store: str) -> Advice | None:
    """Return None if the question is settled, or not worth settling. `everything` is all the store's runs."""
    question, ranking = answer.question, answer.ranking
    rivals = [rival for rival in answer.open_rivals if not ranking.outdated[rival]]
    if question.reference:
        rivals = [rival for rival in rivals if ranking.asked[answer.choice.taken if answer.choice else 0, rival]]
    if not answer.choice or not rivals or question.is_outdated:
        return None
    if question.is_across and ranking.design:  # Further seeds would not count.
        return None
    needs = [ranking.seeds_needed(answer.choice.taken, rival) for rival in rivals]
    if None in needs:
        return None
    seeds = max(filter(None, needs))
    if question.is_imported:
        return Advice(seeds)
    is_sequential = answer.measure == LATE_RETURN and not question.is_across and not question.reference
    flags = ["--until-decided"] if is_sequential else ["--seeds", str(seeds)]
    if is_sequential and seeds > DEFAULT_MAX_SEEDS:
        flags += ["--max-seeds", str(ranking.most_seeds)]
    if (margin := question.margins(answer.measure)) is None and ranking.design:
        margin = ranking.design.margin
    if is_sequential and margin is not None:
        flags += ["--margin", f"{margin:g}"]
    if store != DEFAULT_STORE:
        flags += ["-o", store]
    trained = [ranking.names[place] for place in (answer.choice.taken, *rivals)] if is_sequential else ranking.names
    command = shlex.join(["rlcompare", "run", *_selection(question, everything), "--stored", *flags])
    return Advice(seeds, command, _minutes(question, trained, seeds))


def _selection(question: Question, everything: pd.DataFrame) -> list[str]:
    """Return the arguments that choose the question's entries from the store."""
    algorithms, libraries = question.distinct("algorithm"), question.distinct("library")
    rivals = everything[everything["algorithm"].isin(algorithms)]
    tasks = rivals.groupby("env")["task_id"].nunique()
    envs = [
        task["env"][0] if tasks[task["env"][0]] == 1 else task["task_id"][0][:_ID_LENGTH] for task in question.tasks
    ]
    others = set(rivals.loc[rivals["task_id"].isin(question.distinct("task_id")), "library"]) - set(libraries)
    return [",".join(algorithms), ",".join(envs), *(["--lib", ",".join(libraries)] if others else [])]


def _minutes(question: Question, names: list[str], seeds: int) -> float:
    """By the clock, with as many runs at once as there were before."""
    seconds = 0.0
    for task in question.tasks:
        wall = (task[TRAIN_SECONDS] + np.nan_to_num(task["eval_seconds"].astype(float))) / np.maximum(task["jobs"], 1)
        for name in names:
            own = task["name"] == name
            known = wall[own & np.isfinite(wall)] if np.isfinite(wall[own]).any() else wall[np.isfinite(wall)]
            seconds += max(seeds - int(own.sum()), 0) * (known.mean() if len(known) else math.nan)
    return seconds / 60
