"""Writing a run, so that a reader never sees half a file and a finished result is never lost."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from rlcompare.store import claims
from rlcompare.store.layout import BEST_POLICY_FILE, FORCED_FILE, POLICY_FILE, SNAPSHOT_FILE, Slot, table_file
from rlcompare.store.paths import anonymous, map_texts, shortened
from rlcompare.store.schema import FINISHED, FORMAT_VERSION, KEYS, OWN_PROTOCOL, SCHEMAS

#: What reading a missing or damaged table raises.
UNREADABLE = (OSError, UnicodeDecodeError, pa.ArrowException)
_RUN_TYPES = dict(zip(SCHEMAS["run"].names, SCHEMAS["run"].types, strict=True))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    claims.require_own()
    partial = path.with_name(f".{path.name}.{uuid4().hex[:12]}")  # Machines that share a store repeat process ids.
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        claims.require_own()
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_table(folder: Path, table: str, keys: Mapping[str, Any], columns: Mapping[str, Collection[Any]]) -> None:
    """Write one table of a run. The keys are repeated on each row, and columns not given are null."""
    schema = SCHEMAS[table]
    if unknown := set(columns) - set(schema.names):
        raise KeyError(f"The table {table!r} has no column {sorted(unknown)}.")
    rows = len(next(iter(columns.values()), ()))
    arrays = [
        pa.array(columns[field.name], field.type)
        if field.name in columns
        else pa.repeat(pa.scalar(keys[field.name] if field.name in KEYS.names else None, field.type), rows)
        for field in schema
    ]
    with replacing(table_file(folder, table)) as file:
        pq.write_table(
            pa.Table.from_arrays(arrays, schema=schema), file, write_statistics=False, write_page_checksum=True
        )


def write_run(folder: Path, row: Mapping[str, Any]) -> None:
    """An error or a caveat may quote anything, so paths are taken out of them here."""
    row = {**row, "error": map_texts(anonymous, row.get("error")), "caveats": map_texts(shortened, row.get("caveats"))}
    write_table(
        folder, "run", row, {name: [value] for name, value in {**row, "format_version": FORMAT_VERSION}.items()}
    )


def read_table(file: Path, columns: Sequence[str] | None = None) -> pa.Table:
    # One read of the whole file is the quickest for small files, and no rename can come in the middle of it.
    parquet = pq.ParquetFile(pa.BufferReader(file.read_bytes()), pre_buffer=False, page_checksum_verification=True)
    return parquet.read(columns, use_threads=False)


def read_run_table(folder: Path) -> pa.Table:
    """Read a run's own table, and check what its footer says, which no checksum covers."""
    table = read_table(table_file(folder, "run"))
    if len(table) != 1 or not (table.schema == SCHEMAS["run"] or _is_of_another_release(table)):
        raise pa.ArrowInvalid("It does not have the columns of one run")
    if any(table[name].null_count for name in ("run_id", "entry_id", "task_id", "status")):
        raise pa.ArrowInvalid("Its row is incomplete")
    return table


def _is_of_another_release(table: pa.Table) -> bool:
    """Within one format, an earlier release wrote fewer columns and a later one more, but none wrote others."""
    types = dict(zip(table.column_names, table.schema.types, strict=True))
    is_newer = types.get("format_version") == pa.int64() and (table["format_version"][0].as_py() or 0) > FORMAT_VERSION
    return is_newer or types.items() <= _RUN_TYPES.items() or types.items() >= _RUN_TYPES.items()


def read_run(folder: Path) -> dict[str, Any]:
    """Return the one row of a run's own table."""
    return read_run_table(folder).to_pylist()[0]


def amend(folder: Path, **changes: Any) -> None:
    """Change columns of a run's own row."""
    write_run(folder, {**read_run(folder), **changes})


def steps_so_far(folder: Path) -> int:
    try:
        return read_run(folder)["steps"]
    except UNREADABLE:
        return 0


def is_whole(folder: Path) -> bool:
    """Tell whether every table of a run, and its final and best policy if it was trained here, is there undamaged."""
    try:
        row = read_run(folder)
        for table in SCHEMAS.keys() - {"run"}:
            read_table(table_file(folder, table))
        due = {POLICY_FILE: row["protocol"] == OWN_PROTOCOL, BEST_POLICY_FILE: row.get("best_step") is not None}
        for policy in filter(due.get, due):
            with ZipFile(folder / policy) as archive:
                if archive.testzip():
                    return False
    except (*UNREADABLE, BadZipFile):
        return False
    return True


def begin(slot: Slot, row: Mapping[str, Any], keep: bool = False) -> Path:
    """Start an attempt in place of any earlier one, and return its folder. The caller holds the slot's lock.

    With `keep`, it takes over the earlier one's files, to go on from them.
    """
    if keep:
        for partial in slot.unfinished.rglob(".*"):
            partial.unlink()
        row = {**row, "steps": steps_so_far(slot.unfinished)}
    else:
        shutil.rmtree(slot.unfinished, ignore_errors=True)
        slot.unfinished.mkdir(parents=True)
    write_run(slot.unfinished, row)
    return slot.unfinished


def publish(slot: Slot) -> None:
    """Move a whole attempt into place, over any earlier result. The caller holds the slot's lock.

    The attempt's row says "finished" before this is called. So if the process dies between the two renames, readers
    take the attempt as the result, and `recover` completes the move.
    """
    claims.require_own()
    for name in (SNAPSHOT_FILE, FORCED_FILE):
        (slot.unfinished / name).unlink(missing_ok=True)
    slot.finished.parent.mkdir(exist_ok=True)
    replaced = slot.unfinished.with_name(f".{slot.name}.replaced")
    shutil.rmtree(replaced, ignore_errors=True)
    if slot.finished.exists():
        slot.finished.rename(replaced)
    slot.unfinished.rename(slot.finished)
    shutil.rmtree(replaced, ignore_errors=True)


def recover(slot: Slot) -> None:
    """Publish an attempt that was whole when its process died. The caller holds the slot's lock."""
    try:
        whole = read_run(slot.unfinished)["status"] == FINISHED
    except UNREADABLE:
        return
    if whole:
        publish(slot)
