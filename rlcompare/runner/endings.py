"""Recording an end that a run's worker could not record itself."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
from filelock import Timeout

from rlcompare.store import write
from rlcompare.store.layout import Slot, table_file
from rlcompare.store.schema import FINISHED, RUNNING


def record_end(slot: Slot, row: Mapping[str, Any], status: str, error: str | None, *, overrule: bool = False) -> None:
    """`row` is the planned one. An end that is stored already stands, unless told to `overrule` it.

    A full disk must not stop the other runs here.
    """
    with suppress(Timeout, OSError, pa.ArrowException), slot.lock().acquire(timeout=1):
        if not table_file(slot.unfinished, "run").exists():
            if error:
                write.begin(slot, {**row, "status": status, "error": error, "steps": 0})
        elif (stored := write.read_run(slot.unfinished)["status"]) == RUNNING or (overrule and stored != FINISHED):
            write.amend(slot.unfinished, status=status, error=error)
