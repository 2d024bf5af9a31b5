"""Where an agent lives: plain data, which a job carries to its worker."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Home:
    #: The library with any version and path that the user named, and its plain name and installed version.
    title: str
    library: str
    version: str
    #: An interpreter that exists already, or else the fields of the `Pins` that an environment is made from.
    python: str | None = None
    pins: Mapping[str, Any] | None = None
    #: For each package that comes from a checkout, the folder that holds it; and the digest of them all.
    checkout: Mapping[str, str] = field(default_factory=dict)
    source: str | None = None


def source_digest(checkout: Mapping[str, str]) -> str:
    """Hash the name and content of every file in a checkout's packages, wherever the checkout lies."""
    digest = hashlib.sha256()
    for package, folder in sorted(checkout.items()):
        for file in sorted(_files(Path(folder, package))):
            digest.update(os.fsencode(file.relative_to(folder)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:16]


def _files(package: Path) -> Iterable[Path]:
    for folder, folders, files in os.walk(package, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__" and not name.startswith(".")]
        paths = (Path(folder, name) for name in files if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def child_variables() -> dict[str, str]:
    """Return the variables for another interpreter: ours, less those that would show it our packages."""
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
