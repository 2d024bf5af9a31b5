"""Comparing the entries of a store."""

import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.analysis.advice import advise
from rlcompare.analysis.aggregates import across_tasks, normalise
from rlcompare.analysis.answers import DEFAULT_MEASURES, Answer, Reason, answer
from rlcompare.analysis.curves import seed_curves
from rlcompare.analysis.entries import Store, entry_labels, read_entries
from rlcompare.analysis.inference import mean_interval
from rlcompare.analysis.measures import MEASURES, STEPS_TO_THRESHOLD, score_runs, with_damage
from rlcompare.analysis.notes import notes_on, notes_on_pairs, on_drivers
from rlcompare.analysis.questions import Question, questions_of
from rlcompare.analysis.selection import chosen
from rlcompare.analysis.sentences import sentences, subject
from rlcompare.analysis.verdicts import Pair, judge_pairs
from rlcompare.errors import InputError, suggestion
from rlcompare.spec.request import Names
from rlcompare.store.layout import DEFAULT_STORE
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, RUNNING

_IDENTITY = ["env", "name", "library", "algorithm", "protocol", "task_name", "task_id", "entry", "entry_id"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What a store says. A number that the seeds do not support, such as the interval of one seed, is NaN.

    Attributes:
        answers: A row for each question, with entries by their `name`. docs/statistics.md describes the columns: `env`,
            `algorithm`, `measure`, `winner`, `best`, `behind`, `recommended`, `reason`, `bound`, `next`,
            `next_minutes`, `next_seeds`, `margin`, `seeds`, `collapses`, `collapse_bound`, `higher_mean`, `against`,
            `beat_it`, `task_id`, `task_name`, `protocol`, and in words the `question` and its `sentences`.
        entries: A row for each entry: `env`, `name`, `library`, `algorithm`, `protocol`, `task_name`, `task_id`,
            `entry`, `entry_id`, `library_version`, `mode`, `label`, its number of runs that are `finished`, `failed`,
            `interrupted` and `running`, `steps_per_second`, `caveats`, and for each measure its mean with a 95%
            interval, as in `final_return`, `final_return_low`, `final_return_high`. With a threshold, `reached` counts
            the runs that met it.
        comparisons: A row for each pair of one task and each measure: `env`, `measure`, `a`, `b`, the `verdict` on `a`
            against `b`, the `gap` between their means (a less b) with the `low` and `high` ends of its t interval,
            `margin`, `more_seeds`, a `reason` where something stands in the way of a verdict, the `seeds` a side,
            whether the gap is `paired` and the study `sequential`, the `pairs` of its question, the interval's `level`,
            `task_id`, `task_name`, `a_entry` and `b_entry`.
        scores: A row for each run, on the index of `runs`: its entry's identity, `seed`, `status`, the `start` score
            at step 0, its curve's `lowest` and `highest`, each measure, `reached`, the `normalised` final return, and
            whether it is `lost`: weighed as a failure.
        aggregates: Across environments: `protocol`, `name`, `library`, `tasks`, `measure` ("iqm" or
            "optimality_gap"), `value`, `low`, `high`. Empty unless two entries share two environments, as are the next
            two.
        improvements: The probability that `a` improves on `b`: `protocol`, `a`, `b`, `value`, `low`, `high`.
        profiles: The share of runs above a normalised `threshold`: `protocol`, `name`, `library`, `threshold`,
            `value`, `low`, `high`.
        runs: The run table, as `read_entries` gives it.
        measures: The measures that were asked for and that some run has.
        threshold: The return that `steps_to_threshold` is about.
        notes: Sentences that belong with these numbers wherever they are shown.
        pair_notes: Those of the `notes` that are needed only beside the `comparisons`.
    """

    answers: pd.DataFrame
    entries: pd.DataFrame
    comparisons: pd.DataFrame
    scores: pd.DataFrame
    aggregates: pd.DataFrame
    improvements: pd.DataFrame
    profiles: pd.DataFrame
    runs: pd.DataFrame
    measures: tuple[str, ...]
    threshold: float | None
    notes: tuple[str, ...]
    pair_notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return what `compare --json` prints, with the frames still frames."""
        shown = ("answers", "entries", "comparisons", "aggregates", "improvements", "profiles", "threshold", "notes")
        return {name: getattr(self, name) for name in shown}

    def __repr__(self) -> str:
        answers = [f"{row.question}: {' '.join(row.sentences)}" for row in self.answers.itertuples()]
        notes = [note for note in self.notes if note not in self.pair_notes]
        return "\n".join([f"Comparison of {len(self.entries)} entries", *answers, *notes])


def compare(
    store: Store = DEFAULT_STORE,
    *,
    measures: str | Sequence[str] | None = None,
    margin: float | None = None,
    threshold: float | None = None,
    against: str | None = None,
    library: Names | None = None,
    algorithm: Names | None = None,
    env: Names | None = None,
    entry_ids: Collection[str] | None = None,
) -> Comparison:
    """Say which entry of a store to take, score each, and give a verdict on each pair that ran the same task.

    Args:
        store: The folder that holds the results.
        measures: Names from `MEASURES`, as a list or with commas. The answers rank by the first. By default, all that
            the runs have, and the answers rank by `late_return`.
        margin: The largest gap in return that does not matter; in seconds or steps if only such a measure is asked
            for. By default, 5% of the distance from the step-0 score to the best entry's.
        threshold: Adds the measure `steps_to_threshold`: the first step with an evaluation of at least this return.
        against: An entry's name, label or id. Ask only which entries beat it.
        library: Take only these libraries' runs, as if the store held no others. So with `algorithm` and `env`.
        entry_ids: Show only these entries, and answer which of them to take. The verdicts on their pairs are those of
            the whole store.
    """
    _checked_measures(measures, margin, threshold)
    everything = read_entries(store, asked=entry_ids)
    return compare_runs(
        chosen(everything, library, algorithm, env),
        measures=measures,
        margin=margin,
        threshold=threshold,
        against=against,
        entry_ids=entry_ids,
        store=os.fspath(store),
        everything=everything,
    )


def compare_runs(
    runs: pd.DataFrame,
    curves: pd.DataFrame | None = None,
    *,
    measures: str | Sequence[str] | None = None,
    margin: float | None = None,
    threshold: float | None = None,
    against: str | None = None,
    entry_ids: Collection[str] | None = None,
    store: str = DEFAULT_STORE,
    everything: pd.DataFrame | None = None,
) -> Comparison:
    """Do as `compare` does, for a caller who has `read_entries` already, and perhaps their `seed_curves`.

    The commands in the answers name the `store`, and tell their entries from `everything` else in it.
    """
    asked = _checked_measures(measures, margin, threshold)
    everything = runs if everything is None else everything
    if entry_ids is not None:
        if unknown := sorted(set(entry_ids) - set(runs["entry_id"])):
            raise InputError(f"The store has no entry {unknown[0]!r}. {suggestion(unknown[0], runs['entry_id'])}")
        runs = runs[runs["task_id"].isin(runs.loc[runs["entry_id"].isin(entry_ids), "task_id"])]
    curves = seed_curves(runs[runs["status"] == FINISHED]) if curves is None else curves
    runs = with_damage(runs, curves)
    scores = scores_of(runs, curves, threshold)
    scores["normalised"] = normalise(scores)
    had = tuple(measure for measure in asked if scores[measure].notna().any())
    if measures and (runs["status"] == FINISHED).any() and (lacking := [name for name in asked if name not in had]):
        others = ", ".join(name for name in MEASURES if scores[name].notna().any())
        raise InputError(f"No run in the store has the measure {lacking[0]}. They have: {others}.")
    any_return = not measures or any(MEASURES[measure].is_return for measure in asked)

    def margins(measure: str) -> float | None:
        return margin if (MEASURES[measure].is_return if any_return else measure in asked) else None

    questions = questions_of(runs, scores, margins, against)
    comparisons, hidden = _comparisons(questions, had, runs["task_id"].unique()), []
    if entry_ids is not None and not runs["entry_id"].isin(entry_ids).all():
        runs, scores = (frame[frame["entry_id"].isin(entry_ids)] for frame in (runs, scores))
        shown = comparisons["a_entry"].isin(runs["entry"]) & comparisons["b_entry"].isin(runs["entry"])
        comparisons, questions = comparisons[shown].reset_index(drop=True), questions_of(runs, scores, margins, against)
        hidden = ["The store has other entries on the same task, which `rlcompare compare` weighs too."]
    answers = [answer(question, asked if measures else DEFAULT_MEASURES) for question in questions]
    entries, across = _entries(runs, scores, had), across_tasks(scores)
    by_time = [each.question for each in answers if each.choice and each.choice.reason == Reason.TIME]
    timed = runs[runs["entry"].isin([entry for question in by_time for entry in question.distinct("entry")])]
    notes = (*notes_on(runs, scores, entries), *hidden, *on_drivers(timed), *across.notes)
    pair_notes = tuple(note for note in notes_on_pairs(runs, comparisons) if note not in notes)
    rows = pd.DataFrame([_row(each, everything, store) for each in answers])
    rows = rows.astype({"next_seeds": "Int64", "collapses": "Int64"})
    frames = (entries, comparisons, scores, across.aggregates, across.improvements, across.profiles, runs)
    return Comparison(rows, *frames, had, threshold, (*notes, *pair_notes), pair_notes)


def scores_of(runs: pd.DataFrame, curves: pd.DataFrame, threshold: float | None = None) -> pd.DataFrame:
    return runs[[*_IDENTITY, "seed", "status"]].join(score_runs(runs, curves, threshold))


def check_margin(margin: float | None) -> None:
    if margin is not None and not 0 <= margin < math.inf:
        raise InputError(f"The margin must be a number from 0 up, not {margin}. It is in the unit of the measure.")


def _checked_measures(measures: str | Sequence[str] | None, margin: float | None, threshold: float | None) -> list[str]:
    check_margin(margin)
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"The threshold must be a finite return, not {threshold}.")
    if not measures:
        return list(MEASURES)
    names = [name.strip() for name in (measures if isinstance(measures, str) else ",".join(measures)).split(",")]
    for name in names:
        if name not in MEASURES:
            raise InputError(f"There is no measure {name!r}. {suggestion(name, MEASURES)}")
    if STEPS_TO_THRESHOLD in names and threshold is None:
        raise InputError(f"The measure {STEPS_TO_THRESHOLD} needs the return to reach: add --threshold RETURN.")
    if threshold is not None:
        names.append(STEPS_TO_THRESHOLD)
    units = {MEASURES[name].unit for name in names}
    if margin is not None and len(units) > 1 and "return" not in units:
        raise InputError("One margin cannot be in both seconds and steps. Ask for one of those measures at a time.")
    return list(dict.fromkeys(names))


def _comparisons(questions: Sequence[Question], measures: Sequence[str], task_ids: Sequence[str]) -> pd.DataFrame:
    pairs = [pair for measure in measures for question in questions for pair in judge_pairs(question, measure)]
    tasks = {task: place for place, task in enumerate(task_ids)}
    pairs.sort(key=lambda pair: tasks[pair.task_id])
    frame = pd.DataFrame(map(vars, pairs), columns=[field.name for field in fields(Pair)])
    return frame.astype({"more_seeds": "Int64"})


def _row(answer: Answer, everything: pd.DataFrame, store: str) -> dict[str, Any]:
    question, ranking, choice = answer.question, answer.ranking, answer.choice
    advice = advise(answer, everything, store)
    seen, _, rate = answer.collapses if choice else (math.nan,) * 3
    beat_it = None if ranking.reference is None else np.flatnonzero(ranking.standing.better[:, ranking.reference])

    def named(places: Any) -> list[str]:
        return [ranking.names[place] for place in places]

    def of_task(column: str) -> str | None:
        return None if question.is_across else question.distinct(column)[0]

    return {
        "env": of_task("env"),
        "algorithm": question.algorithm,
        "measure": answer.measure,
        "winner": None if answer.winner is None else ranking.names[answer.winner],
        "best": named(answer.best),
        "behind": named(answer.behind),
        "recommended": choice and ranking.names[choice.taken],
        "reason": choice and choice.reason.value,
        "bound": answer.bound,
        "next": advice and advice.command,
        "next_minutes": advice.minutes if advice else math.nan,
        "next_seeds": advice.seeds if advice else math.nan,
        "margin": ranking.margin,
        "seeds": int(ranking.seeds[choice.taken]) if choice else 0,
        "collapses": seen,
        "collapse_bound": rate,
        "higher_mean": named(answer.higher_means),
        "against": question.reference,
        "beat_it": None if beat_it is None else named(beat_it),
        "task_id": of_task("task_id"),
        "task_name": of_task("task_name"),
        "protocol": question.distinct("protocol")[0],
        "question": subject(answer, everything),
        "sentences": sentences(answer, advice),
    }


def _entries(runs: pd.DataFrame, scores: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    entries = runs.drop_duplicates("entry")[[*_IDENTITY, "library_version", "mode"]].set_index("entry", drop=False)
    entries["label"] = entry_labels(runs)
    for status in (FINISHED, FAILED, INTERRUPTED, RUNNING):
        entries[status] = (runs["status"] == status).groupby(runs["entry"]).sum()
    timed = runs[(runs["status"] == FINISHED) & (runs["train_seconds"] > 0) & runs["steps"].notna()].groupby("entry")
    entries["steps_per_second"] = timed["steps"].sum() / timed["train_seconds"].sum()
    for measure in measures:
        scored = scores.dropna(subset=measure).groupby("entry")[measure]
        estimates = {entry: np.array(mean_interval(values.to_numpy())) for entry, values in scored}
        columns = [measure, f"{measure}_low", f"{measure}_high"]
        entries[columns] = pd.DataFrame.from_dict(estimates, orient="index", columns=columns, dtype=float)
    if STEPS_TO_THRESHOLD in measures:
        entries["reached"] = scores.groupby("entry")["reached"].sum().astype(int)
    caveats = runs.set_index("entry")["caveats"].explode().dropna().groupby("entry").unique()
    entries["caveats"] = [list(caveats.get(entry, ())) for entry in entries.index]
    return entries.reset_index(drop=True)
