"""Trying an environment before any training, to learn what planning needs and to refuse it early if it is broken."""

import hashlib
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from rlcompare.dependencies.digests import any_is_a_file
from rlcompare.dependencies.records import Dependencies, Scope
from rlcompare.dependencies.watch import Watch
from rlcompare.errors import RunError
from rlcompare.process import described
from rlcompare.protocol import atari
from rlcompare.protocol.actions import Actions, BoxActions, actions_for
from rlcompare.protocol.families import family_of
from rlcompare.protocol.instances import Instance
from rlcompare.protocol.making import is_gymnasiums_own, registered_id
from rlcompare.protocol.observations import Observations
from rlcompare.protocol.processes import PROCESSES
from rlcompare.protocol.stepping import Isolated, call, close
from rlcompare.protocol.trials import Behaviour, random_action, trials
from rlcompare.protocol.watchdog import HUNG, WATCHDOG
from rlcompare.store.paths import texts_in

Facts = dict[str, Any]


def inspect_env(spec: Mapping[str, Any]) -> Facts:
    """Return the fields of `EnvFacts`. Call this in a new process: it tells the user's code by what gets imported."""
    facts = _in_child(lambda: _facts(spec))
    if facts["clash"] or not facts["repeats"]:
        apart = _in_child(lambda: map(asdict, _trials_apart(spec)))
        if apart["clash"]:
            raise RunError(
                f"{apart['clash']}, so it seems to drive one simulator or device. With `shared: true` in its spec, "
                "or --set env.shared=true, rlcompare opens one instance at a time."
            )
        facts |= {**apart, "isolate": apart["repeats"] or bool(facts["clash"])}
    trace = facts.pop("trace")
    if facts["dependencies"]:
        facts["dependencies"]["trace"] = trace
    del facts["clash"]
    return facts


def _trials_apart(spec: Mapping[str, Any]) -> Iterator[Behaviour]:
    yield Behaviour()
    yield from trials(Isolated, spec, is_users=True)


def _in_child(work: Callable[[], Iterator[Facts]]) -> Facts:
    """Return the last that `work` yields in a child, so that the state of the environment's modules stays untouched.

    Once it has been made and reset, a crash is no reason to refuse it: that may befall few runs, and costs only those.
    """
    ours, theirs = PROCESSES.Pipe()
    child = PROCESSES.Process(target=_send_facts, args=(theirs, work))
    child.start()
    theirs.close()
    facts = None
    with suppress(EOFError):
        while message := ours.recv():
            facts, problem = message
            if problem:
                raise RunError(problem)
    if facts is None:
        child.join()
        fate = HUNG if child.exitcode == -signal.SIGALRM else "It crashed its process"
        raise RunError(f"{fate} as it was made or reset.")
    return facts


def _send_facts(pipe: Any, work: Callable[[], Iterator[Facts]]) -> None:
    try:
        for facts in work():
            pipe.send((facts, None))
        pipe.send(None)  # A simulator that it started may hold the pipe open.
    except (Exception, SystemExit) as error:
        pipe.send((None, described(error)))


def _facts(spec: Mapping[str, Any]) -> Iterator[Facts]:
    """Yield the facts as they stand before the first step, and again as the trials go on."""
    already, (module, colon, _) = set(sys.modules), spec["id"].rpartition(":")
    packages = _packages(module, *(wrapper["id"] for wrapper in spec["wrappers"]))
    watch = Watch({Scope.ENVIRONMENT: packages}, trial=True)
    watch.arguments(arguments := arguments_of(spec))
    with WATCHDOG:
        instance = Instance(spec, seed=0)  # First, so that its modules are imported under a seed, as in a run.
        name = registered_id(spec["id"])
    observation_space, action_space = instance.spaces()
    if not observation_space.is_np_flattenable:
        raise RunError(f"Observations must have a fixed size, and {observation_space} has not.")
    observations, actions = Observations(observation_space), actions_for(action_space, rescale=True)
    _refuse_running_normalizers(instance.env)
    observations.write(call(instance, "reset", 0), observations.rows(1), 0)
    packages = _packages(type(instance.env.unwrapped).__module__, *packages)
    is_users = not is_gymnasiums_own(instance.env, spec) or any_is_a_file(arguments)
    layout, family = observations.layout, family_of(instance.env)
    has_goals = bool(layout.goal) and instance.env.has_wrapper_attr("compute_reward")
    facts: Facts = {
        "id": f"{module}{colon}{name}",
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
        "packages": packages,
    }

    def provenance() -> Facts:
        versions, files = _imported(already, packages)
        if not is_users:
            return {"versions": versions, "sources": {k: _digest(v) for k, v in files.items()}, "dependencies": None}
        watch.sources(files.values())
        return {"versions": versions, "sources": {}, "dependencies": watch.dependencies()[Scope.ENVIRONMENT].plain()}

    yield facts | asdict(Behaviour()) | provenance()
    _require_gymnasium_step(instance, actions)
    close([instance])
    yield (facts := facts | asdict(Behaviour()) | provenance())
    # The trials open several instances. ALE keeps to its seeds, and takes a tenth of a second to load each.
    if spec.get("shared") or (family == "Atari" and not spec["wrappers"]):
        return
    for stage, behaviour in enumerate(trials(Instance, spec, is_users)):
        # Later stages go as far as the time allows, so what they read must not name an edition. The runs record it.
        yield (facts := facts | asdict(behaviour) | ({} if stage else provenance()))
    if is_users:
        written = watch.dependencies()[Scope.ENVIRONMENT].written
        yield facts | {"dependencies": replace(Dependencies.parse(facts["dependencies"]), written=written).plain()}


def arguments_of(spec: Mapping[str, Any]) -> list[str]:
    """Return the texts among the kwargs of an environment and its wrappers."""
    return list(texts_in([list(each["kwargs"].values()) for each in (spec, *spec["wrappers"])]))


def _packages(*names: str) -> list[str]:
    """The packages of an environment and its wrappers count by their source even if installed.

    Their version is seldom raised with each edit.
    """
    tops = {name.replace(":", ".").partition(".")[0] for name in names}
    return sorted(tops - {"", "gymnasium"})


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


def _imported(already: set[str], packages: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the versions that the packages which it imported give themselves, and the file of each of its modules."""
    versions, files = {"gymnasium": gymnasium.__version__}, {}
    for name in sorted(set(sys.modules) - already):
        attributes = getattr(sys.modules[name], "__dict__", {})
        package, file = name.partition(".")[0], attributes.get("__file__")
        if package in ("gymnasium", "rlcompare", *sys.stdlib_module_names) or not file or not Path(file).is_file():
            continue
        if package in packages:
            files[name] = file
        if name == package and isinstance(attributes.get("__version__"), str):
            versions[name] = str(attributes["__version__"])
    return versions, files


def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest()
