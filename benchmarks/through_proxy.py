"""Time the same study with SB3 in the worker and in a child process, and check that the rows are equal.

Let nothing else run meanwhile. The two take turns, so that a change in load falls on both.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import pandas as pd

import rlcompare

CASES = {
    "ppo, 8 environments": ("ppo", "CartPole-v1", 100_000, {}),
    "ppo, 1 environment": ("ppo", "CartPole-v1", 40_000, {"n_envs": 1, "rollout_steps": 2048, "batch_size": 64}),
    "dqn": ("dqn", "CartPole-v1", 20_000, {}),
    "sac": ("sac", "Pendulum-v1", 4_000, {}),
}
ROUTES = {"in-process": "sb3", "proxy": f"sb3@{sys.executable}"}


def timed(case: tuple, library: str, scale: float, runs_at_once: int, store: Path) -> tuple[float, float, pd.DataFrame]:
    algorithm, env, steps, settings = case
    started = perf_counter()
    asked = {"lib": library, "steps": steps * scale, "settings": settings, "seeds": runs_at_once}
    runs = rlcompare.run(algorithm, env, **asked, jobs=runs_at_once, output=store, progress=False)
    seconds = perf_counter() - started
    file = Path(runs["path"].iloc[0]) / "evaluations.parquet"
    return seconds, runs["train_seconds"].mean(), pd.read_parquet(file).drop(columns=["run_id", "train_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on every budget")
    parser.add_argument("--runs", type=int, default=1, help="how many seeds train at once")
    parser.add_argument("--case", choices=CASES, action="append")
    options = parser.parse_args()
    print(f"{'case':22}{'in-process s':>14}{'proxy s':>10}{'ratio':>8}{'ratio of train_seconds':>25}")
    for name in options.case or CASES:
        results = {route: [] for route in ROUTES}
        for _ in range(options.repeats):
            for route, library in ROUTES.items():
                with tempfile.TemporaryDirectory() as store:
                    results[route].append(timed(CASES[name], library, options.scale, options.runs, Path(store)))
            pd.testing.assert_frame_equal(*(made[-1][2] for made in results.values()))
        (here, there), training = ([median(each[i] for each in made) for made in results.values()] for i in (0, 1))
        print(f"{name:22}{here:14.1f}{there:10.1f}{there / here:8.2f}{training[1] / training[0]:25.2f}", flush=True)


if __name__ == "__main__":
    main()
