"""The docs against the code. Run this file as a script to rewrite the generated tables."""

import json
import re
from pathlib import Path

import pytest

from harness import LIBRARIES, plan
from rlcompare.probes.kit import CHECKS
from rlcompare.registry import discover
from rlcompare.spec.settings import CORE, SHARED, settings_of
from rlcompare.store.schema import SCHEMAS
from rlcompare.studies.catalog import LEGEND, library_rows, matrix

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FAMILIES = {
    "On-policy": ["ppo", "a2c", "trpo", "recurrent-ppo", "reinforce"],
    "Off-policy": ["dqn", "sac", "td3", "ddpg"],
}
#: Shown only where they differ from dqn.
LIKE_DQN = ["double-dqn", "c51", "rainbow", "qrdqn", "iqn", "double-iqn", "drqn"]


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def shown(setting):
    return json.dumps(setting.default).replace('"', "")


def table(columns):
    rows = []
    for name in dict.fromkeys(name for settings in columns.values() for name in settings):
        having = [settings[name] for settings in columns.values() if name in settings]
        choices = ", ".join(dict.fromkeys(f"`{choice}`" for setting in having for choice in setting.choices))
        more = f" One of {choices}." if choices else " Takes a schedule." * (having[0].kind == "schedule")
        cells = [shown(each[name]) if name in each else "" for each in columns.values()]
        rows.append([f"`{name}`", *cells, " ".join(dict.fromkeys(setting.help for setting in having)) + more])
    return markdown(["Setting", *columns, "Meaning"], rows)


def settings_tables():
    parts = [f"## {title}\n\n{table({name: SHARED[name] for name in names})}" for title, names in FAMILIES.items()]
    changed = {key for name in LIKE_DQN for key, setting in SHARED[name].items() if setting != SHARED["dqn"].get(key)}
    columns = {name: {key: each for key, each in SHARED[name].items() if key in changed} for name in LIKE_DQN}
    parts.append(f"## Other value-based algorithms\n\nThey have all of DQN's settings, and these:\n\n{table(columns)}")
    return [*parts, f"## Applied by rlcompare\n\n{table({'Default': CORE})}"]


def algorithm_tables():
    registry = discover()
    shipped = [*LIBRARIES, *sorted(name for name, library in registry.libraries.items() if library.pins)]
    rows = [row for name in shipped for row in library_rows(registry) if row["library"] == name]
    lines = [[f"`{name}`", *cells] for name, *cells in matrix(rows)]
    own, refused = {}, []
    for library in map(registry.libraries.get, shipped):
        refused += [[library.name, f"`{name}`", reason] for name, reason in library.refused.items()]
        for each in library.algorithms:
            for name in each.settings:
                setting = settings_of(each)[name]
                own.setdefault((each.name, name), [f"`{each.name}`", f"`{name}`", shown(setting), setting.help])
    return [
        markdown(["Algorithm", *shipped], lines),
        LEGEND,
        "## Settings of their own",
        "Beside those that they [share](settings.md). `rlcompare explain` shows them all, with their values.",
        markdown(["Algorithm", "Setting", "Default", "Meaning"], own.values()),
        "## Refused",
        markdown(["Library", "Algorithm", "Why"], refused),
    ]


GENERATED = {ROOT / "docs" / "settings.md": settings_tables, ROOT / "docs" / "algorithms.md": algorithm_tables}


def with_tables(page):
    text = page.read_text()
    before, after = text.partition("<!-- tables -->")[0], text.partition("<!-- /tables -->")[2]
    return "\n\n".join([f"{before}<!-- tables -->", *GENERATED[page](), f"<!-- /tables -->{after}"])


@pytest.mark.parametrize("page", GENERATED, ids=lambda page: page.name)
def test_the_generated_tables_are_the_codes(page):
    assert page.read_text() == with_tables(page), "run: python tests/test_docs.py"


def test_every_column_and_check_is_described():
    store, plugins = ((ROOT / "docs" / name).read_text() for name in ("store.md", "plugins.md"))
    assert [name for schema in SCHEMAS.values() for name in schema.names if f"`{name}`" not in store] == []
    assert [name for name in CHECKS if f"`{name}`" not in plugins] == []


@pytest.mark.parametrize(("place", "runs"), [(0, 3 * 2 * 2 * 10), (1, 3 * 2 * 8)])
def test_the_study_files_of_the_manual_plan(tmp_path, place, runs):
    study = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "studies.md").read_text(), re.DOTALL)[place]
    (tmp_path / "study.yaml").write_text(study)
    made = plan(tmp_path / "study.yaml")
    made.require_supported()
    assert len(made.runs) == runs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


if __name__ == "__main__":
    for generated in GENERATED:
        generated.write_text(with_tables(generated))
