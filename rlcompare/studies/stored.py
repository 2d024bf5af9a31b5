"""Planning again the entries that a store holds, to add seeds or variants to them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from rlcompare.analysis.entries import parsed, read_entries
from rlcompare.analysis.selection import chosen
from rlcompare.analysis.wording import listed
from rlcompare.dependencies.records import digest
from rlcompare.errors import InputError
from rlcompare.plan import Entry, Plan
from rlcompare.plan.variants import request_for
from rlcompare.spec.request import Names, Request
from rlcompare.spec.study import Study
from rlcompare.store.origin import StoredRun
from rlcompare.store.schema import FINISHED, OWN_PROTOCOL
from rlcompare.studies.trust import Trust

Planner = Callable[[Request], Plan]


class ChangedError(InputError):
    """A stored entry would not train today as it did."""


def stored_entry(row: Mapping[Any, Any], plan: Planner, allow: Names | None) -> Entry:
    """Return the entry of one of `read_entries`' own runs."""
    run = StoredRun.read(row["path"])
    Trust(run, allow).require_study(Study.parse(run.spec, row["name"]))
    (entry,) = plan(request_for(run.spec)).entries
    if entry.entry_id != row["entry_id"]:
        then = parsed(row["versions"])
        changes = [
            f"{name} was {then.get(name)} and is {now}" for name, now in entry.versions.items() if then.get(name) != now
        ]
        raise ChangedError(
            f"{row['name']} would not train today as it did: "
            f"{listed(changes) if changes else 'its environment, its adapter or a file that it reads has changed'}."
        )
    return replace(entry, label=None if pd.isna(row["label"]) else row["label"])


def stored_plan(
    store: Path, plan: Planner, seeds: list[int], allow: Names | None, library: Any, algorithm: Any, env: Any
) -> Plan:
    """Return a plan of the store's entries of these libraries, algorithms and environments, each as it was stored."""
    runs = chosen(read_entries(store), library, algorithm, env)
    runs = runs[runs["protocol"] == OWN_PROTOCOL].dropna(subset="spec")
    if runs.empty:
        raise InputError("These runs were imported, so --stored cannot train more of them.")
    # A run that joined its entry from under another id has that other's spec.
    is_joined = runs["run_id"] != [digest(*key) for key in zip(runs["entry_id"], runs["seed"].tolist(), strict=True)]
    ranked = runs.assign(rank=2 * is_joined + (runs["status"] != FINISHED)).sort_values("rank", kind="stable")
    entries, changed = [], []
    for row in ranked.drop_duplicates("entry_id").sort_index().to_dict("records"):
        try:
            entries.append(stored_entry(row, plan, allow))
        except ChangedError as error:
            changed.append(str(error))
    if not entries:
        raise InputError(f"{changed[0]} Leave out --stored to train it as it is today.")
    return Plan(tuple(entries), tuple(seeds), tuple(f"{text} It gets no more seeds." for text in changed))
