"""A comparison as tables of plain text, which the terminal, HTML, Markdown and LaTeX all show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rlcompare.analysis.comparison import Comparison
from rlcompare.analysis.inference import UNDECIDED
from rlcompare.analysis.measures import MEASURES, STEPS_TO_THRESHOLD
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, OWN_PROTOCOL, RUNNING

NOTHING = "-"


@dataclass(frozen=True)
class Table:
    """Cells of unescaped text.

    `kind` is "entries" or "verdicts", with a `task_id`, or else "aggregates" or "improvements". `numeric` names the
    headers whose columns are aligned right.
    """

    kind: str
    title: str
    headers: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    numeric: tuple[str, ...]
    task_id: str | None = None


def tables(comparison: Comparison) -> list[Table]:
    """Return each task's entries and verdicts, then the aggregates. Show `comparison.notes` with them."""
    verdicts = dict(iter(comparison.comparisons.groupby("task_id")))
    result = []
    for task_id, entries in comparison.entries.groupby("task_id", sort=False):
        result.append(_entry_table(entries, comparison))
        if task_id in verdicts:
            result.append(_verdict_table(verdicts[task_id], comparison))
    return [*result, *_aggregate_tables(comparison)]


def number(value: float, resolution: float = math.nan) -> str:
    """Write a number with three significant digits, or with as many decimals as show two digits of `resolution`."""
    if pd.isna(value):
        return NOTHING
    size, digits = (resolution, 2) if resolution > 0 else (abs(value), 3)
    decimals = max(digits - 1 - math.floor(math.log10(size)), 0) if size > 0 else 0
    return f"{value:z,.{decimals}f}"


def interval(value: float, low: float, high: float) -> str:
    """Write an estimate with its interval, if it has one, as in "475 [431, 519]"."""
    if pd.isna(low):
        return number(value)
    return "{} [{}, {}]".format(*(number(end, (high - low) / 2) for end in (value, low, high)))


def measure_title(measure: str, comparison: Comparison) -> str:
    return f"steps to {comparison.threshold:g}" if measure == STEPS_TO_THRESHOLD else MEASURES[measure].title


def _table(kind: str, title: str, columns: dict[str, Any], text: set[str], task_id: str | None = None) -> Table:
    rows = tuple(zip(*(map(str, cells) for cells in columns.values()), strict=True))
    return Table(kind, title, tuple(columns), rows, tuple(name for name in columns if name not in text), task_id)


def _intervals(frame: pd.DataFrame, *columns: str) -> list[str]:
    return [interval(*estimate) for estimate in zip(*(frame[column] for column in columns), strict=True)]


def _entry_table(entries: pd.DataFrame, comparison: Comparison) -> Table:
    columns = {"entry": entries["name"], FINISHED: entries[FINISHED], FAILED: entries[FAILED]}
    columns |= {status: entries[status] for status in (INTERRUPTED, RUNNING) if entries[status].any()}
    for measure in comparison.measures:
        if entries[measure].notna().any():
            columns[measure_title(measure, comparison)] = [
                _score(entry, measure) for entry in entries.to_dict("records")
            ]
            if measure == STEPS_TO_THRESHOLD:
                columns["reached"] = [f"{row.reached} of {row.finished + row.failed}" for row in entries.itertuples()]
    if entries["steps_per_second"].notna().any():
        columns["steps/s"] = map(number, entries["steps_per_second"])
    first = entries.iloc[0]
    algorithm = f", {first['algorithm']}" if entries["algorithm"].nunique() == 1 else ""
    title = f"{first['task_name']}{algorithm}: mean over seeds [95% interval]"
    return _table("entries", title, columns, {"entry"}, first["task_id"])


def _score(entry: dict[str, Any], measure: str) -> str:
    value, low, high = entry[measure], entry[f"{measure}_low"], entry[f"{measure}_high"]
    if pd.isna(value):
        return NOTHING
    if measure == STEPS_TO_THRESHOLD and not entry["reached"]:
        return "never"
    return f"{number(value)} (no spread)" if pd.isna(low) and entry[FINISHED] > 1 else interval(value, low, high)


def _verdict_table(pairs: pd.DataFrame, comparison: Comparison) -> Table:
    columns = {
        "measure": [measure_title(measure, comparison) for measure in pairs["measure"]],
        "a": pairs["a"],
        "b": pairs["b"],
        "verdict": pairs["verdict"],
        "gap (a - b)": _intervals(pairs, "gap", "low", "high"),
        "margin": map(number, pairs["margin"]),
        "seeds": pairs["seeds"],
    }
    if (pairs["verdict"] == UNDECIDED).any():
        columns["to settle it"] = map(_remedy, pairs.itertuples())
    first = pairs.iloc[0]
    corrected = f", corrected for {first['pairs']} pairs" if first["pairs"] > 1 else ""
    title = f"{first['task_name']}: a against b{corrected}"
    return _table("verdicts", title, columns, {"measure", "a", "b", "verdict", "to settle it"}, first["task_id"])


def _remedy(pair: Any) -> str:
    if pair.verdict != UNDECIDED:
        return ""
    if pd.isna(pair.more_seeds):
        return pair.reason or "more seeds would hardly help"
    about = "at least" if pd.isna(pair.gap) else "about"
    more = f"{about} {pair.more_seeds:,} more seed{'s' if pair.more_seeds > 1 else ''}"
    return f"{more} ({pair.reason})" if pair.reason else more


def _aggregate_tables(comparison: Comparison) -> Iterator[Table]:
    for protocol, rows in comparison.aggregates.groupby("protocol", sort=False):
        across = f"Across {rows['tasks'].iloc[0]} environments{'' if protocol == OWN_PROTOCOL else f' [{protocol}]'}"
        columns = {"entry": rows["name"].unique()}
        for measure, header in (("iqm", "interquartile mean"), ("optimality_gap", "optimality gap")):
            columns[header] = _intervals(rows[rows["measure"] == measure], "value", "low", "high")
        title = f"{across}: final return, from 0 at step 0 to 1 for the best entry [95% bootstrap interval]"
        yield _table("aggregates", title, columns, {"entry"})
        pairs = comparison.improvements[comparison.improvements["protocol"] == protocol]
        if len(pairs):
            columns = {"a": pairs["a"], "b": pairs["b"], "probability": _intervals(pairs, "value", "low", "high")}
            yield _table("improvements", f"{across}: the chance that a run of a beats a run of b", columns, {"a", "b"})
