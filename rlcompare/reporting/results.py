"""What figures and pages are made from. Each table of a store is read once, and only if something asks for it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from rlcompare.analysis.ablation import Ablation
from rlcompare.analysis.comparison import Comparison, compare_runs
from rlcompare.analysis.curves import metric_curves, seed_curves, training_curves
from rlcompare.analysis.entries import entry_names
from rlcompare.analysis.measures import with_damage
from rlcompare.analysis.wording import counted
from rlcompare.reporting.looks import Look, assign_looks
from rlcompare.store.layout import DEFAULT_STORE
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, OWN_PROTOCOL, RUNNING


@dataclass(frozen=True)
class Member:
    """An entry as a figure shows it, with its number of runs by status. An aggregate over tasks has no counts."""

    entry: str
    look: Look
    counts: Mapping[str, int]


@dataclass(frozen=True)
class Group:
    """The entries that share axes: those of one task, and beside them any imported on the same environment."""

    title: str
    members: tuple[Member, ...]


@dataclass(frozen=True, eq=False)
class Results:
    """`stored` is from `read_entries`. The other fields but `ablations` are as for `compare_runs`."""

    stored: pd.DataFrame
    margin: float | None = None
    threshold: float | None = None
    ablations: Sequence[Ablation] = ()
    against: str | None = None
    store: str = DEFAULT_STORE
    everything: pd.DataFrame | None = None

    @cached_property
    def evaluations(self) -> pd.DataFrame:
        return seed_curves(self.stored)

    @cached_property
    def runs(self) -> pd.DataFrame:
        return with_damage(self.stored, self.evaluations)

    @cached_property
    def training(self) -> pd.DataFrame:
        return training_curves(self.runs)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return metric_curves(self.runs)

    @cached_property
    def comparison(self) -> Comparison:
        return compare_runs(
            self.runs,
            self.evaluations,
            margin=self.margin,
            threshold=self.threshold,
            against=self.against,
            store=self.store,
            everything=self.everything,
        )

    @cached_property
    def titles_name_algorithms(self) -> bool:
        """They do where each task has one algorithm, so that a library's line looks the same on all axes."""
        one_each = self.runs.groupby("task_name")["algorithm"].nunique().max() == 1
        return one_each and self.runs["algorithm"].nunique() > 1 and (self.runs["protocol"] == OWN_PROTOCOL).all()

    @cached_property
    def entries(self) -> pd.DataFrame:
        """Each entry's first run by `entry`, with whether it is `imported`, and the names of its line and its axes.

        `listed_as` stands alone, and `drawn_as` under the title `axes`.
        """
        entries = self.runs.drop_duplicates("entry").set_index("entry", drop=False).rename_axis(None)
        imported = entries["protocol"] != OWN_PROTOCOL
        # An imported task's name is its environment and then its protocol, which the entry carries into other axes.
        marks = [task.removeprefix(env) for task, env in zip(entries["task_name"], entries["env"], strict=True)]
        names = entries["name"].mask(imported, entries["name"] + marks)
        entries = entries.assign(imported=imported, listed_as=names, drawn_as=names, axes=entries["task_name"])
        if self.titles_name_algorithms:
            entries["drawn_as"] = entries["entry"].map(entry_names(self.runs, with_algorithm=False))
            entries["axes"] += ", " + entries["algorithm"]
        return entries

    @cached_property
    def looks(self) -> dict[str, Look]:
        stores = pd.factorize(self.entries["store"])[0]
        entries = self.entries.assign(store=stores).sort_values(["store", "drawn_as"])
        return assign_looks(entries[["library", "imported", "drawn_as"]].itertuples(index=False, name=None))

    @cached_property
    def in_legend_order(self) -> pd.DataFrame:
        places = {label: look.index for label, look in self.looks.items()}
        return self.entries.sort_values("drawn_as", key=lambda labels: labels.map(places), kind="stable")

    @cached_property
    def groups(self) -> list[Group]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for entry, status in zip(self.runs["entry"], self.runs["status"], strict=True):
            counts[entry][status] += 1

        def members(entries: pd.DataFrame) -> list[Member]:
            return [Member(entry, self.looks[label], counts[entry]) for entry, label in entries["drawn_as"].items()]

        groups = []
        for env, entries in self.in_legend_order.groupby("env"):
            beside, own = members(entries[entries["imported"]]), entries[~entries["imported"]]
            tasks = {title: members(task) for title, task in own.groupby("axes")} or {env: []}
            groups += [Group(title, (*task, *beside)) for title, task in tasks.items()]
        return groups


def seed_count(members: Iterable[Member]) -> str:
    """Say how many runs stand behind one label, as in "3 seeds, 2 failed"."""
    counts = [member.counts for member in members if member.counts]
    if not counts:
        return ""
    fewest, most = (extreme(count.get(FINISHED, 0) for count in counts) for extreme in (min, max))
    finished = ("" if fewest == most else f"{fewest} to ") + counted(most, "seed") if most else "no finished seed"
    others = {status: sum(count.get(status, 0) for count in counts) for status in (FAILED, INTERRUPTED, RUNNING)}
    return ", ".join([finished, *(f"{count:,} {status}" for status, count in others.items() if count)])
