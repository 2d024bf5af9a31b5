"""The docs against the code. Run this file as a script to rewrite the tables of settings."""

import json
import re
from pathlib import Path

import pytest

from harness import plan
from rlcompare.probes.kit import CHECKS
from rlcompare.spec.settings import CORE, SHARED
from rlcompare.store.schema import SCHEMAS

ROOT = Path(__file__).parent.parent
SETTINGS = ROOT / "docs" / "settings.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FAMILIES = {"On-policy": ["ppo", "a2c", "trpo"], "Off-policy": ["dqn", "sac", "td3", "ddpg"]}


def table(columns):
    rows = [["Setting", *columns, "Meaning"], ["---"] * (len(columns) + 2)]
    for name in dict.fromkeys(name for settings in columns.values() for name in settings):
        having = [settings[name] for settings in columns.values() if name in settings]
        choices = ", ".join(dict.fromkeys(f"`{choice}`" for setting in having for choice in setting.choices))
        more = f" One of {choices}." if choices else " Takes a schedule." * (having[0].kind == "schedule")
        cells = [json.dumps(each[name].default).replace('"', "") if name in each else "" for each in columns.values()]
        rows.append([f"`{name}`", *cells, " ".join(dict.fromkeys(setting.help for setting in having)) + more])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def with_tables(text):
    parts = [f"## {title}\n\n{table({name: SHARED[name] for name in names})}" for title, names in FAMILIES.items()]
    parts.append(f"## Applied by rlcompare\n\n{table({'Default': CORE})}")
    before, after = text.partition("<!-- tables -->")[0], text.partition("<!-- /tables -->")[2]
    return "\n\n".join([f"{before}<!-- tables -->", *parts, f"<!-- /tables -->{after}"])


def test_the_tables_of_settings_are_the_codes():
    assert SETTINGS.read_text() == with_tables(SETTINGS.read_text()), "run: python tests/test_docs.py"


def test_every_column_and_check_is_described():
    store, plugins = ((ROOT / "docs" / name).read_text() for name in ("store.md", "plugins.md"))
    assert [name for schema in SCHEMAS.values() for name in schema.names if f"`{name}`" not in store] == []
    assert [name for name in CHECKS if f"`{name}`" not in plugins] == []


def test_the_study_file_of_the_manual_plans(tmp_path):
    (study,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "studies.md").read_text(), re.DOTALL)
    (tmp_path / "study.yaml").write_text(study)
    made = plan(tmp_path / "study.yaml")
    made.require_supported()
    assert len(made.runs) == 3 * 2 * 2 * 10


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


if __name__ == "__main__":
    SETTINGS.write_text(with_tables(SETTINGS.read_text()))
