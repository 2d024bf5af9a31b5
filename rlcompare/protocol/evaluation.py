"""Scoring a policy on episodes of its own, leaving no trace on training."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompare.adapter.agent import Agent
from rlcompare.protocol.instances import Outcome
from rlcompare.protocol.seeding import EVALUATION, EVALUATION_EPSILON, EVALUATION_POLICY, borrowed_globals, derived_seed
from rlcompare.protocol.stepping import AnyInstance, call, close, together
from rlcompare.protocol.task import Task, require_finite

#: Where an episode is cut if the environment has no limit.
EPISODE_CAP = 10_000
#: How many environments are open at once.
WIDEST_BATCH = 128


@dataclass
class Episode:
    episode: int
    episode_return: float = 0.0
    episode_length: int = 0
    terminated: bool = False
    success: bool | None = None
    #: Whether the environment had no limit, and the episode reached ours.
    capped: bool = False


#: Sees an episode, its instance, an action and what came of it. At the reset, the action is None.
Witness = Callable[[Episode, AnyInstance, Any, Outcome], None]


def evaluate(
    agent: Agent, task: Task, job: Mapping[str, Any], step: int, witness: Witness | None = None
) -> list[Episode]:
    """Play the run's evaluation episodes, on raw rewards and with the normaliser frozen.

    Each gets a new instance, since many environments carry something over from one episode to the next. Under a number
    of steps, they are played one after another, and the one that is cut off counts only if it is the first.
    """
    rules, game = job["evaluation"], _Game(agent, task, job, step, witness)
    with borrowed_globals(derived_seed(job["seed"], EVALUATION_POLICY), job["device"]):
        if not (left := rules.get("steps")):
            episodes = [Episode(index) for index in range(rules["episodes"])]
            width = 1 if task.is_shared or witness else WIDEST_BATCH
            for start in range(0, len(episodes), width):
                game.play(episodes[start : start + width])
            return episodes
        episodes = []
        while left:
            episode = Episode(len(episodes))
            if game.play([episode], left) or not episodes:
                episodes.append(episode)
            left -= episode.episode_length
        return episodes


@dataclass(frozen=True)
class _Game:
    agent: Agent
    task: Task
    job: Mapping[str, Any]
    step: int
    witness: Witness | None

    def play(self, episodes: list[Episode], most_steps: int | None = None) -> bool:
        """Play a batch, and tell whether it ended within `most_steps`."""
        task, rules, seed = self.task, self.job["evaluation"], self.job["seed"]
        numbers, where = [episode.episode for episode in episodes], f"evaluation episode {{}} at step {self.step}"
        instances = task.evaluation_instances(numbers)
        limit = rules.get("max_episode_steps")  # A shared instance has training's, so it is applied here too.
        cap = None if limit or most_steps or call(instances[0], "has_limit") else EPISODE_CAP
        raw, rewards = task.observations.rows(len(episodes)), np.zeros(len(episodes))
        firsts = together(instances, "reset", [derived_seed(seed, EVALUATION, number) for number in numbers])
        for index, observation in enumerate(firsts):
            task.observations.write(observation, raw, index)
            if self.witness:
                self.witness(episodes[index], instances[index], None, Outcome(observation, 0.0, False, False))
        epsilon = rules.get("epsilon")
        coins = [np.random.default_rng(derived_seed(seed, EVALUATION_EPSILON, n)) for n in numbers if epsilon]
        masks = task.masks(instances) if task.uses_masks else None
        live, length = list(range(len(episodes))), 0
        with self.agent.policy(rules["sample_actions"]) as act:
            while True:
                require_finite(raw.values, "observation", numbers, where)
                require_finite(rewards, "reward", numbers, where)
                if not live or length == most_steps:
                    break
                if masks is not None:
                    masks[live] = task.masks([instances[index] for index in live])
                # Ended episodes keep their rows, so that a row means one episode to a recurrent policy.
                chosen = act(task.seen(raw)) if masks is None else act(task.seen(raw), masks.copy())
                actions, length = task.actions.decode(chosen, len(episodes)), length + 1
                for index, coin in enumerate(coins):
                    if coin.random() < epsilon:
                        mask: Any = None if masks is None else masks[index]
                        (actions[index],) = task.actions.decode(task.actions.draw(coin, mask), 1)
                given = deepcopy(actions) if self.witness else actions  # The environment may change its action.
                outcomes = together([instances[i] for i in live], "step", [given[i] for i in live])
                for index, outcome in zip(live.copy(), outcomes, strict=True):
                    episode, is_over = episodes[index], outcome.terminated or outcome.truncated or length == limit
                    task.observations.write(outcome.observation, raw, index)
                    rewards[index] = outcome.reward
                    episode.episode_return += outcome.reward
                    episode.episode_length, episode.capped = length, length == cap and not is_over
                    episode.terminated, episode.success = outcome.terminated, outcome.success
                    if self.witness:
                        self.witness(episode, instances[index], actions[index], outcome)
                    if is_over or episode.capped:
                        live.remove(index)
        if not task.is_shared:
            close(instances)
        return not live
