"""MaskablePPO on a plain torch module, from observations and masks to logits and values."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from torch import Tensor, nn

from solitaire_agents.networks.in_torch.lean import MASKED_LOGIT
from solitaire_agents.networks.in_torch.own_layers import OwnLayersPolicy
from solitaire_env.core.errors import InputError


class Rollout(NamedTuple):
    """SB3 gives a policy less than a `network` reads. While it collects a rollout, this has the rest."""

    model: Any
    env: Any
    callback: Any

    def masks_of(self, obs: Tensor) -> Any:
        """Those of the env's observations, or of the ones before its last step. None for any others."""
        step = self.callback.locals
        if are_equal(obs, step.get("new_obs", self.model._last_obs)):
            return get_action_masks(self.env)
        return step["action_masks"] if "obs_tensor" in step and obs.equal(step["obs_tensor"]) else None


def are_equal(obs: Tensor, array: np.ndarray) -> bool:
    return np.array_equal(obs.cpu().numpy(), array)


class ModulePolicy(OwnLayersPolicy):
    """It has none of SB3's layers."""

    rollout: Rollout | None = None

    def __init__(self, *arguments: Any, network_class: Any, network_kwargs: Any, **named: Any) -> None:
        self.network_class = network_class
        self.network_kwargs = network_kwargs
        super().__init__(*arguments, **named)

    @property
    def own_layers(self) -> nn.Module:  # type: ignore[override]
        return self.network

    def values_and_log_probs(self, obs: Tensor, masks: Any) -> tuple[Tensor, Tensor]:
        masks = self._as_masks(masks, obs)
        with self.precision():
            logits, values = self.network(as_inputs(obs), masks.clone())
        return as_results(logits, values, masks)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        return self.action_dist.proba_distribution(self.values_and_log_probs(obs, action_masks)[1].T)

    def predict_values(self, obs: Any, action_masks: Any = None) -> Tensor:
        masks = self.rollout.masks_of(obs) if action_masks is None and self.rollout else action_masks
        if masks is None:
            raise InputError(
                "this network reads the masks, so give predict_values action_masks. For it to learn, "
                "get it from load_sb3_model, and keep it on an env that cuts no game short"
            )
        return self.values_and_log_probs(obs, masks)[0]

    def _build(self, lr_schedule: Any) -> None:
        self._actions = int(self.action_space.n)  # type: ignore[attr-defined]
        inputs = math.prod(self.observation_space.shape or ())
        self.network: nn.Module = self.network_class(inputs, self._actions, **self.network_kwargs)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"network_class": self.network_class, "network_kwargs": self.network_kwargs}
        return super()._get_constructor_parameters() | own

    def _as_masks(self, masks: Any, obs: Tensor) -> Tensor:
        if masks is None:  # To SB3, that means that every action is legal.
            masks = obs.new_ones(len(obs), self._actions)
        return torch.as_tensor(masks, device=obs.device).reshape(len(obs), self._actions).bool()


def as_inputs(obs: Tensor) -> Tensor:
    """A copy, which the module may change."""
    return obs.flatten(1).to(torch.float32, copy=True)


def as_results(logits: Tensor, values: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """Values and log-probabilities, as `LeanPolicy` has them. An illegal action's logit may be anything."""
    by_action = logits.float().reshape(masks.shape).T.contiguous()
    return values.float().reshape(len(masks), 1), by_action.where(masks.T.contiguous(), MASKED_LOGIT).log_softmax(0)


class ModulePPO(MaskablePPO):
    """It shows its policy the `Rollout`."""

    def collect_rollouts(self, env: Any, callback: Any, *arguments: Any, **named: Any) -> bool:
        policy: Any = self.policy
        policy.rollout = Rollout(self, env, callback)
        try:
            return super().collect_rollouts(env, callback, *arguments, **named)
        finally:
            policy.rollout = None
