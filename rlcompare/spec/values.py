"""Turning values as people type them into one form each, so that equal specs are equal as data.

A bad value raises ValueError with the end of a sentence, such as "must be at most 1, not 9.9".
"""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from numbers import Real
from os import PathLike, fspath
from typing import Any

from rlcompare.adapter.declaration import Setting
from rlcompare.errors import suggestion

_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_SCHEDULE_FORMS = "a number, {start: A, end: B} with an optional fraction or steps, or a list of [step, value] points"
_WIDEST_LAYER = 65_536


def number(value: Any) -> float:
    if isinstance(value, str) and re.fullmatch(r"[-+\d. ]+,[\d,. ]+", value):
        raise ValueError(f"must be written with no comma (as in 0.99, 100000 or 1e5), not {value!r}")
    try:
        result = float(value) if isinstance(value, Real | str) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"must be a finite number, not {value!r}")
    return result


def integer(value: Any, at_least: int | None = None) -> int:
    result = number(value)
    if not result.is_integer() or abs(result) >= 2**53:
        raise ValueError(f"must be a whole number below 9e15, not {value!r}")
    if at_least is not None and result < at_least:
        raise ValueError(f"must be at least {at_least}, not {value!r}")
    return int(result)


def seconds(value: Any) -> float:
    """Read a length of time: seconds, as in 90, with units, as in 1h30m, or as in 1:30:00."""
    text, units = "".join(str(value).lower().split()), {"d": 86400, "h": 3600, "min": 60, "m": 60, "s": 1}
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text):
        text = "{}h{}m{}s".format(*clock.groups())
    parts = re.findall(r"(\d+\.?\d*|\.\d+)(min|[dhms])", text)
    with suppress(ValueError):
        has_units = parts and "".join(map("".join, parts)) == text
        if (
            0
            < (total := sum(float(count) * units[unit] for count, unit in parts) if has_units else number(value))
            < 1e9
        ):
            return total
    raise ValueError(f"must be a length of time, such as 90, 30m, 1h30m or 1:30:00, not {value!r}")


def flag(value: Any) -> bool:
    if (word := str(value).strip().lower()) not in _FLAGS:
        raise ValueError(f"must be true or false, not {value!r}")
    return _FLAGS[word]


def choice(value: Any, choices: tuple[str, ...]) -> str:
    word = str(value).strip().lower()
    for known in choices:
        if word == known.lower():
            return known
    raise ValueError(f"cannot be {value!r}. {suggestion(word, choices).removesuffix('.')}")


def setting_value(setting: Setting, value: Any, budget: int) -> Any:
    """Check a setting's value. A schedule becomes a number if it is level, else points in steps."""
    if setting.optional and str(value).strip().lower() in ("none", "null"):
        return None
    match setting.kind:
        case "number":
            return _within(setting, number(value))
        case "integer":
            return _within(setting, integer(value))
        case "flag":
            return flag(value)
        case "choice":
            return choice(value, setting.choices)
        case "sizes":
            return _sizes(value)
        case "convolutions":
            return _convolutions(value)
        case "text":
            if not isinstance(value, str | PathLike) or not fspath(value).strip():
                raise ValueError(f"must be a name or a path, not {value!r}")
            return fspath(value).strip()
        case "schedule":
            points = [[step, _within(setting, number(level))] for step, level in _points(value, budget)]
            return points if len({level for _, level in points}) > 1 else points[0][1]


def assignment(name: str, value: Any) -> str:
    """Write a setting and its value for people to read, much as `--set` takes them."""
    return f"{name}={json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)}".replace('"', "")


def _within(setting: Setting, value: float) -> float:
    if setting.above is not None and value <= setting.above:
        raise ValueError(f"must be above {setting.above:g}, not {value:g}")
    if setting.at_least is not None and value < setting.at_least:
        raise ValueError(f"must be at least {setting.at_least:g}, not {value:g}")
    if setting.at_most is not None and value > setting.at_most:
        raise ValueError(f"must be at most {setting.at_most:g}, not {value:g}")
    return value


def _sizes(value: Any) -> list[int]:
    parts = value.replace(",", " ").split() if isinstance(value, str) else value
    try:
        sizes = [integer(part) for part in (parts if isinstance(parts, list | tuple) else [parts])]
    except ValueError:
        sizes = [0]
    if not all(1 <= size <= _WIDEST_LAYER for size in sizes):
        raise ValueError(f"must list widths from 1 to {_WIDEST_LAYER}, such as [64, 64], not {value!r}")
    return sizes


def _convolutions(value: Any) -> list[list[int]] | str:
    """Write each layer as [filters, kernel, stride, padding]."""
    if str(value).strip().lower() == "auto":
        return "auto"
    if not isinstance(value, list | tuple) or not all(isinstance(x, list | tuple) and len(x) in (3, 4) for x in value):
        raise ValueError(
            f"must be auto, or list [filters, kernel, stride] for each layer, as in [[32, 8, 4]], not {value!r}"
        )
    return [[*(integer(part, 1) for part in layer[:3]), integer([*layer, 0][3], 0)] for layer in value]


def _points(value: Any, budget: int) -> list[tuple[int, Any]]:
    if isinstance(value, Mapping):
        if set(value) not in ({"start", "end"}, {"start", "end", "fraction"}, {"start", "end", "steps"}):
            raise ValueError(f"must be {_SCHEDULE_FORMS}, not {value!r}")
        if not 0 < (fraction := number(value.get("fraction", 1))) <= 1:
            raise ValueError(f"must have a fraction above 0 and at most 1, not {fraction:g}")
        return [
            (0, value["start"]),
            (integer(value.get("steps", math.ceil(round(fraction * budget, 6))), 1), value["end"]),
        ]
    if not isinstance(value, list | tuple):
        if isinstance(value, str) and value.startswith("lin"):
            raise ValueError(f"must be {_SCHEDULE_FORMS}, not {value!r}")
        return [(0, value)]
    if not value or not all(isinstance(point, list | tuple) and len(point) == 2 for point in value):
        raise ValueError(f"must be {_SCHEDULE_FORMS}, not {value!r}")
    points = [(integer(step, 0), level) for step, level in value]
    if any(earlier[0] > later[0] for earlier, later in pairwise(points)):
        raise ValueError(f"must have its points in the order of their steps, not {value!r}")
    return points
