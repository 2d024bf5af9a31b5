"""How the results came about: settings, failures, versions and the commands that repeat them."""

import hashlib
import json
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcompare.analysis.display import NOTHING, Table
from rlcompare.analysis.entries import parsed
from rlcompare.analysis.wording import spans
from rlcompare.reporting.results import Results
from rlcompare.store.layout import LOG_FILE
from rlcompare.store.origin import ORIGIN
from rlcompare.store.schema import FAILED, FINISHED, INTERRUPTED, OWN_PROTOCOL, RUNNING

_NATIVE = "native"
_MOST_COLUMNS = 3
_NEW_STORE = "reproduced"
_NO_CAUSE = {
    FAILED: "No cause was recorded.",
    INTERRUPTED: "It was stopped before the end. The same command goes on with it.",
    RUNNING: "It was still training when this page was written.",
}


@dataclass(frozen=True)
class Explained:
    """One entry's stored explanation: its `rows` by setting, and the `natives` that no setting moves."""

    name: str
    rows: dict[str, dict[str, Any]]
    natives: list[dict[str, Any]]
    driver: str | None
    differences: list[str]
    exceptions: dict[str, str]
    source: str | None


@dataclass(frozen=True)
class Explanation:
    """Entries of one algorithm side by side. `settings` has each one's value, or None if the entries differ in it."""

    tasks: list[str]
    algorithm: str
    entries: list[Explained]
    settings: dict[str, str | None]
    statuses: Counter[str]


@dataclass(frozen=True)
class Failure:
    """The runs of one entry that stopped for one cause. `log` is the first one's, from the store's folder."""

    task: str
    name: str
    status: str
    seeds: str
    cause: str
    log: str


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def explanations(results: Results) -> list[Explanation]:
    """Return the `explain` tables, each once for all the tasks on which it holds."""
    entries = results.in_legend_order.dropna(subset="explanation")
    tasks: dict[tuple[str, tuple[tuple[str, str], ...]], list[str]] = defaultdict(list)
    for (task, algorithm), rivals in entries.groupby(["task_name", "algorithm"]):
        unsigned = (json.dumps(parsed(text) | {ORIGIN: None}) for text in rivals["explanation"])
        columns = list(zip(rivals["name"], unsigned, strict=True))
        for first in range(0, len(columns), _MOST_COLUMNS):
            tasks[algorithm, tuple(columns[first : first + _MOST_COLUMNS])].append(task)
    found = (_explanation(where, algorithm, columns) for (algorithm, columns), where in tasks.items())
    return [table for table in found if table.settings or any(entry.natives for entry in table.entries)]


def _explanation(tasks: list[str], algorithm: str, columns: tuple[tuple[str, str], ...]) -> Explanation:
    entries = []
    values: dict[str, set[str]] = defaultdict(set)
    for name, text in columns:
        stored = parsed(text)
        rows = {row["setting"]: row for row in stored.get("rows", ()) if row["status"] != _NATIVE}
        natives = [row for row in stored.get("rows", ()) if row["status"] == _NATIVE]
        notes = stored.get("differences", []), stored.get("exceptions", {}), stored.get("source")
        entries.append(Explained(name, rows, natives, stored.get("driver"), *notes))
        for setting, row in rows.items():
            values[setting].add(value_text(row["value"]))
    settings = {setting: texts.pop() if len(texts) == 1 else None for setting, texts in values.items()}
    statuses = Counter(row["status"] for entry in entries for row in entry.rows.values())
    return Explanation(tasks, algorithm, entries, settings, statuses)


def failures(results: Results) -> list[Failure]:
    stopped = results.runs[results.runs["status"] != FINISHED].fillna({"error": ""})
    found = []
    for (_, status, error), runs in stopped.groupby(["entry", "status", "error"], sort=False):
        first = runs.iloc[0]
        log = Path(first["path"], LOG_FILE)
        place = "/".join(log.parts[-3:]) if log.exists() else ""
        cause = error.strip() or _NO_CAUSE[status]
        found.append(Failure(first["task_name"], first["name"], status, spans(runs["seed"]), cause, place))
    return sorted(found, key=lambda failure: failure.status != FAILED)


def versions(results: Results) -> Table:
    users: dict[tuple[str, str], set[str]] = defaultdict(set)
    runs = results.runs.drop_duplicates(["entry", "versions"])
    listed_as = results.entries.loc[runs["entry"], "listed_as"]
    for label, text in zip(listed_as, runs["versions"], strict=True):
        for package, version in parsed(text).items():
            users[package, value_text(version)].add(label)
    libraries = results.entries.groupby("library")["listed_as"].agg(set)

    def named(labels: set[str]) -> str:
        """Name a library in place of its entries, if they are all among the labels."""
        whole = {library: own for library, own in libraries.items() if own <= labels}
        rest = sorted(labels.difference(*whole.values()))
        return "all entries" if len(whole) == len(libraries) else ", ".join([*whole, *rest])

    rows = tuple((package, version, named(labels)) for (package, version), labels in sorted(users.items()))
    return Table("versions", "Packages", ("package", "version", "used by"), rows, ())


def machines(results: Results) -> Table:
    runs = results.runs.dropna(subset="host").fillna({"device": NOTHING, "jobs": 0})
    rows = tuple(
        (
            ", ".join(f"{key}: {value_text(value)}" for key, value in parsed(host).items()),
            device,
            str(int(jobs) or NOTHING),
            f"{count:,}",
        )
        for (host, device, jobs), count in runs.groupby(["host", "device", "jobs"]).size().items()
    )
    return Table("machines", "Machines", ("machine", "device", "runs at once", "runs"), rows, ("runs at once", "runs"))


def commands(results: Results) -> str:
    """Return a POSIX shell script that trains all our own runs again into a new store, or "" if there are none."""
    own = results.runs[results.runs["protocol"] == OWN_PROTOCOL].dropna(subset="spec")
    # Libraries that share a study stay in one, so that their runs take turns and are timed alike.
    libraries: dict[str, dict[str, None]] = defaultdict(dict)
    for _, runs in own.groupby("entry", sort=False):
        spec = parsed(runs["spec"].iloc[0])
        study = {key: value for key, value in spec.items() if key not in ("libraries", "seed")}
        study["seeds"] = sorted(runs["seed"].tolist())
        if label := next(filter(None, runs["label"].dropna()), None):
            study["label"] = label
        libraries[json.dumps(study)].update(dict.fromkeys(spec["libraries"]))
    lines = []
    for shared, names in libraries.items():
        text = json.dumps({"libraries": list(names), **json.loads(shared)})
        file = f"study-{hashlib.sha256(text.encode()).hexdigest()[:8]}.json"
        # The quoted delimiter turns expansion off, and JSON on one line cannot hold a line that ends the text early.
        lines += [f"cat > {file} <<'END'", text, "END", f"rlcompare run {file} -o {_NEW_STORE}", ""]
    if not lines:
        return ""
    options = {"margin": results.margin, "threshold": results.threshold}
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    return "\n".join([*lines, shlex.join(["rlcompare", "report", _NEW_STORE, "-o", f"{_NEW_STORE}.html", *flags])])
