"""Whether an algorithm and its settings suit an environment."""

from collections.abc import Iterator, Mapping
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Library, Published
from rlcompare.errors import InputError
from rlcompare.plan.facts import EnvFacts
from rlcompare.plan.layers import Choice
from rlcompare.registry import algorithms_of
from rlcompare.spec.settings import SQUASHING
from rlcompare.spec.study import DEFAULTS_MODE

#: The layers of the Nature DQN, which need 36 pixels a side, and one for smaller images.
_NATURE, _SMALL = [[32, 8, 4, 0], [64, 4, 2, 0], [64, 3, 1, 0]], [[16, 3, 1, 0]]


def able(
    libraries: list[Library], named: set[str], choice: Choice, env: EnvFacts, mode: str, notices: list[str]
) -> Iterator[tuple[Library, Algorithm]]:
    """Yield the libraries that can run a choice. One that cannot is an error if it was named, else a notice."""
    problems = {library.title: _mismatch(library, choice.algorithm, env, mode) for library in libraries}
    for library in libraries:
        if not (problem := problems[library.title]):
            yield library, algorithms_of(library)[choice.algorithm]
        elif library.name in named:
            raise InputError(problem)
        elif all(problems.values()):  # A library that has the algorithm has more to say than one that lacks it.
            having = (each for each in libraries if choice.algorithm in (*algorithms_of(each), *each.refused))
            raise InputError(problems[next(having, library).title])
        else:
            notices.append(f"Left out: {problem}")


def _mismatch(library: Library, name: str, env: EnvFacts, mode: str) -> str | None:
    algorithm = algorithms_of(library).get(name)
    fitting = [other.name for other in library.algorithms if not _unfit(other, env) and "dataset" not in other.needs]
    fits = f"In {library.title}, these fit {env.id}: {', '.join(fitting)}." if fitting else "Nor can its others."
    if name in library.refused:
        return f"{library.title} {name} cannot run: {library.refused[name].removesuffix('.')}."
    if algorithm is None:
        return f"{library.title} has no {name}. {fits if fitting else ''}".strip()
    if need := _unfit(algorithm, env):
        return f"{library.title} {name} needs {need}. {fits}"
    if mode == DEFAULTS_MODE and published_for(algorithm, env) is None:
        kind = "on Atari" if env.atari else f"with {env.actions} actions"
        return f"The plugin of {library.name} declares no published settings for {name} {kind}."
    return None


def _unfit(algorithm: Algorithm, env: EnvFacts) -> str | None:
    """Say what an algorithm needs that the environment lacks."""
    if env.actions not in algorithm.actions:
        return f"{' or '.join(algorithm.actions)} actions, and {env.id} has {env.action_space}"
    if (algorithm.like or algorithm.name) in SQUASHING and not env.bounded:
        return f"actions with finite bounds, and {env.id} has {env.action_space}"
    if env.images and "Image" not in algorithm.observations:
        return f"observations without images, and {env.id} has some"
    if "masks" in algorithm.needs and not env.has_masks:
        return f'action masks, and {env.id} has neither a method action_masks nor info["action_mask"]'
    return None


def published_for(algorithm: Algorithm, env: EnvFacts) -> Published | None:
    """Values for small tasks do not stand in for those of Atari: that would be no fair picture of the library."""
    if env.atari:
        return algorithm.published.get("Atari")
    return algorithm.published.get("MuJoCo" if env.family == "MuJoCo" else "") or algorithm.published.get(env.actions)


def fitted(settings: Mapping[str, Any], env: EnvFacts, is_shared: bool, budget: int) -> dict[str, Any]:
    """Check resolved settings against the environment, and settle those that depend on it."""
    settings = dict(settings)
    if "conv_layers" in settings:
        settings["conv_layers"] = _convolutions(settings["conv_layers"], env)
    if env.images and "buffer_size" in settings:  # Libraries ask for all of it at once, however little a run can fill.
        most = budget + settings.get("learning_starts", 0) + settings.get("batch_size", 0) + settings["n_envs"]
        settings["buffer_size"] = min(settings["buffer_size"], most)
    if settings.get("hindsight", "none") != "none":
        if not env.has_goals or env.images:
            raise InputError(
                f"hindsight needs a goal environment, and {env.id} is none: its observations must be a Dict with "
                "achieved_goal and desired_goal and no images, and it must have a method compute_reward."
            )
        for name in ("normalize_observations", "normalize_rewards"):
            if settings.get(name):
                raise InputError(f"hindsight cannot go with {name}: goals and rewards must stay comparable in replay.")
    if "dataset" in settings:
        if settings["dataset"] is None:
            raise InputError("An offline algorithm needs data. Name a local Minari dataset with --set dataset=...")
        if settings["normalize_rewards"] or settings["n_envs"] > 1:
            raise InputError(
                "An offline algorithm steps no environment, so it takes neither n_envs nor normalize_rewards."
            )
    if is_shared and settings["n_envs"] > 1:
        raise InputError(f"{env.id} is shared, so it is opened once, and n_envs is {settings['n_envs']}. Set n_envs=1.")
    return settings


def _convolutions(layers: Any, env: EnvFacts) -> list[list[int]]:
    side = min(side for shape in env.images for side in shape[1:])
    if layers == "auto":
        return _NATURE if _side_after(_NATURE, side) > 0 else _SMALL
    if _side_after(layers, side) <= 0:
        raise InputError(f"conv_layers leave nothing of the {side}-pixel images of {env.id}. Try {_SMALL}, or auto.")
    return layers


def _side_after(layers: list[list[int]], side: int) -> int:
    for _, kernel, stride, padding in layers:
        if (side := (side + 2 * padding - kernel) // stride + 1) <= 0:
            break
    return side
