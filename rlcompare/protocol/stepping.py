"""Calling several instances at once, whether they are in this process or each in its own."""

import os
import signal
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from multiprocessing.connection import Connection
from typing import Any

from rlcompare.errors import RunError
from rlcompare.process import described, end_with_parent
from rlcompare.protocol.instances import Instance
from rlcompare.protocol.processes import PROCESSES
from rlcompare.protocol.watchdog import WATCHDOG


class Isolated:
    """An `Instance` in a process of its own: for a slow one, or one that shares state through a module or class."""

    def __init__(self, spec: Mapping[str, Any], seed: int) -> None:
        self._pipe, theirs = PROCESSES.Pipe()
        self._process = PROCESSES.Process(target=_serve, args=(theirs, spec, seed, os.getpid()))
        self._process.start()
        theirs.close()

    def ask(self, method: str, arguments: Sequence[Any]) -> None:
        try:
            self._pipe.send((method, arguments))
        except OSError:  # It has ended, and may have said why.
            self.answer()

    def answer(self) -> Any:
        try:
            result, problem = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            raise RunError(f"The environment's process died with exit code {self._process.exitcode}.") from None
        if problem:
            raise RunError(problem)
        return result

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


AnyInstance = Instance | Isolated


def opened(kind: type[AnyInstance], spec: Mapping[str, Any], seed: int) -> AnyInstance:
    with WATCHDOG:
        return kind(spec, seed)


def together(instances: Sequence[AnyInstance], method: str, *columns: Iterable[Any]) -> Iterator[Any]:
    """Call a method of `Instance` on each, with a value from each column, and yield the results in order.

    Those in processes work at the same time. One in this process is called only once the last result has been taken,
    since instances may share the array that they return.
    """
    watch = nullcontext() if method == "restore" else WATCHDOG  # It takes many steps, and watches each of them.
    asked = []
    for instance, *arguments in zip(instances, *columns, strict=False):
        if isinstance(instance, Instance):
            with watch:
                result = getattr(instance, method)(*arguments)
            yield result
        else:
            instance.ask(method, arguments)
            asked.append(instance)
    for instance in asked:
        with watch:
            result = instance.answer()
        yield result


def call(instance: AnyInstance, method: str, *arguments: Any) -> Any:
    (result,) = together([instance], method, *([argument] for argument in arguments))
    return result


def close(instances: Sequence[AnyInstance]) -> None:
    list(together(instances, "close"))
    for instance in instances:
        if isinstance(instance, Isolated):
            instance.end()


def _serve(pipe: Connection, spec: Mapping[str, Any], seed: int, parent: int) -> None:
    end_with_parent(parent, signal.SIGKILL)
    try:
        instance = Instance(spec, seed)
        while True:
            method, arguments = pipe.recv()
            pipe.send((getattr(instance, method)(*arguments), None))
    except Exception as error:
        traceback.print_exc()
        pipe.send((None, described(error)))
