"""Tests of one claim: a run of `a` beats a run of `b` more often than it loses. See docs/statistics.md.

Seeds lie along the last axis, higher is better, and any axes before it are separate claims. A claim must pass two
tests. One holds its level if the entries are *equal*, and is sharp enough to be shared among many claims. The other
holds it for any two *shapes*, and so can never go below 2 ** -seeds: that is how often a two-humped entry falls on its
upper hump every time.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from rlcompare.analysis.sequential import Design, Level

#: Seeds are paired where an effect of the seed on both entries shows at this level.
_PAIRING_LEVEL = 0.05
#: Pairing is a second chance to err, so it gets only this share of the level for equal entries.
_PAIRED_SHARE = 0.8
#: What a look has shown stands while all the seeds since leave the test for any shape under this, as 5 wins of 6 do.
_STILL_LEADS = 0.2
#: So few seeds have few ways to be ranked, so the sizes of their gaps are tested too.
_FEW_SEEDS = 9
_UNPAIRED, _PAIRED = 0, 1


@dataclass(frozen=True)
class Evidence:
    """The p-values of both tests. Their first axis is the look, and the second is unpaired and then paired."""

    equal: np.ndarray
    shape: np.ndarray
    #: With a design, the number of seeds at each look.
    design: Design | None = None
    looks: tuple[int, ...] = ()

    def shows(self, level: Level) -> np.ndarray:
        levels = self.design.levels(level, self.looks) if self.design else [level]
        equal, shape = np.transpose(levels).reshape(2, -1, *[1] * (self.equal.ndim - 1))
        return ((self.equal <= equal) & (self.shape <= shape)).any(axis=(0, 1))


def weigh(a: np.ndarray, b: np.ndarray, shared: int = 0, design: Design | None = None) -> Evidence:
    """Weigh the runs of one task. The first `shared` seeds of both sides are the same, and may be paired.

    A design is looked at again as it was followed: on the first seeds of both sides, one more each time.
    """
    if design is None:
        return Evidence(*_p_values(a, b, shared, by_order=True)[:, None])
    looks = design.looks(min(a.shape[-1], b.shape[-1]))
    equal, shape = np.stack([_p_values(a[..., :seeds], b[..., :seeds], min(shared, seeds)) for seeds in looks], axis=1)
    now = shape[-1] if a.shape == b.shape else _p_values(a, b, shared)[1]
    return Evidence(equal, np.where(now.min(axis=0) <= _STILL_LEADS, shape, 1), design, looks)


def weigh_tasks(tasks: Sequence[tuple[np.ndarray, np.ndarray, int]], envs: Sequence[str]) -> Evidence:
    """Weigh the claim on a task drawn at random, from each task's `a`, `b` and `shared`. Runs meet only within a task.

    Tasks on one environment may share much of their training, so together they count as one.
    """
    counts = Counter(envs)
    weights = np.array([1 / counts[env] / len(counts) for env in envs])
    same_env = np.equal.outer(envs, envs)

    def mean(values: Sequence[np.ndarray]) -> np.ndarray:
        return np.tensordot(weights, values, axes=1)

    def variance(of_tasks: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        spreads = np.moveaxis(np.sqrt(of_tasks), 0, -1) * weights
        return ((spreads @ same_env) * spreads).sum(axis=-1)

    def sign_test(signs: Sequence[np.ndarray], seeds: Sequence[int]) -> np.ndarray:
        worth = 1 / variance(1 / np.array(seeds))
        return _sign_test(*(worth * mean([(each == sign).mean(axis=-1) for each in signs]) for sign in (1, -1)))

    signs = [_signs(a, b).reshape(*a.shape[:-1], -1) for a, b, _ in tasks]
    lead = mean([each.mean(axis=-1, dtype=float) for each in signs])
    step = min(weight / each.shape[-1] for weight, each in zip(weights, signs, strict=True))
    equal = _tail(lead - step, variance([_lead_variance(a, b)[0] for a, b, _ in tasks]))
    shape = sign_test(signs, [min(a.shape[-1], b.shape[-1]) for a, b, _ in tasks])
    paired = np.ones_like(shape)
    if min(shared for _, _, shared in tasks) > 1:
        pairs = [(a[..., :shared], b[..., :shared]) for a, b, shared in tasks]
        freedom = len(counts) * (min(task[2] for task in tasks) - 1) - 1
        helps = _seeds_matter(mean([_variance_left(a, b) for a, b in pairs]), freedom) & (lead >= 0)
        paired = np.where(helps, sign_test([np.sign(a - b) for a, b in pairs], [task[2] for task in tasks]), 1)
    return Evidence(np.stack([equal, paired / _PAIRED_SHARE])[None], np.stack([shape, paired])[None])


def _p_values(a: np.ndarray, b: np.ndarray, shared: int, by_order: bool = False) -> np.ndarray:
    """Return the test for equal entries and that for any shapes, each unpaired and paired."""
    values, signs = np.ones((2, 2, *a.shape[:-1])), _signs(a, b)
    seeds, lead = min(signs.shape[-2:]), signs.sum(axis=(-1, -2)).astype(float) / (a.shape[-1] * b.shape[-1])
    if seeds < 2:
        return values
    variance, tied = _lead_variance(a, b)
    equal = _tail(lead - tied / (a.shape[-1] * b.shape[-1]), variance)
    if seeds <= _FEW_SEEDS:
        equal = np.minimum(equal, _t_test(a, b, tied))
    values[:, _UNPAIRED] = equal, _all_pairs_sign_test(signs)
    if shared > 2:
        a, b = a[..., :shared], b[..., :shared]
        # The seeds that only one entry ran may show what the shared ones hide.
        helps = _seeds_matter(_variance_left(a, b), shared - 2) & (lead >= 0)
        gaps = (a - b)[helps]
        shape = _sign_test((gaps > 0).sum(axis=-1), (gaps < 0).sum(axis=-1))
        equal = np.minimum(shape, _tail(gaps.mean(axis=-1), gaps.var(axis=-1, ddof=1) / shared, shared - 1))
        values[:, _PAIRED, helps] = equal / _PAIRED_SHARE, _ordered_sign_test(gaps) if by_order else shape
    return values


def _signs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a[..., :, None], b[..., None, :]
    return (a > b).astype(np.float32) - (a < b)


def _all_pairs_sign_test(signs: np.ndarray) -> np.ndarray:
    """A sign test on the share of untied pairs that are won, with as many trials as would give that share its variance.

    Where one entry is constant this is the exact sign test. Where the losses are spread over many runs, the share is
    surer than that of one trial a seed, and it counts for more.
    """
    # Over such short axes, `einsum` takes a fraction of the time of `sum`.
    both = signs, np.abs(signs)
    rows, columns = ([np.einsum(f"...ab->...{side}", each).astype(float) for each in both] for side in "ab")
    untied = np.maximum(rows[1].sum(axis=-1), 1)
    lead = rows[0].sum(axis=-1) / untied
    variance = sum(((net - lead[..., None] * met) ** 2).sum(axis=-1) for net, met in (rows, columns)) / untied**2
    runs = np.minimum(*(np.count_nonzero(met, axis=-1) for _, met in (rows, columns)))
    trials = np.where(variance > 0, (1 - lead**2) / np.where(variance > 0, variance, 1), runs)
    return np.maximum(_sign_test(trials * (1 + lead) / 2, trials * (1 - lead) / 2), 0.5**runs)


def _sign_test(wins: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """The chance of so many heads or more from a fair coin, for counts that need not be whole."""
    return np.where(wins > 0, special.betainc(np.where(wins > 0, wins, 1), losses + 1, 0.5), 1)


def _ordered_sign_test(gaps: np.ndarray) -> np.ndarray:
    """The sign test, where of two studies with as many wins, the one whose first loss came later counts for more.

    The plain test leaves most of its level unused: 8 wins of 10 miss it, and 9 need only 1%. The order of the seeds is
    the one thing that can split such a step under every shape. A design's looks use that order already.
    """
    wins, losses = (gaps > 0).sum(axis=-1), (gaps < 0).sum(axis=-1)
    streak = ((gaps > 0) & np.logical_and.accumulate(gaps >= 0, axis=-1)).sum(axis=-1)
    as_many = special.binom(wins + losses, wins) * 0.5 ** (wins + losses)
    sooner = 1 - special.binom(wins, streak) / special.binom(wins + losses, streak)
    return _sign_test(wins, losses) - as_many * sooner


def _t_test(a: np.ndarray, b: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """Where scores take few values the gap moves in steps, and half a step is taken off it."""
    scores, (of_a, of_b) = np.concatenate([a, b], axis=-1), (a.shape[-1], b.shape[-1])
    step = np.ptp(scores, axis=-1) / np.maximum(scores.shape[-1] / tied - 1, 1) * (1 / of_a + 1 / of_b) * (1 - 1 / tied)
    variance = a.var(axis=-1, ddof=1) / of_a + b.var(axis=-1, ddof=1) / of_b
    return _tail(a.mean(axis=-1) - b.mean(axis=-1) - step / 2, variance, 2 * min(of_a, of_b) - 2)


def _lead_variance(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the share of pairs won less the share lost, if runs were dealt to the sides at random.

    With it comes the mean number of runs that have one score, which is how many pairs a swap of two runs turns.
    """
    scores = np.sort(np.concatenate([a, b], axis=-1), axis=-1)
    count, places = scores.shape[-1], np.arange(scores.shape[-1])
    is_new = np.diff(scores, axis=-1, prepend=-np.inf) > 0
    tied_before = places - np.maximum.accumulate(places * is_new, axis=-1)
    ties = 3 * (tied_before * (tied_before + 1)).sum(axis=-1)
    return (count + 1 - ties / (count * (count - 1))) / (3 * a.shape[-1] * b.shape[-1]), count / is_new.sum(axis=-1)


def _variance_left(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The variance of the gaps seed by seed, as a share of what it would be if seeds did not matter."""
    apart = a.var(axis=-1) + b.var(axis=-1)
    return np.divide((a - b).var(axis=-1), apart, out=np.ones_like(apart), where=apart > 0)


def _seeds_matter(variance_left: np.ndarray, freedom: int) -> np.ndarray:
    """Test the correlation that the variance left implies."""
    t = special.stdtrit(freedom, 1 - _PAIRING_LEVEL)
    return 1 - variance_left >= t / np.sqrt(t**2 + freedom)


def _tail(gap: np.ndarray, variance: np.ndarray, freedom: int | None = None) -> np.ndarray:
    """The upper tail of a normal or t statistic. A gap with no variance is certain."""
    statistic = np.divide(gap, np.sqrt(variance), out=np.where(gap > 0, np.inf, -np.inf), where=variance > 0)
    return special.ndtr(-statistic) if freedom is None else special.stdtr(freedom, -statistic)
