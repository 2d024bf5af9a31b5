"""An entry as one side of a contest: its scores by seed, and what may keep it from being tested."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from rlcompare.analysis.measures import MEASURES, STEPS_TO_THRESHOLD
from rlcompare.analysis.sequential import Design
from rlcompare.store.schema import SHARED_CORE, WITH_TRANSPORT

#: The columns of some runs and of their scores.
Runs = Mapping[str, np.ndarray]

#: Scores that agree to so many digits of the largest are tied: 0.1 + 0.2 does not beat 0.3.
DIGITS = 11


class Obstacle(Enum):
    """Why two entries cannot be tested at all."""

    THINNED = "seeds of {} were stopped early"
    UNSCORED = "{} has no finished seed with this measure"
    UNKNOWN_MACHINE = "not ranked: timed on an unknown machine"
    RESUMED = "not ranked: a run was resumed on another machine or under another load"
    SHARED_CORE = "not ranked: an agent's child shared a core"
    TRANSPORT = "not ranked: asynchronous learners in a child were timed with their transport"
    MACHINES = "not ranked: timed on different machines"
    LOADS = "not ranked: timed under different loads"
    BUSY = "not ranked: timed while other work held the cores"
    NEVER_REACHED = "no run reached the threshold"


@dataclass(frozen=True)
class Side:
    """One entry's scores by seed, signed so that higher is better. A failed seed's is NaN."""

    entry: str
    name: str
    scores: Mapping[int, float]
    design: Design | None = None
    censored: int = 0
    #: Whether some seeds were stopped early, so that the rest may be just the worst or the best.
    is_thinned: bool = False
    is_outdated: bool = False
    #: Each machine, device and load that it was timed under.
    conditions: frozenset[tuple[Any, ...]] = frozenset()
    busy: bool = False
    #: Each seed's highest evaluation.
    peaks: Mapping[int, float] = field(default_factory=dict)

    @cached_property
    def finished(self) -> dict[int, float]:
        return {seed: score for seed, score in self.scores.items() if not math.isnan(score)}

    @property
    def failed(self) -> int:
        return len(self.scores) - len(self.finished)


def side_of(runs: Runs, rows: np.ndarray, measure: str) -> Side:
    kept = rows[np.isfinite(runs[measure][rows])]
    # An entry with no curve of this kind has not failed at it.
    lost = rows[runs["lost"][rows]] if len(kept) or runs["lost"][rows].all() else rows[:0]
    size = np.fmax.reduce(np.abs(runs[measure]), initial=0)
    digits = DIGITS - math.ceil(math.log10(size or 1))
    signed = runs[measure][kept].round(digits) * (1 if MEASURES[measure].is_return else -1)
    scores = dict.fromkeys(runs["seed"][lost].tolist(), math.nan)
    scores.update(zip(runs["seed"][kept].tolist(), signed.tolist(), strict=True))
    design = Design.covering(Design.parse(text) for text in set(runs["design"][rows]) if isinstance(text, str))
    seeds = sorted(scores)
    if design:  # A seed that ended before an earlier one may have done so for how it scored, so it waits its turn.
        pending = runs["seed"][rows[runs["pending"][rows]]].tolist()
        seeds = list(takewhile(scores.__contains__, design.in_order([*scores, *pending]))) or seeds[:1]
    return Side(
        entry=runs["entry"][rows[0]],
        name=runs["name"][rows[0]],
        scores={seed: scores[seed] for seed in seeds},
        design=design,
        censored=int((runs["reached"][kept] == 0).sum()) if measure == STEPS_TO_THRESHOLD else 0,
        is_thinned=bool(runs["stopped"][rows].any()),
        is_outdated=bool(runs["outdated"][rows].all()),
        conditions=frozenset(zip(*(runs[column][kept] for column in ("host", "device", "jobs")), strict=True)),
        busy=bool(runs["busy"][rows[0]]),
        peaks=dict(zip(runs["seed"][kept].tolist(), runs["highest"][kept].tolist(), strict=True)),
    )


def unlike_timing(a: Side, b: Side) -> Obstacle | None:
    conditions = a.conditions | b.conditions
    if any(not isinstance(host, str) for host, _, _ in conditions):
        return Obstacle.UNKNOWN_MACHINE
    faults = {
        Obstacle.RESUMED: not all(jobs for _, _, jobs in conditions),
        Obstacle.SHARED_CORE: len({SHARED_CORE in host for host, _, _ in conditions}) > 1,
        Obstacle.TRANSPORT: len({WITH_TRANSPORT in host for host, _, _ in conditions}) > 1,
        Obstacle.MACHINES: len({(host, device) for host, device, _ in conditions}) > 1,
        Obstacle.LOADS: len(conditions) > 1,
        Obstacle.BUSY: a.busy or b.busy,
    }
    return next((obstacle for obstacle, holds in faults.items() if holds), None)
