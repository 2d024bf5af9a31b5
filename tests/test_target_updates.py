"""Target networks move as the settings say. Their real updates are counted, in every algorithm that has them."""

from itertools import pairwise

import numpy as np
import pytest

from harness import LIBRARIES, plan
from rlcompare.probes.subject import Subject, built
from rlcompare.protocol.observer import Observer
from rlcompare.registry import algorithms_of, discover
from rlcompare.spec.settings import settings_of

pytestmark = pytest.mark.filterwarnings("ignore:The number of environments used is greater")

#: The steps between which updates are counted. Each interval below divides their difference.
FIRST, LAST = 48, 96
TAU = 0.125


class Gauge(Observer):
    """Before each step, notes how much of a gap to the online network each target has left, and opens the gap again.

    The online networks stand still, at a learning rate of zero.
    """

    def __init__(self):
        self.left = {}

    def before_step(self):
        agent, shares = self.training.agent, []
        for name, target in agent.targets.items():
            online, lagging = (list(network.parameters())[-1].data for network in (agent.networks[name], target))
            shares.append((lagging - online).mean().item())
            lagging.copy_(online + 1)
        assert shares == pytest.approx(shares[:1] * len(shares), abs=1e-4)
        self.left[self.training.meter.steps] = shares[0]


def measured(library, algorithm, **settings):
    """Return the share of the gap that each round leaves, and the settings that are called approximated."""
    declared = algorithms_of(discover().find(library))[algorithm]
    still = {"steps": LAST + 12, "learning_rate": 0, "learning_starts": 24, "batch_size": 4, "hidden_sizes": [4]}
    still = {name: value for name, value in still.items() if name in (*settings_of(declared), "steps")}
    job = Subject(discover().find(library), declared, declared.actions[0], 0).brief(**still, **settings)
    gauge = Gauge()
    gauge.training = built(job, gauge)
    gauge.training.run()
    ends = range(FIRST, LAST + 1, job["settings"].get("train_freq", 1))
    rounds = [np.prod([share for step, share in gauge.left.items() if a < step <= b]) for a, b in pairwise(ends)]
    return rounds, set(job["approximated"])


def having(setting, without=None):
    for library in LIBRARIES:
        for algorithm in discover().find(library).algorithms:
            if setting in settings_of(algorithm) and without not in settings_of(algorithm):
                yield library, algorithm.name


def assert_follows_the_interval(library, algorithm, n_envs, train_freq, interval, tau):
    settings = {"n_envs": n_envs, "train_freq": train_freq, "target_update_interval": interval, "tau": tau}
    rounds, approximated = measured(library, algorithm, **settings)
    due = [end // interval - start // interval for start, end in pairwise(range(FIRST, LAST + 1, train_freq))]
    expected = (1 - tau) ** np.array(due)
    # Tianshou counts from its first update, so the same rounds may come in another order.
    order = sorted if library == "tianshou" else list
    assert np.allclose(order(rounds), order(expected), atol=1e-4) == ("target_update_interval" not in approximated)
    if tau < 1:
        assert np.prod(rounds) == pytest.approx(np.prod(expected), rel=1e-2), "it keeps the pace, even if approximated"


@pytest.mark.parametrize(("library", "algorithm"), list(having("target_update_interval", without="dataset")))
@pytest.mark.parametrize("interval", [1, 8])
def test_each_value_based_algorithm_makes_the_target_updates_that_are_due(library, algorithm, interval):
    assert_follows_the_interval(library, algorithm, 4, 4, interval, 1 if library == "tianshou" else TAU)


@pytest.mark.parametrize(("library", "tau"), [("sb3", TAU), ("pfrl", TAU), *((library, 1) for library in LIBRARIES)])
@pytest.mark.parametrize(
    ("n_envs", "train_freq", "interval"), [(1, 4, 1), (2, 6, 3), (4, 4, 3), (4, 4, 6), (4, 12, 6), (2, 4, 6), (1, 4, 3)]
)
def test_an_interval_is_called_matched_only_if_it_is(library, n_envs, train_freq, interval, tau):
    assert_follows_the_interval(library, "dqn", n_envs, train_freq, interval, tau)


@pytest.mark.parametrize(("library", "algorithm"), list(having("tau", without="target_update_interval")))
def test_an_actor_critic_updates_its_targets_with_each_gradient_step_of_the_actor(library, algorithm):
    online = {} if algorithm == "cql" else {"n_envs": 4, "train_freq": 12, "gradient_steps": 4}
    rounds, _ = measured(library, algorithm, tau=TAU, **online)
    updates = online.get("gradient_steps", 1) // (2 if algorithm == "td3" else 1)
    assert rounds == pytest.approx([(1 - TAU) ** updates] * len(rounds), rel=1e-3)


def test_an_offline_interval_counts_updates():
    rounds, _ = measured("tianshou", "discrete-cql", target_update_interval=6, tau=1)
    assert np.diff(np.flatnonzero(np.isclose(rounds, 0))).tolist() == [6] * 7


@pytest.mark.parametrize("library", ["sb3", "pfrl", "chainerrl", "rllib", "tensorforce"])
def test_every_library_with_soft_updates_gets_the_same_tau_for_one_update_a_round(library):
    settings = {"n_envs": 4, "train_freq": 4, "target_update_interval": 1, "tau": 0.5}
    (entry,) = plan("dqn", "CartPole-v1", settings, libraries=library).entries
    (row,) = (row for row in entry.translation.rows if row.setting == "tau")
    assert 1 - 0.5**4 in row.native.values()
