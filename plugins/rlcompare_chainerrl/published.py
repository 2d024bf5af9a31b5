"""The values of ChainerRL's own examples, as of its release 0.8.0. What is not listed is the shared default."""

from dataclasses import replace

from rlcompare import Published
from rlcompare_pfrl.published import EXAMPLES as OF_PFRL


def _as_in_pfrl(algorithm: str, **native: float) -> dict[str, Published]:
    """PFRL took these examples over, under the same paths and with the same values."""
    return {
        kind: replace(
            example, source=example.source.replace("PFRL 0.4.0", "ChainerRL 0.8.0"), native={**example.native, **native}
        )
        for kind, example in OF_PFRL[algorithm].items()
        if kind in ("Box", "Discrete")
    }


def _discrete(script: str, **settings: object) -> dict[str, Published]:
    """Its examples for Box actions have heads that no setting expresses."""
    source = f"ChainerRL 0.8.0, examples/gym/train_{script}_gym.py"
    return {"Discrete": Published(source, {"initialization": "lecun", **settings})}


EXAMPLES = {
    **{algorithm: _as_in_pfrl(algorithm) for algorithm in ("ppo", "dqn", "c51", "sac", "td3", "ddpg")},
    "trpo": _as_in_pfrl("trpo", **{"init.value_gain": 1.0}),
    "a2c": _discrete("a2c", activation="relu", ent_coef=0.01, reward_scale=0.01),
    "reinforce": _discrete(
        "reinforce", hidden_sizes=[200, 200], activation="leaky_relu", ent_coef=1e-4, max_grad_norm=1, reward_scale=0.01
    ),
    # The example's buffer never reaches the size at which its replay would begin.
    "pcl": _discrete(
        "pcl", hidden_sizes=[100, 100], activation="relu", buffer_size=5000, replay_ratio=0, reward_scale=0.01
    ),
}
