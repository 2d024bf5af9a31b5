"""The sequential test: how much stricter each look must be when seeds are added until a verdict comes."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache

import numpy as np
from scipy import special

from rlcompare.analysis.inference import T_TEST_RATE

#: Fewer seeds could hardly pass a look's stricter level, and each look made costs the others some of theirs.
FIRST_LOOK = 5
DEFAULT_MAX_SEEDS = 20

# More than `T_TEST_RATE`: over many looks, the unevenness of scores with few values evens out.
_ALL_LOOKS_RATE = 0.04
_SAMPLES = 10_000
_MOST_VALUES = 1_000_000


@dataclass(frozen=True)
class Design:
    """A look at every number of seeds from `first_seeds` to `max_seeds`. It is kept in each run's `design` column."""

    first_seeds: int
    max_seeds: int
    margin: float | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def covering(cls, texts: Iterable[str]) -> "Design | None":
        """Return a design with the looks of all the stored ones and their narrowest margin, or None for none."""
        designs = [json.loads(text) for text in texts]
        if not designs:
            return None
        return cls(
            min(design["first_seeds"] for design in designs),
            max(design["max_seeds"] for design in designs),
            min((design["margin"] for design in designs if design["margin"] is not None), default=None),
        )


def pair_level(pairs: int, design: Design | None = None, seeds: int = 0) -> float:
    """Return the level for the test of one among so many pairs (Bonferroni), under any design that chose its seeds.

    Seeds added by hand beyond the design's last look count as further looks.
    """
    level = T_TEST_RATE / pairs
    if design is None:
        return level
    return min(level, look_level(_ALL_LOOKS_RATE / pairs, design.first_seeds, max(design.max_seeds, seeds)))


@cache
def look_level(error_rate: float, first_seeds: int, max_seeds: int) -> float:
    """Return the level at which a t test may be made at every look, so that all together err at `error_rate`.

    This is Pocock's constant boundary, worked out for t statistics: those of few seeds are less alike from look to
    look than the normal statistics of the published tables.
    """
    looks = np.arange(first_seeds, max_seeds + 1)
    level = error_rate / len(looks)
    for _ in range(3):  # The share hardly depends on the level, so this settles at once.
        level = error_rate / (len(looks) * _distinct_share(level, looks))
    return level


def _distinct_share(level: float, looks: np.ndarray) -> float:
    """Return the chance that any look errs, as a share of the sum of each look's chance.

    That is the mean of 1 / (looks that err), over studies made to err at a look drawn at random. So it is as precise
    for a tiny level as for a large one. The generator is one whose stream NumPy promises never to change.
    """
    random = np.random.RandomState(0)
    samples = min(_SAMPLES, max(_MOST_VALUES // looks[-1], 1000))
    gaps = random.standard_normal((samples, looks[-1]))
    seeds = looks[np.arange(samples) % len(looks), None]
    seen = np.arange(looks[-1]) < seeds

    # The seeds seen are turned to give a t beyond the boundary. They keep their length, which is independent of t.
    t = -special.stdtrit(seeds - 1, level / 2 * (1 - random.random_sample((samples, 1))))
    centred = (gaps - (gaps * seen).sum(axis=1, keepdims=True) / seeds) * seen
    turned = (centred + t * _length(centred) / np.sqrt(seeds * (seeds - 1))) * seen
    gaps = np.where(seen, turned * _length(gaps * seen) / _length(turned), gaps)

    sums, squares = gaps.cumsum(axis=1)[:, looks - 1], (gaps**2).cumsum(axis=1)[:, looks - 1]
    errs = sums**2 * (looks - 1) >= special.stdtrit(looks - 1, level / 2) ** 2 * (looks * squares - sums**2)
    return float(np.mean(1 / errs.sum(axis=1).clip(min=1)))


def _length(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1, keepdims=True)
