"""What every process that trains does alike, be it a worker or an agent's child. It runs on Python 3.7."""

from __future__ import annotations

import ctypes
import os
import random
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any, Mapping

import numpy as np

from rlcompare.errors import RunError

_PR_SET_PDEATHSIG = 1


def end_with_parent(parent: int, signal_number: int) -> None:
    """Have Linux send this process a signal when its parent dies, however that happens."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal_number)
    if os.getppid() != parent:  # It died before we asked.
        os._exit(1)


def kill_group(leader: int) -> None:
    """End a process that leads a group, and whatever it started, if any of them is left."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def described(error: BaseException) -> str:
    """Say in one line what went wrong and, unless the error is ours, in which line of code."""
    if isinstance(error, RunError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split()):.500}{place}"


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch = sys.modules.get("torch")
    if torch:
        torch.default_generator.manual_seed(seed)


def global_states(device: str) -> dict[str, Any]:
    """Return the global generators' states, in a form that passes between versions of Python, NumPy and torch."""
    found = {"python": random.getstate(), "numpy": np.random.get_state()}
    torch = sys.modules.get("torch")
    if torch:
        found["torch"] = torch.get_rng_state().numpy()
        if device != "cpu":
            found["cuda"] = torch.cuda.get_rng_state(device).numpy()
    return found


def set_global_states(saved: Mapping[str, Any], device: str) -> None:
    """Take those of the states that this process has a generator for."""
    random.setstate(saved["python"])
    np.random.set_state(saved["numpy"])
    torch = sys.modules.get("torch")
    if torch and "torch" in saved:
        torch.set_rng_state(torch.from_numpy(saved["torch"]))
        if "cuda" in saved:
            torch.cuda.set_rng_state(torch.from_numpy(saved["cuda"]), device)


def tune_torch(device: str) -> None:
    """Settings of the process that are the same for all libraries and change no weight."""
    import torch

    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)
    torch.distributions.Distribution.set_default_validate_args(False)  # We look for NaN ourselves.
    if device != "cpu":  # So that runs repeat there. Its scatter_add, which PFRL's C51 uses, would sum in any order.
        torch.use_deterministic_algorithms(True, warn_only=True)
        torch.backends.cudnn.benchmark = False
    # Optimisers mark each step for a profiler, though none runs here. With small networks that takes 4% of a run.
    marker: Any = torch.autograd.profiler.record_function
    marker.__enter__, marker.__exit__ = lambda self: self, lambda self, *_: None


def ending(code: int) -> str:
    """Say how a process ended, from its exit code. Only the main interpreter calls this."""
    if code >= 0:
        return f"exited with code {code} before it was done"
    hint = ", as happens when memory runs out" if code == -signal.SIGKILL else ""
    return f"was killed by signal {-code} ({signal.strsignal(-code)}){hint}"
