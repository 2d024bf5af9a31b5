"""Choosing runs and entries by what a user calls them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from rlcompare.errors import InputError, suggestion
from rlcompare.spec.request import Names

if TYPE_CHECKING:
    from rlcompare.analysis.ablation import Ablation

#: The fewest characters of an id that stand for it.
LEAST_OF_ID = 6


def chosen(
    runs: pd.DataFrame, library: Names | None = None, algorithm: Names | None = None, env: Names | None = None
) -> pd.DataFrame:
    """Return the runs of these libraries, algorithms and environments. The start of a task's id stands for it."""
    among = ""
    for column, given in (("library", library), ("algorithm", algorithm), ("env", env)):
        if not given:
            continue
        kept = pd.Series(False, index=runs.index)
        for name in map(str.strip, (given if isinstance(given, str) else ",".join(given)).split(",")):
            matches = runs[column] == name
            if not matches.any() and column == "env" and len(name) >= LEAST_OF_ID:
                matches = runs["task_id"].str.startswith(name)
            if not matches.any():
                lack = f"on {name!r}" if column == "env" else f"of the {column} {name!r}"
                raise InputError(f"There are no runs {lack}{among}. {suggestion(name, runs[column].unique())}")
            kept |= matches
        runs, among = runs[kept], " among those chosen"
    return runs


def ablations_on(
    ablations: Sequence["Ablation"],
    runs: pd.DataFrame,
    library: Names | None,
    algorithm: Names | None,
    env: Names | None,
) -> list["Ablation"]:
    """Return the ablations both of whose sides fit the choice that gave these runs."""
    columns = [column for column, given in (("library", library), ("algorithm", algorithm), ("env", env)) if given]
    kept = {column: set(runs[column]) for column in columns}
    return [
        each
        for each in ablations
        if all({**side, "env": each.env}[column] in kept[column] for side in (each.a, each.b) for column in columns)
    ]


def matching(text: str, entries: Sequence[Mapping[Any, Any]]) -> list[Mapping[Any, Any]]:
    """Find entries by their name in `compare`, their label or their id, or else by words that describe them."""
    exact = [
        entry
        for entry in entries
        if text in (entry["name"], entry["label"]) or (len(text) >= LEAST_OF_ID and entry["entry_id"].startswith(text))
    ]
    words = set(text.replace(":", " ").split())
    traits = ("library", "library_version", "algorithm", "mode", "label", "env")
    return exact or [entry for entry in entries if words and words <= {entry[trait] for trait in traits}]
