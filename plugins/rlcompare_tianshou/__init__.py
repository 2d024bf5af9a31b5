"""Tianshou. A plain native name is an argument of the algorithm's constructor; a dotted one belongs to a part."""

from rlcompare import Algorithm, Library, hookimpl
from rlcompare_tianshou import mapping, published

_LOOP = (
    "rlcompare's loop calls its Collector and update: Tianshou's own trainer overshoots the budget, "
    "and spends time scanning the whole buffer after each collection."
)
_BOTH = ("Box", "Discrete")


def _algorithm(name: str, actions: tuple[str, ...], *differences: str) -> Algorithm:
    return Algorithm(
        name,
        f"rlcompare_tianshou.agents:{name}",
        actions,
        mapping.MAPPINGS[name],
        fixed=mapping.FIXED.get(name, {}),
        published=published.EXAMPLES[name],
        differences=differences,
        driver=_LOOP,
    )


@hookimpl
def rlcompare_libraries() -> list[Library]:
    algorithms = (
        _algorithm("ppo", _BOTH),
        _algorithm("a2c", _BOTH),
        _algorithm("trpo", _BOTH, "It standardises advantages with no epsilon, so it fails if they are all equal."),
        _algorithm(
            "dqn",
            ("Discrete",),
            "It syncs the target network inside an update, after that update's targets are computed, "
            "and counts the interval from its first update.",
        ),
        _algorithm("sac", ("Box",), "Its critic loss is twice SB3's and PFRL's, which Adam all but cancels."),
        _algorithm(
            "td3",
            ("Box",),
            "Its smoothed target actions are not clamped to the bounds.",
            "It updates the actor in the first gradient step of each policy_delay; SB3 and PFRL do so in the last.",
        ),
        _algorithm("ddpg", ("Box",)),
    )
    reserved = {
        "policy.deterministic_eval": "evaluation.sample_actions decides it",
        "buffer.ignore_obs_next": "it loses the final observation, which truncation bootstraps from",
        "collect": "the settings rollout_steps, train_freq and learning_starts decide it",
        "buffer.random_seed": "the run's seed decides it",
    }
    install = 'pip install "tianshou>=2.1,<3"'
    return [Library("tianshou", ("tianshou",), algorithms, install=install, reserved=reserved)]
