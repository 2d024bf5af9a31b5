"""Ending a process whose environment hangs."""

import faulthandler
import signal

HUNG = "The environment hung for longer than --hang-time"


class Watchdog:
    """Within each `with`, the system kills this process by SIGALRM after `seconds`, even in the midst of C code."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def start(self, seconds: float) -> None:
        self._seconds = seconds
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        faulthandler.register(signal.SIGALRM, chain=True)  # The log then shows where it hung.

    def shorten(self, seconds: float) -> None:
        self.start(min(seconds, self._seconds or seconds))

    def __enter__(self) -> None:
        if self._seconds:
            signal.setitimer(signal.ITIMER_REAL, self._seconds)

    def __exit__(self, *_: object) -> None:
        if self._seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)


#: A process has one timer. Only workers start it.
WATCHDOG = Watchdog()
