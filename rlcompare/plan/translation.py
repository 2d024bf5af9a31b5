"""Passing resolved settings through a plugin's mapping. Both the agent and `explain` are built from the result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Library, Published, Setting
from rlcompare.adapter.mapping import APPROXIMATED, UNSUPPORTED, Mapped, Settings, matched, unsupported
from rlcompare.errors import InputError
from rlcompare.spec.nesting import flattened, nested
from rlcompare.spec.settings import CORE, settings_of

#: The status of a native value that no setting stands behind.
NATIVE = "native"


@dataclass(frozen=True)
class Row:
    setting: str
    value: Any
    native: Mapping[str, Any]
    status: str
    reason: str


@dataclass(frozen=True)
class Translation:
    rows: tuple[Row, ...]
    #: All that the builder gets, nested.
    native: dict[str, Any]
    #: Sentences for every comparison to show.
    caveats: tuple[str, ...]

    @property
    def unsupported(self) -> list[Row]:
        return [row for row in self.rows if row.status == UNSUPPORTED]


def translate(
    library: Library,
    algorithm: Algorithm,
    settings: Settings,
    budget: int,
    published: Published | None = None,
    passed: Mapping[str, Any] | None = None,
) -> Translation:
    """Map each setting. `passed` holds the user's own native values, which win over everything."""
    own = flattened(passed or {})
    for name in own:
        if reason := next((why for taken, why in library.reserved.items() if _overlap(name, taken)), None):
            raise InputError(f"native.{library.name}.{name} is not allowed: {reason}.")

    declared = settings_of(algorithm)
    rows = []
    for name, value in settings.items():
        try:
            mapped = _mapped(algorithm, name, declared[name], {**settings, "steps": budget})
        except Exception as error:
            raise InputError(f"The plugin of {library.name} failed to map {name}: {error!r}.") from error
        if replaced := [key for key in own if any(_overlap(key, native) for native in mapped.native)]:
            kept = {key: item for key, item in mapped.native.items() if not any(_overlap(key, o) for o in own)}
            mapped = Mapped(APPROXIMATED, kept, f"the native value of {', '.join(replaced)} takes its place")
        rows.append(Row(name, value, mapped.native, mapped.status, mapped.reason))

    extras = {name: (value, "fixed by the adapter") for name, value in algorithm.fixed.items()}
    extras |= {name: (value, "as published") for name, value in (published.native if published else {}).items()}
    extras |= {name: (value, "passed through untouched") for name, value in own.items()}
    rows += [Row(name, value, {name: value}, NATIVE, reason) for name, (value, reason) in extras.items()]

    caveats = [f"{row.setting} is approximated: {row.reason}." for row in rows if row.status == APPROXIMATED]
    if own:
        values = ", ".join(f"{name}={value!r}" for name, value in own.items())
        caveats.append(f"It has native values that no other library was given: {values}.")
    caveats += [f"It declares an exception to {check}: {reason}." for check, reason in algorithm.exceptions.items()]
    native = nested({name: value for row in rows for name, value in row.native.items()})
    return Translation(tuple(rows), native, tuple(caveats))


def _mapped(algorithm: Algorithm, name: str, setting: Setting, settings: Settings) -> Mapped:
    value, rule = settings[name], algorithm.mapping.get(name)
    if name in CORE:
        return matched(note="applied by rlcompare")
    if rule is None:
        return matched() if value in setting.neutral else unsupported("the library has no such option")
    return matched({rule: value}) if isinstance(rule, str) else rule(value, settings)


def _overlap(first: str, second: str) -> bool:
    """Tell whether two dotted names are the same, or one lies within the other."""
    return f"{first}.".startswith(f"{second}.") or f"{second}.".startswith(f"{first}.")
