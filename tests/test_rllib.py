"""RLlib. Whatever imports Ray runs in an empty network namespace, so that a fault here could reach no address."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import rlcompare
from harness import plan
from rlcompare import InputError
from rlcompare.registry import discover
from rlcompare.remote.cache import Cached
from rlcompare.remote.installing import install_homes

ALGORITHMS = [algorithm.name for algorithm in discover().declared("rllib").algorithms]


@pytest.fixture
def python():
    library = discover().find("rllib")
    install_homes([library])
    return Cached.of(library.home).python


@pytest.fixture
def offline(python, tmp_path):
    def run(*command):
        isolated = ["unshare", "--net", "--map-root-user", *map(str, command)]
        variables = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
        return subprocess.run(isolated, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


@pytest.fixture
def cli(offline):
    return lambda *arguments: offline(sys.executable, "-m", "rlcompare", *arguments, "--lib", "rllib", "--jobs", 1)


@pytest.mark.parametrize("algorithm", ["apex", "ddppo", "es"])
def test_algorithms_that_need_a_cluster_are_refused(algorithm):
    with pytest.raises(InputError, match="needs a Ray cluster"):
        plan(algorithm, "CartPole-v1", libraries="rllib")


@pytest.mark.parametrize(
    "name",
    [
        *("num_env_runners", "num_learners", "evaluation_num_env_runners", "input_", "output"),
        *("evaluation_config.input_", "offline_evaluation_interval", "replay_buffer_config.type"),
    ],
)
def test_native_values_that_need_a_cluster_or_could_name_an_address_are_refused(name):
    with pytest.raises(InputError, match="is not allowed"):
        plan("dqn", "CartPole-v1", {f"native.rllib.{name}": 2}, libraries="rllib")


@pytest.mark.parametrize(
    ("algorithm", "settings", "words"),
    [
        ("ppo", {}, "batch_size is approximated"),
        ("dqn", {"prioritized_replay": True}, "prioritized_replay is approximated"),
        ("dqn", {"prioritized_replay": True, "n_step": 3}, "replays no step that has fewer than n left"),
    ],
)
def test_what_it_does_in_its_own_way_is_a_caveat(algorithm, settings, words):
    (entry,) = plan(algorithm, "CartPole-v1", settings, libraries="rllib").entries
    assert any(words in caveat for caveat in entry.caveats)


@pytest.mark.parametrize(
    ("algorithms", "env", "mode"),
    [("ppo,dqn,appo,impala", "CartPole-v1", "matched,defaults"), ("ppo,sac,appo", "Pendulum-v1", "matched")],
)
def test_the_presets_and_its_defaults_are_supported(algorithms, env, mode):
    plan(algorithms, env, libraries="rllib", mode=mode).require_supported()


@pytest.mark.built
def test_starting_a_cluster_raises(python, offline):
    folders = [str(Path(rlcompare.__file__).parents[1])]
    guard = Path(__file__).parents[1] / "plugins" / "rlcompare_rllib" / "no_cluster.py"
    script = f"""
import runpy, sys
sys.path += {folders}
refuse = runpy.run_path({str(guard)!r})["_refuse"]
import ray
from ray._private import auto_init_hook, node, services, worker
assert not auto_init_hook.enable_auto_connect
assert ray.init is worker.init is worker.connect is node.Node.__init__ is services.start_ray_process is refuse
ray.init()
"""
    assert "RunError: RLlib tried to start or join a Ray cluster" in offline(python, "-c", script).stderr


@pytest.mark.built
def test_its_defaults_train_and_a_misspelt_native_value_is_refused(cli):
    flags = ["--settings", "defaults", "--steps", 1024, "--eval-every", 1024, "--set", "batch_size=32"]
    done = cli("run", "dqn", "CartPole-v1", *flags)
    assert done.returncode == 0, done.stderr
    done = cli("run", "ppo,impala,appo", "CartPole-v1", *flags[:-2], "--set", "rollout_steps=500")
    assert done.returncode == 0, done.stderr
    refused = cli("run", "ppo", "CartPole-v1", "--set", "native.rllib.kl_coef=1")
    assert (refused.returncode, "has no kl_coef" in refused.stderr) == (2, True)


@pytest.mark.built
@pytest.mark.parametrize(("limit", "fails"), [(2, True), (3, False)])
def test_prioritised_replay_fails_at_once_where_every_episode_is_shorter_than_n_step(cli, tmp_path, limit, fails):
    settings = {"prioritized_replay": True, "n_step": 3, "train_freq": 8, "gradient_steps": 1, "learning_starts": 16}
    study = {"envs": [{"id": "CartPole-v1", "max_episode_steps": limit}], "algorithms": ["dqn"], "settings": settings}
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    done = cli("run", "study.yaml", "--steps", 64)
    assert (done.returncode, "at least n_step (3) steps" in done.stderr) == (fails, fails), done.stderr


@pytest.mark.built
@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_passes_the_probe(cli, algorithm):
    done = cli("probe", algorithm)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.built
@pytest.mark.slow
def test_its_ppo_passes_400_on_cartpole(cli, tmp_path):
    done = cli("run", "ppo", "CartPole-v1")
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    assert rlcompare.compare(tmp_path / "results").entries["final_return"].item() > 400
