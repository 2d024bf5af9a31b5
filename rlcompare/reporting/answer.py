"""The answers as the page has them."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from rlcompare.analysis.comparison import Comparison
from rlcompare.analysis.wording import counted
from rlcompare.store.schema import OWN_PROTOCOL

_IMPORTED = "These runs were imported: they were made under another protocol, and are ranked only among themselves."


@dataclass(frozen=True)
class Card:
    question: str
    headline: str
    warnings: tuple[str, ...]
    sentences: tuple[str, ...]
    command: str | None


def cards(comparison: Comparison) -> list[Card]:
    """Return a card for each answer. Its headline has what is shown and what to take."""
    by_task = dict(iter(comparison.entries.groupby("task_id")))
    found = []
    for answer in comparison.answers.itertuples():
        sentences = [sentence.removesuffix(answer.next or "").rstrip() for sentence in answer.sentences]
        entries = by_task.get(answer.task_id, comparison.entries[:0])
        warnings = tuple(_warnings(entries[entries["name"].isin([*answer.best, *answer.behind])]))
        if answer.protocol != OWN_PROTOCOL:
            warnings = (_IMPORTED, *warnings)
        found.append(Card(answer.question, " ".join(sentences[:2]), warnings, tuple(sentences[2:]), answer.next))
    return found


def _warnings(entries: pd.DataFrame) -> Iterator[str]:
    for entry in entries.itertuples():
        total = entry.finished + entry.failed + entry.interrupted + entry.running
        if entry.failed:
            yield f"{entry.name} failed on {entry.failed} of {counted(total, 'seed')}."
        if unfinished := entry.interrupted + entry.running:
            yield f"{entry.name} has not finished {unfinished} of {counted(total, 'seed')}."
