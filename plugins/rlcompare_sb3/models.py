"""From native values to one of SB3's models."""

import math
from collections.abc import Callable
from typing import Any

from stable_baselines3.common.logger import Logger
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from rlcompare import ACTIVATIONS, OPTIMIZERS, Schedule, Setup, value_at
from rlcompare_sb3.environments import MeteredVecEnv
from rlcompare_sb3.hindsight import RowHerBuffer, waiting_for_an_episode
from rlcompare_sb3.images import with_encoders
from rlcompare_sb3.resuming import resumable


def make_model(kind: Any, setup: Setup, policy: Any = "MlpPolicy") -> Any:
    """Call an algorithm's constructor. The caller has taken its own values out of `setup.native`."""
    native, options = setup.native, setup.native["policy_kwargs"]
    options["activation_fn"] = ACTIVATIONS[options["activation_fn"]]
    optimizers = OPTIMIZERS | ({"rmsprop": RMSpropTFLike} if native.pop("rmsprop_like_tensorflow", False) else {})
    if "optimizer_class" in options:
        options["optimizer_class"] = optimizers[options["optimizer_class"]]
    for name in ("learning_rate", "clip_range", "delta_std"):
        if isinstance(native.get(name), list):
            native[name] = by_progress(native[name], setup.steps)
    if native.get("max_grad_norm", 0) is None:
        native["max_grad_norm"] = math.inf

    policy = native.pop("policy", policy)
    if encoder := native.pop("encoder", None):
        policy = with_encoders(kind.policy_aliases[policy], setup.envs.layout, encoder)
    if "goal_selection_strategy" in native.get("replay_buffer_kwargs", ()):
        kind, native["replay_buffer_class"] = waiting_for_an_episode(kind), RowHerBuffer
    model = resumable(kind)(policy, MeteredVecEnv(setup.envs), seed=setup.seed, device=setup.device, **native)
    model.set_logger(Logger(None, []))  # Its default logger makes a folder in the temporary directory.
    return model


def by_progress(schedule: Schedule, budget: int) -> Callable[[float], float]:
    """SB3 calls a schedule with the share of the budget that remains."""
    return lambda remaining: value_at(schedule, round((1 - remaining) * budget))
