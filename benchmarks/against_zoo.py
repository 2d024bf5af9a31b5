"""Time one study in rlcompare, in rl-zoo3 and in bare SB3, one after another.

The study is SB3's PPO on CartPole-v1 with the zoo's settings: 100,000 steps, 4 seeds, and 10 evaluation episodes every
5,000 steps. Each way is timed as whole commands, start-up included. Bare SB3 evaluates and stores nothing.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SEEDS = 4
ONE_THREAD = "OMP_NUM_THREADS=1 MKL_NUM_THREADS=1"
ZOO = "-m rl_zoo3.train --algo ppo --env CartPole-v1 -n 100000 --eval-freq 5000 --eval-episodes 10 --seed {} -f logs{}"
BARE = """
import sys
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

PPO(
    "MlpPolicy", make_vec_env("CartPole-v1", 8), seed=int(sys.argv[1]), n_steps=32, batch_size=256, n_epochs=20,
    gamma=0.98, gae_lambda=0.8, learning_rate=lambda left: 1e-3 * left, clip_range=lambda left: 0.2 * left,
).learn(100_000)
"""


def commands(zoo_python: str) -> dict[str, str]:
    ours, theirs = shlex.quote(sys.executable), shlex.quote(zoo_python)

    def each_seed(at_once: int) -> str:
        return f"seq 0 {SEEDS - 1} | xargs -P {at_once} -I{{}} env"

    parallel = f"{each_seed(len(os.sched_getaffinity(0)))} {ONE_THREAD} {theirs}"
    return {
        "rlcompare": f"{ours} -m rlcompare run --lib sb3 ppo CartPole-v1 --steps 100000 --seeds {SEEDS} "
        "--eval-every 5000 --eval-episodes 10",
        "bare SB3, in parallel": f"{parallel} -c {shlex.quote(BARE)} {{}}",
        "zoo at its best": f"{parallel} {ZOO} --num-threads 1 --n-eval-envs 10",
        "zoo as documented": f"{each_seed(1)} {theirs} {ZOO}",
    }


def seconds(command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        result = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{command}\nfailed:\n{result.stderr}")
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zoo-python", required=True, help="the interpreter of an environment with rl-zoo3")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    ways = commands(str(Path(arguments.zoo_python).absolute()))
    rounds = [{name: seconds(command) for name, command in ways.items()} for _ in range(arguments.repeats)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in ways}
    for name, median in medians.items():
        every = ", ".join(f"{times[name]:.1f}" for times in rounds)
        print(f"{name:24}{median:7.1f} s{median / medians['rlcompare']:7.2f} times rlcompare's   ({every})")


if __name__ == "__main__":
    main()
