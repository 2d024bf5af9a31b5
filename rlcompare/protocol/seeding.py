"""One seed, separate streams, and the global generators that careless code draws from."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium import Env, Space

from rlcompare.process import global_states, seed_globals, set_global_states

AGENT, CONSTRUCTION, TRAINING, EVALUATION, EVALUATION_POLICY, EVALUATION_EPSILON = range(6)

_BITS: Any = np.random.bit_generator


def derived_seed(seed: int, stream: int, *position: int) -> int:
    """Derive a seed that fits a signed 32-bit integer. Only evaluation episodes get odd ones, so none is trained on."""
    drawn = int(np.random.SeedSequence(seed, spawn_key=(stream, *position)).generate_state(1)[0])
    return (drawn >> 2 << 1) | (stream == EVALUATION)


def generators_within(env: Any) -> list[Any]:
    """Find the generators that an environment, its wrappers, or the objects that they hold, made for themselves."""
    layers = [env]
    while layers[-1] is not env.unwrapped:
        layers.append(layers[-1].env)
    held = [value for layer in layers for name, value in vars(layer).items() if name != "_np_random"]
    parts = [part for part in held if not isinstance(part, ModuleType | Space | Env)]
    held += [value for part in parts for value in getattr(part, "__dict__", {}).values()]
    kinds = (np.random.Generator, np.random.RandomState, random.Random)
    return list({id(value): value for value in held if isinstance(value, kinds)}.values())


def reseed(generator: Any, seed: int) -> None:
    """Seed a space or a generator in place."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(divmod(seed, 2**31) if isinstance(generator, np.random.RandomState) else seed)


@contextmanager
def borrowed_globals(seed: int, device: str) -> Iterator[None]:
    """Seed the global generators for a while, then put them back exactly as they were."""
    import torch

    states = global_states(device)
    seed_globals(seed)
    if device != "cpu":
        torch.cuda.manual_seed_all(seed)
    try:
        yield
    finally:
        set_global_states(states, device)


class OwnGlobals:
    """A private set of the global generators, in force within each `with`.

    It also stands in for NumPy's entropy, so that `default_rng()` and an unseeded `np_random` follow the seed too.
    """

    def __init__(self, seed: int) -> None:
        self._python: Any = random.Random(seed).getstate()
        self._numpy: Any = np.random.MT19937(seed)
        self._torch: Any = None
        self._cuda: Any = None
        self._entropy: Any = random.getrandbits
        with self:
            seed_globals(seed)

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()

    def _swap(self) -> None:
        python, numpy = random.getstate(), np.random.mtrand.get_bit_generator()
        random.setstate(self._python)
        np.random.mtrand.set_bit_generator(self._numpy)
        self._python, self._numpy = python, numpy
        self._entropy, _BITS.randbits = _BITS.randbits, self._entropy
        if torch := sys.modules.get("torch"):
            state = torch.default_generator.get_state()
            if self._torch is not None:
                torch.default_generator.set_state(self._torch)
            self._torch = state
            if torch.cuda.is_initialized():  # `torch.manual_seed` reaches every GPU, and the agent may be on any.
                states = torch.cuda.get_rng_state_all()
                if self._cuda is not None:
                    torch.cuda.set_rng_state_all(self._cuda)
                self._cuda = states
