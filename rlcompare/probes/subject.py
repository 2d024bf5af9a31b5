"""The algorithm under test, and the settings under which the kit trains it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Library, Setting
from rlcompare.adapter.mapping import APPROXIMATED
from rlcompare.plan.layers import Sourced
from rlcompare.plan.resolution import Conditions, Written
from rlcompare.plan.translation import Translation, translate
from rlcompare.probes.tiny import played
from rlcompare.protocol.making import make_env
from rlcompare.protocol.observer import Observer
from rlcompare.protocol.training import Training
from rlcompare.remote.placing import home_of
from rlcompare.spec.settings import KINDS, settings_of
from rlcompare.spec.study import Layer

_ON_POLICY = {"n_envs": 2, "rollout_steps": 32, "epochs": 2}
_REPLAY = {"learning_starts": 32, "train_freq": 16, "gradient_steps": 2, "target_update_interval": 32, "tau": 0.1}
_SMALL = {
    "conv_layers": [[4, 3, 1]],
    "image_features": 16,
    **dict.fromkeys(("lstm_size", "quantiles", "target_quantiles", "acting_quantiles", "cosines"), 8),
}
#: A few updates of every kind.
BRIEF = {"steps": 128, "hidden_sizes": [8, 8], "learning_rate": 0.01, "batch_size": 16, **_ON_POLICY, **_REPLAY}
BRIEF |= {**_SMALL, "buffer_size": 512, "batch_episodes": 2, "sequence_length": 3}

_LEARNING = {"n_envs": 16, "gamma": 0.9, "hidden_sizes": [32, 32], "learning_rate": 3e-3, "batch_size": 128, **_SMALL}
_REPLAY_LEARNING = {"steps": 6400, "learning_starts": 3200, "train_freq": 16, "gradient_steps": 2, "tau": 0.2}
_NOISY = _REPLAY_LEARNING | {
    "exploration": "gaussian",
    "noise_std": 0.5,
    "learning_rate": 2e-3,
    "batch_size": 256,
    "gradient_steps": 3,
}
#: Enough to solve the puzzles, by shared algorithm.
LEARNING: dict[str, dict[str, Any]] = {
    "ppo": {"steps": 6144, "rollout_steps": 256, "epochs": 4},
    "a2c": {"steps": 8192, "rollout_steps": 64, "learning_rate": 1e-3},
    "trpo": {"steps": 6144, "rollout_steps": 512, "batch_size": None, "learning_rate": 0.01, "max_kl": 0.03},
    "dqn": _REPLAY_LEARNING | {"tau": 1.0, "target_update_interval": 256},
    "sac": _REPLAY_LEARNING | {"temperature": 0.3},
    "td3": _NOISY,
    "ddpg": _NOISY,
}


@dataclass(frozen=True)
class Subject:
    library: Library
    algorithm: Algorithm
    #: The kind of action space.
    actions: str
    seed: int
    device: str = "cpu"

    @property
    def declared(self) -> dict[str, Setting]:
        return settings_of(self.algorithm)

    @property
    def family(self) -> str:
        family = self.algorithm.like or self.algorithm.name
        return KINDS.get(family, family)

    def brief(self, observations: Any = "Vector", **changes: Any) -> dict[str, Any]:
        """Return the job of a moment's training, in which every action counts."""
        observations = "Goal" if changes.get("hindsight", "none") != "none" else observations
        kwargs = {"observations": observations, "masked": "masks" in self.algorithm.needs}
        return self._job("Drift", kwargs, BRIEF, {**self.algorithm.probe_brief, **changes})

    def learning(self, puzzle: str) -> dict[str, Any]:
        wishes = {"steps": 8192, **_LEARNING, **LEARNING.get(self.family, {})}
        job = self._job("Puzzle", {"puzzle": puzzle}, wishes, self.algorithm.probe_settings)
        job["env"]["kwargs"]["for_memory"] = bool(job["settings"].get("lstm_size"))
        return job

    def _job(self, env: str, kwargs: Any, wishes: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """The kit's `wishes` give way to defaults where the library cannot follow them. The `changes` do not."""
        changes = dict(changes)
        steps = changes.pop("steps", wishes["steps"])
        given = {name: value for name, value in wishes.items() if name in self.declared}
        if "dataset" in self.algorithm.needs:
            given["n_envs"] = 1
        images = kwargs.get("observations") == "Image"
        conditions = {
            ("actions", self.actions),
            ("observations", "Vector"),
            ("observations", "Image" if images else ""),
        }
        refused = {row.setting for row in self._translated(given, steps, conditions)[1].unsupported}
        given = {name: value for name, value in given.items() if name not in refused}
        settings, translation = self._translated(given | changes, steps, conditions)
        kwargs = {**kwargs, "actions": self.actions}
        return {
            "builder": self.algorithm.builder,
            "home": home_of(self.library),
            "native": translation.native,
            "approximated": [row.setting for row in translation.rows if row.status == APPROXIMATED],
            "unsupported": [row.setting for row in translation.unsupported],
            "env": {
                "id": f"rlcompare.probes.tiny:rlcompare/{env}-v0",
                "kwargs": kwargs,
                "wrappers": [],
                "max_episode_steps": None,
            },
            "needs": self.algorithm.needs,
            "inputs": {},
            "isolate": False,
            "ignores_seeds": False,
            "seed": self.seed,
            "steps": steps,
            "evaluation": {"every": steps, "episodes": 1, "sample_actions": False},
            "settings": settings,
            "device": self.device,
        }

    def _translated(
        self, given: dict[str, Any], steps: int, conditions: Conditions
    ) -> tuple[dict[str, Any], Translation]:
        stack = [Sourced(Layer.model_construct(settings=given), "The probe", is_preset=True)]
        settings = Written.collect(self.library.name, self.algorithm, stack).resolve(steps, conditions)
        return settings, translate(self.library, self.algorithm, settings, steps)


def built(job: Mapping[str, Any], observer: Observer | None = None) -> Training:
    if job["unsupported"]:
        raise ValueError(f"the mapping refuses the default of {', '.join(job['unsupported'])}")
    if "dataset" not in job["needs"]:
        return Training(job, observer)
    steps = 3200 if "puzzle" in job["env"]["kwargs"] else 200
    return Training(job, observer, played(make_env(job["env"]).unwrapped, steps, seed=0))


def trained(job: Mapping[str, Any]) -> Training:
    training = built(job)
    training.run()
    return training


def weights(job: Mapping[str, Any]) -> bytes:
    """Train, and return the weights in a form that compares bit for bit."""
    return weights_of(trained(job))


def weights_of(training: Training) -> bytes:
    return b"".join(array.tobytes() for array in training.agent.save().values())
