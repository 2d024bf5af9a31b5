"""An ablation as a panel: a row for each effect, and the gap that they add up to."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlcompare.analysis.ablation import Ablation, estimate_text, finding
from rlcompare.analysis.measures import MEASURES
from rlcompare.reporting.looks import Look
from rlcompare.reporting.panels import Row, RowPanel
from rlcompare.reporting.results import Member

CAPTION = (
    "An effect is the score with A's value less that with B's, and the effects add up to the gap. Small marks are "
    "seeds, and capped bars intervals that hold together at 95%."
)

_MARKS = {"cause": ("#882255", "o"), "offsets": ("#332288", "s"), "gap": ("#000000", "D")}
_PLAIN = ("#7b8590", "o")


def effects_panel(ablation: Ablation) -> RowPanel:
    assert ablation.gap is not None
    rows = [
        _row(effect["setting"] + " (the remainder)" * effect["is_implementation"], effect, finding(effect))
        for effect in ablation.effects.to_dict("records")
    ]
    x_label = f"Effect on {MEASURES[ablation.measure].title}"
    return RowPanel(ablation.title, x_label, (*rows, _row("The whole gap", ablation.gap, "gap")), marks_zero=True)


def _row(label: str, effect: Mapping[Any, Any], kind: str) -> Row:
    colour, marker = _MARKS.get(kind, _PLAIN)
    member = Member(label, Look(label, "effect", 0, colour, (), marker, hollow=kind not in _MARKS), {})
    text = estimate_text(effect) + ("" if kind == "gap" else f", {kind}")
    return Row(member, text, (effect["effect"], effect["low"], effect["high"]), np.array(effect["by_seed"]))
