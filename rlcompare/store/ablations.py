"""Where a store keeps its ablations: a store of their own for their runs, and beside those a record of each."""

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rlcompare.errors import DamageWarning
from rlcompare.store.origin import anonymous_runs
from rlcompare.store.paths import map_texts, relative, shortened
from rlcompare.store.read import read_runs
from rlcompare.store.write import replacing

#: A record is named by its id. Other files there are the user's.
_RECORDS = f"{'[0-9a-f]' * 16}.json"


def ablation_store(store: str | os.PathLike[str]) -> Path:
    """Further entries or seeds in the store itself would change the verdicts on those that it has."""
    return Path(store).expanduser() / "ablations"


def write_record(store: Path, record: Mapping[str, Any]) -> None:
    ablation_store(store).mkdir(parents=True, exist_ok=True)
    with replacing(ablation_store(store) / f"{record['id']}.json") as file:
        file.write(json.dumps(map_texts(relative, record), indent=1).encode())


def read_records(store: str | os.PathLike[str]) -> list[dict[str, Any]]:
    records = []
    for file in sorted(ablation_store(store).glob(_RECORDS)):
        try:
            records.append(map_texts(shortened, json.loads(file.read_bytes())))  # An earlier release kept paths.
        except (OSError, ValueError):
            problem = f"{file} is damaged, and is left out. The same `rlcompare ablate` writes it again."
            warnings.warn(problem, DamageWarning, stacklevel=1)
    return records


def runs_to_show(store: str | os.PathLike[str]) -> pd.DataFrame:
    """Return a store's runs or, if it holds nothing but ablations, those of their two sides."""
    runs = read_runs(store, empty_ok=ablation_store(store).is_dir())
    if len(runs):
        return anonymous_runs(runs)
    sides = {record[side]["entry_id"] for record in read_records(store) for side in "ab"}
    runs = read_runs(ablation_store(store) if sides else store)
    return anonymous_runs(runs[runs["entry_id"].isin(sides)].reset_index(drop=True))
