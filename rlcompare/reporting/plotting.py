"""One figure as a picture of its own: its panels in a grid, with a legend and a caption."""

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from rlcompare.analysis.ablation import Ablation, read_ablations
from rlcompare.analysis.entries import Store, read_entries
from rlcompare.analysis.selection import ablations_on, chosen
from rlcompare.errors import InputError, suggestion
from rlcompare.reporting import drawing
from rlcompare.reporting.ablations import CAPTION, effects_panel
from rlcompare.reporting.figures import FIGURES, X_LABELS, lacking, left_out
from rlcompare.reporting.files import PICTURES, checked_output, save
from rlcompare.reporting.panels import Panel, legend_of, notes_of
from rlcompare.reporting.results import Results
from rlcompare.spec.request import Names
from rlcompare.store.layout import DEFAULT_STORE

ALL = "all"

# With no date in it, the same store gives the same file.
_METADATA: dict[str, dict[str, None]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
_EDGE, _LINE = 0.12, 0.2
_DPI, _MOST_PIXELS = 200, 40e6


class Chart(Figure):
    """A matplotlib figure that knows the `path` it was saved to, and that a notebook shows without pyplot."""

    path: Path | None = None

    def rendered(self, suffix: str) -> bytes:
        content = io.BytesIO()
        dpi = min(_DPI, math.sqrt(_MOST_PIXELS / self.get_size_inches().prod()))
        with drawing.styled():
            self.savefig(content, format=suffix[1:], dpi=dpi, bbox_inches="tight", metadata=_METADATA[suffix])
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        return self.rendered(".png")


def plot(
    stores: Store | Sequence[Store] = DEFAULT_STORE,
    output: str | os.PathLike[str] | None = None,
    *,
    figure: str | None = None,
    x: str = "steps",
    labels: Sequence[str] | None = None,
    library: Names | None = None,
    algorithm: Names | None = None,
    envs: Names | None = None,
    show_seeds: bool = False,
) -> Chart | dict[str, Chart]:
    """Draw a figure of the report, and return it as a matplotlib figure.

    Args:
        stores: One folder of results, or several. Runs of different stores are never pooled.
        output: A PNG, SVG or PDF file to save it as.
        figure: "curves", "scores", "speed", "aggregates", "profiles", "training", "statistics" or "ablations". By
            default the curves or, where no run has evaluations, the training returns. "all" returns by name each figure
            that the store has data for, and adds that name to the name of each file.
        x: "steps", "episodes" or "seconds", for the curves and the training returns.
        labels: A name for each store.
        library: Only these libraries.
        algorithm: Only these algorithms.
        envs: Only these environments.
        show_seeds: Add a thin line for each seed.
    """
    path = None if output is None else checked_output(output, PICTURES)
    _check_choices(figure, x)
    stores = [stores] if isinstance(stores, str | os.PathLike) else stores
    runs = chosen(read_entries(stores, [labels] if isinstance(labels, str) else labels), library, algorithm, envs)
    ablations = ablations_on(
        [each for store in stores for each in read_ablations(store)], runs, library, algorithm, envs
    )
    results = Results(runs, ablations=ablations)
    names = list(FIGURES) if figure == ALL else [figure or ("curves" if len(results.evaluations) else "training")]
    drawn = {name: panels for name in names if (panels := FIGURES[name].panels(results, x))}
    if not drawn:
        needs = lacking(figure if figure in FIGURES else "curves", x)
        raise InputError(
            f"There is nothing to draw: the results have no {needs}. "
            "`rlcompare status` shows what has run, and `--figure all` draws whatever there is."
        )
    # Entries are named by what tells them apart, so an algorithm that they all share has to go in the title.
    algorithms = results.runs["algorithm"].unique()
    subject = f", {algorithms[0].upper()}" if len(algorithms) == 1 else ""
    charts = {}
    with drawing.styled():
        for name, panels in drawn.items():
            notes = [FIGURES[name].caption, *notes_of(panels), *left_out(results, name, panels, x)]
            charts[name] = _chart(panels, "" if name == "ablations" else subject, notes, show_seeds)
    if path:
        for name, chart in charts.items():
            chart.path = path.with_stem(f"{path.stem}-{name}") if figure == ALL else path
            save(chart.path, chart.rendered(path.suffix.lower()))
    return charts if figure == ALL else charts[names[0]]


def plot_ablation(ablation: Ablation, path: Path) -> None:
    with drawing.styled():
        chart = _chart([effects_panel(ablation)], "", [CAPTION], show_seeds=False)
    save(path, chart.rendered(path.suffix.lower()))


def _check_choices(figure: str | None, x: str) -> None:
    if figure not in (None, ALL, *FIGURES):
        raise InputError(f"There is no figure {figure!r}. {suggestion(str(figure), [*FIGURES, ALL])}")
    if x not in X_LABELS:
        raise InputError(f"There is no axis {x!r}. {suggestion(x, X_LABELS)}")
    if figure in FIGURES and x != "steps" and not FIGURES[figure].has_axes:
        raise InputError(f"The figure {figure} cannot be drawn by {x}. Leave out --x, or draw curves or training.")


def _chart(panels: Sequence[Panel], subject: str, notes: Sequence[str], show_seeds: bool) -> Chart:
    columns = len(panels) if len(panels) <= 3 else max(math.ceil(math.sqrt(len(panels) * 0.8)), 2)
    width = 6.4 if len(panels) == 1 else 4.8
    titles = [drawing.wrapped(panel.group + subject, width * 0.8) for panel in panels]
    title_height = _LINE * max(title.count("\n") + 1 for title in titles) + 0.05
    grid = [range(first, min(first + columns, len(panels))) for first in range(0, len(panels), columns)]
    heights = [title_height + max(drawing.height_of(panels[cell], width) for cell in row) + _EDGE for row in grid]

    room = columns * width - 2 * _EDGE
    samples = _legend_samples(panels, room)
    longest = max((len(line) for label, _ in samples for line in label.splitlines()), default=0)
    legend_columns = max(min(int(room / (0.75 + 0.07 * longest)), len(samples)), 1)
    legend_lines = max((label.count("\n") + 1 for label, _ in samples), default=0)
    legend_height = math.ceil(len(samples) / legend_columns) * (0.14 * legend_lines + 0.055) + (0.12 if samples else 0)
    footnote = "\n".join(drawing.wrapped(text, room * 1.25) for text in notes)
    height = _EDGE + sum(heights) + legend_height + 0.15 * (footnote.count("\n") + 1) + _EDGE

    chart = Chart(figsize=(columns * width, height))
    # Not `dpi_scale_trans`, which stays behind when saving crops the figure and moves the axes.
    inches, top = Affine2D().scale(*1 / chart.get_size_inches()) + chart.transFigure, _EDGE
    for row, row_height in zip(grid, heights, strict=True):
        for column, cell in enumerate(row):
            axes = chart.add_axes((0, 0, 1, 1))
            drawing.prepare(axes, type(panels[cell]))
            drawing.draw(axes, panels[cell], column * width, top + title_height, width, seeds=show_seeds)
            corner = column * width + _EDGE, height - top - title_height + 0.03
            chart.text(*corner, titles[cell], transform=inches, size=11, weight="bold", va="bottom")
        top += row_height
    if samples:
        # The labels are set afterwards, since older matplotlib drops one that begins with an underscore.
        legend = chart.legend(
            [sample for _, sample in samples],
            ["label"] * len(samples),
            loc="upper left",
            bbox_to_anchor=(_EDGE, height - top),
            bbox_transform=inches,
            ncols=legend_columns,
            **{"frameon": False, "fontsize": 9, "handlelength": 3.4, "borderpad": 0, "borderaxespad": 0},
        )
        for text, (label, _) in zip(legend.get_texts(), samples, strict=True):
            text.set_text(label)
        top += legend.get_window_extent().height / chart.dpi + _EDGE
    chart.text(_EDGE, height - top, footnote, transform=inches, size=8, color=drawing.MUTED, va="top")
    return chart


def _legend_samples(panels: Sequence[Panel], room: float) -> list[tuple[str, Line2D]]:
    looks, states = legend_of(panels)
    samples = [
        (f"{look.label} ({count})" if count else look.label, drawing.line_style(look)) for look, count in looks.items()
    ]
    samples += [(drawing.STOP_MARKS[state][1], drawing.stop_style(state, drawing.MUTED)) for state in states]
    return [(drawing.wrapped(label, room - 0.6), Line2D([], [], **style)) for label, style in samples]
