"""What is searched when the user gives no space, in the form of a space's file.

They hold only values that SB3, PFRL and Tianshou all take. They leave alone how often an off-policy algorithm updates,
which would make some trials a hundred times as costly as others.
"""

from collections.abc import Sequence
from typing import Any

from rlcompare.plan import Entry
from rlcompare.spec.settings import KINDS


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_RATE, _ENTROPY = _log(3e-5, 1e-2), [0, 0.001, 0.01, 0.05]
_SHAPE = {"learning_rate": _RATE, "hidden_sizes": [[64, 64], [128, 128], [256, 256]]}
_COMMON = _SHAPE | {"gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999]}
_ON_POLICY = _COMMON | {"gae_lambda": [0.8, 0.9, 0.95, 0.98, 1], "rollout_steps": [128, 256, 512, 1024, 2048, 4096]}
_ACTOR_CRITIC = _COMMON | {
    "actor_learning_rate": _RATE,
    "critic_learning_rate": _RATE,
    "batch_size": [64, 128, 256, 512],
    "tau": _log(0.001, 0.05),
}
_DDPG = _ACTOR_CRITIC | {"noise_std": {"low": 0.05, "high": 0.5}}

SPACES: dict[str, dict[str, Any]] = {
    "ppo": _ON_POLICY
    | {"batch_size": [32, 64, 128, 256], "epochs": [4, 10, 20], "clip_range": [0.1, 0.2, 0.3], "ent_coef": _ENTROPY},
    "a2c": _ON_POLICY | {"rollout_steps": [8, 16, 32, 64, 128, 256], "ent_coef": _ENTROPY},
    "trpo": _ON_POLICY | {"max_kl": _log(0.002, 0.1), "epochs": [4, 10, 20]},
    "reinforce": _SHAPE | {"batch_episodes": [1, 2, 5, 10, 20]},
    "dqn": _COMMON
    | {
        "batch_size": [32, 64, 128],
        "target_update_interval": [128, 512, 2048, 8192],
        "epsilon": [{"start": 1, "end": end, "fraction": part} for end in (0.01, 0.1) for part in (0.1, 0.4)],
    },
    "sac": _ACTOR_CRITIC,
    "td3": _DDPG,
    "ddpg": _DDPG,
}

#: A rollout, or a target network, that lasts longer than this share of the budget leaves too few updates to learn.
_LONGEST_SHARE = 1 / 8


def default_space(entries: Sequence[Entry]) -> dict[str, Any]:
    """Return the space of the entries' algorithm, cut down to what is in use in all of them and suits their budget."""
    first = entries[0]
    family, settings = first.algorithm.like or first.algorithm.name, first.spec["settings"]
    space = {
        name: given
        for name, given in SPACES.get(KINDS.get(family, family), {}).items()
        if all(entry.spec["settings"].get(name) is not None for entry in entries)
    }
    if first.env.images:  # The encoder is most of the network.
        space.pop("hidden_sizes", None)
    if settings.get("noisy"):
        space.pop("epsilon", None)
    if "actor_learning_rate" in space and "critic_learning_rate" in space:
        space.pop("learning_rate", None)
    for name in space.keys() & {"rollout_steps", "target_update_interval"}:
        least, *others = sorted({-(-steps // settings["n_envs"]) * settings["n_envs"] for steps in space[name]})
        space[name] = [least, *(steps for steps in others if steps <= _LONGEST_SHARE * first.spec["steps"])]
    return space
