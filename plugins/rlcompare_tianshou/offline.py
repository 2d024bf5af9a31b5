"""The settings of the algorithms that learn from a dataset, which no other library has. Each update is a step."""

from typing import Any

from rlcompare import Setting

_COLLECTING = (
    "buffer_size",
    "learning_starts",
    "train_freq",
    "gradient_steps",
    "prioritized_replay",
    "priority_alpha",
    "priority_beta",
    "hindsight",
    "hindsight_goals",
    "exploration",
)
_PENALTY = "Weight of the penalty on the values of actions outside the dataset."
_LAGRANGE = ("lagrange", (True,))
_FEW_UPDATES = {"steps": 16}
_CLONES = "it copies the dataset's actions, and reads no reward"

#: For each, the fields of its `Algorithm` that say which settings it has, and how `probe` is to judge it.
DECLARED: dict[str, dict[str, Any]] = {
    "cql": {
        "like": "sac",
        "without": (*_COLLECTING, "n_step"),
        "settings": {
            "cql_weight": Setting(1.0, _PENALTY, above=0),
            "cql_temperature": Setting(1.0, "Of the soft maximum over those actions.", above=0),
            "cql_actions": Setting(10, "How many it draws from each of three sources.", "integer", at_least=1),
            "lagrange": Setting(False, "Tune a factor on the penalty, to hold it at lagrange_threshold.", "flag"),
            "lagrange_threshold": Setting(10.0, "The weighted penalty aimed at.", when=_LAGRANGE, probe_value=-10.0),
            "lagrange_learning_rate": Setting(1e-4, "Step size for that factor.", above=0, when=_LAGRANGE),
            "calibrated": Setting(False, "Push no value below the dataset's own return, as Cal-QL does.", "flag"),
        },
        "exceptions": dict.fromkeys(("truncation", "final_observation"), "it takes a truncated episode as ended"),
        "probe_settings": {
            "steps": 400,
            "batch_size": 128,
            "learning_rate": 5e-3,
            "cql_weight": 0.05,
            "cql_actions": 1,
        },
        "probe_brief": _FEW_UPDATES,
    },
    "discrete-cql": {
        "like": "qrdqn",
        "without": (*_COLLECTING, "epsilon", "boltzmann_temperature", "noisy", "noisy_std", "double"),
        "defaults": {"target_update_interval": 500},
        "settings": {"cql_weight": Setting(10.0, _PENALTY, at_least=0)},
        "probe_settings": {"steps": 400, "target_update_interval": 32, "cql_weight": 0.1},
        "probe_brief": _FEW_UPDATES | {"target_update_interval": 4},
    },
    "bc": {
        "like": "ddpg",  # Whose actor it has, for Box actions.
        "without": (
            *_COLLECTING,
            *("gamma", "n_step", "tau", "max_grad_norm", "noise_std", "noise_theta"),
            *("actor_learning_rate", "critic_learning_rate"),
        ),
        "defaults": {"hidden_sizes": [256, 256]},
        "exceptions": dict.fromkeys(("delayed_reward", "truncation", "final_observation", "termination"), _CLONES),
        "probe_settings": {"steps": 200},
        "probe_brief": _FEW_UPDATES,
    },
}
