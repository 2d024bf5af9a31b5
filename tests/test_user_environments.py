"""Environments as people really write them."""

import numpy as np
import pytest
from gymnasium import spaces

from harness import LIBRARIES, build, episodes, evaluations, plan, toy, train, weights
from rlcompare import InputError, RunError
from rlcompare.protocol.actions import BoxActions
from rlcompare.protocol.instances import Instance
from rlcompare.protocol.observations import Observations
from toys import SPACES

each_library = pytest.mark.parametrize("library", LIBRARIES)


@each_library
@pytest.mark.parametrize("space", SPACES)
def test_any_box_or_discrete_space_trains(library, space):
    off_policy = [] if space == "unbounded" else ["dqn" if space.startswith("discrete") else "sac"]
    for algorithm in ("ppo", *off_policy):
        training = train(library, algorithm, {"id": "toys:Strict-v0", "kwargs": {"space": space}}, steps=40)
        assert episodes(training)["episode_length"].tolist() == [5] * 8
        assert training.record.caveats == []


def test_squashing_algorithms_refuse_actions_without_bounds():
    with pytest.raises(InputError, match=r"sac needs actions with finite bounds.*fit toys:Strict-v0: ppo, a2c, trpo"):
        plan("sac", {"id": "toys:Strict-v0", "kwargs": {"space": "unbounded"}}, libraries="sb3")


@pytest.mark.parametrize(
    ("space", "given", "expected"),
    [
        ("float64 with an offset", [[-1, 1], [0, 0], [9, -9]], [[100, -1], [150, -2], [200, -3]]),
        ("integers", [[-1, 1], [-0.7, 0.7], [-0.6, 0.6]], [[-2, 3], [-2, 3], [-1, 2]]),
        ("unbounded", [[50, 1, -1], [-50, -1, 1]], [[50, 3, -8], [-50, 2, -7]]),
        ("one value fixed", [[-1, 0.5]], [[1, 3]]),
    ],
)
def test_minus_one_and_one_stand_for_the_bounds(space, given, expected):
    assert np.array_equal(BoxActions(SPACES[space], rescale=True).decode(given, len(given)), expected)


def test_the_largest_float_counts_as_no_bound():
    largest = np.finfo(np.float32).max
    actions = BoxActions(spaces.Box(-largest, largest, (1,)), rescale=True)
    assert (actions.bounded, actions.decode([[2.5]], 1)) == (False, [2.5])


def test_a_discrete_observation_is_one_hot_from_its_start_and_never_wraps_around():
    observations = Observations(spaces.Discrete(3, start=5))
    rows = observations.rows(1)
    for observation in (5, np.int8(6)):
        observations.write(observation, rows, 0)
    assert rows.values.tolist() == [[0, 1, 0]]
    with pytest.raises(RunError, match="The observation 4 does not fit"):
        observations.write(4, rows, 0)


@each_library
@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
@pytest.mark.parametrize("careless", ["ReusedArrays", "Reseeding", "SharedState"])
def test_a_careless_environment_gives_the_run_of_its_tidy_twin(library, algorithm, careless):
    tidy, other = (
        train(library, algorithm, toy(name, algorithm), steps=40, every=20, n_envs=2) for name in ("Walk", careless)
    )
    assert weights(other) == weights(tidy)
    assert episodes(other).equals(episodes(tidy))
    assert evaluations(other).equals(evaluations(tidy))


def test_draws_from_global_generators_follow_the_episode_and_not_the_agent():
    runs = [train(library, "ppo", "toys:GlobalDraws-v0", every=32, episodes=4, n_envs=2) for library in LIBRARIES]
    assert all(episodes(run).equals(episodes(runs[0])) for run in runs)
    assert episodes(runs[0])["episode_return"].is_unique
    points = {tuple(point["episode_return"]) for run in runs for _, point in evaluations(run).groupby("step")}
    assert [len(set(point)) for point in points] == [4]


def test_a_layout_drawn_at_construction_is_the_same_in_training_and_evaluation():
    def layouts(seed):
        task = build("sb3", "ppo", "toys:GlobalDraws-v0", n_envs=2, seed=seed).task
        return {
            instance.env.unwrapped.layout for instance in (*task.training_instances, *task.evaluation_instances([0, 1]))
        }

    assert len(layouts(0)) == 1
    assert layouts(0) != layouts(1)


def test_draws_on_import_do_not_set_the_first_instance_apart(tmp_path, monkeypatch):
    (tmp_path / "registering.py").write_text("import gymnasium\ngymnasium.register('Late-v0', 'drawing:GlobalDraws')")
    (tmp_path / "drawing.py").write_text("import numpy\nfrom toys import GlobalDraws\nnumpy.random.seed(0)")
    monkeypatch.syspath_prepend(tmp_path)
    spec = {"id": "registering:Late-v0", "kwargs": {}, "wrappers": [], "max_episode_steps": None}
    assert Instance(spec, 1).env.unwrapped.layout == Instance(spec, 1).env.unwrapped.layout


def test_a_random_map_of_gymnasiums_own_is_one_map_for_the_run():
    task = build("sb3", "ppo", {"id": "FrozenLake-v1", "kwargs": {"map_name": None}}).task
    assert (
        len(
            {
                each.env.unwrapped.desc.tobytes()
                for each in (*task.training_instances, *task.evaluation_instances([0, 1]))
            }
        )
        == 1
    )


def test_generators_made_at_construction_follow_each_episodes_seed():
    def draws(seed):
        (instance,) = build("sb3", "ppo", "toys:OwnGenerators-v0").task.evaluation_instances([0])
        instance.reset(seed)
        return instance.env.unwrapped.draws

    assert draws(1) == draws(1)
    assert len({*draws(1), *draws(3)}) == 6


def test_a_generator_of_the_old_kind_stays_one():
    (instance,) = build("sb3", "ppo", toy("LegacyGenerator", limit=3)).task.evaluation_instances([0])
    assert instance.reset(1) == instance.reset(1) != instance.reset(3)


def test_episodes_in_a_fixed_order_are_not_scored_on_the_first_alone():
    training = train("sb3", "ppo", "toys:Dataset-v0", steps=8, episodes=4)
    assert evaluations(training)["episode_return"].tolist() == [0, 1, 2, 3] * 2


def test_a_tuple_reaches_the_environment_from_python_and_from_yaml():
    env = {"id": "toys:Goal-v0", "kwargs": {"goal": [1, 2], "anything": [(3, 4)]}}
    made = build(
        "sb3", "ppo", {**env, "wrappers": [{"ReshapeObservation": {"shape": [1, 1]}}]}
    ).task.training_instances[0]
    assert (made.env.unwrapped.goal, made.env.unwrapped.anything) == ((1, 2), [(3, 4)])


def test_only_an_environment_that_needs_it_is_isolated_or_flagged():
    names = ("GlobalDraws", "OwnGenerators", "Lottery", "Endless", "SharedState", "Unseedable", "Dataset")
    entries = dict(zip(names, plan("ppo", [f"toys:{name}-v0" for name in names], libraries="sb3").entries, strict=True))
    assert [name for name, entry in entries.items() if entry.env.isolate] == ["SharedState"]
    assert [name for name, entry in entries.items() if entry.caveats] == ["Unseedable", "Dataset"]
    assert "do not repeat" in entries["Unseedable"].caveats[0]
    assert "fixed order" in entries["Dataset"].caveats[0]


@pytest.mark.parametrize(
    ("name", "kwargs", "cause"),
    [
        ("Remote", {}, "disturb each other"),
        ("Remote", {"length": 60}, "disturb each other"),
        ("Remote", {"is_noisy": True}, "disturb each other"),
        ("Licensed", {}, "A second instance fails while one is open .*no licence is free"),
        ("Licensed", {"crashes": True}, "A second instance fails while one is open"),
    ],
)
def test_one_outside_simulator_is_refused_unless_it_is_shared(tmp_path, name, kwargs, cause):
    file = {"simulator" if name == "Remote" else "licence": str(tmp_path / "simulator")}
    env = toy(name, limit=60, **file, **kwargs)
    with pytest.raises(InputError, match=f"{cause}.*--set env.shared=true"):
        plan("ppo", env, libraries="sb3")
    returns = evaluations(train("sb3", "ppo", {**env, "shared": True}, steps=120))["episode_return"]
    assert set(returns) == {1 if name == "Remote" else 60}


def test_an_environment_that_allows_one_instance_in_a_process_gets_a_process_for_each():
    training = train("sb3", "ppo", "toys:Robot-v0", n_envs=2)
    assert training.job["isolate"]
    assert len(evaluations(training)) == 4


def test_a_reward_may_be_a_tensor_with_a_gradient():
    assert set(evaluations(train("sb3", "ppo", toy("Differentiable", limit=3)))["episode_return"]) == {6}


def test_wrappers_apply_in_order_with_their_kwargs():
    wrappers = [
        {"toys.DoubledReward": {"factor": 5}},
        {"id": "ClipReward", "kwargs": {"max_reward": 3}},
        "toys.DoubledReward",
    ]
    training = train("sb3", "ppo", {**toy("Endless", limit=4), "wrappers": wrappers})
    assert set(evaluations(training)["episode_return"]) == {4 * 3 * 2}


def test_a_wrappers_own_limit_does_not_become_the_environments():
    wrappers = [{"MaxAndSkipObservation": {"skip": 4}}, {"TimeLimit": {"max_episode_steps": 6}}]
    training = train("sb3", "ppo", {"id": "Pendulum-v1", "wrappers": wrappers})
    assert set(evaluations(training)["episode_length"]) == {6}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("toys:OldGym-v0", r"step must return \(observation, reward, terminated, truncated, info\)"),
        ("toys:OldReset-v0", r"old Gym's API.*def reset\(self, \*, seed=None, options=None\)"),
        ("toys:WrongShape-v0", r"does not fit the space Box"),
        ("toys:Noisey-v0", "Did you mean 'Noisy-v0'"),
        ("toys.py:Noisy-v0", "no folder or .py"),
        ("nowhere:Noisy-v0", "no module 'nowhere' in the current folder or on PYTHONPATH"),
        ("Warehouse-v0", "as my_module:Warehouse-v0"),
        ({"id": "CartPole-v1", "wrappers": "NormalizeObservation"}, "use the setting normalize_observations=true"),
        ({"id": "CartPole-v1", "wrappers": "NormalizeReward,FlattenObservation"}, "setting normalize_rewards=true"),
        ("CartPole-v9", "Did you mean 'CartPole-v1'"),
        ({"id": "CartPole-v1", "kwargs": {"size": 8}}, "unexpected keyword argument 'size'"),
        ({"id": "CartPole-v1", "wrappers": ["gymnasium.wrappers.FlatenObservation"]}, "mean 'FlattenObservation'"),
    ],
)
def test_an_environment_that_cannot_work_is_refused_with_the_cause(env, message):
    with pytest.raises(InputError, match=message):
        plan("ppo", env)
