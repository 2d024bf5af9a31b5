"""RLlib's modules with rlcompare's first layers, so that a setting builds the same network as in other libraries.

The hidden layers are those of RLlib's heads. Its own encoders cannot read byte rows, and the one of SAC's critics has
a tower for the action and further layers behind it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import rlcompare_rllib.no_cluster  # noqa: F401  It must come before Ray.

# isort: split
import torch
from ray.rllib.algorithms.sac.sac_catalog import SACCatalog
from ray.rllib.core.columns import Columns
from ray.rllib.core.models.base import ENCODER_OUT
from ray.rllib.core.models.configs import ModelConfig
from torch import nn

from rlcompare import ACTIVATIONS, Encoder, Layout, initialize, mlp


class _Features(nn.Module):
    def __init__(self, layers: nn.Module, with_actions: bool) -> None:
        super().__init__()
        self.layers, self._with_actions = layers, with_actions

    def forward(self, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        features = self.layers(batch[Columns.OBS])
        return {ENCODER_OUT: torch.cat([features, batch[Columns.ACTIONS]], -1) if self._with_actions else features}


def catalog_class(base: Any, layout: Layout, trunk: Sequence[int] = (), **encoding: Any) -> type:
    """Return `base` with our encoder. `trunk` has the widths of hidden layers that come before the heads divide."""

    def layers(activation: str) -> tuple[nn.Module, int]:
        encoder = Encoder(layout, **encoding)
        if not trunk:
            return encoder, encoder.size
        hidden = mlp(encoder.size, trunk[-1], hidden_sizes=trunk[:-1], activation=activation)
        return nn.Sequential(encoder, hidden, ACTIVATIONS[activation]()), trunk[-1]

    @dataclass
    class Config(ModelConfig):
        activation: str = "relu"
        with_actions: bool = False

        @property
        def output_dims(self) -> tuple[int]:
            return (layers(self.activation)[1],)

        def build(self, framework: str = "torch") -> nn.Module:
            return _Features(layers(self.activation)[0], self.with_actions)

    class Catalog(base):
        def __init__(self, observation_space: Any, action_space: Any, model_config_dict: Any) -> None:
            name = model_config_dict["head_fcnet_activation"]
            model = {**model_config_dict, "fcnet_activation": name, "head_fcnet_activation": ACTIVATIONS[name]}
            super().__init__(observation_space, action_space, model)
            if isinstance(self, SACCatalog):
                self.qf_head_config.input_dims = (self.latent_dims[0] + action_space.shape[0],)

        @classmethod
        def _get_encoder_config(cls, observation_space: Any, model_config_dict: Any, **_: Any) -> Config:
            return Config(observation_space.shape, activation=model_config_dict["fcnet_activation"])

        def build_qf_encoder(self, framework: str) -> nn.Module:
            return replace(self._encoder_config, with_actions=True).build()

    return Catalog


def initialize_module(module: Any, log_std: float | None = None, **scheme: Any) -> None:
    """Apply the setting `initialization` to each path from observations to an output."""
    if hasattr(module, "af"):
        paths = [(module.encoder, head) for head in (module.af, getattr(module, "vf", None)) if head]
    elif hasattr(module, "qf"):
        paths = [(module.pi_encoder, module.pi), (module.qf_encoder, module.qf)]
        paths += [(module.qf_twin_encoder, module.qf_twin)] if module.twin_q else []
    else:
        both = module.encoder
        shared = getattr(both, "encoder", None)
        paths = [(shared or both.actor_encoder, module.pi), (shared or both.critic_encoder, module.vf)]
    for encoder, head in paths:
        initialize(nn.Sequential(encoder, head), is_policy=head is getattr(module, "pi", None), **scheme)
    if log_std is not None and hasattr(module.pi, "log_std"):
        nn.init.constant_(module.pi.log_std, log_std)
