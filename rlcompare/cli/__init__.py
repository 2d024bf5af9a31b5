"""The command line. Each command is a module here that parses, calls one function and prints."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import typer

from rlcompare.errors import DamageWarning, InputError, RlcompareError

#: Each command's module, which defines `command`. Modules import what is slow inside that function.
COMMANDS = {
    "run": "run",
    "list": "listing",
    "status": "status",
    "explain": "explain",
    "probe": "probe",
    "check": "check",
    "tune": "tune",
    "compare": "compare",
    "ablate": "ablate",
    "plot": "plot",
    "report": "report",
    "evaluate": "evaluate",
    "import": "importing",
    "export": "export",
    "uninstall": "uninstall",
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 done, 1 a run or probe failed, 2 bad input, 130 interrupted."""
    # Most commands spend their time on imports, which make many objects and little garbage, and on unloading them.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, TextIOWrapper):  # A label must not end the command where the locale cannot spell it.
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        app.command(name)(import_module(f"{__name__}.{COMMANDS[name]}").command)
    _show_damage_as_notices()
    try:
        app(arguments, prog_name="rlcompare")
    except RlcompareError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _show_damage_as_notices() -> None:
    usual = warnings.formatwarning

    def worded(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> str:
        return f"Warning: {message}\n" if category is DamageWarning else usual(message, category, *place, **more)

    warnings.formatwarning = worded


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("rlcompare"))
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    """Compare reinforcement-learning libraries under one config and one evaluation protocol."""
