"""Progress on stderr: live bars on a terminal, plain lines anywhere else."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic
from typing import Any

from rich import progress as bars
from rich.console import Console
from rich.table import Column

from rlcompare.plan import Run

_LINE_SECONDS = 10


@dataclass
class _State:
    run: Run
    bar: bars.TaskID
    first_step: int = 0
    steps: int = 0
    latest_return: float | None = None
    started: float = field(default_factory=monotonic)
    told: float = field(default_factory=monotonic)

    @property
    def score(self) -> str:
        return "" if self.latest_return is None else f", return {self.latest_return:.5g}"

    @property
    def summary(self) -> str:
        budget = self.run.entry.spec["steps"]
        text = f"{self.steps:,}/{budget:,} steps{self.score}"
        if self.steps <= self.first_step:
            return text
        left = (monotonic() - self.started) * (budget - self.steps) / (self.steps - self.first_step)
        return f"{text}, {timedelta(seconds=round(left))} left"


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, force_terminal=sys.stderr.isatty(), force_jupyter=False)
        #: The runs that have begun and not ended, by their index among those shown.
        self.under_way: dict[int, _State] = {}

    def notice(self, text: str) -> None:
        self._console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def showing(self, runs: Sequence[Run]) -> Iterator[None]:
        self._runs, self._ended = runs, 0
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False, table_column=Column(overflow="ellipsis")),
            bars.BarColumn(bar_width=16),
            bars.TextColumn("{task.fields[summary]}", markup=False, table_column=Column(no_wrap=True)),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self.notice(f"Training {len(runs)} run{'s' * (len(runs) > 1)}.")
        if not self._bars.disable:
            self._bars.start()
        try:
            yield
        finally:
            if not self._bars.disable:
                self._bars.stop()

    def update(self, index: int, report: Mapping[str, Any]) -> None:
        if index not in self.under_way:
            run = self._runs[index]
            self.under_way[index] = _State(
                run, self._bars.add_task(run.name, total=run.entry.spec["steps"], summary="")
            )
        state = self.under_way[index]
        if "notice" in report:
            state.first_step = report.get("resumed_at", state.first_step)
            self.notice(f"{state.run.name}: {report['notice']}")
            return
        state.steps, state.latest_return = report["steps"], report["latest_return"]
        self._bars.update(state.bar, completed=state.steps, summary=state.summary)
        if self._bars.disable and monotonic() - state.told >= _LINE_SECONDS:
            state.told = monotonic()
            self.notice(f"{state.run.name}: {state.summary}")

    def end(self, index: int, problem: str | None) -> None:
        self._ended += 1
        outcome = "finished by another command"
        if state := self.under_way.pop(index, None):
            self._bars.remove_task(state.bar)
            outcome = f"finished in {monotonic() - state.started:.1f} s{state.score}"
        outcome = problem or outcome
        self.notice(f"[{self._ended}/{len(self._runs)}] {self._runs[index].name}: {outcome}")
