"""Comparing today's runs with stored ones. They are paired by what was asked for, not by id, which holds versions."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rlcompare.analysis import inference
from rlcompare.analysis.entries import parsed, read_entries
from rlcompare.analysis.measures import FINAL_RETURN, score_runs
from rlcompare.errors import InputError
from rlcompare.spec.nesting import flattened
from rlcompare.spec.request import Names, Request
from rlcompare.spec.study import Layer, Study
from rlcompare.store.origin import StoredRun
from rlcompare.store.schema import FINISHED, OWN_PROTOCOL
from rlcompare.studies.checking.cases import Case, Criteria
from rlcompare.studies.checking.suite import Experiment
from rlcompare.studies.trust import Trust

_WHOLE_RUNS = "A baseline needs a budget in steps, and runs that no stop condition ends before it."


@dataclass(frozen=True)
class Verdict:
    """Today's runs against the baseline's, by a t test on the mean final return.

    This is an alarm, not an answer: it must ring for three seeds, and for a collapse that strikes only some.
    """

    verdict: str
    today: float
    baseline: float
    #: The ends of the interval around today's mean less the baseline's.
    low: float
    high: float
    #: How far the baseline rose above its score at step 0.
    learned: float
    #: The baseline's entry, and each version or setting that has changed since.
    entry_id: str
    changes: tuple[str, ...]

    @property
    def problem(self) -> str | None:
        """An open verdict is no pass while the seeds cannot even rule out that nothing is learned any more."""
        if self.verdict == inference.WORSE:
            return f"Its final return is {self.today:.6g}, which is worse than {self.baseline:.6g}."
        if self.verdict == inference.UNDECIDED and 0 < self.learned <= -self.low:
            return (
                f"There are too few seeds to tell: it may have lost all {self.learned:.4g} that the baseline gained "
                "by training. Add seeds to the baseline."
            )
        return None


class Baseline:
    def __init__(self, store: str | PathLike[str], allow: Names | None = None) -> None:
        self._store, self._allow = store, allow
        runs = read_entries(store)
        self._runs = runs[runs["protocol"] == OWN_PROTOCOL]
        finished = self._runs[self._runs["status"] == FINISHED]
        #: A run of each entry, the newest first.
        self._entries = list(finished.sort_values("started", ascending=False).drop_duplicates("entry").itertuples())
        if not self._entries:
            raise InputError(f"{store} holds no finished run that rlcompare trained, so it cannot be a baseline.")
        self._stored = {entry.entry: StoredRun.read(entry.path) for entry in self._entries}

    def experiments(self) -> list[Experiment]:
        """Return an experiment that repeats each spec in the store, on the library as it is installed now."""
        found: dict[str, Experiment] = {}
        for entry in reversed(self._entries):
            spec = {**self._stored[entry.entry].spec, "libraries": [entry.library]}
            study = Study.parse(spec, f"{self._store}, {entry.name}")
            Trust(self._stored[entry.entry], self._allow).require_study(study)
            request = Request(study.model_copy(update={"seeds": [0]}), Layer(), f"{self._store}, {entry.name}", Path())
            if all(other.request.study != request.study for other in found.values()):
                name = f"{entry.library}-{entry.algorithm}-{entry.env}"
                name += f"-{entry.entry_id[:8]}" * (name in found)
                found[name] = Experiment(name, request, Criteria())
        return list(found.values())

    def prepared(self, case: Case, keep_seeds: bool) -> Case:
        """Have a case train the baseline's seeds to the end, or say why no verdict could come of it."""
        if case.entry is None:
            return case
        stored = self._match(case)
        if stored is None:
            name = case.entry.name
            lack = f"{self._store} has no finished run of {name} with this environment, budget and evaluation."
            return _unable(case, f"{lack} {_WHOLE_RUNS}")
        scores = score_runs(stored)
        if scores["stopped"].any():
            thinned = f"Seeds in {self._store} were stopped early, so those that finished may be just the worst."
            return _unable(case, f"{thinned} {_WHOLE_RUNS}")
        had = stored.loc[scores[FINAL_RETURN].notna(), "seed"].tolist()
        seeds, least = case.seeds if keep_seeds else tuple(had), inference.fewest_seeds(inference.T_TEST_RATE)
        if min(len(had), len(seeds)) < least:
            counts = f"the baseline has {len(had)}, and today {len(seeds)}"
            return _unable(case, f"No verdict is possible with under {least} seeds a side: {counts}.")
        return replace(case, seeds=seeds, criteria=replace(case.criteria, stop_return=None))

    def verdict(self, case: Case, today: pd.DataFrame) -> Verdict:
        """`today` holds the case's runs, all finished."""
        stored = self._match(case)
        assert stored is not None
        stored = stored[stored["status"] == FINISHED]
        scores = [score_runs(side.assign(entry="")).set_index(side["seed"]).sort_index() for side in (today, stored)]
        start, margin = scores[1]["start"].mean(), math.nan
        # A run that ended on no finite return has lost all that there was to gain.
        worst = np.fmin.reduce([start, *(side[FINAL_RETURN].min() for side in scores)])
        now, then = scores[0][FINAL_RETURN].fillna(worst), scores[1][FINAL_RETURN].dropna()
        mean, before = float(now.mean()), float(then.mean())
        if not scores[0]["lost"].any():
            margin = float(inference.default_margin(start, max(mean, before)))
        gap = inference.estimate_gap(now.to_numpy(), then.to_numpy(), paired=now.index.equals(then.index))
        verdict = str(inference.decide(gap, inference.T_TEST_RATE, margin))
        reach = float(gap.reach(inference.T_TEST_RATE)) or math.nan
        old, new = (_described(side.iloc[0]) for side in (stored, today))
        changes = [f"{key} was {old[key]} and is {new[key]}" for key in old if key in new and old[key] != new[key]]
        ends, entry_id = (mean - before - reach, mean - before + reach), stored["entry_id"].iloc[0]
        return Verdict(verdict, mean, before, *ends, before - start, entry_id, tuple(changes))

    def _match(self, case: Case) -> pd.DataFrame | None:
        """Of the entries of this library and algorithm on this task, take the one whose settings are nearest."""
        assert case.entry
        spec, names = case.entry.spec, (case.entry.library.name, case.entry.algorithm.name)
        candidates = [
            (len(_differences(old, spec)), entry.entry)
            for entry in self._entries
            if (entry.library, entry.algorithm) == names
            and not _differences(_task(old := self._stored[entry.entry].spec), _task(spec))
        ]
        if not candidates:
            return None
        return self._runs[self._runs["entry"] == min(candidates, key=lambda candidate: candidate[0])[1]]


def _unable(case: Case, obstacle: str) -> Case:
    return replace(case, entry=None, obstacle=obstacle, required=True)


def _task(spec: Mapping[str, Any]) -> dict[str, Any]:
    """What decides the meaning of a final return. How often a run was evaluated before then does not."""
    env, evaluation = spec["envs"][0], {**spec["evaluation"], "every": None}
    # As text, since an argument of false or 0 is not one that is left out: the environment has defaults of its own.
    arguments = json.dumps([env["kwargs"], evaluation.get("env_kwargs")], sort_keys=True)
    return {"env": env, "steps": spec["steps"], "evaluation": evaluation, "arguments": arguments}


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """A key that one side lacks is taken as null, as those are that a later rlcompare has added."""
    first, second = flattened(old), flattened(new)
    return [key for key in {*first, *second} - {"seed"} if (first.get(key) or None) != (second.get(key) or None)]


def _described(run: pd.Series) -> dict[str, Any]:
    spec = parsed(run["spec"])
    return {**parsed(run["versions"]), **spec["settings"], "native": spec["native"], "device": run["device"]}
