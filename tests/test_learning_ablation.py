"""`ablate` on real training."""

from contextlib import nullcontext

import pytest

import rlcompare
from rlcompare.runner.pool import Pool
from rlcompare.studies.ablating import running

pytestmark = pytest.mark.slow

GOOD = {"hidden_sizes": [32], "learning_rate": 0.03, "rollout_steps": 64, "batch_size": 64, "epochs": 4, "gamma": 0.1}
HARMLESS = {"gamma": 0.2, "hidden_sizes": [48], "gae_lambda": 0.9, "vf_coef": 0.4, "epochs": 5, "reward_scale": 2}
HARMFUL = [
    ("learning_rate", 1e-6),
    ("optimizer_eps", 1e3),
    ("rollout_steps", 512),
    ("max_grad_norm", 1e-12),
    ("ent_coef", 1e3),
]


def config(settings):
    evaluation = {"every": 256, "episodes": 1}
    return {
        "lib": "sb3",
        "algorithm": "ppo",
        "env": "toys:Cues-v0",
        "steps": 256,
        "evaluation": evaluation,
        "settings": settings,
    }


@pytest.fixture
def one_pool(monkeypatch):
    """A server for each trial would spend longer importing torch than its runs do training."""
    with Pool() as pool:
        monkeypatch.setattr(running, "Pool", lambda *_: nullcontext(pool))
        yield


def test_a_harmful_setting_among_six_harmless_ones_ranks_first_in_nine_of_ten_trials(tmp_path, one_pool):
    found = []
    for trial, (name, value) in enumerate(HARMFUL * 2):
        a, b = config(GOOD), config(GOOD | HARMLESS | {name: value})
        ablation = rlcompare.ablate(a, b, seeds=range(3 * trial, 3 * trial + 3), output=tmp_path, progress=False)
        print(name, ablation.cost["trained"], ablation, sep="\n")
        found.append(ablation.effects["setting"].iloc[0] == name)
    assert sum(found) >= 9
