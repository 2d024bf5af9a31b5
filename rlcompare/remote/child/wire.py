"""Messages between two interpreters, and the times that each spends on them."""

from __future__ import annotations

import io
import math
import os
import pickle
import select
import socket
import struct
from contextlib import suppress
from time import perf_counter, process_time
from typing import Any, Callable, Sequence

import numpy as np

#: A message is (kind, values, extra). Any kind but these names a method to call with the values, and calls nest.
RESULT, FAILURE = "<result>", "<failure>"

_LENGTH = struct.Struct("<Q")
_FIRST_READ = 2**16
#: Longer than most steps and most choices of an action.
_WAKEFUL_SECONDS = 0.001


def _reduced(array: np.ndarray) -> Any:
    return np.ndarray, (array.shape, array.dtype.str, bytearray(array.tobytes()))


def _plain(value: np.generic) -> Any:
    item = value.item()
    return type(item), (item,)


class _Pickler(pickle.Pickler):
    """NumPy's own pickles name modules that differ between its versions."""

    dispatch_table: Any = {np.ndarray: _reduced, **dict.fromkeys(np.sctypeDict.values(), _plain)}  # noqa: RUF012


class Wire:
    """One end of a connection on which the two sides take turns.

    If the connection has a time-out, `on_silence` is called each time that it passes, with how often it has.
    """

    def __init__(self, connection: socket.socket, on_silence: Callable[[int], None] = lambda _: None) -> None:
        self._connection, self._on_silence = connection, on_silence
        self._inbox = memoryview(bytearray(_FIRST_READ))
        self._poller: select.poll | None = None

    def stay_awake(self) -> None:
        """From now on, look out for each message for a moment before sleeping. That takes a core of our own.

        An idle core is slow to wake, which would cost more than all the rest of the transport.
        """
        self._poller = select.poll()
        self._poller.register(self._connection, select.POLLIN)

    def send(self, kind: str, values: Sequence[Any], extra: Any) -> None:
        # Steps and actions are bare arrays. As plain tuples they take a third of the time that a reducer needs.
        arrays = [(each.shape, each.dtype.char, each.tobytes()) for each in values if type(each) is np.ndarray]
        if len(arrays) == len(values):
            message = pickle.dumps((kind, None, arrays, extra), 4)
        else:
            file = io.BytesIO()
            _Pickler(file, 4).dump((kind, values, None, extra))
            message = file.getvalue()
        self._connection.sendall(_LENGTH.pack(_LENGTH.size + len(message)) + message)

    def receive(self) -> tuple[str, Sequence[Any], Any]:
        """Wait for a message. Raises EOFError or ConnectionError if the other side is gone."""
        inbox, end = self._inbox, perf_counter() + _WAKEFUL_SECONDS
        while self._poller and not self._poller.poll(0) and perf_counter() < end:
            os.sched_yield()
        held = self._fill(inbox, 0, _LENGTH.size)
        (length,) = _LENGTH.unpack_from(inbox)
        if length > len(inbox):
            inbox = memoryview(bytearray(length))
            inbox[:held] = self._inbox[:held]
        self._fill(inbox, held, length)
        kind, values, arrays, extra = pickle.loads(inbox[_LENGTH.size : length])
        return kind, values or [np.ndarray(shape, dtype, bytearray(data)) for shape, dtype, data in arrays], extra

    def _fill(self, inbox: memoryview, held: int, wanted: int) -> int:
        silences = 0
        while held < wanted:
            try:
                count = self._connection.recv_into(inbox[held:])
            except BlockingIOError:
                silences += 1
                self._on_silence(silences)
                continue
            if not count:
                raise EOFError
            held += count
        return held


class Stopwatch:
    """Reads seconds, processor seconds and seconds spent waiting for a core, cheaply enough to do so at every step."""

    def __init__(self) -> None:
        self._scheduler = None
        with suppress(OSError):  # Only Linux counts the wait.
            self._scheduler = os.open("/proc/self/schedstat", os.O_RDONLY)
        self._last = (0.0, 0.0, 0.0)
        self.lap()

    def lap(self) -> tuple[float, float, float]:
        """Return the three times since the last call."""
        queued = math.nan if self._scheduler is None else int(os.pread(self._scheduler, 64, 0).split()[1]) / 1e9
        last, now = self._last, (perf_counter(), process_time(), queued)
        self._last = now
        return now[0] - last[0], now[1] - last[1], now[2] - last[2]

    def __del__(self) -> None:
        if self._scheduler is not None:
            os.close(self._scheduler)
