"""The policies that run a user's code: what they share, and the one for a features extractor."""

from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from solitaire_agents.core.agent import NOT_A_NUMBER
from solitaire_agents.networks.in_torch.lean import LeanPolicy
from solitaire_env.core.errors import BadOutputError


class OwnLayersPolicy(LeanPolicy):
    """The user's module keeps the first weights that it gave itself, and may change its inputs in place."""

    own_layers: nn.Module

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        if any(map(is_lazy, chain(self.parameters(), self.buffers()))):
            self._give_lazy_layers_their_shapes()

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        actions, values, log_probs = super().forward(obs, deterministic, action_masks)
        if log_probs.isnan().any():
            raise BadOutputError(NOT_A_NUMBER)
        return actions, values, log_probs

    def afresh(self, observations: Tensor, steps: int = 1) -> Any:
        """What `values_and_log_probs` takes for some games' first steps. Without a memory, each row stands alone."""
        return observations

    @torch.no_grad()
    def _give_lazy_layers_their_shapes(self) -> None:
        self.set_training_mode(False)
        blank = torch.zeros(2, *self.observation_space.shape or (), device=self.device)
        self.values_and_log_probs(self.afresh(blank), None)


class ExtractorPolicy(OwnLayersPolicy):
    @property
    def own_layers(self) -> nn.Module:  # type: ignore[override]
        return self.features_extractor

    def _build(self, lr_schedule: Any) -> None:
        """SB3's orthogonal initialisation, for its own layers alone."""
        self.ortho_init = False
        super()._build(lr_schedule)
        for layers, gain in ((self.mlp_extractor, 2**0.5), (self.action_net, 0.01), (self.value_net, 1.0)):
            layers.apply(partial(self.init_weights, gain=gain))

    def values_and_log_probs(self, obs: Tensor, masks: Any) -> tuple[Tensor, Tensor]:
        return super().values_and_log_probs(obs.clone(), masks)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        return super().get_distribution(obs.clone(), action_masks)

    def predict_values(self, obs: Any) -> Tensor:
        return super().predict_values(obs.clone())
