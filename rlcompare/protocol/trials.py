"""A few random steps that show how an environment treats its seeds and its other instances."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlcompare.protocol.actions import Actions, actions_for, checked_masks
from rlcompare.protocol.observations import Observations
from rlcompare.protocol.stepping import AnyInstance, call, close, opened

_STEPS = 40
WELL_BEHAVED = {"repeats": True, "ignores_seeds": False}


def behaviour(kind: type[AnyInstance], spec: Mapping[str, Any]) -> dict[str, bool]:
    """Return the facts `repeats` and `ignores_seeds` for one kind of instance."""

    def traces(*rounds: list[int]) -> list[bytes]:
        """Make an instance for each seed of a round, and trace the rounds one after another."""
        instances = [opened(kind, spec, 0) for _ in rounds[0]]
        seen = [_trace(instances, seeds) for seeds in rounds]
        close(instances)
        return seen

    try:
        first, *again = traces([0], [0], [0], [0])
        if [first] != traces([0, 1]):
            return {"repeats": False, "ignores_seeds": False}
        goes_on_by_itself = any(trace != first for trace in again)
        return {"repeats": True, "ignores_seeds": goes_on_by_itself and traces([1]) == traces([2]) == [first]}
    except (Exception, SystemExit):  # The runs will meet the fault again, and store it with their log.
        return WELL_BEHAVED


def random_action(instance: AnyInstance, actions: Actions, generator: np.random.Generator) -> Any:
    mask: Any = call(instance, "action_mask") if actions.choices else None
    return actions.decode(actions.draw(generator, None if mask is None else checked_masks([mask], actions)[0]), 1)[0]


def _trace(instances: list[AnyInstance], seeds: list[int]) -> bytes:
    """Step the instances in turn, and return all that the first one gave. Its actions do not depend on its seed."""
    observation_space, action_space = call(instances[0], "spaces")
    observations, actions = Observations(observation_space), actions_for(action_space, rescale=True)
    generators = [np.random.default_rng(index) for index in range(len(instances))]
    seen, rewards = [observations.rows(_STEPS) for _ in instances], np.zeros((len(instances), _STEPS))
    ended = [True] * len(instances)
    for turn in range(_STEPS):
        for index, instance in enumerate(instances):
            if ended[index]:
                observation, ended[index] = call(instance, "reset", seeds[index] * _STEPS + turn), False
            else:
                outcome = call(instance, "step", random_action(instance, actions, generators[index]))
                observation, rewards[index, turn] = outcome.observation, outcome.reward
                ended[index] = outcome.terminated or outcome.truncated
            observations.write(observation, seen[index], turn)
    return b"".join(part.tobytes() for part in (*seen[0], rewards[0]))
