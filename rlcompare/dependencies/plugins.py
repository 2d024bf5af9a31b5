"""The code of a plugin, found without running any of it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rlcompare.dependencies.project import Project, files_of, is_users
from rlcompare.dependencies.records import Dependencies, Dependency, Kind


def is_editable(package: str) -> bool:
    """Tell whether a package lies outside the installed ones, so that it can change while its version stands still."""
    return any(map(_is_users, files_of(package)))


def plugin_dependencies(modules: Iterable[str], whole: Iterable[str], own: tuple[str, ...]) -> Dependencies:
    """Return the code of these modules, and of the `whole` packages with all that they import.

    The packages in `own` count by their code even if they are installed.
    """
    project = Project()
    with project.digests:
        sources = {project.dependency(Kind.SOURCE, file) for name in set(modules) for file in _files_of_module(name)}
        return Dependencies(frozenset(sources.union(_code_of(project, whole, own, {"rlcompare"})))).new_edition()


def _files_of_module(module: str) -> Iterator[Path]:
    top, *inner = module.split(".")
    for path in (location.joinpath(*inner) for location in files_of(top)):
        yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


def _code_of(project: Project, names: Iterable[str], own: tuple[str, ...], done: set[str]) -> Iterator[Dependency]:
    new = set(names) - done
    done |= new
    for path in (path for name in new for path in files_of(name)):
        yield from project.packages(path)
        if not _is_users(path, own):
            continue
        for file in filter(Path.is_file, path.rglob("*.py") if path.is_dir() else [path]):
            yield project.dependency(Kind.SOURCE if file.suffix == ".py" else Kind.FILE, file)
            yield from _code_of(project, project.digests.source(file).imports, own, done)


def _is_users(path: Path, own: tuple[str, ...] = ()) -> bool:
    return is_users(f"{path}/" if path.is_dir() else str(path), own)
