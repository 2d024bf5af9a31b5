"""Grids and variants in a study."""

import json

import pytest

from harness import plan
from rlcompare import InputError


def entries(flags=None, label=None, **study):
    made = plan({"lib": "sb3", "algorithms": "ppo", "env": "CartPole-v1", **study}, None, flags, label=label)
    return {entry.label: entry.spec["settings"] for entry in made.entries}


def test_a_grid_runs_every_combination_under_a_name_that_tells_it():
    made = entries(grid={"gamma": [0.9, 0.99], "hidden_sizes": [[8], [8, 8]]})
    assert {label: (each["gamma"], each["hidden_sizes"]) for label, each in made.items()} == {
        "gamma=0.9, hidden_sizes=[8]": (0.9, [8]),
        "gamma=0.9, hidden_sizes=[8, 8]": (0.9, [8, 8]),
        "gamma=0.99, hidden_sizes=[8]": (0.99, [8]),
        "gamma=0.99, hidden_sizes=[8, 8]": (0.99, [8, 8]),
    }


def test_a_point_of_a_grid_shares_its_runs_with_the_same_values_given_plainly():
    schedule = {"start": 0.01, "end": 0}
    study = {"lib": "sb3", "algorithms": "ppo", "env": "CartPole-v1"}
    point = plan({**study, "grid": {"learning_rate": [0.1, schedule]}}).entries[1]
    assert point.label == "learning_rate={start: 0.01, end: 0}"
    assert point.entry_id == plan({**study, "settings": {"learning_rate": schedule}}).entries[0].entry_id


def test_variants_are_crossed_with_the_grid_and_a_later_value_takes_a_setting_off_it():
    variants = {"plain": None, "short": {"settings": {"gamma": 0.5}, "grid": {"epochs": [1, 2]}}}
    made = entries(grid={"gamma": [0.9, 0.99]}, variants=variants, label="june")
    assert {label: each["gamma"] for label, each in made.items()} == {
        "june, plain, gamma=0.9": 0.9,
        "june, plain, gamma=0.99": 0.99,
        "june, short, epochs=1": 0.5,
        "june, short, epochs=2": 0.5,
    }
    assert list(entries({"gamma": 0.7}, grid={"gamma": [0.9, 0.99], "epochs": [1, 2]})) == ["epochs=1", "epochs=2"]


def test_an_algorithm_or_its_file_has_a_grid_of_its_own(tmp_path):
    (tmp_path / "own.json").write_text(json.dumps({"algorithm": "a2c", "grid": {"vf_coef": [1, 2]}}))
    algorithms = ["dqn", {"algorithm": "ppo", "grid": {"epochs": [1, 2]}}, str(tmp_path / "own.json")]
    assert list(entries(algorithms=algorithms)) == [None, "epochs=1", "epochs=2", "vf_coef=1", "vf_coef=2"]


def test_points_that_come_to_the_same_values_are_reported():
    made = plan({"lib": "sb3", "algorithms": "ppo", "env": "CartPole-v1", "grid": {"batch_size": [256, 512]}})
    assert len(made.entries) == 1
    assert "(batch_size=512) comes to the same values as" in made.notices[0]


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"grid": {f"s{n}": list(range(100)) for n in range(30)}}, "more runs than the 200,000"),
        ({"grid": {"epochs": list(range(1, 202))}, "seeds": 1000}, "more runs than the 200,000"),
        ({"grid": {f"s{n}": [1] for n in range(33)}}, "the limit is 32"),
        ({"grid": {"gamma": 0.9}}, "grid.gamma must list its values"),
        ({"grid": {"gamma": []}}, "grid.gamma must list its values"),
        ({"grid": {"hidden_sizes": [64, 64]}}, "brackets of its own"),
        ({"grid": {"gama": [0.9]}}, "Did you mean 'gamma'"),
        ({"grid": {"gamma": [0.9, 9]}}, "gamma must be at most 1"),
        ({"grid": {"gamma": [0.9]}, "settings": {"gamma": 0.9}}, "both settings and grid"),
        ({"settings": {"gamma": [0.9, 0.99]}}, "under `grid`"),
        ({"variants": [{"settings": {"gamma": 0.9}}]}, "a label of its own"),
        ({"variants": {"short": {"gamma": 0.9}}}, "go under 'settings'"),
    ],
)
def test_a_bad_grid_is_refused(study, message):
    with pytest.raises(InputError, match=message):
        entries(**study)


def test_an_algorithm_runs_on_its_own_environments_unless_the_command_names_some():
    own = {"algorithm": "a2c", "envs": ["Pendulum-v1", "CartPole-v1"], "grid": {"vf_coef": [1, 2]}}
    study = {"lib": "sb3", "algorithms": ["ppo", own], "env": "CartPole-v1"}

    def pairs(*given):
        return [(entry.algorithm.name, entry.env.id, entry.env.max_episode_steps) for entry in plan(*given).entries]

    assert sorted(pairs(study, None, {"max_episode_steps": 50})) == [
        *[("a2c", "CartPole-v1", 50)] * 2,
        *[("a2c", "Pendulum-v1", 50)] * 2,
        ("ppo", "CartPole-v1", 50),
    ]
    assert {env for _, env, _ in pairs(study, "Acrobot-v1")} == {"Acrobot-v1"}
    with pytest.raises(InputError, match="No environment for ppo"):
        plan({**study, "env": None})
