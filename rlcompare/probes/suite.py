"""The kit as pytest tests, for a plugin's own suite."""

from functools import cache
from typing import Any, ClassVar

import pytest

from rlcompare.probes.kit import CHECKS, EXCEPTION, PASS, UNDECLARED, chosen_algorithms, probe

_probe_once = cache(probe)


class ConformanceTests:
    """Subclass this under a name that starts with Test, and set `library`. Each check of each algorithm is a test."""

    library: ClassVar[str]

    def pytest_generate_tests(self, metafunc: Any) -> None:
        if metafunc.function.__name__ == "test_conforms":
            metafunc.parametrize("algorithm", [each.name for _, each in chosen_algorithms(self.library, None)])
            metafunc.parametrize("check", list(CHECKS))

    def test_conforms(self, algorithm: str, check: str) -> None:
        verdict = _probe_once(self.library).set_index(["algorithm", "check"]).loc[algorithm, check]
        if verdict["status"] == EXCEPTION:
            pytest.xfail(verdict["cause"])
        if verdict["status"] == UNDECLARED:
            pytest.skip("The algorithm does not declare it.")
        if verdict["status"] != PASS:
            pytest.fail(verdict["cause"], pytrace=False)
