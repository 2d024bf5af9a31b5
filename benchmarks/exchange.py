"""Time `rlcompare import` and `rlcompare export` on a usual study and on one ten times its size.

python benchmarks/exchange.py [RUNS ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

POINTS, EVAL_EPISODES, TRAIN_EPISODES, EPISODE_LENGTH = 20, 10, 2000, 50
BUDGET = TRAIN_EPISODES * EPISODE_LENGTH
STEPS = np.arange(1, POINTS + 1) * BUDGET // POINTS


def write_inputs(root: Path, runs: int) -> None:
    """Write the same number of runs in each format that can be imported."""
    random = np.random.default_rng(0)
    with (root / "table.csv").open("w") as table:
        table.write("library,algorithm,env,seed,step,episode_return\n")
        for run in range(runs):
            algorithm, env, seed = f"algo{run % 2}", f"Env{run // 2 % 5}-v0", run // 10
            returns = random.normal(100, 20, (POINTS, EVAL_EPISODES))
            for step, value in zip(STEPS.repeat(EVAL_EPISODES), returns.ravel(), strict=True):
                table.write(f"sb3,{algorithm},{env},{seed},{step},{value}\n")

            zoo, pfrl, rllib = (root / kind / str(run) for kind in ("zoo", "pfrl", "rllib"))
            for folder in (zoo / env, pfrl, rllib):
                folder.mkdir(parents=True)
            (zoo / env / "args.yml").write_text(f"algo: {algorithm}\nenv: {env}\nseed: {seed}\n")
            (zoo / env / "config.yml").write_text(f"n_timesteps: {BUDGET}\ngamma: 0.99\n")
            np.savez(zoo / "evaluations.npz", timesteps=STEPS, results=returns)
            episodes = {"r": random.normal(100, 20, TRAIN_EPISODES), "l": EPISODE_LENGTH, "t": range(TRAIN_EPISODES)}
            (zoo / "0.monitor.csv").write_text('#{"t_start": 0}\n' + pd.DataFrame(episodes).to_csv(index=False))

            (pfrl / "args.txt").write_text(json.dumps({"algorithm": algorithm, "env": env, "seed": seed}))
            pd.DataFrame({"steps": STEPS, "mean": returns.mean(1)}).to_csv(pfrl / "scores.txt", sep="\t", index=False)

            (rllib / "params.json").write_text(json.dumps({"env": env, "seed": seed, "lr": run % 2}))
            progress = {"timesteps_total": STEPS, "episode_reward_mean": returns.mean(1)}
            progress |= {f"timers/{number}": returns[:, 0] for number in range(100)}
            pd.DataFrame(progress).to_csv(rllib / "progress.csv", index=False)
    german = (root / "table.csv").read_text().replace(",", ";").replace(".", ",")
    (root / "commas.csv").write_text(german)


def measure(root: Path, runs: int, command: str) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "rlcompare", *command.split()],
        cwd=root,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`rlcompare {command}` failed.")
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"| {runs} | `{command}` | {seconds:.1f} | {cpu_seconds:.1f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


COMMANDS = (
    "import table.csv -o from-csv",
    "import table.csv -o from-csv --dry-run",
    "import commas.csv -o from-commas",
    "import zoo -o store",
    "import pfrl -o from-pfrl",
    "import rllib --algorithm ppo -o from-rllib",
    "export store -o out.csv",
    "export store -o episodes.csv --table episodes",
    "export store -o out.sqlite",
    "export store -o scores --format scores",
    "export store -o events --format tensorboard",
)

if __name__ == "__main__":
    print("| Runs | Command | Seconds | CPU seconds | Peak MB |\n|--:|---|--:|--:|--:|")
    for size in map(int, sys.argv[1:] or (100, 1000)):
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(Path(scratch), size)
            for each in COMMANDS:
                measure(Path(scratch), size, each)
