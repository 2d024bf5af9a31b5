"""Bringing other tools' results into a store. The formats and rules are described in docs/exchange.md."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rlcompare.errors import InputError, RlcompareError
from rlcompare.store.importing import finding, grid, naming, saving, sb3, tasks
from rlcompare.store.importing.log import TABLES, Log
from rlcompare.store.importing.saving import ADDED, REPAIRED, REPLACED, UNCHANGED, Record
from rlcompare.store.importing.sources import Source
from rlcompare.store.layout import DEFAULT_STORE, writable_store
from rlcompare.store.schema import FINISHED

_SHOWN = ("run_id", "library", "algorithm", "env", "seed", "label", "protocol", "status", "budget", "caveats")


def import_results(
    files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    store: str | os.PathLike[str] = DEFAULT_STORE,
    *,
    library: str | None = None,
    algorithm: str | None = None,
    env: str | None = None,
    seed: int | None = None,
    label: str | None = None,
    steps: float | None = None,
    eval_every: float | None = None,
    eval_episodes: int | None = None,
    decimal: str | None = None,
    frame_skip: int | None = None,
    force: bool = False,
    dry_run: bool = False,
    notify: Callable[[str], None] = warnings.warn,
) -> pd.DataFrame:
    """Import the runs in these files and folders, and return a row for each, with the `action` taken.

    `library`, `algorithm`, `env`, `seed` and `label` fill in what the files do not say. `steps`, `eval_every` and
    `eval_episodes` cut all runs down to one budget and evaluation, so that they can be ranked. `decimal` is the decimal
    mark, for a file that does not show it, and `frame_skip` how many steps of an Atari monitor are one of the agent's.
    Everything is checked before anything is written. A run that is in the store already is left alone, or repaired if
    it is damaged; one whose data or names have changed is refused, or with `force` replaced.
    """
    paths = [Path(file).expanduser() for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    flags = _checked_names(library=library, algorithm=algorithm, env=env, seed=seed, label=label)
    limits = _count("--steps", steps), _count("--eval-every", eval_every), _count("--eval-episodes", eval_episodes)
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal is '.' or ',', not {decimal!r}.")
    hints = sb3.Hints(decimal, flags.get("env"), _count("--frame-skip", frame_skip))
    root = writable_store(store)
    logs = naming.named(_with_data(finding.read_logs(paths, hints, flags, notify), notify), flags)
    if not logs:
        raise InputError("There is nothing to import: name a log with at least one episode or evaluation in it.")

    stored = saving.stored_records(root)
    known = {(old.placement.family, old.placement.seed, old.data_id): old for old in stored}
    fresh: dict[tuple[str, int, str], Log] = {}
    wanted: dict[tuple[str, int, str], Log] = {}
    for whole in logs:
        log = grid.cut(whole, *limits)
        wanted.setdefault(key := (tasks.family_of(log), log.names["seed"], whole.data_id()), log)
        if key not in known and fresh.setdefault(key, log) is not log:
            _check_copy(whole, fresh[key])
            notify(f"{log.where} holds the same data as {fresh[key].where}, and counts once.")
    placed = dict(zip(fresh, tasks.place(list(fresh.values()), [old.placement for old in stored]), strict=True))
    records = {
        key: saving.record_of(log, placed.get(key) or known[key].placement, key[2], Source.of(log, root))
        for key, log in wanted.items()
    }
    new = [records[key] for key in fresh]
    again = {known[key].placement.run_id for key in wanted if key in known}
    displaced = dict(zip(fresh, saving.displaced(new, stored, again, force), strict=True))
    gone = {old.placement.run_id for olds in displaced.values() for old in olds}
    staying = {key: old for key, old in known.items() if old.placement.run_id not in gone}
    for log, old, record in list(saving.outrun(list(staying.values()), list(placed.values()))):
        key = old.placement.family, old.placement.seed, old.data_id
        wanted[key], records[key], displaced[key] = log, record, [staying.pop(key)]
        new.append(record)
    actions = {key: _action(root, record, key in known, displaced.get(key)) for key, record in records.items()}

    for key in (key for key in records if actions[key] != UNCHANGED and not dry_run):
        try:
            saving.save(root, wanted[key], records[key], displaced.get(key, ()))
        except OSError as error:
            raise RlcompareError(f"Cannot write to {store}: {error}. Run the command again to go on.") from error
    _explain(new, list(staying.values()), notify)
    rows = []
    for key, action in actions.items():
        row = (known[key] if action == UNCHANGED else records[key]).row
        rows.append({name: row[name] for name in _SHOWN} | {"action": action, "source": str(records[key].source)})
    return pd.DataFrame(rows)


def _action(store: Path, record: Record, is_known: bool, displaced: Sequence[Record] | None) -> str:
    if displaced:
        return REPLACED
    return REPAIRED if saving.is_damaged(store, record) else UNCHANGED if is_known else ADDED


def _checked_names(**names: Any) -> dict[str, Any]:
    given: dict[str, Any] = {name: value.strip() if isinstance(value, str) else value for name, value in names.items()}
    for name, value in given.items():
        if value == "":
            raise InputError(f"{naming.FLAGS[name]} is empty. Give a name, or leave it out.")
    given["seed"] = _count("--seed", given["seed"], least=0)
    return {name: value for name, value in given.items() if value is not None}


def _count(flag: str, value: float | None, least: int = 1) -> int | None:
    if value is not None and not (least <= value < 2**63 and value == int(value)):
        raise InputError(f"{flag} is a whole number from {least} up, not {value:g}.")
    return None if value is None else int(value)


def _with_data(logs: Iterable[Log], notify: Callable[[str], None]) -> list[Log]:
    """Leave out empty logs, except those known to be a seed of some entry, which count as unfinished."""
    kept, empty = [], []
    for log in logs:
        if any(len(log.steps(table)) for table in TABLES[:2]):
            kept.append(log)
        elif "seed" in log.names and log.status != FINISHED:
            empty.append(log)
        else:
            notify(" ".join([f"Left out {log.where}: it has no episodes and no evaluations.", *log.caveats]))
    return kept + empty if kept else []


def _check_copy(log: Log, first: Log) -> None:
    """Seeds that never learn leave equal SB3 files, which keep no clock. To count those once would raise the score."""
    returns = {value for table in log.tables.values() for value in table.get("episode_return", ())}
    if log.kind == "sb3" and log.names["seed"] < 0 and len(returns) == 1:
        raise InputError(
            f"{first.where} and {log.where} name no seed and have the same return throughout, so they may be copies or "
            "two runs. Leave out a copy, or name each run's folder for its seed, such as seed3."
        )


def _explain(new: Sequence[Record], others: Sequence[Record], notify: Callable[[str], None]) -> None:
    """Say what was concluded from the logs that their owner may not expect."""
    for record in new:
        if record.row["status"] != FINISHED:
            notify(
                f"{record.source} counts as {record.row['status']}. {record.row['error']} If it was meant to be "
                "shorter, import it again with --steps and --force."
            )
    for caveat in dict.fromkeys(caveat for record in new for caveat in record.row["caveats"]):
        notify(caveat)
    groups: dict[tuple[str, str], list[tasks.Placement]] = defaultdict(list)
    for record in (*new, *others):
        groups[record.row["protocol"], record.row["env"]].append(record.placement)
    for protocol, env in dict.fromkeys((record.row["protocol"], record.row["env"]) for record in new):
        if reasons := tasks.reasons_apart(groups[protocol, env]):
            notify(f"Not all runs on {env} can be ranked together. They differ in {', and in '.join(reasons)}.")
