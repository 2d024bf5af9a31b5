"""Trying an environment before any training, to learn what planning needs and to refuse it early if it is broken."""

import hashlib
import signal
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from rlcompare.errors import RunError
from rlcompare.process import described
from rlcompare.protocol import atari
from rlcompare.protocol.actions import Actions, BoxActions, actions_for
from rlcompare.protocol.families import family_of
from rlcompare.protocol.instances import Instance
from rlcompare.protocol.making import registered_id
from rlcompare.protocol.observations import Observations
from rlcompare.protocol.processes import PROCESSES
from rlcompare.protocol.stepping import Isolated, call, close
from rlcompare.protocol.trials import WELL_BEHAVED, behaviour, random_action
from rlcompare.protocol.watchdog import HUNG, WATCHDOG

_INSTALLED = tuple(map(Path, (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))))


def inspect_env(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of `EnvFacts`. Call this in a new process: it tells the user's code by what gets imported."""
    already = set(sys.modules)
    module, colon, _ = spec["id"].rpartition(":")
    with WATCHDOG:
        name = registered_id(spec["id"])
    facts = _in_child(spec, already)
    if not facts["repeats"] and (apart := behaviour(Isolated, spec))["repeats"]:
        facts |= {**apart, "isolate": True}
    return {"id": f"{module}{colon}{name}", **facts}


def file_digest(path: str) -> str:
    """Digest a source file. Line endings do not count, so that a checkout on another system has the same runs."""
    return hashlib.sha256(Path(path).read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _in_child(spec: Mapping[str, Any], already: set[str]) -> dict[str, Any]:
    """Try the environment in a child, so that the state of its modules stays untouched for the trial in isolation.

    Once it has been made and reset, a crash is no reason to refuse it: that may befall few runs, and costs only those.
    """
    ours, theirs = PROCESSES.Pipe()
    child = PROCESSES.Process(target=_send_facts, args=(theirs, spec, already))
    child.start()
    theirs.close()
    facts = None
    with suppress(EOFError):
        for _ in range(2):
            facts, problem = ours.recv()
            if problem:
                raise RunError(problem)
    if facts is None:
        child.join()
        fate = HUNG if child.exitcode == -signal.SIGALRM else "It crashed its process"
        raise RunError(f"{fate} as it was made or reset.")
    return facts


def _send_facts(pipe: Any, spec: Mapping[str, Any], already: set[str]) -> None:
    try:
        for facts in _facts(spec, already):
            pipe.send((facts, None))
    except (Exception, SystemExit) as error:
        pipe.send((None, described(error)))


def _facts(spec: Mapping[str, Any], already: set[str]) -> Iterator[dict[str, Any]]:
    """Yield the facts as they stand before the first step, and again after the trials."""
    with WATCHDOG:
        instance = Instance(spec, seed=0)
    observation_space, action_space = instance.spaces()
    if not observation_space.is_np_flattenable:
        raise RunError(f"Observations must have a fixed size, and {observation_space} has not.")
    observations, actions = Observations(observation_space), actions_for(action_space, rescale=True)
    _refuse_running_normalizers(instance.env)
    observations.write(call(instance, "reset", 0), observations.rows(1), 0)
    base = type(instance.env.unwrapped)
    named = [spec["id"].rpartition(":")[0], base.__module__, *(wrapper["id"] for wrapper in spec["wrappers"])]
    packages = {name.replace(":", ".").partition(".")[0] for name in named}
    layout, family, name = observations.layout, family_of(instance.env), registered_id(spec["id"])
    has_goals = bool(layout.goal) and instance.env.has_wrapper_attr("compute_reward")
    facts = {
        "actions": type(actions.space).__name__,
        "action_space": str(action_space),
        "bounded": not isinstance(actions, BoxActions) or actions.bounded,
        "values": layout.values,
        "images": layout.images,
        "has_goals": has_goals,
        "has_masks": bool(actions.choices) and call(instance, "action_mask") is not None,
        "family": "MuJoCo" if family == "Robotics" and not has_goals else family,
        "atari": atari.options_for(name, spec),
        "max_episode_steps": spec["max_episode_steps"] or gymnasium.spec(name).max_episode_steps,
        "isolate": False,
    }
    yield facts | WELL_BEHAVED | _provenance(already, packages)
    _require_gymnasium_step(instance, actions)
    close([instance])
    # The trials open several instances. ALE keeps to its seeds, and takes a tenth of a second to load each.
    tried = (
        WELL_BEHAVED
        if spec.get("shared") or (family == "Atari" and not spec["wrappers"])
        else behaviour(Instance, spec)
    )
    yield facts | tried | _provenance(already, packages)


def _refuse_running_normalizers(env: Any) -> None:
    """Their statistics would start afresh in each evaluation episode, so the policy would be scored on other inputs."""
    settings: dict[Any, str] = {NormalizeObservation: "normalize_observations", NormalizeReward: "normalize_rewards"}
    while env is not env.unwrapped:
        for kind, setting in settings.items():
            if isinstance(env, kind) and env.update_running_mean:
                raise RunError(
                    f"{kind.__name__} would learn other statistics in evaluation than in training. "
                    f"Leave it out, and use the setting {setting}=true."
                )
        env = env.env


def _require_gymnasium_step(instance: Instance, actions: Actions) -> None:
    """Refuse an environment written for the old Gym. Any other fault in a step is a run's, and is stored with it."""
    try:
        call(instance, "step", random_action(instance, actions, np.random.default_rng(0)))
    except (Exception, SystemExit) as error:
        if "expected 5, got 4" in str(error):
            raise RunError(
                "step must return (observation, reward, terminated, truncated, info), as Gymnasium asks."
            ) from None


def _provenance(already: set[str], packages: set[str]) -> dict[str, Any]:
    """Sort what the environment imported into versions of installed packages and digests of the user's own files.

    `packages` hold the environment and its wrappers. They are digested even if installed, since their version is
    seldom raised with each edit.
    """
    versions, sources = {"gymnasium": gymnasium.__version__}, {}
    for name in sorted(set(sys.modules) - already):
        attributes = getattr(sys.modules[name], "__dict__", {})
        package, file = name.partition(".")[0], attributes.get("__file__")
        if package in ("gymnasium", "rlcompare", *sys.stdlib_module_names) or not file or not Path(file).is_file():
            continue
        if package in packages or not any(Path(file).is_relative_to(folder) for folder in _INSTALLED):
            sources[name] = [file, file_digest(file)]
        if name == package and isinstance(attributes.get("__version__"), str):
            versions[name] = str(attributes["__version__"])
    return {"versions": versions, "sources": sources}
