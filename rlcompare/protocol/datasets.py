"""Reading a Minari dataset into transitions, coded as the environment's own steps would be."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlcompare.adapter.agent import Transitions
from rlcompare.errors import RunError
from rlcompare.protocol.preprocessing import RewardFilter
from rlcompare.protocol.task import Task, require_finite


def import_minari() -> Any:
    try:
        import h5py  # noqa: F401
        import minari
    except ImportError:
        raise RunError('Datasets need Minari. Run: pip install "minari[hdf5]"') from None
    return minari


def read_episodes(folder: str, task: Task) -> Iterable[Any]:
    minari = import_minari()
    try:
        dataset = minari.MinariDataset(Path(folder, "data"))
    except (OSError, ValueError, KeyError, AssertionError) as error:
        raise RunError(f"Minari cannot read the dataset {folder}: {error}") from None
    task.require_fit(dataset.observation_space, dataset.action_space, f"The dataset {folder}")
    return dataset.iterate_episodes()


def transitions(episodes: Iterable[Any], task: Task, settings: Mapping[str, Any]) -> Transitions:
    """Code episodes that have the fields of Minari's. The task's normaliser takes its statistics from them."""
    raws, parts = [], []
    for number, episode in enumerate(episodes):
        if not (length := len(episode.rewards)):
            continue
        raws.append(task.observations.rows(length + 1))
        for index in range(length + 1):
            task.observations.write(_item(episode.observations, index), raws[-1], index)
        actions, rewards = task.actions.encode(episode.actions), np.asarray(episode.rewards, float)
        for what, values in (("observation", raws[-1].values), ("action", actions), ("reward", rewards)):
            require_finite(values, what, range(length + 1), f"step {{}} of the dataset's episode {number}")
        task.filter.update(raws[-1].values)
        ended = np.arange(length) == length - 1  # Also where the recording stopped in mid-episode.
        terminated = ended & (episode.terminations[-1] or settings["time_limit"] == "terminal")
        parts.append((actions, rewards, terminated, ended > terminated))
    if not parts:
        raise RunError("The dataset has no steps.")
    seen = [task.seen(raw) for raw in raws]
    actions, rewards, terminated, truncated = map(np.concatenate, zip(*parts, strict=True))
    before, after = np.concatenate([rows[:-1] for rows in seen]), np.concatenate([rows[1:] for rows in seen])
    return Transitions(before, actions, RewardFilter(1, settings).frozen(rewards), after, terminated, truncated)


def _item(columns: Any, index: int) -> Any:
    """Minari keeps an array for each part of a Dict or a Tuple."""
    if isinstance(columns, Mapping):
        return {key: _item(part, index) for key, part in columns.items()}
    return tuple(_item(part, index) for part in columns) if isinstance(columns, tuple) else columns[index]
