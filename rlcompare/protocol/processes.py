"""How the processes that run the user's code are started."""

import multiprocessing
import sys
from typing import Any

#: Forking is cheap and starts from warm imports, but only Linux makes it safe.
PROCESSES: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
