"""All that a run needs to go on exactly, in one pickle. Only the run that wrote it ever reads it."""

import pickle
from typing import IO

import cloudpickle

from rlcompare.process import global_states, set_global_states
from rlcompare.protocol.meter import RESTORING
from rlcompare.protocol.training import Training

NEW_EPISODE = (
    "It was resumed in an environment that is shared or does not repeat, and could not be brought back to its state. "
    "The episode under way was cut short, and anything that the environment carries between episodes started afresh."
)


class EnvironmentLostError(Exception):
    """An environment that repeats did not come back to its state, so only a new start gives the run's true rows."""


def dump(training: Training, file: IO[bytes]) -> None:
    """Call this at a safe point, with the clock stopped."""
    generators = global_states(training.job["device"])
    parts = (training.agent, training.record, training.task.filter, training.meter.state(), generators)
    clocks = (training.clock.totals, training.evaluation_clock.totals)
    cloudpickle.dump((*parts, *clocks), file, protocol=5)  # That protocol writes large arrays without a copy.
    set_global_states(generators, training.job["device"])


def load(training: Training, file: IO[bytes]) -> None:
    """Bring a run that was just built to the state in a snapshot. If this fails, the run is of no use."""
    token = RESTORING.set(training.meter)
    try:
        training.agent, training.record, training.task.filter, meter, generators, *clocks = pickle.load(file)
    finally:
        RESTORING.reset(token)
    training.clock.totals, training.evaluation_clock.totals = clocks
    if not training.meter.restore(meter):
        if training.meter.repeats:
            raise EnvironmentLostError("its environment could be neither copied nor replayed to the state that it had")
        training.record.note(NEW_EPISODE)
    set_global_states(generators, training.job["device"])
