"""With the shipped presets, every library learns. If one lags, the cause is in its mapping."""

import pytest

import rlcompare
from harness import LIBRARIES

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("library", LIBRARIES)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture
def curves(library, store):
    """Return the mean evaluation return, with a row for each seed and a column for each point."""

    def train(algorithm, env, seeds):
        # The first library's test trains them all, which keeps every core busy.
        runs = rlcompare.run(algorithm, env, lib=LIBRARIES, seeds=seeds, output=store, progress=False)
        assert runs.loc[runs["library"] == library, "status"].tolist() == ["finished"] * seeds
        rows = rlcompare.load(store)
        rows = rows[(rows["library"] == library) & (rows["algorithm"] == algorithm)]
        table = rows.pivot_table("episode_return", "seed", "step")
        print(
            library, algorithm, "final", table.iloc[:, -1].round().tolist(), "best", table.max(axis=1).round().tolist()
        )
        return table

    return train


def test_ppo_ends_at_475_on_cartpole_with_four_seeds_of_five(curves):
    assert (curves("ppo", "CartPole-v1", 5).iloc[:, -1] >= 475).sum() >= 4


def test_dqns_best_evaluation_on_cartpole_has_a_median_of_475(curves):
    assert curves("dqn", "CartPole-v1", 5).max(axis=1).median() >= 475


def test_sac_ends_at_minus_200_on_pendulum(curves):
    assert curves("sac", "Pendulum-v1", 5).iloc[:, -1].mean() >= -200


@pytest.mark.parametrize("algorithm", ["a2c", "trpo"])
def test_a2c_and_trpo_end_with_a_median_of_475_on_cartpole(curves, algorithm):
    assert curves(algorithm, "CartPole-v1", 3).iloc[:, -1].median() >= 475


@pytest.mark.parametrize("algorithm", ["td3", "ddpg"])
def test_td3_and_ddpg_end_at_minus_200_on_pendulum(curves, algorithm):
    assert curves(algorithm, "Pendulum-v1", 2).iloc[:, -1].mean() >= -200
