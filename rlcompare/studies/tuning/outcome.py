"""What a tuning found: its trials, its winners on fresh seeds, and what a reader must know about both."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rlcompare.analysis.comparison import Comparison
from rlcompare.analysis.inference import BETTER, WORSE
from rlcompare.store.schema import FAILED, FINISHED
from rlcompare.studies.tuning.search import PRUNED, Search
from rlcompare.studies.tuning.space import Space


@dataclass(frozen=True, eq=False)
class Tuning:
    """The result of `tune`.

    Attributes:
        winners: A row for each library: how many trials `finished`, were `pruned` and `failed`; the winning `trial`
            and its drawn `settings`; the measure on the fresh seeds, `untuned` and `tuned`; the `verdict` on tuned
            against untuned, which is null if trial 0 won; and the path of the `preset`.
        trials: A row for each trial: `library`, `trial`, `status`, the `steps` of its first seed that counted, its
            `score` on the search's seeds, which flatters the best, `settings`, `error` and `entry_id`.
        comparison: The tuned and untuned entries, as `compare` gives them.
        space: What was searched, in the form of a space's file.
        notes: Sentences that belong with these numbers.
    """

    winners: pd.DataFrame
    trials: pd.DataFrame
    comparison: Comparison
    space: Mapping[str, Any]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return what `tune --json` prints, with the frames still frames."""
        return {**vars(self), "comparison": self.comparison.to_dict()}


def outcome(searches: Sequence[Search], presets: Sequence[Path], space: Space, comparison: Comparison) -> Tuning:
    trials = pd.DataFrame(
        {
            "library": search.library,
            "trial": trial.number,
            "status": trial.status,
            "steps": max(trial.curve, default=0),
            "score": trial.score and trial.score[0],
            "settings": dict(trial.drawn),
            "error": trial.error,
            "entry_id": trial.entry.entry_id,
        }
        for search in searches
        for trial in search.trials
    )
    winners = pd.DataFrame(_winner(*pair, comparison) for pair in zip(searches, presets, strict=True))
    written = {name: dimension.written for name, dimension in space.items()}
    return Tuning(winners, trials, comparison, written, tuple(_notes(searches)))


def _winner(search: Search, preset: Path, comparison: Comparison) -> dict[str, Any]:
    assert search.winner
    tuned, untuned = search.winner.entry.entry_id, search.untuned.entry_id
    means = comparison.entries.set_index("entry_id").get(next(iter(comparison.measures), ""), {})
    verdicts: dict[tuple[str, str], str] = {}
    for a, b, verdict in comparison.comparisons[["a_entry", "b_entry", "verdict"]].to_numpy():
        verdicts |= {(a, b): verdict, (b, a): {BETTER: WORSE, WORSE: BETTER}.get(verdict, verdict)}
    ends = Counter(trial.status for trial in search.trials)
    return {
        "library": search.library,
        **{status: ends[status] for status in (FINISHED, PRUNED, FAILED)},
        "trial": search.winner.number,
        "settings": dict(search.winner.drawn),
        "untuned": means.get(untuned),
        "tuned": means.get(tuned),
        "verdict": verdicts.get((tuned, untuned)),
        "preset": str(preset),
    }


def _notes(searches: Sequence[Search]) -> Iterator[str]:
    for search in searches:
        if errors := [trial.error or "" for trial in search.trials if trial.status == FAILED]:
            cause = errors[0].strip().partition("\n")[0]
            yield (
                f"{search.library}: {len(errors)} of {len(search.trials)} trials failed ({cause}). They count as its "
                "worst and were not replaced, so it had fewer to choose from. The same command tries them again."
            )
        if search.winner and not search.winner.number:
            yield f"{search.library}: no trial beat the config as given."
    if refusals := sum((search.refusals for search in searches), Counter[str]()):
        yield (
            f"{refusals.total()} draws were refused, for all libraries alike, and drawn again at no cost in trials. "
            f"Most often: {refusals.most_common(1)[0][0]}"
        )
