"""Keeping a run to one writer on a shared file system, where a lock may not reach from one machine to another.

A worker leaves its token beside the lock, and looks at it before each rename. So of two that both think they hold the
lock, the later goes on and the earlier stops. It rests only on a file's content being fresh when it is opened.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from rlcompare.store.layout import Slot

#: The claims that this process holds.
_tokens: dict[Path, bytes] = {}


class Superseded(BaseException):
    """Another worker has taken the run. No library's handler may keep this one going."""


@contextmanager
def claiming(slot: Slot) -> Iterator[None]:
    """Take a run from whoever had it. The caller holds the slot's lock."""
    file, token = slot.lock_file.with_suffix(".writer"), uuid4().hex.encode()
    file.write_bytes(token)
    _tokens[file] = token
    try:
        yield
    finally:
        with suppress(Superseded, OSError):
            require_own()
            file.unlink()
        del _tokens[file]


def require_own() -> None:
    """Raise Superseded if this process has claimed a run and lost it."""
    for file, token in _tokens.items():
        with suppress(FileNotFoundError):
            if file.read_bytes() == token:
                continue
        raise Superseded("Another machine took it over.")
