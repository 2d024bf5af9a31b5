"""Time one study in rlcompare, in rl-zoo3 and in bare SB3, one after another.

The study is SB3's PPO on CartPole-v1 with the zoo's settings: 100,000 steps, 4 seeds, and 10 evaluation episodes every
5,000 steps. Each way is timed as whole commands, start-up included. Bare SB3 evaluates and stores nothing.
"""

import shlex
import statistics
import tempfile
from pathlib import Path

from peers import ZOO_PYTHON
from timing import PYTHON, RLCOMPARE, header, in_parallel, parser, row, scaled, timed

SEEDS = 4
ZOO = "-m rl_zoo3.train --algo ppo --env CartPole-v1 --eval-freq 5000 --eval-episodes 10 --seed SEED -f logsSEED"
BARE = """
import sys
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

PPO(
    "MlpPolicy", make_vec_env("CartPole-v1", 8), seed=int(sys.argv[1]), n_steps=32, batch_size=256, n_epochs=20,
    gamma=0.98, gae_lambda=0.8, learning_rate=lambda left: 1e-3 * left, clip_range=lambda left: 0.2 * left,
).learn(int(sys.argv[2]))
"""


def commands(zoo_python: Path, steps: int) -> dict[str, str]:
    theirs = shlex.quote(str(zoo_python.absolute()))
    zoo = f"{theirs} {ZOO} -n {steps}"
    return {
        "rlcompare": f"{RLCOMPARE} run --lib sb3 ppo CartPole-v1 --steps {steps} --seeds {SEEDS} "
        "--eval-every 5000 --eval-episodes 10",
        "Bare SB3, a seed on each core, with no evaluation": in_parallel(
            f"{PYTHON} -c {shlex.quote(BARE)} SEED {steps}", SEEDS
        ),
        "rl-zoo3 at its best": in_parallel(f"{zoo} --num-threads 1 --n-eval-envs 10", SEEDS),
        "rl-zoo3 as documented, seed after seed": f"seq 0 {SEEDS - 1} | xargs -I SEED {zoo}",
    }


def seconds(command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return timed(command, folder).seconds


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--zoo-python", type=Path, default=ZOO_PYTHON)
    options.add_argument("--repeats", type=int, default=1, help="the median is shown")
    given = options.parse_args()
    ways = commands(given.zoo_python, scaled(100_000, given.scale, 5000))
    rounds = [{name: seconds(command) for name, command in ways.items()} for _ in range(given.repeats)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in ways}
    header("Way", "Seconds", "Times rlcompare's")
    for name, median in medians.items():
        row(name, median, median / medians["rlcompare"])


if __name__ == "__main__":
    main()
