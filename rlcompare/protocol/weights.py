"""A policy as plain arrays: the agent's weights and the normaliser."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from rlcompare.adapter.agent import Agent
from rlcompare.errors import RunError
from rlcompare.protocol.task import Coding

_NORMALIZER = "normalizer/"
#: The name under which a policy's file describes the environment's spaces.
SPACES = "rlcompare/spaces"


def policy_arrays(agent: Agent, coding: Coding) -> dict[str, np.ndarray]:
    return agent.save() | {_NORMALIZER + name: array for name, array in coding.filter.save().items()}


def take_policy(agent: Agent, coding: Coding, arrays: Mapping[str, np.ndarray]) -> None:
    arrays = {name: array for name, array in arrays.items() if name != SPACES}
    own = policy_arrays(agent, coding)
    for name in sorted({*own, *arrays}):
        theirs, ours = (each[name].shape if name in each else "missing" for each in (arrays, own))
        if theirs != ours:
            raise RunError(
                f"The saved policy does not fit: {name} is {theirs} there, and {ours} here. "
                "The library, the networks and normalize_observations must be the same."
            )
    agent.load({name: array for name, array in arrays.items() if not name.startswith(_NORMALIZER)})
    coding.filter.load({name.removeprefix(_NORMALIZER): array for name, array in arrays.items()})


def read_arrays(path: str | Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as file:
            return dict(file)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise RunError(f"Cannot read the policy {path}: {error}") from None
