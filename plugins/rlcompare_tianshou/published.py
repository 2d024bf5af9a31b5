"""The values and networks of Tianshou's own scripts, as of its release 2.0.1. What is not listed is the shared default.

Its scripts for classic control lie under test/, and those for MuJoCo, Atari and D4RL under examples/.
"""

from dataclasses import replace
from typing import Any

from rlcompare import Published


def _script(path: str, settings: dict[str, Any], native: dict[str, Any] | None = None) -> Published:
    return Published(f"Tianshou 2.0.1, {path}", settings, native or {})


def _with_discrete(example: Published) -> Published:
    return replace(example, source=f"{example.source}, with a categorical head")


def _for_all_choices(example: Published) -> dict[str, Published]:
    several = replace(example, source=f"{example.source}, for each of the choices")
    return {"Discrete": example, "MultiDiscrete": several, "MultiBinary": several}


def _doubled(examples: dict[str, Published]) -> dict[str, Published]:
    return {kind: replace(each, settings={**each.settings, "double": True}) for kind, each in examples.items()}


def _decaying(rate: float) -> dict[str, float]:
    return {"start": rate, "end": 0.0}


_OWN_NOISE = {"q.own_bias_noise": True}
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
_CARTPOLE_Q = {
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
}
_CARTPOLE_ANNEALED = {
    **_CARTPOLE_Q,
    "hidden_sizes": [128, 128, 128, 128],
    "learning_starts": 640,
    "epsilon": [[10_000, 0.1], [50_000, 0.01]],
}
_CARTPOLE_ATOMS = {
    **_CARTPOLE_ANNEALED,
    "n_envs": 8,
    "train_freq": 8,
    "learning_starts": 512,
    "target_update_interval": 2560,
}
_DOUBLE_MSE = {"is_double": True, "huber_loss_delta": None}
_FEW_QUANTILES = {"quantiles": 8, "target_quantiles": 8}
_ATARI = {"n_envs": 10, "hidden_sizes": [], "end_on_life_loss": True, "reward_clip": 1.0}
_DENSE_IN_HEAD = {"image_features": None, "hidden_sizes": [512]}
_ATARI_Q = {
    **_ATARI,
    "learning_rate": 1e-4,
    "buffer_size": 100_000,
    "learning_starts": 320,
    "train_freq": 10,
    "n_step": 3,
    "target_update_interval": 5000,
    "epsilon": [[0, 1.0], [1_000_000, 0.05]],
}


def _atari_q(name: str, changes: dict[str, Any] | None = None, native: dict[str, Any] | None = None) -> Published:
    return _script(f"examples/atari/atari_{name}.py, with pixels scaled to 0..1", _ATARI_Q | (changes or {}), native)


_PPO = _script(
    "test/discrete/test_ppo_discrete.py",
    {
        "n_envs": 20,
        "rollout_steps": 2000,
        "activation": "relu",
        "normalize_advantage": False,
        "optimizer_eps": 1e-8,
    },
    {**_UNIT_GAINS, "net.shared": True},
)
_REINFORCE = _script(
    "test/discrete/test_reinforce.py, on one environment",
    {"gamma": 0.95, "activation": "relu", "batch_episodes": 8},
    {"return_standardization": True, "update.batch_size": 64, "update.repeat": 2, "init.policy_gain": 2**0.5},
)
_DQN = {
    "Discrete": _script("examples/discrete/discrete_dqn.py", _CARTPOLE_Q, _DOUBLE_MSE),
    "Atari": _atari_q("dqn", native=_DOUBLE_MSE),
}
_IQN = {
    "Discrete": _script(
        "test/discrete/test_iqn.py, with the embedding before the last hidden layer",
        {**_CARTPOLE_ANNEALED, **_FEW_QUANTILES, "learning_rate": 3e-3, "hidden_sizes": [64, 64, 64]},
    ),
    "Atari": _atari_q("iqn", _DENSE_IN_HEAD | _FEW_QUANTILES),
}
_CQL = {"lagrange": True, "max_grad_norm": 1.0, "calibrated": True}
_CLONING = _script(
    "examples/offline/d4rl_il.py, without the layer as wide as an action before the outputs", {"learning_rate": 1e-4}
)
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
        **_for_all_choices(_PPO),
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
        "Atari": _script(
            "examples/atari/atari_ppo.py, with orthogonal output layers",
            {
                **_ATARI,
                "learning_rate": _decaying(2.5e-4),
                "rollout_steps": 1000,
                "epochs": 4,
                "batch_size": 256,
                "clip_range": 0.1,
                "vf_coef": 0.25,
                "ent_coef": 0.01,
            },
            {"value_clip": True},
        ),
    },
    # Its A2C script for CartPole collects whole episodes, which a budget in steps cannot follow.
    "a2c": {"Box": _A2C, **_for_all_choices(_with_discrete(_A2C))},
    "trpo": {
        "Box": _TRPO,
        **_for_all_choices(_with_discrete(_TRPO)),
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
    "reinforce": {
        **_for_all_choices(_REINFORCE),
        "Box": replace(_REINFORCE, source=f"{_REINFORCE.source}, with a Gaussian head"),
    },
    "dqn": _DQN,
    "double-dqn": _DQN,
    "c51": _doubled({"Discrete": _script("test/discrete/test_c51.py", _CARTPOLE_ATOMS), "Atari": _atari_q("c51")}),
    "rainbow": {
        "Discrete": _script(
            "test/discrete/test_rainbow.py, with noise and streams in the layers where rlcompare has them",
            {**_CARTPOLE_ATOMS, "noisy_std": 0.1, "prioritized_replay": False},
            _OWN_NOISE,
        ),
        "Atari": _atari_q(
            "rainbow",
            {**_DENSE_IN_HEAD, "learning_rate": 6.25e-5, "noisy_std": 0.1, "priority_beta": [[0, 0.4], [5_000_000, 1]]},
            _OWN_NOISE,
        ),
    },
    "qrdqn": _doubled(
        {"Discrete": _script("test/discrete/test_qrdqn.py", _CARTPOLE_ANNEALED), "Atari": _atari_q("qrdqn")}
    ),
    "iqn": _doubled(_IQN),
    "double-iqn": _IQN,
    "drqn": {
        "Discrete": _script(
            "test/discrete/test_drqn.py, with one LSTM layer and no layer before it",
            {
                **_CARTPOLE_Q,
                "n_envs": 16,
                "train_freq": 16,
                "learning_starts": 2048,
                "target_update_interval": 5120,
                "gamma": 0.95,
                "batch_size": 128,
                "hidden_sizes": [],
                "lstm_size": 128,
                "sequence_length": 4,
            },
            _DOUBLE_MSE,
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
    "cql": {
        "Box": _script(
            "test/offline/test_cql.py, with two critics and no layer as wide as an action before the outputs",
            {"hidden_sizes": [64, 64], "learning_rate": 1e-3, "batch_size": 64, "lagrange_learning_rate": 1e-3, **_CQL},
        ),
        "MuJoCo": _script(
            "examples/offline/d4rl_cql.py, without the layer as wide as an action before the actor's outputs",
            {"learning_rate": 1e-4, "critic_learning_rate": 3e-4, "lagrange_learning_rate": 3e-4, **_CQL},
        ),
    },
    "discrete-cql": {
        "Discrete": _script(
            "test/offline/test_discrete_cql.py",
            {"hidden_sizes": [64], "learning_rate": 3e-3, "n_step": 3, "target_update_interval": 500},
        )
    },
    "bc": {"Box": _CLONING, "Discrete": _with_discrete(_CLONING)},
}
