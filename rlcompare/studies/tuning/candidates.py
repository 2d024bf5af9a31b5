"""Turning drawn values into entries on the untuned entries' own task, and an entry into a preset."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from rlcompare.errors import InputError
from rlcompare.plan import Entry, make_plan
from rlcompare.plan.layers import Preset
from rlcompare.registry import discover
from rlcompare.spec.request import Request
from rlcompare.spec.study import Layer, Study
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
        # As a preset's values, which may include some that another drawn value switches off.
        item = Preset(algorithm=entry.algorithm.name, settings={**_settings(entry), **drawn})
        study = Study.parse({**entry.spec, "settings": {}}, "").model_copy(update={"algorithms": [item]})
        plan = make_plan(Request(study, Layer(), "", Path()), self._registry, lambda _: [entry.env])
        plan.require_supported()
        return plan.entries[0]


def write_preset(entry: Entry, folder: Path, origin: str) -> Path:
    """Write every value of an entry, so that no other preset shows through. Another result gets another name."""
    words = f"{entry.library.name} {entry.algorithm.name} {entry.env.id} {entry.entry_id[:8]}"
    path = folder / f"{re.sub(r'[^A-Za-z0-9]+', '-', words)}.yaml"
    preset: dict[str, Any] = {"algorithm": entry.algorithm.name, "label": entry.label}
    preset |= {key: entry.spec[key] for key in ("steps", "evaluation", "native")} | {"settings": _settings(entry)}
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.default_flow_style = None
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(f"# For {entry.library.title} on {entry.env.id}: {origin}\n".encode())
        yaml.dump({key: value for key, value in preset.items() if value}, file)
    return path


def _settings(entry: Entry) -> dict[str, Any]:
    """A dataset may have been named from beside a study."""
    dataset = {"dataset": entry.inputs["dataset"].path} if "dataset" in entry.inputs else {}
    return {**entry.spec["settings"], **dataset}
