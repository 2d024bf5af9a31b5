"""A verdict for each pair of entries of one task, on one measure."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.analysis import inference
from rlcompare.analysis.inference import EQUIVALENCE_SEEDS, EQUIVALENT, ERROR_RATE, UNDECIDED, Gap
from rlcompare.analysis.measures import MEASURES, STEPS_TO_THRESHOLD, TRAIN_SECONDS
from rlcompare.analysis.sequential import Design, look_level
from rlcompare.store.schema import FAILED, FINISHED, OWN_PROTOCOL

COLUMNS = [
    *("env", "measure", "a", "b", "verdict", "gap", "low", "high", "margin", "more_seeds", "reason"),
    *("seeds", "paired", "sequential", "pairs", "level", "task_id", "task_name", "a_entry", "b_entry"),
]


@dataclass(frozen=True)
class _Side:
    """One entry's scores by seed, signed so that higher is better."""

    entry: str
    name: str
    scores: Mapping[int, float]
    failed: frozenset[int]
    censored: int
    conditions: frozenset[tuple[Any, ...]]
    designs: frozenset[str]


def judge_task(runs: Mapping[str, np.ndarray], measure: str, margin: float | None) -> Iterator[dict[str, Any]]:
    """Yield a row of `COLUMNS` for each pair. `runs` holds the columns of one task's runs and of their scores."""
    sign = 1 if MEASURES[measure].is_return else -1
    sides = [_side(runs, rows, measure, sign) for rows in _rows_by_entry(runs["entry"])]
    means = [np.mean(list(side.scores.values())) for side in sides if side.scores]
    if not means:
        return
    starts = runs["start"][np.isfinite(runs["start"])]
    start = starts.mean() if len(starts) else math.nan
    if sign > 0:
        default = float(inference.default_margin(start, max(means)))
    else:  # A cost is zero at step 0.
        default = -inference.MARGIN_SHARE * max(means) if len(starts) else math.nan
    pairs = math.comb(len(sides), 2)
    shared_episodes = runs["protocol"][0] == OWN_PROTOCOL
    for a, b in combinations(sides, 2):
        level, chosen = ERROR_RATE / pairs, margin
        if design := Design.covering(a.designs | b.designs):
            seeds = min(len(a.scores), len(b.scores))
            level = look_level(level, design.first_seeds, max(design.max_seeds, seeds))
            chosen = design.margin if chosen is None and sign > 0 else chosen
        pair_margin = default if chosen is None else chosen
        row = _obstacle(a, b, measure, level) or _judge(
            a, b, level, pair_margin, start if sign > 0 else math.nan, shared_episodes
        )
        if "gap" in row:
            row["gap"] = sign * row["gap"] + 0.0
            row["low"], row["high"] = row["gap"] - row["reach"], row["gap"] + row.pop("reach")
        yield {
            **{column: runs[column][0] for column in ("env", "task_id", "task_name")},
            **{"measure": measure, "a": a.name, "b": b.name, "a_entry": a.entry, "b_entry": b.entry},
            **{"margin": pair_margin, "pairs": pairs, "level": level, "sequential": design is not None},
            **{"verdict": UNDECIDED, "paired": False, "seeds": min(len(a.scores), len(b.scores)), "reason": ""},
            **row,
        }


def _rows_by_entry(entries: np.ndarray) -> list[np.ndarray]:
    codes, names = pd.factorize(entries)
    return [np.flatnonzero(codes == code) for code in range(len(names))]


def _side(runs: Mapping[str, np.ndarray], rows: np.ndarray, measure: str, sign: int) -> _Side:
    status, scored = runs["status"][rows], np.isfinite(runs[measure][rows])
    lost = (status == FAILED) | ((status == FINISHED) & ~scored & (sign > 0))
    kept = rows[scored]
    return _Side(
        entry=runs["entry"][rows[0]],
        name=runs["name"][rows[0]],
        scores=dict(zip(runs["seed"][kept].tolist(), (sign * runs[measure][kept]).tolist(), strict=True)),
        failed=frozenset(runs["seed"][rows[lost]].tolist()),
        censored=int((runs["reached"][kept] == 0).sum()) if measure == STEPS_TO_THRESHOLD else 0,
        conditions=frozenset(zip(*(runs[column][kept] for column in ("host", "device", "jobs")), strict=True)),
        designs=frozenset(design for design in runs["design"][rows] if isinstance(design, str)),
    )


def _obstacle(a: _Side, b: _Side, measure: str, level: float) -> dict[str, Any] | None:
    """Return why the two cannot be tested at all, if they cannot."""
    for side in (a, b):
        if not side.scores:
            return {"reason": f"{side.name} has no finished seed with this measure"}
    if measure == TRAIN_SECONDS:
        conditions = a.conditions | b.conditions
        if any(not isinstance(host, str) for host, _, _ in conditions):
            return {"reason": "not ranked: timed on an unknown machine"}
        if len({(host, device) for host, device, _ in conditions}) > 1:
            return {"reason": "not ranked: timed on different machines"}
        if len(conditions) > 1:
            return {"reason": "not ranked: timed under different loads"}
    if a.censored + b.censored == len(a.scores) + len(b.scores):
        return {"reason": "no run reached the threshold"}
    if min(len(a.scores), len(b.scores)) < 2:
        return {"reason": "one seed allows no verdict", "more_seeds": inference.fewest_seeds(level) - 1}
    return None


def _judge(a: _Side, b: _Side, level: float, margin: float, start: float, shared_episodes: bool) -> dict[str, Any]:
    """Test the finished seeds. A verdict must also hold with each failed seed given the worst score in sight."""
    failures_differ, censored = len(a.failed) != len(b.failed), a.censored + b.censored > 0
    usable_margin = math.nan if failures_differ or censored else margin
    gap, paired = _gap(a.scores, b.scores, shared_episodes)
    verdict, reason, weakest = str(inference.decide(gap, level, usable_margin)), "", gap
    if a.failed or b.failed:
        worst = float(np.nanmin([start, *a.scores.values(), *b.scores.values()]))
        all_a, all_b = ({**side.scores, **dict.fromkeys(side.failed, worst)} for side in (a, b))
        # Pairing would drop a failure on a seed that the other entry never ran.
        counted, _ = _gap(all_a, all_b, paired and a.failed <= all_b.keys() and b.failed <= all_a.keys())
        if verdict not in (UNDECIDED, inference.decide(counted, level, usable_margin)):
            verdict, reason, weakest = UNDECIDED, "does not hold once failed seeds are counted", counted
    reach = float(gap.reach(level)) or math.nan
    row = {"verdict": verdict, "gap": float(gap.mean), "reach": reach, "paired": paired, "seeds": min(gap.seeds)}
    if verdict != UNDECIDED:
        return row
    close = abs(gap.mean) + gap.reach(level) < margin
    if reason:
        pass
    elif close and failures_differ:
        reason = "close, but one fails more often"
    elif close and censored:
        reason = "close, but some runs never reached the threshold"
    elif close:
        reason = f"{EQUIVALENT} needs {EQUIVALENCE_SEEDS} seeds"
    elif inference.luck(*gap.seeds) > level:
        reason = f"a winner needs {inference.fewest_seeds(level)} seeds"
    return {**row, "reason": reason, "more_seeds": inference.more_seeds(weakest, level, usable_margin)}


def _gap(a: Mapping[int, float], b: Mapping[int, float], may_pair: bool) -> tuple[Gap, bool]:
    """Pair by seed if allowed, unless that would drop half or more of the smaller entry's seeds."""
    shared = sorted(a.keys() & b.keys())
    paired = may_pair and 2 * len(shared) > min(len(a), len(b))
    of_a, of_b = (np.array([scores[seed] for seed in (shared if paired else scores)]) for scores in (a, b))
    return inference.estimate_gap(of_a, of_b, paired=paired), paired
