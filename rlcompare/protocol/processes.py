"""What the processes that run the user's code have in common."""

import multiprocessing
import sys
from typing import Any

from rlcompare.process import described, end_with_parent

__all__ = ["PROCESSES", "described", "end_with_parent"]

#: Forking is cheap and starts from warm imports, but only Linux makes it safe.
PROCESSES: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
