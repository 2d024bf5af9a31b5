"""Starting an agent's child process, watching over it, and ending it."""

import gc
import json
import math
import os
import signal
import socket
import struct
import subprocess
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

import psutil

from rlcompare.errors import RunError
from rlcompare.process import ending, kill_group
from rlcompare.remote.cache import Cached
from rlcompare.remote.home import Home, child_variables, source_digest
from rlcompare.remote.installing import install

#: A child counts as hung after this many seconds without a word, or after far fewer if it does no work either.
_SILENT_SECONDS, _IDLE_SECONDS = 3600, 120
#: Room for the first import of a large library from a slow disk.
_IMPORT_SECONDS = 600
_TIMEOUT_VARIABLE = "RLCOMPARE_AGENT_TIMEOUT"
_PROGRAM = Path(__file__).parent / "child" / "__main__.py"

#: The programs that fork children, each with the socket that takes its requests. Workers inherit the server's.
_parents: dict[str, tuple[socket.socket, subprocess.Popen[bytes]]] = {}
_children: "weakref.WeakSet[Child]" = weakref.WeakSet()


def warm_up(job: Mapping[str, Any]) -> None:
    """Have a job's library imported in the background, for every process that is forked from this one."""
    home = Home(**job["home"])
    if not home.pins or Cached.of(home).is_ready:
        _parent(home, job["builder"])


def _parent(home: Home, builder: str) -> tuple[socket.socket, subprocess.Popen[bytes]]:
    module = builder.partition(":")[0]
    key = json.dumps([asdict(home), module], sort_keys=True)
    if key in _parents:
        with suppress(BlockingIOError):  # It never writes, so a read blocks unless it has died.
            with suppress(ConnectionError):
                _parents[key][0].recv(1, socket.MSG_DONTWAIT)
            del _parents[key]
    if key not in _parents:
        _parents[key] = _start_parent(home, module)
    return _parents[key]


def _start_parent(home: Home, module: str) -> tuple[socket.socket, subprocess.Popen[bytes]]:
    folders = {name: _folder_holding(name) for name in ("rlcompare", module.partition(".")[0])} | dict(home.checkout)
    ours, theirs = socket.socketpair()
    with ExitStack() as stack:
        held, python = [stack.enter_context(theirs).fileno()], home.python
        dropped = {"PYTHONSAFEPATH"}
        if not python:
            cached = Cached.of(home)
            held.append(stack.enter_context(cached.claim()).fileno())
            install(home)
            python = str(cached.python)
            dropped.add("PYTHONDONTWRITEBYTECODE")  # uv compiles nothing, so every start would have to.
        limit = min(max(_IMPORT_SECONDS, _patience(_IMPORT_SECONDS)), 2**31)
        process = subprocess.Popen(
            [python, "-u", _PROGRAM, json.dumps([theirs.fileno(), os.getpid(), folders, module, limit])],
            stdin=subprocess.DEVNULL,
            stdout=2,
            pass_fds=held,
            env={name: value for name, value in child_variables().items() if name not in dropped},
            process_group=0,
        )
    return ours, process


def _folder_holding(name: str) -> str:
    if not (spec := find_spec(name)):
        raise RunError(f"There is no module {name}.")
    return str(Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent)


class Child:
    """A process for one agent. Its prints go where ours do, and it is killed when this object is dropped."""

    def __init__(self, home: Home, builder: str) -> None:
        if home.checkout and source_digest(home.checkout) != home.source:
            raise RunError(f"The source of {home.title} has changed since this command began.")
        self._patience = _patience(_SILENT_SECONDS)
        if len(_children) > 2:  # Agents are held in cycles, and the collector does not know what each one weighs.
            gc.collect()
        self._name = f"The process of {home.title}"
        _children.add(self)
        # A parent that the server started says its last words to the server. A second one says them in this run's log.
        self._pid = self._start(home, builder) or self._start(home, builder)
        if self._pid is None:
            raise RunError(f"{self._name} crashed or hung while it imported the library. The log shows where.")
        self._work, self._worked_at = -math.inf, 0
        # Python's own time-outs would cost every read and write a second system call.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 1, 0))

    def on_silence(self, seconds: int) -> None:
        """Fail if the child has died or hangs."""
        assert self._pid
        try:
            process = psutil.Process(self._pid)
            work = sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))
        except psutil.NoSuchProcess as error:
            if error.pid == self._pid:
                self.on_death()
            return
        if seconds == 1 or abs(work - self._work) > 1:
            self._work, self._worked_at = work, seconds
        limit = math.inf if _TIMEOUT_VARIABLE in os.environ else _IDLE_SECONDS
        if seconds >= self._patience or seconds - self._worked_at >= limit:
            os.kill(self._pid, signal.SIGUSR1)
            self._told(5)
            self._lifeline.shutdown(socket.SHUT_RDWR)
            raise RunError(
                f"{self._name} hung: it gave no answer for {seconds} s. The log shows where it was. "
                f"If it only needs longer, set {_TIMEOUT_VARIABLE} to that many seconds."
            )

    def on_death(self) -> NoReturn:
        code = self._told(5)
        raise RunError(f"{self._name} {'was lost' if code is None else ending(code)}.") from None

    def _start(self, home: Home, builder: str) -> int | None:
        """Return the child's id, or None if its parent died first."""
        requests, parent = _parent(home, builder)
        (self.connection, connection), (self._lifeline, lifeline) = socket.socketpair(), socket.socketpair()
        weakref.finalize(self, _release, os.getpid(), self._lifeline, self.connection)
        with connection, lifeline, suppress(ConnectionError):
            socket.send_fds(requests, [b"."], [connection.fileno(), lifeline.fileno(), 2])
        if (child := self._told(max(self._patience, _SILENT_SECONDS))) is None:
            kill_group(parent.pid)
        return child

    def _told(self, seconds: float) -> int | None:
        """Wait for the next number on the lifeline."""
        self._lifeline.settimeout(min(seconds, 2**31))
        with suppress(OSError, ValueError), self._lifeline.makefile("rb", buffering=0) as lines:
            return int(lines.readline())
        return None


def _patience(default: float) -> float:
    given = os.environ.get(_TIMEOUT_VARIABLE, default)
    with suppress(ValueError):
        if float(given) > 0:
            return float(given)
    raise RunError(f"{_TIMEOUT_VARIABLE} must be a number of seconds above 0, not {given!r}.")


def _release(owner: int, lifeline: socket.socket, connection: socket.socket) -> None:
    if os.getpid() == owner:  # A process forked from the owner holds copies, which would keep the lifeline open.
        with suppress(OSError):
            lifeline.shutdown(socket.SHUT_RDWR)
    lifeline.close()
    connection.close()
