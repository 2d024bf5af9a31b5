"""Trying an environment before any training, to learn what planning needs and to refuse it early if it is broken."""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from rlcompare.errors import RunError
from rlcompare.protocol.instances import Instance, Isolated
from rlcompare.protocol.making import registered_id
from rlcompare.protocol.processes import PROCESSES, described
from rlcompare.protocol.spaces import Actions, BoxActions, Observations, actions_for
from rlcompare.protocol.trials import behaviour, random_action

_INSTALLED = tuple(map(Path, (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))))


def inspect_env(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of `EnvFacts`. Call this in a new process: it tells the user's code by what gets imported."""
    already = set(sys.modules)
    module, colon, _ = spec["id"].rpartition(":")
    name = registered_id(spec["id"])
    facts = _in_child(spec, already)
    if not facts["repeats"] and (apart := behaviour(Isolated, spec))["repeats"]:
        facts |= {**apart, "isolate": True}
    return {"id": f"{module}{colon}{name}", **facts}


def file_digest(path: str) -> str:
    """Digest a source file. Line endings do not count, so that a checkout on another system has the same runs."""
    return hashlib.sha256(Path(path).read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _in_child(spec: Mapping[str, Any], already: set[str]) -> dict[str, Any]:
    """Try the environment in a child, so that the state of its modules stays untouched for the trial in isolation."""
    ours, theirs = PROCESSES.Pipe()
    PROCESSES.Process(target=_send_facts, args=(theirs, spec, already)).start()
    theirs.close()
    try:
        facts, problem = ours.recv()
    except EOFError:
        raise RunError("It crashed its process.") from None
    if problem:
        raise RunError(problem)
    return facts


def _send_facts(pipe: Any, spec: Mapping[str, Any], already: set[str]) -> None:
    try:
        pipe.send((_facts(spec, already), None))
    except (Exception, SystemExit) as error:
        pipe.send((None, described(error)))


def _facts(spec: Mapping[str, Any], already: set[str]) -> dict[str, Any]:
    instance = Instance(spec, seed=0)
    observation_space, action_space = instance.spaces()
    if not observation_space.is_np_flattenable:
        raise RunError(f"Observations must have a fixed size, and {observation_space} has not.")
    actions = actions_for(action_space, rescale=True)
    base = type(instance.env.unwrapped)
    _refuse_running_normalizers(instance.env)
    _require_gymnasium_step(instance, actions)
    instance.close()
    seen = behaviour(Instance, spec)
    named = [spec["id"].rpartition(":")[0], base.__module__, *(wrapper["id"] for wrapper in spec["wrappers"])]
    versions, sources = _provenance(already, {name.replace(":", ".").partition(".")[0] for name in named})
    return {
        "actions": "Box" if isinstance(actions, BoxActions) else "Discrete",
        "action_space": str(action_space),
        "bounded": not isinstance(actions, BoxActions) or actions.bounded,
        "mujoco": any(parent.__name__ == "MujocoEnv" for parent in base.__mro__),
        "max_episode_steps": spec["max_episode_steps"] or gymnasium.spec(registered_id(spec["id"])).max_episode_steps,
        "isolate": False,
        **seen,
        "versions": versions,
        "sources": sources,
    }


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
    observations = Observations(instance.spaces()[0])
    observations.write(instance.reset(0), np.empty(observations.size))
    try:
        instance.step(random_action(actions, np.random.default_rng(0)))
    except Exception as error:
        if "expected 5, got 4" in str(error):
            raise RunError(
                "step must return (observation, reward, terminated, truncated, info), as Gymnasium asks."
            ) from None


def _provenance(already: set[str], packages: set[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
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
        elif name == package and isinstance(attributes.get("__version__"), str):
            versions[name] = str(attributes["__version__"])
    return versions, sources
