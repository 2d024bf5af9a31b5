"""The errors that rlcompare raises on purpose, and the wording that they share."""

from __future__ import annotations

from difflib import get_close_matches
from typing import Iterable


class RlcompareError(Exception):
    """An error whose message is complete: the command line prints it with no traceback."""


class InputError(RlcompareError, ValueError):
    """Bad input, found before anything was written. The command line exits with 2."""


class RunError(RlcompareError):
    """A run could not go on. The command line exits with 1."""


class DamageWarning(UserWarning):
    """A run's file cannot be read, so what it holds is left out. The command line prints it as a notice."""


def suggestion(name: str, valid: Iterable[str]) -> str:
    """Return a sentence that offers the nearest valid name or, if none is near, all of them."""
    by_folded = {choice.casefold(): choice for choice in valid}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_folded.values())}." if by_folded else "There is none to choose from."
