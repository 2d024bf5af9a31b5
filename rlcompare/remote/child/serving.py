"""Building the real agent, and answering the worker's calls to it."""

from __future__ import annotations

import io
import pickle
import socket
import sys
from contextlib import ExitStack
from importlib import import_module
from operator import attrgetter
from typing import Any, Mapping

import numpy as np

from rlcompare.adapter.agent import Act, Agent, Setup, Transitions
from rlcompare.process import global_states, seed_globals, set_global_states, tune_torch
from rlcompare.remote.child.proxy import Line, Proxy


class Host:
    """Its public methods are the calls that `RemoteAgent` makes."""

    _agent: Agent
    _act: Act

    def __init__(self, connection: socket.socket) -> None:
        self.line = Line(connection, self)

    def prepare(self, builder: str, facts: Mapping[str, Any], device: str) -> None:
        module, _, name = builder.partition(":")
        self._builder = attrgetter(name)(import_module(module))
        self._envs, self._device, self._seed = Proxy(self.line, facts), device, facts["seed"]
        if "torch" in sys.modules:
            tune_torch(device)
            sys.modules["torch"].manual_seed(self._seed)
        seed_globals(self._seed)
        self._envs.action_space.seed(self._seed)

    def build(self, native: dict[str, Any], steps: int, dataset: Any) -> None:
        transitions = None if dataset is None else Transitions(*dataset)
        self._agent = self._builder(Setup(native, self._envs, self._seed, steps, self._device, transitions))

    def stay_awake(self) -> None:
        self.line.wire.stay_awake()

    def learn(self) -> None:
        self._agent.learn()

    def enter_policy(self, sample: bool, lent: Mapping[str, Any]) -> None:
        """Act with the worker's generators, so that a draw is the one that an agent in the worker would make."""
        with ExitStack() as stack:
            stack.callback(set_global_states, global_states(self._device), self._device)
            set_global_states(lent, self._device)
            self._act = stack.enter_context(self._agent.policy(sample))
            self._acting = stack.pop_all()

    def act(self, *arrays: np.ndarray) -> np.ndarray:
        return np.asarray(self._act(*arrays))

    def leave_policy(self) -> dict[str, Any]:
        with self._acting:
            return global_states(self._device)

    def save(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(array) for name, array in self._agent.save().items()}

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        self._agent.load(weights)

    def statistics(self) -> dict[str, float]:
        return {name: float(value) for name, value in self._agent.statistics().items()}

    def snapshot(self) -> bytes:
        import cloudpickle

        kept = {id(item): name for name, item in self._kept().items()}

        class Pickler(cloudpickle.CloudPickler):
            def persistent_id(self, item: object) -> str | None:
                return kept.get(id(item))

        file = io.BytesIO()
        Pickler(file).dump((self._agent, vars(self._envs.action_space), global_states(self._device)))
        return file.getvalue()

    def resume(self, snapshot: bytes) -> None:
        kept = self._kept()

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name: str) -> object:
                return kept[name]

        self._agent, space, states = Unpickler(io.BytesIO(snapshot)).load()
        vars(self._envs.action_space).update(space)
        set_global_states(states, self._device)

    def _kept(self) -> dict[str, object]:
        """What a snapshot holds by reference."""
        return {"envs": self._envs, "action_space": self._envs.action_space}
