"""SB3's policies, with rlcompare's encoder as their features extractor."""

from typing import Any

import torch
from torch import nn

from rlcompare import Encoder, Layout


def with_encoders(policy: Any, layout: Layout, options: dict[str, Any]) -> Any:
    """Return a subclass of a policy class whose networks each begin with an `Encoder`."""

    class Encoding(policy):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)
            # An on-policy one registers its extractor under up to three names, and it would be saved under each.
            for alias in ("pi_features_extractor", "vf_features_extractor"):
                if hasattr(self, alias) and getattr(self, alias) is self.features_extractor:
                    delattr(self, alias)
                    object.__setattr__(self, alias, self.features_extractor)

        def make_features_extractor(self) -> Encoder:
            return _Extractor(layout, **options)

        def make_critic(self, features_extractor: Any = None) -> Any:
            """SB3 gives all its Q networks one extractor. As in the other libraries, each gets its own."""
            critic = super().make_critic(features_extractor)
            if features_extractor is None:
                critic.features_extractor = nn.Identity()
                for network in critic.q_networks:
                    network.insert(0, _BesideAction(self.make_features_extractor(), self.observation_space.shape[0]))
            return critic

    return Encoding


class _Extractor(Encoder):
    @property
    def features_dim(self) -> int:
        return self.size


class _BesideAction(nn.Module):
    """Encodes the first `width` columns, which hold the observation, and keeps the action that follows them."""

    def __init__(self, encoder: Encoder, width: int) -> None:
        super().__init__()
        self.encoder, self._width = encoder, width

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        observations = rows[:, : self._width].detach()  # Else the action's gradient is computed for each pixel too.
        return torch.cat([self.encoder(observations), rows[:, self._width :]], dim=1)
