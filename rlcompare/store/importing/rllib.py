"""The result.json or progress.csv of an RLlib trial, with the params.json that Tune leaves beside it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rlcompare.errors import InputError
from rlcompare.store.importing.log import MEANS_ONLY, Log, metrics_table
from rlcompare.store.importing.sheet import CUT_OFF, Header, Sheet, opened
from rlcompare.store.importing.sidecars import read_settings, seed_in, stated, take, whole
from rlcompare.store.importing.smoothing import NotRecoverableError, own_means

PROGRESS_FILE, RESULTS_FILE = "progress.csv", "result.json"

# Each quantity under the names that it has had, the newest first.
_STEPS = (
    "num_env_steps_sampled_lifetime",
    "env_runners/num_env_steps_sampled_lifetime",
    "num_env_steps_sampled",
    "timesteps_total",
)
_EPISODES = ("env_runners/num_episodes_lifetime", "num_episodes_lifetime", "episodes_total")
_TRAINING = tuple(
    f"{section}episode_{word}_mean"
    for section in ("env_runners/", "env_runner_results/", "", "sampler_results/")
    for word in ("return", "reward")
)
_EVALUATION = tuple(f"{section}/{name}" for section in ("evaluation", "evaluation_results") for name in _TRAINING)
RETURNS = (*_TRAINING, *_EVALUATION)
_EVALUATED = "evaluation/env_runners/num_episodes"
_ITERATIONS = ("training_iteration", "iterations_since_restore")
COLUMNS = (*_STEPS, *_EPISODES, *RETURNS, _EVALUATED, *_ITERATIONS, "time_total_s")

_STATISTIC = re.compile(r"(?:info/learner|learners)/(?:.*/)?(?:\w+_loss|entropy|kl|mean_q|qf_mean|vf_explained_var)")
#: Settings that say where or how loudly a trial ran, or on what its evaluations did.
_INCIDENTAL = r"log_\w+|logger_\w+|output|monitor|render_env|evaluation_(interval|num_(workers|env_runners))"
_UNSMOOTHED = "RLlib logged means over several evaluations, from which each one's own mean was worked out."
#: Tune names a trial's folder <algorithm>_<env>_...
_TRIAL = re.compile(r"([A-Z][A-Za-z0-9]*(?:_DDPG)?)_.*\d{4}-\d\d-\d\d_\d\d-\d\d")


def has_results(folder: Path) -> bool:
    """Tell whether this is an RLlib trial with a result.json, which is then read in place of progress.csv.

    Tune gives the CSV only the columns of the first iteration, which may have no evaluation and no finished episode. A
    restored trial writes its own columns below the old header, and one that crashed in its first iteration has no CSV.
    """
    results, progress = folder / RESULTS_FILE, folder / PROGRESS_FILE
    if not results.is_file() or (not results.stat().st_size and progress.is_file() and progress.stat().st_size):
        return False
    settings = read_settings(folder / "params.json")
    return "env" in settings and bool("framework" in settings or _TRIAL.match(folder.absolute().name))


def read_progress(header: Header, decimal: str | None) -> Log:
    return _log(Sheet.read(header, COLUMNS, decimal, also=lambda name: bool(_STATISTIC.fullmatch(name))), {})


def read_results(path: Path) -> Log:
    rows: dict[int, dict[str, str]] = {}
    caveats: tuple[str, ...] = ()
    config = None
    with opened(path) as file:
        for line, text in enumerate(file, 1):
            try:
                if text.strip():
                    result = {**json.loads(text)}
                    config = result.pop("config", config)
                    rows[line] = dict(_cells(result))
            except (ValueError, TypeError) as error:
                if text.endswith("\n"):
                    raise InputError(f"{path}, line {line} is not a result in JSON. Repair or delete it.") from error
                caveats = (CUT_OFF,)
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    cells = pa.table({name: [row.get(name, "") for row in rows.values()] for name in names})
    sheet = Sheet(Header(path, 0, ",", names, ()), cells, np.array(list(rows)), COLUMNS, None, ",", caveats)
    return _log(sheet, config if isinstance(config, dict) else {})


def _cells(result: Mapping[str, Any], section: str = "") -> Iterator[tuple[str, str]]:
    """Yield the values that are read, under the names and as the text that they have in progress.csv."""
    for key, value in result.items():
        name = section + key
        if isinstance(value, dict):
            yield from _cells(value, f"{name}/")
        elif name in COLUMNS or _STATISTIC.fullmatch(name):
            yield name, str(value)


def _log(sheet: Sheet, logged_config: Mapping[str, Any]) -> Log:
    """`logged_config` is the one in the results, which is whole. params.json may have only what the user set."""
    folder = sheet.header.path.absolute().parent
    settings = read_settings(folder / "params.json")
    config = {**settings, **logged_config}
    take(settings, _INCIDENTAL)
    given = take(settings, "env|seed")
    eval_settings = take(settings, r"evaluation_\w+|custom_eval\w*")
    eval_episodes = None
    if eval_settings.get("evaluation_duration_unit", "episodes") == "episodes":
        counts = take(eval_settings, "evaluation_(duration|num_episodes|duration_unit)").values()
        eval_episodes = next(filter(None, map(whole, counts)), None)
    tables, caveats = _tables(sheet, config)
    trial = _TRIAL.match(folder.name)
    return Log(
        "rllib",
        str(sheet.header.path),
        tables,
        names=stated(env=given.get("env"), seed=whole(given.get("seed"), least=0)),
        guesses=stated(library="rllib", algorithm=trial and trial[1].lower(), seed=seed_in(folder.name)),
        env_settings=take(settings, "env_config|horizon"),
        eval_settings=eval_settings,
        eval_episodes=eval_episodes,
        settings=settings,
        caveats=(*caveats, *sheet.caveats),
    )


def _first(sheet: Sheet, names: Iterable[str]) -> str | None:
    """Return the first of these columns that holds anything."""
    return next((name for name in names if name in sheet and not sheet.blank(name).all()), None)


def _last_at_each(steps: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Keep the last of these rows at each step. An iteration may sample nothing, or be repeated after a restore."""
    return rows & ~pd.Index(np.where(rows, steps, -1)).duplicated(keep="last")


def _tables(sheet: Sheet, config: Mapping[str, Any]) -> tuple[dict[str, pd.DataFrame], list[str]]:
    if not len(sheet):
        return {}, []
    # A counter that belongs to the other API stack is there too, and stays at 0.
    counter = _first(sheet, (name for name in _STEPS if name in sheet and (sheet.numbers_or_nan(name) > 0).any()))
    if counter is None:
        raise InputError(f"{sheet.header.path} counts no steps: it needs one of the columns {', '.join(_STEPS)}.")
    steps = sheet.counts(counter).to_numpy(np.int64)
    # A trial restored from a checkpoint writes on in the same file, and its later rows replace those that were lost.
    kept = steps == np.minimum.accumulate(steps[::-1])[::-1]
    caveats = ["Rows that a restored trial wrote again were left out."] if (np.diff(steps) < 0).any() else []
    counted = _first(sheet, _EPISODES)
    episodes = sheet.counts(counted, optional=True) if counted else pd.array([None] * len(steps), dtype="Int64")

    tables = {}
    series = {}
    interval = whole(config.get("evaluation_interval"))
    if column := _first(sheet, _TRAINING):
        returns = sheet.numbers(column, optional=True)
        table = pd.DataFrame({"step": steps, "episode": episodes - 1, "episode_return": returns})
        tables["episodes"] = table[_last_at_each(steps, kept & ~np.isnan(returns))]
        caveats.append("Each training return is RLlib's mean over recent episodes, one for each iteration.")
    if column := _first(sheet, _EVALUATION):
        returns = sheet.numbers(column, optional=True)
        fresh = kept & ~np.isnan(returns)
        if interval and "training_iteration" in sheet:  # The iterations between may repeat the last evaluation.
            fresh &= sheet.numbers("training_iteration") % interval == 0
        try:
            own = returns.copy()
            own[fresh] = _own_returns(sheet, column, fresh, config)
        except NotRecoverableError as reason:
            series["smoothed_evaluation_return"] = np.where(fresh, returns, np.nan)
            caveats.append(
                "Before Ray 2.53, RLlib's new API stack mixes earlier evaluations into each mean. This trial's are not "
                f"scored, since {reason}."
            )
        else:
            table = pd.DataFrame({"step": steps, "episode": 0, "episode_return": own, "train_episodes": episodes})
            tables["evaluations"] = table[_last_at_each(steps, fresh)]
            caveats += [MEANS_ONLY] if np.array_equal(own[fresh], returns[fresh]) else [MEANS_ONLY, _UNSMOOTHED]
    elif interval and sheet.header.path.name != RESULTS_FILE:
        caveats.append(
            "The trial was evaluated, but progress.csv has only the columns of its first iteration. Put the trial's "
            "result.json beside it."
        )
    statistics = {"time_total_s": "wall_seconds"} | {
        name: re.sub(r"^(info/learner|learners)/|default_policy/|learner_stats/", "", name)
        for name in sheet.cells.column_names
        if _STATISTIC.fullmatch(name)
    }
    kept = _last_at_each(steps, kept)
    series |= {new: sheet.numbers_or_nan(name) for name, new in statistics.items() if name in sheet}
    metrics = metrics_table(steps[kept], {name: values[kept] for name, values in series.items()})
    return {**tables, "metrics": metrics}, caveats


def _own_returns(sheet: Sheet, column: str, fresh: np.ndarray, config: Mapping[str, Any]) -> np.ndarray:
    """Return the mean of each evaluation's own episodes, for the `fresh` rows."""
    means = sheet.numbers(column, optional=True)[fresh]
    # The old API stack, which does not smooth evaluations, gives each mean under both names.
    if _first(sheet, [column.replace("_return_", "_reward_")]) or not len(means):
        return means
    in_episodes = config.get("evaluation_duration_unit", "episodes") == "episodes"
    episodes = np.full(len(means), (in_episodes and whole(config.get("evaluation_duration"))) or np.nan)
    if _EVALUATED in sheet:
        episodes = sheet.numbers_or_nan(_EVALUATED)[fresh]
    due = np.arange(1, len(means) + 1) * (whole(config.get("evaluation_interval")) or 1)
    counts = [sheet.numbers_or_nan(name)[fresh] for name in _ITERATIONS if name in sheet]
    return own_means(means, episodes, config, is_unbroken=bool(counts) and bool((np.array(counts) == due).all()))
