"""MaskablePPO on a plain torch module, from observations and masks to logits and values."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from torch import Tensor, nn

from solitaire_agents.networks.in_torch.lean import LeanPolicy, masked
from solitaire_env.core.errors import InputError


class ModulePolicy(LeanPolicy):
    """It has none of SB3's layers, and leaves the module's first weights as the module made them."""

    masks_now: Callable[[], Any] | None = None
    """Gives those of the env, while `ModulePPO` collects a rollout."""

    def __init__(
        self, observations: Any, actions: Any, rate: Any, network_class: Any, network_kwargs: Any, **named: Any
    ) -> None:
        self._actions = int(actions.n)
        self.network_class = network_class
        self.network_kwargs = network_kwargs
        super().__init__(observations, actions, rate, **named)

    def _build(self, lr_schedule: Any) -> None:
        inputs = math.prod(self.observation_space.shape or ())
        self.network: nn.Module = self.network_class(inputs, self._actions, **self.network_kwargs)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def values_and_log_probs(self, obs: Tensor, masks: Any) -> tuple[Tensor, Tensor]:
        if masks is None:  # To SB3, that means that every action is legal.
            masks = obs.new_ones(len(obs), self._actions)
        masks = torch.as_tensor(masks, device=obs.device).reshape(len(obs), -1).bool()
        with self.precision():
            logits, values = self.network(obs.float().flatten(1), masks)
        return values.float()[:, None], masked(logits.float().T.contiguous(), masks).log_softmax(0)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        return self.action_dist.proba_distribution(self.values_and_log_probs(obs, action_masks)[1].T)

    def predict_values(self, obs: Any, action_masks: Any = None) -> Tensor:
        masks = self.masks_now() if action_masks is None and self.masks_now else action_masks
        if masks is None or math.prod(masks.shape) != len(obs) * self._actions:
            raise InputError(
                "this network reads the masks, which predict_values was not given. For it to learn, "
                "get it from load_sb3_model, and keep it on an env that cuts no game short"
            )
        return self.values_and_log_probs(obs, masks)[0]


class ModulePPO(MaskablePPO):
    """SB3 asks for the values at a rollout's end without the masks, so this lets the policy ask the env for them."""

    def collect_rollouts(self, env: Any, *arguments: Any, **named: Any) -> bool:
        policy: Any = self.policy
        policy.masks_now = partial(get_action_masks, env)
        try:
            return super().collect_rollouts(env, *arguments, **named)
        finally:
            policy.masks_now = None
