"""The worker's environments, as the agent in the child sees them."""

from __future__ import annotations

import multiprocessing
import os
import signal
import socket
import tempfile
import traceback
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from rlcompare.adapter.agent import Environments, Layout, Step
from rlcompare.process import described, end_with_parent, set_global_states
from rlcompare.remote.child import spaces
from rlcompare.remote.child.wire import FAILURE, RESULT, Stopwatch, Wire


class Unwinding(BaseException):
    """The environments raised in the worker, as they do at the budget. The worker raises it again when we are out."""


class Line:
    """The child's end of the talk. Each message tells the worker how long we worked since its last."""

    def __init__(self, connection: socket.socket, methods: object) -> None:
        self.wire, self._methods, self._watch = Wire(connection), methods, Stopwatch()
        self._untimed = False
        self._worked: Any = (0.0, 0.0, 0.0)
        #: As of the worker's last message.
        self.steps, self.snapshot_due = 0, False

    def call(self, method: str, *arguments: Any) -> Any:
        """Return the answer's one value, or the five of a step."""
        self._send(method, arguments)
        values = self.answer()
        return values if method == "step" else values[0]

    def answer(self) -> Sequence[Any]:
        """Serve the worker's calls until it answers ours."""
        while True:
            try:
                kind, values, (self.steps, self.snapshot_due) = self.wire.receive()
            except (EOFError, ConnectionError):
                os._exit(0)
            self._watch.lap()
            if kind == RESULT:
                return values
            if kind == FAILURE:
                raise Unwinding
            self.serve(getattr(self._methods, kind), *values)

    def serve(self, method: Callable[..., Any], *arguments: Any) -> None:
        try:
            self._send(RESULT, (method(*arguments),))
        except Unwinding:
            self._send(RESULT, (None,))
        except BaseException as error:
            traceback.print_exc()
            self._send(FAILURE, (described(error),))

    @contextmanager
    def untimed(self) -> Iterator[None]:
        self._count()
        before, self._untimed = self._untimed, True
        try:
            yield
        finally:
            self._count()
            self._untimed = before

    def _count(self) -> None:
        lap, worked = self._watch.lap(), self._worked
        if not self._untimed:
            self._worked = (worked[0] + lap[0], worked[1] + lap[1], worked[2] + lap[2])

    def _send(self, kind: str, values: Sequence[Any]) -> None:
        self._count()
        worked, self._worked = self._worked, (0.0, 0.0, 0.0)
        self.wire.send(kind, values, worked)


class Proxy(Environments):
    def __init__(self, line: Line, facts: Mapping[str, Any]) -> None:
        self._line, self._facts = line, facts
        self.count, self.layout = facts["count"], Layout(*facts["layout"])
        self.observation_space = spaces.rebuilt(facts["observation_space"])
        self.action_space = spaces.rebuilt(facts["action_space"])
        self.episode_limit = facts["episode_limit"]
        self._can_be_pickled = find_spec("cloudpickle") is not None

    @property
    def steps(self) -> int:  # type: ignore[override]
        return self._line.steps

    def reset(self) -> np.ndarray:
        return self._line.call("reset")

    def step(self, actions: Any) -> Step:
        return Step(*self._line.call("step", np.asarray(actions)))

    def safe_point(self) -> None:
        if self._line.snapshot_due and self._can_be_pickled:
            self._line.call("safe_point")

    def action_masks(self) -> np.ndarray:
        return self._line.call("action_masks")

    def goal_rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        return self._line.call("goal_rewards", np.asarray(achieved), np.asarray(desired))

    def begin_update(self) -> None:
        self._line.call("begin_update")

    def untimed(self) -> Any:
        return self._line.untimed()

    def in_workers(self, work: Callable[[int, Environments], None]) -> None:
        """Each of the worker's own processes connects to one of ours, and serves it one environment."""
        processes = []
        with tempfile.TemporaryDirectory() as folder:
            addresses = [f"{folder}/{index}" for index in range(self.count)]
            try:
                for index, address in enumerate(addresses):
                    with socket.socket(socket.AF_UNIX) as door:
                        door.bind(address)
                        door.listen()
                        arguments = (work, index, door, os.getpid())
                        processes.append(multiprocessing.get_context("fork").Process(target=_work, args=arguments))
                        processes[-1].start()
                self._line.call("in_workers", addresses)
            finally:
                for process in processes:
                    with suppress(AttributeError):  # It was never started.
                        process.kill()
                        process.join()


class _OneEnvironment:
    """What a process of `in_workers` answers."""

    def __init__(self, work: Callable[[int, Environments], None], index: int, connection: socket.socket) -> None:
        self._work, self._index, self.line = work, index, Line(connection, self)

    def work(self, facts: Mapping[str, Any], states: Mapping[str, Any]) -> None:
        set_global_states(states, "cpu")
        envs = Proxy(self.line, facts)
        envs.action_space.seed(facts["seed"])
        self._work(self._index, envs)


def _work(work: Callable[[int, Environments], None], index: int, door: socket.socket, parent: int) -> None:
    end_with_parent(parent, signal.SIGKILL)
    _OneEnvironment(work, index, door.accept()[0]).line.answer()
