"""The program that the other interpreter runs. It imports a plugin once, and forks a child for each agent.

So every agent starts warm, and none sees what another left behind. A request is three descriptors: the agent's
connection, a lifeline, and the log. On the lifeline go the child's id and then its exit code; when the worker closes
it, the child is killed. The program ends when nobody is left who could send a request.
"""

from __future__ import annotations

import array
import faulthandler
import gc
import json
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, Mapping

_POLL_SECONDS = 0.1


class _Finder:
    """Finds a few packages outside the environment, without exposing their neighbours."""

    def __init__(self, folders: Mapping[str, str], plugin: str) -> None:
        self._folders, self._plugin = folders, plugin

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None
        if spec and name == self._plugin and spec.submodule_search_locations:
            # A plugin's __init__ holds its declarations, which need the main environment.
            inside, spec = spec.submodule_search_locations, ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = inside
        return spec


def main(requests: socket.socket, parent: int, folders: Mapping[str, str], module: str, import_seconds: float) -> None:
    sys.meta_path.insert(0, _Finder(folders, module.partition(".")[0] if "." in module else ""))
    from rlcompare.process import end_with_parent, kill_group

    # Slurm sends SIGTERM to every process, and a worker needs its agent to save the run. Children inherit this.
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    end_with_parent(parent, signal.SIGHUP)
    faulthandler.enable()
    faulthandler.dump_traceback_later(import_seconds, exit=True)
    _preload(module)
    faulthandler.cancel_dump_traceback_later()
    # Linux also sends that signal when no more has ended than the thread which started us.
    signal.signal(signal.SIGHUP, lambda *_: os.getppid() == parent or sys.exit())
    children: dict[socket.socket, int] = {}
    try:
        while True:
            ready = select.select([requests, *children], [], [], _POLL_SECONDS if children else None)[0]
            for lifeline, child in list(children.items()):
                _attend(lifeline, child, lifeline in ready, children)
            if requests in ready:
                sent, extras, _, _ = requests.recvmsg(1, socket.CMSG_SPACE(12))
                if not sent:
                    break
                connection, held, log = array.array("i", extras[0][2])
                lifeline = socket.socket(fileno=held)
                children[lifeline] = _fork(connection, log, [requests, lifeline, *children])
                _tell(lifeline, children[lifeline])
    finally:
        for child in children.values():
            kill_group(child)
        os._exit(0)


def _preload(module: str) -> None:
    gc.disable()
    import_module("rlcompare.remote.child.serving")
    if sys.platform == "linux":  # Elsewhere it is not safe to fork once a library is loaded.
        with suppress(Exception, SystemExit):  # The child meets the same error, and reports it as its own.
            import_module(module)
            if "torch" in sys.modules:
                import_module("torch._dynamo")  # Or each child would, for its first optimiser.
    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()


def _fork(connection: int, log: int, others: list[socket.socket]) -> int:
    from rlcompare.process import end_with_parent
    from rlcompare.remote.child.serving import Host

    parent, child = os.getpid(), os.fork()
    if child:
        with suppress(OSError):  # Both set the group, since either may get there first.
            os.setpgid(child, child)
        os.close(connection)
        os.close(log)
        return child
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        end_with_parent(parent, signal.SIGKILL)
        for other in others:
            other.close()
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.set_inheritable(connection, False)
        faulthandler.register(signal.SIGUSR1, chain=True)  # Says where a hung child is, and then ends it.
        Host(socket.socket(fileno=connection)).line.answer()
    finally:
        os._exit(1)


def _attend(lifeline: socket.socket, child: int, released: bool, children: dict[socket.socket, int]) -> None:
    from rlcompare.process import kill_group

    if released:
        kill_group(child)
    ended, status = os.waitpid(child, 0 if released else os.WNOHANG)
    if ended:
        kill_group(child)
        _tell(lifeline, -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
        del children[lifeline]
        lifeline.close()


def _tell(lifeline: socket.socket, number: int) -> None:
    with suppress(OSError):
        lifeline.sendall(b"%d\n" % number)


if __name__ == "__main__":
    del sys.path[0]  # This folder, whose modules would hide others of their names.
    descriptor, *arguments = json.loads(sys.argv.pop())
    os.set_inheritable(descriptor, False)  # Held by a program that the import starts, it would hide our death.
    main(socket.socket(fileno=descriptor), *arguments)
