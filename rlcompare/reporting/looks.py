"""How an entry looks wherever it is drawn: one colour for each library, and dashes and markers within it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle

# The palette of Okabe and Ito without its yellow, which is too faint on white, then three of Paul Tol's muted colours.
_OWN_COLOURS = {"sb3": "#0072b2", "pfrl": "#d55e00", "tianshou": "#009e73"}
_OTHER_COLOURS = ("#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999933", "#332288")
# The two counts share no factor, so a library has 55 entries before a pair of dashes and marker comes again.
_DASHES = ((), (4.0, 1.6), (1.0, 1.3), (5.0, 1.3, 1.0, 1.3), (8.0, 2.5))
_MARKERS = "os^DvP<>ph*"


@dataclass(frozen=True)
class Look:
    """`dashes` are in line widths. `key` stands for the label in the page's markup. Imported entries are `hollow`."""

    label: str
    key: str
    index: int
    colour: str
    dashes: tuple[float, ...]
    marker: str
    hollow: bool


def assign_looks(entries: Iterable[tuple[str, bool, str]]) -> dict[str, Look]:
    """Give a look to each (library, imported, label), by label and in the order in which legends list them.

    The built-in libraries have the same colour in every store. Markers differ between libraries too, for grey print.
    A library's entries keep the order in which they are given.
    """
    distinct = dict.fromkeys(entries)
    others = sorted({library for library, _, _ in distinct} - set(_OWN_COLOURS))
    colours = _OWN_COLOURS | dict(zip(others, cycle(_OTHER_COLOURS)))
    places = {library: place for place, library in enumerate(colours)}
    variants = dict.fromkeys(colours, 0)
    looks: dict[str, Look] = {}
    for library, imported, label in sorted(distinct, key=lambda entry: (entry[1], places[entry[0]])):
        variant, index = variants[library], len(looks)
        variants[library] += 1
        marker = _MARKERS[(places[library] + len(_OWN_COLOURS) * variant) % len(_MARKERS)]
        dashes = _DASHES[variant % len(_DASHES)]
        looks[label] = Look(label, f"entry{index}", index, colours[library], dashes, marker, imported)
    return looks
