"""Counts and lists, as sentences have them."""

from collections.abc import Iterable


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
