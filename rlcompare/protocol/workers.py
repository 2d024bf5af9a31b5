"""Asynchronous learners: each has a process and one environment, which it steps through the run's meter."""

import os
import signal
import traceback
from collections.abc import Callable
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from time import process_time
from typing import TYPE_CHECKING, Any

import numpy as np

from rlcompare.adapter.agent import Environments, Step
from rlcompare.errors import RunError
from rlcompare.process import described, end_with_parent, seed_globals
from rlcompare.protocol.seeding import AGENT, derived_seed

if TYPE_CHECKING:
    from rlcompare.protocol.meter import Meter

Work = Callable[[int, Environments], None]


class _OneEnvironment(Environments):
    def __init__(self, meter: "Meter", pipe: Connection) -> None:
        self.count, self.steps, self.layout = 1, meter.steps, meter.layout
        self.observation_space, self.action_space = meter.observation_space, meter.action_space
        self._pipe = pipe

    def reset(self) -> np.ndarray:
        return self._call("reset")

    def step(self, actions: Any) -> Step:
        return self._call("step", np.asarray(actions))

    def action_masks(self) -> np.ndarray:
        return self._call("action_masks")

    def _call(self, method: str, *arguments: Any) -> Any:
        self._pipe.send((method, arguments, process_time()))
        result, self.steps = self._pipe.recv()
        return result


def serve_workers(meter: "Meter", work: Work, seed: int, needs_all: Callable[[], bool]) -> None:
    """Answer the workers as they ask. While `needs_all` holds, wait until all have asked, so that none is updating."""
    context, workers = get_context("fork"), {}
    try:
        for index in range(meter.count):
            ours, theirs = context.Pipe()
            arguments = (meter, work, index, derived_seed(seed, AGENT, index), theirs, os.getpid())
            process = context.Process(target=_work, args=arguments)
            process.start()
            workers[ours] = index, process
            theirs.close()
        asking: dict[Any, tuple[str, tuple[Any, ...]]] = {}
        spent = [0.0] * meter.count
        while True:
            for pipe in wait(list(workers)):
                index, process = workers[pipe]  # type: ignore[index]
                method, values, cpu_seconds = _received(pipe, process)
                meter.clock.add((0, cpu_seconds - spent[index], 0))
                asking[pipe], spent[index] = (method, values), cpu_seconds
            while asking and (len(asking) == len(workers) or not needs_all()):
                pipe = next(iter(asking))
                (method, values), (index, _) = asking.pop(pipe), workers[pipe]
                result = getattr(meter, method)(*values, slice(index, index + 1))
                pipe.send((result, meter.steps))
    finally:
        for pipe, (_, process) in workers.items():
            process.kill()
            process.join()
            pipe.close()


def _received(pipe: Any, process: Any) -> tuple[str, tuple[Any, ...], float]:
    try:
        message = pipe.recv()
    except (EOFError, OSError):
        process.join()
        raise RunError(f"A learner's process ended before the budget, with exit code {process.exitcode}.") from None
    if isinstance(message, str):
        raise RunError(message)
    return message


def _work(meter: "Meter", work: Work, index: int, seed: int, pipe: Connection, parent: int) -> None:
    end_with_parent(parent, signal.SIGKILL)
    seed_globals(seed)
    meter.action_space.seed(seed)
    try:
        work(index, _OneEnvironment(meter, pipe))
    except Exception as error:
        traceback.print_exc()
        pipe.send(described(error))
