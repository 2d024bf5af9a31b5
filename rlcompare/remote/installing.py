"""Making an environment from pins, with uv."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from rlcompare.adapter.declaration import Library, Pins
from rlcompare.errors import InputError
from rlcompare.remote.cache import Cached
from rlcompare.remote.home import Home, child_variables
from rlcompare.remote.placing import MAIN_PYTHON, Placed


def install_homes(libraries: Iterable[Library], quiet: bool = False) -> None:
    """Make the environments that the libraries lack. Every interpreter is looked for before anything is downloaded."""
    homes = {each.title: each.home for each in libraries if isinstance(each, Placed) and each.home.pins}
    lacking = [home for home in homes.values() if not Cached.of(home).is_ready]
    for home in lacking:
        _interpreter(home)
    for home in lacking:
        install(home, quiet)


def install(home: Home, quiet: bool = False) -> None:
    """Make one environment, or wait for the command that is at it. Progress goes to stderr."""
    cached = Cached.of(home)
    if cached.is_ready:
        return
    if not quiet:
        print(f"Making an environment for {home.title} in {cached.folder}. This is done once.", file=sys.stderr)
    try:
        with cached.claim(), cached.lock() as lock:
            if not cached.is_ready:
                cached.clear()
                try:
                    _make(home, cached, lock.fileno(), quiet)
                except BaseException:
                    cached.clear()
                    raise
    except OSError as error:
        raise InputError(
            f"Cannot make an environment for {home.title}: {error}. Set RLCOMPARE_CACHE to a folder that can hold it."
        ) from None


def _make(home: Home, cached: Cached, lock: int, quiet: bool) -> None:
    """uv inherits the descriptor `lock`, so that if it outlives a killed command, the next one waits for it."""
    pins, folder = Pins(**home.pins or {}), cached.folder

    def uv(*arguments: str | Path) -> None:
        # On a terminal uv draws its own bars. Its last words are then above ours.
        seen = not quiet and sys.stderr.isatty()
        errors = None if seen else subprocess.PIPE
        done = _uv(arguments, folder.parent, stdout=subprocess.DEVNULL, stderr=errors, pass_fds=[lock])
        if done.returncode:
            words = "says why above." if seen else f"says:\n{done.stderr.strip()}"
            raise InputError(f"Cannot make an environment for {home.title}. uv {words}")

    uv("venv", "--quiet", "--no-project", "--python", _interpreter(home), folder)
    # Unless a plugin pins torch, uv must not even resolve it: the build that it would choose weighs gigabytes.
    named = {canonicalize_name(Requirement(text).name) for text in pins.requirements}
    kept_out = [*pins.shared, *({"torch"} - named)]
    (folder / "overrides.txt").write_text("".join(f"{name}; sys_platform == 'none'\n" for name in kept_out))
    (folder / "build.txt").write_text("\n".join(pins.build))
    # uv splits these two options at spaces, so their paths are relative.
    files = ["--overrides", f"{folder.name}/overrides.txt", "--build-constraints", f"{folder.name}/build.txt"]
    for requirements, options in ((pins.requirements, []), (pins.alone, ["--no-deps"])):
        if requirements:
            if not quiet:
                print(f"Installing {', '.join(requirements)}", file=sys.stderr, flush=True)
            uv("pip", "install", "--python", cached.python, *files, *options, "--", *requirements)
    (site,) = folder.glob("lib/python*/site-packages")
    _link(pins.shared, site)
    cached.record({"library": home.library, "version": home.version, "python": site.parent.name.removeprefix("python")})


def _link(names: Sequence[str], site: Path) -> None:
    """Put links to the main environment's distributions, and to what they need and is not there, into `site`."""
    there = {str(canonicalize_name(each.name)) for each in metadata.distributions(path=[str(site)])}
    for distribution in _with_dependencies(names, there):
        for top in {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}:
            if not os.path.lexists(site / top):  # Several distributions may share one folder, as NVIDIA's do.
                (site / top).symlink_to(str(distribution.locate_file(top)))


def _with_dependencies(names: Iterable[str], seen: set[str]) -> Iterator[metadata.Distribution]:
    for requirement in map(Requirement, names):
        if (name := canonicalize_name(requirement.name)) not in seen:
            seen.add(name)
            for distribution in metadata.distributions(name=name):
                yield distribution
                needs = [
                    str(need)
                    for need in map(Requirement, distribution.requires or ())
                    if not need.marker or any(need.marker.evaluate({"extra": x}) for x in ("", *requirement.extras))
                ]
                yield from _with_dependencies(needs, seen)
                break


def _interpreter(home: Home) -> str:
    if (wanted := (home.pins or {})["python"]) in (None, MAIN_PYTHON):
        return sys.executable
    # uv sees only those of pyenv's interpreters that are switched on.
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob(f"versions/{wanted}.*/bin")
    path = os.pathsep.join([*map(str, sorted(pyenv)), os.environ.get("PATH", "")])
    done = _uv(["python", "find", "--system", "--no-project", wanted], Path("/"), path, capture_output=True)
    if done.returncode:
        raise InputError(
            f"{home.title} needs Python {wanted}, and none was found. Install it with pyenv or uv, or put "
            f"python{wanted} on PATH; or name an interpreter that has the library, as in --lib NAME@PATH."
        )
    return done.stdout.strip()


def _uv(
    arguments: Sequence[str | Path], folder: Path, path: str | None = None, **options: object
) -> "subprocess.CompletedProcess[str]":
    """Run uv in `folder`, away from any project's settings. It never downloads an interpreter."""
    variables = child_variables() | {"UV_PYTHON_DOWNLOADS": "never"} | ({"PATH": path} if path else {})
    command = [find_uv_bin(), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, text=True, **options)  # type: ignore[call-overload]
