"""PFRL's own Atari examples, as of its release 0.4.0. What is not listed is the shared default."""

from typing import Any

from rlcompare import Published
from rlcompare_pfrl.published import RAINBOW_NATIVE

_NATURE = {"conv_layers": [[32, 8, 4], [64, 4, 2], [64, 3, 1]], "image_features": 512, "hidden_sizes": []}
_CONVOLUTIONS = _NATURE | {"image_features": None, "hidden_sizes": [512]}
_SMALL = {
    "conv_layers": [[16, 8, 4], [32, 4, 2]],
    "image_features": 256,
    "hidden_sizes": [],
    "initialization": "torch",
    "ent_coef": 0.01,
    "max_grad_norm": 40,
}
_ASYNC = _SMALL | {"n_envs": 16, "learning_rate": {"start": 7e-4, "end": 0}, "vf_coef": 0.25}
_EPS_INSIDE = {"optimizer.eps_inside_sqrt": True}

_NO_WARM_UP = {"warm_up.uniform": False}
_LARGE_CNN = _NO_WARM_UP | {"init.encoder.bias": 0.1}
_GRAVES = _LARGE_CNN | _EPS_INSIDE | {"rmsprop.alpha": 0.95, "rmsprop.centered": True, "batch_accumulator": "sum"}
_MNIH = _NATURE | {"initialization": "lecun", "learning_rate": 2.5e-4, "optimizer": "rmsprop", "optimizer_eps": 0.01}


def _exploring(end: float) -> dict[str, Any]:
    return {"learning_starts": 50_000, "epsilon": {"start": 1.0, "end": end, "steps": 1_000_000}}


def _example(script: str, settings: dict[str, Any], native: dict[str, Any]) -> Published:
    deepmind = {"end_on_life_loss": True, "reward_clip": 1.0}
    return Published(f"PFRL 0.4.0, examples/atari/{script}", deepmind | settings, native)


EXAMPLES = {
    "ppo": _example(
        "train_ppo_ale.py",
        _NATURE
        | {
            "n_envs": 8,
            "rollout_steps": 1024,
            "batch_size": 256,
            "epochs": 4,
            "learning_rate": {"start": 2.5e-4, "end": 0},
            "initialization": "lecun",
            "clip_range": 0.1,
            "ent_coef": 0.01,
            "vf_coef": 1.0,
        },
        {"init.policy_scale": 0.01},
    ),
    "a2c": _example("train_a2c_ale.py", _SMALL, _EPS_INSIDE),
    "a3c": _example(
        "reproduction/a3c/train_a3c.py",
        _ASYNC | {"optimizer_eps": 0.1},
        _EPS_INSIDE | {"normalize_grad_by_t_max": False},
    ),
    "acer": _example(
        "train_acer_ale.py, with 16 processes",
        _ASYNC | {"initialization": "lecun", "optimizer_eps": 4e-3, "replay_starts": 160_000},
        _EPS_INSIDE,
    ),
    "dqn": _example("reproduction/dqn/train_dqn.py", _MNIH | _exploring(0.1), _GRAVES),
    "double-dqn": _example(
        "train_dqn_ale.py --arch nature", _MNIH | _exploring(0.01) | {"target_update_interval": 30_000}, _GRAVES
    ),
    "c51": _example(
        "train_categorical_dqn_ale.py",
        _MNIH | _exploring(0.1) | {"optimizer": "adam", "optimizer_eps": 0.01 / 32},
        _LARGE_CNN,
    ),
    "rainbow": _example(
        "reproduction/rainbow/train_rainbow.py",
        _CONVOLUTIONS
        | {"learning_rate": 6.25e-5, "optimizer_eps": 1.5e-4, "learning_starts": 20_000}
        | {"target_update_interval": 32_000},
        _LARGE_CNN | RAINBOW_NATIVE | {"init.encoder.scheme": "lecun"},
    ),
    "iqn": _example(
        "reproduction/iqn/train_iqn.py", _CONVOLUTIONS | _exploring(0.01) | {"optimizer_eps": 0.01 / 32}, _NO_WARM_UP
    ),
    "drqn": _example(
        "train_drqn_ale.py --recurrent",
        _CONVOLUTIONS
        | _exploring(0.01)
        | {"hidden_sizes": [], "lstm_size": 512, "sequence_length": 10}
        | {"optimizer_eps": 1e-4, "target_update_interval": 30_000},
        _NO_WARM_UP | {"double": True},
    ),
}
