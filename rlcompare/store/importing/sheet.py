"""A table in a text file, as a program wrote it or as a spreadsheet saved it again."""

import csv
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rlcompare.errors import InputError
from rlcompare.store.importing import numbers

DELIMITERS = ",;\t|"
#: How far down the header may stand, below a title and notes.
HEADER_LINES = 30
#: Rows are packed this many at a time: as Python strings they take ten times the room.
_BATCH_ROWS = 20_000
#: The ways in which tools write that they have no value.
_NO_VALUE = ["", "nan", "na", "n/a", "#n/a", "none", "null"]
CUT_OFF = "The log's last line is cut off, and was left out."


@dataclass(frozen=True)
class Header:
    path: Path
    line: int
    delimiter: str
    #: In lower case, with underscores for spaces and hyphens.
    names: Sequence[str]
    above: Sequence[str]


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 text file, turning what can go wrong with it into a message."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text in the UTF-8 encoding. Save it again as 'CSV UTF-8'.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def find_header(path: Path, known: Collection[str]) -> Header | None:
    """Return the line near the top that has the most of the known column names, if any has one."""
    csv.field_size_limit(2**31 - 1)  # RLlib writes whole arrays into one cell.
    best, most = None, 0
    above: list[str] = []
    with opened(path) as file:
        for text in islice(file, HEADER_LINES):
            for delimiter in DELIMITERS:
                names = _names(next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), []))
                if (count := len(set(names).intersection(known))) > most:
                    best, most = Header(path, len(above) + 1, delimiter, names, tuple(above)), count
            above.append(text)
    return best


def as_seen(text: str) -> str:
    """Return text as it looks: any run of spaces is one plain space, and characters of no width are gone."""
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # A terminal's colours.
    text = re.sub(r"(?<![^\x00-\x7f])[\u200c\u200d]+", "", text)  # Elsewhere they shape emoji and Persian words.
    kept = (char for char in text if char in "\n\t\u200c\u200d" or unicodedata.category(char) not in ("Cc", "Cf"))
    return unicodedata.normalize("NFC", re.sub(r"[^\S\n]+", " ", "".join(kept)).strip())


def _names(cells: Sequence[str]) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", cell.strip().casefold()) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


@dataclass(frozen=True)
class Sheet:
    """Some columns of a table, as text. Each way to read a column names the line of a cell that does not fit."""

    header: Header
    cells: pa.Table
    lines: np.ndarray
    #: The columns whose spelling tells the decimal mark.
    numeric: Collection[str]
    decimal: str | None
    #: The delimiter that the file's own writer uses, always with decimal points.
    usual_delimiter: str
    caveats: tuple[str, ...]

    @classmethod
    def read(
        cls,
        header: Header,
        numeric: Collection[str],
        decimal: str | None,
        *,
        also: Callable[[str], bool] = lambda name: False,
        usual_delimiter: str = ",",
        is_log: bool = True,
    ) -> "Sheet":
        """Read those of the `numeric` columns that are there, and the others for which `also` holds.

        The last row of a log may be cut off, since its writer may have been killed. Any other short row is refused.
        """
        places = [place for place, name in enumerate(header.names) if name and (name in numeric or also(name))]
        names = [header.names[place] for place in places]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"{header.path} has two columns named {name!r}. Rename or delete one.")
        schema = pa.schema([(name, pa.string()) for name in names])
        caveats: list[str] = []
        rows, pick = _rows(header, caveats if is_log else None), itemgetter(*places, -1)
        batches = []
        lines: list[int] = []
        while batch := [pick(row) for row in islice(rows, _BATCH_ROWS)]:
            *columns, batch_lines = zip(*batch, strict=True)
            batches.append(pa.record_batch([pc.utf8_trim_whitespace(pa.array(c)) for c in columns], schema=schema))
            lines.extend(batch_lines)
        cells = pa.Table.from_batches(batches, schema)
        return cls(header, cells, np.array(lines, dtype=np.int64), numeric, decimal, usual_delimiter, tuple(caveats))

    def __contains__(self, name: str) -> bool:
        return name in self.cells.column_names

    def __len__(self) -> int:
        return len(self.lines)

    def texts(self, name: str) -> pd.Categorical:
        texts = self.cells[name].dictionary_encode().to_pandas()
        return pd.Categorical(texts.map(partial(unicodedata.normalize, "NFC")))  # macOS stores accents apart.

    def labels(self, name: str) -> pd.Categorical:
        return pd.Categorical(self.texts(name).map(as_seen, na_action="ignore"))

    def blank(self, name: str) -> np.ndarray:
        return pc.is_in(pc.utf8_lower(self.cells[name]), pa.array(_NO_VALUE)).to_numpy()

    def numbers_or_nan(self, name: str) -> np.ndarray:
        """Read a column that nothing depends on, with NaN for whatever is no number."""
        column = self.cells[name]
        if self._mark == ".":
            try:
                return pc.cast(column, pa.float64()).to_numpy()
            except pa.ArrowInvalid:
                pass
        distinct = pc.unique(column)
        values = np.array([numbers.parse(text, self._mark) for text in distinct.to_pylist()], dtype=float)
        return values[pc.index_in(column, distinct).to_numpy()]

    def numbers(self, name: str, optional: np.ndarray | bool = False) -> np.ndarray:
        """Read finite numbers. In the `optional` rows a cell may be blank, which gives NaN."""
        values = self.numbers_or_nan(name)
        if not (finite := np.isfinite(values)).all():
            self.require(finite | (optional & self.blank(name)), name, "is not a finite number")
        return values

    def counts(self, name: str, optional: np.ndarray | bool = False) -> pd.arrays.IntegerArray:
        """Read whole numbers from 0 up."""
        values = self.numbers(name, optional)
        self.require(~(values < 0), name, "is negative")
        return self.integers(name, optional)

    def integers(self, name: str, optional: np.ndarray | bool = False) -> pd.arrays.IntegerArray:
        try:  # Not through floats, which would make two long seeds one.
            return pd.array(pc.cast(self.cells[name], pa.int64()).to_numpy(), dtype="Int64")
        except pa.ArrowInvalid:
            values = self.numbers(name, optional)
        self.require(~(values % 1 > 0), name, "is not a whole number")
        self.require(~(np.abs(values) > 2**53), name, "is too large")
        return pd.array(values, dtype="Int64")

    def require(self, good: np.ndarray, name: str, fault: str, fix: str = "Correct it, or delete the row.") -> None:
        """Refuse the file at the first row that is not `good`."""
        if not good.all():
            row = int(np.argmin(good))
            text = self.cells[name][row].as_py()
            problem = f"{name} {text[:60]!r} {fault}" if text else f"{name} is empty"
            raise InputError(f"{self.header.path}, line {self.lines[row]}: {problem}. {fix}")

    @cached_property
    def _mark(self) -> str:
        """The decimal mark that the numbers show. The user's word counts only where they do not."""
        columns = {name: self.cells[name] for name in self.cells.column_names if name in self.numeric}
        commas = any(pc.any(pc.match_substring(column, ",")).as_py() for column in columns.values())
        if self.header.delimiter == self.usual_delimiter and not commas and self.decimal != ",":
            return "."
        shown: dict[str | None, tuple[str, str]] = {}
        for name, column in columns.items():
            for mark, text in numbers.marks_shown(pc.unique(column).to_pylist()).items():
                shown.setdefault(mark, (name, text))
        if "." in shown and "," in shown:
            self._refuse(*shown[","], f"has a decimal comma, but {shown['.'][1]!r} has a point", "Use one throughout.")
        if list(shown) == [None]:
            if self.decimal:
                return self.decimal
            name, text = shown[None]
            readings = " or ".join(f"{numbers.parse(text, mark):.12g}" for mark in ".,")
            self._refuse(name, text, f"could be {readings}", "Give the decimal mark: --decimal . or --decimal ,")
        return "," if "," in shown else "."

    def _refuse(self, name: str, text: str, fault: str, fix: str) -> None:
        self.require(pc.not_equal(self.cells[name], text).to_numpy(), name, fault, fix)


def _rows(header: Header, caveats: list[str] | None) -> Iterator[list]:
    """Yield the cells of each row that holds data, then its line number. Given `caveats`, the last may be cut off."""
    width = len(header.names)
    with opened(header.path) as file:
        reader = csv.reader(islice(file, header.line - 1, None), delimiter=header.delimiter, skipinitialspace=True)
        titles = next(reader, None)
        line = header.line + 1
        for row in reader:
            # Files that were joined repeat their header.
            if "".join(row).strip() and row != titles:
                if len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
                    if (
                        caveats is not None
                        and len(row) < width
                        and next(reader, None) is None
                        and _ends_mid_line(header)
                    ):
                        caveats.append(CUT_OFF)
                        return
                    raise InputError(f"{header.path}, line {line}: {_misfit(len(row), width)}")
                yield [*row, line]
            line = header.line + reader.line_num


def _ends_mid_line(header: Header) -> bool:
    with header.path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() not in b"\r\n"


def _misfit(cells: int, columns: int) -> str:
    if cells > columns:
        cause = "Put quotes around a number or name that holds the delimiter, as a decimal comma does."
    else:
        cause = "If it is a note, or was cut off, delete it; otherwise look for a quote that is not closed."
    return f"the header has {columns} columns, but this row has {cells}. {cause}"
