"""The warm server: it imports what tasks need once, and forks a worker for each.

It is a program of its own, not multiprocessing's fork server, which would import the user's script again. Messages
are JSON. SIGTERM is passed on to the workers, so that they can save their runs. It ends, and kills its workers, on
SIGHUP, and when the command closes the channel or dies.
"""

import faulthandler
import gc
import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pkgutil import resolve_name
from typing import Any

from rlcompare.process import described, end_with_parent, kill_group
from rlcompare.protocol.processes import PROCESSES
from rlcompare.protocol.watchdog import WATCHDOG
from rlcompare.runner.logs import REST_SECONDS, Log, redirect
from rlcompare.runner.messages import Line

#: A worker's own children can hold its pipes open after it has died, so silence is checked this often.
_POLL_SECONDS = 0.25
#: Preloads what is no module of ours: an agent's library in another Python environment.
_WARM_UP = "rlcompare.remote.launching:warm_up"


@dataclass
class _Worker:
    task: int
    process: Any
    pipe: Connection
    place: int
    log: Log


def serve(channel: Connection, command: int) -> None:
    workers: list[_Worker] = []

    def shut_down(*_: object) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        for worker in workers:
            _end(worker)
        os._exit(0)  # Unloading torch would take most of a second.

    def wind_down(*_: object) -> None:
        for worker in workers:
            worker.process.terminate()

    signal.signal(signal.SIGHUP, shut_down)
    signal.signal(signal.SIGTERM, wind_down)
    end_with_parent(command, signal.SIGHUP)
    try:
        while True:
            waited = [channel, *(worker.pipe for worker in workers), *(worker.process.sentinel for worker in workers)]
            logs = [worker.log for worker in workers if not worker.log.is_over]
            waited += [log.output for log in logs if not log.is_resting]
            if channel in wait(waited, REST_SECONDS if any(log.is_resting for log in logs) else _POLL_SECONDS):
                message = json.loads(channel.recv_bytes())
                if "preload" in message:
                    _preload(message["preload"])
                if "function" in message:
                    place = min(set(range(len(workers) + 1)) - {worker.place for worker in workers})
                    workers.append(_start({**message, "place": place}, channel))
                for worker in workers if "answer" in message else ():
                    if worker.task == message["id"]:
                        with suppress(ConnectionError):
                            worker.pipe.send_bytes(json.dumps(message["answer"]).encode())
                if "wind_down" in message:
                    wind_down()
            for worker in workers.copy():
                ended = not worker.process.is_alive()
                worker.log.take()
                for message in _unread(worker.pipe):
                    channel.send_bytes(message)
                if ended:
                    _end(worker)
                    workers.remove(worker)
                    channel.send_bytes(json.dumps([worker.task, "exit", worker.process.exitcode]).encode())
    except (EOFError, ConnectionError):
        shut_down()


def _unread(pipe: Connection) -> Iterator[bytes]:
    with suppress(EOFError, OSError):  # The worker may have died in mid-message.
        while pipe.poll():
            yield pipe.recv_bytes()


def _preload(modules: list[Any]) -> None:
    gc.disable()  # Imports make many objects and little garbage.
    for module in modules:
        with suppress(Exception, SystemExit):  # The worker meets the same error, and reports it as its own.
            import_module(module) if isinstance(module, str) else resolve_name(_WARM_UP)(module)
    gc.freeze()  # Keeps the workers' collectors off those objects, which saves both time and copied pages.
    gc.set_threshold(10_000)  # Training, too, makes many objects and few cycles.
    gc.enable()


def _start(task: Mapping[str, Any], channel: Connection) -> _Worker:
    (ours, theirs), log = PROCESSES.Pipe(), Log()
    process = PROCESSES.Process(target=_work, args=(task, theirs, channel, os.getpid(), log.ends))
    process.start()
    for end in (theirs, *log.ends):
        end.close()
    return _Worker(task["id"], process, ours, task["place"], log)


def _end(worker: _Worker) -> None:
    """End a worker and whatever it started, such as a simulator."""
    worker.process.kill()
    kill_group(worker.process.pid)
    worker.process.join()
    worker.log.close()


def _work(
    task: Mapping[str, Any], pipe: Connection, channel: Connection, server: int, log: tuple[Connection, Connection]
) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.setpgid(0, 0)
    channel.close()
    end_with_parent(server, signal.SIGKILL)
    redirect(*log)
    faulthandler.enable()
    WATCHDOG.start(task["hang_time"])
    line = Line(task["id"], pipe, task["place"])
    line.send("pid", os.getpid())
    try:
        line.send("result", resolve_name(task["function"])(task["payload"], line))
    except BaseException as error:
        line.send("error", described(error))
        with suppress(OSError):  # The environment may have closed the stream.
            traceback.print_exc()
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(0)  # An orderly exit would wait for any thread that the environment left running.


if __name__ == "__main__":
    descriptor, command, sys.path[:] = json.loads(sys.argv[1])
    serve(Connection(descriptor), command)
