"""Numbers as programs and spreadsheets spell them. One that can be read two ways is never guessed."""

import re
from collections.abc import Iterable

import numpy as np

#: What parts thousands whichever the decimal mark: spaces of three widths, and the Swiss apostrophes.
_GAPS = " \u00a0\u202f\u2009'\u2019"
_OTHER = {".": ",", ",": "."}


def _spelling(mark: str) -> re.Pattern[str]:
    # Groups of two before the last are the Indian way.
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_GAPS}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,))"
    return re.compile(rf"[-+\u2212]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


_SPELLINGS = {".": _spelling("."), ",": _spelling(",")}
_TO_PLAIN = {mark: str.maketrans(f"{mark}\u2212", ".-", _OTHER[mark] + _GAPS) for mark in _OTHER}


def parse(text: str, mark: str) -> float:
    """Return the number that the text spells with this decimal mark, or NaN if it spells none."""
    return float(text.translate(_TO_PLAIN[mark])) if _SPELLINGS[mark].fullmatch(text) else np.nan


def marks_shown(texts: Iterable[str]) -> dict[str | None, str]:
    """Return, for each decimal mark, the first text that only it can read; under None, one that both read unalike."""
    shown: dict[str | None, str] = {}
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text)]
            if marks:
                shown.setdefault(marks[0] if len(marks) == 1 else None, text)
    return shown
