"""The calls that an instance has had, kept compactly so that a new one can replay them."""

import pickle
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

#: A method of `Instance`, and its argument.
Call = tuple[str, Any]

_CALLS_PER_PACK = 4096
#: Past this size, the calls so far are dropped.
MOST_BYTES = 256 * 2**20


class History:
    """All calls since the instance was made if it `is_whole`, and otherwise those since its last seeded reset."""

    def __init__(self, is_whole: bool) -> None:
        self.is_whole = is_whole
        #: The numbers of the first call that is kept, and of the last seeded reset.
        self._first = self.seeded_at = 0
        self._packs: list[bytes] = []
        self._recent: list[Call] = []
        self.size = 0

    @property
    def count(self) -> int:
        """How many calls there have been, kept or not."""
        return self._first + len(self._packs) * _CALLS_PER_PACK + len(self._recent)

    @property
    def since_seeded(self) -> int:
        return self.count - self.seeded_at

    def add(self, call: Call) -> None:
        self._recent.append(call)
        if len(self._recent) == _CALLS_PER_PACK:
            self._packs.append(_packed(self._recent))
            self._recent, self.size = [], self.size + len(self._packs[-1])
            if self.size > MOST_BYTES:
                self.is_whole = False
                self._drop()

    def before_seeded_reset(self) -> None:
        if not self.is_whole:
            self._drop()
        self.seeded_at = self.count

    def calls_from(self, number: int) -> Iterator[Call] | None:
        """Return the calls from that one on, or None if they are not all kept."""
        if number < self._first:
            return None
        packs, calls = divmod(number - self._first, _CALLS_PER_PACK)
        return islice(chain(chain.from_iterable(map(_unpacked, self._packs[packs:])), self._recent), calls, None)

    def _drop(self) -> None:
        self._first, self._packs, self._recent, self.size = self.count, [], [], 0


def _packed(calls: list[Call]) -> bytes:
    actions: Any = [argument for method, argument in calls if method == "step"]
    others = {place: call for place, call in enumerate(calls) if call[0] != "step"}
    # An instance's actions are all of one kind. As one array, NumPy's pickle many times as fast, and come back alike.
    if actions and isinstance(actions[0], np.generic | np.ndarray) and (actions[0].ndim or np.isscalar(actions[0])):
        actions = np.array(actions)
    return zlib.compress(pickle.dumps((actions, others)), 1)


def _unpacked(pack: bytes) -> Iterator[Call]:
    actions, others = pickle.loads(zlib.decompress(pack))
    steps = (("step", action) for action in actions)
    return (others.get(place) or next(steps) for place in range(_CALLS_PER_PACK))
