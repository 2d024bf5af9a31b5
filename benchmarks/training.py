"""Time whole studies beside each library's bare loop, rl-zoo3 at its best, and Tianshou's own trainer.

Every way is a whole command on all cores. A bare loop evaluates and stores nothing.
"""

import json
import statistics
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import peers
from timing import PYTHON, RLCOMPARE, cores, header, parser, row, scaled, timed

import rlcompare


@dataclass(frozen=True)
class Case:
    algorithm: str
    env: str
    steps: int
    settings: dict
    #: For each core.
    seeds: int = 1

    def budget(self, scale: float) -> int:
        """A whole number of rounds of updates."""
        warm_up, unit = self.settings.get("learning_starts", 0), self.settings.get("rollout_steps", 16)
        return warm_up + scaled(self.steps - warm_up, scale, unit)

    def cells(self, scale: float) -> tuple[str, str]:
        return f"{self.algorithm.upper()}, {self.env}", f"{self.seeds * cores()} of {self.budget(scale):,}"


# Constant values take the place of the presets' schedules and normalisers, which the bare loops lack.
PPO = {"learning_rate": 3e-4, "clip_range": 0.2, "max_grad_norm": 0.5}
DQN = {"learning_rate": 1e-4, "epsilon": 0.1, "train_freq": 4, "gradient_steps": 1, "target_update_interval": 1000}
SAC = {"learning_starts": 256, "buffer_size": 100_000}
ON_ATARI = {"learning_starts": 64, "buffer_size": 2000}

CLASSIC_PPO = Case("ppo", "CartPole-v1", 16_384, PPO | {"rollout_steps": 256})
CLASSIC_DQN = Case("dqn", "CartPole-v1", 4800, DQN | {"hidden_sizes": [64, 64], "learning_starts": 400})
MUJOCO_SAC = Case("sac", "Hopper-v5", 512, SAC)
CASES = (
    CLASSIC_PPO,
    CLASSIC_DQN,
    Case("sac", "Pendulum-v1", 1152, SAC),
    Case("ppo", "Walker2d-v5", 3072, PPO | {"rollout_steps": 1024, "normalize_observations": False}),
    MUJOCO_SAC,
    Case("ppo", "PongNoFrameskip-v4", 512, PPO | {"n_envs": 4, "rollout_steps": 256, "batch_size": 128}),
    Case("dqn", "PongNoFrameskip-v4", 384, DQN | ON_ATARI),
)
SIZES = (replace(CLASSIC_PPO, steps=2048, seeds=4), replace(MUJOCO_SAC, steps=1792))
REPLAYS = (
    replace(CLASSIC_DQN, steps=12_000),
    Case("sac", "Hopper-v5", 10_496, SAC | {"learning_starts": 10_000}),
)

#: Prints how many functions numba had to compile, as against read from its cache.
COMPILATIONS = (
    "from rlcompare_tianshou.compilation import _JITTED as all; print(sum(len(f.stats.cache_misses) for f in all))"
)


def ours(case: Case, library: str, scale: float, folder: Path) -> tuple[float, float, dict]:
    """Return the seconds of the command and of a run's training, and the runs' spec."""
    steps = case.budget(scale)
    evaluation = {"every": steps, "episodes": 1, "max_episode_steps": 100} if "Pong" in case.env else {"every": steps}
    study = {"lib": library, "algorithm": case.algorithm, "env": case.env, "seeds": case.seeds * cores()}
    study |= {"steps": steps, "settings": case.settings, "evaluation": {"episodes": 2, **evaluation}}
    (folder / "study.json").write_text(json.dumps(study))
    seconds = timed(f"{RLCOMPARE} run study.json", folder).seconds
    runs = rlcompare.load(folder / "results", "run")
    return seconds, float(runs["train_seconds"].mean()), json.loads(runs["spec"].iloc[0])


def bare(case: Case, library: str, spec: dict, folder: Path, *more: str) -> tuple[float, float]:
    """Return the seconds of the command and of a run's loop."""
    seconds, output = timed(peers.bare(library, spec, case.seeds * cores(), folder, *more), folder)
    return seconds, statistics.mean(map(float, output.split()))


def against_bare(cases: list[Case], libraries: list[str], scale: float, zoo_python: Path) -> None:
    columns = ("rlcompare, s", "Bare, s", "Ratio", "Ratio of training alone", "Zoo, s", "Zoo over rlcompare")
    header("Case", "Runs and steps", "Library", *columns, text=3)
    for case in cases:
        for library in libraries:
            with tempfile.TemporaryDirectory() as name:
                whole, training, spec = ours(case, library, scale, folder := Path(name))
                theirs, loop = bare(case, library, spec, folder)
                zoo = ("", "")
                if library == "sb3":
                    seconds = timed(peers.zoo(spec, case.seeds * cores(), folder, zoo_python), folder).seconds
                    zoo = (seconds, seconds / whole)
                row(*case.cells(scale), library, whole, theirs, whole / theirs, training / loop, *zoo)


def against_trainer(cases: list[Case], scale: float) -> None:
    columns = ("rlcompare, s", "Its trainer, s", "Times as fast", "Times as fast, training alone")
    header("Case", "Runs and steps", *columns, text=2)
    for case in cases:
        with tempfile.TemporaryDirectory() as name:
            whole, training, spec = ours(case, "tianshou", scale, folder := Path(name))
            theirs, loop = bare(case, "tianshou", spec, folder, "trainer")
            row(*case.cells(scale), whole, theirs, theirs / whole, loop / training)


def compilation() -> None:
    """Runs compile nothing, so importing the adapter, which the workers' server does once, is all that numba costs."""
    header("Importing the Tianshou adapter", "Seconds", "Functions compiled")
    with tempfile.TemporaryDirectory() as folder:
        for which in ("The first command ever", "Any later one"):
            seconds, output = timed(f"NUMBA_CACHE_DIR=cache {PYTHON} -c '{COMPILATIONS}'", folder)
            row(which, seconds, output.split()[-1])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("table", choices=["libraries", "sizes", "tianshou"])
    options.add_argument("--lib", nargs="+", default=["sb3", "pfrl", "tianshou"], help="for the table of libraries")
    options.add_argument("--only", default="", help="the cases whose name, such as 'PPO, CartPole-v1', holds this")
    options.add_argument("--zoo-python", type=Path, default=peers.ZOO_PYTHON)
    given = options.parse_args()
    cases = {"libraries": CASES, "sizes": SIZES, "tianshou": REPLAYS}[given.table]
    cases = [case for case in cases if given.only in case.cells(1)[0]]
    if given.table == "tianshou":
        against_trainer(cases, given.scale)
        compilation()
    else:
        against_bare(cases, given.lib if given.table == "libraries" else ["sb3"], given.scale, given.zoo_python)


if __name__ == "__main__":
    main()
