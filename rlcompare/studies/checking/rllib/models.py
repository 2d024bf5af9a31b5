"""RLlib's networks and preprocessing, as shared settings."""

import math
from typing import Any

from rlcompare.adapter.mapping import APPROXIMATED
from rlcompare.spec import values
from rlcompare.studies.checking.rllib.config import BadValueError, Config
from rlcompare.studies.checking.rllib.defaults import CONV_FILTERS

_IMAGE_KEYS = ("model.conv_filters", "model.conv_activation")


def preprocessing(config: Config, atari: bool) -> dict[str, Any]:
    """Ask for the core's settings, and return the keys of the environment."""
    env: dict[str, Any] = {"max_episode_steps": config.count("horizon") or None}
    config.require("soft_horizon", False, "an episode is always reset at its limit")
    config.require("batch_mode", "truncate_episodes", "updates fall due by steps, not at the ends of episodes")
    if config.flag("no_done_at_end"):
        config.put("time_limit", "no_done_at_end", "bootstrap", "a true end of an episode still ends the return")
    else:
        config.put("time_limit", "no_done_at_end", "terminal")
    kind = config.get("observation_filter", lambda name: values.choice(name, ("NoFilter", "MeanStdFilter")))
    config.put("normalize_observations", "observation_filter", kind == "MeanStdFilter")

    clip = config.get("clip_rewards")
    by_sign = atari if clip is None else str(clip).lower() in ("true", "yes", "on")
    if by_sign:
        config.put("reward_clip", "clip_rewards", 1, "" if atari else "rewards are bounded by 1, not made their sign")
    else:
        config.put("reward_clip", "clip_rewards", None if str(clip).lower() in ("false", "no", "off") else clip)
    if atari:
        config.require("preprocessor_pref", "deepmind", "Atari games always get DeepMind's preprocessing")
        config.idle("DeepMind's preprocessing takes its place", "model.grayscale", "model.zero_mean")
        env["atari"] = {"size": config.count("model.dim"), "frame_stack": 4 if config.flag("model.framestack") else 1}
    else:
        config.idle("the environment is no Atari game", "preprocessor_pref", "model.dim", "model.framestack")
    return env


def network(config: Config, side: int | None) -> None:
    """Ask for the layers under `model`. `side` is that of the image, if observations are images."""
    if side is None:
        config.put("hidden_sizes", "model.fcnet_hiddens", config.get("model.fcnet_hiddens", layers) or [])
        config.put("activation", "model.fcnet_activation", activation(config, "model.fcnet_activation"))
        config.idle("observations are not images", *_IMAGE_KEYS)
    else:
        convolutions(config, side)
        config.put("hidden_sizes", "model.conv_filters", [])
        config.idle("observations are images", "model.fcnet_hiddens", "model.fcnet_activation")


def layers(sizes: Any) -> list[Any]:
    if not isinstance(sizes, list):
        raise ValueError(f"must list the widths of layers, not {sizes!r}")
    return sizes


def activation(config: Config, key: str) -> str:
    return config.get(key, lambda name: {"swish": "silu"}.get(name, name))


def convolutions(config: Config, side: int) -> None:
    """RLlib pads all layers but the last so that a stride divides the side, and has no dense layer after them."""
    filters = config.get("model.conv_filters", _square_filters) or CONV_FILTERS.get(side)
    if not filters:
        raise BadValueError(f"model.conv_filters is missing, and RLlib has none for images with a side of {side}")
    padded, uneven = [], False
    for count, kernel, stride in filters[:-1]:
        padding = max((math.ceil(side / stride) - 1) * stride + kernel - side, 0)
        padded.append([count, kernel, stride, math.ceil(padding / 2)])
        uneven |= padding % 2 == 1
        side = (side + 2 * padded[-1][3] - kernel) // stride + 1
    config.put("conv_layers", "model.conv_filters", [*padded, filters[-1]])
    config.put("image_features", "model.conv_filters", None)
    config.put("conv_activation", "model.conv_activation", activation(config, "model.conv_activation"))
    if uneven:
        config.say("model.conv_filters", APPROXIMATED, "where RLlib pads one side more, both sides get that much")


def _square_filters(filters: Any) -> list[list[int]]:
    def one(size: Any) -> int:
        if isinstance(size, list) and len(set(size)) != 1:
            raise ValueError(f"must have square kernels and strides, not {size}")
        return values.integer(size[0] if isinstance(size, list) else size, 1)

    return [[one(count), one(kernel), one(stride)] for count, kernel, stride in filters]
