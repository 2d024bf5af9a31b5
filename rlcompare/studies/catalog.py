"""What can run here. The plain functions import neither pandas nor any library, so that `list` answers at once."""

from typing import TYPE_CHECKING, Any

from rlcompare.registry import Registry, discover, install_command, installed_versions
from rlcompare.remote.cache import cached_rows, remove_cached
from rlcompare.remote.placing import pinned_version
from rlcompare.spec.preset_files import all_presets

if TYPE_CHECKING:
    import pandas as pd

    from rlcompare.spec.request import Names

_MARKS = {"Box": "B", "Discrete": "D", "MultiDiscrete": "MD", "MultiBinary": "MB", "Image": "I"}
LEGEND = (
    "Actions: B Box, D Discrete, MD MultiDiscrete, MB MultiBinary. Observations: all take vectors, Discrete, Dict and "
    "Tuple; I also takes images."
)


def libraries() -> "pd.DataFrame":
    """Return a row for each algorithm of each library.

    `version` is missing where the library is not installed here. One with an environment of its own has `pinned`.
    """
    import pandas as pd

    return pd.DataFrame(library_rows(discover()))


def presets() -> "pd.DataFrame":
    """Return each preset's name and file."""
    import pandas as pd

    return pd.DataFrame(preset_rows(discover()))


def installations() -> "pd.DataFrame":
    """Return the `library`, `version`, `python` and `path` of each environment that was made for a library."""
    import pandas as pd

    return pd.DataFrame(cached_rows(), columns=["library", "version", "python", "path"])


def uninstall(lib: "Names") -> list[str]:
    """Remove such environments by library, as "sb3==2.3.2", or "all", and return their folders."""
    from rlcompare.spec.study import listed

    return remove_cached(listed(lib))


def library_rows(registry: Registry) -> list[dict[str, Any]]:
    rows = []
    for library in registry.libraries.values():
        version = installed_versions(library).get(library.distributions[0])
        pinned = pinned_version(library)
        install = None if version or pinned else install_command(library)
        known = {"library": library.name, "version": version, "pinned": pinned, "install": install}
        rows += [
            {**known, "algorithm": each.name, "resumable": each.resumable}
            | {name: list(getattr(each, name)) for name in ("actions", "observations", "needs")}
            for each in library.algorithms
        ]
    return rows


def matrix(rows: list[dict[str, Any]]) -> list[list[str]]:
    """Return a line for each algorithm: its name, then a cell for each library in the order of `rows`."""
    cells = {
        (row["algorithm"], row["library"]): " ".join(
            mark for kind, mark in _MARKS.items() if kind in (*row["actions"], *row["observations"])
        )
        for row in rows
    }
    algorithms, names = (dict.fromkeys(row[key] for row in rows) for key in ("algorithm", "library"))
    return [[algorithm, *(cells.get((algorithm, name), "-") for name in names)] for algorithm in algorithms]


def preset_rows(registry: Registry) -> list[dict[str, Any]]:
    return [
        {"preset": name, "path": str(path)} for name, path in sorted(all_presets(registry.libraries.values()).items())
    ]
