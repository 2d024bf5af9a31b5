"""SB3's own settings, where they differ from the shared defaults: what `--settings defaults` runs."""

from typing import Any

from rlcompare import Published

_CONSTRUCTORS: dict[str, dict[str, Any]] = {
    "trpo": {"cg_steps": 15, "line_search_shrink": 0.8, "batch_size": 128},
    "dqn": {"max_grad_norm": 10},
    "qrdqn": {"optimizer_eps": 0.01 / 32, "epsilon": {"start": 1.0, "end": 0.01, "fraction": 0.005}},
}
#: These act on a Box in its own units.
_UNSCALED = ("ppo", "a2c", "trpo", "recurrent-ppo", "ars")

#: What AtariWrapper and CnnPolicy do.
_ATARI = {
    "end_on_life_loss": True,
    "reward_clip": 1.0,
    "conv_layers": [[32, 8, 4], [64, 4, 2], [64, 3, 1]],
    "hidden_sizes": [],
}
_ATARI_PPO = {
    "n_envs": 8,
    "rollout_steps": 1024,
    "epochs": 4,
    "batch_size": 256,
    "learning_rate": {"start": 2.5e-4, "end": 0.0},
    "clip_range": {"start": 0.1, "end": 0.0},
    "ent_coef": 0.01,
}
_ATARI_DQN = {
    "buffer_size": 100_000,
    "learning_starts": 100_000,
    "target_update_interval": 1000,
    "epsilon": {"start": 1.0, "end": 0.01, "fraction": 0.1},
}
#: Settings, and native values.
_ZOO: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "ppo": (_ATARI_PPO, {}),
    "a2c": ({"n_envs": 16, "rollout_steps": 80, "ent_coef": 0.01, "vf_coef": 0.25}, {"rmsprop_like_tensorflow": True}),
    "recurrent-ppo": (
        _ATARI_PPO | {"end_on_life_loss": False, "lstm_size": 128},
        {"policy_kwargs.enable_critic_lstm": False},
    ),
    "dqn": (_ATARI_DQN, {}),
    "qrdqn": ({"learning_starts": 50_000, "epsilon": {"start": 1.0, "end": 0.01, "fraction": 0.025}}, {}),
}


def published(algorithm: str, actions: tuple[str, ...]) -> dict[str, Published]:
    """Return an algorithm's values for each of its kinds of action, and for Atari if rl-zoo3 has any."""
    source, own = "the constructor defaults of Stable-Baselines3 and sb3-contrib 2.9", _CONSTRUCTORS.get(algorithm, {})
    unmatched = {"sum_kl": False} if algorithm == "trpo" else {}
    found = {kind: Published(source, own, unmatched) for kind in actions}
    if algorithm in _UNSCALED:
        found["Box"] = Published(source, own | {"rescale_actions": False}, unmatched)
    if algorithm in _ZOO:
        settings, native = _ZOO[algorithm]
        found["Atari"] = Published("the Atari hyperparameters of rl-zoo3 2.9", own | _ATARI | settings, native)
    return found
