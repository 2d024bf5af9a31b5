"""`rlcompare list`: what can run here."""

from collections.abc import Mapping
from typing import Any

from rlcompare.cli.output import JsonOption, notice, print_json, print_table


def command(as_json: JsonOption = False) -> None:
    """Show the libraries, their algorithms and the presets."""
    from rlcompare.registry import discover
    from rlcompare.remote.cache import cached_rows
    from rlcompare.studies.catalog import LEGEND, library_rows, matrix, preset_rows

    registry = discover()
    rows, presets, made = library_rows(registry), preset_rows(registry), cached_rows()
    for problem in registry.problems.values():
        notice(problem)
    if as_json:
        print_json({"libraries": rows, "presets": presets, "installations": made, "problems": registry.problems})
        return
    libraries = {row["library"]: row for row in rows}
    print_table(["algorithm", *(f"{name} {_version(row)}" for name, row in libraries.items())], matrix(rows))
    print(f"\n{LEGEND}")
    if any(row["pinned"] for row in rows):
        print("* It joins only when named, and gets a Python environment of its own on first use.")
    for name, row in libraries.items():
        if row["install"]:
            print(f"To add {name}: {row['install']}")
    print(f"\nPresets: {', '.join(row['preset'] for row in presets)}")
    if made:
        print("\nEnvironments made for libraries, which `rlcompare uninstall` removes:\n")
        print_table(list(made[0]), (list(row.values()) for row in made))


def _version(row: Mapping[str, Any]) -> str:
    return f"{row['pinned']}*" if row["pinned"] else row["version"] or "(not installed)"
