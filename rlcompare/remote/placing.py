"""From `sb3==2.3.2` or `sb3@PATH` to a library with a home and versions. Nothing is installed or imported for this."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from rlcompare.adapter.declaration import Library, Pins
from rlcompare.errors import InputError
from rlcompare.remote.home import Home, child_variables, source_digest

_OLDEST_PYTHON = (3, 7)
MAIN_PYTHON = "{}.{}".format(*sys.version_info)
#: What does an agent's arithmetic, where it is installed.
_COMMON = ("numpy", "torch", "gymnasium")
#: An interpreter of the user's may have another of these than the one that a plugin pins.
_OTHER_ENGINES = ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "jax", "jaxlib")

_SURVEY = """
import sys
del sys.path[0]
import json, importlib.util as util
specs = {name: util.find_spec(name) for name in sys.argv[1:]}
print()
print(json.dumps([sys.version_info[:2], sys.path, {name: spec and spec.origin for name, spec in specs.items()}]))
"""


class Selector(NamedTuple):
    """One item of `--lib`: NAME, then optionally ==VERSION, then optionally @PATH."""

    name: str
    version: str | None
    path: str | None

    @classmethod
    def parse(cls, text: str) -> "Selector":
        found = re.fullmatch(r"([^=<>~!@]*?)\s*(?:==\s*([^=<>~!@]+?))?\s*(?:@\s*(.+))?", text)
        if not found:
            raise InputError(f"Cannot read the library {text!r}. Write it as sb3, sb3==2.3.2 or sb3@PATH.")
        return cls(*found.groups())


@dataclass(frozen=True)
class Placed(Library):
    """A library whose agents live in another process."""

    home: Home = field(kw_only=True)
    #: The library's distributions by name, and as "agent.NAME" what else in its environment decides the result.
    found: Mapping[str, str] = field(kw_only=True)

    @property
    def title(self) -> str:
        return self.home.title


def home_of(library: Library) -> dict[str, Any] | None:
    """Return what a job needs to reach a library's agents, or None if they live in the worker."""
    return asdict(library.home) if isinstance(library, Placed) else None


def pinned_version(library: Library) -> str | None:
    return _exact_versions(library.pins).get(canonicalize_name(library.distributions[0])) if library.pins else None


def place(library: Library, selector: Selector, folder: Path = Path()) -> Library:
    """Find where a library is to run. A relative path starts at `folder`."""
    if not (library.pins or selector.version or selector.path):
        return library
    path = (folder / Path(selector.path).expanduser()).absolute() if selector.path else None
    version = _version(library, selector.version) if selector.version else None
    title = library.name + (f"=={version}" if version else "") + (f"@{path}" if path else "")
    if path and not path.exists():
        raise InputError(f"There is no {path}. After {library.name}@ comes a Python interpreter or a checkout.")
    python = next((file for file in (path, path / "bin" / "python") if file.is_file()), None) if path else None
    if python and version:
        raise InputError(f"{title} names both a version and an interpreter, which has its own. Leave one out.")

    first = library.distributions[0]
    if python or not (library.pins or version):
        python = python or Path(sys.executable)
        found, checkout = _survey(library, python)
        library = _release(library, found[first], f"{python} has")
        home = Home(title, library.name, found[first], python=str(python))
    else:
        library = _release(library, version, "you asked for") if version else library
        pins = _pins(library, version)
        found, checkout = _pinned(library, pins), {}
        home = Home(title, library.name, found[first], pins=asdict(pins))
    if path and path.is_dir() and python != path / "bin" / "python":
        checkout |= _checkout(library, path)
    if checkout:
        home = replace(home, checkout=checkout, source=source_digest(checkout))
        if len(checkout) < len(packages_of(library)):  # The first distribution may be among those that it leaves out.
            found[f"agent.{first}"] = found[first]
        found |= {first: f"checkout-{home.source:.8}", "agent.source": str(home.source)}
    return Placed(**{each.name: getattr(library, each.name) for each in fields(Library)}, home=home, found=found)


def _version(library: Library, text: str) -> str:
    if not library.versions:
        raise InputError(f"The plugin of {library.name} declares no range of versions, so none can be chosen.")
    try:
        version = Version(text)
    except InvalidVersion:
        raise InputError(f"{text!r} is not one version of {library.name}. Write it in full, like 2.3.2.") from None
    is_short = str(version) == version.base_version and len(version.release) < 3
    return f"{version.major}.{version.minor}.0" if is_short else str(version)


def _release(library: Library, version: str, whence: str) -> Library:
    if library.versions and not SpecifierSet(library.versions).contains(version, prereleases=True):
        raise InputError(
            f"The adapter of {library.name} works with {library.distributions[0]}{library.versions}, "
            f"and {whence} {version}. Choose a version in that range."
        )
    return library.release(Version(version).release) if library.release else library


def _pins(library: Library, version: str | None) -> Pins:
    pins = library.pins or Pins((), shared=_COMMON)
    if not version:
        return pins
    own = canonicalize_name(library.distributions[0])

    def is_own(text: str) -> bool:
        return canonicalize_name(Requirement(text).name) == own

    def moved(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"{re.split('[=<>~!]', text)[0]}=={version}" if is_own(text) else text for text in texts)

    if not any(map(is_own, (*pins.requirements, *pins.alone))):
        pins = replace(pins, requirements=(own, *pins.requirements))
    return replace(pins, requirements=moved(pins.requirements), alone=moved(pins.alone))


def _exact_versions(pins: Pins) -> dict[str, str]:
    """Return the versions that an environment will have, as far as the pins say."""
    return {
        canonicalize_name(requirement.name): clause.version
        for requirement in map(Requirement, (*pins.requirements, *pins.alone))
        for clause in requirement.specifier
        if clause.operator == "==" and "*" not in clause.version
    } | {canonicalize_name(name): metadata.version(name) for name in pins.shared}


def _pinned(library: Library, pins: Pins) -> dict[str, str]:
    versions = _exact_versions(pins)
    if loose := [name for name in (*library.distributions, "numpy") if canonicalize_name(name) not in versions]:
        raise InputError(f"The plugin of {library.name} must pin {loose[0]} exactly: its version decides the result.")
    return _keyed(library, versions, pins.python or MAIN_PYTHON)


def _keyed(library: Library, versions: dict[str, str], python: str) -> dict[str, str]:
    own = {name: versions.pop(canonicalize_name(name)) for name in library.distributions}
    return own | {f"agent.{name}": version for name, version in {"python": python, **versions}.items()}


def packages_of(library: Library) -> tuple[str, ...]:
    return library.packages or tuple(name.lower().replace("-", "_") for name in library.distributions)


def _survey(library: Library, python: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Return what an interpreter has: versions, and the packages that it takes from a checkout."""
    try:
        command = [str(python), "-c", _SURVEY, *packages_of(library)]
        answer = subprocess.run(
            command, env=child_variables(), stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=60
        )
        release, path, origins = json.loads(answer.stdout.splitlines()[-1])
        if tuple(release) < _OLDEST_PYTHON:
            raise ValueError
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        raise InputError(f"{python} does not run as Python 3.7 or later.") from None
    pinned = (*_exact_versions(library.pins), *_OTHER_ENGINES) if library.pins else ()
    names = (*library.distributions, *_COMMON, *pinned)
    there = {canonicalize_name(name): next(iter(metadata.distributions(name=name, path=path)), None) for name in names}
    if missing := [name for name in (*library.distributions, "numpy") if not there[canonicalize_name(name)]]:
        raise InputError(f"{python} lacks {' and '.join(missing)}. Run: {python} -m pip install {' '.join(missing)}")
    # An editable install changes while its version stands still, so it counts as a checkout.
    sites = {Path(str(each.locate_file(""))) for each in there.values() if each and each.read_text("INSTALLER")}
    folders = {name: Path(origin).parent for name, origin in origins.items() if origin}
    checkout = {name: str(at.parent) for name, at in folders.items() if at.name == name and at.parent not in sites}
    versions = {str(name): each.version for name, each in there.items() if each}
    return _keyed(library, versions, "{}.{}".format(*release)), checkout


def _checkout(library: Library, path: Path) -> dict[str, str]:
    found = {
        package: str(folder)
        for package in packages_of(library)
        for folder in (path / "src", path)
        if (folder / package / "__init__.py").is_file()
    }
    if not found:
        raise InputError(
            f"{path} is neither a Python environment nor a checkout of {library.name}: "
            f"it holds no bin/python and no package {' or '.join(packages_of(library))}."
        )
    return found
