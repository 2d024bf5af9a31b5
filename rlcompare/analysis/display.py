"""A comparison as tables of plain text, which the terminal, HTML, Markdown and LaTeX all show."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from rlcompare.analysis.comparison import Comparison
from rlcompare.analysis.inference import UNDECIDED
from rlcompare.analysis.measures import MEASURES, STEPS_TO_THRESHOLD
from rlcompare.analysis.wording import NOTHING, counted, listed, number
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, OWN_PROTOCOL, RUNNING

_MOST_NAMED = 4


@dataclass(frozen=True)
class Table:
    """Cells of unescaped text.

    `kind` is "entries" or "verdicts", with a `task_id`, or else "aggregates" or "improvements". `numeric` names the
    headers whose columns are aligned right. `remarks` are sentences to show below; a table may have these and no rows.
    """

    kind: str
    title: str
    headers: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    numeric: tuple[str, ...]
    task_id: str | None = None
    remarks: tuple[str, ...] = ()


def tables(comparison: Comparison, pairs: bool = True) -> list[Table]:
    """Return each task's entries, then the aggregates, each followed by its `pairs`. Show the notes with them."""
    verdicts = dict(iter(comparison.comparisons.groupby("task_id"))) if pairs else {}
    result = []
    for task_id, entries in comparison.entries.groupby("task_id", sort=False):
        result.append(_entry_table(entries, comparison))
        if task_id in verdicts:
            result.append(_verdict_table(verdicts[task_id], comparison))
    return [*result, *_aggregate_tables(comparison, pairs)]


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
    columns = {"entry": entries["name"], FINISHED: entries[FINISHED]}
    columns |= {status: entries[status] for status in (FAILED, INTERRUPTED, RUNNING) if entries[status].any()}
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
    """Pairs that could not be tested get a remark in place of a row, and so does what many rows would repeat."""
    pairs = pairs.assign(measure=[measure_title(measure, comparison) for measure in pairs["measure"]])
    tested = pairs[pairs["gap"].notna()]
    columns = {name: tested[name] for name in ("measure", "a", "b", "verdict")}
    columns |= {"gap (a - b)": _intervals(tested, "gap", "low", "high"), "seeds": tested["seeds"]}
    if tested["more_seeds"].notna().any():
        columns["more seeds"] = ["" if pd.isna(more) else f"about {more:,}" for more in tested["more_seeds"]]
    remarks = list(_hindrances(pairs))
    margins = tested[["measure", "margin"]].drop_duplicates()
    if not margins["measure"].is_unique:
        columns["margin"] = map(number, tested["margin"])
    elif sizes := [f"{number(margin)} in {measure}" for measure, margin in margins.dropna().to_numpy()]:
        remarks.append(f"Equivalent means within {listed(sizes)}.")
    first = pairs.iloc[0]
    title = f"{first['task_name']}: {'a against b' if len(tested) else 'no pair can be tested'}"
    table = _table("verdicts", title, columns, {"measure", "a", "b", "verdict"}, first["task_id"])
    return replace(table, remarks=tuple(remarks))


def _hindrances(pairs: pd.DataFrame) -> Iterator[str]:
    """Yield each reason for which pairs are undecided once, with the pairs and measures that it holds for."""
    every = pairs.groupby("measure", sort=False).size()
    hindered: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for pair in pairs[pairs["verdict"] == UNDECIDED].itertuples():
        if reason := _hindrance(pair):
            hindered[reason][pair.measure].append(f"{pair.a} against {pair.b}")
    for reason, by_measure in hindered.items():
        measures = defaultdict(list)
        for measure, names in by_measure.items():
            few = listed(names) if len(names) <= _MOST_NAMED else counted(len(names), "pair")
            measures["every pair" if len(names) == every[measure] > 1 else few].append(measure)
        scopes = (which + ("" if len(on) == len(every) else f" in {listed(on)}") for which, on in measures.items())
        yield f"Undecided for {'; '.join(scopes)}: {reason}."


def _hindrance(pair: Any) -> str:
    if pd.isna(pair.more_seeds):
        return pair.reason or "more seeds are not worth their cost"
    return f"{pair.reason}; it takes at least {pair.more_seeds} more" if pd.isna(pair.gap) else pair.reason


def _aggregate_tables(comparison: Comparison, with_pairs: bool) -> Iterator[Table]:
    for protocol, rows in comparison.aggregates.groupby("protocol", sort=False):
        across = f"Across {rows['tasks'].iloc[0]} environments{'' if protocol == OWN_PROTOCOL else f' [{protocol}]'}"
        columns = {"entry": rows["name"].unique()}
        for measure, header in (("iqm", "interquartile mean"), ("optimality_gap", "optimality gap")):
            columns[header] = _intervals(rows[rows["measure"] == measure], "value", "low", "high")
        title = f"{across}: final return, from 0 at step 0 to 1 for the best entry [95% bootstrap interval]"
        yield _table("aggregates", title, columns, {"entry"})
        if not with_pairs:
            continue
        pairs = comparison.improvements[comparison.improvements["protocol"] == protocol]
        columns = {"a": pairs["a"], "b": pairs["b"], "probability": _intervals(pairs, "value", "low", "high")}
        yield _table("improvements", f"{across}: the chance that a run of a beats a run of b", columns, {"a", "b"})
