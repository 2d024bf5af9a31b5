"""Images, Dicts, Tuples and several choices at once: what the agent sees, and what the environment gets."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from harness import LIBRARIES, build, evaluations, plan, toy, train
from rlcompare import Encoder, InputError, RunError
from rlcompare.protocol.actions import actions_for
from rlcompare.protocol.descriptions import described_spaces, rebuilt_spaces
from rlcompare.protocol.task import Coding


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def seen(space, observation, **settings):
    coding = Coding(space, spaces.Discrete(2), settings)
    rows = coding.observations.rows(1)
    coding.observations.write(observation, rows, 0)
    return coding.observations.layout, coding.seen(rows)


def spot(**kwargs):
    return {"id": "tasks:Spot-v0", "kwargs": kwargs}


@pytest.mark.parametrize(
    ("shape", "planes", "to_planes"),
    [
        ((6, 7), (1, 6, 7), lambda x: x),
        ((6, 7, 3), (3, 6, 7), lambda x: x.transpose(2, 0, 1)),
        ((3, 6, 7), (3, 6, 7), lambda x: x),
        ((6, 6, 9), (9, 6, 6), lambda x: x.transpose(2, 0, 1)),
        ((2, 6, 7, 3), (6, 6, 7), lambda x: x.transpose(0, 3, 1, 2)),
    ],
)
def test_an_image_arrives_as_bytes_with_its_channels_first(shape, planes, to_planes):
    picture = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    layout, rows = seen(image(*shape), picture)
    assert layout.images == (planes,)
    assert rows.tobytes() == to_planes(picture).tobytes()


@pytest.mark.parametrize("as_float", [False, True])
def test_values_beside_an_image_reach_the_network_exactly(as_float):
    space = spaces.Tuple([spaces.Discrete(3, start=1), spaces.Dict(eye=image(5, 5), speed=spaces.Box(-9, 9, (2,)))])
    layout, rows = seen(space, (2, {"eye": np.full((5, 5), 51, np.uint8), "speed": np.float32([0.1, -1e-7])}))
    rows = torch.as_tensor(rows)
    features = Encoder(layout)(rows.float() if as_float else rows)
    assert features[0].tolist() == np.float32([0.2] * 25 + [0, 1, 0, 0.1, -1e-7]).tolist()


def test_pixels_that_are_not_bytes_are_refused_not_rounded_to_black():
    with pytest.raises(RunError, match="whole numbers from 0 to 255"):
        seen(image(5, 5), np.full((5, 5), 0.5))


@pytest.mark.parametrize("algorithm", ["ppo", "trpo", "dqn", "sac", "td3"])
def test_each_library_builds_the_same_network_for_a_dict_with_an_image(algorithm):
    env = spot(mixed=True, box=algorithm in ("sac", "td3"))
    kernels, sizes = set(), set()
    for library in LIBRARIES:
        agent = build(library, algorithm, env, conv_layers=[[4, 3, 2, 1], [5, 2, 1]], image_features=6).agent
        tensors = set(torch.nn.ModuleDict(agent.networks).parameters())
        kernels.add(tuple(sorted(tensor.shape for tensor in tensors if tensor.ndim == 4)))
        sizes.add(sum(tensor.numel() for tensor in tensors))
    assert (len(kernels), len(sizes)) == (1, 1)
    assert set(*kernels) == {(4, 1, 3, 3), (5, 4, 2, 2)}


@pytest.mark.parametrize("library", LIBRARIES[1:])
def test_from_equal_weights_and_draws_ppo_on_images_ends_with_sb3s_weights(library, monkeypatch):
    def final(name):
        whole = {"batch_size": 32, "normalize_advantage": False}
        training = build(name, "ppo", spot(mixed=True), image_features=6, **whole)
        tensors = sorted(torch.nn.ModuleDict(training.agent.networks).parameters(), key=lambda tensor: tensor.shape)
        for tensor in tensors:  # Those of one shape start equal, so their order does not matter.
            tensor.data.normal_(std=0.2, generator=torch.manual_seed(tensor.numel()))

        def choose(self, sample_shape=()):  # By the step, since Tianshou also draws while it updates.
            return (self.probs[:, 0] < np.random.default_rng(training.meter.steps).random()).long()

        monkeypatch.setattr(torch.distributions.Categorical, "sample", choose)
        training.run()
        return torch.cat([tensor.detach().ravel() for tensor in tensors])

    torch.testing.assert_close(final(library), final("sb3"), rtol=0, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("library", LIBRARIES)
def test_ppo_learns_from_an_image_and_a_value_together(library):
    settings = {"n_envs": 16, "rollout_steps": 256, "batch_size": 64, "epochs": 4, "learning_rate": 2e-3}
    settings["ent_coef"] = 0.1  # Without it, a policy can grow sure of a wrong answer before it sees the pattern.
    training = train(
        library, "ppo", spot(mixed=True), steps=8192, episodes=50, hidden_sizes=[32], image_features=16, **settings
    )
    assert evaluations(training).query("step > 0")["episode_return"].mean() >= 0.95  # Either alone gives 0.5.


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (spot(), {"conv_layers": [[8, 9, 1]]}, "leave nothing of the 8-pixel images"),
        (spot(), {"conv_layers": [32, 8, 4]}, r"as in \[\[32, 8, 4\]\]"),
        (spot(), {"normalize_observations": True}, "no effect unless observations are Vector"),
        ("CartPole-v1", {"conv_layers": [[8, 3, 1]]}, "no effect unless observations are Image"),
        ("CartPole-v1", {"hindsight": "future"}, "needs a goal environment"),
        ("tasks:Flip-v0", {"hindsight": "future", "normalize_observations": True}, "must stay comparable"),
        ("CartPole-v1", {"end_on_life_loss": True}, "unless the environment is Atari"),
    ],
)
def test_a_setting_that_does_not_suit_the_environment_is_refused(env, settings, message):
    with pytest.raises(InputError, match=message):
        plan("dqn", env, settings, libraries="sb3")


def test_an_algorithm_is_refused_with_what_it_lacks():
    with pytest.raises(InputError, match="needs action masks"):
        plan("maskable-ppo", "CartPole-v1")
    with pytest.raises(InputError, match="--set dataset="):
        plan("bc", "CartPole-v1")
    with pytest.raises(InputError, match="pfrl recurrent-ppo cannot run: "):
        plan("recurrent-ppo", "CartPole-v1", libraries="pfrl")


ACTION_SPACES = [
    spaces.MultiDiscrete([[2, 3], [4, 1]], np.int32, start=[[-1, 0], [5, 2]]),
    spaces.MultiBinary([2, 2]),
    spaces.Discrete(3, start=-2),
    spaces.Box(np.float32([1, -4]), np.float32([3, 0])),
]


@pytest.mark.parametrize("space", ACTION_SPACES, ids=str)
def test_actions_are_decoded_into_the_space_and_encoded_back(space):
    actions, generator = actions_for(space, rescale=True), np.random.default_rng(0)
    drawn = np.array([actions.draw(generator) for _ in range(50)])
    decoded = actions.decode(drawn, 50)
    assert all(action in space for action in decoded)
    assert len(np.unique(drawn, axis=0)) > 2
    np.testing.assert_allclose(actions.encode(decoded), drawn, atol=1e-6)


@pytest.mark.parametrize("space", ACTION_SPACES, ids=str)
def test_spaces_survive_their_description(space):
    nested = spaces.Dict([("z", spaces.Tuple([space, image(5, 5)])), ("a", spaces.Box(-np.inf, np.inf, (), float))])
    rebuilt = rebuilt_spaces(described_spaces(nested, space))
    assert (rebuilt, list(rebuilt[0])) == ((nested, space), ["z", "a"])


def test_masks_come_from_info_too_and_hold_for_the_random_actions_of_evaluation():
    taxi = {"id": "Taxi-v4", "max_episode_steps": 20}
    rows = evaluations(train("sb3", "maskable-ppo", taxi, steps=32, **{"evaluation.epsilon": 0.5}))
    assert set(rows["episode_return"]) == {-20}  # A pickup or drop-off that the mask forbids costs 10.


def test_success_is_recorded_where_the_environment_tells_it():
    training = train("sb3", "dqn", {"id": "tasks:Flip-v0", "kwargs": {"bits": 1}}, episodes=20)
    rows, ended = evaluations(training), training.meter.episodes()
    assert rows["success"].tolist() == (rows["episode_return"] == 0).tolist()
    assert ended["success"].tolist() == (ended["episode_return"] == 0).tolist()
    rates = [
        v
        for name, v in zip(*map(training.record.metrics.get, ("name", "value")), strict=True)
        if name == "success_rate"
    ]
    assert rates == rows.groupby("step")["success"].mean().tolist()
    assert set(evaluations(train("sb3", "dqn", toy("Noisy")))["success"]) == {None}


@pytest.mark.parametrize("reward", [lambda a, d, _: -np.abs(a - d).sum(), lambda a, d, _: -np.abs(a - d).sum(axis=-1)])
def test_goal_rewards_are_right_whether_or_not_compute_reward_takes_batches(reward):
    meter = build("sb3", "dqn", "tasks:Flip-v0", reward_scale=2).meter
    meter._instances[0].env.unwrapped.compute_reward = reward
    for _ in range(2):
        assert meter.goal_rewards(np.tri(3, 8), np.zeros((3, 8))).tolist() == [-2, -4, -6]
