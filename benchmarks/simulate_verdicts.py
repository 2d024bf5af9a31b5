"""Count wrong and right verdicts on made-up scores. It prints the tables of docs/statistics.md.

    python benchmarks/simulate_verdicts.py [--studies 20000] [--seed 0]

Each study goes through the functions that `compare` decides with, under its default margin. The exit status is 1 if a
promise is broken.
"""

import argparse
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rlcompare.analysis import inference
from rlcompare.analysis.inference import BETTER, EQUIVALENT, UNDECIDED, WORSE
from rlcompare.analysis.sequential import DEFAULT_MAX_SEEDS, FIRST_LOOK, Design, pair_level

SEEDS = (3, 5, 10, 20)
START = 20.0  # The score at step 0.

Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def normal(mean: float = 400, spread: float = 40) -> Draw:
    return lambda random, size: random.normal(mean, spread, size)


def skewed(mean: float = 400, spread: float = 40) -> Draw:
    """A long tail of poor seeds: a mirrored exponential."""
    return lambda random, size: mean + spread * (1 - random.exponential(size=size))


def saturated(mean: float = 520, spread: float = 40) -> Draw:
    """Cut off at 500, which by default 69% of seeds score exactly."""
    return lambda random, size: np.minimum(random.normal(mean, spread, size), 500)


def collapsing(share: float, otherwise: Draw, spread: float = 10) -> Draw:
    """On a share of seeds, nothing is learnt."""
    return lambda random, size: np.where(
        random.random(size) < share, random.normal(START, spread, size), otherwise(random, size)
    )


PERFECT = normal(500, 0)
SHAPES = {
    "normal": normal(),
    "skewed": skewed(),
    "two-humped": collapsing(0.5, normal(480, 10)),
    "two exact values": collapsing(0.5, PERFECT, spread=0),
    "saturated": saturated(),
}


@dataclass(frozen=True)
class Case:
    name: str
    entries: tuple[Draw, ...]
    #: The margin, where it is given and not left to the default.
    margin: float | None = None
    #: The spread of an effect that a seed has on all entries alike.
    shared: float = 0.0


def at_margin(shape: Callable[[float, float], Draw], spread: float, margin: float | None = None) -> tuple[Draw, Draw]:
    return shape(400, spread), shape(400 - (margin or inference.MARGIN_SHARE * (400 - START)), spread)


FALSE_WINNERS = [
    *(Case(name, (draw, draw)) for name, draw in SHAPES.items()),
    Case("normal, spreads 1 to 4", (normal(spread=15), normal(spread=60))),
    Case("normal, with an effect of the seed", (normal(), normal()), shared=80),
    *(Case(f"{name}, {count} entries", (draw,) * count) for count in (3, 6) for name, draw in SHAPES.items()),
]
FALSE_EQUIVALENTS = [
    *(
        Case(f"{shape.__name__} at the margin, spread {spread}", at_margin(shape, spread))
        for shape in (normal, skewed)
        for spread in (2, 10)
    ),
    *(Case(f"{shape.__name__} at `--margin 50`", at_margin(shape, 20, 50), margin=50) for shape in (normal, skewed)),
    Case("one collapses on 30%, else both normal", (normal(480, 5), collapsing(0.3, normal(480, 5)))),
    Case("one collapses on 30%, else both at 500", (PERFECT, collapsing(0.3, PERFECT))),
]
GAPS = [
    Case("normal", (normal(480), normal())),
    Case("skewed", (skewed(480), skewed())),
    Case("normal, with an effect of the seed", (normal(480), normal()), shared=80),
]
TRUE_EQUIVALENTS = [Case("normal, spread 10", (normal(spread=10),) * 2), Case("all at 500", (PERFECT, PERFECT))]
UNSEEN_WINNERS = [
    Case("equal means, one skewed and one constant", (normal(400, 0), skewed())),
    Case("equal means, one collapses on 30%", (normal(0.7 * 480 + 0.3 * START, 10), collapsing(0.3, normal(480, 10)))),
]
UNSEEN_EQUIVALENTS = [Case("one collapses on 10%, else both at 500", (PERFECT, collapsing(0.1, PERFECT)))]


def verdicts(case: Case, scores: np.ndarray, level: float, paired: bool) -> np.ndarray:
    """Return (pairs, studies) verdicts on (entries, studies, seeds) scores."""
    margin = case.margin or inference.default_margin(START, scores.mean(axis=-1).max(axis=0))
    gaps = [inference.estimate_gap(a, b, paired=paired) for a, b in combinations(scores, 2)]
    return np.array([inference.decide(gap, level, margin) for gap in gaps])


def simulate(
    case: Case, counted: tuple[str, ...], studies: int, seed: int = 0, sizes: Iterable[int] = SEEDS
) -> dict[str, float]:
    """Return the share of studies with a `counted` verdict for each way to choose seeds, and "mean seeds".

    With more than two entries, a pair's seeds also depend on the other pairs. There, a study counts as soon as any pair
    has such a verdict at any look, which can only overstate the share.
    """
    random, size = np.random.default_rng(seed), (studies, max(*SEEDS, DEFAULT_MAX_SEEDS))
    scores = np.array([draw(random, size) for draw in case.entries]) + random.normal(0, case.shared, size)
    pairs = len(scores) * (len(scores) - 1) // 2
    shares = {}
    for paired in (True, False):
        for seeds in sizes:
            found = np.isin(verdicts(case, scores[..., :seeds], pair_level(pairs), paired), counted).any(axis=0)
            shares[f"{seeds}" if paired else f"{seeds} unpaired"] = found.mean()
    level = pair_level(pairs, Design(FIRST_LOOK, DEFAULT_MAX_SEEDS))
    going, found, used = np.ones(studies, bool), np.zeros(studies, bool), np.zeros(studies)
    for seeds in range(FIRST_LOOK, DEFAULT_MAX_SEEDS + 1):
        now = verdicts(case, scores[:, going, :seeds], level, paired=True)
        found[going] |= np.isin(now, counted).any(axis=0)
        used[going] = seeds
        going[going] = (now == UNDECIDED).any(axis=0)
    return {**shares, "until decided": found.mean(), "mean seeds": used.mean()}


def worst(result: dict[str, float]) -> float:
    return max(share for column, share in result.items() if column != "mean seeds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tables = [
        ("False winner", FALSE_WINNERS, (BETTER, WORSE), lambda result: worst(result) <= 0.05),
        ("False `equivalent`", FALSE_EQUIVALENTS, (EQUIVALENT,), lambda result: worst(result) <= 0.05),
        (
            "Gap of 2 standard deviations found",
            GAPS,
            (BETTER,),
            lambda got: got["10"] >= 0.9 and got["mean seeds"] <= 8,
        ),
        ("True `equivalent` found", TRUE_EQUIVALENTS, (EQUIVALENT,), None),
        ("False winner, not promised", UNSEEN_WINNERS, (BETTER, WORSE), None),
        ("False `equivalent`, not promised", UNSEEN_EQUIVALENTS, (EQUIVALENT,), None),
    ]
    broken = []
    for title, cases, counted, kept in tables:
        headers = [title, *(f"{seeds} seeds" for seeds in SEEDS), "Most at 2 to 20", "Until decided", "Its mean seeds"]
        print(f"\n| {' | '.join(headers)} |")
        print(f"|---|{'---:|' * (len(SEEDS) + 3)}")
        for case in cases:
            result = simulate(case, counted, options.studies, options.seed, range(2, max(SEEDS) + 1))
            cells = [f"{result[f'{seeds}'] * 100:.1f} ({result[f'{seeds} unpaired'] * 100:.1f})" for seeds in SEEDS]
            most = max(share for column, share in result.items() if column[0].isdigit())
            last = f"{most * 100:.1f} | {result['until decided'] * 100:.1f} | {result['mean seeds']:.1f}"
            print(f"| {case.name} | {' | '.join(cells)} | {last} |", flush=True)
            if kept and not kept(result):
                broken.append(f"{title}: {case.name}")
    if broken:
        sys.exit("Broken: " + "; ".join(broken))


if __name__ == "__main__":
    main()
