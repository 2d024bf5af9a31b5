"""Telling which of a CSV's further columns hold a setting, whose values must not be pooled."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rlcompare.errors import InputError
from rlcompare.store.importing.sheet import Sheet


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[\W_])(?:{pattern})(?:$|[\W_])")


#: Names that only settings have. A temperature or an epsilon is not among them: logs hold its current value too.
_SETTING = _words(
    "lr|learning_?rate|gamma|discount|lambda|tau|(?:mini)?batch_?size|buffer_size|clip_range|n_steps|n_envs|epochs"
    "|hidden|layers|net_arch|architecture|activation|optimi[sz]er|variant|hyperparameters?|hparams?"
)
#: Names of what says where or when a run was made.
_INCIDENTAL = re.compile(r"host(_?name)?|node|machine|gpu|date|timestamp|(slurm_)?job(_id)?|pid|notes?|comments?")
_EPISODE_NUMBER = re.compile(r"(?:.*_)?(?:episode|ep)(?:_?(?:id|idx|index|no|nr|num|number))?")
#: Names that a result of an episode or a count of repeats may have, as well as a setting.
_DOUBTFUL = _words(
    r"episodes?|ep|len|length|steps|time|seconds|rewards?|returns?|score|cost|loss|std|success\w*|solved|won|wins?"
    r"|done|truncated|crash\w*|collisions?|seed"
)
#: How much of a sweep's regular pattern must be there. Rows get lost, and runs crash.
_MOST = 0.75
#: A column with more values than this is a measurement, and is not looked at further.
_MOST_VALUES = 10_000


def swept_columns(sheet: Sheet, names: Sequence[str], keys: pd.DataFrame, steps: pd.Series) -> pd.DataFrame:
    """Return those of the named columns that tell entries apart. `keys` has the columns that tell runs apart so far."""
    names = [name for name in names if not _INCIDENTAL.fullmatch(name) and not _EPISODE_NUMBER.fullmatch(name)]
    few = (name for name in names if _SETTING.search(name) or len(sheet.cells[name].unique()) <= _MOST_VALUES)
    columns = {name: _values(sheet, name) for name in few}
    swept = pd.DataFrame(index=keys.index)
    # The coarsest first: beside a learning rate, a run's own name tells nothing more.
    for name in sorted(columns, key=lambda name: (not _SETTING.search(name), columns[name].nunique())):
        of_run = pd.concat([keys, swept], axis=1)
        of_entry = of_run.drop(columns=["seed", "run_id", "status"], errors="ignore")
        rows = pd.DataFrame({"entry": numbered(of_entry), "run": numbered(of_run), "step": steps.fillna(-1)})
        rows["value"] = columns[name].cat.codes
        judge = _is_named_setting if _SETTING.search(name) else _is_setting
        verdict = judge(rows, columns[name])
        if verdict is None or (verdict and _DOUBTFUL.search(name) and not _SETTING.search(name)):
            raise InputError(
                f"{sheet.header.path}: the column {name!r} may tell apart runs that would otherwise be pooled. Rename "
                "it 'label' if it does, 'episode' if it numbers the episodes, or else delete it."
            )
        if verdict:
            swept[name] = columns[name]
    return swept


def numbered(keys: pd.DataFrame) -> np.ndarray:
    """Give equal rows one number, counting from 0 in the order in which they first come."""
    return keys.groupby(list(keys), observed=True, dropna=False, sort=False).ngroup().to_numpy()


def _values(sheet: Sheet, name: str) -> pd.Series:
    """Return the column as text, with one spelling for each number, and "" for a blank."""
    numbers = pd.Series(sheet.numbers_or_nan(name)).astype("category")
    spelled = numbers.map(lambda number: f"{number:.12g}", na_action="ignore").astype(object)
    return spelled.fillna(pd.Series(sheet.labels(name)).astype(object)).mask(sheet.blank(name), "").astype("category")


def _is_named_setting(rows: pd.DataFrame, values: pd.Series) -> bool | None:
    """A column with a setting's name is one, unless it is a schedule. None is for one that is neither."""
    rows = _varying(rows, "run")
    if rows.empty or _is_crossed(rows) or _is_appended(rows):
        return True
    by_run = rows.sort_values(["run", "step"], kind="stable").groupby("run")
    is_schedule = (
        (rows.groupby(["entry", "step"])["value"].nunique() == 1).all()
        and (by_run["value"].agg(_stretches) == by_run["value"].nunique()).all()
        and (by_run["step"].min() <= by_run["step"].max() / 2).all()
    )
    return False if is_schedule else None


def _is_setting(rows: pd.DataFrame, values: pd.Series) -> bool | None:
    """Judge a column by its pattern alone. None is for one that parts the rows, but perhaps not by a setting."""
    rows = _varying(rows, "entry")
    if rows.empty:
        return False
    pairs = rows.drop_duplicates(["run", "value"])
    is_shared = pairs.duplicated(["entry", "value"], keep=False).mean() >= 0.5
    if pairs["run"].is_unique:  # Each value has seeds of its own. One for each run is only that run's name.
        return bool(is_shared)
    rows = _varying(rows, "run")
    if not _is_crossed(rows) and not _is_appended(rows):
        return False
    texts = set(values[rows.index])
    counts_up = any(texts == {str(first + n) for n in range(len(texts))} for first in (0, 1))
    return None if counts_up or not (is_shared or pairs["run"].nunique() == pairs["entry"].nunique()) else True


def _varying(rows: pd.DataFrame, group: str) -> pd.DataFrame:
    return rows[rows.groupby(group)["value"].transform("nunique") > 1]


def _stretches(values: pd.Series) -> int:
    return int((values != values.shift()).sum())


def _is_crossed(rows: pd.DataFrame) -> bool:
    """Tell whether the same values come at each point of a run, each always as often. A result would be ragged."""
    cells = rows.groupby(["entry", "run", "step", "value"]).size().reset_index(name="size")
    runs = cells.groupby("run").agg(steps=("step", "nunique"), kinds=("value", "nunique"))
    alike = cells.groupby(["entry", "value", "size"]).size().groupby(["entry", "value"]).max()
    sizes = cells.groupby(["run", "step"])["size"]
    shares = (
        len(cells) / (runs["steps"] * runs["kinds"]).sum(),
        cells.duplicated(["entry", "value"], keep=False).mean(),
        alike.sum() / len(cells),
        (2 * sizes.min() >= sizes.max()).mean(),
    )
    return bool(min(shares) >= _MOST)


def _is_appended(rows: pd.DataFrame) -> bool:
    """Tell whether each value has a curve of its own, one below the other, at whatever steps and however long."""
    spans = rows.groupby(["run", "value"])["step"].agg(["min", "max"]).groupby("run")
    if (spans["min"].max() >= spans["max"].min()).mean() > 1 - _MOST:
        return False
    by_run = rows.groupby("run")["value"]
    return bool((by_run.agg(_stretches) == by_run.nunique()).all())
