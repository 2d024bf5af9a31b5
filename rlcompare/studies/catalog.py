"""What can run here. The plain functions import neither pandas nor any library, so that `list` answers at once."""

from typing import TYPE_CHECKING, Any

from rlcompare.registry import Registry, discover, install_command, installed_versions
from rlcompare.spec.preset_files import all_presets

if TYPE_CHECKING:
    import pandas as pd


def libraries() -> "pd.DataFrame":
    """Return a row for each algorithm of each library. `version` is missing where the library is not installed."""
    import pandas as pd

    return pd.DataFrame(library_rows(discover()))


def presets() -> "pd.DataFrame":
    """Return each preset's name and file."""
    import pandas as pd

    return pd.DataFrame(preset_rows(discover()))


def library_rows(registry: Registry) -> list[dict[str, Any]]:
    rows = []
    for library in registry.libraries.values():
        version = installed_versions(library).get(library.distributions[0])
        known = {"library": library.name, "version": version, "install": None if version else install_command(library)}
        rows += [{**known, "algorithm": each.name, "actions": list(each.actions)} for each in library.algorithms]
    return rows


def preset_rows(registry: Registry) -> list[dict[str, Any]]:
    return [
        {"preset": name, "path": str(path)} for name, path in sorted(all_presets(registry.libraries.values()).items())
    ]
