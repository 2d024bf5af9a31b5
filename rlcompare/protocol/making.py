"""Making the user's environment from its spec."""

import os
import sys
from collections.abc import Mapping
from importlib import import_module
from inspect import signature
from typing import Any

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, load_env_creator, parse_env_id

from rlcompare.errors import RunError, suggestion
from rlcompare.protocol import atari, families
from rlcompare.spec.nesting import tuples_restored
from rlcompare.store.paths import map_texts

_KNOWN_PACKAGES = ("gymnasium", "ale_py", "pybullet_envs_gymnasium", "gymnasium_robotics")
#: It keeps one Box2D world for all episodes, and an episode does not replay without the earlier ones.
_BIPEDAL_WALKER = "gymnasium.envs.box2d.bipedal_walker"


def import_user_module(name: str) -> Any:
    """Import a module from the current folder or the path."""
    if name in sys.modules:
        return sys.modules[name]
    if (here := os.getcwd()) not in sys.path[:1]:  # noqa: PTH109
        sys.path.insert(0, here)
    # Cached bytecode is trusted by size and whole seconds, so it can hide an edit that the run id has seen.
    sys.dont_write_bytecode = True
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        hint = "Name it as Python imports it, with no folder or .py." if "/" in name or name.endswith(".py") else ""
        raise RunError(f"There is no module {name!r} in the current folder or on PYTHONPATH. {hint}".strip()) from None


def registered_id(written: str) -> str:
    """Import the module that an id names, and return the id as it is registered, with its version."""
    module, colon, name = written.rpartition(":")
    if colon:
        import_user_module(module)
    elif not any(known.startswith(f"{name}-v") or known == name for known in gymnasium.registry):
        families.register(name)
    families.refuse_retired(name)
    if name in gymnasium.registry:
        return name
    try:
        namespace, stem, version = parse_env_id(name)
    except gymnasium.error.Error:
        raise RunError(f"{name!r} is not a Gymnasium id, such as CartPole-v1.") from None
    if (newest := find_highest_version(namespace, stem)) is not None:
        if version is None:
            return get_env_id(namespace, stem, newest)
        hint = f"Did you mean {get_env_id(namespace, stem, newest)!r}?"
        if version < newest:
            raise RunError(f"There is no environment {name!r} any more. {hint}")
    elif not (hint := suggestion(name, gymnasium.registry)).endswith("?"):
        hint = ""
    if not colon:
        hint += f" An environment of your own is named with the module that registers it, as my_module:{name}."
    elif not hint:
        hint = f"Check that {module} calls gymnasium.register with that id."
    raise RunError(f"There is no environment {name!r}. {hint.strip()}")


def make_env(spec: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    """Make one instance. It gets its own copy of the kwargs, which it may well change."""
    name = registered_id(spec["id"])
    kwargs = _arguments(_creator(name), spec["kwargs"])
    if options := atari.options_for(name, spec):
        env = atari.make(name, kwargs, options, spec["max_episode_steps"])
    else:
        env = gymnasium.make(name, max_episode_steps=spec["max_episode_steps"], disable_env_checker=True, **kwargs)
    for wrapper in spec["wrappers"]:
        wrap = _wrapper(wrapper["id"])
        env = wrap(env, **_arguments(wrap, wrapper["kwargs"]))
        if not isinstance(env, gymnasium.Env):
            raise RunError(f"The wrapper {wrapper['id']} returned {env!r:.100}, which is no Gymnasium environment.")
    return env


def is_gymnasiums_own(env: gymnasium.Env[Any, Any], spec: Mapping[str, Any]) -> bool:
    """Tell whether only Gymnasium's or ALE's code runs in an environment. That draws from no global generator."""
    modules = [type(env.unwrapped).__module__, *(wrapper["id"] for wrapper in spec["wrappers"])]
    return ":" not in spec["id"] and all(module.startswith(("gymnasium.", "ale_py.")) for module in modules)


def users_packages(spec: Mapping[str, Any]) -> list[str]:
    """Import the packages that register, make and wrap an environment, and return all but the well-known ones."""
    makers = [_creator(registered_id(spec["id"])), *(_wrapper(wrapper["id"]) for wrapper in spec["wrappers"])]
    modules = [spec["id"].rpartition(":")[0], *(getattr(maker, "__module__", None) or "" for maker in makers)]
    return sorted({module.partition(".")[0] for module in modules} - {"", *_KNOWN_PACKAGES, *sys.stdlib_module_names})


def carries_nothing_over(env: gymnasium.Env[Any, Any], spec: Mapping[str, Any]) -> bool:
    """Tell whether an environment is known to keep nothing past a seeded reset."""
    return not users_packages(spec) and type(env.unwrapped).__module__ != _BIPEDAL_WALKER


def _creator(name: str) -> Any:
    creator = gymnasium.spec(name).entry_point
    return load_env_creator(creator) if isinstance(creator, str) else creator


def _arguments(function: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Copy the kwargs. YAML has no tuples, so a list becomes one where the parameter's annotation or default is one."""
    arguments = tuples_restored(map_texts(_from_home, kwargs))
    for name in [name for name, value in arguments.items() if isinstance(value, list)]:
        parameter = signature(function).parameters.get(name)
        if parameter and (isinstance(parameter.default, tuple) or _names_tuple(str(parameter.annotation))):
            arguments[name] = tuple(arguments[name])
    return arguments


def _from_home(text: str) -> str:
    """A stored spec writes a path under the home as `~/...`."""
    return os.path.expanduser(text) if text.startswith("~/") else text  # noqa: PTH111  It keeps a final slash.


def _names_tuple(annotation: str) -> bool:
    return "tuple" in annotation.lower() and "list" not in annotation.lower()


def _wrapper(path: str) -> Any:
    module_name, _, name = path.replace(":", ".").rpartition(".")
    module = import_user_module(module_name or "gymnasium.wrappers")
    if not callable(found := getattr(module, name, None)):
        names = [other for other in dir(module) if not other.startswith("_")]
        raise RunError(f"There is no wrapper {name!r} in {module.__name__}. {suggestion(name, names)}")
    return found
