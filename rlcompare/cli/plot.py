"""`rlcompare plot`: a figure of the report, as a file."""

from typing import Annotated

import typer

from rlcompare.cli import options


def command(
    stores: Annotated[
        list[str] | None, typer.Argument(metavar="[STORE]...", help="The folders of results. By default, results.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", help="The PNG, SVG or PDF file to write. By default, FIGURE.png."),
    ] = None,
    figure: Annotated[
        str | None,
        typer.Option(
            help="curves (the default), scores, speed, aggregates, profiles, training, statistics or ablations; "
            "or all, which adds each name to the name of the file."
        ),
    ] = None,
    x: Annotated[str, typer.Option("--x", "-x", help="The x axis of curves: steps, episodes or seconds.")] = "steps",
    label: Annotated[list[str] | None, typer.Option(help="A name for a store. Give one for each, in order.")] = None,
    lib: options.OnlyLib = None,
    algorithm: options.OnlyAlgorithm = None,
    env: options.OnlyEnv = None,
    show_seeds: Annotated[bool, typer.Option("--show-seeds", help="Add a thin line for each seed.")] = False,
) -> None:
    """Draw learning curves, with their mean and band over seeds, or another figure of the report."""
    from rlcompare.reporting.plotting import plot

    output = f"{figure or 'curves'}.png" if output is None else output
    drawn = plot(
        stores or "results",
        output,
        figure=figure,
        x=x,
        labels=label,
        library=lib,
        algorithm=algorithm,
        envs=env,
        show_seeds=show_seeds,
    )
    for chart in drawn.values() if isinstance(drawn, dict) else [drawn]:
        print(chart.path)
