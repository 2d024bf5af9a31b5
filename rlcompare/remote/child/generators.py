"""The global generators' states, in a form that passes between versions of Python, NumPy and torch."""

from __future__ import annotations

import random
import sys
from typing import Any, Mapping

import numpy as np


def states(device: str) -> dict[str, Any]:
    found = {"python": random.getstate(), "numpy": np.random.get_state()}
    torch = sys.modules.get("torch")
    if torch:
        found["torch"] = torch.get_rng_state().numpy()
        if device != "cpu":
            found["cuda"] = torch.cuda.get_rng_state(device).numpy()
    return found


def restore(saved: Mapping[str, Any], device: str) -> None:
    """Take those of the states that this process has a generator for."""
    random.setstate(saved["python"])
    np.random.set_state(saved["numpy"])
    torch = sys.modules.get("torch")
    if torch and "torch" in saved:
        torch.set_rng_state(torch.from_numpy(saved["torch"]))
        if "cuda" in saved:
            torch.cuda.set_rng_state(torch.from_numpy(saved["cuda"]), device)
