"""What `--device auto` chooses."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from rlcompare.plan.facts import EnvFacts

#: Multiplications in one batch's pass through a network, from which a GPU should be the faster: one core then needs
#: about a millisecond, which is more than starting the operations on a GPU costs.
_WORTH_A_GPU = 1e7


def pays_on_a_gpu(settings: Mapping[str, Any], env: EnvFacts) -> bool:
    """Below a certain size, starting each operation on a GPU takes longer than doing it on the CPU."""
    work, features = 0, env.values
    for channels, *sides in env.images:
        for filters, kernel, stride, padding in settings.get("conv_layers", ()):
            sides = [(side + 2 * padding - kernel) // stride + 1 for side in sides]
            work, channels = work + math.prod(sides) * filters * channels * kernel**2, filters
        size = channels * math.prod(sides)
        work += size * (settings.get("image_features") or 0)
        features += settings.get("image_features") or size
    work += sum(map(math.prod, pairwise([features, *settings.get("hidden_sizes", ())])))
    return work * (settings.get("batch_size") or settings.get("rollout_steps") or 1) >= _WORTH_A_GPU
