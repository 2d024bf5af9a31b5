"""What is done to observations and rewards before an agent learns from them. Recorded returns stay raw."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_TINY_VARIANCE = 1e-8


class Moments:
    """A running mean and variance, with no prior that a large offset could turn into a bias."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count, self.mean, self.variance = 0, np.zeros(shape), np.zeros(shape)

    def update(self, batch: np.ndarray) -> None:
        self.count += len(batch)
        share = len(batch) / self.count
        before = batch - self.mean
        self.mean = self.mean + share * before.mean(axis=0)
        self.variance = (1 - share) * self.variance + share * (before * (batch - self.mean)).mean(axis=0)

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(np.maximum(self.variance, 0) + _TINY_VARIANCE)


class ObservationFilter:
    """Standardises observations, if asked to, while they still have all their digits."""

    def __init__(self, size: int, settings: Mapping[str, Any]) -> None:
        self._moments = Moments((size,)) if settings.get("normalize_observations") else None
        self._clip = settings.get("observation_clip") or np.inf

    def update(self, raw: np.ndarray) -> None:
        if self._moments:
            self._moments.update(raw)

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        if self._moments:
            raw = ((raw - self._moments.mean) / self._moments.deviation).clip(-self._clip, self._clip)
        return raw.astype(np.float32)

    def save(self) -> dict[str, np.ndarray]:
        return {name: np.array(value) for name, value in vars(self._moments).items()} if self._moments else {}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        if self._moments:
            self._moments.mean, self._moments.variance = arrays["mean"], arrays["variance"]
            self._moments.count = int(arrays["count"])


class RewardFilter:
    """Scales, normalises and clips rewards, in that order, each only if the settings ask for it."""

    def __init__(self, count: int, settings: Mapping[str, Any]) -> None:
        self._scale, self._clip, self._gamma = (
            settings["reward_scale"],
            settings["reward_clip"],
            settings.get("gamma", 1),
        )
        self._returns = np.zeros(count)
        self._moments = Moments(()) if settings["normalize_rewards"] else None
        if self._moments:  # Counting the returns before the first step keeps equal first rewards from dividing by zero.
            self._moments.update(self._returns)

    def __call__(self, raw: np.ndarray, ended: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Take in one step of the environments in `rows`."""
        if self._moments:
            returns = self._returns[rows]
            returns[:] = returns * self._gamma + raw * self._scale
            self._moments.update(returns)
            returns[ended] = 0
        return self.frozen(raw)

    def frozen(self, raw: np.ndarray) -> np.ndarray:
        rewards = raw * self._scale
        if self._moments:
            rewards /= self._moments.deviation
        return rewards.clip(-self._clip, self._clip) if self._clip else rewards
