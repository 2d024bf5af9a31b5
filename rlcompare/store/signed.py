"""Files in a store that only their own user's rlcompare reads back. Pickles go into these, since loading one runs code.

Each is a zip of the content and of a list of its blocks' digests, which is signed with the user's key. Every block is
checked in memory as it is handed over, so a file that changes while it is read gains nothing, however large it is.
"""

import hashlib
import hmac
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from rlcompare.keys import keyed_digest
from rlcompare.store.write import replacing

_CONTENT, _SIGNATURE = "content", "signature.json"
_BLOCK_BYTES = 2**22
_MOST_SIGNATURE_BYTES = 2**26


@contextmanager
def writing(path: Path, subject: str) -> Iterator[IO[bytes]]:
    """`subject` says what the file is of, such as a run. It is read back as nothing else."""
    with replacing(path) as file, ZipFile(file, "w") as archive:
        with archive.open(_CONTENT, "w", force_zip64=True) as member:
            blocks = _Digesting(member)
            with io.BufferedWriter(blocks, _BLOCK_BYTES) as content:
                yield content
        archive.writestr(_SIGNATURE, json.dumps([keyed_digest("file", subject, blocks.listed), blocks.listed]))


@contextmanager
def reading(path: Path, subject: str) -> Iterator[IO[bytes]]:
    """Raises ValueError, on opening or on any read, in place of a byte that `writing` did not get from this user."""
    with ZipFile(path) as archive:
        if _SIGNATURE not in archive.namelist():
            raise ValueError("it is not signed")
        with archive.open(_SIGNATURE) as member:
            signature, listed = json.loads(member.read(_MOST_SIGNATURE_BYTES))
        if not hmac.compare_digest(str(signature).encode(), keyed_digest("file", subject, listed).encode()):
            raise ValueError("it was not signed with your key, or not for this")
        with archive.open(_CONTENT) as member, io.BufferedReader(_Checking(member, listed)) as content:
            yield content


class _Digesting(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        #: The length and the digest of each block.
        self.listed: list[tuple[int, str]] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        block = bytes(data[:_BLOCK_BYTES])
        self._file.write(block)
        self.listed.append((len(block), hashlib.sha256(block).hexdigest()))
        return len(block)


class _Checking(io.RawIOBase):
    def __init__(self, file: IO[bytes], listed: list[tuple[int, str]]) -> None:
        self._file, self._listed, self._block = file, iter(listed), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._block.readinto(buffer):
            return count
        for length, digest in self._listed:
            if hashlib.sha256(block := self._file.read(length)).hexdigest() != digest:
                raise ValueError("it is damaged")
            self._block = io.BytesIO(block)
            break
        return self._block.readinto(buffer)
