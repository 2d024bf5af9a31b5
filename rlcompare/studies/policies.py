"""`rlcompare.load_policy`: a saved policy as a function from observation to action."""

import warnings
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from typing import Any

import gymnasium
import numpy as np
import torch

from rlcompare.errors import InputError, RunError
from rlcompare.protocol.acting import acting_agent, saved_spaces
from rlcompare.protocol.actions import checked_masks
from rlcompare.protocol.instances import Instance
from rlcompare.protocol.seeding import CONSTRUCTION, borrowed_globals, derived_seed
from rlcompare.protocol.task import Coding
from rlcompare.protocol.weights import SPACES, read_arrays
from rlcompare.spec.request import Names
from rlcompare.store.layout import DEFAULT_STORE
from rlcompare.store.policies import find_policy
from rlcompare.studies.saved import acting_job
from rlcompare.studies.trust import Trust


class Policy:
    """Call it with one of the environment's own observations, and get one of its own actions."""

    def __init__(self, job: Mapping[str, Any], arrays: Mapping[str, np.ndarray], sample: bool, trust: Trust) -> None:
        self._job, self._sample, self._trust = job, sample, trust
        if not str(arrays.get(SPACES)):  # Spaces that have no description are taken from the environment.
            trust.require_env(job["env"])
        self.observation_space, self.action_space = saved_spaces(job, arrays)
        self._coding = Coding(self.observation_space, self.action_space, job["settings"])
        with borrowed_globals(0, "cpu"):
            self._agent = acting_agent(job, self._coding, arrays)
        self._episode = ExitStack()
        weakref.finalize(self, _leave, self._episode)
        self.reset()

    def __call__(self, observation: Any, mask: Any = None) -> Any:
        """`mask` is for an algorithm that was trained with action masks."""
        coding, rows = self._coding, self._coding.observations.rows(1)
        if (mask is not None) != ("masks" in self._job["needs"]):
            needed = "takes no mask" if mask is not None else "needs a mask: call it as policy(observation, mask)"
            raise InputError(f"This policy {needed}.")
        try:
            coding.observations.write(observation, rows, 0)
            masks = [] if mask is None else [checked_masks([mask], coding.actions)]
        except RunError as error:
            raise InputError(str(error)) from None
        with torch.no_grad():
            return coding.actions.decode(self._act(coding.seen(rows), *masks), 1)[0]

    def reset(self) -> None:
        """Begin an episode: a recurrent policy forgets the last one. Others need no such call."""
        _leave(self._episode)
        with torch.set_grad_enabled(torch.is_grad_enabled()):
            self._act = self._episode.enter_context(self._agent.policy(self._sample))

    def make_env(self, **kwargs: Any) -> gymnasium.Env[Any, Any]:
        """Make the environment as the run did, with its wrappers and Atari preprocessing, and any more `kwargs`."""
        spec = {**self._job["env"], "kwargs": {**self._job["env"]["kwargs"], **kwargs}}
        self._trust.require_env(spec, given=kwargs)
        seed = derived_seed(self._job["seed"], CONSTRUCTION)  # A layout drawn in `__init__` is then the run's.
        return Instance(spec, seed).env


def load_policy(
    run: str | PathLike[str],
    which: str | int | None = None,
    *,
    sample: bool = False,
    store: str | PathLike[str] = DEFAULT_STORE,
    allow: Names | None = None,
) -> Policy:
    """Load a run's "final" policy, its "best", or the one kept at a step. This needs its library, not its environment.

    `run` is a run's folder, a policy's file, or a run id in `store`. With `sample`, actions are drawn, not greedy.
    `allow` names what may be imported or installed though it is another's run that asks for it.
    """
    saved = find_policy(run, which, store)
    trust = Trust(saved.run, allow)
    job = acting_job(saved, trust)
    for caveat in job["caveats"]:
        warnings.warn(caveat, stacklevel=2)
    try:
        return Policy(job, read_arrays(saved.file), sample, trust)
    except RunError as error:
        raise InputError(str(error)) from None


def _leave(episode: ExitStack) -> None:
    """An agent's context may turn torch's gradients off and on, and it stays open here while the caller goes on."""
    with torch.set_grad_enabled(torch.is_grad_enabled()):
        episode.close()
