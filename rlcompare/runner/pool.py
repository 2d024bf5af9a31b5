"""The command's side of the warm server: tasks in, outcomes out, a bounded number at once."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from multiprocessing import Pipe
from time import monotonic
from typing import Any, Self

from rlcompare.errors import InputError
from rlcompare.process import ending, kill_group
from rlcompare.protocol.watchdog import HUNG
from rlcompare.runner.controls import HANG_SECONDS
from rlcompare.runner.machine import cores
from rlcompare.runner.messages import GRACE_SECONDS
from rlcompare.spec.values import integer

_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"),
    "OPENCV_FOR_THREADS_NUM": "1",
    "PYTHONHASHSEED": "0",  # An environment that iterates over a set of strings must repeat too.
    "PYTHONUNBUFFERED": "1",  # So that a crash loses no line of the log.
    # Keeps glibc from giving every freed tensor back to the system and asking for it again.
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}

#: Takes a task's index and what it sent.
Listener = Callable[[int, Any], Any]


@dataclass(frozen=True)
class Task:
    #: "module:name" of a function that takes the payload and a `Line`.
    function: str
    payload: Mapping[str, Any]
    #: What the server imports before forking, beside the function's module, so that later tasks find it ready.
    preload: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Outcome:
    #: The task's place among those given.
    index: int
    result: Any = None
    error: str | None = None


def worker_count(jobs: Any) -> int:
    """Check `--jobs`. By default it is the number of cores that this process may use."""
    if jobs is None:
        return cores()
    try:
        return integer(jobs, 1)
    except ValueError as error:
        raise InputError(f"jobs {error}.") from None


class Pool:
    """Each task gets a new process, so a crash costs that task alone. No process outlives the `with`."""

    def __init__(self, jobs: Any = None, hang_time: float = HANG_SECONDS) -> None:
        self.jobs, self._hang_time = worker_count(jobs), hang_time
        #: The tasks that have begun and not ended, each with its outcome once that is known.
        self._running: dict[int, Outcome | None] = {}
        self._saving: set[int] = set()
        self._groups: dict[int, int] = {}

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End the server and its workers, and wait until they are gone."""
        self._channel.close()
        self._server.send_signal(signal.SIGHUP)
        if self._server.wait():  # It was killed, and could not end what its workers had started.
            for group in self._groups.values():
                kill_group(group)
        self._groups.clear()
        self._saving.clear()

    def wind_down(self) -> None:
        """Ask the workers to save their runs and end. Wait a while, and for as long as one is saving; then stop."""
        deadline = monotonic() + GRACE_SECONDS + 2
        try:
            self._send({"wind_down": True})
            for index in self._running:
                self._send({"id": index, "answer": None})  # In case that it was waiting for one.
            with suppress(EOFError, OSError, ValueError):  # The interrupt may have cut a message in two.
                while self._running and self._channel.poll(None if self._saving else max(0, deadline - monotonic())):
                    index, kind, _ = self._receive()
                    if kind == "exit":
                        self._running.pop(index, None)
                    elif kind == "question":
                        self._send({"id": index, "answer": None})
                    elif kind == "saving":
                        deadline = max(deadline, monotonic() + 2)
        finally:
            self.stop()

    def preload(self, modules: Iterable[Any]) -> None:
        """Have the server start on imports that tasks will need, and return at once."""
        self._send({"preload": list(modules)})

    def run(
        self, tasks: Iterable[Task], progress: Listener | None = None, answer: Listener | None = None
    ) -> Iterator[Outcome]:
        """Yield each task's outcome as it ends. `progress` gets what a task tells, and `answer` what it asks.

        A task is taken only when a worker is free. While any is running, `tasks` is asked again even after its end.
        """
        waiting, running = enumerate(tasks), self._running
        while True:
            for index, task in islice(waiting, self.jobs - len(running)):
                running[index] = None
                preload = [*task.preload, task.function.partition(":")[0]]
                work = {"function": task.function, "payload": task.payload, "hang_time": self._hang_time}
                self._send({"id": index, "preload": preload, **work})
            if not running:
                return
            try:
                index, kind, value = self._receive()
            except (EOFError, ConnectionError):
                self.stop()
                cause = f"The workers' server {ending(self._server.returncode)}."
                yield from (outcome or Outcome(index, error=cause) for index, outcome in running.items())
                running.clear()
                self._start()
                continue
            if kind == "exit":
                cause = (
                    f"{HUNG}, {self._hang_time:g} s." if value == -signal.SIGALRM else f"The worker {ending(value)}."
                )
                yield running.pop(index) or Outcome(index, error=cause)
            elif kind in ("result", "error"):
                running[index] = Outcome(index, **{kind: value})
            elif kind == "question":
                self._send({"id": index, "answer": answer and answer(index, value)})
            elif kind == "progress" and progress:
                progress(index, value)

    def _receive(self) -> tuple[int, str, Any]:
        index, kind, value = json.loads(self._channel.recv_bytes())
        if kind == "pid":
            self._groups[index] = value
        elif kind == "exit":
            self._groups.pop(index, None)
        if kind in ("saving", "exit"):
            (self._saving.add if value is True else self._saving.discard)(index)
        return index, kind, value

    def _send(self, message: Mapping[str, Any]) -> None:
        with suppress(ConnectionError):  # The next read finds the server gone.
            self._channel.send_bytes(json.dumps(message).encode())

    def _start(self) -> None:
        self._channel, theirs = Pipe()
        # What libraries print as they are imported collects in this file, and each run copies it into its log.
        with theirs, tempfile.TemporaryFile("a+b") as output:
            self._server = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "rlcompare.runner.server",
                    json.dumps([theirs.fileno(), os.getpid(), _path()]),
                ],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                env={**os.environ, **_ENVIRONMENT},
                process_group=0,  # Ctrl-C reaches the command alone, which then ends the rest in order.
            )


def _path() -> list[str]:
    return [os.path.abspath(folder) for folder in sys.path]  # noqa: PTH100
