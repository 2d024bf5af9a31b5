"""A worker's line to its command. Each message is JSON: the task, a kind and a value."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

#: How long a run that must stop may go on to reach a point where it can be saved.
GRACE_SECONDS = 10


class Line:
    def __init__(self, task: int, pipe: Connection, place: int) -> None:
        self._task, self._pipe = task, pipe
        #: The lowest number that no other worker had when this one started.
        self.place = place

    def send(self, kind: str, value: Any) -> None:
        self._pipe.send_bytes(json.dumps([self._task, kind, value]).encode())

    def tell(self, progress: Any) -> None:
        self.send("progress", progress)

    def ask(self, question: Any) -> Any:
        """Wait for the command's answer."""
        self.send("question", question)
        return json.loads(self._pipe.recv_bytes())

    @contextmanager
    def saving(self) -> Iterator[None]:
        """A command that is interrupted waits for this to end, however long it takes."""
        self.send("saving", True)
        try:
            yield
        finally:
            self.send("saving", False)
