"""The progress.csv of an RLlib trial, with the params.json that Tune leaves beside it."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from rlcompare.errors import InputError
from rlcompare.store.importing.log import MEANS_ONLY, Log, metrics_table
from rlcompare.store.importing.sheet import Header, Sheet
from rlcompare.store.importing.sidecars import read_settings, seed_in, stated, take, whole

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
COLUMNS = (*_STEPS, *_EPISODES, *RETURNS, "training_iteration", "time_total_s")

_STATISTIC = re.compile(r"(?:info/learner|learners)/(?:.*/)?(?:\w+_loss|entropy|kl|mean_q|qf_mean|vf_explained_var)")
#: Settings that say where or how loudly a trial ran, or on what its evaluations did.
_INCIDENTAL = r"log_\w+|logger_\w+|output|monitor|render_env|evaluation_(interval|num_(workers|env_runners))"


def read(header: Header, decimal: str | None) -> Log:
    sheet = Sheet.read(header, COLUMNS, decimal, also=lambda name: bool(_STATISTIC.fullmatch(name)))
    folder = header.path.absolute().parent
    settings = read_settings(folder / "params.json")
    interval = whole(settings.get("evaluation_interval"))
    take(settings, _INCIDENTAL)
    given = take(settings, "env|seed")
    eval_settings = take(settings, r"evaluation_\w+|custom_eval\w*")
    eval_episodes = None
    if eval_settings.get("evaluation_duration_unit", "episodes") == "episodes":
        counts = take(eval_settings, "evaluation_(duration|num_episodes|duration_unit)").values()
        eval_episodes = next(filter(None, map(whole, counts)), None)
    tables, caveats = _tables(sheet, interval)
    # Tune names a trial's folder <algorithm>_<env>_...
    trial = re.match(r"([A-Z][A-Za-z0-9]*(?:_DDPG)?)_.*\d{4}-\d\d-\d\d_\d\d-\d\d", folder.name)
    return Log(
        "rllib",
        str(header.path),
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


def _tables(sheet: Sheet, interval: int | None) -> tuple[dict[str, pd.DataFrame], list[str]]:
    if not len(sheet):
        return {}, []
    # A counter that belongs to the other API stack is there too, and stays at 0.
    counter = _first(sheet, (name for name in _STEPS if name in sheet and (sheet.numbers_or_nan(name) > 0).any()))
    if counter is None:
        raise InputError(f"{sheet.header.path} counts no steps: it needs one of the columns {', '.join(_STEPS)}.")
    steps = sheet.counts(counter).to_numpy(np.int64)
    # A trial restored from a checkpoint writes on in the same file, and its later rows replace those that were lost.
    kept = steps < np.append(np.minimum.accumulate(steps[::-1])[::-1][1:], np.inf)
    caveats = ["Rows that a restored trial wrote again were left out."] if (np.diff(steps) < 0).any() else []
    counted = _first(sheet, _EPISODES)
    episodes = sheet.counts(counted, optional=True) if counted else pd.array([None] * len(steps), dtype="Int64")

    tables = {}
    if column := _first(sheet, _TRAINING):
        returns = sheet.numbers(column, optional=True)
        table = pd.DataFrame({"step": steps, "episode": episodes - 1, "episode_return": returns})
        tables["episodes"] = table[kept & ~np.isnan(returns)]
        caveats.append("Each training return is RLlib's mean over recent episodes, one for each iteration.")
    if column := _first(sheet, _EVALUATION):
        returns = sheet.numbers(column, optional=True)
        fresh = kept & ~np.isnan(returns)
        if interval and "training_iteration" in sheet:  # The iterations between may repeat the last evaluation.
            fresh &= sheet.numbers("training_iteration") % interval == 0
        table = pd.DataFrame({"step": steps, "episode": 0, "episode_return": returns, "train_episodes": episodes})
        tables["evaluations"] = table[fresh]
        caveats.append(MEANS_ONLY)
    elif interval:
        caveats.append("The trial was evaluated, but progress.csv has only the columns of its first iteration.")
    statistics = {"time_total_s": "wall_seconds"} | {
        name: re.sub(r"^(info/learner|learners)/|default_policy/|learner_stats/", "", name)
        for name in sheet.cells.column_names
        if _STATISTIC.fullmatch(name)
    }
    series = {new: sheet.numbers_or_nan(name)[kept] for name, new in statistics.items() if name in sheet}
    return {**tables, "metrics": metrics_table(steps[kept], series)}, caveats
