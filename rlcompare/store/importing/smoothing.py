"""Undoing the smoothing of evaluation returns by RLlib's new API stack.

Before Ray 2.53 an evaluation's mean return is taken over a window of episodes that reaches back into earlier
evaluations. Before 2.47, each adds to that window all that its runner's window holds, not only its own episodes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlcompare.store.importing.sidecars import whole

#: A log does not name its release. These settings came with Ray 2.53, 2.47 and 2.35, and users do not write them.
_NOT_SMOOTHED, _SMOOTHED_ONCE, _SMOOTHED_TWICE = "stats_cls_lookup", "_is_online", "_dont_auto_sync_env_runner_states"
_WINDOW, _USUAL_WINDOW = "metrics_num_episodes_for_smoothing", 100


class NotRecoverableError(Exception):
    """Says why the log does not tell what each evaluation returned."""


def own_means(means: np.ndarray, episodes: np.ndarray, config: Mapping[str, Any], is_unbroken: bool) -> np.ndarray:
    """Return the mean of each evaluation's own episodes: `means` itself, if they are that already.

    `episodes` is how many each had, or NaN. `is_unbroken` tells that these are all the evaluations of one process.
    """
    if _NOT_SMOOTHED in config or config.get("enable_env_runner_and_connector_v2") is False:
        return means
    overrides = config.get("evaluation_config") or {}
    if not isinstance(overrides, dict):
        raise NotRecoverableError("its evaluation_config is not spelled out")
    window = whole(overrides.get(_WINDOW, config.get(_WINDOW))) or _USUAL_WINDOW
    if (episodes >= window).all() or (len(means) == 1 and is_unbroken):
        return means
    if _SMOOTHED_TWICE not in config:
        raise NotRecoverableError("its settings do not show the release. Put the trial's result.json beside it")
    if config.get("custom_eval_function") or config.get("evaluation_num_env_runners"):
        raise NotRecoverableError("it was evaluated by remote runners or by a function of its own")
    if not is_unbroken:
        raise NotRecoverableError("it was restored, or lacks an evaluation")
    if not (episodes == episodes[0]).all() or not episodes[0] or window % episodes[0]:
        raise NotRecoverableError(f"its window of {window} episodes does not hold a whole number of evaluations")
    return _unsmoothed(means, window // int(episodes[0]), twice=_SMOOTHED_ONCE not in config)


def _unsmoothed(means: np.ndarray, span: int, twice: bool) -> np.ndarray:
    """Solve for one evaluation after another: each is the only unknown in the window of `span` that it ends."""
    own: list[float] = []
    window: list[float] = []
    for mean in means:
        repeated = own[max(len(own) - span + 1, 0) :] if twice else []
        earlier = [*window, *repeated][1 - span :]
        own.append(mean * (len(earlier) + 1) - sum(earlier))
        window = [*earlier, own[-1]]
    return np.array(own)
