"""The files of settings that tools leave beside their logs. They are read as data: nothing in them is run."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from rlcompare.errors import InputError
from rlcompare.store.importing.sheet import opened


class _Inert(SafeConstructor):
    """Reads a tag that asks for a Python object as that object's name and arguments."""

    def describe(self, tag: str, node: Node) -> Any:
        if isinstance(node, MappingNode):
            return {tag: self.construct_mapping(node, deep=True)}
        if not isinstance(node, SequenceNode):
            return f"{tag.removeprefix('name:')} {node.value}".strip()
        items = self.construct_sequence(node, deep=True)
        if tag == "object/apply:collections.OrderedDict":
            return dict(*items)
        return items if tag == "tuple" else {tag: items}


_Inert.add_multi_constructor("tag:yaml.org,2002:python/", _Inert.describe)


def read_settings(path: Path) -> dict[str, Any]:
    """Return the mapping in a YAML or JSON file as plain JSON values; empty if there is no such file."""
    if not path.is_file():
        return {}
    with opened(path) as file:
        text = file.read()
    try:
        if path.suffix == ".yml":
            yaml = YAML(typ="safe", pure=True)
            yaml.Constructor = _Inert
            text = json.dumps(yaml.load(text), default=str)
        # An object's address differs from run to run, and would keep the seeds of one entry apart.
        settings = json.loads(re.sub(r" at 0x[0-9a-fA-F]+", "", text), parse_constant=str)
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}\nRepair the file, or move it away.") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} does not hold named settings. Repair the file, or move it away.")
    return settings


def take(settings: dict[str, Any], pattern: str) -> dict[str, Any]:
    """Remove the settings whose whole name matches, and return those of them that are set."""
    taken = {name: settings.pop(name) for name in list(settings) if re.fullmatch(pattern, name)}
    return {name: value for name, value in taken.items() if value not in (None, "", [], {})}


def whole(value: Any, least: int = 1) -> int | None:
    """Return a setting as a whole number. Tools write "not set" as null, -1 or a word, which all give None."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return int(value) if is_number and least <= value < 2**63 and value == int(value) else None


def stated(**names: Any) -> Mapping[str, Any]:
    """Return the names that were found, all as text but the seed."""
    return {key: value if key == "seed" else str(value) for key, value in names.items() if value not in (None, "")}


def seed_in(name: str) -> int | None:
    """Return the seed in a name such as "ppo_seed3" or "seed=3"."""
    found = re.search(r"(?<![a-z])seed[-_=]?(\d{1,18})(?!\d)", name, re.IGNORECASE)
    return int(found[1]) if found else None
