"""What an environment keeps in its modules and classes, such as a count of all steps, which no copy of it holds."""

import pickle
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from rlcompare.protocol.copying import copied

#: The names that lead to a value, from its module's on.
Place = tuple[str, ...]

#: A larger value is taken for data or a cache, which a new process loads again.
_MOST_ITEMS = 10_000
_SCALARS = (type(None), bool, int, float, str)
_CONTAINERS = (list, tuple, set, deque, dict, defaultdict, Counter)


@dataclass
class _Package:
    modules: list[str]
    #: Its values before this process made an instance, and after the first reset. What lies between the two, such as
    #: the port of a simulator, belongs to this process.
    imported: dict[Place, bytes]
    started: dict[Place, bytes] | None = None


_PACKAGES: dict[str, _Package] = {}


def note_import(packages: list[str]) -> None:
    for package in packages:
        if package not in _PACKAGES:
            modules = [name for name in sys.modules if name.partition(".")[0] == package]
            _PACKAGES[package] = _Package(modules, _values(modules))


def note_reset() -> None:
    for package in _PACKAGES.values():
        if package.started is None:
            package.started = _values(package.modules)


def changes() -> dict[Place, bytes]:
    """Return the plain values that have changed since the first reset."""
    return {
        place: value
        for package in _PACKAGES.values()
        for place, value in _values(package.modules).items()
        if value != (package.started or {}).get(place)
    }


def restore(changed: Mapping[Place, bytes]) -> None:
    """Make these the `changes`, in place of any that a replay has made."""
    for package in _PACKAGES.values():
        _revert(package, package.started or {})
    for place, value in changed.items():
        _put(place, value)


def forget_instances() -> None:
    """Make this process fit to start a run from step 0, after it has made instances for another attempt."""
    for package in _PACKAGES.values():
        _revert(package, package.imported)
        package.started = None


def _revert(package: _Package, earlier: Mapping[Place, bytes]) -> None:
    for place, value in _values(package.modules).items():
        if value != earlier.get(place, value):
            _put(place, earlier[place])


def _put(place: Place, pickled: bytes) -> None:
    holder, value = reduce(getattr, place[1:-1], sys.modules[place[0]]), pickle.loads(pickled)
    if not _refill(vars(holder).get(place[-1]), value):
        setattr(holder, place[-1], value)


def _refill(old: Any, new: Any) -> bool:
    """Change a container in place, since other modules may hold it too. Tell whether it is one."""
    if type(old) is not type(new):
        return False
    if isinstance(old, np.ndarray) and (old.shape, old.dtype, old.flags.writeable) == (new.shape, new.dtype, True):
        old[...] = new
    elif isinstance(old, list | deque):
        old.clear()
        old.extend(new)
    elif isinstance(old, dict | set):
        old.clear()
        old.update(new)
    else:
        return False
    return True


def _values(modules: list[str]) -> dict[Place, bytes]:
    found: dict[Place, bytes] = {}
    seen: set[int] = set()
    for module in modules:
        for place, value in _held(sys.modules.get(module), (module,), seen):
            if _is_small_and_plain(value) and (copy := copied(value)):
                found[place] = copy
    return found


def _held(holder: Any, place: Place, seen: set[int]) -> Iterator[tuple[Place, Any]]:
    """Yield the attributes of a module, and of the package's own classes and objects that it holds."""
    held = dict(getattr(holder, "__dict__", {}))
    if isinstance(holder, type):  # `type(self).count += 1` gives a subclass a value of its own.
        held = {name: value for kind in reversed(holder.__mro__) for name, value in vars(kind).items()}
    for name, value in held.items():
        if not isinstance(name, str) or name.startswith("__"):
            continue
        kind = value if issubclass(type(value), type) else type(value)
        if str(kind.__module__).partition(".")[0] != place[0].partition(".")[0]:
            yield (*place, name), value
        # An environment that a module holds is a copy's business, and may not be there in a new process.
        elif len(place) < 3 and id(value) not in seen and (kind is value or not hasattr(kind, "unwrapped")):
            seen.add(id(value))
            yield from _held(value, (*place, name), seen)


def _is_small_and_plain(value: Any) -> bool:
    waiting, items = [value], 0
    with suppress(RuntimeError):  # A thread of the environment's changed it meanwhile.
        while waiting:
            kind = type(item := waiting.pop())
            if kind is np.ndarray and not item.dtype.hasobject:
                items += item.size
            elif kind in _CONTAINERS:
                items += len(item)
                if items <= _MOST_ITEMS:
                    waiting += [*item, *item.values()] if isinstance(item, dict) else item
            elif kind not in _SCALARS and not issubclass(kind, np.number | np.bool_):
                return False
            if items > _MOST_ITEMS:
                return False
        return True
    return False
