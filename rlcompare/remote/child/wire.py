"""Messages between two interpreters, and the times that each spends on them."""

from __future__ import annotations

import io
import math
import os
import pickle
import socket
import struct
from contextlib import suppress
from time import perf_counter, process_time
from typing import Any, Callable

import numpy as np

#: Each message is (kind, value, extra). A call's value is (method, arguments), and calls nest.
CALL, RESULT, FAILURE = range(3)

_LENGTH = struct.Struct("<Q")
_FIRST_READ = 2**16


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

    def send(self, kind: int, value: Any, extra: Any) -> None:
        file = io.BytesIO()
        file.seek(_LENGTH.size)
        _Pickler(file, 4).dump((kind, value, extra))
        message = file.getbuffer()
        _LENGTH.pack_into(message, 0, len(message))
        self._connection.sendall(message)

    def receive(self) -> tuple[int, Any, Any]:
        """Wait for a message. Raises EOFError or ConnectionError if the other side is gone."""
        inbox = self._inbox
        held = self._fill(inbox, 0, _LENGTH.size)
        (length,) = _LENGTH.unpack_from(inbox)
        if length > len(inbox):
            inbox = memoryview(bytearray(length))
            inbox[:held] = self._inbox[:held]
        self._fill(inbox, held, length)
        return pickle.loads(inbox[_LENGTH.size : length])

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
