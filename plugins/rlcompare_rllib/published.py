"""RLlib's own defaults. Its two sampling processes become two environments of one sampler."""

from typing import Any

from rlcompare import Published
from rlcompare_rllib.mapping import HEADS

_SOURCE = "the defaults of RLlib 2.61's configs"
_NETWORK = {"hidden_sizes": [256, 256], "activation": "tanh", "initialization": "torch", "optimizer_eps": 1e-8}
_ONE_TRUNK = {"encoder.trunk": [256, 256], HEADS: []}
_DEVIATION_BY_STATE = {"model_config.free_log_std": False}
_V_TRACE = (_NETWORK | {"n_envs": 2}, _ONE_TRUNK | _DEVIATION_BY_STATE | {"model_config.vf_share_layers": True})

_DEFAULTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "ppo": (
        _NETWORK
        | {"n_envs": 2, "learning_rate": 5e-5, "rollout_steps": 4000, "epochs": 30, "batch_size": 128}
        | {"gae_lambda": 1.0, "clip_range": 0.3, "vf_coef": 1.0, "max_grad_norm": None},
        _DEVIATION_BY_STATE | {"use_kl_loss": True, "vf_clip_param": 10.0},
    ),
    "dqn": (
        _NETWORK
        | {"learning_rate": 5e-4, "max_grad_norm": 40, "buffer_size": 50_000, "learning_starts": 999, "train_freq": 1}
        | {"target_update_interval": 500, "epsilon": [[0, 1.0], [10_000, 0.05]], "dueling": True}
        | {"prioritized_replay": True, "priority_beta": 0.4},
        _ONE_TRUNK | {"double_q": True, "random_steps": 0},
    ),
    "impala": (_V_TRACE[0], _V_TRACE[1] | {"rollout_fragment_length": 50}),
    "appo": (_V_TRACE[0], _V_TRACE[1] | {"rollout_fragment_length": 50}),
}


def published(name: str, actions: tuple[str, ...]) -> dict[str, Published]:
    """SAC and CQL have none: by default their critics have a shape that no setting gives."""
    return dict.fromkeys(actions, Published(_SOURCE, *_DEFAULTS[name])) if name in _DEFAULTS else {}
