"""PFRL's DQN family, assembled from native values."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pfrl import agents, explorers, replay_buffers
from torch import nn

from rlcompare import Act, Setup, value_at
from rlcompare_pfrl.loop import PfrlAgent
from rlcompare_pfrl.parts import Boltzmann, Parts, random_action, warm_up
from rlcompare_pfrl.q_networks import QNetworks, without_noise
from rlcompare_pfrl.replay import PrioritizedBuffer, SequenceBuffer


def dqn(setup: Setup) -> PfrlAgent:
    kind = agents.DoubleDQN if setup.native.pop("double") else agents.DQN
    return _q_learner(kind, setup, QNetworks(setup).q_values())


def categorical(setup: Setup) -> PfrlAgent:
    kind = agents.CategoricalDoubleDQN if setup.native.pop("double") else agents.CategoricalDQN
    return _q_learner(kind, setup, QNetworks(setup).categorical())


def iqn(setup: Setup) -> PfrlAgent:
    return _q_learner(agents.IQN, setup, QNetworks(setup).implicit_quantiles())


def drqn(setup: Setup) -> PfrlAgent:
    start = setup.native["warm_up"]["steps"]
    wrapped = dqn(setup)
    updater = wrapped.agent.replay_updater
    # PFRL goes by the size of this buffer, which leaves out episodes under way and drops whole ones when it is full.
    wrapped.schedules.append(lambda step: setattr(updater, "replay_start_size", 0 if step > start else math.inf))
    return wrapped


class _QAgent(PfrlAgent):
    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        """There is nothing to sample: noisy weights and IQN's random quantiles are exploration."""
        with without_noise(self.agent.model), super().policy(False) as act:
            yield act


def _q_learner(kind: Any, setup: Setup, model: nn.Module) -> PfrlAgent:
    parts, explorer_at, native = Parts(setup), _explorers(setup), setup.native
    options, priorities = native.pop("replay_buffer"), native.pop("priorities", {})
    beta = priorities.pop("beta", None)
    if beta is not None:
        buffer = PrioritizedBuffer(betasteps=None, **options, **priorities)
    else:
        buffer = (SequenceBuffer if native.get("recurrent") else replay_buffers.ReplayBuffer)(**options)
    agent = kind(model, parts.optimizer(model), buffer, explorer=explorer_at(0), **parts.rest())

    wrapped = _QAgent(agent, setup, parts.optimizers, agent.optimizer, {"q": model})
    wrapped.targets = {"q": agent.target_model}
    wrapped.schedules.append(lambda step: setattr(agent, "explorer", explorer_at(step)))
    if beta is not None:  # PFRL's own schedule counts updates, and always ends at 1.
        wrapped.schedules.append(lambda step: setattr(buffer, "beta", value_at(beta, step)))
    return wrapped


def _explorers(setup: Setup) -> Callable[[int], Any]:
    """Return a function that gives the explorer for the action after a number of steps."""
    is_warming_up, options = warm_up(**setup.native.pop("warm_up")), setup.native.pop("explorer")
    always_random = partial(explorers.ConstantEpsilonGreedy, 1.0, random_action(setup.envs))
    level, kind = ("T", Boltzmann) if options.pop("kind") == "boltzmann" else ("epsilon", always_random)
    schedule, uniform = options.pop(level), always_random()
    explorer = kind(**options)

    def explorer_at(step: int) -> Any:
        setattr(explorer, level, value_at(schedule, step))
        return uniform if is_warming_up(step) else explorer

    return explorer_at
