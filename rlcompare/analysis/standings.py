"""From claims about pairs to what a question's entries are shown to be, within one error rate for the question."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rlcompare.analysis.sequential import Level

#: For a claim that stands alone. The promise is 5% for both: either of two equal entries may err, and neither test is
#: exact. `benchmarks/simulate_verdicts.py` counts how often they do.
ALONE = Level(equal=0.019, shape=0.046)
#: Among more than two entries, a false winner takes the rest of the error.
_PAIRS_SHARE = 0.75
#: Rivals' runs are independent, so several err at once less often than Simes's rule allows for. With this much more of
#: the level, five seeds put an entry behind that three of its five rivals sweep.
_SEVERAL = 1.2


@dataclass(frozen=True)
class Standing:
    """Flags for each entry, or for each row's entry against each column's. Axes before those are separate studies."""

    #: It beats every other entry.
    wins: np.ndarray
    #: Some entry beats it, though the seeds may not show which.
    behind: np.ndarray
    better: np.ndarray


def standing(shows: Callable[[Level], np.ndarray], asked: np.ndarray) -> Standing:
    """`shows` tells at a level whether each entry beats each other. Only the `asked` pairs are tested and paid for.

    A false winner must err against the best of its rivals, so more rivals need no stricter level. An entry is behind if
    one rival beats it at a strict level, or several do at a looser one (Simes's rule).
    """
    entries, claims = len(asked), max(int(asked.sum()), 2)
    together = 2 if claims == 2 else 2 * _PAIRS_SHARE
    rivals = np.maximum(asked.sum(axis=-1), 1)

    def shown(times: int, among: int) -> np.ndarray:
        share = min(times / among * (_SEVERAL if times > 1 else 1), 1)
        return shows(Level(ALONE.equal * together * times / claims, ALONE.shape * share)) & asked

    wins = ((shows(ALONE) & asked).sum(axis=-1) == entries - 1) & (entries > 1)
    better = wins[..., None] & asked
    behind = better.any(axis=-2)
    for count in set(rivals.tolist()):
        better = better | (shown(1, count) & (rivals == count)[:, None])
        for times in {count, count // 2 + 1, *(2**power for power in range(count.bit_length()))}:
            behind = behind | ((shown(times, count).sum(axis=-2) >= times) & (rivals == count))
    behind = (behind | better.any(axis=-2)) & ~wins
    # Entries can beat each other in a circle, as dice can. None of them is the worst for that.
    return Standing(wins, behind & ~behind.all(axis=-1, keepdims=True), better)


def bound_level(entries: int) -> Level:
    """Return the level at which the best entry's leads over all others are bounded together."""
    return Level(min(ALONE.equal, 2 * ALONE.equal / max(entries - 1, 1)), ALONE.shape)
