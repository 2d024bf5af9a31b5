"""What the steps at which a run was measured tell about its budget, and cutting a log down to a given one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rlcompare.errors import InputError
from rlcompare.store.importing.log import MEANS_ONLY, Log

#: How far, as a share of the budget, a tool may stop from it: most finish their rollout, episode or iteration.
OVERSHOOT = 0.05


@dataclass(frozen=True)
class Grid:
    """The steps of a run's evaluations or, if it has none, of its training episodes."""

    evaluated: bool
    end: int
    #: The usual distance between evaluations; the longest between training episodes.
    gap: float
    #: Whether every evaluation came at an exact multiple of the gap.
    regular: bool

    @classmethod
    def of(cls, log: Log) -> "Grid":
        evaluated = bool(len(log.steps("evaluations")))
        steps = np.union1d(log.steps("evaluations" if evaluated else "episodes"), [0])
        gaps, end = np.diff(steps), int(steps[-1])
        if not evaluated or not end:
            return cls(evaluated, end, float(gaps.max(initial=0)), evaluated)
        # Counted so that neither a missing point nor evaluations that wait for an episode's end change it.
        intervals = np.maximum(np.round(gaps / np.sort(gaps)[(len(gaps) - 1) // 2]), 1).sum()
        return cls(True, end, end / intervals, not (steps % (end / intervals)).any())

    @property
    def slack(self) -> float:
        """How far from the last step a budget may lie that is known to be the run's."""
        share = OVERSHOOT * self.end
        if not self.evaluated:
            return max(share, min(self.gap, self.end / 4))
        # A whole interval more or less is another budget, however many intervals there are.
        within = min(share, max(self.gap - 1, 0))
        return within if self.regular else max(within, self.gap / 4)

    def ends_near(self, budget: int) -> bool:
        """Tell whether the run may be ranked with others under this budget, which it does not state."""
        if not self.evaluated and self.end <= budget:  # The episode that was under way at the end is not logged.
            return budget - self.end <= self.slack
        return abs(budget - self.end) <= min(self.slack, OVERSHOOT * budget)

    @property
    def rounded_end(self) -> int:
        """The budget of a run that joins no other."""
        rounding = 0 if self.regular else self.slack if self.evaluated else self.slack / 2
        return roundest(self.end, lambda near: abs(near - self.end) <= rounding and self.ends_near(near))

    def reaches(self, budget: int, every: int | None) -> bool:
        """Tell whether the run was measured as late as a run of this budget would be."""
        if budget - self.end <= 0 or not self.evaluated:
            return budget - self.end <= self.slack
        # SB3 rounds the interval down to a multiple of its environments; PFRL waits for the episode's end.
        if self.regular and (not every or self.gap <= every):
            return self.end + self.gap > budget
        return self.end > (budget // every * every if every else budget) - (every or self.gap) / 2


def roundest(number: float, is_near: Callable[[int], bool]) -> int:
    """Return the number with the fewest digits that is near enough."""
    candidates = (int(round(number, -digits)) for digits in range(len(str(int(number))), -1, -1))
    return next(filter(is_near, candidates), round(number))


def cut(log: Log, budget: int | None, every: int | None, episodes: int | None) -> Log:
    """Return the log as it would be under this budget and evaluation. None leaves the log's own."""
    if log.task and not (budget or every or episodes):
        return log
    if budget and log.budget and budget > log.budget:
        raise InputError(f"{log.where} was trained for {log.budget} steps, so --steps cannot be {budget}.")
    if every and (evaluated := Grid.of(log)).evaluated and evaluated.gap > every * 1.25:
        raise InputError(f"{log.where} was evaluated every {evaluated.gap:.0f} steps: --eval-every cannot be {every}.")
    log = replace(log, budget=budget or log.budget)
    if log.reset_steps and len(log.steps("episodes")):
        log = _without_resets(log)
    if log.budget:
        log = _until(log, log.budget)
    if every:
        log = _thinned(log, every)
    return _first_episodes(log, episodes) if episodes else log


def _without_resets(log: Log) -> Log:
    """Shrink the steps of training episodes to the budget, if resets can account for all that they go past it."""
    grid, steps = Grid.of(log), log.steps("episodes")
    if not log.budget and not grid.evaluated:
        raise InputError(
            f"{log.where} also counts the frames that SB3's Atari wrapper plays at each reset, so it does not tell "
            f"the budget, which was at most about {steps[-1]} steps. Give it as --steps."
        )
    budget = log.budget or grid.end
    if not 0 < steps[-1] - budget <= log.reset_steps * len(steps):
        return log
    episodes = log.tables["episodes"].assign(step=steps * budget // steps[-1])
    return replace(log, tables={**log.tables, "episodes": episodes})


def _nearest(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return points[np.searchsorted((points[:-1] + points[1:]) / 2, targets)]


def _until(log: Log, budget: int) -> Log:
    """Leave out what came after the budget, except an evaluation that was due at it and came a little late."""
    points = np.union1d(log.steps("evaluations"), [0])
    last = int(_nearest(points, np.array([budget]))[0])
    if last > budget + Grid.of(log).slack and not (log.eval_every and budget % log.eval_every == 0):
        last = budget
    tables = {name: table[log.steps(name) <= max(budget, last)] for name, table in log.tables.items()}
    caveat = ("Evaluations after the budget were left out.",) if points[-1] > max(budget, last) else ()
    return replace(log, tables=tables, caveats=log.caveats + caveat)


def _thinned(log: Log, every: int) -> Log:
    steps = log.steps("evaluations")
    if not len(steps):
        return log
    points = np.unique(steps)
    # Each point is a candidate only for the multiple nearest to it.
    targets = np.unique(np.round(points / every)) * every
    targets = targets[(targets > 0) & (targets <= points[-1] + Grid.of(log).slack)]
    kept = np.isin(steps, _nearest(points, targets)) | (steps == 0)
    caveat = () if kept.all() else (f"Only the evaluations nearest to multiples of {every} steps were kept.",)
    tables = {**log.tables, "evaluations": log.tables["evaluations"][kept]}
    return replace(log, tables=tables, eval_every=every, caveats=log.caveats + caveat)


def _first_episodes(log: Log, episodes: int) -> Log:
    if not len(log.steps("evaluations")):
        return log
    if MEANS_ONLY in log.caveats:
        if log.eval_episodes not in (None, episodes):
            raise InputError(f"{log.where} has only means of {log.eval_episodes} episodes: leave out --eval-episodes.")
        return replace(log, eval_episodes=episodes)
    points = log.tables["evaluations"].groupby("step")
    if (fewest := points.size().min()) < episodes:
        raise InputError(f"{log.where} has an evaluation of {fewest} episodes: --eval-episodes cannot be {episodes}.")
    return replace(log, tables={**log.tables, "evaluations": points.head(episodes)}, eval_episodes=episodes)
