"""Reading config text. It is data: nothing in it is evaluated."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from rlcompare.errors import InputError


def read_config(path: Path) -> Any:
    """Return the data in a YAML or JSON file."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix.lower() != ".json":
        data = parse_yaml(content, str(path))
    else:
        try:
            data = json.loads(content, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON: {error}.") from None
    if data is None:
        raise InputError(f"{path} is empty.")
    return data


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ": ".join(filter(None, (error.context, error.problem)))
        hint = " Indent with spaces, not tabs." if r"'\t'" in problem else ""
        raise InputError(f"{source}{line} is not valid YAML: {problem}.{hint}") from None
    except ReaderError as error:
        raise InputError(f"{source} is not plain text at position {error.position}: save it as UTF-8.") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{source} is not valid YAML: {error}.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} is given twice")
    return dict(pairs)
