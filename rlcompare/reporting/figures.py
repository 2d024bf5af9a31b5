"""The figures, each as a list of panels. A figure for which a store holds nothing has no panel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from rlcompare.analysis.curves import mean_curves
from rlcompare.analysis.display import interval
from rlcompare.analysis.measures import FINAL_RETURN, FINAL_TRAINING_RETURN, TRAIN_SECONDS
from rlcompare.analysis.notes import mixed_timing, on_drivers
from rlcompare.analysis.wording import listed, number
from rlcompare.reporting.ablations import CAPTION, effects_panel
from rlcompare.reporting.panels import Curve, CurvePanel, Panel, Row, RowPanel
from rlcompare.reporting.results import Group, Member, Results, seed_count
from rlcompare.store.schema import FAILED, FINISHED, OWN_PROTOCOL

UNFINISHED = "unfinished"
X_LABELS = {"steps": "Environment steps", "episodes": "Training episodes", "seconds": "Training seconds"}

_P = TypeVar("_P", bound=Panel)
_ESTIMATE = ["value", "low", "high"]
_NOTHING = np.empty(0, dtype=int)
_BANDS = "Lines are means over finished seeds, and bands their 95% intervals."
_DOTS = "Small marks are seeds, large ones their means, and capped bars 95% intervals."


def curves(results: Results, x: str = "steps") -> list[CurvePanel]:
    panels = _curve_panels(results.groups, results.evaluations, x, "Evaluation return", "evaluation returns")
    return _with_timing(panels, results) if x == "seconds" else panels


def training(results: Results, x: str = "steps") -> list[CurvePanel]:
    panels = _curve_panels(results.groups, results.training, x, "Training return (not evaluation)", "training returns")
    return _with_timing(panels, results) if x == "seconds" else panels


def statistics(results: Results, x: str = "steps") -> list[CurvePanel]:
    """Only means are drawn: one diverged run would flatten every other line. Statistics are recorded by steps alone."""
    panels = []
    for name, points in results.metrics[results.metrics["status"] == FINISHED].groupby("name"):
        means = _arrays(mean_curves(points), ["x", "mean", "low", "high"])
        for group in results.groups:
            if lines := tuple(Curve(member, means[member.entry]) for member in group.members if member.entry in means):
                panels.append(CurvePanel(group.title, X_LABELS["steps"], name, lines))
    places = {group.title: place for place, group in enumerate(results.groups)}
    return sorted(panels, key=lambda panel: places[panel.group])


def scores(results: Results, x: str = "steps") -> list[RowPanel]:
    """Training returns, which some imported runs have in place of evaluations, get axes of their own."""
    return [
        *_row_panels(results, FINAL_RETURN, "Final evaluation return"),
        *_row_panels(results, FINAL_TRAINING_RETURN, "Final training return (not evaluation)"),
    ]


def speed(results: Results, x: str = "steps") -> list[RowPanel]:
    panels = _row_panels(results, TRAIN_SECONDS, "Training seconds (fewer is faster)")
    return _with_timing([replace(panel, from_zero=True) for panel in panels], results)


def aggregates(results: Results, x: str = "steps") -> list[RowPanel]:
    labels = {"iqm": "Interquartile mean (higher is better)", "optimality_gap": "Optimality gap (lower is better)"}
    panels = []
    for title, members, frame in _across(results, results.comparison.aggregates):
        for measure, label in labels.items():
            values = frame[frame["measure"] == measure].set_index("name")[_ESTIMATE]
            estimates = ((member, tuple(values.loc[name])) for name, member in members.items())
            rows = tuple(Row(member, interval(*estimate), estimate) for member, estimate in estimates)
            panels.append(RowPanel(title, label, rows))
    return panels


def profiles(results: Results, x: str = "steps") -> list[CurvePanel]:
    panels = []
    for title, members, frame in _across(results, results.comparison.profiles):
        points = _arrays(frame, ["threshold", *_ESTIMATE], by="name")
        lines = tuple(Curve(member, points[name]) for name, member in members.items())
        panels.append(CurvePanel(title, "Normalised final return", "Share of runs above it", lines))
    return panels


def ablations(results: Results, x: str = "steps") -> list[RowPanel]:
    return [effects_panel(ablation) for ablation in results.ablations]


@dataclass(frozen=True)
class Kind:
    """`panels` takes the results and an x axis, which counts only where the figure `has_axes`."""

    panels: Callable[[Results, str], Sequence[Panel]]
    caption: str
    needs: str
    has_axes: bool = False


FIGURES = {
    "curves": Kind(curves, _BANDS, "evaluation returns", has_axes=True),
    "scores": Kind(scores, _DOTS, "finished runs"),
    "speed": Kind(speed, _DOTS, "finished runs with a training time"),
    "aggregates": Kind(
        aggregates,
        "Final returns are normalised to 0 at step 0 and 1 for the best entry. Bars are 95% bootstrap intervals.",
        "two entries that share several environments",
    ),
    "profiles": Kind(
        profiles,
        "A line that lies above another is better at every level. Bands are 95% bootstrap intervals.",
        "two entries that share several environments",
    ),
    "training": Kind(training, f"Training episodes include exploration. {_BANDS}", "training episodes", has_axes=True),
    "statistics": Kind(
        statistics,
        f"Each library computes its statistics in its own way, so levels may differ under one name. {_BANDS}",
        "finished runs with library statistics",
    ),
    "ablations": Kind(ablations, CAPTION, "ablations, which `rlcompare ablate` makes"),
}


def left_out(results: Results, figure: str, panels: Sequence[Panel], x: str = "steps") -> list[str]:
    """Return a note on the tasks that have no panel in a figure of single tasks."""
    drawn = {panel.group for panel in panels}
    absent = [group.title for group in results.groups if group.title not in drawn]
    if not absent or len(absent) == len(results.groups):
        return []
    return [f"Not drawn, for lack of {lacking(figure, x)}: {listed(absent)}."]


def lacking(figure: str, x: str) -> str:
    """Return what a store must hold for a figure to be drawn."""
    return FIGURES[figure].needs + (f" by {x}" if x != "steps" and FIGURES[figure].has_axes else "")


def _curve_panels(groups: Sequence[Group], points: pd.DataFrame, x: str, y_label: str, what: str) -> list[CurvePanel]:
    means = _arrays(mean_curves(points, x), ["x", "mean", "low", "high"])
    points = points[np.isfinite(points[x]) & np.isfinite(points["value"])]
    states = points["status"].where(points["status"].isin([FINISHED, FAILED]), UNFINISHED)
    places = points.groupby(["entry", states]).indices
    values, runs = points[[x, "value"]].to_numpy(float), points["run"].to_numpy()

    def lines(entry: str, state: str) -> np.ndarray:
        rows = places.get((entry, state), _NOTHING)
        ends = np.flatnonzero(np.diff(runs[rows], append=-1)) + 1
        return np.insert(values[rows], ends, np.nan, axis=0)

    panels, recorded = [], set(points["entry"])
    for group in groups:
        drawn = tuple(
            Curve(
                member,
                means.get(member.entry, np.empty((0, 4))),
                lines(member.entry, FINISHED),
                {
                    state: lines(member.entry, state)
                    for state in (FAILED, UNFINISHED)
                    if (member.entry, state) in places
                },
            )
            for member in group.members
            if member.entry in recorded
        )
        absent = [member.look.label for member in group.members if member.entry not in recorded]
        notes = [f"Not drawn, for lack of {what} by {x}: {listed(absent)}."] if absent else []
        if drawn:
            notes += _protocol_notes([curve.member for curve in drawn])
            panels.append(CurvePanel(group.title, X_LABELS[x], y_label, drawn, tuple(notes)))
    return panels


def _row_panels(results: Results, measure: str, x_label: str) -> list[RowPanel]:
    comparison = results.comparison
    if measure not in comparison.measures:
        return []
    entries = comparison.entries.set_index("entry")
    dots = _arrays(comparison.scores.dropna(subset=measure), [measure])

    def row(member: Member) -> Row:
        entry = entries.loc[member.entry]
        if member.entry not in dots:
            return Row(member, f"no score ({seed_count([member])})", (np.nan, np.nan, np.nan))
        estimate = entry[measure], entry[f"{measure}_low"], entry[f"{measure}_high"]
        rate = entry["steps_per_second"]
        unscored = member.counts[FINISHED] - len(dots[member.entry])
        seeds = seed_count([member]) + (f", {unscored} with no score" if unscored else "")
        value = f"{number(rate)} steps/s" if measure == TRAIN_SECONDS and pd.notna(rate) else interval(*estimate)
        return Row(member, f"{value} ({seeds})", estimate, dots[member.entry].ravel())

    def has_row(member: Member) -> bool:
        """An entry that should have a score and has none keeps its row, so that it cannot go unnoticed."""
        expected = not member.counts.get(FINISHED) if member.look.hollow else measure != FINAL_TRAINING_RETURN
        return expected or member.entry in dots

    panels = []
    for group in results.groups:
        members = list(filter(has_row, group.members))
        if any(member.entry in dots for member in members):
            panels.append(RowPanel(group.title, x_label, tuple(map(row, members)), _protocol_notes(members)))
    return panels


def _with_timing(panels: list[_P], results: Results) -> list[_P]:
    """Add the notes that belong beside any time."""
    entries, drivers = results.entries, on_drivers(results.runs)
    mixed = set(entries.loc[entries["task_name"].isin(mixed_timing(results.runs)), "axes"])
    unlike = "These runs were timed on different machines or under different loads, so their times do not compare."
    return [
        replace(panel, notes=(*([unlike] if panel.group in mixed else []), *panel.notes, *drivers)) for panel in panels
    ]


def _protocol_notes(members: Sequence[Member]) -> tuple[str, ...]:
    note = "Hollow marks are imported runs: made under another protocol, and ranked only within their own kind."
    return (note,) if any(member.look.hollow for member in members) else ()


def _across(results: Results, frame: pd.DataFrame) -> Iterator[tuple[str, Mapping[str, Member], pd.DataFrame]]:
    """Yield each protocol's title, its members by name, and its rows of a frame of aggregates."""
    tasks = results.comparison.aggregates.groupby("protocol")["tasks"].first()
    for protocol, rows in frame.groupby("protocol", sort=False):
        entries = results.in_legend_order
        entries = entries[(entries["protocol"] == protocol) & entries["name"].isin(rows["name"])]
        members = {entry.name: Member(entry.entry, results.looks[entry.drawn_as], {}) for entry in entries.itertuples()}
        title = f"Across {tasks[protocol]} environments" + ("" if protocol == OWN_PROTOCOL else f" [{protocol}]")
        if results.titles_name_algorithms:
            title += f", {entries['algorithm'].iloc[0]}"
        yield title, members, rows


def _arrays(frame: pd.DataFrame, columns: list[str], by: str = "entry") -> dict[str, np.ndarray]:
    values = frame[columns].to_numpy(float)
    return {key: values[rows] for key, rows in frame.groupby(by).indices.items()}
