"""The values and networks of Tianshou's own scripts, as of its release 2.0.1. What is not listed is the shared default.

Its scripts for classic control lie under test/, and those for MuJoCo under examples/.
"""

from dataclasses import replace
from typing import Any

from rlcompare import Published


def _script(path: str, settings: dict[str, Any], native: dict[str, Any] | None = None) -> Published:
    return Published(f"Tianshou 2.0.1, {path}", settings, native or {})


def _with_discrete(example: Published) -> Published:
    return replace(example, source=f"{example.source}, with a categorical head")


def _decaying(rate: float) -> dict[str, float]:
    return {"start": rate, "end": 0.0}


_UNIT_GAINS = {"init.hidden_gain": 1.0, "init.policy_gain": 1.0}
_PENDULUM_ON = {"n_envs": 16, "learning_rate": 1e-3, "gamma": 0.95, "optimizer_eps": 1e-8}
_PENDULUM_OFF = {
    "buffer_size": 20_000,
    "batch_size": 128,
    "hidden_sizes": [128, 128],
    "learning_starts": 0,
    "learning_rate": 1e-3,
    "n_step": 3,
}
_PENDULUM_NOISY = {
    **_PENDULUM_OFF,
    "n_envs": 8,
    "train_freq": 8,
    "actor_learning_rate": 1e-4,
    "exploration": "gaussian",
}
_MUJOCO_ON = {"n_envs": 16, "normalize_observations": True, "log_std_init": -0.5, "gae_lambda": 0.95}
_MUJOCO_NATIVE = {"return_scaling": True, "init.policy_gain": 0.01 * 2**0.5, "init.value_gain": 2**0.5}
_MUJOCO_NOISY = {"hidden_sizes": [256, 256], "learning_starts": 25_000, "exploration": "gaussian"}
_UNCLIPPED = {"noise.clip": False}

_A2C = _script(
    "examples/mujoco/mujoco_a2c.py",
    {**_MUJOCO_ON, "learning_rate": _decaying(7e-4), "rollout_steps": 80, "ent_coef": 0.01},
    _MUJOCO_NATIVE,
)
_TRPO = _script(
    "test/continuous/test_trpo.py",
    {**_PENDULUM_ON, "max_kl": 0.005, "line_search_shrink": 0.8, "epochs": 5},
    {**_UNIT_GAINS, "return_scaling": True, "update.repeat": 2},
)

EXAMPLES = {
    "ppo": {
        "Discrete": _script(
            "test/discrete/test_ppo_discrete.py",
            {
                "n_envs": 20,
                "rollout_steps": 2000,
                "activation": "relu",
                "normalize_advantage": False,
                "optimizer_eps": 1e-8,
            },
            {**_UNIT_GAINS, "net.shared": True},
        ),
        "Box": _script(
            "test/continuous/test_ppo.py, with its 16 episodes a rollout taken as 3,200 steps",
            {
                **_PENDULUM_ON,
                "rollout_steps": 3200,
                "epochs": 2,
                "batch_size": 128,
                "activation": "relu",
                "vf_coef": 0.25,
            },
            {**_UNIT_GAINS, "return_scaling": True, "value_clip": True},
        ),
        "MuJoCo": _script(
            "examples/mujoco/mujoco_ppo.py",
            {
                **_MUJOCO_ON,
                "n_envs": 8,
                "learning_rate": _decaying(3e-4),
                "optimizer_eps": 1e-8,
                "vf_coef": 0.25,
                "normalize_advantage": False,
            },
            {**_MUJOCO_NATIVE, "value_clip": True, "recompute_advantage": True},
        ),
    },
    # Its A2C script for CartPole collects whole episodes, which a budget in steps cannot follow.
    "a2c": {"Box": _A2C, "Discrete": _with_discrete(_A2C)},
    "trpo": {
        "Box": _TRPO,
        "Discrete": _with_discrete(_TRPO),
        "MuJoCo": _script(
            "examples/mujoco/mujoco_trpo.py",
            {
                **_MUJOCO_ON,
                "learning_rate": _decaying(1e-3),
                "optimizer_eps": 1e-8,
                "rollout_steps": 1024,
                "line_search_shrink": 0.8,
                "epochs": 20,
            },
            _MUJOCO_NATIVE,
        ),
    },
    "dqn": {
        "Discrete": _script(
            "examples/discrete/discrete_dqn.py",
            {
                "n_envs": 10,
                "learning_rate": 1e-3,
                "gamma": 0.9,
                "hidden_sizes": [128, 128, 128],
                "buffer_size": 20_000,
                "batch_size": 64,
                "learning_starts": 0,
                "train_freq": 10,
                "n_step": 3,
                "target_update_interval": 3200,
                "epsilon": 0.1,
            },
            {"is_double": True, "huber_loss_delta": None},
        )
    },
    "sac": {
        "Box": _script(
            "test/continuous/test_sac_with_il.py",
            {**_PENDULUM_OFF, "n_envs": 10, "train_freq": 10, "temperature_learning_rate": 3e-4},
            {"actor.conditioned_sigma": False},
        ),
        "MuJoCo": _script(
            "examples/mujoco/mujoco_sac.py",
            {"learning_rate": 1e-3, "learning_starts": 10_000, "temperature": 0.2, "learn_temperature": False},
        ),
    },
    "td3": {
        "Box": _script("test/continuous/test_td3.py, with max_action=1", _PENDULUM_NOISY, _UNCLIPPED),
        "MuJoCo": _script("examples/mujoco/mujoco_td3.py", {**_MUJOCO_NOISY, "learning_rate": 3e-4}, _UNCLIPPED),
    },
    "ddpg": {
        "Box": _script("test/continuous/test_ddpg.py, with max_action=1", _PENDULUM_NOISY, _UNCLIPPED),
        "MuJoCo": _script("examples/mujoco/mujoco_ddpg.py", _MUJOCO_NOISY, _UNCLIPPED),
    },
}
