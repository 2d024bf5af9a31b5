"""Tianshou's TRPO divides zero by zero in two places. Its updates are left as they are, and the fault is named."""

from typing import Any

import torch
from tianshou.algorithm import TRPO
from torch import nn

from rlcompare import RunError

_EQUAL_ADVANTAGES = (
    "all advantages of a rollout were equal, and it divides them by their deviation with no epsilon. This happens "
    "where every step earns the same, as on a solved task with one state. The fault is Tianshou's, and "
    "normalize_advantage=false leaves that division out"
)
_NO_GRADIENT = (
    "the policy's gradient was zero, and its conjugate gradients divide by its length. This happens where no step has "
    "an advantage, or the policy has become certain. The fault is Tianshou's, and no setting leaves that division out"
)
#: The square of a gradient this short is at the edge of what a float32 holds.
_VANISHING = 1e-15


class CheckedTRPO(TRPO):
    #: What will have made the update under way NaN, if it turns out so.
    _cause: str | None = None

    def _preprocess_batch(self, *arguments: Any) -> Any:
        batch = super()._preprocess_batch(*arguments)
        # Finite returns, which are advantages plus values, show that the advantages were finite until standardised.
        is_ruined = batch.returns.isfinite().all() and not batch.adv.isfinite().any()
        self._cause = _EQUAL_ADVANTAGES if is_ruined else None
        return batch

    def _conjugate_gradients(self, gradient: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
        if gradient.norm() < _VANISHING:
            self._cause = _NO_GRADIENT
        return super()._conjugate_gradients(gradient, *arguments, **options)

    def _set_from_flat_params(self, model: nn.Module, weights: torch.Tensor) -> nn.Module:
        """Its line search samples from the weights that it tries, so it never gets as far as rejecting a NaN."""
        if self._cause and weights.isnan().any():
            raise RunError(f"Tianshou's TRPO divided zero by zero: {self._cause}.")
        return super()._set_from_flat_params(model, weights)
