"""Scoring a policy on episodes of its own, leaving no trace on training."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompare.adapter.agent import Act, Agent
from rlcompare.protocol.seeding import EVALUATION, EVALUATION_POLICY, borrowed_globals, derived_seed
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
    capped: bool = False


def evaluate(agent: Agent, task: Task, job: Mapping[str, Any], step: int) -> list[Episode]:
    """Play the run's evaluation episodes, on raw rewards and with the normaliser frozen.

    Each gets a new instance, since many environments carry something over from one episode to the next.
    """
    episodes = [Episode(index) for index in range(job["evaluation"]["episodes"])]
    with borrowed_globals(derived_seed(job["seed"], EVALUATION_POLICY), job["device"]):
        for start in range(0, len(episodes), WIDEST_BATCH):
            with agent.policy(job["evaluation"]["sample_actions"]) as act:
                _play(act, task, episodes[start : start + WIDEST_BATCH], job["seed"], step)
    return episodes


def _play(act: Act, task: Task, episodes: list[Episode], seed: int, step: int) -> None:
    numbers, where = [episode.episode for episode in episodes], f"evaluation episode {{}} at step {step}"
    instances = task.instances(numbers)
    cap = None if instances[0].episode_limit() else EPISODE_CAP
    raw, rewards = np.empty((len(episodes), task.observations.size)), np.zeros(len(episodes))
    for instance, episode, row in zip(instances, episodes, raw, strict=True):
        task.observations.write(instance.reset(derived_seed(seed, EVALUATION, episode.episode)), row)
    live = list(range(len(episodes)))
    while True:
        require_finite(raw, "observation", numbers, where)
        require_finite(rewards, "reward", numbers, where)
        if not live:
            break
        # Ended episodes keep their rows, so that a row means one episode to a recurrent policy.
        actions = task.actions.decode(act(task.filter(raw)), len(episodes))
        for index in live.copy():
            episode = episodes[index]
            observation, reward, episode.terminated, truncated = instances[index].step(actions[index])
            task.observations.write(observation, raw[index])
            rewards[index] = reward
            episode.episode_return += reward
            episode.episode_length += 1
            episode.capped = episode.episode_length == cap and not (episode.terminated or truncated)
            if episode.terminated or truncated or episode.capped:
                live.remove(index)
    for instance in instances:
        instance.close()
