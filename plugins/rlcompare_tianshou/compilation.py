"""Compiling Tianshou's numba functions on import, which the workers' server does once and no run's clock counts."""

import numpy as np
from tianshou.algorithm import algorithm_base
from tianshou.data import SegmentTree, VectorReplayBuffer
from tianshou.data.buffer import manager
from tianshou.data.utils import segtree

_JITTED = (
    algorithm_base._gae,
    algorithm_base._nstep_return,
    manager._prev_index,
    manager._next_index,
    segtree._setitem,
    segtree._reduce,
    segtree._get_prefix_sum_idx,
)


def signatures() -> list[list[object]]:
    """Return the argument types for which each function has been compiled so far."""
    return [list(function.signatures) for function in _JITTED]


def _compile() -> None:
    for function in _JITTED:
        function.enable_caching()  # On disk, so that only the first command ever pays the seconds.
    algorithm_base.Policy._compile()
    VectorReplayBuffer(2, 1)
    tree = SegmentTree(2)
    for priority in (1.0, np.float32(1)):  # What a new transition gets. The tree itself compiles only for arrays.
        tree[np.array([0])] = priority


_compile()
COMPILED_AHEAD = signatures()
