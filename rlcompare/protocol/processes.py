"""What the processes that run the user's code have in common."""

import ctypes
import multiprocessing
import os
import sys
import traceback
from typing import Any

from rlcompare.errors import RunError

#: Forking is cheap and starts from warm imports, but only Linux makes it safe.
PROCESSES: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")

_PR_SET_PDEATHSIG = 1


def end_with_parent(parent: int, signal_number: int) -> None:
    """Have Linux send this process a signal when its parent dies, however that happens."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal_number)
    if os.getppid() != parent:  # It died before we asked.
        os._exit(1)


def described(error: BaseException) -> str:
    """Say in one line what went wrong and, unless the error is ours, in which line of code."""
    if isinstance(error, RunError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split()):.500}{place}"
