"""`rlcompare explain`: how each setting reaches each library."""

import json
from typing import TYPE_CHECKING, Any

from rlcompare.cli import options
from rlcompare.cli.output import JsonOption, notice, print_json, print_table

if TYPE_CHECKING:
    import pandas as pd

_HEADINGS = {"source": "Values from", "difference": "Differences that no setting removes", "exception": "Exceptions"}


def command(
    algorithm: options.Algorithm,
    env: options.Env = None,
    lib: options.Lib = None,
    steps: options.Steps = None,
    assigned: options.Set = None,
    mode: options.Mode = None,
    as_json: JsonOption = False,
) -> None:
    """Show what each library is given for each setting, and what cannot be matched."""
    from rlcompare.spec.request import assignments
    from rlcompare.studies.explanation import explain

    settings = assignments(assigned or ())
    explanation = explain(algorithm, env, lib=options.joined(lib), steps=steps, settings=settings, mode=mode)
    for text in explanation.notices:
        notice(text)
    if as_json:
        print_json({"settings": explanation.settings, "notes": explanation.notes})
        return
    for (name, env_id, which), rows in explanation.settings.groupby(["algorithm", "env", "mode"], sort=False):
        print(f"{name} on {env_id}, {which} settings")
        _print_settings(rows)
        notes = explanation.notes[explanation.notes["entry_id"].isin(rows["entry_id"])]
        for kind, heading in _HEADINGS.items():
            if len(said := notes[notes["kind"] == kind].drop_duplicates(["library", "text"])):
                print(f"\n{heading}:", *(f"  {note.library}: {note.text}" for note in said.itertuples()), sep="\n")
        print()


def _print_settings(rows: "pd.DataFrame") -> None:
    """Print a column for each entry. Reasons go below the table, where they have room."""
    libraries = rows.groupby("entry_id", sort=False)["library"].first()
    table, reasons = [], []
    for setting, group in rows.assign(key=rows["setting"].where(rows["status"] != "native", "(native)")).groupby(
        "key", sort=False
    ):
        values = [] if setting == "(native)" else list(dict.fromkeys(map(_text, group["value"])))
        cells: dict[str, list[str]] = {entry: [] for entry in libraries.index}
        for row in group.itertuples():
            lines = [f"{name}={_text(value)}" for name, value in row.native.items()]
            if len(values) > 1 and not lines:
                lines = [_text(row.value)]
            if row.status in ("approximated", "unsupported"):
                reasons.append(f"  {row.library}: {setting} is {row.status}: {row.reason}.")
                lines.append(row.status.upper())
            elif row.status == "native":
                lines[-1] += f" ({row.reason})"
            else:
                lines.append(f"matched: {row.reason}" if row.reason else "matched")
            cells[row.entry_id] += lines
        table.append([setting, "differs" if len(values) > 1 else "".join(values), *map("\n".join, cells.values())])
    print_table(["setting", "value", *libraries], sorted(table, key=lambda row: row[0] == "(native)"))
    if reasons:
        print("\nNot matched:", *dict.fromkeys(reasons), sep="\n")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
