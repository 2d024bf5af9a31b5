"""Loading RLgraph, and the components that the adapter adds to it."""

from __future__ import annotations

import logging
import os
import tempfile
import warnings
from typing import Any, Callable

import numpy as np

os.environ.update(RLGRAPH_BACKEND="tf", RLGRAPH_DISTRIBUTED_BACKEND="distributed_tf", TF_CPP_MIN_LOG_LEVEL="2")

logging.disable(logging.WARNING)  # Building one agent would log hundreds of lines.

# On import it reads a config from its home, or else writes one there.
with tempfile.TemporaryDirectory() as os.environ["RLGRAPH_HOME"], warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import rlgraph
    import tensorflow as tf
    from rlgraph import agents, spaces
    from rlgraph.components.common.time_dependent_parameters import TimeDependentParameter
    from rlgraph.components.neural_networks.value_function import ValueFunction
    from rlgraph.components.optimizers.local_optimizers import AdamOptimizer
    from rlgraph.graphs.tensorflow_executor import TensorFlowExecutor
    from rlgraph.utils.decorators import rlgraph_api

__all__ = ["DQN", "PPO", "Adam", "Followed", "Value", "spaces"]

# It would draw a graph that fails to build and open a viewer, and write each one that builds to the user's home.
rlgraph.get_config()["GRAPHVIZ_RENDER_BUILD_ERRORS"] = False
TensorFlowExecutor.setup_summaries = lambda self, hooks: None

DQN = agents.DQNAgent


class Followed(TimeDependentParameter):
    """A parameter that `read` gives anew at each use. RLgraph's own schedules have two ends and no more."""

    def __init__(self, read: Callable[[], float], scope: str = "followed", **options: Any) -> None:
        super().__init__(scope=scope, **options)
        self._read = read

    @rlgraph_api
    def _graph_fn_get(self, time_percentage: Any = None) -> Any:
        return self.placeholder()

    def placeholder(self) -> Any:
        return tf.reshape(tf.py_func(lambda: np.float32(self._read()), [], tf.float32), ())


class Adam(AdamOptimizer):
    """RLgraph's passes no epsilon on to TensorFlow."""

    def __init__(self, epsilon: float = 1e-8, **options: Any) -> None:
        super().__init__(**options)
        self._epsilon = epsilon

    def check_input_spaces(self, input_spaces: Any, action_space: Any = None) -> None:
        self.optimizer = tf.train.AdamOptimizer(self.learning_rate.placeholder(), self.beta1, self.beta2, self._epsilon)


class Value(ValueFunction):
    """RLgraph's takes no initial values for its output layer."""

    def __init__(self, head: dict[str, np.ndarray], **options: Any) -> None:
        self._head = head
        super().__init__(**options)

    def build_value_function(self) -> None:
        self.value_layer_spec.update(self._head)
        super().build_value_function()


class PPO(agents.PPOAgent):
    """Also gives its policy's outputs, so that evaluation can draw without moving TensorFlow's generator."""

    def define_graph_api(self) -> None:
        super().define_graph_api()

        @rlgraph_api(component=self.root_component)
        def get_outputs(root: Any, states: Any) -> Any:
            return self.policy.get_adapter_outputs(self.preprocessor.preprocess(states))["adapter_outputs"]
