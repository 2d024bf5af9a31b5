"""What Tianshou's adapter adds to the library, and what it says of it."""

import io

import cloudpickle
import numpy as np
import pytest
import torch

from harness import build, episodes, plan, toy, train, weights
from rlcompare import InputError, RunError, Transitions
from rlcompare.probes.subject import Subject, built
from rlcompare.protocol import snapshots
from rlcompare.registry import algorithms_of, discover
from rlcompare_tianshou import buffers
from rlcompare_tianshou.compilation import COMPILED_AHEAD, signatures
from toys import Toy

FLIP = {"id": "tasks:Flip-v0", "kwargs": {"bits": 4}}
UNTRAINED = {"learning_rate": 0, "learning_starts": 0, "epsilon": 0}


def stored(buffer):
    return buffer[
        np.concatenate([offset + np.arange(size) for offset, size in zip(buffer._offset, buffer._lengths, strict=True)])
    ]


def test_noisy_layers_explore_while_collecting_and_not_in_evaluation():
    def actions(**noise):
        agent = train("tianshou", "dqn", toy("Constant"), steps=32, **UNTRAINED, **noise).agent
        with agent.policy(False) as act:
            return set(stored(agent.buffer).act), {act(np.ones((1, 1), np.float32)).item() for _ in range(20)}

    assert list(map(len, actions(noisy=True, noisy_std=5.0))) == [2, 1]
    assert list(map(len, actions())) == [1, 1]


class Bandit(Toy):
    """One state, and episodes of one step. The higher action earns `pay`."""

    def step(self, action):
        return np.float32([0]), self.pay * float(np.sum(action)), True, False, {}


@pytest.mark.parametrize("box", [False, True])
@pytest.mark.parametrize(
    ("pay", "normalize", "cause"),
    [(1, True, "all advantages of a rollout were equal"), (0, False, "the policy's gradient was zero")],
)
def test_trpo_dividing_zero_by_zero_is_named_as_tianshous_fault(box, pay, normalize, cause):
    env = {"id": "test_tianshou:Bandit-v0", "kwargs": {"box": box, "pay": pay}}
    with pytest.raises(RunError, match=f"^Tianshou's TRPO divided zero by zero: {cause}"):
        train("tianshou", "trpo", env, steps=1600, max_kl=0.1, normalize_advantage=normalize)


def test_noise_is_not_saved_as_weights():
    untrained = build("tianshou", "rainbow", toy("Noisy"), **UNTRAINED)
    before = weights(untrained)
    untrained.run()
    assert weights(untrained) == before


@pytest.mark.parametrize("algorithm", ["dqn", "double-dqn", "c51", "qrdqn", "iqn"])
def test_all_but_dqn_let_the_online_network_choose_the_next_action(algorithm):
    agent = train("tianshou", algorithm, toy("Noisy"), steps=24).agent

    def target(favourite):
        torch.manual_seed(0)
        bias = agent.networks["q"].head.advantage[-1].bias.data.view(2, -1)
        bias.zero_()[favourite, -1], bias[1 - favourite, 0] = 1e3, 1e2 if algorithm == "c51" else 0
        if algorithm == "c51":
            batch = agent.algorithm._preprocess_batch(stored(agent.buffer), agent.buffer, np.arange(24))
            return agent.algorithm._target_dist(batch)
        return agent.algorithm._target_q(agent.buffer, np.arange(24))

    assert torch.equal(target(0), target(1)) == (algorithm == "dqn")


@pytest.mark.parametrize("prioritized", [False, True])
def test_a_replayed_sequence_gives_the_values_that_acting_gave(prioritized):
    options = {"steps": 16, "n_envs": 2, "sequence_length": 4, "prioritized_replay": prioritized}
    agent = train("tianshou", "drqn", toy("Noisy", limit=3), **options).agent
    network, batch = agent.networks["q"], agent.buffer[np.arange(3, 6)]  # The second episode of one environment.
    state, acted = None, []
    for row in [*agent.buffer.obs[3:6], agent.buffer.obs_next[5]]:
        values, state = network(row[None], state)
        acted.append(values[0])
    torch.testing.assert_close(network(batch.obs)[0], torch.stack(acted[:3]))
    torch.testing.assert_close(network(batch.obs_next)[0], torch.stack(acted[1:]))


def test_drqn_begins_each_training_episode_with_an_empty_state():
    training = build("tianshou", "drqn", toy("Endless", limit=3), steps=16, **UNTRAINED)
    values = []
    training.agent.networks["q"].register_forward_hook(
        lambda network, inputs, outputs: values.append(outputs[0]) if len(outputs[0]) == 1 else None
    )
    training.run()
    assert torch.equal(torch.cat(values[:3]), torch.cat(values[3:6]))


@pytest.mark.parametrize("length", [1, 2])
def test_drqn_keeps_no_lstm_state_in_replay(length):
    agent = train("tianshou", "drqn", toy("Noisy"), steps=32, learning_starts=16, sequence_length=length).agent
    assert agent.statistics()["updates"] > 0
    assert "policy" not in agent.buffer._meta


def test_a_critic_passes_a_gradient_to_the_action_and_none_to_the_pixels():
    env = {"id": "tasks:Spot-v0", "kwargs": {"box": True}}
    training = build("tianshou", "ddpg", env, buffer_size=32, conv_layers=[[2, 4, 4]], image_features=3)
    critic, needs_gradient = training.agent.networks["critic"], []
    critic.preprocess.encoder.register_forward_pre_hook(lambda _, rows: needs_gradient.append(rows[0].requires_grad))
    action = torch.zeros(1, *training.meter.action_space.shape, requires_grad=True)
    critic(training.meter.reset(), action).sum().backward()
    assert action.grad.any()
    assert not any(needs_gradient)


def test_hindsight_gives_later_goals_with_their_rewards_and_keeps_the_originals():
    buffer = train("tianshou", "dqn", FLIP, steps=400, n_envs=2, learning_starts=400, hindsight="future").agent.buffer
    batch, indices = buffer.sample(200)
    goals = batch.obs[:, 4:8]
    assert np.array_equal(goals, batch.obs_next[:, 4:8])
    assert np.array_equal(batch.rew, (batch.obs_next[:, :4] == goals).all(axis=1) - 1.0)
    changed = (goals != buffer.obs.observation[indices, 4:8]).any(axis=1)
    assert 0.6 < changed.mean() < 0.85  # Four in five, less those that reached their own goal by chance.
    for index, goal in zip(indices[changed], goals[changed], strict=True):
        start = buffer._offset[int(index >= buffer._offset[1])]
        end = index + 4 - (index - start) % 4
        assert goal.tolist() in buffer.obs_next.achieved_goal[index:end].tolist()
    buffer._restore_cache()
    assert np.array_equal(buffer.obs.desired_goal, buffer.obs.observation[:, 4:8])


@pytest.mark.parametrize(
    "settings",
    [{"hindsight": "future"}, {"prioritized_replay": True, "n_step": 3, "buffer_size": 48}],
    ids=["hindsight", "prioritized and full"],
)
def test_each_buffer_resumes_exactly(settings):
    unbroken = train("tianshou", "dqn", FLIP, n_envs=2, **settings)
    first, file = build("tianshou", "dqn", FLIP, n_envs=2, **settings), io.BytesIO()
    first.observer.wants_snapshot = lambda: first.meter.steps == 56
    first.observer.at_safe_point = lambda: snapshots.dump(first, file)
    first.run()
    resumed = build("tianshou", "dqn", FLIP, n_envs=2, **settings)
    snapshots.load(resumed, io.BytesIO(file.getvalue()))
    resumed.run()
    assert weights(resumed) == weights(first) == weights(unbroken)


def test_a_snapshot_holds_each_stored_image_once_and_no_empty_room():
    agent = build("tianshou", "dqn", "tasks:Spot-v0", steps=2000, n_envs=2, buffer_size=2000).agent
    agent.collect(n_step=100)
    assert agent.buffer.obs.dtype == np.uint8
    pickled = cloudpickle.dumps(agent.buffer)
    assert len(pickled) < agent.buffer.obs.nbytes
    loaded = cloudpickle.loads(pickled)
    assert np.array_equal(stored(loaded).obs, stored(agent.buffer).obs)
    assert all(np.shares_memory(part.obs, loaded.obs) for part in loaded.buffers)


def test_prioritized_replay_takes_an_episode_as_long_as_the_buffer():
    training = train("tianshou", "dqn", toy("Endless", limit=8), steps=40, buffer_size=8, prioritized_replay=True)
    assert training.agent.statistics()["updates"] == 3
    assert training.agent.buffer._beta == 1


def test_reinforce_learns_from_whole_episodes_of_any_length():
    training = build("tianshou", "reinforce", toy("Endless", limit=70), steps=280, batch_episodes=2, gamma=1)
    algorithm, returns = training.agent.algorithm, []
    update = algorithm._update_with_batch
    algorithm._update_with_batch = lambda batch, **rest: returns.append(batch.returns.tolist()) or update(batch, **rest)
    training.run()
    assert returns == [[*range(70, 0, -1)] * 2] * 2
    assert episodes(training)["episode_length"].tolist() == [70] * 4


def test_a_datasets_buffer_follows_the_seed_and_its_episodes():
    rows, ends = np.zeros((6, 1), np.float32), np.arange(6) == 2
    dataset = Transitions(rows, rows, rows[:, 0], rows, ends, np.arange(6) == 5)
    first, again, other = (buffers.from_dataset(dataset, seed).sample_indices(20).tolist() for seed in (0, 0, 1))
    assert first == again != other
    assert buffers.from_dataset(dataset, 0).next(np.arange(6)).tolist() == [1, 2, 2, 4, 5, 5]


@pytest.mark.parametrize("algorithm", ["rainbow", "qrdqn", "iqn", "drqn", "td3"])
def test_nothing_compiles_in_prioritized_replay_and_loading_sets_the_targets(algorithm):
    env = toy("Noisy", algorithm)
    trained = train("tianshou", algorithm, env, steps=48, prioritized_replay=True, n_step=2).agent
    assert signatures() == COMPILED_AHEAD
    fresh = build("tianshou", algorithm, env, seed=1).agent
    fresh.load(trained.save())
    assert fresh.targets.keys() == trained.networks.keys()
    for name, target in fresh.targets.items():
        torch.testing.assert_close(target.state_dict(), trained.networks[name].state_dict())


def test_cloning_draws_its_choices_only_when_asked_to():
    library = discover().find("tianshou")
    agent = built(Subject(library, algorithms_of(library)["bc"], "Discrete", 0).brief()).agent
    for sample, choices in ((False, 1), (True, 3)):
        with agent.policy(sample) as act:
            assert len(set(act(np.zeros((100, 3), np.float32)))) == choices


@pytest.mark.parametrize(
    ("algorithm", "settings", "reason"),
    [
        ("dqn", {"hindsight": "final"}, "only future goals"),
        ("dqn", {"hindsight": "future", "prioritized_replay": True}, "neither priorities nor sequences"),
        ("drqn", {"hindsight": "future"}, "neither priorities nor sequences"),
        ("rainbow", {"priority_alpha": 0}, "above 0"),
        ("c51", {"value_min": 10}, "value_min"),
        ("iqn", {"acting_quantiles": 1}, "at least 2"),
        ("reinforce", {"n_envs": 2}, "whole episodes"),
    ],
)
def test_what_it_cannot_do_is_refused_with_the_reason(algorithm, settings, reason):
    with pytest.raises(InputError, match=reason):
        plan(algorithm, FLIP, settings, libraries="tianshou", steps=100).require_supported()
