"""Atari's usual preprocessing, from Gymnasium's wrappers. Lost lives and clipped rewards are the meter's business."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, TimeLimit

from rlcompare.errors import RunError
from rlcompare.protocol.families import family_of

#: A seeded reset loads the game again, which takes as long as 200 steps. So one seed serves the games that begin within
#: this many steps of it; they follow from that seed all the same.
STEPS_PER_SEED = 5000

_DEFAULTS = {"frame_skip": 4, "noop_max": 30, "size": 84, "frame_stack": 4}


def is_atari(env: gymnasium.Env[Any, Any]) -> bool:
    return family_of(env) == "Atari"


def options_for(name: str, spec: Mapping[str, Any]) -> dict[str, int] | None:
    """Return the preprocessing of an environment, or None if it gets none."""
    registered, given = gymnasium.spec(name), spec.get("atari")
    kwargs = {**registered.kwargs, **spec["kwargs"]}
    fits = str(registered.entry_point).startswith("ale_py.") and kwargs.get("obs_type") != "ram"
    if isinstance(given, Mapping) and not fits:
        raise RunError(f"atari is for the screen of an Atari game, and {name} does not show one.")
    if not fits or given is False:
        return None
    if any("Atari" in wrapper["id"] or "FrameStack" in wrapper["id"] for wrapper in spec["wrappers"]):
        raise RunError("rlcompare preprocesses and stacks Atari frames itself. Drop that wrapper, or set atari: false.")
    skip = kwargs.get("frameskip", 1)
    if isinstance(skip, int):
        own = {} if skip == 1 else {"frame_skip": skip}
    else:  # A range that the user asks for is left to the game. One that an id such as Pong-v4 brings is replaced.
        own = {"frame_skip": 1} if "frameskip" in spec["kwargs"] else {}
    return _DEFAULTS | own | {key: value for key, value in (given or {}).items() if value is not None}


def make(
    name: str, kwargs: Mapping[str, Any], options: Mapping[str, int], limit: int | None
) -> gymnasium.Env[Any, Any]:
    """The episode limit counts the agent's steps, not frames."""
    skips_at_random = not isinstance({**gymnasium.spec(name).kwargs, **kwargs}.get("frameskip", 4), int)
    if not (skips_at_random and options["frame_skip"] == 1):
        kwargs = {**kwargs, "frameskip": 1}
    # The wrapper reads the screen for itself, so the smallest observation that it accepts spares a copy of each frame.
    env = gymnasium.make(name, disable_env_checker=True, **{**kwargs, "obs_type": "grayscale"})
    env = AtariPreprocessing(env, options["noop_max"], options["frame_skip"], options["size"])
    return FrameStackObservation(TimeLimit(env, limit) if limit else env, options["frame_stack"])
