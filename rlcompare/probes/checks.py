"""The checks. Each trial returns the likely cause for every check of its own that failed."""

import io
from collections.abc import Callable, Mapping
from typing import Any
from unittest.mock import patch

import numpy as np

from rlcompare.errors import RunError
from rlcompare.probes.effects import idle_settings
from rlcompare.probes.subject import Subject, built, trained, weights, weights_of
from rlcompare.probes.tiny import PUZZLES
from rlcompare.protocol import snapshots
from rlcompare.protocol.evaluation import evaluate
from rlcompare.protocol.observer import Observer
from rlcompare.protocol.training import NO_UPDATE, Training
from rlcompare.registry import algorithms_of, discover
from rlcompare.spec.settings import SQUASHING

Failures = dict[str, str]

_LEARNING_CAUSES = {
    "observations": "It did not learn to act by what it sees. Are observations, actions and rewards passed in step?",
    "delayed_reward": "It prefers a reward now to a larger one next step. Is gamma passed, and the next observation?",
    "truncation": "It values a truncated episode as ended. Pass truncated and terminated apart, and bootstrap on one.",
    "final_observation": "It does not bootstrap from the final observation. Use Step.observations, not the reset's.",
    "termination": "It bootstraps past termination. Is terminated passed as the flag that ends the return?",
}


def trial(payload: Mapping[str, Any], _: object) -> Failures:
    """What a worker runs."""
    library = discover().find(payload["library"])
    algorithm = algorithms_of(library)[payload["algorithm"]]
    subject = Subject(library, algorithm, payload["actions"], payload["seed"], payload.get("device", "cpu"))
    return _TRIALS[payload["trial"]](subject)


def _budget(subject: Subject) -> Failures:
    settings = subject.brief()["settings"]
    try:  # Not a whole number of rollouts or rounds.
        trained(subject.brief(steps=100))
    except RunError as error:
        return {"budget": f"{error} Let it learn until the environments stop it."}
    if "dataset" in subject.algorithm.needs:
        return {}
    first = settings.get("rollout_steps") or settings.get("learning_starts", 0) + settings.get("train_freq", 0)
    if first and NO_UPDATE in trained(subject.brief(steps=first)).record.caveats:
        return {"budget": f"The update due at step {first} was not made before the next step. Update at once."}
    if first and NO_UPDATE not in trained(subject.brief(steps=first - settings["n_envs"])).record.caveats:
        return {"budget": f"It updates before step {first}. Do its intervals count steps over all environments?"}
    return {}


def _seeding(subject: Subject) -> Failures:
    job = subject.brief()
    first = weights(job)
    if weights(job) != first:
        return {"seeding": "One seed gave two results. Pass Setup.seed to each generator that the library owns."}
    if weights({**job, "seed": subject.seed + 1}) == first:
        return {"seeding": "Two seeds gave one result. Something seeds the generators with a constant."}
    return {}


def _evaluation(subject: Subject) -> Failures:
    job = subject.brief()
    often = {"every": 3 * job["settings"]["n_envs"], "episodes": 3, "sample_actions": True}
    if weights(job) != weights({**job, "evaluation": often}):
        return {"evaluation": "Evaluating changed training. Policy must restore modes, and use no private generator."}
    return {}


def _greedy(subject: Subject) -> Failures:
    training = built(subject.brief())
    observations = np.random.default_rng(0).normal(size=(64, 3)).astype(np.float32)
    if not np.array_equal(_chosen(training, observations), _chosen(training, observations)):
        return {"greedy": "With sample=False it still draws or explores. Return the most likely action."}
    return {}


def _chosen(training: Training, observations: np.ndarray) -> np.ndarray:
    """Return the greedy actions at the start of fresh episodes, with none masked."""
    masks = np.ones((len(observations), sum(training.task.actions.choices)), bool)
    with training.agent.policy(False) as act:
        return np.array(act(observations, masks) if training.task.uses_masks else act(observations))


def _action_bounds(subject: Subject) -> Failures:
    """The core clips a Gaussian's draws. An algorithm that squashes must stay within bounds, or replay is wrong."""
    noisy = {"exploration": "gaussian", "noise_std": 2.0} if "noise_std" in subject.algorithm.mapping else {}
    training = built(subject.brief(**noisy))
    coder = training.task.actions
    with patch.object(coder, "decode", wraps=coder.decode) as decode:
        try:
            training.run()
        except RunError as error:
            return {"action_bounds": str(error)}
    widest = max(np.abs(call.args[0]).max() for call in decode.call_args_list)
    if subject.family in SQUASHING and subject.actions == "Box" and widest > 1 + 1e-6:
        return {
            "action_bounds": f"It gave {widest:.3g} where actions span -1 to 1. Clip its noise, and do not rescale."
        }
    return {}


def _saving(subject: Subject) -> Failures:
    job = subject.brief()
    training, file = trained(job), io.BytesIO()
    arrays: dict[str, Any] = training.save_policy()
    np.savez(file, **arrays)
    file.seek(0)
    other = built({**job, "seed": subject.seed + 1})
    other.load_policy(dict(np.load(file, allow_pickle=False)))
    for sample in (False, True):
        scored = {**job, "evaluation": {"episodes": 20, "sample_actions": sample}}
        if evaluate(other.agent, other.task, scored, 0) != evaluate(training.agent, training.task, scored, 0):
            return {"saving": "A loaded policy scores differently. Save and load all that it acts by."}
    return {}


class _Snapshots(Observer):
    """Takes one at the first safe point past each of a few steps: in the warm-up, early and late."""

    training: Training

    def __init__(self) -> None:
        self.files: list[io.BytesIO] = []
        self._steps = [96, 48, 8]

    def wants_snapshot(self) -> bool:
        return bool(self._steps) and self.training.meter.steps >= self._steps[-1]

    def at_safe_point(self) -> None:
        self._steps = [step for step in self._steps if step > self.training.meter.steps]
        self.files.append(io.BytesIO())
        snapshots.dump(self.training, self.files[-1])


def _resume(subject: Subject) -> Failures:
    decaying = {"learning_rate": {"start": 0.01, "end": 0.001}} if "learning_rate" in subject.declared else {}
    job = subject.brief(**decaying)
    job = subject.brief() if job["unsupported"] else job
    taken, unbroken = _Snapshots(), weights(job)
    taken.training = built(job, taken)
    taken.training.run()
    if not taken.files:
        return {"resume": "It is declared resumable, and never calls Environments.safe_point."}
    if weights_of(taken.training) != unbroken:
        return {"resume": "Pickling the agent changed its training."}
    for file in taken.files:
        file.seek(0)
        resumed = built(job)
        snapshots.load(resumed, file)
        start = resumed.meter.steps
        resumed.run()
        if weights_of(resumed) != unbroken:
            return {"resume": f"Resumed at step {start}, it ends with other weights. Does learn reset anything?"}
    return {}


def _settings(subject: Subject) -> Failures:
    if idle := idle_settings(subject):
        return {"settings": f"No weight changed with {', '.join(idle)}. Does the builder use each native value?"}
    return {}


def _images(subject: Subject) -> Failures:
    """Any weights that take in the pixels must learn."""
    job = subject.brief("Image")
    training = built(job)
    before = training.agent.save()
    training.run()
    kernels = {name: array for name, array in training.agent.save().items() if array.ndim == 4}
    if not kernels:
        return {"images": "It has no convolution. Begin each network with rlcompare.Encoder."}
    if idle := [name for name, array in kernels.items() if np.array_equal(array, before[name])]:
        return {"images": f"The convolution {idle[0]} did not learn. Is it among the optimiser's parameters?"}
    return {}


def _solving(puzzle: str) -> Callable[[Subject], Failures]:
    def solve(subject: Subject) -> Failures:
        training, states = trained(subject.learning(puzzle)), list(PUZZLES[puzzle])
        observations = training.task.filter(np.eye(len(states)))
        actions = training.task.actions.decode(_chosen(training, observations), len(states))
        chosen = {state: int(np.ravel(action)[-1] > 0.5) for state, action in zip(states, actions, strict=True)}
        return {
            check: cause
            for check, cause in _LEARNING_CAUSES.items()
            if f"{check}/0" in chosen and (chosen[f"{check}/0"], chosen[f"{check}/1"]) != (0, 1)
        }

    return solve


_TRIALS: dict[str, Callable[[Subject], Failures]] = {
    "budget": _budget,
    "seeding": _seeding,
    "evaluation": _evaluation,
    "greedy": _greedy,
    "action_bounds": _action_bounds,
    "saving": _saving,
    "settings": _settings,
    "resume": _resume,
    "images": _images,
    **{puzzle: _solving(puzzle) for puzzle in PUZZLES},
}
