"""The well-known families of environments: the packages that register them, and ids that they have retired."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import find_highest_version

from rlcompare.errors import RunError

#: What ids look like, the module that registers them, and what to install.
_PACKAGES = (
    (r"Bullet", "pybullet_envs_gymnasium", "pybullet-envs-gymnasium"),
    (
        r"^(Fetch|Hand|AdroitHand|FrankaKitchen|PointMaze|AntMaze)",
        "gymnasium_robotics",
        'gymnasium-robotics "mujoco<3.12"',
    ),
    (r"^ALE/|NoFrameskip|Deterministic|^[A-Za-z]+-v4$", "ale_py", "ale-py opencv-python-headless"),
)

#: The start of a module's name, and the family of the environments that inherit from a class in it.
_FAMILIES = {
    "ale_py.": "Atari",
    "pybullet_envs": "PyBullet",
    "gymnasium_robotics.core": "Robotics",
    "gymnasium_robotics.envs.maze": "Robotics",
    "gymnasium.envs.mujoco.": "MuJoCo",
    "gymnasium.envs.box2d.": "Box2D",
}


def register(name: str) -> None:
    """Import the package that an id belongs to, so that the user need not."""
    for pattern, module, packages in _PACKAGES:
        if re.search(pattern, name):
            if not find_spec(module):
                raise RunError(f"{name} needs a package that is not installed. Run: pip install {packages}")
            import_module(module)
            return
    if find_spec("ale_py"):  # Ids such as Pong-v0 look like any other.
        import_module("ale_py")


def refuse_retired(name: str) -> None:
    """Name the successor of an id that is gone, or that is still registered and can no longer be made."""
    if name not in gymnasium.registry:
        game = re.fullmatch(r"(\w+?)(-ram)?(Deterministic|NoFrameskip)?(-v[04])", name)
        if game and (successor := f"{game[1]}NoFrameskip{game[4]}") in gymnasium.registry:
            more = " with the kwarg obs_type=ram" if game[2] else ", which rlcompare steps 4 frames at a time"
            raise RunError(f"ale-py no longer has {name}. Use {successor}{more}.")
        return
    spec = gymnasium.registry[name]
    if spec.version in (2, 3) and not spec.namespace:
        newest = gymnasium.registry[f"{spec.name}-v{find_highest_version(None, spec.name)}"]
        if str(newest.entry_point).startswith("gymnasium.envs.mujoco."):
            raise RunError(f"{name} needs mujoco-py, which is retired. Use {newest.id}; its scores differ somewhat.")


def family_of(env: gymnasium.Env[Any, Any]) -> str | None:
    modules = [parent.__module__ for parent in type(env.unwrapped).__mro__]
    return next((family for start, family in _FAMILIES.items() if any(m.startswith(start) for m in modules)), None)
