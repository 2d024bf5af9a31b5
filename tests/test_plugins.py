"""Finding third-party plugins, sound or not."""

import json
import sys

import pytest

import rlcompare
from harness import LIBRARIES, cli, install_plugin, plan
from rlcompare import InputError
from rlcompare.registry import discover

TEMPLATE = """
from pathlib import Path
import rlcompare as rc

@rc.hookimpl
def rlcompare_libraries():
    return [{}]
"""
RANDOM_SEARCH = """
from contextlib import contextmanager
import numpy as np

class Climber(rc.Agent):
    def __init__(self, setup):
        self.env, self.spread = setup.envs.single(), setup.native["sigma"]
        self.weights = np.zeros(setup.envs.observation_space.shape)

    def learn(self):
        best = -np.inf
        while True:
            trial, total, ended = self.weights + np.random.normal(0, self.spread, self.weights.shape), 0, False
            observation, _ = self.env.reset(seed=1)
            while not ended:
                observation, reward, *flags, _ = self.env.step(int(observation @ trial > 0))
                total, ended = total + reward, any(flags)
            if total >= best:
                best, self.weights = total, trial

    @contextmanager
    def policy(self, sample):
        yield lambda observations: (observations @ self.weights > 0).astype(int)

    def save(self):
        return {"weights": self.weights}

    def load(self, weights):
        self.weights = weights["weights"]
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    def install(source):
        install_plugin(tmp_path, "other", "other_plugin", source)
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    sys.modules.pop("other_plugin", None)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_there", "No module named 'not_there'"),
        ("raise SystemExit('no licence')", "no licence"),
        ("", "declares no library"),
        (TEMPLATE.format("1 / 0"), "ZeroDivisionError"),
        (TEMPLATE.format("'other'"), "must return a list of Library"),
        (TEMPLATE.format("rc.Library('SB3', ('numpy',), ())"), "name 'SB3' is taken"),
        (
            TEMPLATE.format("rc.Library('x', ('numpy',), (rc.Algorithm('ppo', 'm:f', ('Box',), {'gama': 'g'}),))"),
            "maps 'gama', which is no setting. Did you mean 'gamma'",
        ),
    ],
)
def test_a_broken_plugin_is_reported_by_name_and_the_others_work(plugin, source, cause):
    plugin(source)
    registry = discover()
    assert cause in registry.problems["other"]
    assert registry.libraries["sb3"].distributions[0] == "stable-baselines3"
    made = plan("ppo", "CartPole-v1", libraries=LIBRARIES)
    assert (len(made.entries), made.notices) == (3, (registry.problems["other"],))
    with pytest.raises(InputError, match="The plugin 'other' from other was left out"):
        plan("ppo", "CartPole-v1", libraries="other")


def test_a_library_that_is_not_installed_names_the_command(plugin, tmp_path):
    plugin(TEMPLATE.format("rc.Library('absent', ('absent-rl',), (rc.Algorithm('ppo', 'm:f', ('Discrete',), {}),))"))
    with pytest.raises(InputError, match=r"absent is not installed. Run: pip install absent-rl"):
        plan("ppo", "CartPole-v1", libraries="absent")
    assert "absent" not in {entry.library.name for entry in plan("ppo", "CartPole-v1").entries}
    assert "To add absent: pip install absent-rl" in cli("list", cwd=tmp_path, path=[tmp_path]).stdout


def test_a_shared_setting_that_a_plugin_does_not_map_is_refused(plugin):
    plugin(TEMPLATE.format("rc.Library('lazy', ('numpy',), (rc.Algorithm('ppo', 'm:f', ('Discrete',), {}),))"))
    with pytest.raises(InputError, match=r"lazy ppo cannot run with gamma=0.98: the library has no such option"):
        plan("ppo", "CartPole-v1", libraries="lazy").require_supported()


def test_a_plugin_brings_an_algorithm_a_setting_and_a_preset_of_its_own(plugin, tmp_path):
    (tmp_path / "presets").mkdir()
    preset = {"algorithm": "climb", "default_for": "CartPole-v1", "steps": 3000, "settings": {"spread": 0.5}}
    (tmp_path / "presets" / "climb-cartpole.json").write_text(json.dumps(preset))
    algorithm = (
        "rc.Algorithm('climb', 'other_plugin:Climber', ('Discrete',), {'spread': 'sigma'},"
        " settings={'spread': rc.Setting(0.1, 'Of each trial.', above=0)})"
    )
    presets = "Path(__file__).parent / 'presets'"
    plugin(TEMPLATE.format(f"rc.Library('plain', ('numpy',), ({algorithm},), presets={presets})") + RANDOM_SEARCH)
    assert "climb-cartpole" in rlcompare.presets()["preset"].tolist()
    assert "climb" in rlcompare.libraries()["algorithm"].tolist()
    with pytest.raises(InputError, match="spread must be above 0"):
        plan("climb", "CartPole-v1", {"spread": 0})

    (run,) = rlcompare.run("climb", "CartPole-v1", eval_episodes=2, output=tmp_path / "results").itertuples()
    assert (run.status, run.steps, json.loads(run.native)) == ("finished", 3000, {"sigma": 0.5})
    assert rlcompare.load(tmp_path / "results", "episodes")["episode_length"].sum() > 2500
