"""The differences between two entries, and a chain of entries that leads from one to the other through them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Any

from rlcompare.errors import InputError
from rlcompare.plan.entries import Entry
from rlcompare.plan.fitting import published_for
from rlcompare.plan.layers import Preset
from rlcompare.plan.planner import make_plan
from rlcompare.registry import Registry
from rlcompare.spec.nesting import flattened
from rlcompare.spec.request import Request, make_request
from rlcompare.spec.settings import settings_of
from rlcompare.spec.study import MATCHED_MODE

LIBRARY, ALGORITHM = "library", "algorithm"

_NATIVE = "native."
_PLACEMENT = ("device", "init_from")
_MOST_TIED = 3

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Difference:
    """What changes in one link of a chain: one setting, or several of which none can change alone."""

    names: tuple[str, ...]
    #: Each side's values of those, and of the settings that exist only with them. What a side lacks is left out.
    a: Values
    b: Values

    @property
    def is_implementation(self) -> bool:
        return LIBRARY in self.names or ALGORITHM in self.names


@dataclass(frozen=True)
class Chain:
    """`entries[i]` has B's side of the first `i` differences and A's of the rest. So the ends are A and B."""

    entries: tuple[Entry, ...]
    differences: tuple[Difference, ...]

    @property
    def implementation(self) -> int | None:
        """The place of the difference in which the library or the algorithm changes."""
        return next((place for place, each in enumerate(self.differences) if each.is_implementation), None)


def request_for(spec: Values, beneath: Values | None = None) -> Request:
    """Ask for just what a resolved spec says, with no preset of the environment's.

    The settings `beneath` are taken as a preset's are: one that has no effect is dropped, not refused.
    """
    request = make_request(spec, None)
    item = Preset(algorithm=spec["algorithms"][0], settings=dict(beneath or {}))
    return replace(request, study=request.study.model_copy(update={"algorithms": [item]}))


def portable_settings(entry: Entry) -> dict[str, Any]:
    """Return settings that mean the same in any folder: a dataset may have been named from beside a study."""
    dataset = {"dataset": entry.inputs["dataset"].path} if "dataset" in entry.inputs else {}
    return {**entry.spec["settings"], **dataset}


def replanned(entry: Entry, settings: Values, registry: Registry, **changes: Any) -> Entry:
    """Plan an entry with other settings, and `changes` to its spec. Raises InputError if that cannot run.

    A setting that another switches off is dropped.
    """
    request = request_for({**entry.spec, "settings": {}, **changes}, settings)
    plan = make_plan(request, registry, lambda _: [entry.env])
    plan.require_supported()
    return plan.entries[0]


def chain_between(a: Entry, b: Entry, registry: Registry) -> Chain:
    """Order the differences of two entries of one task so that every entry on the way can run.

    Native values were chosen for their own side's settings, so A's go first and B's come last. Settings change in A's
    library as far as it can take them, and the others in B's.
    """
    of_a, of_b = _values(a), _values(b)
    left = _changes(a, b)
    everything = frozenset(name for names in left for name in names)

    @cache
    def variant(changed: frozenset[str]) -> Entry | None:
        if changed == everything:
            return b
        # A setting that only one side has lies dormant until whatever it depends on calls for it.
        values = {name: value for name, value in {**of_b, **of_a}.items() if name not in everything}
        values |= {name: value for name, value in of_a.items() if name in everything - changed}
        values |= {name: value for name, value in of_b.items() if name in changed}
        return _variant(b if changed & {LIBRARY, ALGORITHM} else a, values, registry)

    entries, differences, changed = [a], [], frozenset[str]()
    while left:
        names, entry = next((names, found) for names in _moves(left, of_a) if (found := variant(changed | set(names))))
        before, after = _values(entries[-1]), _values(entry)
        moved = dict.fromkeys([*names, *(name for name in {**before, **after} if before.get(name) != after.get(name))])
        sides = ({name: values[name] for name in moved if name in values} for values in (before, after))
        differences.append(Difference(names, *sides))
        entries.append(entry if entry is b else replace(entry, label=f"variant {len(entries)}"))
        changed |= set(names)
        left = [each for each in left if not changed.issuperset(each)]
    return Chain(tuple(entries), tuple(differences))


def _values(entry: Entry) -> dict[str, Any]:
    """All that can differ within a task, under the names that `--set` uses."""
    published = published_for(entry.algorithm, entry.env) if entry.source else None
    native = {**(published.native if published else {}), **flattened(entry.spec["native"].get(entry.library.name, {}))}
    return {
        **portable_settings(entry),
        **{key: entry.spec.get(key) for key in _PLACEMENT},
        LIBRARY: entry.library.title,
        ALGORITHM: entry.algorithm.name,
        **{f"{_NATIVE}{entry.library.name}.{name}": value for name, value in native.items()},
    }


def _changes(a: Entry, b: Entry) -> list[tuple[str, ...]]:
    """Return what differs, in the order in which it had best change."""
    of_a, of_b = _values(a), _values(b)
    # A file counts by its content, and a device by its kind.
    alike = {name for name in a.inputs if name in b.inputs and a.inputs[name].digest == b.inputs[name].digest}
    alike |= {"device"} if a.device_kind == b.device_kind else set()
    differing = [name for name in of_a if name in of_b and of_a[name] != of_b[name] and name not in alike]
    implementation = tuple(name for name in differing if name in (LIBRARY, ALGORITHM))
    first = [name for name in of_a if name.startswith(_NATIVE) and (name in differing or name not in of_b)]
    last = [name for name in of_b if name.startswith(_NATIVE) and name not in of_a]
    settings = [name for name in differing if name not in (*implementation, *first)]
    return [*zip([*first, *settings]), *filter(None, [implementation]), *zip(last)]


def _moves(left: list[tuple[str, ...]], of_a: Values) -> Iterator[tuple[str, ...]]:
    """Yield what might change next, the smallest change first. The last is all that is left, which leads to B."""
    early = [names for names in left if names[0] in of_a] or left
    for size in range(1, _MOST_TIED + 1):
        yield from (sum(tied, ()) for tied in combinations(early, size))
    yield from (sum(early, ()), sum(left, ()))


def _variant(home: Entry, values: Values, registry: Registry) -> Entry | None:
    """Plan these values in the library of `home` and on its task. None means that they cannot run just as they are."""
    own = f"{_NATIVE}{home.library.name}."
    if any(name.startswith(_NATIVE) and not name.startswith(own) for name in values):
        return None
    native = {name.removeprefix(own): value for name, value in values.items() if name.startswith(own)}
    declared = settings_of(home.algorithm)
    settings = {name: value for name, value in values.items() if name in declared}
    placement = {key: values[key] for key in _PLACEMENT}
    try:
        entry = replanned(home, settings, registry, mode=MATCHED_MODE, native={home.library.name: native}, **placement)
    except InputError:
        return None
    # Planning bends some values to suit others, as batch_size to rollout_steps, which would change two things at once.
    bent = any(settings.get(name, value) != value for name, value in entry.spec["settings"].items())
    return None if bent or entry.task_id != home.task_id else entry
