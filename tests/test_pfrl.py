"""What is particular to the PFRL adapter."""

import gc
import sys

import numpy as np
import pytest
import torch

from harness import SMALL, build, plan, toy, train, weights
from rlcompare.errors import InputError
from rlcompare.protocol.training import Training
from rlcompare.runner.memory import replay_bytes

SPOT = {"conv_layers": [[2, 3, 2]], "image_features": 4}


def test_replay_holds_each_image_once_as_bytes_of_its_own():
    memory = train("pfrl", "dqn", "tasks:Spot-v0", steps=8, n_envs=2, **SPOT).agent.agent.replay_buffer.memory
    assert all(row.dtype == np.uint8 and row.base is None for row in _rows(memory))

    memory = train("pfrl", "dqn", toy("Endless", limit=10), steps=40, n_envs=2).agent.agent.replay_buffer.memory
    assert len({id(row) for row in _rows(memory)}) == 40 + 4  # And one more for each episode.


def _rows(memory):
    return [steps[0][key] for steps in memory for key in ("state", "next_state")]


@pytest.mark.parametrize("algorithm", ["rainbow", "td3", "ddpg", "sac", "acer"])
def test_loading_sets_the_target_networks(algorithm):
    agent, other = (build("pfrl", algorithm, toy("Noisy", algorithm), seed=seed).agent for seed in (0, 1))
    agent.load(other.save())
    own = [part for name, part in vars(agent.agent).items() if "target" in name or "average" in name]
    held = [tensor for part in own if isinstance(part, torch.nn.Module) for tensor in part.state_dict().values()]
    assert held
    assert {tensor.numpy().tobytes() for tensor in held} <= {array.tobytes() for array in other.save().values()}


@pytest.mark.parametrize("algorithm", ["rainbow", "iqn"])
def test_noise_is_for_training_and_never_for_evaluation(algorithm):
    agent = build("pfrl", algorithm, toy("Noisy"), noisy=True, noisy_std=5, epsilon=0, learning_starts=0).agent
    observations = np.linspace(-2, 2, 32, dtype=np.float32)[:, None]
    with agent.policy(True) as act:
        assert len({act(observations).tobytes() for _ in range(8)}) == 1
    assert len({np.array(agent.act(list(observations))).tobytes() for _ in range(8)}) > 1


def test_a_draw_at_the_very_end_of_the_priorities_finds_the_last_transition(monkeypatch):
    buffer = build("pfrl", "dqn", toy("Noisy"), prioritized_replay=True).agent.agent.replay_buffer
    for state in range(3):
        buffer.append(state, 0, 0.0)
    buffer.sample(3)
    buffer.update_errors(np.float32([0.1, 0.2, 0.3]))
    monkeypatch.setattr(np.random, "uniform", lambda low, high: float(high) * (1 - 1e-9))
    assert buffer.sample(1)[0][0]["state"] == 2


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("dqn", "CartPole-v1", {}),
        ("dqn", "CartPole-v1", {"prioritized_replay": True}),
        ("drqn", "CartPole-v1", {"lstm_size": 128}),
        ("sac", "Pendulum-v1", {}),
    ],
)
def test_replay_holds_no_tensor_and_about_as_much_as_the_plan_expects(algorithm, env, settings):
    settings = SMALL | settings | {"learning_starts": 8, "train_freq": 500, "gradient_steps": 1, "batch_size": 4}
    once = {"every": 1000, "episodes": 1}
    (entry,) = plan(algorithm, env, settings, libraries="pfrl", steps=1000, evaluation=once).entries
    training = Training(entry.run(0).job)
    training.run()
    held, waiting = {}, [training.agent.agent.replay_buffer]
    while waiting:
        if id(item := waiting.pop()) not in held and not callable(item):
            held[id(item)] = item
            waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    assert not any(isinstance(item, torch.Tensor) for item in held.values())
    assert sum(map(sys.getsizeof, held.values())) == pytest.approx(replay_bytes(entry), rel=0.4)


def test_drqn_updates_on_time_with_fewer_episodes_than_sequences_in_a_batch():
    settings = {"batch_size": 8, "buffer_size": 25, "learning_starts": 24, "train_freq": 8, "gradient_steps": 1}
    agent = train("pfrl", "drqn", toy("Endless", limit=10), steps=64, **settings).agent
    assert agent.statistics()["updates"] == 5


@pytest.mark.parametrize("limit", [4, None], ids=["truncated", "terminated"])
def test_reinforce_weights_each_action_by_the_rewards_from_its_own_step_on(limit):
    training = build("pfrl", "reinforce", toy("Noisy", limit=limit), steps=limit or 7, batch_episodes=1)
    agent, rewards, returns = training.agent.agent, [], []
    observe = agent.observe

    def watch(observation, reward, *ends):
        rewards.append(reward)
        agent.log_prob_sequences[-1][-1].register_hook(lambda gradient: returns.append(-gradient.item()))
        observe(observation, reward, *ends)

    agent.observe = watch
    training.run()
    assert sorted(returns) == pytest.approx(sorted(np.cumsum(rewards[::-1])), abs=1e-5)


@pytest.mark.parametrize(("algorithm", "optimizer"), [("a3c", "adam"), ("acer", "rmsprop")])
def test_workers_share_weights_and_optimiser_state_with_the_agent_that_is_evaluated(algorithm, optimizer):
    settings = {"n_envs": 2, "worker_steps": 4, "lstm_size": 4, "optimizer": optimizer}
    training = build("pfrl", algorithm, toy("Endless", limit=8), steps=32, **settings)
    before = weights(training)
    training.run()
    assert all(after != before[name] for name, after in weights(training).items())
    assert training.agent.statistics()["updates"] in (7, 8)  # Each worker may end partway to an update.
    assert all(value.any() for state in training.agent.agent.optimizer.state.values() for value in state.values())


def test_one_worker_of_a3c_makes_the_updates_of_a2c(monkeypatch):
    monkeypatch.setattr(torch.distributions.Categorical, "sample", lambda self: self.probs.argmax(-1))
    same = SMALL | {"ent_coef": 0.1, "max_grad_norm": None, "optimizer_eps": 0.1, "n_envs": 1, "steps": 14}
    a2c = train("pfrl", "a2c", toy("Noisy"), rollout_steps=7, **same).agent.save()
    a3c = train("pfrl", "a3c", toy("Noisy"), worker_steps=7, lstm_size=None, **same).agent.save()
    for name, array in a2c.items():
        assert a3c[name] == pytest.approx(array, abs=1e-6)


@pytest.mark.parametrize(
    ("algorithm", "settings", "reason"),
    [
        ("recurrent-ppo", {}, "NumPy"),
        ("ddpg", {"n_step": 3}, "gamma to the n"),
        ("sac", {"prioritized_replay": True}, "only its DQN family"),
        ("drqn", {"n_step": 3}, "one-step"),
        ("reinforce", {"gamma": 0.99}, "does not discount"),
    ],
)
def test_what_pfrl_cannot_do_is_refused_with_the_reason(algorithm, settings, reason):
    with pytest.raises(InputError, match=reason):
        plan(algorithm, toy("Noisy", algorithm), settings, libraries="pfrl").require_supported()
