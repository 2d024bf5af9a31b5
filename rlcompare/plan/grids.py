"""Spreading a choice over its variants and grids, each with a label that tells it from the others."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from rlcompare.plan.layers import Choice, Sourced, latest
from rlcompare.spec.study import Gridded, Layer, Varied
from rlcompare.spec.values import assignment

#: For each setting, its values and the source that lists them.
Axes = dict[str, tuple[list[Any], str]]


def exceeds(choices: Sequence[Choice], most: int) -> bool:
    """Tell whether the choices spread into more than `most`, without spreading them."""
    total = 0
    for choice in choices:
        for _, axes in _branches(choice):
            if (total := total + math.prod(len(values) for values, _ in axes.values())) > most:
                return True
    return False


def spread(choice: Choice) -> Iterator[Choice]:
    """Yield a choice for each variant and each point of its grid. One that has neither is yielded as it is."""
    *written, flags = choice.layers
    label = latest(sourced.layer.label for sourced in choice.layers)
    for variants, axes in _branches(choice):
        for point in product(*(values for values, _ in axes.values())):
            settings = dict(zip(axes, point, strict=True))
            if not (marks := [*(each.layer.label for each in variants), *map(assignment, settings, point)]):
                yield choice
                continue
            values = [Sourced(Layer(settings={name: value}), axes[name][1]) for name, value in settings.items()]
            named = Sourced(Layer.model_construct(label=", ".join(filter(None, (label, *marks)))), "")
            yield replace(choice, layers=(*written, *variants, *values, flags, named))


def _branches(choice: Choice) -> Iterator[tuple[tuple[Sourced, ...], Axes]]:
    """Yield each combination of variants with its grid. A later layer that gives a setting takes it off the grid."""
    *written, flags = choice.layers
    offers = [
        [Sourced(variant, sourced.source) for variant in sourced.layer.variants]
        for sourced in written
        if isinstance(sourced.layer, Varied) and sourced.layer.variants
    ]
    for variants in product(*offers):
        axes: Axes = {}
        for sourced in (*written, *variants, flags):
            axes = {name: axis for name, axis in axes.items() if name not in sourced.layer.settings}
            if isinstance(sourced.layer, Gridded):
                axes |= {name: (values, sourced.source) for name, values in sourced.layer.grid.items()}
        yield variants, axes
