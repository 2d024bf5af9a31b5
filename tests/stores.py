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
    **columns,
):
    """Add a run whose evaluations, evenly spaced from step 0 to the budget, score as `curve` says."""
    steps = np.linspace(0, budget, len(curve)).astype(int)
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
        "run_id": digest(spec, version, seed),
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
        "explanation": json.dumps({"rows": rows, "differences": [], "exceptions": {}, "source": None}),
        "versions": json.dumps({library: version, "torch": "2.13.0"}),
        "host": json.dumps(HOST),
        **columns,
    }
    if status != "finished":
        steps, curve = steps[:1], curve[:1]
    slot = Slot.of(Path(store), row)
    folder = write.begin(slot, row)
    for table, repeats in (("evaluations", episodes), ("episodes", 1)):
        step = np.repeat(steps, repeats)
        table_columns = {
            "step": step,
            "episode": np.tile(np.arange(repeats), len(steps)) if table == "evaluations" else np.arange(len(step)),
            "episode_return": np.repeat(np.asarray(curve, dtype=float), repeats),
            "episode_length": np.full(len(step), 10),
            "terminated": np.full(len(step), True),
            "train_seconds": step / budget * seconds,
        }
        if table == "evaluations":
            table_columns["train_episodes"] = step // 10
        write.write_table(folder, table, row, table_columns)
    write.write_table(folder, "metrics", row, {"step": steps, "name": ["loss"] * len(steps), "value": 1 / (steps + 1)})
    if status == "finished":
        write.publish(slot)
    return row
