"""The part of a run's row that is known before it trains."""

import json
import os
import platform
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from rlcompare.dependencies.records import to_cell
from rlcompare.plan import Run
from rlcompare.store.origin import machine_id, signed_columns
from rlcompare.store.paths import relative
from rlcompare.store.schema import OWN_PROTOCOL


def planned_row(run: Run, jobs: int) -> dict[str, Any]:
    entry = run.entry
    return {
        **run.keys,
        "entry_id": entry.entry_id,
        "task_id": entry.task_id,
        "label": entry.label,
        "library_version": entry.versions[entry.library.distributions[0]],
        "mode": entry.spec["mode"],
        "protocol": OWN_PROTOCOL,
        "budget": entry.spec["steps"],
        "device": entry.device_kind,
        "jobs": jobs,
        "caveats": [relative(caveat) for caveat in entry.caveats],
        **signed_columns({**entry.spec, "seed": run.seed}, entry.translation.native, entry.explanation),
        "versions": json.dumps({**entry.versions, **_own_versions()}),
        "dependencies": to_cell(entry.dependencies),
        "ranked_as": entry.ranked_as and json.dumps(entry.ranked_as),
        "host": json.dumps({"machine": machine_id(platform.node()), **_hardware()}),
    }


@cache
def _own_versions() -> dict[str, str]:
    return {"rlcompare": metadata.version("rlcompare"), "python": platform.python_version()}


@cache
def _hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    return {"cpu": cpu, "cores": os.cpu_count(), "system": platform.system()}
