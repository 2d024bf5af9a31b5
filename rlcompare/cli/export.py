"""`rlcompare export`."""

from typing import Annotated

import typer

from rlcompare.cli.output import StoreArgument, notice


def command(
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The file or folder to write.")],
    store: StoreArgument = "results",
    format: Annotated[
        str | None, typer.Option(help="csv, sqlite, scores or tensorboard. By default, FILE's suffix tells.")
    ] = None,
    table: Annotated[
        str | None, typer.Option(help="What a CSV holds: evaluations (the default), episodes, metrics or run.")
    ] = None,
    library: Annotated[str | None, typer.Option("--lib", help="Only this library's runs.")] = None,
    algorithm: Annotated[str | None, typer.Option("--algorithm", "--algo", help="Only this algorithm's.")] = None,
    env: Annotated[str | None, typer.Option(help="Only this environment's.")] = None,
    seed: Annotated[int | None, typer.Option(help="Only this seed's.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that is not an earlier export.")] = False,
) -> None:
    """Write a store as CSV, SQLite, PFRL's scores.txt or TensorBoard events."""
    from rlcompare.store.exporting import export

    runs = export(
        store,
        output,
        format=format,
        table=table,
        library=library,
        algorithm=algorithm,
        env=env,
        seed=seed,
        force=force,
        notify=notice,
    )
    print(f"Wrote {len(runs)} {'run' if len(runs) == 1 else 'runs'} to {output}")
