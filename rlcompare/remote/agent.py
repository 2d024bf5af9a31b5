"""The worker's stand-in for an agent in another Python environment."""

import pickle
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from rlcompare.adapter.agent import Act, Agent, Environments, Setup
from rlcompare.errors import RunError
from rlcompare.process import global_states, set_global_states
from rlcompare.remote.child import spaces
from rlcompare.remote.child.wire import FAILURE, RESULT, Stopwatch, Wire
from rlcompare.remote.home import Home
from rlcompare.remote.launching import Child


class _Line:
    """The worker's end of the talk with a child, whose calls to `envs` it serves while it waits for an answer.

    For each exchange the clock gets the time that the child worked in place of the time that we waited, which leaves
    the transport out.
    """

    def __init__(self, connection: socket.socket, envs: Environments, child: Child | None = None) -> None:
        self._wire = Wire(connection, child.on_silence) if child else Wire(connection)
        self._envs, self._child, self._watch = envs, child, Stopwatch()
        self._broken: BaseException | None = None

    def call(self, method: str, *arguments: Any) -> Any:
        raised: BaseException | None = None
        learning = method == "learn"
        kind, values = self._exchange(method, arguments, learning)
        while kind not in (RESULT, FAILURE):
            try:
                answer = () if raised else self._serve(kind, values)
            except BaseException as error:  # Such as the end of the budget. The child unwinds first.
                answer, raised = (), error
                if self._broken or isinstance(error, KeyboardInterrupt):
                    self._broken = error
                    raise
            kind, values = self._exchange(FAILURE if raised else RESULT, answer, learning)
        if raised:
            raise raised
        if kind == FAILURE:
            raise RunError(values[0])
        return values[0]

    def stay_awake(self) -> None:
        self._wire.stay_awake()
        self.call("stay_awake")

    def _serve(self, method: str, arguments: Sequence[Any]) -> Sequence[Any]:
        if method == "step":
            return tuple(self._envs.step(*arguments))
        if method == "in_workers":
            arguments = [partial(_serve_one, *arguments)]
        return (getattr(self._envs, method)(*arguments),)

    def _exchange(self, kind: str, values: Sequence[Any], learning: bool) -> tuple[str, Sequence[Any]]:
        if self._broken:
            raise self._broken
        envs, child = self._envs, self._child
        state = (envs.steps, learning and envs.snapshot_due())
        self._watch.lap()
        try:
            try:
                self._wire.send(kind, values, state)
                kind, values, worked = self._wire.receive()
            except (EOFError, ConnectionError):
                if child:
                    child.on_death()
                raise RunError("One of the agent's workers died.") from None
        except BaseException as error:
            self._broken = error
            raise
        waited = self._watch.lap()
        envs.add_time((worked[0] - waited[0], worked[1] - waited[1], worked[2] - waited[2]))
        return kind, values


def _facts(envs: Environments, seed: int) -> dict[str, Any]:
    return {
        "count": envs.count,
        "layout": tuple(envs.layout),
        "observation_space": spaces.description(envs.observation_space),
        "action_space": spaces.description(envs.action_space),
        "episode_limit": envs.episode_limit,
        "seed": seed,
    }


def _serve_one(addresses: list[str], index: int, envs: Environments) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(addresses[index])
        seed = int(envs.action_space.np_random.integers(2**31))
        _Line(connection, envs).call("work", _facts(envs, seed), global_states("cpu"))


class RemoteAgent(Agent):
    """Calls `builder` in a child process with the interpreter of `home`, and passes every call on to that agent."""

    #: Whether this process and its child can have a core each. It is no part of a snapshot.
    has_spare_core: ClassVar[bool] = False

    def __init__(self, home: Mapping[str, Any], builder: str, setup: Setup) -> None:
        self._home, self._builder = Home(**home), builder
        self._envs, self._seed, self._device = setup.envs, setup.seed, setup.device
        self._snapshot: bytes | None = None
        self._line.call("build", setup.native, setup.steps, setup.dataset and tuple(setup.dataset))

    @cached_property
    def _line(self) -> _Line:
        with self._envs.untimed():
            child = Child(self._home, self._builder)
            line = _Line(child.connection, self._envs, child)
            line.call("prepare", self._builder, _facts(self._envs, self._seed), self._device)
            if self.has_spare_core:
                line.stay_awake()
            if self._snapshot:
                line.call("resume", self._snapshot)
                self._snapshot = None
        return line

    def __getstate__(self) -> dict[str, Any]:
        """A copy holds the child's own pickle, and starts a child from it when it is first used."""
        snapshot = self._line.call("snapshot")
        return {name: value for name, value in vars(self).items() if name != "_line"} | {"_snapshot": snapshot}

    def learn(self) -> None:
        self._line.call("learn")

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        lent = global_states(self._device)
        self._line.call("enter_policy", sample, lent)
        try:
            yield lambda *arrays: self._line.call("act", *map(np.asarray, arrays))
        finally:
            returned, ours = self._line.call("leave_policy"), global_states(self._device)
            # The caller of a loaded policy draws meanwhile, and would get the same numbers again in each episode.
            idle = [name for name in lent if name in returned and pickle.dumps(ours[name]) == pickle.dumps(lent[name])]
            set_global_states(ours | {name: returned[name] for name in idle}, self._device)

    def save(self) -> dict[str, np.ndarray]:
        return self._line.call("save")

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        self._line.call("load", dict(weights))

    def statistics(self) -> Mapping[str, float]:
        return self._line.call("statistics")
