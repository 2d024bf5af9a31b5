"""Each of Tianshou's further algorithms, and hindsight replay, learns a task that needs what it adds."""

import numpy as np
import pytest
import torch
from tianshou.data import Batch

from harness import evaluations, train
from tasks import demonstrations
from toys import Toy

pytestmark = pytest.mark.slow

NETWORK = {"hidden_sizes": [32, 32], "learning_rate": 3e-3, "gamma": 0.9}
REPLAY = NETWORK | {"n_envs": 8, "batch_size": 64, "learning_starts": 400, "train_freq": 8, "gradient_steps": 1}
Q_LEARNING = REPLAY | {"steps": 3200, "target_update_interval": 160}


class Gamble(Toy):
    """One step. Action 1 pays 6 or -2, for a mean of 2 and a deviation of 4, and action 0 pays nothing."""

    def reward(self, action):
        return float(action * self.np_random.choice([6, -2]))

    def ends(self):
        return True


def steer(box):
    return {"id": "tasks:Steer-v0", "kwargs": {"box": box}}


def final(algorithm, env, column="episode_return", **settings):
    rows = evaluations(train("tianshou", algorithm, env, episodes=100, **settings))
    score = rows.loc[rows["step"] == settings["steps"], column].mean()
    print(algorithm, env, column, round(score, 2))
    return score


@pytest.mark.parametrize("algorithm", ["c51", "qrdqn", "iqn", "double-iqn"])
def test_a_distributional_algorithm_learns_the_spread_of_a_return_and_acts_by_its_mean(algorithm):
    many = {"c51": {}, "qrdqn": {"quantiles": 32}}.get(algorithm, {"acting_quantiles": 256, "cosines": 32})
    agent = train("tianshou", algorithm, f"{__name__}:Gamble-v0", **Q_LEARNING | many | {"steps": 2400}).agent
    with agent.policy(False) as act:
        assert act(np.zeros((1, 1), np.float32)) == 1
        learned = agent.algorithm.policy(Batch(obs=np.zeros((1, 1), np.float32), info=Batch())).logits[0]
    returns, chances = learned, 1 / learned.shape[1]
    if algorithm == "c51":
        returns, chances = agent.algorithm.policy.support, learned
    means = (returns * chances).sum(1)
    deviations = ((returns - means[:, None]) ** 2 * chances).sum(1).sqrt()
    print(algorithm, means, deviations)
    torch.testing.assert_close(torch.stack([means, deviations]), torch.tensor([[0.0, 2], [0, 4]]), atol=1, rtol=0)


def test_double_dqn_steers():
    assert final("double-dqn", steer(False), **Q_LEARNING) > -2


def test_rainbow_steers_with_no_exploration_but_its_noise():
    assert final("rainbow", steer(False), **Q_LEARNING | {"learning_starts": 0, "epsilon": 0}) > -2


def test_drqn_recalls_a_cue_that_dqn_cannot():
    assert final("drqn", "tasks:Recall-v0", lstm_size=16, sequence_length=4, **Q_LEARNING) >= 0.95
    assert final("dqn", "tasks:Recall-v0", **Q_LEARNING) <= 0.7


def test_hindsight_reaches_goals_that_plain_replay_does_not():
    settings = Q_LEARNING | {"steps": 8000, "n_envs": 4, "hidden_sizes": [128], "batch_size": 128}
    assert final("dqn", "tasks:Flip-v0", "success", hindsight="future", **settings) >= 0.7
    assert final("dqn", "tasks:Flip-v0", "success", **settings) <= 0.3


@pytest.mark.parametrize(("box", "least"), [(True, -1.5), (False, -2)])
def test_reinforce_steers(box, least):
    settings = {"steps": 8000, "batch_episodes": 4, "hidden_sizes": [], "learning_rate": 0.05, "gamma": 0.5}
    assert final("reinforce", steer(box), **settings) > least


@pytest.mark.parametrize(("box", "least"), [(True, -1.5), (False, -2)])
def test_cloning_steers_from_demonstrations(tmp_path, box, least):
    settings = {"steps": 300, "hidden_sizes": [32, 32], "batch_size": 64}
    assert final("bc", steer(box), dataset=demonstrations(tmp_path, box), **settings) > least


@pytest.mark.parametrize(
    ("algorithm", "least", "own"),
    [("cql", -1.5, {"cql_actions": 2, "temperature": 0.1, "tau": 0.05}), ("discrete-cql", -2, {"cql_weight": 1.0})],
)
def test_cql_steers_from_random_play_where_cloning_cannot(tmp_path, algorithm, least, own):
    box = algorithm == "cql"
    settings = {"steps": 400, "batch_size": 64, "dataset": demonstrations(tmp_path, box, noise=1.0)}
    assert final(algorithm, steer(box), **NETWORK, **own, **settings) > least
    assert final("bc", steer(box), **settings) < least
