"""Time a snapshot with a full replay buffer, or follow a worker's memory over a run ten times the usual length."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from timing import HERE, header, parser, row, scaled

import rlcompare

sys.path.insert(0, str(HERE.parent / "tests"))
from harness import LIBRARIES, build
from rlcompare.protocol.meter import BudgetSpent
from rlcompare.protocol.observer import Observer
from rlcompare.runner.snapshots import SnapshotFile, seconds_between

BUFFERS = {"CartPole-v1": ("CartPole-v1", 100_000), "Atari's screens": ("made_up:Screen-v0", 5000)}


class WhenFull(Observer):
    """Ends the run after one snapshot, which it takes once the buffer is full."""

    def __init__(self, training, size: int, path: Path) -> None:
        self._training, self._size, self._file = training, size, SnapshotFile(path, None)

    def wants_snapshot(self) -> bool:
        return self._training.meter.steps > self._size

    def at_safe_point(self) -> None:
        started = time.perf_counter()
        self._file.write(self._training)
        self.seconds = time.perf_counter() - started
        raise BudgetSpent


def plain_write(path: Path) -> float:
    content, started = path.read_bytes(), time.perf_counter()
    with path.with_name("plain").open("wb") as file:
        file.write(content)
        os.fsync(file.fileno())
    return time.perf_counter() - started


def snapshots(scale: float) -> None:
    columns = ("Transitions", "MB", "Seconds", "Times a plain write of as many bytes", "Share of the run")
    header("DQN on", "Library", *columns, text=2)
    for name, (env, size) in BUFFERS.items():
        size = scaled(size, scale, 500)
        settings = {"n_envs": 25, "buffer_size": size, "learning_starts": size - 100, "train_freq": 25}
        for library in LIBRARIES:
            training = build(library, "dqn", env, steps=2 * size, episodes=1, target_update_interval=100, **settings)
            with tempfile.TemporaryDirectory() as folder:
                training.observer = observer = WhenFull(training, size, path := Path(folder) / "snapshot")
                with suppress(BudgetSpent):
                    training.agent.learn()
                cost, megabytes = observer.seconds, path.stat().st_size / 1e6
                share = f"{cost / seconds_between(cost):.2%}"
                row(name, library, f"{size:,}", megabytes, cost, cost / plain_write(path), share)


def memory(scale: float) -> None:
    """Its updates are few and cheap, so that it ends soon. What could grow with a run is its rows."""
    usual, seen = scaled(100_000, scale, 4000), {}
    settings = {"n_envs": 20, "rollout_steps": 2000, "batch_size": 2000, "epochs": 1}

    def measure(evaluated: rlcompare.Evaluated) -> None:
        (server,) = psutil.Process().children()
        (worker,) = server.children()
        seen[evaluated.step] = (worker.memory_full_info(), psutil.Process().memory_info(), evaluated.train_episodes)

    with tempfile.TemporaryDirectory() as store:
        asked = {"steps": 10 * usual, "eval_every": usual // 20, "settings": settings, "callbacks": measure}
        rlcompare.run("ppo", "CartPole-v1", lib="sb3", **asked, output=store, progress=False)
    header("Steps", "Episodes", "Worker, MB", "Of that, its own", "Command, MB", "Growth of both", text=0)
    first = sum(process.rss for process in seen[usual][:2])
    for step in (usual, 5 * usual, 10 * usual):
        worker, command, episodes = seen[step]
        growth = f"{(worker.rss + command.rss) / first - 1:.1%}"
        row(f"{step:,}", f"{episodes:,}", worker.rss / 1e6, worker.uss / 1e6, command.rss / 1e6, growth)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("table", choices=["snapshots", "memory"])
    given = options.parse_args()
    {"snapshots": snapshots, "memory": memory}[given.table](given.scale)


if __name__ == "__main__":
    main()
