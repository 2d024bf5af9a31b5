"""The result of an ablation, and its tables as plain text."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from rlcompare.analysis.display import NOTHING, Table, interval
from rlcompare.analysis.entries import Store
from rlcompare.analysis.inference import BETTER, WORSE
from rlcompare.analysis.measures import MEASURES
from rlcompare.analysis.wording import counted, listed
from rlcompare.store.ablations import read_records

_FRAMES = ("effects", "differences", "variants", "implementation")


@dataclass(frozen=True, eq=False, repr=False)
class Ablation:
    """Where the gap between two entries comes from. After a dry run nothing is estimated, and `gap` is None.

    Attributes:
        effects: A row for each difference, or group that was not split, largest first. `setting` names it, `settings`
            lists the same names, and `a` and `b` map them to each side's values. The `effect` is the score with A's
            values less that with B's, between `low` and `high`; the effects add up to the gap. Then come the `verdict`
            on A's values against B's, whether it is a `cause` of the gap, any `reason` that stands in the way of a
            verdict, the effect `by_seed`, the variants `before` and `after` it, and whether it `is_implementation`.
        gap: A less B, with the keys of an effect from `effect` to `by_seed`.
        remainder: The same for what settings do not explain: the change of library or algorithm. With neither, its
            effect is 0.
        implementation: What `explain` knows of the two that no setting removes: `library`, `algorithm` and `text`.
        differences: In the order in which they change: `setting`, `a`, `b`, and the `library` that runs the result.
        variants: Those that were scored. `variant` counts the differences that have B's side; then `entry_id`,
            `library`, the mean `score` of the finished seeds, and how many `failed`.
        a: Its `name`, `entry_id`, `library` and `algorithm`.
        b: The same.
        cost: In runs still to train when it began: the `least`, the most for `one_cause`, and the `most`. Also the
            `steps` of a run, its `seconds` if stored runs tell, and how many runs were `trained` and `reused`.
        level: The chance that one interval misses.
        looks: Each set of seeds on which this ablation was judged so far.
        figure: The file that shows the effects.
    """

    effects: pd.DataFrame
    gap: dict[str, Any] | None
    remainder: dict[str, Any] | None
    implementation: pd.DataFrame
    differences: pd.DataFrame
    variants: pd.DataFrame
    a: dict[str, str]
    b: dict[str, str]
    env: str
    measure: str
    seeds: list[int]
    cost: dict[str, Any]
    level: float
    margin: float | None
    looks: list[list[int]]
    notes: list[str]
    id: str
    figure: str | None

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Ablation":
        values = {field.name: record[field.name] for field in fields(cls)}
        return cls(**values | {name: pd.DataFrame(record[name]) for name in _FRAMES})

    def to_dict(self) -> dict[str, Any]:
        """Return what `ablate --json` prints, with the frames still frames."""
        return dict(vars(self))

    @property
    def title(self) -> str:
        return f"{self.a['name']} (A) against {self.b['name']} (B) on {self.env}"

    @property
    def summary(self) -> list[str]:
        """The finding, in sentences."""
        if self.gap is None or self.remainder is None:
            return []
        sentences = [f"The gap in {MEASURES[self.measure].title}, A less B, is {estimate_text(self.gap)}."]
        causes = [
            name if len(names) == 1 else f"the group ({name})"
            for name, names in self.effects.loc[self.effects["cause"], ["setting", "settings"]].to_numpy()
        ]
        claim = "cause it"
        if self.gap["verdict"] not in (BETTER, WORSE):
            sentences.append("It is not established, so causes and offsets go by the sign of its estimate alone.")
            claim = "act in its direction"
        sentences.append(f"Shown to {claim}: {listed(causes)}." if causes else f"No difference is shown to {claim}.")
        if self.effects["is_implementation"].any():
            sentences.append(f"The remainder, which settings do not explain, is {estimate_text(self.remainder)}.")
        else:
            sentences.append("Both sides run one implementation, so settings leave no remainder.")
        return sentences

    def __repr__(self) -> str:
        shown = self.effects[["setting", "effect", "low", "high", "verdict"]] if self.gap else self.differences
        return "\n".join([self.title, shown.to_string(index=False), *self.summary, *self.notes])


def read_ablations(store: Store) -> list[Ablation]:
    return sorted(map(Ablation.of, read_records(store)), key=lambda ablation: (ablation.env, ablation.title))


def estimate_text(row: Mapping[Any, Any]) -> str:
    return interval(row["effect"], row["low"], row["high"])


def finding(row: Mapping[Any, Any]) -> str:
    """Say what an effect's verdict means for the gap."""
    return "cause" if row["cause"] else "offsets" if row["verdict"] in (BETTER, WORSE) else row["verdict"]


def ablation_tables(ablation: Ablation) -> list[Table]:
    """Return the effects, if there are any yet, then the differences, then what is known of the implementations."""
    changes = tuple(
        (str(place), row["setting"], *(_values_text(row, side) for side in "ab"), row["library"])
        for place, row in enumerate(ablation.differences.to_dict("records"), 1)
    )
    headers = ("order", "setting", "A", "B", "then run by")
    tables = [Table("differences", "The differences, in the order in which they change", headers, changes, ("order",))]
    if len(ablation.implementation):
        known = tuple((f"{row.library} {row.algorithm}", row.text) for row in ablation.implementation.itertuples())
        title = "Known differences of implementation, which may lie behind the remainder"
        tables.append(Table("implementation", title, ("of", "difference"), known, ()))
    if ablation.gap is None:
        return tables
    effects = ablation.effects.to_dict("records")
    rows = tuple((row["setting"], estimate_text(row), finding(row)) for row in effects)
    title = (
        f"{MEASURES[ablation.measure].title.capitalize()} with A's value less with B's, over "
        f"{counted(len(ablation.seeds), 'seed')} [intervals that hold together at 95%]"
    )
    remarks = tuple(
        f"Undecided for {'every row' if len(names) == len(rows) else '; '.join(names)}: {reason}."
        for reason, names in ablation.effects.groupby("reason")["setting"]
        if reason
    )
    return [Table("effects", title, ("setting", "effect", "finding"), rows, ("effect",), remarks=remarks), *tables]


def _values_text(row: Mapping[Any, Any], side: str) -> str:
    def text(name: str, value: Any) -> str:
        shown = value if isinstance(value, str) else json.dumps(value)
        return shown if name == row["setting"] else f"{name}={shown}"

    return ", ".join(text(name, value) for name, value in row[side].items()) or NOTHING
