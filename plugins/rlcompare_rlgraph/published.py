"""The values of RLgraph's own examples. What is not listed is the shared default."""

from rlcompare import Published

_CONFIGS = "RLgraph, examples/configs"
#: TensorFlow's own initial weights and eps, which the examples leave as they are.
_OF_TENSORFLOW = {"initialization": "xavier", "optimizer_eps": 1e-8, "activation": "tanh"}

EXAMPLES = {
    "ppo": {
        "Discrete": Published(
            f"{_CONFIGS}/ppo_cartpole.json",
            {
                **_OF_TENSORFLOW,
                "hidden_sizes": [32, 32],
                "learning_rate": 2.5e-3,
                "rollout_steps": 200,
                "batch_size": 50,
                "gae_lambda": 1.0,
                "normalize_advantage": False,
                "ent_coef": 0.01,
                "vf_coef": 1.0,
                "max_grad_norm": None,
            },
            {"update_spec.num_iterations": 10},
        )
    },
    "dqn": {
        "Discrete": Published(
            f"{_CONFIGS}/dqn_cartpole.json",
            {
                **_OF_TENSORFLOW,
                "gamma": 0.98,
                "hidden_sizes": [20],
                "learning_rate": 0.02,
                "buffer_size": 128,
                "batch_size": 16,
                "learning_starts": 0,
                "target_update_interval": 32,
                "epsilon": {"start": 1.0, "end": 0.05},
            },
            {
                "double_q": True,
                "dueling_q": True,
                "huber_loss": False,
                "policy_spec.units_state_value_stream": 3,
                "policy_spec.action_adapter_spec.pre_network_spec": [{"type": "dense", "units": 3}],
            },
        )
    },
}
