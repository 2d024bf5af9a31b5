"""Grouping runs into entries and tasks, each named by what tells it from the others."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from rlcompare.analysis.editions import split_by_edition, with_default_intervals
from rlcompare.errors import InputError
from rlcompare.store.ablations import runs_to_show
from rlcompare.store.schema import OWN_PROTOCOL

Store = str | os.PathLike[str]
Traits = Mapping[str, str]

_TASK_FIELDS = ("envs", "steps", "evaluation")
_UNNAMED_FIELDS = ("seed", "seeds", "label", "libraries", "algorithms", "mode", *_TASK_FIELDS)
_MOST_TRAITS = 3


def read_entries(
    stores: Store | Sequence[Store], labels: Sequence[str] | None = None, asked: Collection[str] | None = None
) -> pd.DataFrame:
    """Return the run table of one or several stores, with the columns that group and name its rows.

    `entry` is equal for runs that are pooled; runs of different stores never are. `name` is unique within a `task_id`,
    and `task_name` among tasks. `store` is the store's label: its path where there are several and no `labels`.
    `outdated` marks the runs of an environment or plugin that has changed since. The `asked` entries keep their ids.
    """
    paths = [stores] if isinstance(stores, str | os.PathLike) else list(stores)
    if not paths:
        raise InputError("Name at least one store.")
    labels = list(labels or ([os.fspath(path) for path in paths] if len(paths) > 1 else [""]))
    if len(labels) != len(paths):
        raise InputError(f"There are {len(paths)} stores and {len(labels)} labels. Give one label for each store.")
    if len(set(labels)) < len(labels):
        raise InputError(f"Two stores go by the same name in {labels}. Give each store once, with a label of its own.")
    frames = []
    for number, (path, label) in enumerate(zip(paths, labels, strict=True)):
        frame = runs_to_show(path)
        frames.append(frame.assign(store=label, entry=frame["entry_id"] + (f"/{number}" if number else "")))
    runs = split_by_edition(with_default_intervals(pd.concat(frames, ignore_index=True), asked or ()))
    return runs.assign(name=runs["entry"].map(entry_names(runs)), task_name=runs["task_id"].map(_task_names(runs)))


def entry_labels(runs: pd.DataFrame) -> pd.Series:
    """Return each entry's label, or "". Its runs can carry several, since a label is no part of what was run."""
    labelled = runs.loc[runs["label"].fillna("") != "", ["entry", "label"]].drop_duplicates()
    return labelled.groupby("entry")["label"].agg(", ".join).reindex(runs["entry"].unique(), fill_value="")


def parsed(text: Any) -> dict[str, Any]:
    """Return a cell of a JSON column. A null one is empty."""
    return json.loads(text) if isinstance(text, str) else {}


def entry_names(runs: pd.DataFrame, with_algorithm: bool = True) -> dict[str, str]:
    """Name each entry by what tells it from the others."""
    entries = runs.drop_duplicates("entry").set_index("entry").assign(label=entry_labels(runs))
    algorithms_vary, labels_vary = (entries[column].nunique() > 1 for column in ("algorithm", "label"))
    versions = entries.groupby("library")["library_version"].nunique()
    alike = defaultdict(list)
    for entry in entries.itertuples():
        words = [
            f"{entry.store}:" if entry.store else "",
            entry.library,
            entry.library_version if versions[entry.library] > 1 else "",
            entry.algorithm if algorithms_vary and with_algorithm else "",
            "defaults" if entry.mode == "defaults" else "",
            f"[{entry.label}]" if entry.label and labels_vary else "",
            f"({entry.entry_edition})" if getattr(entry, "entry_edition", "") else "",
        ]
        alike[entry.task_id, " ".join(filter(None, words))].append(entry)
    names: dict[str, str] = {}
    for (_, name), group in alike.items():
        layers = [[_settings(entry), *_origins(entry, entry.entry_id)] for entry in group]
        names.update(zip((entry.Index for entry in group), _told_apart(name, layers), strict=True))
    return names


def _task_names(runs: pd.DataFrame) -> dict[str, str]:
    alike = defaultdict(list)
    for task in runs.drop_duplicates("task_id").itertuples():
        name = task.env if task.protocol == OWN_PROTOCOL else f"{task.env} [{task.protocol}]"
        alike[f"{name} ({task.task_edition})" if task.task_edition else name].append(task)
    names: dict[str, str] = {}
    for name, group in alike.items():
        layers = [[_conditions(task), *_origins(task, task.task_id)] for task in group]
        names.update(zip((task.task_id for task in group), _told_apart(name, layers), strict=True))
    return names


def _told_apart(name: str, layers: Sequence[Sequence[Traits]]) -> list[str]:
    """Name each of several things by as few traits as tell them apart. Each has layers of traits, the best first."""
    shown: list[list[str]] = [[] for _ in layers]
    for layer in zip(*layers, strict=True):
        for key in dict.fromkeys(key for traits in layer for key in traits):
            longer = [
                [*words, f"{key}={traits[key]}"] if key in traits else words
                for words, traits in zip(shown, layer, strict=True)
            ]
            varies = len({traits.get(key) for traits in layer}) > 1
            splits = len(set(map(tuple, longer))) > len(set(map(tuple, shown)))
            # Two settings that change together are both named, so that neither is taken for the only difference.
            if splits or (varies and layer[0] is layers[0][0] and max(map(len, shown)) < _MOST_TRAITS):
                shown = longer
    return [f"{name} ({', '.join(words)})" if words else name for words in shown]


def _origins(run: Any, digest: str) -> list[Traits]:
    """The layers of traits for runs that were asked for alike."""
    started = {} if pd.isna(run.started) else {"trained": f"{run.started:%Y-%m-%d %H:%M:%S}"}
    return [_flat(parsed(run.versions)), started, {"id": digest[:8]}]


def _settings(run: Any) -> Traits:
    spec = {key: value for key, value in parsed(run.spec).items() if key not in _UNNAMED_FIELDS}
    return _flat({**(spec.pop("settings", None) or {}), **spec, "device": run.device})


def _conditions(run: Any) -> Traits:
    spec = parsed(run.spec)
    env = next(iter(spec.get("envs", ())), None)
    steps = None if pd.isna(run.budget) else int(run.budget)
    return _flat({**(env if isinstance(env, dict) else {}), "steps": steps, "evaluation": spec.get("evaluation")})


def _flat(values: Mapping[str, Any]) -> Traits:
    def leaves(prefix: str, branch: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        for key, value in branch.items():
            if isinstance(value, dict):
                yield from leaves(f"{prefix}{key}.", value)
            elif value is not None:
                yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))

    return dict(leaves("", values))
