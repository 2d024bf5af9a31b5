"""`rlcompare compare`: answers, scores and verdicts."""

import math
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from rlcompare.cli import options
from rlcompare.cli.output import TEXT_WIDTH, JsonOption, StoreArgument, print_json, print_paragraph, print_table
from rlcompare.errors import InputError

if TYPE_CHECKING:
    from rlcompare.analysis.comparison import Comparison
    from rlcompare.analysis.display import Table

MarginOption = Annotated[
    float | None,
    typer.Option(
        help="The largest gap in return that does not matter. "
        "By default, 5% of the distance from the step-0 score to the best entry's."
    ),
]
ThresholdOption = Annotated[float | None, typer.Option(help="Also compare the steps taken to reach this return.")]
AgainstOption = Annotated[str | None, typer.Option(metavar="ENTRY", help="Ask only which entries beat this one.")]


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    LATEX = "latex"


def command(
    store: StoreArgument = "results",
    measure: Annotated[
        list[str] | None,
        typer.Option(help="Only these measures, such as final_return or train_seconds. The answers rank by the first."),
    ] = None,
    against: AgainstOption = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Also print the verdict on each pair.")] = False,
    lib: options.OnlyLib = None,
    algorithm: options.OnlyAlgorithm = None,
    env: options.OnlyEnv = None,
    margin: MarginOption = None,
    threshold: ThresholdOption = None,
    form: Annotated[Format, typer.Option("--format", help="How to write the tables.")] = Format.TEXT,
    as_json: JsonOption = False,
) -> None:
    """Say which entry to take, why, and what that could cost."""
    from rlcompare.analysis.comparison import compare

    if as_json and form != Format.TEXT:
        raise InputError(f"--json and --format {form} ask for different outputs. Give one of them.")
    comparison = compare(
        store,
        measures=measure,
        margin=margin,
        threshold=threshold,
        against=against,
        library=lib,
        algorithm=algorithm,
        env=env,
    )
    print_comparison(comparison, as_json=as_json, form=form, pairs=pairs)


def print_comparison(
    comparison: "Comparison", *, as_json: bool = False, form: Format = Format.TEXT, pairs: bool = False
) -> None:
    """Print the answers, the tables and then the notes. The notes go to stdout too: they are part of the result."""
    if as_json:
        print_json(comparison.to_dict())
        return
    from rlcompare.analysis.display import tables

    answers = [[f"{row.question}: {row.sentences[0]}", *row.sentences[1:]] for row in comparison.answers.itertuples()]
    notes = [f"Note: {note}" for note in comparison.notes if pairs or note not in comparison.pair_notes]
    if form == Format.TEXT:
        for sentences, command in zip(answers, comparison.answers["next"], strict=True):
            print_paragraph(sentences, whole=command)
        for place, table in enumerate(tables(comparison, pairs)):
            print(f"\n{table.title}" if pairs or not place else table.title)
            if table.rows:
                _print_fitted(table)
            for remark in table.remarks:
                print_paragraph([remark])
        for note in notes:
            print_paragraph([note])
        return
    from rlcompare.reporting.tables import latex, latex_text, markdown, markdown_text

    write, escape = (markdown, markdown_text) if form == Format.MARKDOWN else (latex, latex_text)
    blocks = [escape(" ".join(sentences)) for sentences in answers]
    for table in tables(comparison, pairs):
        grid = [write(table.headers, table.rows, numeric=table.numeric)] if table.rows else []
        blocks += [escape(table.title), *grid, *map(escape, table.remarks)]
    print(*blocks, *map(escape, notes), sep="\n\n")


def _print_fitted(table: "Table") -> None:
    """In too narrow a terminal, put each interval below its estimate, and what is still too much in a second table."""
    columns = dict(zip(table.headers, zip(table.headers, *table.rows, strict=True), strict=True))
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    if _width(columns.values()) > min(room, TEXT_WIDTH):
        columns.pop("steps/s", None)  # The seconds say the same.
    if _width(columns.values()) > room:
        for header in columns.keys() & table.numeric:
            cells = (re.sub(r" (?=[\[(])", "\n", cell, count=1) for cell in columns[header][1:])
            columns[header] = (header.replace(" ", "\n", 1), *cells)
    names = [column for header, column in columns.items() if header not in table.numeric]
    parts = [list(names)]
    for column in (column for header, column in columns.items() if header in table.numeric):
        if table.kind == "entries" and len(parts[-1]) > len(names) and _width([*parts[-1], column]) > room:
            parts.append(list(names))
        parts[-1].append(column)
    for part in parts:
        headers, *rows = zip(*part, strict=True)
        print_table(headers, rows, numeric=headers[len(names) :])


def _width(columns: Iterable[Sequence[str]]) -> int:
    return sum(max(len(line) for cell in column for line in cell.split("\n")) + 2 for column in columns) - 2
