"""The words in which a plugin says how a setting reaches its library.

A native name may be dotted: "optimizer.lr" arrives in `Setup.native` as `{"optimizer": {"lr": ...}}`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

MATCHED, APPROXIMATED, UNSUPPORTED = "matched", "approximated", "unsupported"

#: A run's resolved settings by name, and its budget as "steps".
Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Mapped:
    """The native values that one setting becomes, and how faithful they are."""

    status: str
    native: Mapping[str, Any] = field(default_factory=dict)
    reason: str = ""


#: A native name that takes the value as it is, or a function of the value and all the settings.
Rule = str | Callable[[Any, Settings], Mapped]


def matched(native: Mapping[str, Any] | None = None, note: str = "") -> Mapped:
    """The library does just what the setting says."""
    return Mapped(MATCHED, native or {}, note)


def approximated(native: Mapping[str, Any], reason: str) -> Mapped:
    """The library does something close. The reason is shown with the results."""
    return Mapped(APPROXIMATED, native, reason)


def unsupported(reason: str) -> Mapped:
    """The library cannot do it, so the run is refused before training."""
    return Mapped(UNSUPPORTED, {}, reason)


def only(fixed: Any, reason: str) -> Rule:
    """The rule for a setting that the library holds at one value."""
    return lambda value, _: matched(note=reason) if value == fixed else unsupported(reason)


def per_environment(name: str) -> Rule:
    """The rule for an interval that the library counts in steps of each environment, not of all together."""
    return lambda steps, settings: matched({name: steps // settings["n_envs"]}, "counted per environment")


def constant(name: str) -> Rule:
    """The rule for a setting that the library takes as a number but not as a schedule."""
    return lambda value, _: unsupported("it takes no schedule") if isinstance(value, list) else matched({name: value})


def if_given(name: str) -> Rule:
    """The rule for an optional setting, which passes nothing on while it is null."""
    return lambda value, _: matched({} if value is None else {name: value})
