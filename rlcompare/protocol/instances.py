"""One instance of the user's environment, kept from disturbing the agent and the other instances."""

import re
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from rlcompare.errors import RunError
from rlcompare.process import seed_globals
from rlcompare.protocol import atari, module_state
from rlcompare.protocol.copying import copied, restored
from rlcompare.protocol.history import History
from rlcompare.protocol.making import carries_nothing_over, is_gymnasiums_own, make_env, users_packages
from rlcompare.protocol.seeding import OwnGlobals, generators_within, reseed
from rlcompare.protocol.watchdog import WATCHDOG

#: Where there is a copy, a longer episode than this is not replayed.
_LONGEST_REPLAY_FOR_A_COPY = 40_000

_OLD_RESET = (
    "That is the old Gym's API. Gymnasium's is `def reset(self, *, seed=None, options=None)`, which calls "
    "`super().reset(seed=seed)` and returns (observation, info)."
)


class Outcome(NamedTuple):
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    #: What `info` says under "is_success" or "success", if anything.
    success: bool | None = None
    life_lost: bool = False


class Saved(NamedTuple):
    """The ways back to an instance's state."""

    history: History | None
    copy: bytes | None
    module_values: dict[module_state.Place, bytes]
    observation: Any
    #: The sum of the rewards since the last seeded reset.
    earned: float
    info: dict[str, Any]


class Instance:
    """An instance in this process. To the user's code, the global generators are its own, seeded for each episode.

    All instances of a run are made under one `seed`, so that a layout drawn in `__init__` is the same in each.
    """

    def __init__(self, spec: Mapping[str, Any], seed: int) -> None:
        own, imported = OwnGlobals(seed), len(sys.modules)
        with own:
            module_state.note_import(users_packages(spec))
            self.env = make_env(spec)
            self._trusted = is_gymnasiums_own(self.env, spec)
            if len(sys.modules) > imported and not self._trusted:
                # Its modules may have drawn or seeded as they were imported, which no later instance would see.
                self.env.close()
                seed_globals(seed)
                self.env = make_env(spec)
        self._generators = [] if self._trusted else generators_within(self.env)
        self._globals: AbstractContextManager[None] = nullcontext() if self._trusted else own
        self._is_atari = atari.is_atari(self.env)
        self._carries_nothing = carries_nothing_over(self.env, spec)
        self._history = History(is_whole=not self._carries_nothing)
        self._observation: Any = None
        self._earned = 0.0
        self._info: Mapping[str, Any] = {}
        self._is_lost = False
        self._batches_goals: bool | None = None

    def spaces(self) -> tuple[Any, Any]:
        return self.env.observation_space, self.env.action_space

    def has_limit(self) -> bool:
        return self._is_atari or bool(self.env.spec and self.env.spec.max_episode_steps)

    def reset(self, seed: int) -> Any:
        goes_on = self._is_atari and not self._is_lost and 0 < self._history.since_seeded < atari.STEPS_PER_SEED
        return self._reset(None if goes_on else seed)

    def step(self, action: Any) -> Outcome:
        if self._is_lost:
            return Outcome(self._observation, 0.0, False, True)
        self._history.add(("step", action.copy() if isinstance(action, np.ndarray) else action))
        with self._globals:
            self._observation, reward, terminated, truncated, info = self.env.step(action)
        if type(reward) is not float:
            try:
                reward = float(reward.item() if hasattr(reward, "item") else np.asarray(reward).item())
            except (TypeError, ValueError, RuntimeError):  # Torch raises the last for a tensor of several values.
                raise RunError(f"A reward must be one number, and step gave {reward!r:.200}.") from None
        self._earned += reward
        if not info or not isinstance(info, Mapping):
            self._info = {}
            return Outcome(self._observation, reward, bool(terminated), bool(truncated))
        life_lost = self._is_atari and info.get("lives", 0) < self._info.get("lives", 0)
        self._info, success = info, info.get("is_success", info.get("success"))
        truncated = bool(truncated or info.get("needs_reset"))
        success = bool(success) if isinstance(success, int | float | np.number | np.bool_) else None
        return Outcome(self._observation, reward, bool(terminated), truncated, success, life_lost)

    def action_mask(self) -> Any:
        """Ask `action_masks()`, as SB3 does, or else take "action_mask" from the latest info, if it is there."""
        if not self.env.has_wrapper_attr("action_masks"):
            return self._info.get("action_mask")
        with self._globals:
            return self.env.get_wrapper_attr("action_masks")()

    def goal_rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        """Call `compute_reward` on the whole batch if that gives what it gives row by row, as is seen at first."""
        compute, infos = self.env.get_wrapper_attr("compute_reward"), np.array([{} for _ in achieved])
        with self._globals:
            if self._batches_goals:
                return np.asarray(compute(achieved, desired, infos), float).reshape(len(infos))
            rewards = np.array(list(map(compute, achieved, desired, infos)), float).reshape(len(infos))
            if self._batches_goals is None and len(set(rewards.tolist())) > 1:
                self._batches_goals = False
                with suppress(Exception):
                    whole = np.asarray(compute(achieved, desired, infos), float).reshape(len(infos))
                    self._batches_goals = np.array_equal(rewards, whole)
        return rewards

    def render(self) -> Any:
        with self._globals:
            return self.env.render()

    def frame_rate(self) -> float:
        return self.env.metadata.get("render_fps") or 30

    def spec(self) -> str | None:
        """Return Gymnasium's description as JSON, unless an entry point or a wrapper cannot be written down."""
        with suppress(ValueError, TypeError):
            if self.env.spec and all(wrapper.kwargs is not None for wrapper in self.env.spec.additional_wrappers):
                return self.env.spec.to_json()
        return None

    def keep_only_the_episode(self) -> None:
        self._history.is_whole = False

    def save(self, with_copy: bool) -> Saved:
        info = {key: self._info[key] for key in ("lives", "action_mask") if key in self._info}
        if copy := copied((self.env, self._generators, self._globals)) if with_copy else None:
            self.keep_only_the_episode()
        history = None if self._is_lost else self._history
        return Saved(history, copy, module_state.changes(), self._observation, self._earned, info)

    def restore(self, saved: Saved) -> bool:
        """Bring a new instance to a saved state, and tell whether it got there. If not, its next step ends the episode.

        A copy holds what earlier episodes left behind, such as the level of a curriculum, and replaying the episode
        beside it moves a simulator that lives outside Python. Without a copy, all those episodes are replayed too.
        """
        history, parts = saved.history, saved.copy and restored(saved.copy)
        is_back = bool(parts)
        if parts:
            if history and history.since_seeded <= _LONGEST_REPLAY_FOR_A_COPY:
                self._replay(saved, history.seeded_at)
            self._replayed = self.env  # It may own the simulator that the copy refers to.
            self.env, self._generators, self._globals = parts
        elif history and history.is_whole:
            is_back = self._replay(saved, self._history.count)  # It has had the first calls, as the saved one had.
        elif history and self._carries_nothing:
            is_back = self._replay(saved, history.seeded_at)
        if is_back:
            module_state.restore(saved.module_values)
        self._history, self._observation, self._info = history or self._history, saved.observation, saved.info
        self._earned, self._is_lost = saved.earned, not is_back
        return is_back

    def close(self) -> None:
        with self._globals:
            self.env.close()

    def _replay(self, saved: Saved, first: int) -> bool:
        """Make the saved calls from number `first` on, and tell whether they led to the saved observation."""
        if not saved.history or (calls := saved.history.calls_from(first)) is None:
            return False
        with suppress(Exception):  # Off its old path, an environment may well refuse an action.
            for method, argument in calls:
                with WATCHDOG:
                    # The action is copied, since the environment may change it.
                    getattr(self, method)(argument.copy() if isinstance(argument, np.ndarray) else argument)
            self._require_earned(saved.earned)
            return data_equivalence(self._observation, saved.observation, exact=True)
        return False

    def _require_earned(self, earned: float) -> None:
        if earned != self._earned:
            raise ValueError(f"The episode paid {self._earned}, not {earned}.")

    def _reset(self, seed: int | None) -> Any:
        with self._globals:
            if not self._trusted and seed is not None:
                self._seed_what_reset_may_forget(seed)
            try:
                result = self.env.reset(seed=seed)
            except TypeError as error:
                if re.search(r"reset\(\) got an unexpected keyword argument '(seed|options)'", str(error)):
                    raise RunError(f"{error}. {_OLD_RESET}") from error
                raise
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping | None)):
            raise RunError(f"reset must return (observation, info), as Gymnasium asks, and gave {result!r:.200}.")
        if seed is not None:
            if self._history.is_whole:  # So that a replay stops at the first episode that differs.
                self._history.add(("_require_earned", self._earned))
            self._history.before_seeded_reset()
            self._earned = 0.0
        self._history.add(("_reset", seed))
        module_state.note_reset()
        self._observation, self._info, self._is_lost = result[0], result[1] or {}, False
        return self._observation

    def _seed_what_reset_may_forget(self, seed: int) -> None:
        seed_globals(seed)
        base = self.env.unwrapped
        for offset, generator in enumerate(
            [base.np_random, base.observation_space, base.action_space, *self._generators]
        ):
            reseed(generator, seed + offset * 2**31)
