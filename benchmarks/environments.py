"""Time the stepping of environments with no agent: what the protocol costs, and what `subprocess_envs` gains."""

import sys
import time

import gymnasium
import numpy as np
from timing import HERE, header, parser, row, scaled

sys.path.insert(0, str(HERE.parent / "tests"))
from harness import build
from rlcompare.protocol.stepping import close
from rlcompare.protocol.watchdog import WATCHDOG

ROUNDS = 5


def plain(env_id: str, count: int, steps: int) -> float:
    """Return the seconds for a step in Gymnasium's own vector environment."""
    envs = gymnasium.make_vec(env_id, count, vectorization_mode="sync")
    envs.reset(seed=0)
    return seconds_a_step(envs, count, steps)


def metered(env_id: str, count: int, steps: int, **settings: object) -> float:
    training = build("sb3", "ppo", env_id, steps=10**6, episodes=1, n_envs=count, **settings)
    seconds = seconds_a_step(training.meter, count, steps)
    close(training.task.training_instances)
    return seconds


def seconds_a_step(envs, count: int, steps: int) -> float:
    """The best of several rounds, so the evaluation before the first step does not count."""
    actions, times = np.random.default_rng(0).integers(0, 2, (steps // count, count)), []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        for batch in actions:
            envs.step(batch)
        times.append(time.perf_counter() - started)
    return min(times) / actions.size


def main() -> None:
    scale = parser(__doc__).parse_args().scale
    WATCHDOG.start(600)  # As in a worker.
    header("Environment", "At once", "rlcompare, µs a step", "Gymnasium's `SyncVectorEnv`, µs", "Ratio")
    for name, env_id in {"CartPole-v1": "CartPole-v1", "An empty subclass of it": "made_up:Own-v0"}.items():
        for count in (1, 8):
            ours, theirs = (way(env_id, count, scaled(4000, scale, 8)) * 1e6 for way in (metered, plain))
            row(name, count, ours, theirs, ours / theirs)

    steps = scaled(160, scale, 8)
    here, apart = (1 / metered("made_up:Slow-v0", 8, steps, subprocess_envs=isolated) for isolated in (False, True))
    header("8 environments that wait 5 ms a step", "Steps a second", "Times as fast")
    row("In the worker", here, 1)
    row("With `subprocess_envs`", apart, apart / here)


if __name__ == "__main__":
    main()
