"""Reading Tensorforce's agent files. One of today is passed on as it is; `old_files` translates one of release 0.4."""

from collections.abc import Iterator, Mapping
from typing import Any

from rlcompare import InputError
from rlcompare_tensorforce import old_files

_AGENTS = (
    *("a2c", "ac", "ddpg", "ddqn", "double_dqn", "dpg", "dqn", "dueling_dqn"),
    *("ppo", "reinforce", "tensorforce", "trpo", "vpg"),
)
_ARGUMENTS = """
    actions advantage_processing baseline baseline_objective baseline_optimizer batch_size config critic
    critic_optimizer discount entropy_regularization exploration horizon huber_loss l2_regularization learning_rate
    likelihood_ratio_clipping linesearch_iterations max_episode_timesteps memory multi_step network objective optimizer
    parallel_interactions policy predict_terminal_values recorder return_processing reward_estimation reward_processing
    saver start_updating state_preprocessing states subsampling_fraction summarizer target_sync_frequency
    target_update_weight tracking update update_frequency use_beta_distribution variable_noise
"""
#: Files spell these out, though they ask for nothing.
_UNSET = {"parallel_interactions": 1, **dict.fromkeys(("config", "recorder", "saver", "summarizer", "tracking"))}


def read(data: Mapping[str, Any]) -> tuple[dict[str, Any], int | None] | None:
    """Return an agent file's native values and its budget in steps, if it has one; for any other file, nothing."""
    key = "type" if "type" in data and "agent" not in data else "agent"
    if key not in data and "reward_estimation" not in data:  # The general agent need not be named.
        return None
    kind, arguments = data.get(key, "tensorforce"), {name: value for name, value in data.items() if name != key}
    if isinstance(kind, str) and kind.endswith("_agent"):
        (native, steps), kind = old_files.translated(kind, arguments), "tensorforce"
    else:
        native, steps = {name: value for name, value in arguments.items() if _UNSET.get(name, ...) != value}, None
    if kind not in _AGENTS:
        raise InputError(f"{key} is {kind!r}, and Tensorforce's agents that learn are {', '.join(_AGENTS)}.")
    if unknown := [str(name) for name in native if name not in _ARGUMENTS.split()]:
        raise InputError(f"No agent of Tensorforce 0.6.5 takes {', '.join(unknown)}. Remove or rename them.")
    for name, value in native.items():
        for text in _texts(value):
            if text == "function" or not text.replace("-", "_").isidentifier():
                raise InputError(
                    f"{name} holds {text!r}, which Tensorforce would evaluate, import or open, and a config is data. "
                    "Use the names of its own modules, and write numbers without quotes."
                )
    return {"agent": kind, **native}, steps


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
