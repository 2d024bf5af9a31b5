"""All that a run needs to go on exactly, in one pickle. Only the run that wrote it ever reads it."""

import pickle
from typing import IO

import cloudpickle

from rlcompare.process import global_states, set_global_states
from rlcompare.protocol.instances import EXACT, LOST
from rlcompare.protocol.meter import RESTORING
from rlcompare.protocol.training import Training

NEW_EPISODE = (
    "It was resumed in an environment that could not be brought back to its state, so the episode under way was cut "
    "short, and the run differs from an unbroken one."
)
ONLY_REPLAYED = (
    "It was resumed in an environment that cannot be copied, by replaying the episode under way. Anything that the "
    "environment carries from one episode to the next started afresh."
)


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
    for way in sorted(training.meter.restore(meter) - {EXACT}):
        training.record.note(NEW_EPISODE if way == LOST else ONLY_REPLAYED)
    set_global_states(generators, training.job["device"])
