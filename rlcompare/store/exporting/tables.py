"""Exports that are one file: CSV and SQLite."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rlcompare.store.exporting.cells import TRAINING_RETURN, guarded
from rlcompare.store.read import read_rows
from rlcompare.store.schema import KEYS, SCHEMAS
from rlcompare.store.write import replacing

#: What a row of a CSV carries from its run, so that the file alone says what may be pooled and ranked.
_FROM_RUN = ["label", "status", "library_version", "protocol", "budget", "entry_id", "task_id"]
#: Runs are read this many at a time, so that a store of any size fits in memory.
_BATCH_RUNS = 50
#: "RLcm", in the field of SQLite's header that names the program a database belongs to.
_APPLICATION_ID = 0x524C636D


def batches(runs: pd.DataFrame, table: str) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield a few runs at a time, with their rows of one table."""
    for start in range(0, len(runs), _BATCH_RUNS):
        some = runs.iloc[start : start + _BATCH_RUNS]
        yield some, some if table == "run" else read_rows(some, table)


def _plain(rows: pd.DataFrame, fields: Sequence[pa.Field]) -> pa.Table:
    """Return the rows with only text, numbers and truth values in them."""
    columns = {}
    for field in fields:
        column = pa.array(rows[field.name], field.type, from_pandas=True)
        if pa.types.is_list(field.type):
            column = pa.array([json.dumps(items or []) for items in column.to_pylist()], pa.string())
        elif pa.types.is_timestamp(field.type):
            column = pa.array([time and time.isoformat() for time in column.to_pylist()], pa.string())
        columns[field.name] = column
    return pa.table(columns)


def _csv_fields(table: str) -> list[pa.Field]:
    if table == "run":
        return list(SCHEMAS["run"])
    run_id, *own = SCHEMAS[table]
    return [*own, *map(SCHEMAS["run"].field, _FROM_RUN), run_id]


def _csv_header(table: str) -> bytes:
    header = ",".join(field.name for field in _csv_fields(table))
    return f"{header.replace('episode_return', TRAINING_RETURN) if table == 'episodes' else header}\n".encode()


def is_own_csv(path: Path, table: str) -> bool:
    with path.open("rb") as file:
        return file.read(len(header := _csv_header(table))) == header


def write_csv(runs: pd.DataFrame, path: Path, table: str) -> None:
    """Write one table. In the evaluations, a run that has none gets one row without a step, so that it is counted."""
    with replacing(path) as file:
        file.write(_csv_header(table))
        for some, rows in batches(runs, table):
            if table != "run":
                measured = rows.drop(columns=KEYS.names[1:])
                how = "left" if table == "evaluations" else "inner"
                rows = some[[*KEYS.names, *_FROM_RUN]].merge(measured, on="run_id", how=how)
            plain = _plain(rows, _csv_fields(table))
            safe = pa.table([_guarded(column) for column in plain.columns], plain.column_names)
            pyarrow.csv.write_csv(safe, file, pyarrow.csv.WriteOptions(include_header=False))


def _guarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_string(column.type):
        return column
    distinct = pc.unique(column)
    safe = pa.array([text and guarded(text) for text in distinct.to_pylist()], pa.string())
    return pc.take(safe, pc.index_in(column, distinct))


def is_own_sqlite(path: Path) -> bool:
    """Tell whether this is an exported database to which nobody has added a table or view."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            owner = database.execute("PRAGMA application_id").fetchone()[0]
            names = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type != 'index'")}
    except sqlite3.Error:
        return False
    return owner == _APPLICATION_ID and names == set(SCHEMAS)


def write_sqlite(runs: pd.DataFrame, path: Path) -> None:
    """Write the four tables. Every row carries its run's `status`."""
    with replacing(path) as file, closing(sqlite3.connect(file.name)) as database:
        # The file is put in place only once whole, so it needs no journal.
        database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA application_id = {_APPLICATION_ID};")
        for table, schema in SCHEMAS.items():
            fields = list(schema) if table == "run" else [*schema, SCHEMAS["run"].field("status")]
            database.execute(f"CREATE TABLE {table} ({', '.join(f'{f.name} {_sql_type(f.type)}' for f in fields)})")
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(fields))})"
            for some, rows in batches(runs, table):
                marked = rows if table == "run" else rows.merge(some[["run_id", "status"]], on="run_id")
                for batch in _plain(marked, fields).to_batches(max_chunksize=50_000):
                    # Through NumPy, which makes Python's objects many times faster; SQLite stores NaN as NULL.
                    columns = (column.to_numpy(zero_copy_only=False).tolist() for column in batch.columns)
                    database.executemany(insert, zip(*columns, strict=True))
            database.execute(f"CREATE INDEX {table}_run_id ON {table} (run_id)")
        database.commit()


def _sql_type(arrow_type: pa.DataType) -> str:
    if pa.types.is_integer(arrow_type) or pa.types.is_boolean(arrow_type):
        return "INTEGER"
    return "REAL" if pa.types.is_floating(arrow_type) else "TEXT"
