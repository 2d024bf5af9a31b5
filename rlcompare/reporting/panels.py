"""What one pair of axes shows, as plain data. The page and `plot` draw the same panels."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from rlcompare.reporting.looks import Look
from rlcompare.reporting.results import Member, seed_count


@dataclass(frozen=True, eq=False)
class Curve:
    """An entry's line.

    Attributes:
        mean: Rows of x, the mean, and the low and high edge of the band.
        seeds: Rows of x and y of the finished runs, with a row of NaN after each run.
        stopped: The same for the runs that `failed`, and for those otherwise `unfinished`.
    """

    member: Member
    mean: np.ndarray
    seeds: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    stopped: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Row:
    """An entry's `estimate` (value, low, high), a dot for each seed, and the `text` that follows its label."""

    member: Member
    text: str
    estimate: tuple[float, float, float]
    dots: np.ndarray = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class CurvePanel:
    """`group` names the task, and `notes` say what a reader cannot see, such as an entry with nothing to draw."""

    group: str
    x_label: str
    y_label: str
    curves: tuple[Curve, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class RowPanel:
    group: str
    x_label: str
    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()
    from_zero: bool = False
    #: Whether the values are differences, which are read against a line at 0.
    marks_zero: bool = False


Panel = CurvePanel | RowPanel


def legend_of(panels: Iterable[Panel]) -> tuple[dict[Look, str], list[str]]:
    """Return the looks of the panels' lines, each with its count of seeds, and the states of their stopped runs."""
    curves = [curve for panel in panels if isinstance(panel, CurvePanel) for curve in panel.curves]
    members: dict[Look, dict[str, Member]] = defaultdict(dict)
    for curve in sorted(curves, key=lambda curve: curve.member.look.index):
        members[curve.member.look][curve.member.entry] = curve.member
    counts = {look: seed_count(entries.values()) for look, entries in members.items()}
    return counts, sorted({state for curve in curves for state in curve.stopped})


def notes_of(panels: Iterable[Panel]) -> list[str]:
    """Return each note of some panels once, naming the tasks that it holds for unless it holds for all."""
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    every = set()
    for panel in panels:
        every.add(panel.group)
        for note in panel.notes:
            groups[note][panel.group] = None
    return [note if len(where) == len(every) else f"{', '.join(where)}: {note}" for note, where in groups.items()]
