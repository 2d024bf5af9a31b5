"""`rlcompare list`: what can run here."""

from rlcompare.cli.output import JsonOption, notice, print_json, print_table


def command(as_json: JsonOption = False) -> None:
    """Show the libraries, their algorithms and the presets."""
    from rlcompare.registry import discover
    from rlcompare.studies.catalog import library_rows, preset_rows

    registry = discover()
    rows, presets = library_rows(registry), preset_rows(registry)
    for problem in registry.problems.values():
        notice(problem)
    if as_json:
        print_json({"libraries": rows, "presets": presets, "problems": registry.problems})
        return
    libraries = {row["library"]: row for row in rows}
    actions = {(row["algorithm"], row["library"]): ", ".join(row["actions"]) for row in rows}
    algorithms = dict.fromkeys(row["algorithm"] for row in rows)
    print_table(
        ["algorithm", *(f"{name} {row['version'] or '(not installed)'}" for name, row in libraries.items())],
        ([algorithm, *(actions.get((algorithm, name), "-") for name in libraries)] for algorithm in algorithms),
    )
    print("\nCells give the kinds of action space.")
    for name, row in libraries.items():
        if row["install"]:
            print(f"To add {name}: {row['install']}")
    print(f"\nPresets: {', '.join(row['preset'] for row in presets)}")
