"""The user's folders, modules and variables as they are now, under names that hold in a store."""

import os
import re
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from rlcompare.dependencies import digests
from rlcompare.dependencies.records import ABSENT, BEHAVIOUR, Dependencies, Dependency, Kind, digest, parting

#: The variables that tell machines, shells and jobs apart, and those that rlcompare sets for its workers.
PLUMBING = re.compile(
    r"PATH|(DY)?LD_\w+|PYTHON\w+|VIRTUAL_ENV\w*|CONDA_\w+|(OLD)?PWD|HOME|USER(NAME)?|LOGNAME|HOST(NAME)?|SHELL|SHLVL|_"
    r"|TE?MP(DIR)?|(COLOR)?TERM|TERM_(PROGRAM|SESSION)\w*|COLUMNS|LINES|(NO|FORCE)_COLOR|LS_COLORS|LANG(UAGE)?|LC_\w+"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|WINDOWID|TMUX\w*|STY|JOURNAL_STREAM|INVOCATION_ID|(?i:(https?|ftp|all|no)_proxy)"
    r"|(VTE|GNOME|KONSOLE|KITTY|ALACRITTY|WEZTERM|ITERM|WT|WSL|VSCODE|JPY|GPG|XDG|SSH|DBUS|QT)_\w+"
    r"|(SLURMD?|SBATCH|SRUN|PBS|SGE|LSB|OMPI|PMIX?|PYTEST|RLCOMPARE|MALLOC|KMP)_\w+"
    r"|\w+_VISIBLE_DEVICES|\w+_NUM_THREADS|OPENCV_FOR_THREADS_NUM|TORCH\w*_CACHE_DIR"
)

_SITES = tuple(Path(folder) for folder in (*site.getsitepackages(), site.getusersitepackages()))
_STANDARD = Path(sysconfig.get_path("stdlib"))
_SYSTEM = ("/proc/", "/sys/", "/etc/", "/bin/", "/lib/", "/usr/bin/", "/usr/lib/", "/usr/share/fonts/")
_OURS = Path(__file__).parent.parent
_SHORTEST_SECRET = 4


def _package_at(path: str) -> tuple[Path, str] | None:
    """Return the folder and top-level name of the installed package that holds a file."""
    for folder in _SITES:
        if path.startswith(f"{folder}/"):
            return folder, digests.top_level(path.removeprefix(f"{folder}/"))
    return None


@lru_cache(2**12)
def is_users(path: str, packages: tuple[str, ...] = ()) -> bool:
    """Tell whether a file counts by its content. Of installed ones, only those in `packages` do."""
    if "/__pycache__/" in path or path.startswith((f"{_OURS}/", "<")):
        return False
    if installed := _package_at(path):
        folder, package = installed
        return package in packages or package not in ("", *digests.distributions(folder))
    return not path.startswith((f"{_STANDARD}/", f"{sys.prefix}/bin/", f"{sys.prefix}/lib/", *_SYSTEM))


def files_of(package: str) -> list[Path]:
    """Return a top-level module's file, or a package's folders. Nothing is imported."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            return list(map(Path, spec.submodule_search_locations or [spec.origin or ""] * spec.has_location))
    return []


class Project:
    """Names a file as Python would find it, from the current folder or the path. So the project may move."""

    def __init__(self) -> None:
        self.roots = list(dict.fromkeys(Path(os.path.abspath(folder)) for folder in ("", *sys.path)))
        self.variables = dict(os.environ)
        self.digests = digests.FileDigests()

    def dependency(self, kind: Kind, path: Path, content: str | None = None) -> Dependency:
        """A listing's path is its folder and pattern."""
        name, place = self.name(path)
        if place:
            digests.remember_place(path.parent)
        return Dependency(kind, name, place, content or self._content(kind, path))

    def variable(self, name: str) -> Dependency:
        return Dependency(Kind.VARIABLE, name, "", digests.variable_digest(name, self.variables.get(name)))

    def packages(self, path: Path) -> Iterator[Dependency]:
        """Yield the distributions that a file or a package's folder came with."""
        for root in self.roots:
            if str(path).startswith(f"{root}/"):
                package = digests.top_level(str(path).removeprefix(f"{root}/"))
                for name, version in digests.distributions(root).get(package, {}).items():
                    yield Dependency(Kind.PACKAGE, name, "", version)

    def name(self, path: Path) -> tuple[str, str]:
        """Return a name and, if that would not find the file again, a place."""
        names = [path.relative_to(root).as_posix() for root in self.roots if path.is_relative_to(root)]
        for name in sorted(names, key=len):
            if self._located(name) == path or not (_exists(path) or _exists(self._located(name))):
                return name, ""
        shared = Path(os.path.commonpath([path, self.roots[0]]))
        is_near = len(shared.parts) > 2 and not Path.home().is_relative_to(shared) and not names
        return os.path.relpath(path, self.roots[0]) if is_near else path.name, digests.place_of(path.parent)

    def hiding(self, dependency: Dependency, variables: Collection[str]) -> Dependency:
        """Where a file's name holds the value of one of these variables, write ${NAME} for that."""
        held = {value: name for name in sorted(variables) if (value := self.variables.get(name, "")) in dependency.name}
        values = sorted((value for value in held if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)
        if not values or dependency.kind is Kind.PACKAGE:
            return dependency
        pattern = "|".join(map(re.escape, values))
        return dependency._replace(name=re.sub(pattern, lambda found: f"${{{held[found[0]]}}}", dependency.name))

    def locate(self, dependency: Dependency) -> Path | None:
        """Return None for a file outside the project whose folder this user's cache does not know."""
        name = re.sub(r"\$\{(\w+)\}", lambda found: self.variables.get(found[1], found[0]), dependency.name)
        if not dependency.place:
            return self._located(name)
        if name.startswith("../") and _exists(near := self.roots[0] / name):
            return Path(os.path.normpath(near))
        return (folder := digests.folder_at(dependency.place)) and folder / Path(name).name

    def within_reach(self, record: Dependencies) -> Dependencies:
        """Leave out the files that cannot be found again from here."""
        return replace(record, seen=frozenset(each for each in record.seen if not each.place or self.locate(each)))

    def current(self, dependency: Dependency) -> str:
        """Return the digest that it has now."""
        if dependency.kind is Kind.VARIABLE:
            return self.variable(dependency.name).digest
        if dependency.kind is Kind.PACKAGE:
            installed = (each for root in self.roots for each in digests.distributions(root).values())
            return next((each[dependency.name] for each in installed if dependency.name in each), ABSENT)
        path = self.locate(dependency)
        return self._content(dependency.kind, path) if path else ABSENT

    def changes(self, stored: Dependencies, tried: Dependencies) -> dict[str, str]:
        """Return what is no longer as it was read, with its present digest. `tried` is what was read just now."""
        known = {each.content for each in tried.seen}
        with self.digests:
            counted = sorted(stored.joined(Dependencies(written=tried.written)).read)
            now = {each: self.current(each) for each in counted if each.content not in known}
        found = {each.name: content for each, content in now.items() if content != each.digest}
        if not found and (index := parting(stored.trace, tried.trace)) is not None:
            return {BEHAVIOUR: digest(tried.trace[index])}
        return found

    def _located(self, name: str) -> Path:
        return next(filter(_exists, (root / name for root in self.roots)), self.roots[0] / name)

    def _content(self, kind: Kind, path: Path) -> str:
        if kind is Kind.LISTING:
            return digests.listing_digest(path.parent, path.name.removeprefix("*"))
        with suppress(OSError):
            if digests.signature(path):
                return (self.digests.source(path).digest if kind is Kind.SOURCE else self.digests.file(path))[:16]
        return ABSENT


def _exists(path: Path) -> bool:
    return os.path.exists(path.parent if path.name.startswith("*") else path)
