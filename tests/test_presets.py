"""The shipped presets: where each applies, and that every library can run it."""

import pytest

from harness import LIBRARIES, plan
from rlcompare.plan.layers import _read_recipe
from rlcompare.registry import algorithms_of, discover
from rlcompare.spec.preset_files import all_presets

PRESETS = {name: _read_recipe(path) for name, path in all_presets([]).items()}
HAVE = {name: algorithms_of(discover().libraries[name]) for name in LIBRARIES}
#: For each family, an environment with Box actions and one with Discrete actions, where it has them.
FAMILIES = {
    "Atari": {"Discrete": "PongNoFrameskip-v4"},
    "MuJoCo": {"Box": "Hopper-v5"},
    "PyBullet": {"Box": "InvertedPendulumBulletEnv-v0"},
    "Box2D": {"Box": "LunarLanderContinuous-v3", "Discrete": "LunarLander-v3"},
    "Robotics": {"Box": "FetchReach-v4"},
}


def settings(algorithm, env, **flags):
    return plan(algorithm, env, **{"libraries": "sb3", **flags}).entries[0].spec["settings"]


@pytest.mark.parametrize("name", [name for name, preset in PRESETS.items() if preset.default_for])
def test_a_default_preset_applies_and_runs_in_every_library_that_has_its_algorithm(name):
    preset = PRESETS[name]
    libraries = [library for library in LIBRARIES if preset.algorithm in HAVE[library]]
    actions = HAVE[libraries[0]][preset.algorithm].actions
    for key in preset.default_for:
        env = next(env for kind, env in FAMILIES.get(key, {actions[0]: key}).items() if kind in actions)
        together = plan(preset.algorithm, env, libraries=libraries)
        together.require_supported()
        (alone,) = plan(name, env, libraries=libraries[0]).entries
        assert (len(together.entries), together.entries[0].entry_id) == (len(libraries), alone.entry_id)
        assert {entry.task_id for entry in together.entries} == {alone.task_id}
        assert alone.spec["steps"] == preset.steps
        assert set(preset.settings) <= set(alone.spec["settings"]), "every value has an effect"
    assert not preset.native, "a preset must not favour one library"


@pytest.mark.parametrize(
    "name", [name for name in PRESETS if name.endswith(("cartpole", "acrobot", "-pendulum", "mountaincar"))]
)
def test_a_small_tasks_preset_ranks_with_each_librarys_defaults(name):
    together = plan(PRESETS[name].algorithm, PRESETS[name].default_for, mode="matched,defaults")
    assert len({entry.task_id for entry in together.entries}) == 1


@pytest.mark.parametrize("name", ["sac-her", "td3-her", "ddpg-her"])
def test_the_presets_with_hindsight_run_where_a_library_has_it(name):
    made = plan(name, "FetchReach-v4", libraries="sb3,tianshou")
    made.require_supported()
    assert [entry.spec["settings"]["hindsight"] for entry in made.entries] == ["future"] * 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "algorithm: ppo  # tuned\n{rest}"),
        ("a.yaml", "---\n'algorithm' :   \"ppo\" \r\n{rest}"),
        ("a.yaml", "\ufeff# algorithm: dqn\nalgorithm:\n  PPO\n{rest}"),
        ("a.yaml", "{rest}\nalgorithm: ppo # last"),
        ("a.yaml", "label: &name ppo\nalgorithm: *name\n{rest}"),
        ("a.yml", "<<: {{algorithm: ppo}}\n{rest}"),
        ("a.json", '{{"algorithm":"ppo",\n\t"default_for": "CartPole-v1", "steps": 4096}}'),
    ],
)
def test_a_preset_applies_however_its_algorithm_is_written(monkeypatch, tmp_path, name, text):
    (tmp_path / name).write_text(text.format(rest="default_for: CartPole-v1\nsteps: 4096"), encoding="utf-8")
    for module in ("spec.preset_files", "plan.layers"):
        monkeypatch.setattr(f"rlcompare.{module}.SHIPPED", tmp_path)
    made = plan("ppo,dqn", "CartPole-v1", libraries="sb3")
    assert {entry.algorithm.name: entry.spec["steps"] for entry in made.entries} == {"ppo": 4096, "dqn": 100_000}


def test_planning_reads_only_its_own_algorithms_presets_to_the_end(monkeypatch):
    read = []
    monkeypatch.setattr("rlcompare.plan.layers._read_recipe", lambda path: read.append(path.stem) or PRESETS[path.stem])
    plan("dqn", "CartPole-v1,Acrobot-v1", libraries="sb3")
    assert sorted(read) == sorted(name for name, preset in PRESETS.items() if preset.algorithm == "dqn")


def test_an_id_comes_before_its_family():
    assert settings("ppo", "Hopper-v5")["gamma"] == 0.995
    assert settings("ppo", "InvertedPendulum-v5")["gamma"] == 0.99


def test_a_preset_applies_when_the_environment_is_named_with_its_module():
    assert settings("ppo", "gymnasium:CartPole-v1") == settings("ppo", "CartPole-v1")


def test_ataris_presets_leave_its_ram_alone():
    assert settings("ppo", {"id": "PongNoFrameskip-v4", "kwargs": {"obs_type": "ram"}})["hidden_sizes"] == [64, 64]


def test_dqn2015_has_the_evaluation_of_the_paper():
    made = plan("dqn2015", "PongNoFrameskip-v4", libraries=LIBRARIES)
    made.require_supported()
    expected = {"every": 250_000, "steps": 125_000, "epsilon": 0.05, "sample_actions": False}
    assert [entry.spec["evaluation"] for entry in made.entries] == [expected] * 3


def test_rainbow_follows_its_paper_on_atari_alone():
    on_atari, on_cartpole = (
        settings("rainbow", env, libraries="pfrl") for env in ("PongNoFrameskip-v4", "CartPole-v1")
    )
    assert (on_atari["learning_rate"], on_atari["value_max"], on_atari["reward_clip"]) == (6.25e-5, 10, 1)
    assert (on_cartpole["value_max"], on_cartpole["reward_clip"]) == (100, None)
