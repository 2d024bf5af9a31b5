"""Keeping absolute paths, which tell whose machine it was, out of what is stored and shown."""

import os
import platform
import re
import sysconfig
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

#: Where a path can begin within a value: `/data`, `sb3@/fork`, `--map=/data`.
_START = r"""(?<![^\s@=,'"(\[])"""
_ABSOLUTE = re.compile(_START + r"/(?=[^/\s])")
_RELATIVE = re.compile(_START + r"(~|\.|\.\.(?:/\.\.)*)(?=/|$)")
#: A path's first slash in running text: not within a URL, a fraction or a relative path. A colour may come before.
#: Each pattern begins with a plain character and then looks back, which is far quicker on a long log.
_ROOT = r"/(?:(?<![\w./~>)\]}-]/)|(?<=:///)|(?<=\[\dm/)|(?<=\[\d\dm/))(?!(?:dev|proc|sys)/)"
#: The folders of an installed module, of a path in quotes, which may hold spaces, and of any other.
_FOLDERS = (
    re.compile(rf"{_ROOT}(?:[\w.@+~-]+/)*?(?=(?:site|dist)-packages/)"),
    re.compile(rf"""{_ROOT}(?<=['"]/)(?:[^/'"\n]*[^/'"\s]/)+(?=[^/'"\n]+/?['"])"""),
    re.compile(rf"{_ROOT}(?:[\w.@+~-]+/)+(?=[\w.])"),
)


def map_texts(change: Callable[[str], str], data: Any) -> Any:
    """Return a copy of plain data with each text changed, keys included."""
    if isinstance(data, Mapping):
        return {map_texts(change, key): map_texts(change, value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [map_texts(change, item) for item in data]
    return change(data) if isinstance(data, str) else data


def texts_in(data: Any) -> Iterator[str]:
    """Yield each text in plain data, keys included."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping | list | tuple):
        for item in data.items() if isinstance(data, Mapping) else data:
            yield from texts_in(item)


def relative(value: str) -> str:
    """Write the paths in a value from the current folder, as `./x` or `../x`, or from the home if that is nearer.

    A text such as the topic `/robot/joints`, which begins with no folder of this machine, stays as it is.
    """
    for start in reversed([found.start() for found in _ABSOLUTE.finditer(value)]):
        path = value[start:]
        top = path.split("/")[1]
        if top not in ("dev", "proc", "sys") and os.path.isdir(f"/{top}"):  # noqa: PTH112  It never raises.
            folder, name = next(pair for pair in _known_folders() if f"{path}/".startswith(f"{pair[0]}/"))
            value = value[:start] + name + path.removeprefix(folder)
    return value


def absolute(data: Any, changed: Collection[str]) -> Any:
    """Undo `relative` in plain data, from the current folder, for those texts that it `changed`."""
    folders = {name: folder for folder, name in _known_folders()} | {"~": _home()}

    def restored(text: str) -> str:
        return _RELATIVE.sub(lambda found: folders.get(found[0], found[0]), text) if text in changed else text

    return map_texts(restored, data)


def without_paths(text: str) -> str:
    """Shorten each absolute path in running text, whichever machine's it is.

    A path keeps what follows the current folder, the home or `site-packages`, and otherwise its last name.
    """
    known = {folder: name for folder, name in _known_folders() if folder and name in (".", "~")}
    known |= {str(Path(sysconfig.get_path(kind)).parent): "..." for kind in ("purelib", "stdlib")}
    for folder in sorted(known, key=len, reverse=True):
        text = re.sub(rf"{_ROOT}{re.escape(folder[1:])}(?![\w@+~-]|\.\w)", known[folder], text)
    for pattern in _FOLDERS:
        text = pattern.sub(".../", text)
    return text


def shortened(value: str) -> str:
    """Do the same to a value, which counts as one path whatever spaces it has if it begins as one."""
    return without_paths(f'"{value}"')[1:-1] if "/" in value else value


def anonymous(text: str) -> str:
    """Return an error or a log with no absolute path, and without this machine's name."""
    text = without_paths(text)
    for name in dict.fromkeys((platform.node(), platform.node().partition(".")[0])):
        if len(name) > 1 and name != "localhost":
            text = re.sub(rf"{re.escape(name)}(?<![\w-].{{{len(name)}}})(?![\w-])", "<host>", text)
    return text


def _known_folders() -> list[tuple[str, str]]:
    """Return the current folder, those above it and the home, each with its relative name, the deepest first."""
    here, home = Path.cwd(), _home()
    above = [(str(folder), "/".join([".."] * up) or ".") for up, folder in enumerate((here, *here.parents))]
    homes = [(each, "~") for each in (home, os.path.realpath(home)) if home.startswith("/") and each != "/"]
    return sorted(((folder.rstrip("/"), name) for folder, name in (*above, *homes)), key=lambda pair: -len(pair[0]))


def _home() -> str:
    return os.path.expanduser("~")  # noqa: PTH111  It does not raise for a user who has none.
