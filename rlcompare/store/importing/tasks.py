"""Deciding which logs may be pooled and which may be ranked, as far as their files tell."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlcompare.dependencies.records import digest
from rlcompare.store import paths
from rlcompare.store.importing.grid import OVERSHOOT, Grid, roundest
from rlcompare.store.importing.log import MEANS_ONLY, Log
from rlcompare.store.importing.sources import has_path
from rlcompare.store.schema import FINISHED, INTERRUPTED

#: Intervals between evaluations that differ by less than this share count as the same.
_SAME_INTERVAL = 0.1


@dataclass(frozen=True)
class Placement:
    """Where a run stands among the others. It is stored with the run, so that later imports can join it."""

    #: A hash of the kind of log and the environment.
    arena: str
    #: A hash of everything that the files and flags state, but the seed.
    family: str
    seed: int
    budget: int
    evaluation: dict[str, Any]
    status: str

    @property
    def task_id(self) -> str:
        return digest(self.arena, self.budget, self.evaluation)

    @property
    def entry_id(self) -> str:
        return digest(self.family, self.task_id)

    @property
    def run_id(self) -> str:
        return digest(self.entry_id, self.seed)


def family_of(log: Log) -> str:
    # Where an export says which runs are one entry, their labels are only names.
    ignored = ("seed", "label") if "entry_id" in log.settings else ("seed",)
    names = {name: value for name, value in log.names.items() if name not in ignored}
    evaluation = (log.eval_settings, log.eval_every, log.eval_episodes, log.task)
    return digest(_arena(log), names, log.settings, log.library_version, log.budget, evaluation)


def _arena(log: Log) -> str:
    return digest(log.kind, log.names["env"], log.env_settings)


def place(logs: Sequence[Log], stored: Sequence[Placement]) -> list[Placement]:
    """Return each log's placement. A budget or interval that is nearly one in use, here or in the store, becomes it."""
    grids = [Grid.of(log) for log in logs]
    budgets: dict[str, set[int]] = defaultdict(set)
    intervals: dict[str, set[int]] = defaultdict(set)
    known = [(old.arena, old.budget, old.evaluation.get("every")) for old in stored]
    for arena, budget, every in known + [(_arena(log), log.budget, log.eval_every) for log in logs]:
        budgets[arena].update(filter(None, [budget]))
        intervals[arena].update(filter(None, [every]))

    of_family: dict[str, set[int]] = defaultdict(set)
    for old in stored:
        of_family[old.family].add(old.budget)

    placed = {}
    for index in sorted(range(len(logs)), key=lambda index: (grids[index].end, grids[index].gap)):
        log, grid, arena = logs[index], grids[index], _arena(logs[index])
        budget = log.budget or _budget(grid, of_family[family_of(log)], budgets[arena])
        finished = grid.reaches(budget, log.eval_every) if log.budget else grid.evaluated or grid.end > 0
        # A run that finished a shorter budget has not finished this one; only an export's word is taken for it.
        stated = log.status if log.task or log.status != FINISHED else None
        status = stated or (FINISHED if finished else INTERRUPTED)
        evaluation = _evaluation(log, grid, intervals[arena])
        placed[index] = Placement(arena, family_of(log), log.names["seed"], budget, evaluation, status)
    runs = _with_gaps_forgiven(logs, [placed[index] for index in range(len(logs))])
    return with_short_runs_counted(logs, grids, runs, stored)


def _budget(grid: Grid, of_family: set[int], in_use: set[int]) -> int:
    """Seeds of one entry get more room: those with the longest episodes overshoot most, and may be the best."""
    own = [budget for budget in of_family if abs(budget - grid.end) <= grid.slack]
    budget = _nearest(own or filter(grid.ends_near, in_use), grid.end) or grid.rounded_end
    of_family.add(budget)
    in_use.add(budget)
    return budget


def _interval(grid: Grid, in_use: set[int]) -> int:
    rounding = 0 if grid.regular else OVERSHOOT * grid.gap
    near = (every for every in in_use if abs(every - grid.gap) <= _SAME_INTERVAL * grid.gap)
    in_use.add(every := _nearest(near, grid.gap) or roundest(grid.gap, lambda each: abs(each - grid.gap) <= rounding))
    return every


def _nearest(numbers: Iterable[int], target: float) -> int | None:
    return min(sorted(numbers), key=lambda number: abs(number - target), default=None)


def _evaluation(log: Log, grid: Grid, intervals: set[int]) -> dict[str, Any]:
    if log.task:
        return {"task": log.task}
    steps = log.steps("evaluations")
    if not len(steps):
        return {}
    usual_count = Counter(np.unique(steps, return_counts=True)[1].tolist()).most_common(1)[0][0]
    return {
        "every": log.eval_every or _interval(grid, intervals),
        "episodes": log.eval_episodes if MEANS_ONLY in log.caveats else usual_count,
        # A mean over training that starts from the untrained policy is lower than one that starts later.
        "at_step_0": bool(steps[0] == 0),
        # It is stored, and must still tell one file from another.
        **paths.map_texts(lambda text: digest(text) if has_path(text) else text, log.eval_settings),
    }


def _with_gaps_forgiven(logs: Sequence[Log], placed: Sequence[Placement]) -> list[Placement]:
    """Keep a seed that has lost rows of one evaluation with the others. With few rows, it seems evaluated otherwise."""
    entries: dict[tuple[str, int], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, run in enumerate(placed):
        entries[run.family, run.budget][run.task_id].append(index)
    runs = list(placed)
    for groups in entries.values():
        usual, *others = sorted(groups.values(), key=len, reverse=True)
        full, evaluation = Counter(logs[usual[0]].steps("evaluations")), placed[usual[0]].evaluation
        for index in (group[0] for group in others if len(group) == 1 < len(usual)):
            own = Counter(logs[index].steps("evaluations"))
            is_further_seed = all(placed[index].seed != placed[each].seed for each in usual)
            if is_further_seed and own < full and len(full - own) == 1 and min(own, default=None) == min(full):
                runs[index] = replace(placed[index], evaluation=evaluation)
    return runs


def with_short_runs_counted(
    logs: Sequence[Log], grids: Sequence[Grid], placed: Sequence[Placement], stored: Sequence[Placement]
) -> list[Placement]:
    """Put each run that stopped early with the other seeds of its entry, so that the survivors are not judged alone."""
    longest: dict[str, Placement] = {}
    seeds: dict[tuple[str, int], set[int]] = defaultdict(set)
    for run in (*stored, *placed):
        seeds[run.family, run.budget].add(run.seed)
        if run.status == FINISHED and (run.family not in longest or run.budget > longest[run.family].budget):
            longest[run.family] = run

    def counted(log: Log, grid: Grid, run: Placement) -> Placement:
        if (full := longest.get(run.family)) is None or run.status == log.status == FINISHED:
            return run
        if run.budget < full.budget:
            # Seeds that were also run for longer show that the shorter budget was meant.
            if seeds[run.family, run.budget] & seeds[run.family, full.budget]:
                return run
            if grid.evaluated and grid.reaches(full.budget, log.eval_every):
                return run
        elif run.status == FINISHED:
            return run
        return replace(full, seed=run.seed, status=INTERRUPTED if run.status == FINISHED else run.status)

    return [counted(*each) for each in zip(logs, grids, placed, strict=True)]


def caveats(log: Log, run: Placement) -> Iterator[str]:
    """Yield what a reader of any comparison must know about this run."""
    yield from log.caveats
    grid = Grid.of(log)
    if run.status != FINISHED:
        return
    if not grid.evaluated:
        yield "The log has no evaluations. Its training returns include exploration, and are not scores."
    if grid.end != run.budget:
        last = "evaluation" if grid.evaluated else "training return"
        side = "before" if grid.end < run.budget else "after"
        percent = int(np.ceil(100 * abs(grid.end - run.budget) / max(run.budget, 1)))
        yield f"The last {last} came up to {percent}% {side} the budget."


def reasons_apart(runs: Sequence[Placement]) -> list[str]:
    """Return what keeps these runs of one environment from being ranked together, with the remedy."""
    runs = [run for run in runs if run.status == FINISHED]
    reasons = ["the environment's settings"] if len({run.arena for run in runs}) > 1 else []
    if len(budgets := sorted({run.budget for run in runs})) > 1:
        reasons.append(f"the budget ({budgets[0]} to {budgets[-1]} steps; --steps cuts all to one)")
    if len({bool(run.evaluation) for run in runs}) > 1:
        reasons.append("whether they were evaluated")
    evaluations = [run.evaluation for run in runs if run.evaluation]
    words = {
        "every": "the interval between evaluations (--eval-every thins all to one)",
        "episodes": "the episodes in an evaluation (--eval-episodes keeps the first few)",
        "at_step_0": "whether step 0 was evaluated",
    }
    for name in dict.fromkeys(name for evaluation in evaluations for name in evaluation):
        if len({digest(evaluation.get(name)) for evaluation in evaluations}) > 1:
            reasons.append(words.get(name, name))
    return reasons
