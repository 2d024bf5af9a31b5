"""Where an imported run came from, kept so that the store knows the file again and tells nothing of the machine."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcompare.dependencies.records import digest
from rlcompare.store import paths
from rlcompare.store.importing.log import Log
from rlcompare.store.importing.sheet import as_seen

#: A log may come from any machine: the folders of a Windows path, and the host of an address.
_FOREIGN = re.compile(r"(?<!\w)(?:[A-Za-z]:[\\/]|\\\\)(?:[^\\/'\"\n]*[\\/])*|(?<=://)[^/\s'\"]+/?")


@dataclass(frozen=True)
class Source:
    #: The log as messages name it, and as the store does.
    name: str
    stored_name: str
    #: For each of its paths, a hash of the way there from the store.
    places: tuple[str, ...]
    #: The place that it has when its file's settings are not told apart, if that is another.
    pooled_place: str | None = None

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of(cls, log: Log, store: Path) -> "Source":
        file, which = Path(log.path).resolve(), f"{log.part} {log.variant}".strip()
        names = [f"{Path(path).resolve()} {which}".strip() for path in (log.path, *log.other_paths)]
        return cls(
            names[0],
            f"{without_path(str(file))} {anonymous(which)}".strip(),
            tuple(_place(name, store) for name in names),
            _place(f"{file} {log.part}", store) if log.variant else None,
        )

    @classmethod
    def stored(cls, origin: Mapping[str, Any], store: Path) -> "Source":
        """The first release stored the absolute path, and no places."""
        name = origin["source"]
        return cls(name, without_path(name), tuple(origin.get("places") or [_place(name, store)]))

    def as_stored(self) -> dict[str, Any]:
        return {"source": self.stored_name, "places": self.places}


def _place(name: str, store: Path) -> str:
    return digest(as_seen(os.path.relpath(name, store.resolve())))


def without_path(text: str) -> str:
    """Shorten any absolute path. In quotes, a text that is one path counts as one whatever spaces it has."""
    return paths.without_paths(f'"{_FOREIGN.sub(".../", text)}"')[1:-1]


def has_path(text: str) -> bool:
    return without_path(text) != text


def anonymous(text: str) -> str:
    return paths.anonymous(without_path(text))
