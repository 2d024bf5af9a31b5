"""Planning and training inside the test's own process, where a test can look into the agent."""

import json
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import rlcompare
from rlcompare.errors import InputError, RunError
from rlcompare.plan import EnvFacts, make_plan
from rlcompare.probes.subject import BRIEF, Subject
from rlcompare.protocol.inspection import inspect_env
from rlcompare.registry import algorithms_of, discover
from rlcompare.spec.request import make_request

LIBRARIES = ["sb3", "pfrl", "tianshou"]
SMALL = {"hidden_sizes": [8], "learning_rate": 0.01}
_REPLAY = {**SMALL, "batch_size": 8, "learning_starts": 16, "train_freq": 8, "gradient_steps": 1}
#: Settings under which each algorithm makes a few updates in a hundred steps.
QUICK = {
    "ppo": {**SMALL, "n_envs": 1, "rollout_steps": 32, "batch_size": 16, "epochs": 2},
    "a2c": {**SMALL, "n_envs": 1, "rollout_steps": 16},
    "trpo": {**SMALL, "n_envs": 1, "rollout_steps": 32, "epochs": 2},
    "dqn": {**_REPLAY, "target_update_interval": 32},
    "sac": _REPLAY,
    "td3": _REPLAY,
    "ddpg": _REPLAY,
}


def quick(library, algorithm):
    """QUICK, or else those of the probe's brief settings that the algorithm has."""
    if algorithm in QUICK:
        return QUICK[algorithm]
    declared = algorithms_of(discover().find(library))[algorithm]
    settings = Subject(discover().find(library), declared, declared.actions[0], 0).brief()["settings"]
    return {name: settings[name] for name in BRIEF if name in settings} | {"n_envs": 1}


@cache
def _facts(spec):
    try:
        return EnvFacts.parse(inspect_env(json.loads(spec)))
    except RunError as error:
        raise InputError(str(error)) from None


def plan(algorithm, env=None, settings=None, has_gpu=False, **flags):
    request = make_request(algorithm, env, settings, **flags)
    return make_plan(request, discover(), lambda envs: [_facts(env.model_dump_json()) for env in envs], lambda: has_gpu)


def toy(name, algorithm="ppo", limit=None, **kwargs):
    """The spec of one of the toys, with the kind of action that the algorithm needs."""
    box = {"box": True} if algorithm in ("sac", "td3", "ddpg") else {}
    return {"id": f"toys:{name}-v0", "kwargs": {**box, **kwargs}, "max_episode_steps": limit}


def build(library, algorithm, env, *, steps=96, every=None, episodes=2, sample=False, seed=0, mode=None, **settings):
    from rlcompare.protocol.training import Training

    evaluation = {"every": every or steps, "episodes": episodes, "sample_actions": sample}
    settings = settings if mode else quick(library, algorithm) | settings
    made = plan(algorithm, env, settings, libraries=library, steps=steps, evaluation=evaluation, mode=mode)
    made.require_supported()
    return Training(json.loads(json.dumps(made.entries[0].run(seed).job)))


def train(*arguments, **options):
    training = build(*arguments, **options)
    training.run()
    return training


def evaluations(training):
    return pd.DataFrame(training.record.evaluations).drop(columns="train_seconds")


def episodes(training):
    return pd.DataFrame(training.meter.episodes()).drop(columns="train_seconds")


def weights(training):
    return {name: array.tobytes() for name, array in training.agent.save().items()}


def start(*arguments, cwd, path=(), **options):
    """Start the command line as a user would, with the toys on the path."""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (Path(__file__).parent, *path)))}
    command = [sys.executable, "-m", "rlcompare", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=cwd, env=env, text=True, **pipes, **options)


def cli(*arguments, **options):
    with start(*arguments, **options) as process:
        out, err = process.communicate(timeout=240)
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)


def study(folder, **more):
    content = {"lib": "sb3", "algorithm": "ppo", "steps": 96, "settings": QUICK["ppo"], **more}
    (folder / "study.json").write_text(json.dumps({"evaluation": {"episodes": 1, "every": 9600}, **content}))
    return "study.json"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def outcome(store):
    """All that a store's runs found, apart from their times: rows of each table, and the weights of each policy."""
    tables = [rlcompare.load(store, table) for table in ("evaluations", "episodes", "metrics")]
    rows = [table.drop(columns=["train_seconds", "label"], errors="ignore").to_csv() for table in tables]
    files = sorted(Path(store).glob("runs/*/[pb]*.npz"))
    return rows, [{name: array.tobytes() for name, array in np.load(file).items()} for file in files]


def install_plugin(folder, name, module, source=None):
    """Lay out a distribution with one entry point, as pip would. It is found once the folder is on the path."""
    info = folder / f"{name}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[rlcompare]\n{name} = {module}\n")
    if source is not None:
        (folder / f"{module}.py").write_text(source)
