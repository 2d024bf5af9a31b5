"""Where presets lie: in configs/presets/, or in a plugin's folder. Listing them reads none."""

from collections.abc import Iterable
from pathlib import Path

from rlcompare.adapter.declaration import Library

_PACKAGE = Path(__file__).parent.parent
#: A wheel carries the configs inside the package; a checkout has them beside it.
SHIPPED = (_PACKAGE / "_configs" if (_PACKAGE / "_configs").is_dir() else _PACKAGE.parent / "configs") / "presets"


def is_config_path(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml", ".json"))


def all_presets(libraries: Iterable[Library]) -> dict[str, Path]:
    """Return the presets by name. A plugin cannot replace a shipped one."""
    folders = [*(Path(library.presets) for library in libraries if library.presets is not None), SHIPPED]
    return {path.stem: path for folder in folders for path in sorted(folder.iterdir()) if is_config_path(path.name)}
