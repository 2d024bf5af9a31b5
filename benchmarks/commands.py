"""Time each command and its Python function on a small and a large input, beside a floor.

A command and its floor are new processes. A function is called in this one, which has made its imports.
"""

import contextlib
import json
import shlex
import tempfile
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import large_store
from timing import PYTHON, RLCOMPARE, header, parser, row, scaled, timed

import rlcompare

TINY = {"algorithm": "ppo", "env": "CartPole-v1", "steps": 256, "evaluation": {"every": 256, "episodes": 2}}
TINY["settings"] = {"epochs": 1}
QUIET = {"progress": False}
CHANGES = {"gamma": 0.9, "gae_lambda": 0.9, "ent_coef": 0.01, "vf_coef": 1, "activation": "relu", "max_grad_norm": 1}
KEPT = "epochs,rollout_steps,batch_size"

#: A floor is what to call it, and its code.
STARTING = ("Importing Typer", "import typer")
MAKING = ("Importing pandas, making the environment", "import pandas, gymnasium; gymnasium.make('CartPole-v1')")
MAKING_PONG = (MAKING[0], "import pandas, gymnasium; gymnasium.make('ale_py:ALE/Pong-v5')")
BUILDING = ("Building SB3's PPO", "import stable_baselines3 as sb3; sb3.PPO('MlpPolicy', 'CartPole-v1')")


def reading(store: str) -> tuple[str, str]:
    tables = f"[pandas.read_parquet(glob.glob(f'{store}/runs/*/{{t}}.parquet')) for t in ('run', 'evaluations')]"
    return "pandas reading its runs and evaluations", f"import glob, pandas; {tables}"


@cache
def floor_seconds(code: str) -> float:
    return timed(f"{PYTHON} -c {shlex.quote(code)}", ".").seconds


def study(name: str, **more: object) -> str:
    Path(f"{name}.json").write_text(json.dumps(TINY | more))
    return f"{name}.json"


def further_runs(count: int) -> None:
    """Train the store "many". The runs go one at a time, so that what they add to the command can be told."""
    totals = []
    for name, seeds in {"one": 1, "many": 1 + count}.items():
        seconds = timed(f"{RLCOMPARE} run {study(name, lib='sb3', seeds=seeds)} -o {name} --jobs 1", ".").seconds
        totals.append((seconds, rlcompare.load(name, "run")["train_seconds"].sum()))
    whole, training = (float(many - one) / count for one, many in zip(*totals, strict=True))
    header("For each further run", "Seconds")
    row("rlcompare, apart from training", whole - training)
    row("A script that only imports SB3 and builds its PPO", floor_seconds(BUILDING[1]))


def cases(finished: int, stored: int, planned: int) -> Iterator[tuple]:
    """Yield a command's name, its input, its arguments, its function and its floor."""
    yield "--help", "", "", None, STARTING
    yield "list", "", "", lambda: (rlcompare.libraries(), rlcompare.presets()), STARTING
    for env, lib, floor in (("CartPole-v1", "sb3", MAKING), ("ALE/Pong-v5", "all", MAKING_PONG)):
        function = partial(rlcompare.explain, "ppo", env, lib=lib)
        yield "explain", f"{env}, {lib}", f"ppo {env} --lib {lib}", function, floor
    grid = {"lib": "sb3,pfrl", "algorithm": ["ppo", "a2c"], "settings": {}, "steps": 40_000, "evaluation": {}}
    for runs in (12, planned):
        file = study(f"plan-{runs}", **grid, seeds=runs // 4)
        yield "run --dry-run", f"{runs:,} runs", file, partial(rlcompare.run, file, dry_run=True, **QUIET), MAKING
    for store, runs in (("small", 10), ("many", finished)):
        function = partial(rlcompare.run, f"{store}.json", output=store, **QUIET)
        yield "run", f"{runs} runs, all finished", f"{store}.json -o {store}", function, reading(store)
    for store, runs in (("small", 10), ("large", stored)):
        size, floor, csv = f"{runs} runs", reading(store), f"{store}.csv"
        yield "status", size, store, partial(rlcompare.status, store), floor
        yield "compare", size, store, partial(rlcompare.compare, store), floor
        yield "plot", size, store, partial(rlcompare.plot, store, "curves.png"), floor
        yield "report", size, store, partial(rlcompare.report, store, "report.html"), floor
        yield "export", size, f"{store} -o {csv}", partial(rlcompare.export, store, f"again-{csv}"), floor
        floor = ("pandas reading the file", f"import pandas; pandas.read_csv({csv!r})")
        yield "import", size, f"{csv} -o {store}-1", partial(rlcompare.import_results, csv, f"{store}-2"), floor
    run = str(next(Path("one/runs").iterdir()))
    for episodes in (10, 1000):
        function = partial(rlcompare.evaluate, run, episodes=episodes)
        yield "evaluate", f"{episodes:,} episodes", f"{run} --episodes {episodes}", function, BUILDING
    for checks in (["budget"], None):
        size, flag = ("One check", "--check budget") if checks else ("All checks", "")
        function = partial(rlcompare.probe, "sb3", ["a2c"], checks=checks)
        yield "probe", f"{size} of SB3's A2C", f"a2c --lib sb3 {flag}", function, BUILDING
    for flag in ("--smoke", ""):
        function = partial(rlcompare.check, "quick", ["ppo-cartpole"], lib="sb3", smoke=bool(flag), **QUIET)
        size = "One experiment" + ", as a smoke test" * bool(flag)
        yield "check", size, f"quick ppo-cartpole --lib sb3 {flag}", function, BUILDING
    for count in (2, len(CHANGES)):
        changed = TINY["settings"] | dict(list(CHANGES.items())[:count])
        a, b = study("a", lib="sb3", seeds=3), study(f"b{count}", lib="sb3", seeds=3, settings=changed)
        function = partial(rlcompare.ablate, a, b, each=True, output=f"{b}-2", **QUIET)
        yield "ablate", f"{count} differences, {3 * count + 3} runs", f"{a} {b} --each -o {b}-1", function, BUILDING
    for trials in (2, 16):
        file, flags = study("tuned", lib="sb3", seeds=3), f"--trials {trials} --keep {KEPT} -o tuned-{trials}-1"
        function = partial(rlcompare.tune, file, trials=trials, keep=KEPT, output=f"tuned-{trials}-2", **QUIET)
        yield "tune", f"{trials} trials", f"{file} {flags}", function, BUILDING


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--commands", nargs="+", help="only these")
    given = options.parse_args()
    further, stored = scaled(49, given.scale), scaled(500, given.scale, 50)
    for name in dir(rlcompare):
        getattr(rlcompare, name)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        further_runs(further)
        rlcompare.run(study("small", lib="sb3,pfrl", seeds=5), output="small", **QUIET)
        large_store.build(Path("large"), stored)
        header("Command", "Input", "Floor", "Command, s", "Floor, s", "Ratio", "Function, s", text=3)
        for name, size, arguments, function, floor in cases(1 + further, stored, scaled(10_000, given.scale, 4)):
            if given.commands and name.split()[0] not in given.commands:
                continue
            seconds, least = timed(f"{RLCOMPARE} {name} {arguments}", ".").seconds, floor_seconds(floor[1])
            started = time.perf_counter()
            if function:
                function()
            called = time.perf_counter() - started if function else ""
            row(f"`{name}`", size, floor[0], seconds, least, seconds / least, called)


if __name__ == "__main__":
    main()
