"""Count wrong and right claims on made-up scores. It prints the error rates of docs/statistics.md.

    python benchmarks/simulate_verdicts.py [--studies 10000] [--seed 0]

Each study goes through the functions that `compare` decides with. A case of n entries gets 2 / n of the studies. The
exit status is 1 if a promise is broken by more than two standard errors.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from rlcompare.analysis import inference, wins
from rlcompare.analysis.sequential import DEFAULT_MAX_SEEDS, FEWEST_SEEDS, Design
from rlcompare.analysis.standings import ALONE, Standing, standing

SEEDS = (5, 7, 10, 20)
DESIGN = Design(FEWEST_SEEDS, DEFAULT_MAX_SEEDS)
START = 20.0  # The score at step 0.
_BATCH = 200

Draw = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


def normal(mean: float = 400, spread: float = 40) -> Draw:
    return lambda random, size: random.normal(mean, spread, size)


def skewed(mean: float = 400, spread: float = 40) -> Draw:
    """A long tail of poor seeds: a mirrored exponential."""
    return lambda random, size: mean + spread * (1 - random.exponential(size=size))


def saturated(mean: float = 520, spread: float = 40) -> Draw:
    """Cut off at 500, which by default 69% of seeds score exactly."""
    return lambda random, size: np.minimum(random.normal(mean, spread, size), 500)


def mixed(share: float, sometimes: Draw, otherwise: Draw) -> Draw:
    return lambda random, size: np.where(random.random(size) < share, sometimes(random, size), otherwise(random, size))


def collapsing(share: float, otherwise: Draw, spread: float = 10) -> Draw:
    """On a share of seeds, nothing is learnt."""
    return mixed(share, normal(START, spread), otherwise)


PERFECT = normal(500, 0)
TWO_HUMPED = collapsing(0.5, normal(480, 10))
SHAPES = {
    "normal": normal(),
    "skewed": skewed(),
    "two-humped": TWO_HUMPED,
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
    #: The entries that usually beat some other, so that calling them better is no error.
    winners: tuple[int, ...] = ()


def at_margin(shape: Callable[[float, float], Draw], spread: float, margin: float | None = None) -> tuple[Draw, Draw]:
    return shape(400, spread), shape(400 - (margin or inference.MARGIN_SHARE * (400 - START)), spread)


EQUAL = [
    *(Case(f"{name}, {count} entries", (draw,) * count) for count in (2, 3, 6) for name, draw in SHAPES.items()),
    Case("normal, with an effect of the seed", (normal(), normal()), shared=80),
    Case("normal, with a slight effect of the seed", (normal(), normal()), shared=30),
]
TIED_LEADERS = [Case("two normal, and a third far behind", (normal(), normal(), normal(100)))]
UNLIKE = [
    *(
        Case(f"constant and {count - 1} two-humped", (normal(250, 0), *[TWO_HUMPED] * (count - 1)))
        for count in (2, 3, 6)
    ),
    *(
        Case(f"{count - 1} constant and a two-humped", (*[normal(250, 0)] * (count - 1), TWO_HUMPED))
        for count in (3, 6)
    ),
    Case("constant just under the upper hump", (normal(440, 0), TWO_HUMPED)),
    Case("the same, with an effect of the seed", (normal(440, 0), TWO_HUMPED), shared=600),
    Case("constant, and one that ties it on 40%", (normal(250, 0), mixed(0.4, normal(250, 0), TWO_HUMPED))),
    Case("normal, spreads 1 to 4", (normal(spread=15), normal(spread=60))),
    # The first beats the second's lower hump five times in six, and so wins exactly half of the time.
    Case("normal, and one that soars on 40%", (normal(354.7), mixed(0.4, normal(900), normal(300)))),
    Case("equal means, one constant and one skewed", (normal(400, 0), skewed()), winners=(1,)),
    Case(
        "equal means, one collapses on 30%",
        (normal(0.7 * 480 + 0.3 * START, 10), collapsing(0.3, normal(480, 10))),
        winners=(1,),
    ),
]
FALSE_EQUIVALENTS = [
    *(
        Case(f"{shape.__name__} at the margin, spread {spread}", at_margin(shape, spread))
        for shape in (normal, skewed)
        for spread in (2, 10)
    ),
    Case("normal at `--margin 50`", at_margin(normal, 20, 50), margin=50),
    Case("one collapses on 50%, else both at 500", (PERFECT, collapsing(0.5, PERFECT))),
]
GAPS = [
    Case("normal", (normal(480), normal())),
    Case("skewed", (skewed(480), skewed())),
    Case("normal, with an effect of the seed", (normal(480), normal()), shared=80),
]
TRUE_EQUIVALENTS = [Case("normal, spread 10", (normal(spread=10),) * 2), Case("all at 500", (PERFECT, PERFECT))]


def weighed(scores: np.ndarray, seeds: int | None, lift: np.ndarray | float = 0) -> wins.Evidence:
    """Weigh each pair of (studies, entries, seeds) scores on so many seeds, or with None at each look of `DESIGN`.

    There, every entry is trained to the end and a claim at any look counts, which can only overstate the errors.
    """
    rows, columns = np.nonzero(~np.eye(scores.shape[1], dtype=bool))
    a, b = scores[:, rows] + lift, scores[:, columns]
    if seeds:
        return wins.weigh(a[..., :seeds], b[..., :seeds], seeds)
    looks = DESIGN.looks(DESIGN.max_seeds)
    each = [wins.weigh(a[..., :look], b[..., :look], look, Design(look, look)) for look in looks]
    return wins.Evidence(*np.concatenate([(one.equal, one.shape) for one in each], axis=1), DESIGN, looks)


def standing_of(evidence: wins.Evidence, entries: int) -> Standing:
    asked = ~np.eye(entries, dtype=bool)

    def shows(level):
        shown = np.zeros((evidence.equal.shape[2], entries, entries), bool)
        shown[:, asked] = evidence.shows(level)
        return shown

    return standing(shows, asked)


def any_claim(case: Case, scores: np.ndarray, seeds: int | None) -> np.ndarray:
    """A winner leaves the others behind, so this counts winners too."""
    return standing_of(weighed(scores, seeds), len(case.entries)).behind.any(axis=-1, keepdims=True)


def any_winner(case: Case, scores: np.ndarray, seeds: int | None) -> np.ndarray:
    return standing_of(weighed(scores, seeds), len(case.entries)).wins.any(axis=-1, keepdims=True)


def first_wins(case: Case, scores: np.ndarray, seeds: int | None) -> np.ndarray:
    return standing_of(weighed(scores, seeds), len(case.entries)).wins[:, :1]


def wrongly_better(case: Case, scores: np.ndarray, seeds: int | None) -> np.ndarray:
    """For each entry: whether it is called better than any other."""
    better = standing_of(weighed(scores, seeds), len(case.entries)).better
    return np.delete(better.any(axis=-1), case.winners, axis=1)


def wrongly_behind(case: Case, scores: np.ndarray, seeds: int | None) -> np.ndarray:
    return standing_of(weighed(scores, seeds), len(case.entries)).behind


def equivalent(case: Case, scores: np.ndarray, seeds: int | None) -> np.ndarray:
    """`compare` also wants the means within the margin, which can only make this rarer."""
    best = scores[..., : seeds or DESIGN.first_seeds].mean(axis=-1).max(axis=1)[:, None, None]
    margin = case.margin or inference.default_margin(START, best)
    return weighed(scores, seeds, margin).shows(ALONE).all(axis=-1, keepdims=True)


def simulate(case: Case, counted: Callable, studies: int, seed: int = 0, sizes: Iterable[int] = SEEDS) -> dict:
    """Return the share of studies that count, by their seeds and under None for `DESIGN`. Of several, the highest."""
    random, size = np.random.default_rng(seed), (studies, DESIGN.max_seeds)
    scores = np.stack([draw(random, size) for draw in case.entries], axis=1)
    scores += random.normal(0, case.shared, size)[:, None]
    batches = np.array_split(scores, math.ceil(studies / _BATCH))
    return {
        seeds: np.concatenate([counted(case, batch, seeds) for batch in batches]).mean(axis=0).max()
        for seeds in (*sizes, None)
    }


def across_tasks(draws: tuple[Draw, ...], tasks: int, seeds: int, studies: int, seed: int = 0) -> np.ndarray:
    """Return the share of studies in which each entry is the winner across tasks."""
    random = np.random.default_rng(seed)
    scores = np.stack([draw(random, (tasks, studies, seeds)) for draw in draws], axis=2)
    rows, columns = np.nonzero(~np.eye(len(draws), dtype=bool))
    evidence = wins.weigh_tasks(
        [(task[:, rows], task[:, columns], seeds) for task in scores], list(map(str, range(tasks)))
    )
    return standing_of(evidence, len(draws)).wins.mean(axis=0)


def breaks_promise(share: float, studies: int) -> bool:
    return share > inference.ERROR_RATE + 2 * math.sqrt(inference.ERROR_RATE * (1 - inference.ERROR_RATE) / studies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tables = [
        ("Equal entries: any is the winner, or behind", EQUAL, any_claim, True),
        ("Tied leaders: either is the winner", TIED_LEADERS, any_winner, True),
        ("An entry that does not usually win is called better", UNLIKE, wrongly_better, True),
        (
            "An entry that none usually beats is behind",
            [case for case in UNLIKE if case.entries[2:]],
            wrongly_behind,
            True,
        ),
        ("False `equivalent`", FALSE_EQUIVALENTS, equivalent, True),
        ("A gap of 2 standard deviations is found", GAPS, first_wins, False),
        ("A true `equivalent` is found", TRUE_EQUIVALENTS, equivalent, False),
    ]
    broken = []
    for title, cases, counted, is_error in tables:
        headers = [title, *(f"{seeds} seeds" for seeds in SEEDS), *["Most at 2 to 20"] * is_error, "Until decided"]
        print(f"\n| {' | '.join(headers)} |\n|---|{'---:|' * (len(headers) - 1)}")
        for case in cases:
            studies, sizes = options.studies * 2 // len(case.entries), range(2, 21) if is_error else SEEDS
            result = simulate(case, counted, studies, options.seed, sizes)
            shares = [*(result[seeds] for seeds in SEEDS), *[max(map(result.get, sizes))] * is_error, result[None]]
            print(f"| {case.name} | {' | '.join(f'{share * 100:.1f}' for share in shares)} |", flush=True)
            if is_error and breaks_promise(max(shares), studies):
                broken.append(f"{title}: {case.name}")
    suites = ((8, 1), (4, 3), (8, 3), (8, 5))
    print(f"\n| A winner across tasks | {' | '.join(f'{tasks} tasks, {seeds} each' for tasks, seeds in suites)} |")
    print(f"|---|{'---:|' * len(suites)}")
    for name, draws, counted, is_error in (
        ("normal, 1 standard deviation apart", (normal(440), normal()), max, False),
        ("skewed, 1 standard deviation apart", (skewed(440), skewed()), max, False),
        *((f"equal, {name}", (draw, draw), sum, True) for name, draw in SHAPES.items()),
        ("constant and two-humped, for each", (normal(250, 0), TWO_HUMPED), max, True),
    ):
        shares = [counted(across_tasks(draws, *suite, options.studies, options.seed)) for suite in suites]
        print(f"| {name} | {' | '.join(f'{share * 100:.1f}' for share in shares)} |", flush=True)
        if is_error and breaks_promise(max(shares), options.studies):
            broken.append(f"Across tasks: {name}")
    if broken:
        sys.exit("Broken: " + "; ".join(broken))


if __name__ == "__main__":
    main()
