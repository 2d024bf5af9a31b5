"""Text in a CSV cell that a spreadsheet will not take for a formula, and the way back."""

import re

#: What an exported CSV calls `episode_return` in the table of training episodes, lest it pass as a score.
TRAINING_RETURN = "training_return"

# A spreadsheet set to another delimiter starts a new cell after a semicolon, a tab or a line break.
_CELL_START = r"(^|[;\t\r\n])"
_FORMULA = r"""(?=['" ]*[-=+@\t\r])"""


def guarded(text: str) -> str:
    """Put an apostrophe wherever a formula could begin."""
    return re.sub(_CELL_START + _FORMULA, r"\1'", text)


def unguarded(text: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA}", r"\1", text)
