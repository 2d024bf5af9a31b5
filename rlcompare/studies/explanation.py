"""`rlcompare.explain`: how each setting reaches each library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rlcompare.runner.planning import plan_with
from rlcompare.runner.pool import Pool
from rlcompare.spec.request import Algorithms, Envs, Names, make_request


@dataclass(frozen=True)
class Explanation:
    """Both frames begin with `library`, `algorithm`, `env`, `mode` and `entry_id`."""

    #: A row for each setting of each entry: `setting`, `value`, `native`, `status` and `reason`.
    settings: pd.DataFrame
    #: What no setting removes: `kind` ("difference", "exception", or "source" of the values) and `text`.
    notes: pd.DataFrame
    notices: tuple[str, ...]


def explain(
    algorithm: Algorithms,
    env: Envs | None = None,
    *,
    lib: Names | None = None,
    steps: float | str | None = None,
    settings: Mapping[str, Any] | None = None,
    mode: Names | None = None,
) -> Explanation:
    """Show what `run` would give each library for the same arguments. An unsupported setting is shown, not refused."""
    request = make_request(algorithm, env, settings, libraries=lib, steps=steps, mode=mode)
    with Pool() as pool:
        plan = plan_with(pool, request)
    rows, notes = [], []
    for entry in plan.entries:
        keys = {"library": entry.library.title, "algorithm": entry.algorithm.name, "env": entry.env.id}
        keys |= {"mode": entry.spec["mode"], "entry_id": entry.entry_id}
        rows += [keys | row for row in entry.explanation["rows"]]
        said = [("source", entry.source)] if entry.source else []
        said += [("difference", text) for text in (*entry.algorithm.differences, entry.algorithm.driver) if text]
        said += [("exception", f"{check}: {reason}") for check, reason in entry.algorithm.exceptions.items()]
        notes += [keys | {"kind": kind, "text": text} for kind, text in said]
    return Explanation(pd.DataFrame(rows), pd.DataFrame(notes, columns=[*keys, "kind", "text"]), plan.notices)
