"""Count wrong and right findings of `ablate` on made-up scores. It prints the tables of docs/ablation.md.

    python benchmarks/simulate_ablations.py [--trials 2000] [--seed 0]

Each trial goes through the search and the verdicts that `ablate` uses. The exit status is 1 if a promise is broken.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rlcompare.analysis import attribution
from rlcompare.analysis.inference import BETTER, ERROR_RATE, WORSE

START, SPREAD = 20.0, 40.0

Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]

SHAPES: dict[str, Draw] = {
    "normal": lambda random, size: random.normal(400, SPREAD, size),
    "skewed": lambda random, size: 400 + SPREAD - random.exponential(SPREAD, size),
    "two-humped": lambda random, size: random.choice([20, 480], size) + random.normal(0, 10, size),
    "a tenth of runs fail": lambda random, size: np.where(
        random.random(size) < 0.1, np.nan, random.normal(400, SPREAD, size)
    ),
}


@dataclass(frozen=True)
class Outcome:
    #: Whether a row with no true effect was decided, be it as a cause or as an offset.
    is_wrong: bool
    #: Whether every interval holds its true effect.
    covers: bool
    ranks_first: bool
    is_shown: bool
    variants: int


def trial(
    random: np.random.Generator, shape: str, differences: int, looks: Sequence[int], harm: float = 0.0
) -> Outcome:
    """One difference, at a random place, costs `harm` standard deviations. `looks` are growing numbers of seeds."""
    planted = int(random.integers(differences))
    means = -harm * SPREAD * (np.arange(differences + 1) > planted)
    scores = SHAPES[shape](random, (differences + 1, max(looks))) + means[:, None]
    is_wrong, covers = False, True
    for look, seeds in enumerate(looks, 1):
        evidence = attribution.search(
            attribution.first_points(differences, None),
            lambda points, seeds=seeds: attribution.Evidence({point: scores[point, :seeds] for point in points}, START),
        )
        level, margin = attribution.span_level(differences, look), attribution.default_margin(evidence)
        rows = {span: attribution.judge(evidence, span, level, margin) for span in evidence.spans}
        for (first, last), row in rows.items():
            truth = means[first] - means[last]
            is_wrong |= row["verdict"] in (BETTER, WORSE) and not truth
            covers &= row["low"] <= truth <= row["high"]
    alone = (planted, planted + 1)
    ranks_first = max(rows, key=lambda span: abs(rows[span]["effect"])) == alone
    return Outcome(is_wrong, covers, ranks_first, alone in rows and rows[alone]["cause"], len(rows) - 1)


def rates(trials: int, seed: int, *case: object, **options: float) -> dict[str, float]:
    random = np.random.default_rng(seed)
    outcomes = [vars(trial(random, *case, **options)) for _ in range(trials)]
    return {name: float(np.mean([outcome[name] for outcome in outcomes])) for name in outcomes[0]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    size, wrong = (arguments.trials, arguments.seed), []
    columns = {"2 differences": (2, [10]), "6": (6, [10]), "12": (12, [10]), "12, on 5 seeds": (12, [5])}
    columns["6, on 5, 10, then 20 seeds"] = (6, [5, 10, 20])
    print(f"| False finding | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for shape in SHAPES:
        wrong += (row := [rates(*size, shape, *case)["is_wrong"] for case in columns.values()])
        print(f"| {shape} | {' | '.join(f'{100 * rate:.1f}' for rate in row)} |", flush=True)
    print(
        "\n| Harm | Seeds | Ranked first | Shown as a cause | False finding | Intervals all hold | Variants trained |"
    )
    print(f"|{'---:|' * 7}")
    for harm, seeds in ((1, 10), (2, 5), (2, 10), (3, 5), (3, 10), (5, 5)):
        found = rates(*size, "normal", 12, [seeds], harm=harm)
        cells = (f"{100 * found[name]:.1f}" for name in ("ranks_first", "is_shown", "is_wrong", "covers"))
        print(f"| {harm} | {seeds} | {' | '.join(cells)} | {found['variants']:.1f} |", flush=True)
        wrong.append(found["is_wrong"])
    return int(max(wrong) > ERROR_RATE)


if __name__ == "__main__":
    sys.exit(main())
