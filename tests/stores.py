"""Stores with made-up scores, written through the real writer, for testing what reads them."""

import hashlib
import json
from pathlib import Path

import numpy as np

from rlcompare.store import write
from rlcompare.store.layout import Slot

HOST = {"name": "test", "cpu": "test", "cores": 2, "system": "Linux"}


def digest(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def add_run(
    store,
    curve,
    *,
    library="sb3",
    algorithm="ppo",
    env="CartPole-v1",
    seed=0,
    budget=1000,
    episodes=3,
    limit=500,
    settings=None,
    mode="matched",
    version="1.0",
    seconds=10.0,
    status="finished",
    first_step=0,
    noise=0.0,
    training_episodes=None,
    metrics=("loss",),
    metric_points=None,
    **columns,
):
    """Add a run whose evaluations, evenly spaced from `first_step` to the budget, score as `curve` says.

    Episodes scatter around the curve by `noise`. Training episodes and statistics lie at the evaluation points, unless
    their number is given.
    """
    steps = np.linspace(first_step, budget, len(curve)).astype(int)
    spec = {
        "libraries": [library],
        "algorithms": [algorithm],
        "envs": [{"id": env, "kwargs": {}, "wrappers": [], "max_episode_steps": limit}],
        "steps": budget,
        "evaluation": {"every": budget // max(len(curve) - 1, 1), "episodes": episodes, "sample_actions": False},
        "mode": mode,
        "settings": {"gamma": 0.99, "learning_rate": 0.0003, **(settings or {})},
        "native": {},
        "device": "cpu",
    }
    rows = [
        {"setting": name, "value": value, "native": {name: value}, "status": "matched", "reason": ""}
        for name, value in spec["settings"].items()
    ]
    row = {
        "run_id": digest(columns.get("entry_id", digest(spec, version)), seed),
        "library": library,
        "algorithm": algorithm,
        "env": env,
        "seed": seed,
        "entry_id": digest(spec, version),
        "task_id": digest(spec["envs"], budget, spec["evaluation"]),
        "library_version": version,
        "mode": mode,
        "protocol": "rlcompare",
        "status": status,
        "error": "RuntimeError: the simulator broke" if status == "failed" else None,
        "budget": budget,
        "steps": budget if status == "finished" else 0,
        "train_seconds": seconds,
        "cpu_seconds": seconds,
        "device": "cpu",
        "jobs": 2,
        "caveats": [],
        "spec": json.dumps({**spec, "seed": seed}),
        "native": json.dumps(spec["settings"]),
        "explanation": json.dumps({"rows": rows, "driver": None, "differences": [], "exceptions": {}, "source": None}),
        "versions": json.dumps({library: version, "torch": "2.13.0"}),
        "host": json.dumps(HOST),
        **columns,
    }
    if status != "finished":
        steps, curve = steps[:1], curve[:1]
    slot = Slot.of(Path(store), row)
    folder = write.begin(slot, row)
    random = np.random.default_rng(int(digest(columns.get("run_id", digest(spec, version, seed))), 16))

    def spaced(count):
        return steps if count is None else np.linspace(0, steps[-1], count + 1)[1:].astype(int)

    for table, step in (("evaluations", np.repeat(steps, episodes)), ("episodes", spaced(training_episodes))):
        table_columns = {
            "step": step,
            "episode": np.arange(len(step)) % (episodes if table == "evaluations" else len(step)),
            "episode_return": np.interp(step, steps, curve) + random.normal(0, noise, len(step)),
            "episode_length": np.full(len(step), 10),
            "terminated": np.full(len(step), True),
            "train_seconds": step / budget * seconds,
        }
        if table == "evaluations":
            table_columns["train_episodes"] = step // 10
        write.write_table(folder, table, row, table_columns)
    step = np.repeat(spaced(metric_points), len(metrics))
    names = list(metrics) * len(spaced(metric_points))
    write.write_table(folder, "metrics", row, {"step": step, "name": names, "value": 1 / (step + 1)})
    if status == "finished":
        np.savez(folder / "policy.npz")
        write.publish(slot)
    return row


def add_entry(store, finals, *, start=20.0, first_seed=0, **options):
    """Add a run for each final score, rising to it in a straight line. None stands for a seed that failed."""
    rows = []
    for seed, final in enumerate(finals, first_seed):
        curve = np.linspace(start, start if final is None else final, 3)
        rows.append(
            add_run(store, curve, seed=seed, **{"status": "failed" if final is None else "finished", **options})
        )
    return rows
