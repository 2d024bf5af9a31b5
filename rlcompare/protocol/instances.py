"""One instance of the user's environment, kept from disturbing the agent and the other instances."""

import os
import signal
import sys
import traceback
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from rlcompare.errors import RunError
from rlcompare.protocol.making import is_gymnasiums_own, make_env
from rlcompare.protocol.processes import PROCESSES, described, end_with_parent
from rlcompare.protocol.seeding import OwnGlobals, generators_within, reseed, seed_globals


class Instance:
    """An instance in this process. To the user's code, the global generators are its own, seeded for each episode.

    All instances of a run are made under one `seed`, so that a layout drawn in `__init__` is the same in each.
    """

    def __init__(self, spec: Mapping[str, Any], seed: int) -> None:
        own, imported = OwnGlobals(seed), len(sys.modules)
        with own:
            self.env = make_env(spec)
            self._trusted = is_gymnasiums_own(self.env, spec)
            if len(sys.modules) > imported and not self._trusted:
                # Its modules may have drawn or seeded as they were imported, which no later instance would see.
                self.env.close()
                seed_globals(seed)
                self.env = make_env(spec)
        self._generators = [] if self._trusted else generators_within(self.env)
        self._globals: AbstractContextManager[None] = nullcontext() if self._trusted else own

    def spaces(self) -> tuple[Any, Any]:
        return self.env.observation_space, self.env.action_space

    def episode_limit(self) -> int | None:
        return self.env.spec.max_episode_steps if self.env.spec else None

    def reset(self, seed: int) -> Any:
        with self._globals:
            if not self._trusted:
                self._seed_what_reset_may_forget(seed)
            result = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping | None)):
            raise RunError(f"reset must return (observation, info), as Gymnasium asks, and gave {result!r:.200}.")
        return result[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool]:
        with self._globals:
            observation, reward, terminated, truncated, _ = self.env.step(action)
        if type(reward) is not float:
            try:
                reward = float(np.asarray(reward).item())
            except (TypeError, ValueError):
                raise RunError(f"A reward must be one number, and step gave {reward!r:.200}.") from None
        return observation, reward, bool(terminated), bool(truncated)

    def close(self) -> None:
        with self._globals:
            self.env.close()

    def _seed_what_reset_may_forget(self, seed: int) -> None:
        seed_globals(seed)
        base = self.env.unwrapped
        for offset, generator in enumerate(
            [base.np_random, base.observation_space, base.action_space, *self._generators]
        ):
            reseed(generator, seed + offset * 2**31)


class Isolated:
    """An instance in a process of its own, for environments whose instances share state through a module or class."""

    def __init__(self, spec: Mapping[str, Any], seed: int) -> None:
        self._pipe, theirs = PROCESSES.Pipe()
        self._process = PROCESSES.Process(target=_serve, args=(theirs, spec, seed, os.getpid()))
        self._process.start()
        theirs.close()
        self._answer()

    def spaces(self) -> tuple[Any, Any]:
        return self._call("spaces")

    def episode_limit(self) -> int | None:
        return self._call("episode_limit")

    def reset(self, seed: int) -> Any:
        return self._call("reset", seed)

    def step(self, action: Any) -> tuple[Any, float, bool, bool]:
        return self._call("step", action)

    def close(self) -> None:
        self._call("close")
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _call(self, method: str, *arguments: Any) -> Any:
        self._pipe.send((method, arguments))
        return self._answer()

    def _answer(self) -> Any:
        try:
            result, problem = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            raise RunError(f"The environment's process died with exit code {self._process.exitcode}.") from None
        if problem:
            raise RunError(problem)
        return result


AnyInstance = Instance | Isolated


def _serve(pipe: Connection, spec: Mapping[str, Any], seed: int, parent: int) -> None:
    end_with_parent(parent, signal.SIGKILL)
    try:
        instance = Instance(spec, seed)
        pipe.send((None, None))
        while True:
            method, arguments = pipe.recv()
            pipe.send((getattr(instance, method)(*arguments), None))
    except Exception as error:
        traceback.print_exc()
        pipe.send((None, described(error)))
