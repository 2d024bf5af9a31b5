"""Random steps that show how an environment behaves, and how it treats its seeds and its other instances."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np

from rlcompare.process import described
from rlcompare.protocol.actions import Actions, actions_for, checked_masks
from rlcompare.protocol.observations import Observations
from rlcompare.protocol.stepping import AnyInstance, Isolated, call, close, opened
from rlcompare.protocol.watchdog import WATCHDOG

_STEPS = 40
#: The user's own environment is traced for longer, as far as the time allows. Its first episode gets more time.
_LONG_STEPS, _LONG_SECONDS, _EPISODE_SECONDS = 1000, 0.1, 3.0
#: The steps that one sum of a stored trace covers.
_STRETCH = 10
#: Observation values that are traced one by one, beside a sum of them all.
_SINGLE_VALUES = 32
#: Chance alone makes a trace differ in company this often, and never alone, in at most 1 of 4,000 trials.
_REPEATS = 6
#: A later trial hangs if a call takes this many times as long as the whole first one, and at least these seconds.
_PATIENCE, _LEAST_PATIENCE = 10, 10.0


@dataclass(frozen=True)
class Behaviour:
    #: Whether one seed gives one episode, whatever other instances do meanwhile.
    repeats: bool = True
    ignores_seeds: bool = False
    #: What goes wrong when a second instance is open.
    clash: str | None = None
    #: As in `Dependencies`.
    trace: tuple[float, ...] = ()


def trials(kind: type[AnyInstance], spec: Mapping[str, Any], is_users: bool) -> Iterator[Behaviour]:
    """Yield what is known of one kind of instance so far. The last to be yielded holds, even if the process dies."""
    with suppress(Exception, SystemExit):  # The runs will meet the fault again, and store it with their log.
        yield from _trials(kind, spec, is_users)


def random_action(instance: AnyInstance, actions: Actions, generator: np.random.Generator) -> Any:
    mask: Any = call(instance, "action_mask") if actions.choices else None
    return actions.decode(actions.draw(generator, None if mask is None else checked_masks([mask], actions)[0]), 1)[0]


def _trials(kind: type[AnyInstance], spec: Mapping[str, Any], is_users: bool) -> Iterator[Behaviour]:
    def alone(seed: int, steps: int = _STEPS, actions: int = 0) -> np.ndarray:
        with _instances(kind, spec, 1) as (instance,):
            return _played(steps, _Player(instance, seed, actions))

    started = monotonic()
    with _instances(kind, spec, 1) as (instance,):
        first, *again = (_played(_STEPS, _Player(instance, 0)) for _ in range(4))
    WATCHDOG.shorten(max(_LEAST_PATIENCE, (monotonic() - started) * _PATIENCE))
    goes_on_by_itself = not all(_same(first, trace) for trace in again)
    ignores_seeds = goes_on_by_itself and _same(first, alone(1)) and _same(first, alone(2))
    yield (known := Behaviour(ignores_seeds=ignores_seeds))
    solo = _long_trace(kind, spec) if is_users else first
    yield (known := replace(known, trace=_summary(solo)))
    try:
        yield replace(known, clash="A second instance crashes or hangs while one is open")
        with _instances(kind, spec, 2) as instances:
            players = [_Player(instance, seed, seed) for seed, instance in enumerate(instances)]
            _played(1, *players)
            yield known
            together = _played(len(solo) - 1, *players)
    except (Exception, SystemExit) as error:
        yield known
        alone(1, len(solo), actions=1)  # If this fails too, the company was not the cause.
        yield replace(known, clash=f"A second instance fails while one is open ({described(error).rstrip('.')})")
        return
    if _same(solo, together):
        return
    yield Behaviour(repeats=False)
    if kind is not Isolated:
        return
    # Chance, or each other? What is always the same alone and never so in company is no matter of chance.
    telling = ~_alike(solo, together)
    for _ in range(_REPEATS - 1):
        if not (telling := telling & _alike(solo, alone(0, len(solo)))).any():
            return
        with _instances(kind, spec, 2) as instances:
            players = [_Player(instance, seed, seed) for seed, instance in enumerate(instances)]
            telling &= ~_alike(solo, _played(len(solo), *players))
    if telling.any():
        yield Behaviour(clash="Its instances disturb each other, even in processes of their own")


@contextmanager
def _instances(kind: type[AnyInstance], spec: Mapping[str, Any], count: int) -> Iterator[list[AnyInstance]]:
    def release(instance: AnyInstance) -> None:
        with suppress(Exception):
            close([instance])

    with ExitStack() as stack:
        instances = []
        for _ in range(count):
            instances.append(opened(kind, spec, 0))
            stack.callback(release, instances[-1])
            call(instances[-1], "spaces")  # One in a process of its own is made by now.
        yield instances


class _Player:
    """Resets and steps one instance, and keeps a row for each turn. Its actions do not depend on `seed`."""

    def __init__(self, instance: AnyInstance, seed: int, actions: int = 0) -> None:
        observation_space, action_space = call(instance, "spaces")
        self._observations, self._actions = Observations(observation_space), actions_for(action_space, rescale=True)
        self._instance, self._seed, self._generator = instance, seed, np.random.default_rng(actions)
        self._latest, self._has_ended = self._observations.rows(1), True
        self._weights = [np.cos(np.arange(part.shape[1])) + 2 for part in self._latest]
        self.episodes = 0
        #: The sizes of the reward and of the observation, whether the episode ended, and the first values.
        self.rows: list[np.ndarray] = []

    def turn(self) -> None:
        if self._has_ended:
            observation = call(self._instance, "reset", self._seed * _STEPS + len(self.rows))
            reward, self._has_ended = 0.0, False
        else:
            outcome = call(self._instance, "step", random_action(self._instance, self._actions, self._generator))
            observation, reward = outcome.observation, outcome.reward
            self._has_ended = outcome.terminated or outcome.truncated
            self.episodes += self._has_ended
        self._observations.write(observation, self._latest, 0)
        (values,), (pixels,) = self._latest
        size = (self._weights[0] * _size(values)).sum() + (self._weights[1] * pixels).sum()
        self.rows.append(np.concatenate([[_size(reward), size, self._has_ended], values[:_SINGLE_VALUES]]))


def _size(values: Any) -> Any:
    """Never negative, so that a sum's rounding is small beside it, and yet another for another sign."""
    return np.abs(values) + values / np.pi


def _played(turns: int, *players: _Player) -> np.ndarray:
    """Let the players take turns, and return the first one's rows."""
    for _ in range(turns):
        for player in players:
            player.turn()
    return np.array(players[0].rows)


def _long_trace(kind: type[AnyInstance], spec: Mapping[str, Any]) -> np.ndarray:
    with _instances(kind, spec, 1) as (instance,):
        player, started = _Player(instance, 0), monotonic()
        _played(_STEPS, player)
        with suppress(Exception, SystemExit):
            while len(player.rows) < _LONG_STEPS:
                # A stretch is stored only if it is whole.
                is_midway = not player.episodes or len(player.rows) % _STRETCH
                if monotonic() - started > (_EPISODE_SECONDS if is_midway else _LONG_SECONDS):
                    break
                player.turn()
    return np.array(player.rows)


def _summary(rows: np.ndarray) -> tuple[float, ...]:
    stretches = rows[: len(rows) // _STRETCH * _STRETCH].reshape(-1, _STRETCH, rows.shape[1])
    weighted = stretches * (1 + np.arange(_STRETCH)[:, None] / _STRETCH)
    sums = np.stack([weighted[..., 0] + weighted[..., 2], weighted[..., 1]], axis=1).sum(axis=2)
    return tuple(np.nan_to_num(sums).ravel().tolist())


def _alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Tell for each column whether it is the same in both."""
    return ((first == second) | (np.isnan(first) & np.isnan(second))).all(axis=0)


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(_alike(first, second).all())
