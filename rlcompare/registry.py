"""Finding the libraries that plugins declare."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import pluggy

from rlcompare.adapter.declaration import ACTION_KINDS, NEEDS, OBSERVATION_KINDS, Algorithm, Library
from rlcompare.errors import InputError, suggestion
from rlcompare.remote.placing import Placed, Selector, place
from rlcompare.spec.settings import SHARED, settings_of

GROUP = "rlcompare"
hookspec = pluggy.HookspecMarker(GROUP)


class Hooks:
    @hookspec
    def rlcompare_libraries(self) -> Iterable[Library]:
        """Return the libraries that this plugin wraps, without importing them."""
        raise NotImplementedError


@dataclass(frozen=True)
class Registry:
    libraries: Mapping[str, Library]
    #: What is wrong with each plugin that was left out, by its name.
    problems: Mapping[str, str]
    #: The module that declares each library, unless that is one of rlcompare's own.
    modules: Mapping[str, str] = field(default_factory=dict)

    def find(self, name: str, folder: Path = Path()) -> Library:
        """Find a library as `--lib` names it, with any version or path. A relative path starts at `folder`."""
        selector = Selector.parse(name)
        library = self.declared(selector.name)
        if selector.version and _folded(selector.name) in map(_folded, library.distributions[1:]):
            raise InputError(f"A version is that of {library.distributions[0]}: write {library.name}==VERSION.")
        return place(library, selector, folder)

    def declared(self, name: str) -> Library:
        """Find a declaration by the library's own name or by that of one of its distributions."""
        by_name = {
            _folded(distribution): library
            for library in reversed(list(self.libraries.values()))
            for distribution in library.distributions
        } | {_folded(own): library for own, library in self.libraries.items()}
        if _folded(name) in by_name:
            return by_name[_folded(name)]
        if name in self.problems:
            raise InputError(self.problems[name])
        raise InputError(f"There is no library {name!r}. {suggestion(name, self.libraries)}")

    def select(self, names: Iterable[str], folder: Path = Path()) -> list[Library]:
        """Return the named libraries, which must be installed or have a home. "all" is those installed here."""
        chosen: dict[str, Library] = {}
        for name in names:
            if name.lower() == "all":
                chosen |= {own: library for own, library in self.libraries.items() if installed_versions(library)}
                continue
            library = self.find(name, folder)
            if not installed_versions(library):
                raise InputError(f"The library {library.name} is not installed. Run: {install_command(library)}")
            chosen[library.title] = library
        return list(chosen.values())


def discover() -> Registry:
    """Ask each installed plugin for its libraries. One that fails is reported, and the others are kept."""
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(Hooks)
    libraries: dict[str, Library] = {}
    problems: dict[str, str] = {}
    modules: dict[str, str] = {}
    # Our own come first, so that a plugin which repeats one of their names is the one left out.
    for entry in sorted(
        metadata.entry_points(group=GROUP), key=lambda entry: (_origin(entry) != GROUP, _origin(entry))
    ):
        try:
            plugin = entry.load()
            manager.register(plugin, f"{_origin(entry)}:{entry.name}")
            others = [other for other in manager.get_plugins() if other is not plugin]
            answers = manager.subset_hook_caller("rlcompare_libraries", others)()
            declared = _checked([library for answer in answers for library in answer], libraries)
            libraries |= declared
            modules |= dict.fromkeys(declared if _origin(entry) != GROUP else (), entry.module)
        except (Exception, SystemExit) as error:
            problems[entry.name] = (
                f"The plugin {entry.name!r} from {_origin(entry)} was left out: {type(error).__name__}: {error}"
            )
    return Registry(libraries, problems, modules)


def installed_versions(library: Library) -> dict[str, str]:
    """Return the version of each of a library's distributions, or nothing if any is missing.

    One with a home has those of its home. A bare declaration with pins has none, whatever is installed here.
    """
    if isinstance(library, Placed):
        return dict(library.found)
    if library.pins:
        return {}
    try:
        return {name: metadata.version(name) for name in library.distributions}
    except metadata.PackageNotFoundError:
        return {}


def install_command(library: Library) -> str:
    return library.install or f"pip install {' '.join(library.distributions)}"


def algorithms_of(library: Library) -> dict[str, Algorithm]:
    of_files = [library.config_files.algorithm] if library.config_files else []
    return {algorithm.name: algorithm for algorithm in (*library.algorithms, *of_files)}


def _checked(declared: list[Library], known: Mapping[str, Library]) -> dict[str, Library]:
    if not declared:
        raise ValueError("it declares no library; mark a function rlcompare_libraries with @rlcompare.hookimpl")
    result: dict[str, Library] = {}
    for library in declared:
        if not isinstance(library, Library):
            raise TypeError(f"rlcompare_libraries must return a list of Library, and gave {library!r}")
        if _folded(library.name) in {"all", *map(_folded, known), *map(_folded, result)}:
            raise ValueError(f"the library name {library.name!r} is taken")
        if isinstance(library.distributions, str) or not library.distributions:
            raise ValueError(f"{library.name} must give its distributions as a tuple of one or more names")
        if len(algorithms_of(library)) < len(library.algorithms) + bool(library.config_files):
            raise ValueError(f"{library.name} declares two algorithms with one name")
        if library.presets is not None and not Path(library.presets).is_dir():
            raise ValueError(f"the presets of {library.name} are not in a folder: {library.presets}")
        if library.pins and library.pins.python and library.pins.shared:
            raise ValueError(f"{library.name} names a Python of its own, so it cannot share {library.pins.shared[0]}")
        for algorithm in algorithms_of(library).values():
            _check_algorithm(algorithm)
        result[library.name] = library
    return result


def _check_algorithm(algorithm: Algorithm) -> None:
    if algorithm.like is not None and algorithm.like not in SHARED:
        raise ValueError(f"{algorithm.name} cannot be like {algorithm.like!r}. {suggestion(algorithm.like, SHARED)}")
    shared = SHARED.get(algorithm.like or algorithm.name, {})
    if (algorithm.defaults or algorithm.without) and algorithm.name in SHARED:
        raise ValueError(f"{algorithm.name} is a shared algorithm, so it has the same defaults in every library")
    if redefined := [name for name in algorithm.settings if name in shared and name not in algorithm.without]:
        raise ValueError(f"{algorithm.name} redefines the shared setting {redefined[0]!r}")
    known = ["n_envs", *shared, *algorithm.settings]
    if unknown := [name for name in algorithm.mapping if name not in known]:
        raise ValueError(f"{algorithm.name} maps {unknown[0]!r}, which is no setting. {suggestion(unknown[0], known)}")
    settings_of(algorithm)
    for part, words in (("actions", ACTION_KINDS), ("observations", OBSERVATION_KINDS), ("needs", NEEDS)):
        if unknown := [word for word in getattr(algorithm, part) if word not in words]:
            raise ValueError(f"{algorithm.name} has {unknown[0]!r} in {part}. {suggestion(unknown[0], words)}")


def _origin(entry: metadata.EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def _folded(name: str) -> str:
    return name.lower().replace("_", "-")
