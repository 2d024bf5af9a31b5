"""Compiling Tianshou's numba functions ahead of training, so that no run's clock counts it."""

from tianshou.algorithm import algorithm_base
from tianshou.data import VectorReplayBuffer
from tianshou.data.buffer import manager

JITTED = (algorithm_base._gae, algorithm_base._nstep_return, manager._prev_index, manager._next_index)


def compile_all() -> None:
    """Compile for the argument types that training uses. Numba's disk cache cuts five seconds to a fraction of one."""
    for function in JITTED:
        function.enable_caching()
    algorithm_base.Policy._compile()
    VectorReplayBuffer(2, 1)
