"""Reading config text. It is data: nothing in it is evaluated, and its size is bounded."""

import json
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import AliasEvent, MappingStartEvent, ScalarEvent
from ruamel.yaml.reader import ReaderError

from rlcompare.errors import InputError

MOST_BYTES = 256 * 1024
MOST_LEVELS = 32
#: Keys, values, lists and mappings, and the characters in them, with each alias counted as all that it stands for.
MOST_VALUES, MOST_CHARACTERS = 50_000, 1_000_000

_TOO_DEEP = f"is nested more than {MOST_LEVELS} levels deep, which is the limit for a config"


class _OverLimitError(Exception):
    """Its message is the end of a sentence about the config."""


class _BoundedComposer(Composer):
    """Stops at a limit while the text is being parsed, before any alias is expanded."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self._level = self._deepest = self._values = self._characters = 0
        #: For each whole node: its levels, values and characters.
        self._sizes: dict[int, tuple[int, int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.parser.check_event(AliasEvent):
            node = super().compose_node(parent, index)
            if id(node) not in self._sizes:
                raise _OverLimitError("has an alias within the value that it stands for")
            self._count(*self._sizes[id(node)])
            return node
        deepest, values, characters = self._deepest, self._values, self._characters
        self._deepest = 0
        self._count(1, 1, len(getattr(self.parser.peek_event(), "value", "")))
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        self._sizes[id(node)] = (self._deepest - self._level, self._values - values, self._characters - characters)
        self._deepest = max(self._deepest, deepest)
        return node

    def _count(self, levels: int, values: int, characters: int) -> None:
        self._deepest = max(self._deepest, self._level + levels)
        self._values += values
        self._characters += characters
        if self._deepest > MOST_LEVELS:
            raise _OverLimitError(_TOO_DEEP)
        if self._values > MOST_VALUES or self._characters > MOST_CHARACTERS:
            raise _OverLimitError(
                f"has more than {MOST_VALUES:,} values or {MOST_CHARACTERS:,} characters once its aliases are "
                "expanded, which is the limit for a config"
            )


def read_config(path: Path) -> Any:
    """Return the data in a YAML or JSON file."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{path} is larger than {MOST_BYTES // 1024} KiB, which is the limit for a config.")
    data = (_parse_json if path.suffix.lower() == ".json" else parse_yaml)(content, str(path))
    if data is None:
        raise InputError(f"{path} is empty.")
    return data


def peek(path: Path, key: str) -> str | None:
    """Return the text under a config's first key, parsing no further. None means that only `read_config` can tell."""
    with suppress(OSError, YAMLError), path.open("rb") as file:
        match list(islice(YAML(typ="safe", pure=True).parse(file.read(MOST_BYTES)), 2, 5)):
            case [MappingStartEvent(), ScalarEvent() as first, ScalarEvent() as value] if first.value == key:
                return value.value
    return None


def parse_yaml(text: str | bytes, source: str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _BoundedComposer
    try:
        return yaml.load(text)
    except _OverLimitError as error:
        raise InputError(f"{source} {error}.") from None
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ": ".join(filter(None, (error.context, error.problem)))
        hint = " Indent with spaces, not tabs." if r"'\t'" in problem else ""
        raise InputError(f"{source}{line} is not valid YAML: {problem}.{hint}") from None
    except ReaderError as error:
        raise InputError(f"{source} is not plain text at position {error.position}: save it as UTF-8.") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{source} is not valid YAML: {error}.") from None


def _parse_json(content: bytes, source: str) -> Any:
    try:
        data = json.loads(content, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise InputError(f"{source} {_TOO_DEEP}.") from None
    except ValueError as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from None
    level = [data]
    for _ in range(MOST_LEVELS):
        holders = [
            value.values() if isinstance(value, dict) else value for value in level if type(value) in (dict, list)
        ]
        level = [item for holder in holders for item in holder]
    if level:
        raise InputError(f"{source} {_TOO_DEEP}.")
    return data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} is given twice")
    return dict(pairs)
