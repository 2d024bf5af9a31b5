"""One library's search: Optuna's sampler and pruner, told of the trials a round at a time.

Optuna's state is kept in memory alone. What it proposes and prunes depends only on its seed and on earlier rounds, so
going through the stored runs again restores it, and neither a kill nor the number of workers changes the outcome.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import optuna
from optuna.trial import TrialState

from rlcompare.errors import InputError
from rlcompare.plan import Entry
from rlcompare.store.schema import FAILED, FINISHED
from rlcompare.studies.tuning.candidates import Candidates
from rlcompare.studies.tuning.space import Space

PRUNED = "pruned"

#: Mean returns by step.
Curve = Mapping[int, float]

#: Nothing is pruned before this share of the budget, or against fewer finished trials than this.
_WARM_UP_SHARE, _FEWEST_RIVALS = 1 / 3, 3
_MOST_REFUSALS = 200


@dataclass
class Trial:
    search: "Search"
    #: Trial 0 is the config as given. It may lie outside the space, so Optuna does not know of it.
    number: int
    drawn: Mapping[str, Any]
    entry: Entry
    asked: optuna.Trial | None = None
    #: None until it has ended.
    status: str | None = None
    #: Of its first seed, which alone can be pruned.
    curve: Curve = field(default_factory=dict)
    #: Over its seeds: the measure, and the mean return, which breaks ties.
    score: tuple[float, float] | None = None
    error: str | None = None

    def pruned_at(self, curve: Curve) -> int | None:
        """Return the first step of a curve at which the trial is to stop, if any."""
        steps = [step for step in sorted(curve) if 0 < step < self.entry.spec["steps"]] if self.asked else []
        return next((step for step in steps if self.search.prunes({s: curve[s] for s in steps if s <= step})), None)


class Search:
    def __init__(
        self, untuned: Entry, space: Space, candidates: Candidates, *, first_round: int, seed: int, prune: bool
    ) -> None:
        self.library, self.untuned = untuned.library.title, untuned
        self.trials: list[Trial] = []
        #: How often each reason made it draw again.
        self.refusals: Counter[str] = Counter()
        self._space, self._candidates = space, candidates
        warm_up = int(_WARM_UP_SHARE * untuned.spec["steps"])
        pruner = optuna.pruners.MedianPruner(_FEWEST_RIVALS, warm_up) if prune else optuna.pruners.NopPruner()
        # The liar keeps the trials of one round apart.
        sampler = optuna.samplers.TPESampler(n_startup_trials=first_round - 1, seed=seed, constant_liar=True)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # It would announce a study under a random name.
        self._study = optuna.create_study(sampler=sampler, pruner=pruner, direction="maximize")
        optuna.logging.set_verbosity(verbosity)

    def ask(self) -> Trial:
        """Propose a trial that every library can run. The first round's are the same in all searches."""
        number = len(self.trials)
        asked, drawn, entry = self._draw() if number else (None, {}, self.untuned)
        self.trials.append(Trial(self, number, drawn, replace(entry, label=f"trial {number}"), asked))
        return self.trials[-1]

    def prunes(self, curve: dict[int, float]) -> bool:
        so_far = optuna.trial.create_trial(state=TrialState.RUNNING, intermediate_values=curve)
        return self._study.pruner.prune(self._study, so_far)

    def tell(self, trial: Trial) -> None:
        """A failed trial is told as pruned before its first step, which is the worst: the sampler ignores failures."""
        if not trial.asked:
            return
        for step, value in trial.curve.items() if trial.status != FAILED else ():
            trial.asked.report(value, step)
        if trial.score:
            self._study.tell(trial.asked, trial.score[0])
        else:
            self._study.tell(trial.asked, state=TrialState.PRUNED)

    @property
    def winner(self) -> Trial | None:
        """Of equals, the earliest."""
        finished = [trial for trial in self.trials if trial.status == FINISHED]
        return max(finished, key=lambda trial: trial.score or (), default=None)

    def _draw(self) -> tuple[optuna.Trial, dict[str, Any], Entry]:
        for _ in range(_MOST_REFUSALS):
            asked = self._study.ask()
            drawn = {name: dimension.draw(asked, name) for name, dimension in self._space.items()}
            try:
                return asked, drawn, self._candidates.entry(self.library, drawn)
            except InputError as error:
                self.refusals[str(error)] += 1
                # The sampler must learn to avoid these, but they must not use up its random draws.
                self._study.tell(asked, state=TrialState.PRUNED if self.trials[0].status else TrialState.FAIL)
        raise InputError(
            f"{_MOST_REFUSALS} draws in a row were refused. Narrow the space with --space or --keep. "
            f"Most often: {self.refusals.most_common(1)[0][0]}"
        )
