"""Loading Tensorforce, and the few things that the adapter adds to it or takes away."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Callable
from unittest.mock import patch

os.environ.update(TF_NUM_INTEROP_THREADS="1", TF_NUM_INTRAOP_THREADS="1", TF_CPP_MIN_LOG_LEVEL="2")

import numpy as np
import tensorflow as tf
from tensorforce import util
from tensorforce.core.layers import Function
from tensorforce.core.parameters import Parameter

from rlcompare import RunError


def _refuse_layer(*_: Any, **__: Any) -> None:
    raise RunError("Tensorforce would evaluate the text of a function layer, and a config is data.")


Function.__init__ = _refuse_layer
util.try_import_module = lambda **_: None  # It would import any text that names none of its own modules.


class Followed(Parameter):
    """A parameter that `read` gives anew at each use, within `bounds`."""

    def __init__(self, *, read: Callable[[], float], bounds: tuple[float, float], **options: Any) -> None:
        self._read, self._bounds = read, bounds
        super().__init__(unit=None, **options)

    def min_value(self) -> float:
        return self.spec.py_type()(self._bounds[0])

    def max_value(self) -> float:
        return self.spec.py_type()(self._bounds[1])

    def final_value(self) -> float:
        return self.min_value()

    def parameter_value(self, *, step: None) -> Any:
        value = tf.numpy_function(lambda: self.spec.np_type()(self._read()), [], self.spec.tf_type())
        return tf.ensure_shape(value, ())


def allow_single_steps(model: Any) -> None:
    """With a trace_decay below 1, it fails on an episode of one step. Only terminated ones are that short here."""
    returns = model._terminal_experience_iterative

    def guarded(**episode: Any) -> Any:
        return tf.cond(episode["episode_length"] > 1, lambda: returns(**episode), lambda: episode["reward"])

    model._terminal_experience_iterative = guarded


@contextmanager
def tracing_evaluation(model: Any) -> Iterator[None]:
    """What is traced in here neither explores nor uses TensorFlow's generators, which cannot be set aside.

    It draws from NumPy's, which the core seeds for each evaluation and restores after it.
    """

    def drawn(draw: Callable[..., np.ndarray], shape: Any, *arguments: Any) -> Any:
        values = tf.numpy_function(lambda size, *rest: np.float32(draw(*rest, size)), [shape, *arguments], tf.float32)
        return tf.reshape(values, shape)

    draws: dict[str, Callable[..., Any]] = {
        "uniform": lambda shape, minval, maxval, dtype: drawn(np.random.uniform, shape, minval, maxval),
        "normal": lambda shape, dtype: drawn(np.random.standard_normal, shape),
        "gamma": lambda shape, alpha, dtype: drawn(np.random.standard_gamma, tf.shape(alpha), alpha),
    }
    with ExitStack() as stack:
        for name, draw in draws.items():
            stack.enter_context(patch.object(tf.random, name, draw))
        for noise in (model.exploration, model.variable_noise):
            stack.enter_context(patch.object(noise, "final_value", lambda: 0.0))
        yield
