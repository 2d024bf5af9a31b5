"""`rlcompare uninstall`: remove environments that were made for libraries."""

from typing import Annotated

import typer


def command(
    names: Annotated[list[str], typer.Argument(metavar="NAMES", help="Libraries, as in rllib or sb3==2.3.2, or all.")],
) -> None:
    """Remove the environments that were made for libraries. The next run that needs one makes it again."""
    from rlcompare.studies.catalog import uninstall

    for folder in uninstall(",".join(names)):
        print(f"Removed {folder}")
