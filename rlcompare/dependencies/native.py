"""Seeing the files that compiled code and subprocesses read, which no audit hook reports. Linux's inotify tells."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

_ACCESS, _CLOSE_NOWRITE, _OVERFLOW, _IS_FOLDER = 0x1, 0x10, 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")
#: The number of a folder that is not watched.
UNWATCHED = -1


class FolderWatch:
    """Processes that are forked later share it."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1

    def add(self, folder: str) -> int:
        """Return the number under which a folder's files are reported. A file can be watched too, and has no name."""
        if self._descriptor < 0:
            return UNWATCHED
        return int(self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _ACCESS | _CLOSE_NOWRITE))

    def reads(self) -> Iterator[tuple[int, str]]:
        """Yield the folder's number and the name of each file read since the last call, or UNWATCHED for lost ones."""
        with suppress(OSError):  # There are no more.
            while events := os.read(self._descriptor, 2**16):
                start = 0
                while start < len(events):
                    number, mask, _, length = _EVENT.unpack_from(events, start)
                    start += _EVENT.size + length
                    if not mask & _IS_FOLDER and mask & (_ACCESS | _CLOSE_NOWRITE | _OVERFLOW):
                        yield number, os.fsdecode(events[start - length : start].rstrip(b"\0"))
