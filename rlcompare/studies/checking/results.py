"""The outcome of a suite, as frames, JSON and JUnit XML."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from rlcompare.store.paths import anonymous, map_texts, relative
from rlcompare.store.write import replacing
from rlcompare.studies.checking.baseline import Verdict
from rlcompare.studies.checking.cases import APPLIED, BLOCKED, NOT_APPLIED, Case
from rlcompare.studies.checking.judging import Measured

#: "ran" is for runs that no criterion judged, as under `smoke`, and "can run" for `dry_run`.
PASSED, FAILED, CANNOT_RUN, RAN, CAN_RUN = "passed", "failed", "cannot run", "ran", "can run"
JSON_FILE, JUNIT_FILE = "check.json", "check.xml"


@dataclass(frozen=True)
class Outcome:
    case: Case
    status: str
    reason: str | None = None
    criteria: tuple[Measured, ...] = ()
    against: Verdict | None = None
    train_seconds: float = 0.0
    caveats: tuple[str, ...] = ()
    #: The folders of its runs.
    paths: tuple[str, ...] = ()

    def notes(self) -> Iterator[str]:
        """Yield all in which the runs differ from what was written."""
        keys = self.case.keys
        yield from (
            f"{u.key} ({u.status}): {u.reason}." for u in keys if u.status not in (APPLIED, NOT_APPLIED, BLOCKED)
        )
        if idle := [use.key for use in keys if use.status == NOT_APPLIED]:
            yield f"Not applied: {', '.join(idle)}."
        yield from self.caveats
        if self.against and self.against.changes:
            yield f"Since the baseline: {'; '.join(self.against.changes)}."

    def figures(self) -> Iterator[tuple[str, str, str]]:
        """Yield each criterion with what was measured and what was required."""
        for each in self.criteria:
            yield each.criterion, "" if math.isnan(each.measured) else f"{each.measured:.6g}", f">= {each.required:.6g}"
        if against := self.against:
            interval = "" if math.isnan(against.low) else f", gap {against.low:.4g} to {against.high:.4g}"
            measured = f"{against.today:.6g} ({against.verdict}{interval})"
            yield "final return", measured, f"not worse than {against.baseline:.6g}"


@dataclass(frozen=True)
class Check:
    """What `rlcompare.check` found."""

    suite: str
    outcomes: tuple[Outcome, ...]

    @property
    def passed(self) -> bool:
        """Whether nothing failed and all that had to run could. Of a smoke or dry run, that is no word on learning."""
        return not any(map(self.counts_against, self.outcomes))

    @property
    def table(self) -> pd.DataFrame:
        """A row for each experiment on each library, with the fields of `to_dict`."""
        return pd.DataFrame(self.to_dict()["results"])

    def counts_against(self, outcome: Outcome) -> bool:
        """As with `run --lib all`, a library that was not named may be unable, so long as another is able."""
        if outcome.status != CANNOT_RUN:
            return outcome.status == FAILED
        others = [other for other in self.outcomes if other.case.experiment == outcome.case.experiment]
        return outcome.case.required or all(other.status == CANNOT_RUN for other in others)

    def to_dict(self) -> dict[str, Any]:
        results = [
            {
                **{key: getattr(outcome.case, key) for key in ("experiment", "library", "algorithm", "env", "seeds")},
                **{key: getattr(outcome, key) for key in ("status", "reason", "train_seconds", "paths")},
                "criteria": [asdict(each) for each in outcome.criteria],
                "against": outcome.against and asdict(outcome.against),
                "notes": list(outcome.notes()),
                "keys": [asdict(use) for use in outcome.case.keys],
                "spec": outcome.case.entry and dict(outcome.case.entry.spec),
            }
            for outcome in self.outcomes
        ]
        # Strict JSON has no NaN.
        plain = json.loads(json.dumps(results), parse_constant=lambda _: None)
        return {"suite": self.suite, "passed": self.passed, "results": plain}

    def to_junit(self) -> bytes:
        root = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(root, "testsuite", name=_xml(self.suite), tests=str(len(self.outcomes)))
        for outcome in self.outcomes:
            names = {"classname": _xml(outcome.case.experiment), "name": _xml(outcome.case.library or "no library")}
            names["name"] += " (not judged)" * (outcome.status == RAN)
            test = ElementTree.SubElement(suite, "testcase", names, time=f"{outcome.train_seconds:.3f}")
            if outcome.status in (FAILED, CANNOT_RUN):
                tag = "failure" if outcome.status == FAILED else "error" if self.counts_against(outcome) else "skipped"
                ElementTree.SubElement(test, tag, message=_xml(anonymous(f"{outcome.status}: {outcome.reason}")))
            lines = [
                *(f"{name}: {got}, required {wanted}" for name, got, wanted in outcome.figures()),
                *outcome.notes(),
            ]
            ElementTree.SubElement(test, "system-out").text = _xml("\n".join(lines))
        for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
        suite.set("time", f"{sum(outcome.train_seconds for outcome in self.outcomes):.3f}")
        ElementTree.indent(root)
        return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        written = self.to_dict()
        written["results"] = [row | {"reason": map_texts(anonymous, row["reason"])} for row in written["results"]]
        for name, content in (
            (JSON_FILE, json.dumps(map_texts(relative, written), indent=2).encode()),
            (JUNIT_FILE, self.to_junit()),
        ):
            with replacing(folder / name) as file:
                file.write(content)


def _xml(text: str) -> str:
    """XML cannot hold most control characters, which a library's coloured error messages have."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", relative(text))
