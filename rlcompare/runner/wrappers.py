"""What a worker does to tell whether the wrappers that a stored run names are wrappers at all. It calls none."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from rlcompare.protocol.making import import_user_module


def other_callables(payload: Mapping[str, Any], _: object) -> list[str]:
    """Return the names that are no subclass of Gymnasium's Wrapper. "modules" has the module of each name."""
    found = {
        wrapper: getattr(import_user_module(module), wrapper.replace(":", ".").rpartition(".")[2], None)
        for wrapper, module in payload["modules"].items()
    }
    return [
        name for name, each in found.items() if not (isinstance(each, type) and issubclass(each, gymnasium.Wrapper))
    ]
