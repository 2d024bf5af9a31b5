"""What a run's environment and agent read, as its worker keeps track of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlcompare.dependencies.project import Project
from rlcompare.dependencies.records import Dependencies, Kind, Scope, changed, from_cell, to_cell
from rlcompare.dependencies.watch import Watch
from rlcompare.errors import RunError
from rlcompare.protocol.inspection import arguments_of
from rlcompare.protocol.task import evaluation_env
from rlcompare.store import write


class Reading:
    """Starts from the planned column `dependencies`, and from the attempt in `earlier` that the run goes on from."""

    def __init__(self, planned: str | None, earlier: Path | None) -> None:
        self._planned, self._earlier = from_cell(planned), {}
        self._watch: Watch | None = None
        with suppress(*write.UNREADABLE):
            self._earlier = from_cell(earlier and write.read_run(earlier).get("dependencies"))

    def begin(self, job: Mapping[str, Any], packages: Mapping[str, Sequence[str]]) -> None:
        """Call this before the user's code is imported."""
        if not self._planned:
            return
        project = Project()
        planned = map(project.within_reach, self._planned.values())
        sources = (each for record in planned for each in record.read if each.kind is Kind.SOURCE)
        if edited := [each.name for each in sources if project.current(each) != each.digest]:
            raise RunError(f"{changed(edited)} since this command began, so its runs would mix two versions.")
        self._watch = Watch({scope: packages[scope] for scope in self._planned})
        if Scope.ENVIRONMENT in self._planned:
            self._watch.arguments(arguments_of(job["env"]) + arguments_of(evaluation_env(job)))

    def cell(self) -> str | None:
        """Return the column as it stands. What the run read itself takes the place of the trial's reading."""
        watched, records = self._watch.dependencies() if self._watch else {}, {}
        for scope, planned in self._planned.items():
            own = watched.get(scope, Dependencies()).joined(self._earlier.get(scope, Dependencies()))
            keys = {each.key for each in own.seen}
            records[scope] = replace(planned, seen=frozenset(e for e in planned.seen if e.key not in keys)).joined(own)
        return to_cell(records)
