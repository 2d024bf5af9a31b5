"""What the benchmarks share: timing a whole command, their options, and printing Markdown tables."""

import argparse
import compileall
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from rlcompare.runner.machine import cores

HERE = Path(__file__).absolute().parent
PYTHON = shlex.quote(sys.executable)
RLCOMPARE = f"{PYTHON} -m rlcompare"


class Timed(NamedTuple):
    seconds: float
    output: str


def parser(description: str) -> argparse.ArgumentParser:
    """Also compile the checkout, as pip has compiled the peers."""
    for folder in ("rlcompare", "plugins"):
        compileall.compile_dir(HERE.parent / folder, quiet=2)
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("--scale", type=float, default=1.0, help="a factor on every budget")
    return made


def scaled(count: int, scale: float, unit: int = 1) -> int:
    return max(1, round(count * scale / unit)) * unit


def timed(command: str, folder: str | Path) -> Timed:
    """Run a shell command that must succeed. Thread counts are its own to set."""
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    env["PYTHONPATH"] = str(HERE)
    started = time.perf_counter()
    result = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{command}\nfailed:\n{result.stdout[-2000:]}{result.stderr[-4000:]}")
    return Timed(time.perf_counter() - started, result.stdout)


def in_parallel(command: str, seeds: int) -> str:
    """Return a command that runs this one for each SEED, with one thread each on all cores."""
    return f"seq 0 {seeds - 1} | xargs -P {cores()} -I SEED env OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 {command}"


def header(*names: str, text: int = 1) -> None:
    """Begin a table whose first `text` columns hold words, and the rest numbers."""
    print(f"\n| {' | '.join(names)} |\n|{'---|' * text}{'--:|' * (len(names) - text)}", flush=True)


def row(*cells: object) -> None:
    """Floats get two decimals, or one from 10 up."""
    texts = (f"{cell:,.{1 if cell >= 10 else 2}f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
