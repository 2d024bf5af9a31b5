"""Numbers, counts and lists, as sentences have them."""

import math
from collections.abc import Iterable

NOTHING = "-"

_LONGEST_LINE = 600


def number(value: float, resolution: float = math.nan) -> str:
    """Write a number with three significant digits, or with as many decimals as show two digits of `resolution`."""
    if math.isnan(value):
        return NOTHING
    size, digits = (resolution, 2) if resolution > 0 else (abs(value), 3)
    decimals = max(digits - 1 - math.floor(math.log10(size)), 0) if size > 0 else 0
    return f"{value:z,.{decimals}f}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[str]) -> str:
    """Join items as in "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def spans(numbers: Iterable[int]) -> str:
    """Write seeds as in "0-4, 7"."""
    groups: list[list[int]] = []
    for number in sorted(set(numbers)):
        if groups and groups[-1][1] == number - 1:
            groups[-1][1] = number
        else:
            groups.append([number, number])
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in groups)


def one_line(text: str) -> str:
    """Join an error's lines. A very long one keeps its start and its end, where a traceback has its cause."""
    line, half = " ".join(text.split()), _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]} [...] {line[-half:]}"
