"""The case that a bare script was given, and its environment as Gymnasium makes it."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

case, seed = SimpleNamespace(**json.loads(Path(sys.argv[1]).read_text())), int(sys.argv[2])


def make_env() -> gymnasium.Env:
    if not case.is_atari:
        return gymnasium.make(case.env)
    return FrameStackObservation(AtariPreprocessing(gymnasium.make(f"ale_py:{case.env}", obs_type="grayscale")), 4)
