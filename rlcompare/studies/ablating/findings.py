"""Putting a chain and its scores into the record of an ablation."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.adapter.mapping import APPROXIMATED
from rlcompare.analysis.attribution import Evidence, judge
from rlcompare.analysis.inference import BETTER, WORSE
from rlcompare.analysis.wording import counted, listed
from rlcompare.plan.variants import ALGORITHM, LIBRARY, Chain, Difference
from rlcompare.studies.ablating.sides import Side

_NO_REMAINDER: dict[str, Any] = {
    **{"effect": 0.0, "low": math.nan, "high": math.nan},
    **{"verdict": None, "cause": False, "reason": "", "by_seed": []},
}


def planned(a: Side, b: Side, chain: Chain) -> dict[str, Any]:
    """Return the part of a record that needs no training."""
    known = [
        {LIBRARY: entry.library.title, ALGORITHM: entry.algorithm.name, "text": text}
        for entry in (() if chain.implementation is None else (a.entry, b.entry))
        for text in (*entry.algorithm.differences, entry.algorithm.driver)
        if text
    ]
    return {
        "a": _identity(a),
        "b": _identity(b),
        "env": a.entry.env.id,
        "differences": [
            {**_described([difference]), LIBRARY: entry.library.title}
            for difference, entry in zip(chain.differences, chain.entries[1:], strict=True)
        ],
        "implementation": known,
        "notes": [*_on_ties(chain), *(f"{side.name}: {caveat}" for side in (a, b) for caveat in side.entry.caveats)],
        **{"effects": [], "variants": [], "gap": None, "remainder": None, "figure": None},
    }


def measured(chain: Chain, evidence: Evidence, level: float, margin: float) -> dict[str, Any]:
    """Return the part that the scores give. Its notes are in addition to the plan's."""
    effects = [
        {
            **_described(chain.differences[first:last]),
            **judge(evidence, (first, last), level, margin),
            **{"before": first, "after": last, "is_implementation": first == chain.implementation},
        }
        for first, last in evidence.spans
    ]
    effects.sort(key=lambda row: -abs(row["effect"]))
    gap = judge(evidence, evidence.whole, level, margin)
    remainder = next((row for row in effects if row["is_implementation"]), _NO_REMAINDER)
    variants = [
        {
            "variant": point,
            "entry_id": chain.entries[point].entry_id,
            LIBRARY: chain.entries[point].library.title,
            "score": float(pd.Series(scores).mean()),
            "failed": int(np.isnan(scores).sum()),
        }
        for point, scores in sorted(evidence.scores.items())
    ]
    return {
        "effects": effects,
        "gap": gap,
        "remainder": {key: remainder[key] for key in gap},
        "variants": variants,
        "margin": margin,
        "notes": [*_on_effects(effects, variants), *_on_approximations(chain, sorted(evidence.scores)[1:-1])],
    }


def _identity(side: Side) -> dict[str, str]:
    entry = side.entry
    return {
        "name": side.name,
        "entry_id": entry.entry_id,
        LIBRARY: entry.library.title,
        ALGORITHM: entry.algorithm.name,
    }


def _described(differences: Sequence[Difference]) -> dict[str, Any]:
    names = [name for difference in differences for name in difference.names]
    return {
        "setting": ", ".join(names),
        "settings": names,
        "a": {name: value for difference in differences for name, value in difference.a.items()},
        "b": {name: value for difference in differences for name, value in difference.b.items()},
    }


def _on_ties(chain: Chain) -> Iterator[str]:
    for difference in chain.differences:
        held = [name for name in {**difference.a, **difference.b} if name not in (LIBRARY, ALGORITHM)]
        if difference.is_implementation and held:
            yield f"The remainder includes {listed(held)}, for which the two sides have no value that both can take."
        elif len(difference.names) > 1 and not difference.is_implementation:
            yield f"{listed(difference.names)} change together, since none of them can change alone."


def _on_effects(effects: Sequence[dict[str, Any]], variants: Sequence[dict[str, Any]]) -> Iterator[str]:
    if failed := sum(variant["failed"] for variant in variants):
        yield f"{counted(failed, 'run')} failed or ended on no finite return. Each counts as the worst score in sight."
    if any(row["after"] - row["before"] > 1 for row in effects):
        yield (
            "A group was not split if its effect was small or within the noise. Effects that cancel can hide in it: "
            "--each measures every difference."
        )
    if any(row["verdict"] in (BETTER, WORSE) and not row["cause"] for row in effects):
        yield (
            "An effect that offsets the gap may come from settings that suit only each other, since each is measured "
            "with the earlier ones changed. Swapping A and B measures it with the later ones changed."
        )


def _on_approximations(chain: Chain, points: Sequence[int]) -> list[str]:
    told = {caveat for entry in (chain.entries[0], chain.entries[-1]) for caveat in entry.caveats}
    notes = (
        f"In variants that {entry.library.title} runs, {row.setting} is approximated: {row.reason}."
        for entry in (chain.entries[point] for point in points)
        for row in entry.translation.rows
        if row.status == APPROXIMATED and not any(row.reason in caveat for caveat in told)
    )
    return list(dict.fromkeys(notes))
