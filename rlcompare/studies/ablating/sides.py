"""Finding the two entries that an ablation is asked about, in configs or in a store."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from rlcompare.analysis.entries import parsed, read_entries
from rlcompare.analysis.selection import matching
from rlcompare.analysis.wording import listed as in_words
from rlcompare.errors import InputError
from rlcompare.plan import Entry
from rlcompare.spec.nesting import flattened
from rlcompare.spec.preset_files import is_config_path
from rlcompare.spec.request import Names, Request, make_request
from rlcompare.spec.study import listed
from rlcompare.store.paths import relative
from rlcompare.store.schema import OWN_PROTOCOL
from rlcompare.studies.stored import ChangedError, Planner, stored_entry

Given = str | os.PathLike[str] | Mapping[str, Any]

_MOST_LISTED = 12


@dataclass(frozen=True)
class Side:
    name: str
    entry: Entry
    #: What its config asked for; None for an entry of the store.
    request: Request | None = None


def find_sides(
    given: tuple[Given, Given],
    store: Path,
    has_runs: bool,
    plan: Planner,
    env: Any,
    lib: Any,
    flags: Mapping[str, Any],
    allow: Names | None,
) -> tuple[Side, Side]:
    """Return A and B, which share a task. `lib` and `flags`, which are those of `make_request`, apply to configs."""
    entries = read_entries(store).drop_duplicates("entry").to_dict("records") if has_runs else []
    libraries = listed(lib) if lib else [None]
    if len(libraries) > 2:
        raise InputError("--lib takes one library for both configs, or two: A's and then B's.")
    options: list[Sequence[Any]] = []
    for letter, each, library in zip("AB", given, (libraries[0], libraries[-1]), strict=True):
        wanted = each if isinstance(each, Mapping) else os.fspath(each)
        if isinstance(wanted, Mapping) or is_config_path(wanted):
            options.append([_configured(letter, wanted, plan, env, library, flags)])
        elif matches := _matching(wanted, entries, env):
            options.append(matches)
        elif env and lib:  # An algorithm or a preset.
            options.append([_configured(letter, wanted, plan, env, library, flags)])
        else:
            held = f"It has {_named(entries)}." if entries else "It has no runs; name another store with -o."
            raise InputError(
                f"{wanted!r} is neither a config file nor an entry{f' on {env}' if env else ''} in {store}. {held} "
                "A preset needs --env and --lib."
            )
    is_changed = lib or flags["settings"] or any(value not in (None, {}) for value in flattened(flags).values())
    if is_changed and not any(isinstance(each[0], Side) for each in options):
        raise InputError(
            "A and B are stored entries, which flags such as --lib, --steps and --set cannot change. Leave those out, "
            "or give configs."
        )
    a, b = (each if isinstance(each, Side) else _stored(each, plan, allow) for each in _only_pair(*options))
    _require_one_task(a, b)
    if a.name == b.name:
        a, b = (replace(side, name=f"{side.name} in {side.entry.library.title}") for side in (a, b))
    return a, b


def _configured(
    letter: str, config: str | Mapping[str, Any], plan: Planner, env: Any, library: str | None, flags: Mapping[str, Any]
) -> Side:
    request = make_request(config, env, libraries=library, **flags)
    made = plan(request)
    if len(made.entries) != 1:
        raise InputError(
            f"{config if isinstance(config, str) else letter} stands for {len(made.entries)} entries, such as "
            f"{in_words(entry.name for entry in made.entries[:3])}, and a side of an ablation is one. Choose with "
            "--lib and --env, or `rlcompare run` it and name two of its entries."
        )
    made.require_supported()
    (entry,) = made.entries
    name = entry.label or (relative(config) if isinstance(config, str) else letter)
    return Side(name, replace(entry, label=name), request)


def _matching(text: str, entries: Sequence[Mapping[Any, Any]], env: Any) -> list[Mapping[Any, Any]]:
    there = [entry for entry in entries if not env or env in (entry["env"], entry["task_name"], _env_id(entry))]
    return matching(text, there)


def _env_id(entry: Mapping[Any, Any]) -> str | None:
    """The id as the spec has it, with any module in front."""
    return parsed(entry["spec"])["envs"][0]["id"] if entry["protocol"] == OWN_PROTOCOL else None


def _only_pair(for_a: Sequence[Any], for_b: Sequence[Any]) -> tuple[Any, Any]:
    """A name may stand for an entry on each of several tasks, as long as the two names meet on just one."""

    def key(option: Any, name: str) -> str:
        return getattr(option.entry, name) if isinstance(option, Side) else option[name]

    pairs = list(product(for_a, for_b))
    if len(pairs) > 1:
        alike = [(a, b) for a, b in pairs if key(a, "task_id") == key(b, "task_id")]
        pairs = [(a, b) for a, b in alike if key(a, "entry_id") != key(b, "entry_id")] or pairs
    if len(pairs) > 1:
        stored = {option["entry_id"]: option for pair in pairs for option in pair if not isinstance(option, Side)}
        raise InputError(
            f"A and B could be any of {_named(list(stored.values()))}. Choose with --env, a full name or an id."
        )
    return pairs[0]


def _named(entries: Sequence[Mapping[Any, Any]]) -> str:
    names = [f"{entry['name']!r} on {entry['task_name']} ({entry['entry_id'][:8]})" for entry in entries]
    more = [f"{len(names) - _MOST_LISTED} more"] if len(names) > _MOST_LISTED else []
    return in_words([*names[:_MOST_LISTED], *more])


def _stored(row: Mapping[Any, Any], plan: Planner, allow: Names | None) -> Side:
    if row["protocol"] != OWN_PROTOCOL:
        raise InputError(f"{row['name']} was imported, so no variant of it can be trained. Give a config for it.")
    try:
        return Side(row["name"], stored_entry(row, plan, allow))
    except ChangedError as error:
        raise InputError(
            f"{error} Its variants would differ from it in that too. `rlcompare run` it again, and name the new entry."
        ) from None


def _require_one_task(a: Side, b: Side) -> None:
    if a.entry.task_id == b.entry.task_id:
        return
    of_a, of_b = (
        flattened({"env": spec["envs"][0], "steps": spec["steps"], "evaluation": spec["evaluation"]})
        for spec in (a.entry.spec, b.entry.spec)
    )
    differing = [
        f"{name} ({json.dumps(of_a.get(name))} and {json.dumps(of_b.get(name))})"
        for name in {**of_a, **of_b}
        if of_a.get(name) != of_b.get(name)
    ]
    raise InputError(
        f"{a.name} and {b.name} differ in {in_words(differing or ['their dataset'])}, so their scores do not compare. "
        "Both need one environment, budget and evaluation; for configs, --env, --steps and --eval-every give them that."
    )
