"""Reading rl-zoo3's files of hyperparameters. The zoo passes their Python text to `eval`; here it is only parsed."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcompare.errors import InputError, suggestion
from rlcompare.spec.files import read_config
from rlcompare.spec.preset_files import is_config_path
from rlcompare.spec.study import Env, Recipe, is_foreign

_ALGORITHMS = {
    **{name: name for name in ("a2c", "ars", "crossq", "ddpg", "dqn", "ppo", "qrdqn", "sac", "td3", "tqc", "trpo")},
    "ppo_lstm": "recurrent-ppo",
}
#: The keys that change the environment, not the algorithm.
ENV_KEYS = ("env_wrapper", "env_kwargs", "frame_stack")
#: Wrappers that Gymnasium has moved, or that the zoo has only so that YAML can spell their arguments.
_WRAPPERS = {
    "gymnasium.wrappers.time_limit.TimeLimit": "gymnasium.wrappers.TimeLimit",
    "rl_zoo3.wrappers.YAMLCompatResizeObservation": "gymnasium.wrappers.ResizeObservation",
}


@dataclass(frozen=True)
class ZooEntry:
    #: Its key in the file, and what an error calls it.
    name: str
    source: str
    values: Mapping[str, Any]

    @property
    def wrappers(self) -> list[dict[str, Any]]:
        written = self.values.get("env_wrapper") or []
        env = Env.parse({"id": self.name, "wrappers": written}, f"{self.source}, env_wrapper")
        return [wrapper.model_dump() for wrapper in env.wrappers]

    @property
    def atari_wrapper(self) -> dict[str, Any] | None:
        """The arguments of SB3's AtariWrapper, if it is used. The core's own preprocessing takes its place."""
        return next((each["kwargs"] for each in self.wrappers if each["id"].endswith(".AtariWrapper")), None)

    @property
    def env_changes(self) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """The wrappers and the kwargs that it gives the environment."""
        kwargs = self.values.get("env_kwargs") or {}
        if not isinstance(kwargs, Mapping):
            raise InputError(f"{self.source}: env_kwargs must be a mapping, not {kwargs!r}.")
        wrappers = [
            each | {"id": _WRAPPERS.get(each["id"], each["id"])}
            for each in self.wrappers
            if not each["id"].endswith(".AtariWrapper")
        ]
        if (frames := self.values.get("frame_stack")) and self.atari_wrapper is None:
            stack = {"stack_size": frames, "padding_type": "zero"}
            wrappers.append({"id": "gymnasium.wrappers.FrameStackObservation", "kwargs": stack})
        return wrappers, dict(kwargs)


@dataclass(frozen=True)
class ZooFile:
    path: Path
    entries: Mapping[str, Mapping[str, Any]]

    @property
    def algorithm(self) -> str:
        """The zoo's files do not say; their names do."""
        # The "dqn" of qr-dqn or double-dqn does not name DQN.
        words = re.findall(r"ppo_lstm|(?:qr|double)[-_]dqn|[a-z0-9]+", self.path.stem.lower())
        if len(found := {_ALGORITHMS[word] for word in words if word in _ALGORITHMS}) != 1:
            raise InputError(
                f"{self.path} is in rl-zoo3's format, so its name must say the algorithm, as ppo.yml or my-ppo.yml "
                f"do. Use one of: {', '.join(sorted(_ALGORITHMS))}."
            )
        return found.pop()

    def find(self, env: str, *, atari: bool) -> ZooEntry | None:
        """Look by id, then for the newest other version of the same environment, then for "atari" or "default"."""
        env = env.rpartition(":")[2]
        versions = sorted((name for name in self.entries if _split(name)[0] == _split(env)[0]), key=_split)
        for name in (env, *reversed(versions), *["atari"] * atari, "default"):
            if name in self.entries:
                return ZooEntry(name, f"{self.path}, entry {name}", self.entries[name])
        return None

    def entry(self, env: str, *, atari: bool) -> ZooEntry:
        if found := self.find(env, atari=atari):
            return found
        raise InputError(f"{self.path} has no entry for {env}, and no default. {suggestion(env, self.entries)}")


def read_zoo_file(path: Path) -> ZooFile | None:
    """Return nothing for a config in any other format. The zoo's entries each have a policy and a budget."""
    data = read_config(path)
    if not is_foreign(data):
        return None
    entries = {str(name): values for name, values in data.items() if isinstance(values, Mapping)}
    is_zoo = any(values.keys() & {"policy", "n_timesteps"} for values in entries.values())
    return ZooFile(path, entries) if is_zoo else None


def with_zoo_changes(env: Env, algorithms: Sequence[Recipe], folder: Path) -> Env:
    """Give an environment the wrappers and kwargs of its zoo entries. The task is the same for every algorithm."""
    paths = [folder / Path(item.algorithm).expanduser() for item in algorithms if is_config_path(item.algorithm)]
    entries = [entry for file in map(read_zoo_file, paths) if file and (entry := file.find(env.id, atari=False))]
    for other in entries[1:]:
        if other.env_changes != entries[0].env_changes:
            raise InputError(
                f"{entries[0].source} and {other.source} differ in {', '.join(ENV_KEYS)}, so they are not the same "
                "task. Run them in separate commands."
            )
    if not entries:
        return env
    (wrappers, kwargs), own = entries[0].env_changes, env.model_dump()
    added = [wrapper for wrapper in wrappers if wrapper not in own["wrappers"]]
    changed = {"wrappers": own["wrappers"] + added, "kwargs": kwargs | own["kwargs"]}
    return Env.parse(own | changed, entries[0].source)


def python_data(text: str) -> Any:
    """Read literals, `dict(key=...)` and dotted names, which stay text. Anything else raises ValueError."""
    try:
        return _data(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"is not a Python literal or dict(...): {text!r:.200}") from None


def _data(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords) if all(each.arg for each in keywords):
            return {each.arg: _data(each.value) for each in keywords}
        case ast.Dict(keys=keys, values=values) if all(keys):
            return {_data(key): _data(value) for key, value in zip(keys, values, strict=True) if key}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_data(item) for item in items]
        case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", ast.unparse(node)):
            return ast.unparse(node)
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return ast.literal_eval(node)
    raise ValueError(f"holds the code {ast.unparse(node)!r:.200}, which is never run: write its value")


def _split(env: str) -> tuple[str, int]:
    stem, _, version = env.rpartition("-v")
    return (stem, int(version)) if version.isdecimal() else (env, -1)
