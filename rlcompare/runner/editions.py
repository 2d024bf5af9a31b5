"""Setting what the user's code reads today beside what stored runs read, to tell which of those still count."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from rlcompare.dependencies import digests
from rlcompare.dependencies.project import PLUMBING, Project
from rlcompare.dependencies.records import Dependencies, Kind, Scope, changed, digest, from_cell, records_of, to_cell
from rlcompare.errors import RunError
from rlcompare.keys import keyed_digest
from rlcompare.plan import Entry, EnvFacts, Plan, Run
from rlcompare.spec.study import Env
from rlcompare.store import write
from rlcompare.store.ablations import ablation_store
from rlcompare.store.layout import FINISHED_FOLDER, TRIALS_FOLDER, UNFINISHED_FOLDER, Slot, keys_in
from rlcompare.store.schema import OWN_PROTOCOL

#: An environment that reads this many bytes is not tried again merely to find that a study is finished.
_COSTLY_BYTES = 2**26


def with_editions(plan: Plan, store: Path) -> Plan:
    """Give each entry the stored edition of its environment and plugin that still holds, or else a new one.

    A trial shows only what is read in the first steps. The store knows the rest, from the runs that it has.
    """
    tried = {(scope, each.subject): each for entry in plan.entries for scope, each in entry.dependencies.items()}
    if not tried:
        return plan
    stored: dict[tuple[Scope, str], list[Dependencies]] = defaultdict(list)
    for row in _rows(store, plan.entries):
        for scope, record in records_of(row).items():
            stored[scope, record.subject].append(record)
    # What such an environment reads in a trial is a matter of chance.
    erratic = {
        each.dependencies[Scope.ENVIRONMENT].subject
        for each in plan.entries
        if each.env.dependencies and not each.env.repeats
    }
    project, current, notices = Project(), {}, list(plan.notices)
    for key, record in tried.items():
        current[key], notice = _current(record, _editions(stored[key]), project, record.subject in erratic)
        notices += filter(None, [notice])

    def dated(entry: Entry) -> Entry:
        found = {scope: current[scope, record.subject] for scope, record in entry.dependencies.items()}
        env = replace(entry.env, dependencies=found.get(Scope.ENVIRONMENT))
        return replace(entry, env=env, code=found.get(Scope.AGENT))

    return Plan(tuple(map(dated, plan.entries)), plan.seeds, tuple(dict.fromkeys(notices)))


def with_stored(entry: Entry, store: Path) -> dict[Scope, Dependencies]:
    """Return what an entry was planned with, joined with what the stored runs of its editions read and wrote."""
    stored = [record for row in _rows(store, [entry]) for record in from_cell(row.get("dependencies")).values()]
    return {
        scope: own.joined(*(each for each in stored if (each.subject, each.edition) == (own.subject, own.edition)))
        for scope, own in entry.dependencies.items()
    }


def require_steady(runs: Iterable[Run], store: Path) -> None:
    """Raise RunError if runs that have just trained did not all read what was planned."""
    editions: dict[tuple[str, str], set[Dependencies]] = defaultdict(set)
    for run in runs:
        slot = Slot.of(store, run.keys)
        rows = _read([slot.finished, slot.unfinished] if run.entry.dependencies else [])
        for records in (run.entry.dependencies, *(from_cell(row.get("dependencies")) for row in rows)):
            for record in records.values():
                editions[record.subject, record.edition].add(record)
    if names := [name for records in editions.values() for name in Dependencies().joined(*records).conflicts()]:
        raise RunError(
            f"{changed(names)} while the runs trained, so they are not pooled. The same command trains them again. "
            "If it is your code's own output, written outside Python, let the code open it with open(path, 'a') first."
        )


def marked_current(cell: str | None, entry: Entry) -> str | None:
    """Return a stored run's `dependencies` with the time since when its editions hold, as after an edit is undone."""
    planned = entry.dependencies
    return to_cell({k: replace(v, since=planned.get(k, v).since) for k, v in from_cell(cell).items()})


def remember_if_costly(env: Env, facts: EnvFacts) -> None:
    project, read = Project(), facts.dependencies.read if facts.dependencies else ()
    files = (project.locate(each) for each in read if each.kind in (Kind.FILE, Kind.NATIVE_FILE))
    if sum(found[0] for file in files if file and (found := digests.signature(file))) >= _COSTLY_BYTES:
        assert facts.dependencies
        digests.remember(_trial_key(env), asdict(facts) | {"dependencies": facts.dependencies.plain()})


def recalled(env: Env) -> EnvFacts | None:
    """Return the facts of a costly environment's last trial, if nothing that it read has changed since."""
    with suppress(TypeError, KeyError):  # There are none, or another rlcompare's.
        facts = EnvFacts.parse(digests.recall(_trial_key(env)) | {"is_recalled": True})
        if facts.dependencies and not Project().changes(facts.dependencies, Dependencies()):
            return facts
    return None


def _trial_key(env: Env) -> str:
    variables = {name: value for name, value in os.environ.items() if not PLUMBING.fullmatch(name)}
    return keyed_digest("trial", env.model_dump(), str(Path.cwd()), sys.path, variables, _versions())


@cache
def _versions() -> list[str]:
    return [metadata.version(name) for name in ("rlcompare", "gymnasium", "numpy")]


def _current(
    tried: Dependencies, editions: list[Dependencies], project: Project, is_erratic: bool
) -> tuple[Dependencies, str | None]:
    """Return the trial's record under the edition that holds, and what to tell the user."""
    outdated: dict[str, dict[str, str]] = {}
    for stored in filter(lambda each: each.edition, editions):
        if changes := project.changes(stored, tried) or ({} if is_erratic else _unheard_of(stored, tried)):
            outdated[stored.edition] = changes
            continue
        since = time.time() if outdated else stored.since
        return replace(tried, edition=stored.edition, written=tried.written | stored.written, since=since), None
    edition = tried.edition
    while edition in outdated:  # What changed is read too late for a trial.
        edition = digest(edition, outdated[edition])
    notice = None
    if outdated:
        notice = f"{changed(next(iter(outdated.values())))}: training again."
    elif editions:
        notice = "The stored runs did not record what your code read: training again."
    return replace(tried, edition=edition, since=time.time()), notice


def _unheard_of(stored: Dependencies, tried: Dependencies) -> dict[str, str]:
    """Return what the trial read and no stored run did, such as a file that is read only if it exists."""
    known = {each.content for each in stored.seen}
    counted = tried.joined(Dependencies(written=stored.written)).read
    # What is imported depends on what the worker had loaded before.
    new = (each for each in counted if each.is_telling and each.kind is not Kind.PACKAGE and each.content not in known)
    return {each.name: each.digest for each in new}


def _editions(records: list[Dependencies]) -> list[Dependencies]:
    """Join the records of each edition, and put the latest first."""
    alike = defaultdict(list)
    for record in set(records):
        alike[record.edition].append(record)
    return sorted((first.joined(*rest) for first, *rest in alike.values()), key=lambda each: -each.since)


def _rows(store: Path, entries: Sequence[Entry]) -> Iterator[dict[str, Any]]:
    """Yield the stored runs of these entries' own environments and plugins, those of `tune` and `ablate` too."""
    named = [(entry, keys_in(Slot.of(store, entry.run(0).keys).name) or {}) for entry in entries]
    envs = {keys.get("env") for entry, keys in named if entry.env.dependencies}
    libraries = {keys.get("library") for entry, keys in named if entry.code}
    for root in (store, store / TRIALS_FOLDER, ablation_store(store)):
        for folder in (
            folder for part in (UNFINISHED_FOLDER, FINISHED_FOLDER) for folder in root.glob(f"{part}/[!.]*")
        ):
            if (keys := keys_in(folder.name)) and (keys["env"] in envs or keys["library"] in libraries):
                yield from (row for row in _read([folder]) if row["protocol"] == OWN_PROTOCOL)


def _read(folders: Iterable[Path]) -> Iterator[dict[str, Any]]:
    for folder in folders:
        with suppress(*write.UNREADABLE):
            yield write.read_run(folder)
