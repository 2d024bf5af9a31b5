"""Check that the aggregate measures agree with rliable's on the same scores, and time both.

    python -m venv .venv-rliable && .venv-rliable/bin/pip install rliable==1.2.0 'pandas<3'
    python benchmarks/against_rliable.py .venv-rliable/bin/python

Both compute the interquartile mean, the optimality gap, a profile and each pair's probability of improvement, with 95%
intervals from the same number of resamples. rliable runs in its own environment, since it needs pandas below 3.
Imports are not timed. The exit status is 1 if they disagree.
"""

import argparse
import json
import subprocess
import sys
import time
from itertools import combinations

import numpy as np

ENTRIES, SEEDS, TASKS, RESAMPLES = 3, 10, 10, 2000
THRESHOLDS = np.linspace(0, 1.5, 61)
MEASURES = ("iqm", "optimality_gap", "profile", "improvement")

# Two bootstraps draw different resamples, so the ends of their intervals can be a step apart. A profile's step is 0.01.
POINT_TOLERANCE, INTERVAL_TOLERANCE = 1e-9, 0.025


def scores() -> dict[str, np.ndarray]:
    """Return (seeds, tasks) scores for each entry, with collapses, ties and scores above 1."""
    random, size = np.random.default_rng(0), (SEEDS, TASKS)
    return {
        f"entry{rank}": (random.normal(0.9 - rank / 10, 0.2, size) * (random.random(size) > 0.15)).round(2)
        for rank in range(ENTRIES)
    }


def timed(compute):
    began = time.process_time()
    return compute(), time.process_time() - began


def theirs() -> tuple[dict, dict]:
    """Return each measure as (entries or pairs, estimate and ends, ...) values, and the CPU seconds of each."""
    from rliable import library, metrics

    np.random.seed(0)
    given = scores()
    pairs = {f"{a},{b}": (given[a], given[b]) for a, b in combinations(given, 2)}
    calls = {
        "iqm": lambda: library.get_interval_estimates(given, metrics.aggregate_iqm, reps=RESAMPLES),
        "optimality_gap": lambda: library.get_interval_estimates(
            given, metrics.aggregate_optimality_gap, reps=RESAMPLES
        ),
        "profile": lambda: library.create_performance_profile(given, THRESHOLDS, reps=RESAMPLES),
        "improvement": lambda: library.get_interval_estimates(
            pairs, metrics.probability_of_improvement, reps=RESAMPLES
        ),
    }
    values, seconds = {}, {}
    for measure, call in calls.items():
        (points, ends), seconds[measure] = timed(call)
        values[measure] = [np.vstack([points[key], ends[key]]).squeeze().tolist() for key in points]
    return values, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="an interpreter that has rliable")
    peer = subprocess.run([parser.parse_args().python, __file__, "--peer"], stdout=subprocess.PIPE, check=True)
    values, seconds = json.loads(peer.stdout)

    from rlcompare.analysis.bootstrap import aggregate

    contenders = {name: list(matrix.T) for name, matrix in scores().items()}
    ours, our_seconds = timed(lambda: aggregate(contenders, THRESHOLDS, RESAMPLES))
    print("| Measure | Estimates differ by | Interval ends differ by | rliable, CPU seconds |\n|---|---:|---:|---:|")
    agree = True
    for measure in MEASURES:
        difference = np.abs(np.array(list(getattr(ours, measure).values())) - values[measure])
        point, ends = difference[:, 0].max(), difference[:, 1:].max()
        agree &= point < POINT_TOLERANCE and ends < INTERVAL_TOLERANCE
        print(f"| {measure} | {point:.0e} | {ends:.3f} | {seconds[measure]:.2f} |")
    total = sum(seconds.values())
    print(f"\nrlcompare takes {our_seconds:.3f} CPU seconds for all four: {total / our_seconds:.0f} times as fast.")
    print(f"That is {(total - seconds['improvement']) / our_seconds:.0f} times as fast as rliable's first three alone.")
    if not agree:
        sys.exit("They disagree.")


if __name__ == "__main__":
    if sys.argv[1:] == ["--peer"]:
        print(json.dumps(theirs()))
    else:
        main()
