"""The values and networks of PFRL's own examples, as of its release 0.4.0. What is not listed is the shared default."""

from dataclasses import replace

from rlcompare import Published

_MUJOCO = "PFRL 0.4.0, examples/mujoco/reproduction"


def _both(example: Published) -> dict[str, Published]:
    """PFRL has no example of an on-policy agent with discrete actions and vector observations."""
    return {
        "Box": replace(example, settings={**example.settings, "rescale_actions": False}),
        "Discrete": replace(example, source=f"{example.source}, with a softmax head"),
    }


_HENDERSON = {"gamma": 0.995, "gae_lambda": 0.97}
_NORMALIZER = {"obs_normalizer.clip_threshold": 5, "init.hidden_gain": 1.0}
_FUJIMOTO = {"learning_starts": 10_000, "batch_size": 100, "exploration": "gaussian"}

EXAMPLES = {
    "ppo": _both(
        Published(f"{_MUJOCO}/ppo/train_ppo.py", {**_HENDERSON, "vf_coef": 1.0, "max_grad_norm": None}, _NORMALIZER)
    ),
    "a2c": {
        actions: Published(
            "PFRL 0.4.0, examples/atari/train_a2c_ale.py, its only A2C example, with the networks of its MuJoCo PPO",
            {"ent_coef": 0.01, "max_grad_norm": 40, "rescale_actions": False},
            {"optimizer.eps_inside_sqrt": True, "init.hidden_gain": 1.0},
        )
        for actions in ("Box", "Discrete")
    },
    "trpo": _both(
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
    "dqn": {
        "Discrete": Published(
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
