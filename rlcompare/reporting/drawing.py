"""Drawing a panel on matplotlib axes. Sizes are in inches and worked out here, since a layout engine draws twice.

Each artist's `gid` names its entry and its role, by which the page's controls find it.
"""

import textwrap
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from rlcompare.reporting.figures import UNFINISHED
from rlcompare.reporting.looks import Look
from rlcompare.reporting.panels import Curve, CurvePanel, Panel, Row, RowPanel
from rlcompare.store.schema import FAILED

INK, MUTED = "#1d2329", "#59636e"
LINE_WIDTH = 1.7
#: The marker at the end of a run that did not finish, and what a legend calls it.
STOP_MARKS = {FAILED: ("x", "failed run"), UNFINISHED: ("4", "unfinished run")}

_STYLE = {
    "text.parse_math": False,  # A label may hold dollar signs.
    "text.color": INK,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.edgecolor": "#9aa3ad",
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.facecolor": "none",
    "axes.titley": 1,  # Else each drawing searches for a place for the title.
    "grid.color": "#e9ecef",
    "svg.fonttype": "none",
    "svg.hashsalt": "rlcompare",
    "pdf.fonttype": 42,
}
_BOTTOM, _TOP, _RIGHT = 0.52, 0.08, 0.24
_TEXT_LINE, _ROW_MARKS = 0.17, 0.3
_CHARACTER = 0.074  # The mean width at 9.5 points.
_NARROW = 6.0
_MOST_MARKERS = 6
_RULE = "#c4cbd2"
# The caps tell a whole interval from one that runs off the axis.
_INTERVAL = {"linewidth": 1.8, "marker": "|", "markersize": 7, "mew": 1.4}


def styled() -> AbstractContextManager[None]:
    """Set the style, whatever the user's own, and put theirs back afterwards. Figures are made and saved inside it."""
    return style.context(_STYLE, after_reset=True)


def wrapped(text: str, width: float) -> str:
    """Break a text into lines that fit a width. Control characters, which no SVG may hold, become spaces."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(printable, int(width / _CHARACTER), break_on_hyphens=False)


def height_of(panel: Panel, width: float) -> float:
    if isinstance(panel, CurvePanel):
        return 0.5 * width + _BOTTOM + _TOP
    column = _label_column(panel, width)
    return sum(_row_layout(row, width, column)[1] for row in panel.rows) + _BOTTOM + _TOP


def prepare(axes: Axes, kind: type[Panel]) -> None:
    """Set what all panels of one kind share. The axes then serve for any number of them, with `erase` in between."""
    axes.set_autoscale_on(False)
    axes.tick_params(bottom=False, left=False, length=0, pad=4, labelsize=9, labelcolor=MUTED)
    for axis, intervals in ((axes.xaxis, 5 if kind is CurvePanel else 6), (axes.yaxis, 6)):
        axis.set_major_locator(MaxNLocator(intervals, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_tick_text))
    axes.grid(axis="y" if kind is CurvePanel else "x")
    axes.yaxis.set_visible(kind is CurvePanel)


def erase(axes: Axes) -> None:
    for artist in (*axes.lines, *axes.patches, *axes.texts):
        artist.remove()


def draw(axes: Axes, panel: Panel, left: float, top: float, width: float, *, seeds: bool) -> None:
    """Draw a panel with its upper left corner so far from the figure's. `seeds` adds each finished run's own line."""
    height = height_of(panel, width) - _BOTTOM - _TOP
    if isinstance(panel, CurvePanel):
        _draw_curves(axes, panel, seeds)
        y_label = wrapped(panel.y_label, height + _BOTTOM)
        ticks = [_tick_text(tick) for tick in axes.yaxis.get_majorticklocs()]
        reach = 0.13 + 0.075 * max(map(len, ticks))
        margin = reach + _TEXT_LINE * (y_label.count("\n") + 1) + 0.02
        axes.set_ylabel(y_label)
        axes.yaxis.set_label_coords(-reach / (width - margin - _RIGHT), 0.5)
    else:
        _draw_rows(axes, panel, width)
        margin = _RIGHT + _label_column(panel, width)
    axes.set_xlabel(panel.x_label)
    axes.xaxis.set_label_coords(0.5, -0.28 / height)
    box = np.array([left + margin, -top - _TOP - height, width - margin - _RIGHT, height])
    x, y, across, up = box / np.tile(axes.figure.bbox.size, 2) * axes.figure.dpi
    axes.set_position((x, 1 + y, across, up))


def line_style(look: Look) -> dict[str, Any]:
    """Return the properties of an entry's mean line, for it and for its sample in a legend."""
    dashes = (0, look.dashes) if look.dashes else "-"
    return {**_marker_style(look), "linestyle": dashes, "linewidth": LINE_WIDTH, "markersize": 4.8}


def stop_style(state: str, colour: str) -> dict[str, Any]:
    size = 6.5 if state == FAILED else 10
    return {"color": colour, "linewidth": 0.7, "marker": STOP_MARKS[state][0], "markersize": size, "mew": 1.4}


def _marker_style(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "marker": look.marker, "markerfacecolor": "white" if look.hollow else look.colour}


def _draw_curves(axes: Axes, panel: CurvePanel, seeds: bool) -> None:
    lines = [line for curve in panel.curves for line in (curve.mean[:, :2], curve.seeds, *curve.stopped.values())]
    x, y = np.concatenate(lines).T
    bands = np.concatenate([curve.mean[:, 2:] for curve in panel.curves])
    axes.set_xlim(_limits(np.append(x, 0), np.empty(0), 0, margin=0.02))
    axes.set_ylim(_limits(y, bands, 0.25))
    for place, curve in enumerate(panel.curves):
        look = curve.member.look
        _draw_band(axes, curve, alpha=0.16 if len(panel.curves) <= 4 else 0.09)
        if seeds and len(curve.seeds):
            _add(axes, curve.seeds, f"{look.key} seeds", color=look.colour, linewidth=0.6, alpha=0.5, zorder=1.5)
        for state, points in curve.stopped.items():
            ends = np.flatnonzero(np.isnan(points[:, 0])) - 1
            _add(axes, points, f"{look.key} {state}", markevery=ends, zorder=3, **stop_style(state, look.colour))
        if len(curve.mean):
            # Staggered, so that lines that coincide, as on a solved task, each keep markers of their own.
            stride = max(len(curve.mean) // _MOST_MARKERS, 1)
            first = place * stride // len(panel.curves) if len(panel.curves) < stride else place % stride
            _add(axes, curve.mean[:, :2], f"{look.key} mean", markevery=(first, stride), **line_style(look))


def _draw_band(axes: Axes, curve: Curve, alpha: float) -> None:
    x, mean, low, high = curve.mean.T
    if np.isfinite(low).any():
        # Where the seeds agree exactly there is no interval, and the band closes on the line.
        low, high = (np.where(np.isfinite(edge), edge, mean) for edge in (low, high))
        outline = Path(np.column_stack([np.concatenate([x, x[::-1]]), np.concatenate([low, high[::-1]])]))
        look = curve.member.look
        axes.add_artist(PathPatch(outline, facecolor=look.colour, alpha=alpha, linewidth=0, gid=f"{look.key} band"))


def _draw_rows(axes: Axes, panel: RowPanel, width: float) -> None:
    values = np.concatenate([[row.estimate[0], *row.dots] for row in panel.rows])
    ends = np.array([row.estimate[1:] for row in panel.rows])
    if not any(len(row.dots) for row in panel.rows):
        values = np.append(values, ends)
    if panel.from_zero or panel.marks_zero:
        values = np.append(values, 0)
    low, high = _limits(values, ends, 0.25 if panel.from_zero else 1)
    axes.set_xlim(0 if panel.from_zero else low, high)
    column, top = _label_column(panel, width), 0.0
    start_of_text = -column / (width - column - 2 * _RIGHT)
    across, rules = axes.get_yaxis_transform(), []
    for row in panel.rows:
        look, (text, height) = row.member.look, _row_layout(row, width, column)
        axes.text(start_of_text, top + 0.06, text, transform=across, size=9.5, va="top", linespacing=1.25)
        rules += [(start_of_text, top), (1, top), (np.nan, np.nan)]
        top += height
        middle, (value, start, end) = top - (height if column else _ROW_MARKS) / 2, row.estimate
        # Evenly spread and not random, so that equal scores stay apart and the figure is the same each time.
        offsets = ((np.arange(len(row.dots)) * 0.618 + 0.1) % 1 - 0.5) * 0.17
        marks = {**_marker_style(look), "linestyle": ""}
        _add(axes, np.array([[start, middle], [end, middle]]), "interval", color=look.colour, **_INTERVAL)
        _add(axes, np.array([[value, middle]]), "estimate", markersize=8, markeredgecolor=INK, zorder=3, **marks)
        dots = np.column_stack([row.dots, middle + offsets])
        _add(axes, dots, "dots", markersize=3.6, mew=0.7, alpha=0.6, zorder=4, **marks)
    _add(axes, np.array(rules), "rules", transform=across, color=_RULE, linewidth=0.6, clip_on=False, zorder=1)
    if panel.marks_zero:
        _add(axes, np.array([[0, 0], [0, top]]), "zero", color=MUTED, linewidth=0.8, zorder=1)
    axes.set_ylim(top, 0)


def _label_column(panel: RowPanel, width: float) -> float:
    """Return the width of the labels beside the rows, or 0 in a narrow panel, where each stands above its row."""
    longest = max(len(text) for row in panel.rows for text in (row.member.look.label, row.text))
    return min((longest + 2) * _CHARACTER, 0.45 * width) if width > _NARROW else 0.0


def _row_layout(row: Row, width: float, column: float) -> tuple[str, float]:
    label, room = row.member.look.label, column or width - 2 * _RIGHT
    text = wrapped(f"{label}: {row.text}", room)
    if column or "\n" in text:
        text = f"{wrapped(label, room)}\n{wrapped(row.text, room)}"
    return text, _TEXT_LINE * (text.count("\n") + 1) + (0.1 if column else _ROW_MARKS + 0.03)


def _add(axes: Axes, points: np.ndarray, gid: str, **properties: Any) -> None:
    axes.add_artist(Line2D(points[:, 0], points[:, 1], gid=gid, **properties))


def _limits(values: np.ndarray, intervals: np.ndarray, reach: float, margin: float = 0.04) -> tuple[float, float]:
    """Return limits that hold all values, and intervals up to `reach` times their range beyond. Some are vast."""
    low, high = np.nanmin(values), np.nanmax(values)
    span = high - low if high - low > 1e-9 * abs(high) else 0.0
    if np.isfinite(intervals).any():
        low = min(low, max(np.nanmin(intervals), low - span * reach))
        high = max(high, min(np.nanmax(intervals), high + span * reach))
    room = (high - low) * margin if span else abs(high) / 10 or 1
    return low - room, high + room


def _tick_text(value: float, position: int | None = None) -> str:
    size, suffix = next(((size, suffix) for size, suffix in ((1e6, "M"), (1e3, "k")) if abs(value) >= size), (1, ""))
    text = f"{value:z.7g}" if abs(value) >= 1e10 else f"{value / size:z.7g}{suffix}"
    return text.replace("-", "\N{MINUS SIGN}")
