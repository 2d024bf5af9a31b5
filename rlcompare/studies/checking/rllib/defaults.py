"""RLlib's values for the keys that a config leaves out, as of Ray 1.6, whose names the format has.

Nested keys are dotted. An algorithm that is not listed has those of `COMMON` alone.
"""

from typing import Any

COMMON: dict[str, Any] = {
    "gamma": 0.99,
    "lr": 1e-4,
    "num_workers": 2,
    "num_envs_per_worker": 1,
    "rollout_fragment_length": 200,
    "train_batch_size": 200,
    "observation_filter": "NoFilter",
    "normalize_actions": True,
    "no_done_at_end": False,
    "metrics_smoothing_episodes": 100,
    "evaluation_num_episodes": 10,
    "evaluation_config.explore": True,
    "timesteps_per_iteration": 0,
    "model.fcnet_hiddens": [256, 256],
    "model.fcnet_activation": "tanh",
    "model.conv_activation": "relu",
    "model.vf_share_layers": True,
    "model.lstm_cell_size": 256,
    "model.dim": 84,
    "model.framestack": True,
}

#: [filters, kernel, stride] of each layer, by the side of the image.
CONV_FILTERS = {84: [[16, 8, 4], [32, 4, 2], [256, 11, 1]], 42: [[16, 4, 2], [32, 4, 2], [256, 11, 1]]}

_A3C = {"rollout_fragment_length": 10, "lambda": 1.0, "grad_clip": 40, "vf_loss_coeff": 0.5, "entropy_coeff": 0.01}
_IMPALA = _A3C | {"rollout_fragment_length": 50, "train_batch_size": 500, "lr": 5e-4, "num_sgd_iter": 1}

_REPLAY = {
    "num_workers": 0,
    "n_step": 1,
    "rollout_fragment_length": 1,
    "train_batch_size": 256,
    "buffer_size": 50_000,
    "learning_starts": 1500,
    "target_network_update_freq": 0,
    "timesteps_per_iteration": 1000,
    "evaluation_config.explore": False,
    "prioritized_replay": True,
    "prioritized_replay_alpha": 0.6,
    "prioritized_replay_beta": 0.4,
    "final_prioritized_replay_beta": 0.4,
    "prioritized_replay_beta_annealing_timesteps": 20_000,
}
_DDPG = _REPLAY | {
    **{f"{part}_hiddens": [400, 300] for part in ("actor", "critic")},
    **{f"{part}_hidden_activation": "relu" for part in ("actor", "critic")},
    "actor_lr": 1e-3,
    "critic_lr": 1e-3,
    "tau": 0.002,
    "l2_reg": 1e-6,
    "exploration_config.type": "OrnsteinUhlenbeckNoise",
    "exploration_config.random_timesteps": 1000,
    "exploration_config.ou_base_scale": 0.1,
    "exploration_config.ou_theta": 0.15,
    "exploration_config.ou_sigma": 0.2,
    "exploration_config.stddev": 0.1,
    "exploration_config.initial_scale": 1.0,
    "exploration_config.final_scale": 1.0,
}
_SAC = _REPLAY | {
    **{f"{part}_model.fcnet_hiddens": [256, 256] for part in ("policy", "Q")},
    **{f"{part}_model.fcnet_activation": "relu" for part in ("policy", "Q")},
    **{f"optimization.{part}_learning_rate": 3e-4 for part in ("actor", "critic", "entropy")},
    "tau": 0.005,
    "initial_alpha": 1.0,
    "target_entropy": "auto",
    "buffer_size": 1_000_000,
    "prioritized_replay": False,
    "timesteps_per_iteration": 100,
    "evaluation_config.explore": True,
}

BY_ALGORITHM: dict[str, dict[str, Any]] = {
    "a2c": _A3C | {"rollout_fragment_length": 20},
    "a3c": _A3C,
    "impala": _IMPALA,
    "appo": _IMPALA | {"clip_param": 0.4},
    "ppo": {
        "lambda": 1.0,
        "lr": 5e-5,
        "train_batch_size": 4000,
        "sgd_minibatch_size": 128,
        "num_sgd_iter": 30,
        "clip_param": 0.3,
        "kl_coeff": 0.2,
        "vf_clip_param": 10.0,
        "vf_loss_coeff": 1.0,
        "entropy_coeff": 0.0,
        "model.vf_share_layers": False,
    },
    "dqn": _REPLAY
    | {
        "lr": 5e-4,
        "adam_epsilon": 1e-8,
        "grad_clip": 40,
        "hiddens": [256],
        "double_q": True,
        "dueling": True,
        "noisy": False,
        "sigma0": 0.5,
        "num_atoms": 1,
        "v_min": -10.0,
        "v_max": 10.0,
        "learning_starts": 1000,
        "rollout_fragment_length": 4,
        "train_batch_size": 32,
        "target_network_update_freq": 500,
        "exploration_config.initial_epsilon": 1.0,
        "exploration_config.final_epsilon": 0.02,
        "exploration_config.epsilon_timesteps": 10_000,
    },
    "ddpg": _DDPG,
    "td3": _DDPG
    | {
        "policy_delay": 2,
        "target_noise": 0.2,
        "target_noise_clip": 0.5,
        "tau": 0.005,
        "l2_reg": 0.0,
        "learning_starts": 10_000,
        "train_batch_size": 100,
        "buffer_size": 1_000_000,
        "prioritized_replay": False,
        "exploration_config.type": "GaussianNoise",
        "exploration_config.random_timesteps": 10_000,
    },
    "sac": _SAC,
    "ars": {
        "noise_stdev": 0.02,
        "num_rollouts": 32,
        "rollouts_used": 32,
        "sgd_stepsize": 0.01,
        "offset": 0,
        "report_length": 10,
        "observation_filter": "MeanStdFilter",
    },
}
