"""Golden traces: what a very short run of each algorithm comes to, kept beside the id that stands for it.

A stored run is reused whenever its id matches, so results must never change under one id. `make traces` runs this
file to record them again, and refuses a trace that has.
"""

import json
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import gymnasium
import numpy as np

from harness import LIBRARIES, episodes, evaluations, plan
from rlcompare.protocol.training import NO_UPDATE, Training
from rlcompare.registry import algorithms_of, discover
from rlcompare.spec.settings import settings_of

FOLDER = Path(__file__).parent / "fixtures" / "traces"
#: Processors round differently. Both the relative and the absolute tolerance; docs/architecture.md has the margins.
TOLERANCE = 1e-4

_ENVS = {"Discrete": "CartPole-v1", "Box": "Pendulum-v1"}
_EPISODE_LIMIT = 14  # CartPole's episodes then end in both ways.
#: An algorithm gets those that it can follow. No other test shares them, since each is part of the ids.
_SETTINGS = {
    **{"n_envs": 2, "hidden_sizes": [8, 8], "batch_size": 8, "gamma": 0.9},
    "learning_rate": {"start": 0.01, "end": 0.005},
    # Under the usual 1e-8, Adam blows a gradient that is nothing but rounding up to a whole step.
    "optimizer_eps": 1e-3,
    **{"rollout_steps": 16, "epochs": 2, "batch_episodes": 2, "directions": 2, "cg_steps": 3},
    **{"buffer_size": 48, "learning_starts": 24, "train_freq": 8, "gradient_steps": 2},
    **{"target_update_interval": 16, "tau": 0.5, "sequence_length": 3, "replay_starts": 24, "replay_ratio": 1},
    **dict.fromkeys(("lstm_size", "quantiles", "target_quantiles", "acting_quantiles", "cosines", "atoms"), 4),
}
#: What an algorithm needs beside them. A lone asynchronous worker races no other, and so repeats.
_OWN = {
    **{name: {"n_envs": 1} for name in ("a3c", "acer", "reinforce", "ars", "cql", "discrete-cql", "bc")},
    "crossq": {"critic_width": 1},
}


@dataclass(frozen=True)
class Case:
    library: str
    algorithm: str
    env: str
    #: What sets it apart from the plain case of that algorithm and environment.
    variant: str = ""
    settings: dict = field(default_factory=dict)
    evaluation: dict = field(default_factory=dict)

    @property
    def name(self):
        return " ".join(filter(None, (self.algorithm, self.env, self.variant)))

    def __str__(self):
        return f"{self.library} {self.name}"


@dataclass(frozen=True)
class Trace:
    run_id: str
    #: The columns of the run's tables without their times, and two numbers for each network.
    results: dict[str, list[float]]

    def differences(self, other):
        """Return the names of the results that differ by more than rounding."""
        names = sorted({*self.results, *other.results})
        return [name for name in names if not _agree(self.results.get(name), other.results.get(name))]


def cases() -> Iterator[Case]:
    """Each algorithm with each of the two main kinds of action, and then the options that the core applies."""
    for library in LIBRARIES:
        for algorithm in discover().find(library).algorithms:
            if "masks" in algorithm.needs:
                yield Case(library, algorithm.name, "Taxi-v4")
            else:
                yield from (Case(library, algorithm.name, _ENVS[kind]) for kind in _ENVS if kind in algorithm.actions)
    normalized = {"normalize_observations": True, "normalize_rewards": True, "reward_scale": 0.5, "reward_clip": 1.5}
    yield Case("sb3", "ppo", "Pendulum-v1", "normalized", normalized, {"sample_actions": True})
    yield Case("sb3", "dqn", "CartPole-v1", "terminal", {"time_limit": "terminal"}, {"epsilon": 0.3})


def trace(case):
    declared = settings_of(algorithms_of(discover().find(case.library))[case.algorithm])
    wanted = _SETTINGS | _OWN.get(case.algorithm, {}) | case.settings
    settings = {name: value for name, value in wanted.items() if name in declared}
    is_offline = "dataset" in declared
    steps = 8 if is_offline else 128 if case.algorithm == "ars" else 64
    with tempfile.TemporaryDirectory() as folder, patch.object(metadata, "version", _release):
        if is_offline:
            settings["dataset"] = _dataset_folder(Path(folder))
        env = {"id": case.env, "max_episode_steps": _EPISODE_LIMIT}
        evaluation = {"every": steps // 2, "episodes": 2, **case.evaluation}
        planned = partial(plan, case.algorithm, env, libraries=case.library, steps=steps, evaluation=evaluation)
        made = planned(settings)
        if refused := {row.setting for row in made.entries[0].translation.unsupported}:
            made = planned({name: value for name, value in settings.items() if name not in refused})
        made.require_supported()
        run = made.entries[0].run(1)
        run_id, job = run.run_id, json.loads(json.dumps({**run.job, "inputs": {}}))
    training = Training(job, episodes=_random_episodes(case.env) if is_offline else None)
    training.run()
    assert NO_UPDATE not in training.record.caveats
    return Trace(run_id, dict(_results(training)))


def recorded(library, folder=FOLDER):
    path = folder / f"{library}.json"
    return {name: Trace(**each) for name, each in (json.loads(path.read_text()) if path.exists() else {}).items()}


def unannounced(case, old, new):
    """Say what is wrong if results have changed under one id."""
    if old and old.run_id == new.run_id and (names := old.differences(new)):
        return (
            f"{case} has other results under the same id, so stored runs would be reused for it: {', '.join(names)}. "
            "Undo the change, or raise the library's revision or PROTOCOL_REVISION and run `make traces`."
        )
    return None


def record(chosen, folder=FOLDER):
    """Write the traces of some cases, or exit with nothing written. One whose id is unchanged stays as it is."""
    traces, problems = {case.library: {} for case in chosen}, []
    for case in chosen:
        old, new = recorded(case.library, folder).get(case.name), trace(case)
        problems += filter(None, [unannounced(case, old, new)])
        if old and old.run_id == new.run_id:
            new = old
        else:
            print(f"{case}: {'a new case' if not old else 'a new id, ' + _change(old, new)}")
        traces[case.library][case.name] = asdict(new)
    if problems:
        sys.exit("\n".join([*problems, "Nothing was recorded."]))
    for library, content in traces.items():
        (folder / f"{library}.json").write_text(_with_a_line_a_result(content))


def _change(old, new):
    return "and new results" if old.differences(new) else "for the same results"


def _with_a_line_a_result(content):
    return re.sub(r"\[[^]]*\]", lambda row: json.dumps(json.loads(row[0])), json.dumps(content, indent=1)) + "\n"


def _agree(first, second):
    if first is None or second is None or len(first) != len(second):
        return False
    return np.allclose(first, second, rtol=TOLERANCE, atol=TOLERANCE)


def _release(distribution):
    """An id tells torch's builds apart, such as 2.13.0+cpu, and a trace holds for all of them."""
    return metadata.distribution(distribution).version.partition("+")[0]


def _results(training):
    tables = {"evaluations": evaluations(training), "episodes": episodes(training)}
    columns = {f"{table}/{name}": column.dropna() for table, rows in tables.items() for name, column in rows.items()}
    for name, value in zip(training.record.metrics["name"], training.record.metrics["value"], strict=True):
        columns.setdefault(f"metrics/{name}", []).append(value)
    networks = {}
    for name, array in sorted(training.save_policy().items()):
        networks.setdefault(name.replace("/", ".").partition(".")[0], []).extend(array.ravel().tolist())
    for name, values in networks.items():  # The length, and a projection that a change in any weight moves.
        columns[f"weights/{name}"] = [np.linalg.norm(values), np.dot(values, np.cos(np.arange(len(values))))]
    return ((name, [float(f"{value:.7g}") for value in column]) for name, column in columns.items() if len(column))


def _dataset_folder(folder):
    """Return a folder that keys the run in place of a dataset, whose bytes would depend on the version of HDF5."""
    (folder / "data").mkdir()
    (folder / "data" / "metadata.json").write_text("{}")
    return str(folder)


def _random_episodes(name):
    env = gymnasium.make(name, max_episode_steps=_EPISODE_LIMIT)
    env.action_space.seed(0)
    for seed in range(4):
        seen, rows, ended = [env.reset(seed=seed)[0]], [], False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(action := env.action_space.sample())
            seen.append(observation)
            rows.append((action, reward, terminated))
            ended = terminated or truncated
        actions, rewards, terminations = zip(*rows, strict=True)
        yield SimpleNamespace(observations=seen, actions=actions, rewards=rewards, terminations=terminations)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    record(list(cases()))
