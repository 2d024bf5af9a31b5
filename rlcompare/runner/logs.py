"""A worker's prints, on their way to its run's log.

They are redirected by descriptor into a pipe, so that those of C code and of subprocesses follow too. The server reads
it, and so has the last words of a worker that crashed. It keeps the start and the end, with no path or host name.
"""

import fcntl
import os
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from time import monotonic

from rlcompare.store.paths import anonymous

#: How much of the start is kept, and how much of the end.
KEPT_BYTES = 2**20
LEFT_OUT = b"\n[rlcompare left out what was printed between the start of this log and its end.]\n"

#: A pipe that held little is left alone for this long, so that the server does not wake for every print.
REST_SECONDS = 0.02
_LITTLE_BYTES = 2**14
_PIPE_BYTES = 2**20
#: Writing the log so far takes at most about one part in this many of the server's time.
_WORK_PER_WRITE = 50

#: In the server, its workers' logs. In a worker, the line on which it sends its log's file.
_logs: set["Log"] = set()
_to_server: Connection | None = None


def redirect(output: Connection, files: Connection) -> None:
    """Send this worker's prints to the server, through its log's `ends`."""
    global _to_server
    for log in list(_logs):  # A forked worker holds the server's descriptors.
        log.release()
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    output.close()
    _to_server = files


def log_to(path: Path) -> None:
    """Have this worker's prints added to a file, with those so far. It is sent open, since its folder will move."""
    assert _to_server
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    send_handle(_to_server, descriptor, os.getppid())  # It stays open here, which shows whose worker this is.


class Log:
    """The server's side of one worker's prints. They begin with what the libraries printed as they were imported."""

    def __init__(self) -> None:
        (self.output, output), (self._files, files) = Pipe(duplex=False), Pipe()
        #: What the worker gives to `redirect`. The server closes them once the worker has started.
        self.ends = (output, files)
        os.set_blocking(self.output.fileno(), False)
        if sys.platform == "linux":
            with suppress(OSError):  # A user's pipes have a quota.
                fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._file: int | None = None
        self._text = _Text()
        self._text.add(os.pread(1, os.fstat(1).st_size, 0))
        self._is_written, self._next_write = False, 0.0
        #: Whether the pipe is to be left alone for a moment, and whether nobody writes to it any more.
        self.is_resting = self.is_over = False
        _logs.add(self)

    def take(self) -> None:
        """Read what has been printed since, and bring the file up to date if that is due. This never waits."""
        with suppress(EOFError, OSError):
            if self._file is None and self._files.poll():
                self._file = recv_handle(self._files)
                self._text = _Text.continuing(self._file, self._text)
        printed = b""
        with suppress(BlockingIOError):
            printed = os.read(self.output.fileno(), _PIPE_BYTES)
            self.is_over = not printed
        self.is_resting = 0 < len(printed) < _LITTLE_BYTES
        self._text.add(printed)
        self._is_written &= not printed
        if self._file is not None and not self._is_written and (started := monotonic()) >= self._next_write:
            with suppress(OSError):  # The disk may be full.
                self._text.write(self._file)
            self._is_written, self._next_write = True, started + (monotonic() - started) * _WORK_PER_WRITE

    def close(self) -> None:
        """Call this once the worker has ended. One read takes all that a pipe holds."""
        if self in _logs:
            self._next_write = 0.0
            self.take()
            self.release()

    def release(self) -> None:
        _logs.discard(self)
        self.output.close()
        self._files.close()
        if self._file is not None:
            os.close(self._file)


class _Text:
    """The start and the end of all that is added."""

    def __init__(self) -> None:
        self._start, self._end, self._is_cut = b"", b"", False
        #: How much of the start is in the file for good, and its length there.
        self._settled = self._offset = 0

    @classmethod
    def continuing(cls, file: int, later: "_Text") -> "_Text":
        """Return the log of a run's earlier attempts, which is in `file`, with `later` after it."""
        text, size = cls(), os.fstat(file).st_size
        most = 2 * KEPT_BYTES  # An earlier release's log may have any size.
        earlier = os.pread(file, most, 0) + os.pread(file, most, max(most, size - most))
        for start, is_cut, end in (earlier.partition(LEFT_OUT), (later._start, later._is_cut, later._end)):
            text.add(start)
            if is_cut:
                text._is_cut, text._end = True, b"\n"
            text.add(end)
        return text

    def add(self, printed: bytes) -> None:
        room = 0 if self._is_cut else KEPT_BYTES - len(self._start)
        self._start += printed[:room]
        self._is_cut |= len(self._end) + len(printed) - room > KEPT_BYTES
        self._end = (self._end + printed[room:])[-KEPT_BYTES:]

    def write(self, file: int) -> None:
        """Only whole lines are settled, and a cut falls between lines if it can: half a path would go unseen."""
        whole = self._start.rfind(b"\n") + 1
        lines, rest = _anonymous(self._start[self._settled : whole]), self._start[whole:]
        if self._is_cut:
            rest = rest * (whole == 0) + LEFT_OUT + (self._end.partition(b"\n")[2] or self._end)
        else:
            rest += self._end
        with open(file, "r+b", closefd=False) as log:
            log.seek(self._offset)
            log.write(lines + _anonymous(rest))
            log.truncate()
        self._settled, self._offset = whole, self._offset + len(lines)


def _anonymous(printed: bytes) -> bytes:
    return anonymous(printed.decode(errors="surrogateescape")).encode(errors="surrogateescape")
