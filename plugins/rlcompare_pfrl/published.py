"""PFRL's own examples on vector observations, as of its release 0.4.0. What is not listed is the shared default."""

import math
from dataclasses import replace

from rlcompare import Published

_MUJOCO = "PFRL 0.4.0, examples/mujoco/reproduction"
_CHOICES = ("Discrete", "MultiDiscrete", "MultiBinary")


def _any_actions(example: Published) -> dict[str, Published]:
    """PFRL has no example of an on-policy agent with discrete actions and vector observations."""
    return {
        "Box": replace(example, settings={**example.settings, "rescale_actions": False}),
        **dict.fromkeys(_CHOICES, replace(example, source=f"{example.source}, with a softmax head")),
    }


_HENDERSON = {"gamma": 0.995, "gae_lambda": 0.97}
_NORMALIZER = {"obs_normalizer.clip_threshold": 5, "init.hidden_gain": 1.0}
_FUJIMOTO = {"learning_starts": 10_000, "batch_size": 100, "exploration": "gaussian"}
_GYM_DQN = Published(
    "PFRL 0.4.0, examples/gym/train_dqn_gym.py",
    {
        "learning_rate": 1e-3,
        "hidden_sizes": [100, 100],
        "initialization": "lecun",
        "buffer_size": 500_000,
        "learning_starts": 1000,
        "train_freq": 1,
        "target_update_interval": 100,
        "epsilon": {"start": 1.0, "end": 0.1, "steps": 10_000},
        "reward_scale": 1e-3,
    },
    {"warm_up.uniform": False},
)
RAINBOW_NATIVE = {
    "warm_up.uniform": False,
    "priorities.error_max": 1,
    "priorities.eps": 0.01,
    "priorities.normalize_by_max": "memory",
}

EXAMPLES = {
    "ppo": _any_actions(
        Published(f"{_MUJOCO}/ppo/train_ppo.py", {**_HENDERSON, "vf_coef": 1.0, "max_grad_norm": None}, _NORMALIZER)
    ),
    "a2c": {
        actions: Published(
            "PFRL 0.4.0, examples/atari/train_a2c_ale.py, its only A2C example, with the networks of its MuJoCo PPO",
            {"ent_coef": 0.01, "max_grad_norm": 40, "rescale_actions": False},
            {"optimizer.eps_inside_sqrt": True, "init.hidden_gain": 1.0},
        )
        for actions in ("Box", *_CHOICES)
    },
    "trpo": _any_actions(
        Published(
            f"{_MUJOCO}/trpo/train_trpo.py",
            {
                **_HENDERSON,
                "rollout_steps": 5000,
                "cg_steps": 20,
                "line_search_steps": 11,
                "epochs": 5,
                "batch_size": 64,
                "optimizer_eps": 1e-8,
            },
            {**_NORMALIZER, "init.value_gain": 0.01},
        )
    ),
    "reinforce": {
        actions: Published(
            "PFRL 0.4.0, examples/gym/train_reinforce_gym.py, but leaky ReLU has torch's slope and a Gaussian's "
            "deviation is learned",
            {
                "hidden_sizes": [200, 200],
                "activation": "leaky_relu",
                "initialization": "torch",
                "log_std_init": round(math.log(0.3), 3),
                "ent_coef": 1e-4,
                "max_grad_norm": 1.0,
                "reward_scale": 0.01,
                "rescale_actions": False,
            },
        )
        for actions in ("Box", *_CHOICES)
    },
    "dqn": {"Discrete": _GYM_DQN},
    "double-dqn": {"Discrete": replace(_GYM_DQN, source=f"{_GYM_DQN.source}, with DoubleDQN as its agent")},
    "c51": {
        "Discrete": Published(
            "PFRL 0.4.0, examples/gym/train_categorical_dqn_gym.py, whose range of values is CartPole's",
            {
                "gamma": 0.95,
                "learning_rate": 1e-3,
                "hidden_sizes": [12, 12, 12],
                "initialization": "lecun",
                "buffer_size": 50_000,
                "learning_starts": 50,
                "train_freq": 1,
                "target_update_interval": 100,
                "epsilon": {"start": 1.0, "end": 0.1, "steps": 1000},
                "value_min": 0,
                "value_max": 500,
            },
            {"warm_up.uniform": False},
        )
    },
    "rainbow": {
        "Discrete": Published(
            "PFRL 0.4.0, examples/slimevolley/train_rainbow.py, whose range of values is that game's",
            {
                "gamma": 0.98,
                "optimizer_eps": 1.5e-4,
                "hidden_sizes": [512, 256],
                "learning_starts": 1600,
                "train_freq": 1,
                "target_update_interval": 2000,
                "max_grad_norm": 10,
                "noisy_std": 0.1,
                "value_min": -1,
                "value_max": 1,
            },
            RAINBOW_NATIVE,
        )
    },
    "sac": {
        "Box": Published(
            f"{_MUJOCO}/soft_actor_critic/train_soft_actor_critic.py",
            {"initialization": "xavier", "learning_starts": 10_000},
        )
    },
    "td3": {"Box": Published(f"{_MUJOCO}/td3/train_td3.py", _FUJIMOTO)},
    "ddpg": {"Box": Published(f"{_MUJOCO}/ddpg/train_ddpg.py", _FUJIMOTO)},
}
