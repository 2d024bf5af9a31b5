"""ChainerRL, Tensorforce and RLgraph learn, and conform apart from what they declare."""

import pytest

import rlcompare
from rlcompare.registry import discover

pytestmark = [pytest.mark.built, pytest.mark.slow]

OLDER = ["chainerrl", "tensorforce", "rlgraph"]


@pytest.mark.parametrize("library", OLDER)
def test_ppo_passes_400_on_cartpole_under_the_shipped_preset(library, tmp_path):
    scores = []

    def has_passed(evaluated):
        scores.append(evaluated.mean_return)
        return evaluated.mean_return > 400

    rlcompare.run("ppo", "CartPole-v1", lib=library, output=tmp_path, callbacks=has_passed, jobs=1, progress=False)
    assert scores[0] < 400 < scores[-1]


@pytest.mark.parametrize(
    ("library", "algorithm"), [(name, each.name) for name in OLDER for each in discover().declared(name).algorithms]
)
def test_it_passes_the_probe_apart_from_its_exceptions(library, algorithm):
    verdicts = rlcompare.probe(library, algorithm)
    assert verdicts[verdicts["status"] == "fail"].to_dict("records") == []
