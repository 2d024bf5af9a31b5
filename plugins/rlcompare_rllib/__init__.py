"""Ray RLlib, in an environment of its own and with no Ray cluster."""

from typing import Any

from rlcompare import Algorithm, Library, Pins, Rule, Setting, hookimpl
from rlcompare_rllib import mapping
from rlcompare_rllib.published import published

_PINS = Pins(("ray[rllib]==2.61.0", "gymnasium==1.2.2", "numpy==2.4.6"), shared=("torch",))
_POLICY_ACTIONS = ("Box", "Discrete", "MultiDiscrete")

_CPU_ONLY = "RLlib asks a Ray cluster for its GPUs"
_ONE_PROCESS = "it would need a Ray cluster, which contacts outside addresses"
_RESERVED = {
    **dict.fromkeys(("env", "env_config", "observation_space", "action_space"), "rlcompare supplies the environments"),
    **dict.fromkeys(("normalize_actions", "clip_actions"), "the setting rescale_actions decides it"),
    **dict.fromkeys(("num_env_runners", "num_learners", "num_aggregator_actors_per_learner", "input_"), _ONE_PROCESS),
    # Its offline evaluation would open any remote file system that evaluation_config names.
    **dict.fromkeys(("evaluation_interval", "evaluation_num_env_runners", "evaluation_config"), "rlcompare evaluates"),
    **dict.fromkeys(("offline_evaluation_interval", "num_offline_eval_runners"), "rlcompare evaluates"),
    **dict.fromkeys(
        ("enable_rl_module_and_learner", "enable_env_runner_and_connector_v2"), "the adapter needs RLlib's current API"
    ),
    **dict.fromkeys(("model", "hiddens", "noisy"), "RLlib's current API ignores it; its networks take model_config"),
    **dict.fromkeys(
        ("model_config.fcnet_hiddens", "model_config.fcnet_activation", "model_config.use_lstm"),
        "the settings hidden_sizes and activation decide the layers",
    ),
    "output": "rlcompare stores the results",
    "replay_buffer_config.type": "the setting prioritized_replay decides it",  # RLlib would import and call any name.
    "num_envs_per_env_runner": "the setting n_envs decides it",
    "batch_mode": "whole episodes would cut short those of the other environments",
    "seed": "the run's seed decides it",
    "num_gpus_per_learner": _CPU_ONLY,
}

_HUBER = "The critics' loss is Huber's, where other libraries use the squared error."
_PADDING = (
    "Each piece of an episode gets one more row, which is masked out of the loss. Minibatches count those rows, and "
    "so does the standardising of advantages, which is over the whole rollout. The first epoch is not shuffled."
)
_IN_TURN = "Sampling and learning take turns in one process, and the sampler's policy lags by up to two updates."
_NO_BOOTSTRAP = dict.fromkeys(
    ("truncation", "final_observation"),
    "its V-trace runs on through the row that holds the final observation, with no reward and no discount, so it "
    "values a truncated episode, and one that a rollout cuts, as all but ended",
)

_V_TRACE = {"rho_clip": Setting(1.0, "Bound on V-trace's importance weights.", above=0, probe_value=0.3)}
_V_TRACE_DEFAULTS = {
    "learning_rate": 5e-4,
    "optimizer": "adam",
    "rollout_steps": 500,
    "ent_coef": 0.01,
    "vf_coef": 0.25,
    "max_grad_norm": 40,
}
_TARGET = Setting(16, "Rollouts between updates of the target policy.", "integer", at_least=1, probe_value=1)

_CQL = {
    "cql_weight": Setting(1.0, "Weight of the penalty on the values of actions outside the dataset.", above=0),
    "cql_temperature": Setting(1.0, "Of the soft maximum over those actions.", above=0),
    "cql_actions": Setting(10, "How many it draws from each of three sources.", "integer", at_least=1),
    "cloning_steps": Setting(0, "Updates in which the actor only imitates.", "integer", at_least=0, probe_value=50),
    "lagrange": Setting(False, "Tune a factor on the penalty.", "flag"),
}
_COLLECTING = ("buffer_size", "learning_starts", "train_freq", "gradient_steps", "n_step")
_REPLAYING = ("prioritized_replay", "priority_alpha", "priority_beta", "hindsight", "hindsight_goals")
#: It keeps whole episodes, and an index in Python objects.
_EPISODE_REPLAY: dict[str, Any] = {"replay_copies": 1, "replay_overhead": lambda _: 450}


def _algorithm(name: str, actions: tuple[str, ...], rules: dict[str, Rule], **more: Any) -> Algorithm:
    more |= {"observations": ("Vector", "Image"), "published": published(name, actions), "cpu_only": _CPU_ONLY}
    return Algorithm(name, f"rlcompare_rllib.agents:{name}", actions, rules, **more)


@hookimpl
def rlcompare_libraries() -> list[Library]:
    algorithms = (
        _algorithm(
            "ppo",
            _POLICY_ACTIONS,
            mapping.PPO,
            fixed={"use_kl_loss": False, "vf_clip_param": 1e30},
            differences=(_PADDING,),
        ),
        _algorithm("dqn", ("Discrete",), mapping.DQN, fixed={"double_q": False}, **_EPISODE_REPLAY),
        _algorithm("sac", ("Box",), mapping.SAC, differences=(_HUBER,), **_EPISODE_REPLAY),
        _algorithm(
            "impala",
            _POLICY_ACTIONS,
            mapping.IMPALA,
            like="a2c",
            settings=_V_TRACE,
            defaults=_V_TRACE_DEFAULTS,
            without=("gae_lambda", "normalize_advantage"),
            differences=(_IN_TURN,),
            exceptions=_NO_BOOTSTRAP,
        ),
        _algorithm(
            "appo",
            _POLICY_ACTIONS,
            mapping.APPO,
            fixed={"circular_buffer_num_batches": 1},
            like="ppo",
            settings=_V_TRACE | {"target_update_rollouts": _TARGET},
            defaults=_V_TRACE_DEFAULTS | {"epochs": 2, "clip_range": 0.4},
            without=("gae_lambda", "normalize_advantage", "batch_size"),
            differences=(_IN_TURN,),
            exceptions=_NO_BOOTSTRAP,
        ),
        _algorithm(
            "cql",
            ("Box",),
            mapping.CQL,
            fixed={"deterministic_backup": False},
            like="sac",
            settings=_CQL,
            without=(*_COLLECTING, *_REPLAYING),
            needs=("dataset",),
            probe_settings={"steps": 400, "learning_rate": 5e-3, "cql_weight": 0.05, "cql_actions": 1},
            driver="rlcompare's loop hands its learner the batches: RLlib reads datasets only through a Ray cluster.",
        ),
    )
    refused = dict.fromkeys(
        ("apex", "apex-dqn", "apex-ddpg", "ddppo", "es"),
        "it needs a Ray cluster, which contacts outside addresses, and RLlib dropped it after 2.8",
    )
    return [
        Library("rllib", ("ray",), algorithms, reserved=_RESERVED, refused=refused, pins=_PINS, versions=">=2.61,<2.62")
    ]
