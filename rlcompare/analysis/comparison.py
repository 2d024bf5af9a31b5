"""Comparing the entries of a store."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.analysis import verdicts
from rlcompare.analysis.aggregates import across_tasks, normalise
from rlcompare.analysis.entries import Store, entry_labels, read_entries
from rlcompare.analysis.inference import mean_interval
from rlcompare.analysis.measures import MEASURES, STEPS_TO_THRESHOLD, score_runs, timed_when_busy
from rlcompare.analysis.notes import notes_on
from rlcompare.errors import InputError, suggestion
from rlcompare.store.layout import DEFAULT_STORE
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, RUNNING

_IDENTITY = ["env", "name", "library", "algorithm", "protocol", "task_name", "task_id", "entry", "entry_id"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What a store says. A number that the seeds do not support, such as the interval of one seed, is NaN.

    Attributes:
        entries: A row for each entry: `env`, `name`, `library`, `algorithm`, `protocol`, `task_name`, `task_id`,
            `entry`, `entry_id`, `library_version`, `mode`, `label`, its number of runs that are `finished`, `failed`,
            `interrupted` and `running`, `steps_per_second`, `caveats`, and for each measure its mean with a 95%
            interval, as in `final_return`, `final_return_low`, `final_return_high`. With a threshold, `reached` counts
            the runs that met it.
        comparisons: A row for each pair of one task and each measure: `env`, `measure`, `a`, `b`, the `verdict` on `a`
            against `b`, the `gap` (a less b) with the `low` and `high` ends of the interval that the verdict rests on,
            `margin`, `more_seeds`, a `reason` where something stands in the way of a verdict, the `seeds` a side,
            whether it is `paired` and `sequential`, the `pairs` corrected for, the test's `level`, `task_id`,
            `task_name`, `a_entry` and `b_entry`.
        scores: A row for each run, on the index of `runs`: its entry's identity, `seed`, `status`, the `start` score
            at step 0, each measure, `reached`, the `normalised` final return, and whether it is `lost`: weighed as
            a failure.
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
    """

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

    def to_dict(self) -> dict[str, Any]:
        """Return what `compare --json` prints, with the frames still frames."""
        fields = ("entries", "comparisons", "aggregates", "improvements", "profiles", "threshold", "notes")
        return {field: getattr(self, field) for field in fields}

    def __repr__(self) -> str:
        verdict_table = self.comparisons[["task_name", "measure", "a", "b", "verdict", "gap", "more_seeds"]]
        lines = [verdict_table.to_string(index=False)] if len(verdict_table) else []
        return "\n".join([f"Comparison of {len(self.entries)} entries", *lines, *self.notes])


def compare(
    store: Store = DEFAULT_STORE,
    *,
    measures: str | Sequence[str] | None = None,
    margin: float | None = None,
    threshold: float | None = None,
    entry_ids: Collection[str] | None = None,
) -> Comparison:
    """Score the entries of a store, and give a verdict on each pair that ran the same task.

    Args:
        store: The folder that holds the results.
        measures: Names from `MEASURES`, as a list or with commas. By default, all that the runs have.
        margin: The largest gap in return that counts as equivalent; in seconds or steps if only such a measure is
            asked for. By default, 5% of the distance from the step-0 score to the best entry's.
        threshold: Adds the measure `steps_to_threshold`: the first step with an evaluation of at least this return.
        entry_ids: Show only these entries. Their verdicts are those of the whole store, so that choosing what to look
            at cannot make a winner.
    """
    _checked_measures(measures, margin, threshold)
    return compare_runs(read_entries(store), measures=measures, margin=margin, threshold=threshold, entry_ids=entry_ids)


def compare_runs(
    runs: pd.DataFrame,
    curves: pd.DataFrame | None = None,
    *,
    measures: str | Sequence[str] | None = None,
    margin: float | None = None,
    threshold: float | None = None,
    entry_ids: Collection[str] | None = None,
) -> Comparison:
    """Do as `compare` does, for a caller who has `read_entries` already, and perhaps their `seed_curves`."""
    asked = _checked_measures(measures, margin, threshold)
    if entry_ids is not None:
        if unknown := sorted(set(entry_ids) - set(runs["entry_id"])):
            raise InputError(f"The store has no entry {unknown[0]!r}. {suggestion(unknown[0], runs['entry_id'])}")
        runs = runs[runs["task_id"].isin(runs.loc[runs["entry_id"].isin(entry_ids), "task_id"])]
    scores = runs[[*_IDENTITY, "seed", "status"]].join(score_runs(runs, curves, threshold))
    scores["normalised"] = normalise(scores)
    had = tuple(measure for measure in asked if scores[measure].notna().any())
    if measures and (runs["status"] == FINISHED).any() and (lacking := [name for name in asked if name not in had]):
        others = ", ".join(name for name in MEASURES if scores[name].notna().any())
        raise InputError(f"No run in the store has the measure {lacking[0]}. They have: {others}.")
    comparisons = _comparisons(runs, scores, had, margin)
    if entry_ids is not None:
        runs, scores = (frame[frame["entry_id"].isin(entry_ids)] for frame in (runs, scores))
        shown = comparisons["a_entry"].isin(runs["entry"]) & comparisons["b_entry"].isin(runs["entry"])
        comparisons = comparisons[shown].reset_index(drop=True)
    entries, across = _entries(runs, scores, had), across_tasks(scores)
    notes = (*notes_on(runs, scores, entries, comparisons), *across.notes)
    return Comparison(
        entries,
        comparisons,
        scores,
        across.aggregates,
        across.improvements,
        across.profiles,
        runs,
        had,
        threshold,
        notes,
    )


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


def _comparisons(
    runs: pd.DataFrame, scores: pd.DataFrame, measures: Sequence[str], margin: float | None
) -> pd.DataFrame:
    any_return = any(MEASURES[measure].is_return for measure in measures)
    joined = scores.join(runs[["host", "device", "design"]]).assign(
        jobs=runs["jobs"].fillna(0), busy=timed_when_busy(runs)
    )
    columns = {name: joined[name].to_numpy() for name in joined}
    rows: list[dict[str, Any]] = []
    for positions in joined.groupby("task_id", sort=False).indices.values():
        task = {name: values[positions] for name, values in columns.items()}
        for measure in measures:
            applies = MEASURES[measure].is_return or not any_return
            rows.extend(verdicts.judge_task(task, measure, margin if applies else None))
    return pd.DataFrame(rows, columns=verdicts.COLUMNS).astype({"more_seeds": "Int64"})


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
