"""One run as another tool logged it: what every reader returns."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

#: The tables of a run that hold measurements.
TABLES = ("evaluations", "episodes", "metrics")

MEANS_ONLY = "Each evaluation is the mean that the log gives; its single episodes are not known."


@dataclass(frozen=True)
class Log:
    """A field that the files do not give is None or empty."""

    kind: str
    path: str
    #: The store's tables without their keys, sorted by step. A table with no rows may be left out.
    tables: Mapping[str, pd.DataFrame]
    #: Any of library, algorithm, env, seed and label, as the files state them. A flag may not contradict these.
    names: Mapping[str, Any] = field(default_factory=dict)
    #: The same, as read from the name of a folder or script. A flag overrides these.
    guesses: Mapping[str, Any] = field(default_factory=dict)
    #: Which run of the file this is, where a file holds several.
    part: str = ""
    #: The settings that tell it from other runs of the same `part`.
    variant: str = ""
    #: Where else files of this run lie.
    other_paths: tuple[str, ...] = ()
    #: What tells entries apart.
    settings: Mapping[str, Any] = field(default_factory=dict)
    library_version: str | None = None
    #: What tells tasks apart.
    env_settings: Mapping[str, Any] = field(default_factory=dict)
    eval_settings: Mapping[str, Any] = field(default_factory=dict)
    budget: int | None = None
    eval_every: int | None = None
    eval_episodes: int | None = None
    #: A task that the file itself names. Its runs are taken as they are, and nothing is inferred from their steps.
    task: str | None = None
    status: str | None = None
    #: The most steps in a training episode that were counted, though the agent did not take them.
    reset_steps: float = 0
    caveats: tuple[str, ...] = ()

    @property
    def where(self) -> str:
        which = ", ".join(filter(None, (self.part, self.variant)))
        return f"{self.path} ({which})" if which else self.path

    def steps(self, table: str) -> np.ndarray:
        """Return the step of each row of a table."""
        return self.tables[table]["step"].to_numpy(np.int64) if table in self.tables else np.empty(0, np.int64)

    def data_id(self) -> str:
        """Return a hash of the measurements, which does not depend on how the file spelled them."""
        content = hashlib.sha256()
        for table in TABLES:
            for name, column in sorted(self.tables.get(table, pd.DataFrame()).items()):
                if name == "name":
                    content.update("\n".join(column).encode())
                elif not np.isnan(values := column.to_numpy(float, na_value=np.nan)).all():
                    content.update(f"{table}.{name}".encode() + values.tobytes())
        return content.hexdigest()[:16]


def metrics_table(steps: np.ndarray, series: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Stack statistics that were logged at the same steps, leaving out the values that are not numbers."""
    table = pd.DataFrame(
        {
            "step": np.repeat(steps, len(series)),
            "name": np.tile(np.array(list(series), dtype=object), len(steps)),
            "value": np.array(list(series.values()), dtype=float).T.ravel(),
        }
    )
    return table[np.isfinite(table["value"])]
