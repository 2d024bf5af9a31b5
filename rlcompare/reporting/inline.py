"""Panels as SVG to put inside a page."""

import io
import re
import warnings
from itertools import count

from markupsafe import Markup
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlcompare.reporting import drawing
from rlcompare.reporting.looks import Look
from rlcompare.reporting.panels import Panel

_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# Users' text cannot match these, since matplotlib escapes the `<` in it.
_OPENING = re.compile(r'.*?<svg [^>]*?(viewBox="[^"]*")[^>]*>\s*<defs>.*?</defs>', re.DOTALL)
_GROUP = re.compile(r'<g id="(?:\w+(?:\.\w+)?_\d+|([^"]*))"')
_SHAPE = re.compile(r'<path d="[^"]*"|<use [^>]*? y="[^"]*"')
_FINE_DIGITS = re.compile(r"(?<=\.\d)\d+|\n")


class Inliner:
    """Draws inside `drawing.styled()`. It reuses its axes, whose ticks cost more to make than a panel does to draw."""

    def __init__(self) -> None:
        self._axes: dict[type[Panel], Axes] = {}
        self._serial = count()
        self._samples: dict[Look | str, Markup] = {}

    def panel(self, panel: Panel, width: float = 4.8) -> Markup:
        """Return a panel with its seeds' lines in it, and with each artist's `gid` as its class."""
        kind = type(panel)
        if kind not in self._axes:
            self._axes[kind] = Figure().add_axes((0, 0, 1, 1))
            drawing.prepare(self._axes[kind], kind)
        axes = self._axes[kind]
        figure = axes.figure
        assert isinstance(figure, Figure)
        drawing.erase(axes)
        figure.set_size_inches(width, drawing.height_of(panel, width))
        drawing.draw(axes, panel, 0, 0, width, seeds=True)
        subject = " by ".join(filter(None, (getattr(panel, "y_label", ""), panel.x_label)))
        return self._svg(figure, Markup('role="img" aria-label="{}: {}"').format(panel.group, subject))

    def sample(self, of: Look | str) -> Markup:
        """Return what a legend shows for an entry's line, or for a run that stopped in this state."""
        if of not in self._samples:
            figure = Figure(figsize=(0.44, 0.16))
            style = drawing.line_style(of) if isinstance(of, Look) else drawing.stop_style(of, drawing.MUTED)
            figure.add_artist(Line2D([0, 0.5, 1], [0.5] * 3, markevery=[1], **style))
            self._samples[of] = self._svg(figure, Markup('aria-hidden="true"'))
        # Each copy needs ids of its own.
        return Markup(re.sub(r'(id="|"#)(?=m)', rf"\g<1>s{next(self._serial)}", str(self._samples[of])))

    def _svg(self, figure: Figure, attributes: Markup) -> Markup:
        # Ids are hashed with this salt. Two pictures that shared one would break when the first is hidden.
        rcParams["svg.hashsalt"] = str(next(self._serial))
        figure.patch.set_visible(False)
        file = io.StringIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text, in fonts of its own.
            FigureCanvasSVG(figure).print_svg(file, metadata=_NO_METADATA)
        svg = _OPENING.sub(lambda match: f"<svg {match[1]} {attributes}>", file.getvalue(), count=1)
        svg = _GROUP.sub(lambda match: f'<g class="{match[1]}"' if match[1] else "<g", svg)
        # A tenth of a point is finer than a screen or a printer shows, and halves the size of the page.
        return Markup(_SHAPE.sub(lambda match: _FINE_DIGITS.sub("", match[0]), svg))
