"""The part of a run's row that is known before it trains."""

import json
import os
import platform
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from rlcompare.plan import Run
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
        "caveats": entry.caveats,
        "spec": json.dumps({**entry.spec, "seed": run.seed}),
        "native": json.dumps(entry.translation.native),
        "explanation": json.dumps(entry.explanation),
        "versions": json.dumps({**entry.versions, **_own_versions()}),
        "host": _host(),
    }


@cache
def _own_versions() -> dict[str, str]:
    return {"rlcompare": metadata.version("rlcompare"), "python": platform.python_version()}


@cache
def _host() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    return json.dumps({"name": platform.node(), "cpu": cpu, "cores": os.cpu_count(), "system": platform.system()})
