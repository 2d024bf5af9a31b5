"""What a run's row says of where it came from: enough for its own user to know it again, and nothing for others."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rlcompare.errors import InputError
from rlcompare.keys import keyed_digest
from rlcompare.spec.preset_files import is_config_path
from rlcompare.store import paths
from rlcompare.store.write import UNREADABLE, read_run

#: The key in a row's `explanation`.
ORIGIN = "origin"


def machine_id(host_name: str) -> str:
    """Tell one user's machines apart. Without that user's key, no guess at the name can be tried against it."""
    return keyed_digest("machine", host_name)[:12]


def signed_columns(
    spec: Mapping[str, Any], native: Mapping[str, Any], explanation: Mapping[str, Any]
) -> dict[str, str]:
    """Return those three columns with relative paths, signed as this user's and this folder's."""
    changed = {new for text in paths.texts_in([spec, native]) if (new := paths.relative(text)) != text}
    spec, native, explanation = paths.map_texts(paths.relative, [spec, native, explanation])
    columns = {"spec": json.dumps(spec), "native": json.dumps(native)}
    origin = {"paths": sorted(changed), **_signatures(columns, sorted(changed))}
    return columns | {"explanation": json.dumps({**explanation, ORIGIN: origin})}


def _signatures(row: Mapping[str, Any], changed: list[str]) -> dict[str, str]:
    user = keyed_digest("run", row["spec"], row["native"], changed)[:32]
    return {"user": user, "folder": keyed_digest("folder", user, os.fspath(Path.cwd()))[:32]}


@dataclass(frozen=True)
class StoredRun:
    """What a run was trained from, with the paths that were absolute made so again from the current folder."""

    folder: Path
    spec: dict[str, Any]
    native: dict[str, Any]
    #: Whether this user trained it, and whether that was from the current folder.
    is_own: bool
    is_from_here: bool

    @classmethod
    def read(cls, folder: str | Path, row: Mapping[str, Any] | None = None) -> "StoredRun":
        """`row` is the folder's own, if it has been read already."""
        try:
            row = row or read_run(Path(folder))
        except UNREADABLE:
            raise InputError(f"The run in {folder} is damaged. The same `rlcompare run` trains it again.") from None
        origin = json.loads(row["explanation"] or "{}").get(ORIGIN, {})
        changed = origin.get("paths", [])
        spec, native = paths.absolute([json.loads(row[column] or "{}") for column in ("spec", "native")], changed)
        signed = {name: origin.get(name) == signature for name, signature in _signatures(row, changed).items()}
        return cls(Path(folder), spec, native, signed["user"], signed["folder"])


def anonymous_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return rows fit to be passed on. Those that an earlier release wrote hold a host's name and absolute paths."""
    runs = runs.copy()
    unsigned = ~runs["explanation"].fillna("").str.contains(f'"{ORIGIN}": {{', regex=False)
    changes = {"host": _anonymous_host, "error": paths.anonymous, "label": _anonymous_label}
    for column, change in (changes | dict.fromkeys(("spec", "native", "explanation"), _anonymous_json)).items():
        texts = runs.loc[runs[column].notna() & (unsigned | (column in changes)), column]
        if different := {text: new for text in texts.unique() if (new := change(text)) != text}:
            runs.loc[texts.index, column] = [different.get(text, text) for text in texts]
    runs["caveats"] = [each if each is None else [paths.shortened(text) for text in each] for each in runs["caveats"]]
    return runs


def _anonymous_host(text: str) -> str:
    host = json.loads(text)
    return json.dumps({"machine": machine_id(host.pop("name")), **host}) if "name" in host else text


def _anonymous_label(label: str) -> str:
    """`ablate` labels a side with the path of its config."""
    return paths.shortened(label) if label.startswith("/") and is_config_path(label) else label


def _anonymous_json(text: str) -> str:
    return json.dumps(paths.map_texts(paths.shortened, json.loads(text))) if "/" in text else text
