"""Pickling an environment, where that can be trusted to keep its state."""

import io
import pickle
import random
import sys
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

_OWN_PICKLING = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")


class _Wary(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # An environment may hold a global generator, as a SciPy distribution does. Its copy must hold that very one.
        for module, name in (
            (random, "_inst"),
            (np.random.mtrand, "_rand"),
            (sys.modules.get("torch"), "default_generator"),
        ):
            if module and value is getattr(module, name):
                return getattr, (module, name)
        kind = type(value)
        # MuJoCo's and Box2D's environments pickle without an error, and come back as they were first made.
        pickles_itself = isinstance(value, gymnasium.Env) and any(
            getattr(kind, name, None) is not getattr(object, name, None) for name in _OWN_PICKLING
        )
        if pickles_itself or hasattr(kind, "__del__"):  # What has to be freed lies outside the object.
            raise pickle.PicklingError(kind)
        return super().reducer_override(value)


def copied(value: Any) -> bytes | None:
    file = io.BytesIO()
    try:
        _Wary(file).dump(value)
    except Exception:
        return None
    return file.getvalue()


def restored(copy: bytes) -> Any:
    try:
        return pickle.loads(copy)
    except Exception:
        return None
