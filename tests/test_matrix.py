"""Every cell that `rlcompare list` shows really trains."""

import pytest

from harness import LIBRARIES
from rlcompare.probes.subject import Subject, trained
from rlcompare.protocol.training import NO_UPDATE
from rlcompare.registry import discover
from rlcompare.remote.installing import install_homes


def cells():
    for name, library in discover().libraries.items():
        for algorithm in library.algorithms if name in LIBRARIES or library.pins else ():
            for actions in algorithm.actions:
                for observations in algorithm.observations:
                    marks = [pytest.mark.built] if library.pins else []
                    yield pytest.param(name, algorithm.name, actions, observations, marks=marks)


@pytest.mark.parametrize(("name", "algorithm", "actions", "observations"), list(cells()))
def test_a_declared_cell_makes_updates_and_keeps_to_its_spaces(name, algorithm, actions, observations):
    library = discover().find(name)
    install_homes([library])
    (declared,) = (each for each in library.algorithms if each.name == algorithm)
    job = Subject(library, declared, actions, 0).brief(observations, steps=declared.probe_brief.get("steps", 64))
    record = trained(job).record  # The environment raises on an action that is outside its space, or masked.
    assert NO_UPDATE not in record.caveats
    assert record.evaluations["step"] == [0, job["steps"]]
