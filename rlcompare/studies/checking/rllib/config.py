"""An experiment's `config` on its way to shared settings, with an account of what became of each key."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rlcompare.adapter.mapping import APPROXIMATED
from rlcompare.spec import values
from rlcompare.spec.nesting import flattened
from rlcompare.studies.checking.cases import APPLIED, BLOCKED, NOT_APPLIED, NOT_FOLLOWED, KeyUse
from rlcompare.studies.checking.rllib.defaults import BY_ALGORITHM, COMMON

#: These place work on machines, or pace the reports.
_PLACEMENT = (
    *("num_gpus", "num_gpus_per_worker", "num_cpus_per_worker", "num_cpus_for_driver", "custom_resources_per_worker"),
    *("_fake_gpus", "num_multi_gpu_tower_stacks", "num_data_loader_buffers", "num_aggregation_workers"),
    *("max_sample_requests_in_flight_per_worker", "learner_queue_size", "learner_queue_timeout", "placement_strategy"),
    *("remote_worker_envs", "remote_env_batch_wait_ms", "create_env_on_driver", "ignore_worker_failures"),
    *("evaluation_num_workers", "evaluation_parallel_to_training", "worker_side_prioritization", "sample_async"),
    *("framework", "eager_tracing", "simple_optimizer", "tf_session_args", "local_tf_session_args", "noise_size"),
    *("compress_observations", "microbatch_size", "log_level", "log_sys_usage", "collect_metrics_timeout"),
    *("timesteps_per_iteration", "min_iter_time_s"),
)


class BadValueError(Exception):
    """A key holds what RLlib would not take either, or a search such as grid_search."""


@dataclass(frozen=True)
class Wish:
    """A setting's value and the key that asks for it."""

    value: Any
    key: str


class Config:
    """Reads keys, with RLlib's defaults for those left out, and collects the settings that they ask for."""

    def __init__(self, algorithm: str, written: Mapping[str, Any]) -> None:
        self.algorithm = algorithm
        self.written = {key: value for key, value in flattened(written).items() if value != {}}
        self._values = COMMON | BY_ALGORITHM.get(algorithm, {}) | self.written
        self.wishes: dict[str, Wish] = {}
        self.uses: dict[str, KeyUse] = {}

    def get(self, key: str, read: Callable[[Any], Any] = lambda value: value) -> Any:
        """Return a key's value, or None. A key that was read counts as applied unless more is said of it."""
        if key in self.written:
            self.uses.setdefault(key, KeyUse(key, APPLIED, ""))
        if search := next((name for name in self.written if name.startswith(f"{key}.")), None):
            raise BadValueError(f"{search}: {key} must be one value")
        value = self._values.get(key)
        try:
            return None if value is None or value == "None" else read(value)
        except (ValueError, TypeError) as error:
            raise BadValueError(f"{key} {error}") from None

    def count(self, key: str) -> int:
        return self.get(key, lambda value: values.integer(value, 0)) or 0

    def number(self, key: str) -> float:
        return self.get(key, values.number) or 0.0

    def flag(self, key: str) -> bool:
        return bool(self.get(key, values.flag))

    def put(self, setting: str, key: str, value: Any, approximation: str = "") -> None:
        self.wishes[setting] = Wish(value, key)
        if approximation:
            self.say(key, APPROXIMATED, approximation)
        elif key in self.written and self.uses.get(key, KeyUse(key, APPLIED, "")).status == APPLIED:
            self.say(key, APPLIED, f"as {setting}")

    def copy(self, **settings: str) -> None:
        """Give each setting the value of a key."""
        for setting, key in settings.items():
            self.put(setting, key, self.get(key))

    def say(self, key: str, status: str, reason: str) -> None:
        self.uses[key] = KeyUse(key, status, reason)

    def refusal(self, key: str, reason: str) -> KeyUse:
        """What is written must be honoured. A default that cannot be is only reported."""
        return KeyUse(key, BLOCKED if key in self.written else NOT_FOLLOWED, reason)

    def refuse(self, key: str, reason: str) -> None:
        self.uses[key] = self.refusal(key, reason)

    def require(self, key: str, only: Any, reason: str) -> None:
        if self.get(key, values.flag if isinstance(only, bool) else lambda value: value) not in (None, only):
            self.refuse(key, reason)

    def idle(self, reason: str, *keys: str) -> None:
        """Account for keys that would do nothing in RLlib either."""
        for key in keys:
            if key in self.written and key not in self.uses:
                self.say(key, NOT_APPLIED, reason)

    def unread(self) -> dict[str, Any]:
        """Account for the keys that only place work, and return what is still left."""
        placing = [key for key in self.written if key.partition(".")[0] in _PLACEMENT]
        self.idle("only places or paces work", *placing)
        return {key: value for key, value in self.written.items() if key not in self.uses and value is not None}
