"""Time `compare` and `report` on stores of 1,000 and 10,000 made-up runs, with their peak memory.

    python benchmarks/large_store.py [--runs 1000 10000] [--keep FOLDER]

A store has 10 environments and 5 entries. A run has the size of a real one: 21 evaluations of 10 episodes, 500
training episodes, and 5 library statistics at 100 points. Each command is a new process, so its imports are timed too.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from stores import add_run

ENVS = [f"Task{number}-v0" for number in range(10)]
ENTRIES = [("sb3", "ppo"), ("pfrl", "ppo"), ("tianshou", "ppo"), ("sb3", "dqn"), ("pfrl", "dqn")]


def build(store: Path, runs: int) -> None:
    random = np.random.default_rng(0)
    for env, (rank, (library, algorithm)) in product(ENVS, enumerate(ENTRIES)):
        for seed in range(runs // len(ENVS) // len(ENTRIES)):
            curve = 20 + np.linspace(0, 1, 21) ** 0.5 * random.normal(400 - 20 * rank, 40) + random.normal(0, 10, 21)
            sizes = {"budget": 100_000, "episodes": 10, "training_episodes": 500, "metric_points": 100}
            keys = {"library": library, "algorithm": algorithm, "env": env, "seed": seed}
            metrics = ("loss", "q", "entropy", "updates", "buffer_size")
            add_run(store, curve, **keys, **sizes, metrics=metrics, noise=20, seconds=random.normal(30 + rank, 1))


def measure(*arguments: str | Path) -> tuple[float, float, float]:
    """Return the wall seconds, CPU seconds and peak resident megabytes of one command."""
    began = time.perf_counter()
    process = subprocess.Popen([Path(sys.executable).with_name("rlcompare"), *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"rlcompare {arguments[0]} failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--commands", nargs="+", choices=["compare", "report"], default=["compare", "report"])
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument("--keep", type=Path, help="keep the stores in this folder, and use those that are there")
    options = parser.parse_args()
    print("| Runs | Command | Seconds | CPU seconds | Peak MB |\n|---:|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        for runs in options.runs:
            store = (options.keep or Path(scratch)) / f"runs-{runs}"
            if not store.exists():
                build(store.with_suffix(".partial"), runs)
                store.with_suffix(".partial").rename(store)
            for command in options.commands:
                output = ["-o", Path(scratch) / "report.html"] if command == "report" else []
                samples = [measure(command, store, *output) for _ in range(options.repeats)]
                wall, cpu, memory = map(statistics.median, zip(*samples, strict=True))
                print(f"| {runs:,} | `{command}` | {wall:.1f} | {cpu:.1f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
