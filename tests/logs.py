"""Other tools' logs with made-up scores, in the shapes that their writers give them."""

import json

import numpy as np

from rlcompare.store.importing import import_results
from rlcompare.store.read import load

HEADER = "library,algorithm,env,seed,step,episode_return"


def put(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def csv_rows(library="sb3", seeds=(0, 1), steps=(0, 500, 1000), episodes=2, level=0.0):
    return [
        f"{library},ppo,CartPole-v1,{seed},{step},{level + step * 1.25 + seed + episode / 2 + 0.5}"
        for seed in seeds
        for step in steps
        for episode in range(episodes)
    ]


def monitor(path, lengths, start=0.0, env="CartPole-v1"):
    rows = (f"{length}.0,{length},{index + 1}.5" for index, length in enumerate(lengths))
    return put(path, "#" + json.dumps({"t_start": start, "env_id": env}), "r,l,t", *rows)


def ordered_yaml(path, values):
    """Write settings as PyYAML dumps an OrderedDict."""
    pairs = [f"{' ' if index else '-'} - - {key}\n    - {value}" for index, (key, value) in enumerate(values.items())]
    put(path, "!!python/object/apply:collections.OrderedDict", *pairs)


def zoo_run(root, algorithm, number, *, steps=(500, 1000), level=0.0, env="CartPole-v1", config=None, **arguments):
    folder = root / algorithm / f"{env}_{number}"
    defaults = {"algo": algorithm, "env": env, "seed": 100 + number, "n_timesteps": -1, "log_folder": folder}
    ordered_yaml(folder / env / "args.yml", {**defaults, "eval_freq": 500, "eval_episodes": 2, **arguments})
    ordered_yaml(folder / env / "config.yml", {"gamma": 0.99, "n_timesteps": 1000.0, **(config or {})})
    monitor(folder / "0.monitor.csv", [100] * (max(steps, default=0) // 100), env=env)
    if steps:
        returns = level + number + np.add.outer(np.array(steps) / 10, [0, 1])
        np.savez(folder / "evaluations.npz", timesteps=steps, results=returns, ep_lengths=returns.astype(int))
    return folder


def scores(folder, steps, level=0.0, /, **arguments):
    if arguments:
        put(folder / "args.txt", json.dumps({"outdir": str(folder), **arguments}))
    rows = (f"{step}\t{step // 50}\t{step / 97}\t{level + step / 10}\t1.0\t0\t2.0\t0.0\tnan" for step in steps)
    return put(folder / "scores.txt", "steps\tepisodes\telapsed\tmean\tmedian\tstdev\tmax\tmin\taverage_q", *rows)


def imported(files, store, notices=None, **flags):
    """Import, and return the store's run table."""
    import_results(files, store, notify=([] if notices is None else notices).append, **flags)
    return load(store, "run")
