"""The report: one HTML file that needs no network."""

import os
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from rlcompare.analysis import display
from rlcompare.analysis.ablation import ablation_tables, read_ablations
from rlcompare.analysis.comparison import check_margin
from rlcompare.analysis.entries import Store, parsed, read_entries
from rlcompare.analysis.selection import ablations_on, chosen
from rlcompare.analysis.wording import counted, listed
from rlcompare.reporting import answer, drawing, figures, provenance, tables
from rlcompare.reporting.files import checked_output, save
from rlcompare.reporting.inline import Inliner
from rlcompare.reporting.panels import Panel, legend_of, notes_of
from rlcompare.reporting.results import Results
from rlcompare.spec.request import Names
from rlcompare.store.layout import DEFAULT_STORE
from rlcompare.store.schema import FINISHED

_MOST_NAMED = 3


def report(
    store: Store = DEFAULT_STORE,
    output: str | os.PathLike[str] = "report.html",
    *,
    title: str | None = None,
    margin: float | None = None,
    threshold: float | None = None,
    against: str | None = None,
    library: Names | None = None,
    algorithm: Names | None = None,
    env: Names | None = None,
) -> Path:
    """Write the report on a store, and return its path. The arguments after `title` are those of `compare`."""
    path = checked_output(output, (".html", ".htm"))
    check_margin(margin)
    everything = read_entries(store)
    runs = chosen(everything, library, algorithm, env)
    ablations = ablations_on(read_ablations(store), runs, library, algorithm, env)
    # The page is sent on, so its commands name the store without the folders above it.
    results = Results(runs, margin, threshold, ablations, against, Path(store).expanduser().resolve().name, everything)
    content = _content(results)
    with drawing.styled():
        page = _template().render(content, title=title or _title(results), draw=Inliner())
    save(path, page.encode(errors="replace"))
    return path


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, listed=listed, value_text=provenance.value_text)
    environment.globals.update(
        legend_of=legend_of, notes_of=notes_of, markdown=tables.markdown, latex=tables.latex, stops=drawing.STOP_MARKS
    )
    return environment.get_template("report.html")


def _content(results: Results) -> dict[str, Any]:
    comparison = results.comparison
    shown = defaultdict(list)
    for table in display.tables(comparison):
        shown[table.task_id].append(table)
    curves: dict[str, dict[str, Panel]] = {group.title: {} for group in results.groups}
    for axis in figures.X_LABELS:
        for panel in figures.curves(results, axis):
            curves[panel.group][axis] = panel
    return {
        "facts": _facts(results),
        "version": version("rlcompare"),
        "answers": answer.cards(comparison),
        "notes": comparison.notes,
        "captions": {name: kind.caption for name, kind in figures.FIGURES.items()},
        "axes": list(figures.X_LABELS),
        "curves": {group: views for group, views in curves.items() if views},
        "without_curves": figures.left_out(
            results, "curves", [panel for views in curves.values() for panel in views.values()]
        ),
        "scores": figures.scores(results),
        "ablations": [
            (ablation, panel, ablation_tables(ablation))
            for ablation, panel in zip(results.ablations, figures.ablations(results), strict=True)
        ],
        "speed": figures.speed(results),
        "aggregates": figures.aggregates(results),
        "profiles": figures.profiles(results),
        "training": figures.training(results),
        "statistics": _by_group(figures.statistics(results)),
        "aggregate_tables": shown.pop(None, []),
        "task_tables": list(shown.values()),
        "explanations": provenance.explanations(results),
        "failures": provenance.failures(results),
        "environment": [table for table in (provenance.versions(results), provenance.machines(results)) if table.rows],
        "commands": provenance.commands(results),
        "any_imported": results.entries["imported"].any(),
        "any_sequential": comparison.comparisons["sequential"].any(),
    }


def _by_group(panels: Sequence[Panel]) -> dict[str, list[Panel]]:
    groups = defaultdict(list)
    for panel in panels:
        groups[panel.group].append(panel)
    return dict(groups)


def _title(results: Results) -> str:
    def named(values: Sequence[str], plural: str) -> str:
        return listed(values) if len(values) <= _MOST_NAMED else f"{len(values)} {plural}"

    entries = results.entries
    libraries = named(results.in_legend_order["library"].unique(), "libraries")
    algorithms = named(sorted(name.upper() for name in entries["algorithm"].unique()), "algorithms")
    return f"{algorithms} in {libraries} on {named(entries['env'].unique(), 'environments')}"


def _facts(results: Results) -> list[str]:
    """The size of the study, and the budget and the evaluation if all runs share them."""
    runs, entries = results.runs, results.entries
    finished = int((runs["status"] == FINISHED).sum())
    facts = [counted(len(runs), "run") + (f", {finished:,} finished" if finished < len(runs) else "")]
    if entries["imported"].any():
        return facts
    if entries["budget"].nunique() == 1:
        facts.append(f"{int(entries['budget'].iloc[0]):,} steps a run")
    first, *others = (parsed(spec).get("evaluation") for spec in entries["spec"])
    if first and all(other == first for other in others):
        actions = "sampled" if first.get("sample_actions") else "greedy"
        unit = "episode" if "episodes" in first else "step"
        random = f", {first['epsilon']:.0%} of actions at random," if first.get("epsilon") else ""
        played = counted(first[f"{unit}s"], f"{actions} {unit}")
        facts.append(f"evaluated on {played}{random} every {first['every']:,} steps")
    if runs["started"].notna().any():
        facts.append(f"last run {runs['started'].max():%Y-%m-%d}")
    return facts
