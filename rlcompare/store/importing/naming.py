"""Giving each log its library, algorithm, environment and seed, from its files and the flags."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

from rlcompare.errors import InputError
from rlcompare.store.importing.log import Log
from rlcompare.store.importing.sheet import as_seen

FLAGS = {"library": "--lib", "algorithm": "--algorithm", "env": "--env", "seed": "--seed", "label": "--label"}


def named(logs: Iterable[Log], flags: Mapping[str, Any]) -> list[Log]:
    """Return the logs with all their `names`. A flag fills in what the files leave out, and never overrules them."""
    complete = _joined([_with_flags(log, flags) for log in logs])
    _check_spellings(complete)
    return [log if "seed" in log.names else _with_stand_in_seed(log) for log in complete]


def _with_flags(log: Log, flags: Mapping[str, Any]) -> Log:
    names = {**log.guesses, **flags, **log.names}
    for name, value in flags.items():
        if as_seen(str(names[name])).casefold() != as_seen(str(value)).casefold():
            raise InputError(
                f"{log.where} says that its {name} is {names[name]!r}, but {FLAGS[name]} says {value!r}. The flag is "
                "for files that do not say: leave it out, or import those files by themselves."
            )
    if missing := [name for name in ("library", "algorithm", "env") if name not in names]:
        raise InputError(
            f"{log.where} does not say its {' or '.join(missing)}, nor does a file beside it. "
            f"Give {' and '.join(FLAGS[name] for name in missing)}, or leave it out."
        )
    if "label" in names:
        names["label"] = as_seen(names["label"])
    caveats = log.caveats
    if log.kind == "scores" and "library" not in {**flags, **log.names}:
        caveats += ("The library was taken to be PFRL. ChainerRL writes the same file: for it, give --lib chainerrl.",)
    return replace(log, names=names, caveats=caveats)


def _joined(logs: Sequence[Log]) -> list[Log]:
    """Make one run of an SB3 monitor and evaluations that lie in different folders, but have the same names."""
    joined: list[Log] = []
    halves: dict[tuple[Any, ...], int] = {}
    for log in logs:
        if log.kind == "sb3" and "seed" in log.names and not log.settings:
            place = halves.setdefault(tuple(sorted(log.names.items())), len(joined))
            if place < len(joined) and not set(log.tables) & set((other := joined[place]).tables):
                joined[place] = replace(
                    other,
                    tables={**other.tables, **log.tables},
                    other_paths=(log.path,),
                    reset_steps=max(log.reset_steps, other.reset_steps),
                    caveats=other.caveats + log.caveats,
                )
                continue
        joined.append(log)
    return joined


def _check_spellings(logs: Sequence[Log]) -> None:
    """Refuse "PPO" or "ppo." beside "ppo", and characters that cannot be seen: each would part an entry's rows."""
    for name in ("library", "algorithm", "env", "label"):
        firsts: dict[tuple[str, str], Log] = {}
        for log in (log for log in logs if name in log.names):
            if name != "label" and not log.names[name].replace("\u200d", "").isprintable():  # That one joins an emoji.
                raise InputError(f"{log.path}: the {name} {log.names[name]!r} has an invisible character. Remove it.")
            first = firsts.setdefault((log.kind, normalize("NFKC", log.names[name]).casefold().rstrip(".")), log)
            if first.names[name] != log.names[name]:
                raise InputError(
                    f"The {name} is spelled {first.names[name]!r} in {first.where} and {log.names[name]!r} in "
                    f"{log.where}. Use one spelling throughout."
                )


def _with_stand_in_seed(log: Log) -> Log:
    """Number a run by its data, so that a copy of it is the same run. Being negative, it equals no real seed."""
    seed = -1 - int(log.data_id(), 16) % 10**12
    caveat = "The log names no seed: a negative number stands in for it, and the run counts as independent."
    return replace(log, names={**log.names, "seed": seed}, caveats=(*log.caveats, caveat))
