"""Adding seeds in rounds until every pair has a verdict on its final return."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from rlcompare.analysis.comparison import check_margin, compare_runs
from rlcompare.analysis.entries import Store, read_entries
from rlcompare.analysis.inference import UNDECIDED, fewest_seeds
from rlcompare.analysis.measures import FINAL_RETURN
from rlcompare.analysis.sequential import DEFAULT_MAX_SEEDS, FIRST_LOOK, Design, pair_level
from rlcompare.errors import InputError
from rlcompare.store import write
from rlcompare.store.read import read_runs
from rlcompare.store.schema import FAILED, FINISHED

if TYPE_CHECKING:
    from rlcompare.plan import Plan, Run


def check_design(plan: "Plan", *, max_seeds: int | None = None, margin: float | None = None) -> Design:
    """Return the design that `until_decided` would follow, or raise InputError. Nothing is written."""
    check_margin(margin)
    most = max(DEFAULT_MAX_SEEDS, len(plan.seeds)) if max_seeds is None else max_seeds
    rivals = max(Counter(entry.task_id for entry in plan.entries).values(), default=0)
    if rivals < 2:
        raise InputError("--until-decided needs two entries with one environment and budget, as from --lib sb3,pfrl.")
    if most < len(plan.seeds):
        raise InputError(
            f"--max-seeds {most} is below the {len(plan.seeds)} seeds asked for. Raise it, or ask for fewer."
        )
    if most < (fewest := fewest_seeds(pair_level(math.comb(rivals, 2)))):
        raise InputError(f"--max-seeds {most} allows no verdict among {rivals} entries. Make it {fewest} or more.")
    return Design(min(max(FIRST_LOOK, len(plan.seeds)), most), most, margin)


def first_round(
    plan: "Plan", store: Store, *, max_seeds: int | None = None, margin: float | None = None
) -> list["Run"]:
    """Return the runs that `until_decided` begins with, or raise InputError. Nothing is written.

    They include the later seeds that the store has of these entries. The first look rests on those too, so a forced
    command must train them again, and any command must retry the ones that did not finish.
    """
    design = check_design(plan, max_seeds=max_seeds, margin=margin)
    seeds, contested = _seeds(plan, design), _contested(plan)
    stored = set(read_runs(store, empty_ok=True)[["entry_id", "seed"]].itertuples(index=False, name=None))
    return [
        entry.run(seed)
        for place, seed in enumerate(seeds)
        for entry in plan.entries
        if seed in plan.seeds
        or (entry.entry_id in contested and (place < design.first_seeds or (entry.entry_id, seed) in stored))
    ]


def until_decided(
    plan: "Plan",
    train: Callable[[Sequence["Run"]], object],
    store: Store,
    *,
    max_seeds: int | None = None,
    margin: float | None = None,
) -> None:
    """Train the plan's entries, then add a seed a round to those in an undecided pair, up to `max_seeds` each.

    `train` trains those of its runs that are due, and stores failures instead of raising them. A failed seed is not
    replaced: it counts towards `max_seeds` and weighs on the verdict.

    The design is written into the runs, and each round asks `compare` itself which pairs are undecided. So a later
    `compare` of the store gives the very verdicts that ended the rounds.
    """
    design = check_design(plan, max_seeds=max_seeds, margin=margin)
    seeds, contested = _seeds(plan, design), _contested(plan)
    due = first_round(plan, store, max_seeds=max_seeds, margin=margin)
    tried: set[tuple[str, int]] = set()
    while due:
        train(due)
        tried |= {(run.entry.entry_id, run.seed) for run in due}
        runs = _record(read_entries(store), contested, design)
        # An entry whose every seed failed is broken, and more seeds would not mend it.
        working = contested & set(runs.loc[runs["status"] == FINISHED, "entry_id"])
        wanted: set[tuple[str, int]] = set()
        for pair in _undecided(runs, working):
            lacking = ({(entry_id, seed) for entry_id in pair} - tried for seed in seeds)
            wanted |= next(filter(None, lacking), set())
        due = [entry.run(seed) for seed in seeds for entry in plan.entries if (entry.entry_id, seed) in wanted]


def _seeds(plan: "Plan", design: Design) -> list[int]:
    """Return the seeds in the order in which they are used: those asked for, then the lowest others."""
    others = (seed for seed in count() if seed not in plan.seeds)
    return [*plan.seeds, *islice(others, design.max_seeds - len(plan.seeds))]


def _contested(plan: "Plan") -> set[str]:
    rivals = Counter(entry.task_id for entry in plan.entries)
    return {entry.entry_id for entry in plan.entries if rivals[entry.task_id] > 1}


def _record(runs: pd.DataFrame, entry_ids: set[str], design: Design) -> pd.DataFrame:
    """Write the design into the entries' ended runs. The looks of any earlier design stay counted."""
    ours = runs[runs["entry_id"].isin(entry_ids) & runs["status"].isin([FINISHED, FAILED])]
    covering = Design.covering([design.to_json(), *ours["design"].dropna()])
    text = replace(covering or design, margin=design.margin).to_json()
    for path in ours.loc[ours["design"] != text, "path"]:
        write.amend(Path(path), design=text)
    return runs.assign(design=runs["design"].mask(runs.index.isin(ours.index), text))


def _undecided(runs: pd.DataFrame, entry_ids: set[str]) -> list[tuple[str, str]]:
    if not entry_ids:
        return []
    pairs = compare_runs(runs, measures=FINAL_RETURN, entry_ids=entry_ids).comparisons
    return list(pairs.loc[pairs["verdict"] == UNDECIDED, ["a_entry", "b_entry"]].itertuples(index=False, name=None))
