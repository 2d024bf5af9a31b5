"""Compare reinforcement-learning libraries under one config and one evaluation protocol.

Every public name is here, for users and for plugins. Each is imported on first use, so that `import rlcompare` loads
neither pandas nor torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_MODULES = {
    "analysis.comparison": ["compare"],
    "errors": ["InputError", "RlcompareError", "RunError"],
    "reporting.page": ["report"],
    "reporting.plotting": ["plot"],
    "store.exporting": ["export"],
    "store.importing": ["import_results"],
    "store.read": ["load"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlcompare' has no attribute {name!r}")
    return getattr(import_module(f"rlcompare.{_HOMES[name]}"), name)
