"""Printing: results go to stdout, notices to stderr."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
StoreArgument = Annotated[str, typer.Argument(metavar="[STORE]", help="The folder that holds the results.")]

#: Rich takes most of a millisecond for each row, so a longer table is printed without it.
_LONGEST_WRAPPED = 200
TEXT_WIDTH, _INDENT = 100, "  "


def notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_paragraph(sentences: Sequence[str], whole: str | None = None) -> None:
    """Print indented lines that break between sentences where they can. An ending `whole` is a command to copy."""
    width = min(shutil.get_terminal_size().columns, TEXT_WIDTH) if sys.stdout.isatty() else TEXT_WIDTH
    if whole:
        sentences = [*sentences[:-1], sentences[-1].removesuffix(whole).rstrip()]
    lines: list[str] = []
    for sentence in sentences:
        if lines and len(lines[-1]) + 1 + len(sentence) <= width:
            lines[-1] += f" {sentence}"
        else:
            wrapper = textwrap.TextWrapper(
                width, _INDENT * bool(lines), _INDENT, break_long_words=False, break_on_hyphens=False
            )
            lines += wrapper.wrap(sentence)
    if whole:
        lines[-1] += f" {whole}" if len(lines[-1]) + 1 + len(whole) <= width else f"\n{_INDENT * 2}{whole}"
    print(*lines, sep="\n")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: Collection[str] = ()) -> None:
    """Print cells as plain text, with the `numeric` columns aligned right. Only a terminal wraps a short table."""
    rows = list(rows)
    if len(rows) > _LONGEST_WRAPPED:
        _print_unwrapped(headers, rows, numeric)
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(Text(header), justify="right" if header in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def _print_unwrapped(headers: Sequence[str], rows: Sequence[Sequence[str]], numeric: Collection[str]) -> None:
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(headers, *rows, strict=True)]
    pads = [str.rjust if header in numeric else str.ljust for header in headers]
    lines = [
        "  ".join(
            pad(cell, width + len(cell) - cell_len(cell)) for pad, cell, width in zip(pads, row, widths, strict=True)
        )
        for row in (headers, *rows)
    ]
    print(lines[0], "-" * cell_len(lines[0]), *lines[1:], sep="\n")


def print_json(value: Any) -> None:
    """Print strict JSON. Frames become lists of records, and missing or infinite numbers become null."""
    print(json.dumps(_plain(value), indent=2, default=str, allow_nan=False))


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):
        return _plain(value.astype(object).where(value.notna(), None).to_dict("records"))
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_frame(frame: Any) -> None:
    """Print a pandas frame, leaving out the columns that are empty throughout."""
    frame = frame.dropna(axis="columns", how="all") if len(frame) else frame
    cells = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
    rows = [[_cell(value) for value in row] for row in cells]
    print_table(list(frame.columns), rows, numeric=list(frame.select_dtypes("number").columns))


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.2f}" if value == 0 or 0.1 <= abs(value) < 1e9 else f"{value:.3g}"
