"""`rlcompare probe`: test an adapter by its behaviour."""

from typing import Annotated

import typer

from rlcompare.cli import options
from rlcompare.cli.output import JsonOption, notice, print_json, print_table


def command(
    algorithms: Annotated[
        str | None, typer.Argument(metavar="[ALGO]", help="Algorithms, with commas between. The default is all.")
    ] = None,
    lib: options.Lib = None,
    check: Annotated[list[str] | None, typer.Option(metavar="NAMES", help="Only these checks.")] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="The seed of the trials.")] = 0,
    jobs: options.Jobs = None,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Train each algorithm on tiny environments, and say which rules it keeps."""
    from rlcompare.probes.kit import FAIL, probe

    notice("Probing. This takes from ten seconds to a few minutes an algorithm.")
    verdicts = probe(
        options.joined(lib) or "all", algorithms, checks=options.joined(check), seed=seed, jobs=jobs, device=device
    )
    if as_json:
        print_json(verdicts)
    else:
        for library, rows in verdicts.groupby("library", sort=False):
            cells = rows.groupby("check", sort=False)["status"].agg(list)
            headers = [library, *rows["algorithm"].unique()]
            print_table(headers, ([name, *(s.upper() if s == FAIL else s for s in row)] for name, row in cells.items()))
            print()
        for row in verdicts.dropna(subset="cause").itertuples():
            print(f"{row.library} {row.algorithm}, {row.check} ({row.status}): {row.cause}")
    if (verdicts["status"] == FAIL).any():
        raise typer.Exit(1)
