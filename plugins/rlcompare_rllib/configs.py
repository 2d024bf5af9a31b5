"""From native values to one of RLlib's configs, which keeps everything in this process."""

from dataclasses import fields
from typing import Any

import rlcompare_rllib.no_cluster  # noqa: F401  It must come before Ray.

# isort: split
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from rlcompare import RunError, Schedule, Setup, value_at
from rlcompare_rllib.networks import catalog_class

#: What the agent keeps on schedule itself. RLlib's own schedule for a rate lags by an update, and the others have none.
_SCHEDULED = ("lr", "actor_lr", "critic_lr", "alpha_lr", "clip_param")


def configure(config: Any, catalog: type, setup: Setup) -> dict[str, Schedule]:
    """Set `config` from all that is left in `setup.native`, and return the schedules by name."""
    native, envs = setup.native, setup.envs
    model, encoder = native.pop("model_config"), native.pop("encoder", {})
    _require_known(model, {field.name for field in fields(DefaultModelConfig)}, "model_config.")
    _require_known(native, {name for name in dir(config) if not callable(getattr(type(config), name, None))}, "")
    schedules = {name: native[name] for name in _SCHEDULED if native.get(name) is not None}
    native |= {name: value_at(schedule, 0) for name, schedule in schedules.items()}
    if "beta" in (replay := native.get("replay_buffer_config", {})):
        schedules["beta"], replay["beta"] = replay["beta"], value_at(replay["beta"], 0)
    for name, value in native.items():
        setattr(config, name, value)

    config.environment(observation_space=envs.observation_space, action_space=envs.action_space)
    config.environment(normalize_actions=False, clip_actions=False, disable_env_checking=True)
    config.env_runners(num_env_runners=0, num_envs_per_env_runner=envs.count)
    config.learners(num_learners=0)
    config.reporting(min_time_s_per_iteration=0)
    config.debugging(log_sys_usage=False)  # That is a thread of its own.
    spec = RLModuleSpec(catalog_class=catalog_class(catalog, envs.layout, **encoder))
    config.rl_module(model_config=model, rl_module_spec=spec)
    return schedules


def _require_known(values: dict[str, Any], known: set[str], prefix: str) -> None:
    """RLlib takes any name without a word."""
    if unknown := sorted(set(values) - known):
        raise RunError(f"RLlib's config for this algorithm has no {prefix}{unknown[0]}.")
