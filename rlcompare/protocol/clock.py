"""The clock behind `train_seconds`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter, process_time

#: Where Linux counts the nanoseconds for which a process was ready to run and had no core.
_SCHEDULER = Path("/proc/self/schedstat")


class Clock:
    """Time that passes only while it runs. Processor and queued time are brought up to date whenever it stops."""

    def __init__(self) -> None:
        #: Wall, processor and queued seconds, up to the last stop.
        self.totals = [0.0, 0.0, 0.0]
        self._since: tuple[float, float, float] | None = None

    @property
    def seconds(self) -> float:
        return self.totals[0] + (perf_counter() - self._since[0] if self._since else 0.0)

    @property
    def cpu_seconds(self) -> float:
        return self.totals[1]

    @property
    def queued_seconds(self) -> float:
        """The part of `seconds` spent waiting for a core, or NaN where the system does not say."""
        return self.totals[2]

    def add(self, times: Sequence[float]) -> None:
        """If the clock runs, count wall, processor and queued seconds of another process, or take some off."""
        if self._since:
            self.totals = [total + time for total, time in zip(self.totals, times, strict=True)]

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
        queued = int(_SCHEDULER.read_bytes().split()[1]) / 1e9 if _SCHEDULER.exists() else math.nan
        now = (perf_counter(), process_time(), queued)
        if self._since:
            self.totals = [total + end - start for total, start, end in zip(self.totals, self._since, now, strict=True)]
        self._since = now if running else None
