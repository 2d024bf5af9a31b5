"""An environment that a test can slow down without changing what it returns: paced:Paced-v0."""

import time
from pathlib import Path

from toys import Noisy


class Paced(Noisy):
    """Crawls from its 40th step of training on, for as long as the working folder has a file named slow."""

    total = 0

    def step(self, action):
        self.total += 1
        if not self.is_evaluated and self.total >= 40 and Path("slow").exists():
            time.sleep(0.2)
        return super().step(action)
