"""Which settings count in a run's id."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from rlcompare.adapter.declaration import Algorithm
from rlcompare.plan.translation import Translation
from rlcompare.spec.nesting import nested
from rlcompare.spec.settings import settings_of
from rlcompare.spec.values import setting_value


def counted_settings(
    algorithm: Algorithm, spec: Mapping[str, Any], translation: Translation
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings and the native values that go into the id.

    A shared setting that is newer than store format 1 counts only away from its default. So adding one changes no id,
    and its default must be what runs did without it. The golden traces hold that.
    """
    declared, first = settings_of(algorithm), _first_settings(algorithm.like or algorithm.name)
    idle = {
        name
        for name, value in spec["settings"].items()
        if name not in first
        and name not in algorithm.settings
        and value == setting_value(declared[name], declared[name].default, spec["steps"])
    }
    native = {name: value for row in translation.rows if row.setting not in idle for name, value in row.native.items()}
    return {name: value for name, value in spec["settings"].items() if name not in idle}, nested(native)


@cache
def _first_settings(algorithm: str) -> frozenset[str]:
    """The file never changes. "*" has the settings of every algorithm."""
    names = json.loads(Path(__file__).with_name("first_settings.json").read_bytes())
    return frozenset(f"{names['*']} {names.get(algorithm, '')}".split())
