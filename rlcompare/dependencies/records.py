"""What an environment or an agent read, as a run stores it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

#: The digest of a file that is not there, or of a variable that is not set.
ABSENT = "absent"
#: Stands among the names of what changed when the environment's trace has, and nothing else.
BEHAVIOUR = "its behaviour"

_ROUNDING = 1e-5
_MOST_NAMED = 3


class Scope(StrEnum):
    ENVIRONMENT = "environment"
    AGENT = "agent"


class Kind(StrEnum):
    FILE = "file"
    #: A file that was opened outside Python. Another process may have been the one that did.
    NATIVE_FILE = "native_file"
    SOURCE = "source"
    #: The names in a folder that match a pattern.
    LISTING = "listing"
    VARIABLE = "variable"
    PACKAGE = "package"


class Dependency(NamedTuple):
    kind: Kind
    name: str
    #: For a file outside the project, an opaque key to its folder.
    place: str
    digest: str

    @property
    def key(self) -> tuple[Kind, str, str]:
        return self.kind, self.name, "" if self.name.startswith("../") else self.place

    @property
    def is_telling(self) -> bool:
        """Whether a trial that has it, where another has not, shows that the environment changed."""
        return self.kind is not Kind.NATIVE_FILE and (self.kind, self.digest) != (Kind.LISTING, ABSENT)

    @property
    def mark(self) -> str:
        """What stands for it among the `written`."""
        return digest(self.key[1:])

    @property
    def content(self) -> tuple[Kind, str, str]:
        """What stays the same when the project moves."""
        return self.kind, PurePosixPath(self.name).name if self.place else self.name, self.digest


def digest(*parts: Any) -> str:
    """Return an id for plain data. A run's is that of its `entry_id` and its seed."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Dependencies:
    """One scope's record. Runs of one `edition` read the same, wherever they read the same things."""

    seen: frozenset[Dependency] = frozenset()
    #: The marks of the files that the code wrote itself. Those do not count.
    written: frozenset[str] = frozenset()
    #: Sums of the rewards and observations under fixed seeds and actions, a stretch of steps at a time.
    trace: tuple[float, ...] = ()
    #: Names the environment with its arguments, or the library. Editions follow one another within a subject.
    subject: str = ""
    edition: str = ""
    #: When a command last found this edition to be the current one in place of another, in seconds since 1970.
    since: float = 0.0

    @classmethod
    def parse(cls, data: Mapping[str, Any]) -> Self:
        seen = frozenset(Dependency(Kind(kind), *rest) for kind, *rest in data["seen"])
        return cls(**{**data, "seen": seen, "written": frozenset(data["written"]), "trace": tuple(data["trace"])})

    def plain(self) -> dict[str, Any]:
        return asdict(replace(self, seen=frozenset())) | {"seen": sorted(self.seen), "written": sorted(self.written)}

    @cached_property
    def read(self) -> frozenset[Dependency]:
        """What counts."""
        return frozenset(each for each in self.seen if not (self.written and each.mark in self.written))

    def new_edition(self) -> Self:
        """Name the edition after what is sure to be read each time."""
        certain = sorted(each.content for each in self.read if each.is_telling)
        return replace(self, edition=digest(certain))

    def joined(self, *others: "Dependencies") -> Self:
        records: list[Dependencies] = [self, *others]
        return replace(
            self,
            seen=self.seen.union(*(other.seen for other in others)),
            written=self.written.union(*(other.written for other in others)),
            trace=max((each.trace for each in records), key=len),
            since=max(each.since for each in records),
        )

    def conflicts(self) -> list[str]:
        """Return the names of what was read with more than one content."""
        digests = defaultdict(set)
        for each in self.read:
            digests[each.key].add(each.digest)
        return sorted({name for (_, name, _), found in digests.items() if len(found) > 1})

    def differences(self, other: "Dependencies") -> list[str]:
        """Return the names of what the two read differently."""
        return self.joined(other).conflicts() or [BEHAVIOUR] * (parting(self.trace, other.trace) is not None)


def parting(first: Sequence[float], second: Sequence[float]) -> int | None:
    """Return where two traces part. Once rounding has parted them, as on another processor, the rest tells nothing."""
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index if abs(one - other) > _ROUNDING * max(one, other) else None
    return None


def to_cell(records: Mapping[Scope, Dependencies]) -> str | None:
    """Return the column `dependencies` of a run."""
    return json.dumps({scope: record.plain() for scope, record in records.items()}) if records else None


def from_cell(cell: Any) -> dict[Scope, Dependencies]:
    found = json.loads(cell) if isinstance(cell, str) else {}
    return {Scope(scope): Dependencies.parse(data) for scope, data in found.items()}


def records_of(row: Mapping[str, Any]) -> dict[Scope, Dependencies]:
    """Return a trained run's records. If it stored none of its environment, that is an empty one with no edition."""
    unrecorded = Dependencies(subject=subject_of(Scope.ENVIRONMENT, json.loads(row["spec"])))
    return {Scope.ENVIRONMENT: unrecorded} | from_cell(row.get("dependencies"))


def subject_of(scope: Scope, spec: Mapping[str, Any]) -> str:
    if scope is Scope.AGENT:
        return digest(spec["libraries"])
    return digest(spec["envs"][0], spec["evaluation"].get("env_kwargs"))


def changed(names: Iterable[str]) -> str:
    """Say "a.csv and b.csv changed"."""
    *first, last = ordered = sorted(set(names))
    if len(ordered) > _MOST_NAMED:
        first, last = first[: _MOST_NAMED - 1], f"{len(ordered) - _MOST_NAMED + 1} more"
    return f"{', '.join(first)}{' and ' * bool(first)}{last} changed"
