"""`rlcompare report`: one HTML page."""

from typing import Annotated

import typer

from rlcompare.cli import options
from rlcompare.cli.compare import AgainstOption, MarginOption, ThresholdOption
from rlcompare.cli.output import StoreArgument


def command(
    store: StoreArgument = "results",
    output: Annotated[str, typer.Option("--output", "-o", help="The HTML file to write.")] = "report.html",
    title: Annotated[str | None, typer.Option(help="The heading. By default, what was compared on what.")] = None,
    against: AgainstOption = None,
    lib: options.OnlyLib = None,
    algorithm: options.OnlyAlgorithm = None,
    env: options.OnlyEnv = None,
    margin: MarginOption = None,
    threshold: ThresholdOption = None,
) -> None:
    """Write the answers, the figures and how to reproduce them on one page that works offline."""
    from rlcompare.reporting.page import report

    path = report(
        store,
        output,
        title=title,
        margin=margin,
        threshold=threshold,
        against=against,
        library=lib,
        algorithm=algorithm,
        env=env,
    )
    print(path)
