"""A categorical agent whose support misses the task's returns is not ranked in silence."""

import pytest

from harness import toy, train


@pytest.mark.parametrize(
    ("limit", "settings", "is_told"),
    [
        (40, {}, True),
        (100, {}, True),  # No episode of training ends.
        (10, {}, False),
        (40, {"value_max": 40}, False),
        (40, {"reward_scale": 0.25}, False),
        (40, {"gamma": 0.8}, False),
        (40, {"value_min": 20, "value_max": 40}, True),
    ],
)
def test_returns_beyond_the_support_are_a_caveat(limit, settings, is_told):
    caveats = train(
        "pfrl", "c51", toy("Endless", limit=limit), steps=80, episodes=1, **settings, n_envs=2
    ).record.caveats
    assert any("Widen value_min and value_max" in caveat for caveat in caveats) == is_told
