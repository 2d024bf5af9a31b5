"""`rlcompare compare`: scores and verdicts."""

import re
import shutil
import sys
from enum import StrEnum
from itertools import compress
from typing import TYPE_CHECKING, Annotated

import typer

from rlcompare.cli.output import JsonOption, StoreArgument, print_json, print_table
from rlcompare.errors import InputError

if TYPE_CHECKING:
    from rlcompare.analysis.comparison import Comparison
    from rlcompare.analysis.display import Table

MarginOption = Annotated[
    float | None,
    typer.Option(
        help="The largest gap in return that counts as equivalent. "
        "By default, 5% of the distance from the step-0 score to the best entry's."
    ),
]
ThresholdOption = Annotated[float | None, typer.Option(help="Also compare the steps taken to reach this return.")]


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    LATEX = "latex"


def command(
    store: StoreArgument = "results",
    measure: Annotated[
        list[str] | None,
        typer.Option(help="Only these measures, such as final_return, mean_return or train_seconds. Takes commas."),
    ] = None,
    margin: MarginOption = None,
    threshold: ThresholdOption = None,
    form: Annotated[Format, typer.Option("--format", help="How to write the tables.")] = Format.TEXT,
    as_json: JsonOption = False,
) -> None:
    """Say which entry does better on each environment, and whether the gap is real."""
    from rlcompare.analysis.comparison import compare

    if as_json and form != Format.TEXT:
        raise InputError(f"--json and --format {form} ask for different outputs. Give one of them.")
    print_comparison(compare(store, measures=measure, margin=margin, threshold=threshold), as_json=as_json, form=form)


def print_comparison(comparison: "Comparison", *, as_json: bool = False, form: Format = Format.TEXT) -> None:
    """Print the tables and then the notes. The notes go to stdout too: they are part of the result."""
    if as_json:
        print_json(comparison.to_dict())
        return
    from rlcompare.analysis.display import tables

    notes = [f"Note: {note}" for note in comparison.notes]
    if form == Format.TEXT:
        for table in tables(comparison):
            print(table.title)
            if table.rows:
                _print_fitted(table)
            print(*table.remarks, "", sep="\n")
        print(*notes, sep="\n", end="\n" if notes else "")
        return
    from rlcompare.reporting.tables import latex, latex_text, markdown, markdown_text

    write, escape = (markdown, markdown_text) if form == Format.MARKDOWN else (latex, latex_text)
    blocks = []
    for table in tables(comparison):
        grid = [write(table.headers, table.rows, numeric=table.numeric)] if table.rows else []
        blocks += [escape(table.title), *grid, *map(escape, table.remarks)]
    print(*blocks, *map(escape, notes), sep="\n\n")


def _print_fitted(table: "Table") -> None:
    """Put each interval below its estimate if the terminal is too narrow, which would else break it anywhere."""
    headers, rows = table.headers, table.rows
    numeric = [header in table.numeric for header in headers]
    width = sum(max(map(len, column)) + 2 for column in zip(headers, *rows, strict=True)) - 2
    if sys.stdout.isatty() and width > shutil.get_terminal_size().columns:

        def stacked(cells: tuple[str, ...], space: str) -> tuple[str, ...]:
            pairs = zip(cells, numeric, strict=True)
            return tuple(re.sub(space, "\n", cell, count=1) if is_number else cell for cell, is_number in pairs)

        headers, rows = stacked(headers, " "), tuple(stacked(row, r" (?=[\[(])") for row in rows)
    print_table(headers, rows, numeric=list(compress(headers, numeric)))
