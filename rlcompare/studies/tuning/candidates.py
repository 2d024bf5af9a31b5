"""Turning drawn values into entries on the untuned entries' own task, and an entry into a preset."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from rlcompare.errors import InputError
from rlcompare.plan import Entry
from rlcompare.plan.variants import portable_settings, replanned
from rlcompare.registry import discover
from rlcompare.store.paths import map_texts, relative
from rlcompare.store.write import replacing


class Candidates:
    def __init__(self, untuned: Sequence[Entry]) -> None:
        self._untuned, self._registry = untuned, discover()
        self._planned: dict[str, dict[str, Entry] | InputError] = {}

    def entry(self, library: str, drawn: Mapping[str, Any]) -> Entry:
        """Raise InputError if any library refuses the values, so that none searches where another cannot."""
        if (key := json.dumps(drawn)) not in self._planned:
            try:
                self._planned[key] = {entry.library.title: self._changed(entry, drawn) for entry in self._untuned}
            except InputError as refusal:
                self._planned[key] = refusal
        if isinstance(planned := self._planned[key], InputError):
            raise planned
        return planned[library]

    def _changed(self, entry: Entry, drawn: Mapping[str, Any]) -> Entry:
        return replanned(entry, {**portable_settings(entry), **drawn}, self._registry)


def write_preset(entry: Entry, folder: Path, origin: str) -> Path:
    """Write every value of an entry, so that no other preset shows through. Another result gets another name."""
    words = f"{entry.library.name} {entry.algorithm.name} {entry.env.id} {entry.entry_id[:8]}"
    path = folder / f"{re.sub(r'[^A-Za-z0-9]+', '-', words)}.yaml"
    preset: dict[str, Any] = {"algorithm": entry.algorithm.name, "label": entry.label}
    preset |= {key: entry.spec[key] for key in ("steps", "evaluation", "native")}
    preset["settings"] = portable_settings(entry)
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.default_flow_style = None
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(f"# For {relative(entry.library.title)} on {entry.env.id}: {origin}\n".encode())
        yaml.dump({key: map_texts(relative, value) for key, value in preset.items() if value}, file)
    return path
