"""Tianshou. A plain native name is an argument of the algorithm's constructor; a dotted one belongs to a part."""

from typing import Any

from rlcompare import Algorithm, Library, hookimpl
from rlcompare_tianshou import mapping, offline, published

_LOOP = (
    "rlcompare's loop calls its Collector and update: Tianshou's own trainer overshoots the budget, "
    "and spends time scanning the whole buffer after each collection."
)
_OFFLINE_LOOP = "rlcompare's loop calls its update, since Tianshou's own trainer stops only at the end of an epoch."
_BOX, _DISCRETE = ("Box",), ("Discrete",)
_ANY = ("Box", "Discrete", "MultiDiscrete", "MultiBinary")

_LATE_SYNC = (
    "It syncs the target network inside an update, after that update's targets are computed, "
    "and counts the interval from its first update."
)
_OWN_SYNC = "It counts the interval between syncs of the target network from its first update."
_ZERO_BY_ZERO = (
    "It fails where a rollout's advantages are all equal or its policy has no gradient, since it divides by both."
)
_QUANTILE_ERRORS = (
    "A transition's priority is its Huber loss summed over the target's quantiles, unweighted by their levels."
)
_IQN = (
    _LATE_SYNC,
    "It chooses the next action by `quantiles` draws, where PFRL takes `acting_quantiles`.",
    "Its loss is a sum over the target's quantiles and a mean over the learned ones; PFRL's is the other way round.",
    _QUANTILE_ERRORS,
)


def _algorithm(name: str, actions: tuple[str, ...], *differences: str, builder: str = "", **fields: Any) -> Algorithm:
    if name in offline.DECLARED:
        fields |= {"needs": ("dataset",), "driver": _OFFLINE_LOOP, **offline.DECLARED[name]}
    return Algorithm(
        name,
        f"rlcompare_tianshou.agents:{builder or name}",
        actions,
        mapping.MAPPINGS[name],
        fixed=mapping.FIXED.get(name, {}),
        observations=("Vector", "Image"),
        resumable=True,
        published=published.EXAMPLES[name],
        differences=differences,
        **{"driver": _LOOP, **fields},
    )


@hookimpl
def rlcompare_libraries() -> list[Library]:
    algorithms = (
        _algorithm("ppo", _ANY),
        _algorithm("a2c", _ANY),
        _algorithm("trpo", _ANY, _ZERO_BY_ZERO),
        _algorithm("dqn", _DISCRETE, _LATE_SYNC),
        _algorithm("sac", _BOX, "Its critic loss is twice SB3's and PFRL's, which Adam all but cancels."),
        _algorithm(
            "td3",
            _BOX,
            "Its smoothed target actions are not clamped to the bounds.",
            "It updates the actor in the first gradient step of each policy_delay; SB3 and PFRL do so in the last.",
        ),
        _algorithm("ddpg", _BOX),
        _algorithm("double-dqn", _DISCRETE, _LATE_SYNC, builder="dqn"),
        _algorithm("c51", _DISCRETE, _OWN_SYNC),
        _algorithm("rainbow", _DISCRETE, _OWN_SYNC),
        _algorithm("qrdqn", _DISCRETE, _LATE_SYNC, _QUANTILE_ERRORS),
        _algorithm("iqn", _DISCRETE, *_IQN),
        _algorithm("double-iqn", _DISCRETE, *_IQN, builder="iqn"),
        _algorithm(
            "drqn",
            _DISCRETE,
            "It learns from the last step of each replayed sequence alone, and starts the sequence from an empty "
            "state. PFRL learns from every step, and starts from the state that it acted with.",
            "Sequences from an episode's start are shorter, where Tianshou itself would repeat the first observation.",
            _LATE_SYNC,
            builder="dqn",
        ),
        _algorithm(
            "reinforce",
            _ANY,
            "Its loss is a mean over the steps of a batch, where PFRL's is a mean over the episodes.",
            exceptions=dict.fromkeys(("truncation", "final_observation"), "it has no critic to bootstrap from"),
            probe_settings={"steps": 4096, "batch_episodes": 64, "learning_rate": 0.01},
        ),
        _algorithm("cql", _BOX, "An update trains the actor and the temperature first, and then the critics."),
        _algorithm(
            "discrete-cql",
            _DISCRETE,
            "It is always double: the online network chooses the next action.",
            _LATE_SYNC,
            builder="discrete_cql",
        ),
        _algorithm("bc", _BOX + _DISCRETE),
    )
    reserved = {
        "policy.deterministic_eval": "evaluation.sample_actions decides it",
        "buffer.ignore_obs_next": "it loses the final observation, which truncation bootstraps from",
        "collect": "the settings rollout_steps, batch_episodes, train_freq and learning_starts decide it",
        "buffer.random_seed": "the run's seed decides it",
    }
    install = 'pip install "tianshou>=2.1,<3"'
    return [Library("tianshou", ("tianshou",), algorithms, install=install, reserved=reserved, versions=">=2.1,<3")]
