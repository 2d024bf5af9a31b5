"""Count the seeds and runs that it takes to name the best of three libraries, beside AdaStop. For docs/statistics.md.

    make benchmark-answers
    rlcompare run configs/study.yaml -o study && make benchmark-answers STORES=study    # also on real curves

In each study one library is ahead by two standard deviations of the final return. Made-up scores come in two shapes.
Real ones are drawn with replacement from the runs of one task, algorithm and mode in the stores given, whatever their
library, and the leader's whole curve is raised. Such populations take turns. Every method gets the same draws.

"t tests" is the test of every pair of 2 algorithms in 3 libraries, on the final return. AdaStop is given the three
libraries alone, at 5%, and the same late return as rlcompare. It looks after each 5 seeds; "stopped by hand" ends it as
soon as one library has beaten both others. rlcompare also stops once its choice costs at most the margin, unless
that is 0.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from simulate_verdicts import DESIGN, START, Draw, collapsing, normal, standing_of, weighed

from rlcompare.analysis import inference
from rlcompare.analysis.answers import Answer, answer
from rlcompare.analysis.entries import read_entries
from rlcompare.analysis.measures import FINAL_RETURN, LATE_RETURN, MEASURES, score_runs
from rlcompare.analysis.questions import Question
from rlcompare.analysis.sequential import Design
from rlcompare.store.schema import OWN_PROTOCOL

LIBRARIES, GAP, POWER = ("ahead", "second", "third"), 2, 0.8
#: A population needs so many runs, and a spread to measure a gap by.
FEWEST_RUNS = 12
ADASTOP_STEP, ADASTOP_PERMUTATIONS = 5, 1000


@dataclass(frozen=True)
class Studies:
    """Scores by study, library and seed. The first library is the one ahead."""

    final: np.ndarray
    late: np.ndarray
    #: Each study's score at step 0.
    start: np.ndarray


def made_up(draw: Draw, random: np.random.Generator, count: int) -> Studies:
    """The late return is no less noisy than the final one here, which real curves are kinder than."""
    scores = draw(random, (count, len(LIBRARIES), DESIGN.max_seeds))
    scores[:, 0] += GAP * draw(random, (100_000,)).std()
    return Studies(scores, scores, np.full(count, START))


def populations(stores: list[str]) -> Iterator[np.ndarray]:
    """Yield rows of the final return, the late return and the score at step 0."""
    for store in stores:
        runs = read_entries(store)
        scores = score_runs(runs)[[FINAL_RETURN, LATE_RETURN, "start"]].dropna()
        for _, own in scores.groupby([runs["task_id"], runs["algorithm"], runs["mode"]]):
            if len(own) >= FEWEST_RUNS and own[FINAL_RETURN].std() > 0:
                yield own.to_numpy()


def resampled(found: list[np.ndarray], random: np.random.Generator, count: int) -> Studies:
    drawn = np.empty((count, len(LIBRARIES), DESIGN.max_seeds, 3))
    for study in range(count):
        runs = found[study % len(found)]
        drawn[study] = runs[random.integers(len(runs), size=drawn.shape[1:3])]
        drawn[study, 0, :, :2] += GAP * runs[:, 0].std()
    return Studies(drawn[..., 0], drawn[..., 1], drawn[..., 2].mean(axis=(1, 2)))


def answer_to(scores: list[np.ndarray], start: float, design: Design | None = None) -> Answer:
    """Answer as `compare` does on a store of these late returns."""
    values, names = np.concatenate(scores), np.repeat(LIBRARIES, list(map(len, scores))).astype(object)
    flags = dict.fromkeys(("lost", "stopped", "pending", "outdated", "busy"), False)
    alike = {**dict.fromkeys([*MEASURES, "host", "device", "jobs"], math.nan), **flags, "env": "", "start": start}
    runs = {name: np.full(len(values), value) for name, value in {**alike, "protocol": OWN_PROTOCOL}.items()}
    runs |= {"entry": names, "name": names, "design": np.full(len(values), design and design.to_json(), object)}
    runs |= dict.fromkeys((LATE_RETURN, "lowest", "highest"), values)
    runs["seed"] = np.concatenate([np.arange(len(own)) for own in scores])
    return answer(Question((runs,), "ppo", lambda _: None))


def until_decided(scores: np.ndarray, start: float, margin: float | None = None) -> tuple[int, bool, bool]:
    """Return the runs trained one at a time, and whether the leader is then the winner, and the one to take."""
    seeds, design = np.full(len(scores), DESIGN.first_seeds), replace(DESIGN, margin=margin)
    while True:
        found = answer_to([own[:count] for own, count in zip(scores, seeds, strict=True)], start, design)
        if not (due := [place for place in found.pursued() if seeds[place] < DESIGN.max_seeds]):
            return int(seeds.sum()), found.winner == 0, found.choice.taken == 0
        seeds[min(due, key=seeds.__getitem__)] += 1


def ours(studies: Studies, seeds: int) -> float:
    return standing_of(weighed(studies.late, seeds), len(LIBRARIES)).wins[:, 0].mean()


def t_tests(studies: Studies, seeds: int) -> float:
    scores, level = studies.final[..., :seeds], inference.T_TEST_RATE / math.comb(2 * len(LIBRARIES), 2)
    gaps = (inference.estimate_gap(scores[:, 0], scores[:, rival], paired=True) for rival in (1, 2))
    return np.all([inference.decide(gap, level, math.nan) == inference.BETTER for gap in gaps], axis=0).mean()


def adastop(scores: np.ndarray, step: int, looks: int, seed: int) -> tuple[int, int, bool]:
    """Return the runs that it asks for, those until the leader has beaten both others, and whether it has."""
    from adastop import MultipleAgentsComparator

    test = MultipleAgentsComparator(n=step, K=looks, B=ADASTOP_PERMUTATIONS, alpha=inference.ERROR_RATE, seed=seed)
    seeds, by_hand = np.zeros(len(scores), int), None
    while not test.is_finished:
        seeds[np.unique(test.current_comparisons) if test.k else slice(None)] += step
        test.partial_compare(
            {name: own[:count] for name, own, count in zip(LIBRARIES, scores, seeds, strict=True)}, False
        )
        if by_hand is None and all(test.decisions[str(np.array([0, rival]))] == "larger" for rival in (1, 2)):
            by_hand = int(seeds.sum())
    return int(seeds.sum()), by_hand or int(seeds.sum()), by_hand is not None


def fewest(power: Callable[[int], float], first: int = 5) -> str:
    return next((str(seeds) for seeds in range(first, DESIGN.max_seeds + 1) if power(seeds) >= POWER), "over 20")


def rows(studies: Studies, slow: int) -> Iterator[list[str]]:
    """`slow` is how many of the studies go one by one, which AdaStop and the sequential design need."""
    some = list(enumerate(studies.late[:slow]))
    fixed: dict[int, float] = {}

    def theirs(seeds: int) -> float:
        if seeds not in fixed:
            fixed[seeds] = np.mean([adastop(scores, seeds, 1, place)[2] for place, scores in some])
        return fixed[seeds]

    powers = (lambda seeds: t_tests(studies, seeds), theirs, lambda seeds: ours(studies, seeds))
    yield ["Seeds to name the leader in 80% of studies", *map(fewest, powers)]
    for seeds in (5, 7):
        yield [f"Named at {seeds} seeds", *(f"{power(seeds):.0%}" for power in powers)]
    looks = DESIGN.max_seeds // ADASTOP_STEP
    asked, by_hand, named = np.mean([adastop(scores, ADASTOP_STEP, looks, place) for place, scores in some], axis=0)
    runs, _, taken = np.mean([until_decided(scores, studies.start[place]) for place, scores in some], axis=0)
    theirs_in_all = f"{asked:.1f} ({by_hand:.1f} stopped by hand), {named:.0%}"
    yield [
        "Runs of a sequential study, and how often it takes the leader",
        "",
        theirs_in_all,
        f"{runs:.1f}, {taken:.0%}",
    ]
    runs, won, _ = np.mean([until_decided(scores, studies.start[place], 0) for place, scores in some], axis=0)
    yield ["With `--margin 0`, and how often the leader is the winner", "", "", f"{runs:.1f}, {won:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stores", nargs="*", help="stores whose curves to draw from")
    parser.add_argument("--studies", type=int, default=5000)
    parser.add_argument("--slow", type=int, default=50, help="of those, for AdaStop and the sequential rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only-stores", action="store_true", help="leave out the made-up scores")
    options = parser.parse_args()
    shapes = {"normal": normal(), "collapsing on 15%": collapsing(0.15, normal())}
    cases = {
        name: made_up(draw, np.random.default_rng(options.seed), options.studies)
        for name, draw in shapes.items()
        if not options.only_stores
    }
    if found := list(populations(options.stores)):
        name = f"{sum(map(len, found))} real curves in {len(found)} populations"
        cases = {name: resampled(found, np.random.default_rng(options.seed), options.studies), **cases}
    print("| Scores | | t tests | AdaStop | rlcompare |\n|---|---|--:|--:|--:|")
    for name, studies in cases.items():
        for place, row in enumerate(rows(studies, options.slow)):
            print(f"| {'' if place else name} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
