"""The clock behind `train_seconds`."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter, process_time


class Clock:
    """Wall and processor time that pass only while it runs."""

    def __init__(self) -> None:
        self._wall = self._cpu = 0.0
        self._since: tuple[float, float] | None = None

    @property
    def seconds(self) -> float:
        return self._wall + (perf_counter() - self._since[0] if self._since else 0.0)

    @property
    def cpu_seconds(self) -> float:
        return self._cpu + (process_time() - self._since[1] if self._since else 0.0)

    @contextmanager
    def running(self, running: bool = True) -> Iterator[None]:
        """Run the clock within a `with`, or hold it still."""
        before = self._since is not None
        self._set(running)
        try:
            yield
        finally:
            self._set(before)

    def _set(self, running: bool) -> None:
        self._wall, self._cpu = self.seconds, self.cpu_seconds
        self._since = (perf_counter(), process_time()) if running else None
