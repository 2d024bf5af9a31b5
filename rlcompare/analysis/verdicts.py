"""A verdict for each pair of entries of one task, on one measure."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.analysis import inference
from rlcompare.analysis.inference import EQUIVALENCE_SEEDS, EQUIVALENT, UNDECIDED, Gap
from rlcompare.analysis.measures import MEASURES, STEPS_TO_THRESHOLD, TRAIN_SECONDS
from rlcompare.analysis.sequential import Design, pair_level
from rlcompare.store.schema import OWN_PROTOCOL, SHARED_CORE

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
    #: Whether some seeds were stopped early, so that the rest may be just the worst or the best.
    is_thinned: bool
    conditions: frozenset[tuple[Any, ...]]
    busy: bool
    designs: frozenset[str]


def judge_task(runs: Mapping[str, np.ndarray], measure: str, margin: float | None) -> Iterator[dict[str, Any]]:
    """Yield a row of `COLUMNS` for each pair. `runs` holds the columns of one task's runs and of their scores."""
    sign = 1 if MEASURES[measure].is_return else -1
    sides = [_side(runs, rows, measure, sign) for rows in _rows_by_entry(runs["entry"])]
    means = [fmean(side.scores.values()) for side in sides if side.scores]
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
        design, seeds = Design.covering(a.designs | b.designs), min(len(a.scores), len(b.scores))
        level = pair_level(pairs, design, seeds)
        chosen = design.margin if margin is None and design and sign > 0 else margin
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
            **{"verdict": UNDECIDED, "paired": False, "seeds": seeds, "reason": ""},
            **row,
        }


def _rows_by_entry(entries: np.ndarray) -> list[np.ndarray]:
    codes, names = pd.factorize(entries)
    return [np.flatnonzero(codes == code) for code in range(len(names))]


def _side(runs: Mapping[str, np.ndarray], rows: np.ndarray, measure: str, sign: int) -> _Side:
    kept = rows[np.isfinite(runs[measure][rows])]
    return _Side(
        entry=runs["entry"][rows[0]],
        name=runs["name"][rows[0]],
        scores=dict(zip(runs["seed"][kept].tolist(), (sign * runs[measure][kept]).tolist(), strict=True)),
        failed=frozenset(runs["seed"][rows[runs["lost"][rows]]].tolist()),
        is_thinned=bool(runs["stopped"][rows].any()),
        censored=int((runs["reached"][kept] == 0).sum()) if measure == STEPS_TO_THRESHOLD else 0,
        conditions=frozenset(zip(*(runs[column][kept] for column in ("host", "device", "jobs")), strict=True)),
        busy=bool(runs["busy"][rows[0]]),
        designs=frozenset(design for design in runs["design"][rows] if isinstance(design, str)),
    )


def _obstacle(a: _Side, b: _Side, measure: str, level: float) -> dict[str, Any] | None:
    """Return why the two cannot be tested at all, if they cannot."""
    for side in (a, b):
        if side.is_thinned:
            return {"reason": f"seeds of {side.name} were stopped early"}
        if not side.scores:
            return {"reason": f"{side.name} has no finished seed with this measure"}
    if measure == TRAIN_SECONDS:
        conditions = a.conditions | b.conditions
        if any(not isinstance(host, str) for host, _, _ in conditions):
            return {"reason": "not ranked: timed on an unknown machine"}
        if not all(jobs for _, _, jobs in conditions):
            return {"reason": "not ranked: a run was resumed on another machine or under another load"}
        if len({SHARED_CORE in host for host, _, _ in conditions}) > 1:
            return {"reason": "not ranked: an agent's child shared a core"}
        if len({(host, device) for host, device, _ in conditions}) > 1:
            return {"reason": "not ranked: timed on different machines"}
        if len(conditions) > 1:
            return {"reason": "not ranked: timed under different loads"}
        if a.busy or b.busy:
            return {"reason": "not ranked: timed while other work held the cores"}
    if a.censored + b.censored == len(a.scores) + len(b.scores):
        return {"reason": "no run reached the threshold"}
    if min(len(a.scores), len(b.scores)) < 2:
        return {"reason": "one seed allows no verdict", "more_seeds": inference.fewest_seeds(level) - 1}
    return None


def _judge(a: _Side, b: _Side, level: float, margin: float, start: float, shared_episodes: bool) -> dict[str, Any]:
    """Test the finished seeds. A verdict must also hold with the leader's failed seeds given the worst score."""
    failures_differ, censored = len(a.failed) != len(b.failed), a.censored + b.censored > 0
    usable_margin = math.nan if failures_differ or censored else margin
    gap, paired = _gap(a.scores, b.scores, shared_episodes)
    verdict = str(inference.decide(gap, level, usable_margin))
    if paired and verdict != UNDECIDED:
        # The seeds that only one entry ran may show what the shared ones hide, such as a collapse.
        overall, _ = _gap(a.scores, b.scores, may_pair=False)
        if abs(overall.mean) >= usable_margin if verdict == EQUIVALENT else overall.mean * gap.mean <= 0:
            return _judge(a, b, level, margin, start, shared_episodes=False)
    reach = float(gap.reach(level)) or math.nan
    row = {"verdict": verdict, "gap": float(gap.mean), "reach": reach, "paired": paired, "seeds": min(gap.seeds)}
    failed = a.failed | b.failed if verdict == EQUIVALENT else a.failed if gap.mean > 0 else b.failed
    if failed and verdict != UNDECIDED:
        worst = float(np.nanmin([start, *a.scores.values(), *b.scores.values()]))
        all_a, all_b = ({**side.scores, **dict.fromkeys(side.failed & failed, worst)} for side in (a, b))
        # Pairing would drop a failure on a seed that the other entry never ran.
        counted, _ = _gap(all_a, all_b, paired and failed <= all_a.keys() & all_b.keys())
        if inference.decide(counted, level, usable_margin) != verdict:
            more = inference.more_seeds(counted, level, usable_margin) if counted.mean * gap.mean >= 0 else math.nan
            return {**row, "verdict": UNDECIDED, "reason": "failed seeds could overturn it", "more_seeds": more}
    if verdict != UNDECIDED:
        return row
    close = abs(gap.mean) + gap.reach(level) < margin
    reasons = {
        "close, but one fails more often": close and failures_differ,
        "close, but some runs never reached the threshold": close and censored,
        f"{EQUIVALENT} needs {EQUIVALENCE_SEEDS} seeds": close,
        f"a winner needs {inference.fewest_seeds(level)} seeds": not inference.beyond_luck(*gap.seeds, level),
    }
    reason = next((reason for reason, holds in reasons.items() if holds), "")
    return {**row, "reason": reason, "more_seeds": inference.more_seeds(gap, level, usable_margin)}


def _gap(a: Mapping[int, float], b: Mapping[int, float], may_pair: bool) -> tuple[Gap, bool]:
    """Pair by seed if allowed, unless that would drop half or more of the smaller entry's seeds."""
    shared = sorted(a.keys() & b.keys())
    paired = may_pair and 2 * len(shared) > min(len(a), len(b))
    of_a, of_b = (np.array([scores[seed] for seed in (shared if paired else scores)]) for scores in (a, b))
    return inference.estimate_gap(of_a, of_b, paired=paired), paired
