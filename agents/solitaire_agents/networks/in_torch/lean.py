"""MaskablePPO's policy and buffer, made fast through its own extension points."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

MASKED_LOGIT = -1e8


class SharedLayers(BaseFeaturesExtractor):
    """The layers that the policy and the value function have in common."""

    def __init__(self, observation_space: gym.spaces.Box, widths: tuple[int, ...]) -> None:
        sizes = [math.prod(observation_space.shape), *widths]
        super().__init__(observation_space, sizes[-1])
        self.layers = nn.Sequential(*(part for a, b in pairwise(sizes) for part in (nn.Linear(a, b), nn.ReLU(True))))

    def forward(self, observations: Tensor) -> Tensor:
        return self.layers(observations.flatten(1))


class LeanPolicy(MaskableActorCriticPolicy):
    """The stock policy's results with one softmax, where it builds and validates a distribution twice."""

    in_bfloat16 = False
    """Whether the hidden layers multiply in bfloat16 while they train. The weights stay float32."""

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        values, log_probs = self.values_and_log_probs(obs, action_masks)
        actions = sample(log_probs, deterministic)
        return actions, values, log_probs.gather(0, actions[None])[0]

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        values, log_probs = self.values_and_log_probs(obs, action_masks)
        return values, log_probs.gather(0, actions[None])[0], entropy(log_probs)

    def values_and_log_probs(self, obs: Tensor, masks: Any) -> tuple[Tensor, Tensor]:
        """The log-probabilities come with one row for each action: torch is slow along short rows."""
        with self.precision():
            policy, value = (part.float() for part in self.mlp_extractor(self.features_extractor(obs.float())))
        logits = torch.addmm(self.action_net.bias[:, None], self.action_net.weight, policy.T)  # type: ignore[index,arg-type]
        return self.value_net(value), masked(logits, masks).log_softmax(0)

    def precision(self) -> Any:
        return torch.autocast(self.device.type, torch.bfloat16) if self.in_bfloat16 else nullcontext()


def masked(logits: Tensor, masks: Any) -> Tensor:
    if masks is None:
        return logits
    allowed = torch.as_tensor(masks, device=logits.device).reshape(logits.shape[1], -1).T.float()
    return logits + (1 - allowed) * MASKED_LOGIT


def sample(log_probs: Tensor, deterministic: bool) -> Tensor:
    """Adding Gumbel noise and taking the largest samples from a softmax."""
    if deterministic:
        return log_probs.argmax(0)
    return (log_probs - torch.rand_like(log_probs).log_().neg_().log_().clamp(max=5)).argmax(0)


def entropy(log_probs: Tensor) -> Tensor:
    return -(log_probs.clamp(min=-50).exp() * log_probs).sum(0)  # exp is many times slower where it underflows.


class LeanBuffer(MaskableRolloutBuffer):
    """Keeps its arrays between rollouts, and cuts minibatches without transposing them first.

    The critic's returns may have a larger λ than the advantages. Long returns carry a win back through a game
    sooner, while short advantages leave out the luck of later draws.
    """

    def __init__(self, *arguments: Any, value_lambda: float = 0.0, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.value_lambda = value_lambda

    def reset(self) -> None:
        if not hasattr(self, "observations"):
            super().reset()
        self.action_masks.fill(1)  # A rollout without masks does not write them.
        self.pos = 0
        self.full = False

    def compute_returns_and_advantage(self, last_values: Tensor, dones: np.ndarray) -> None:
        gae_lambda = self.gae_lambda
        self.returns, self.advantages = self._estimates(last_values, dones, gae_lambda)
        if self.value_lambda > gae_lambda:
            advantages = self.advantages.copy()
            self.returns, _ = self._estimates(last_values, dones, self.value_lambda)
            self.advantages = advantages
            self.gae_lambda = gae_lambda

    def _estimates(self, last_values: Tensor, dones: np.ndarray, gae_lambda: float) -> tuple[np.ndarray, np.ndarray]:
        """The returns and the advantages, by one λ."""
        self.gae_lambda = gae_lambda
        super().compute_returns_and_advantage(last_values, dones)
        return self.returns, self.advantages

    def get(self, batch_size: int | None = None) -> Iterator[MaskableRolloutBufferSamples]:  # type: ignore[override]
        arrays = (self.observations, self.actions, self.values, self.log_probs, self.advantages, self.returns)
        tensors = [torch.from_numpy(array).flatten(0, 1).to(self.device) for array in (*arrays, self.action_masks)]
        order = torch.randperm(len(tensors[0])).to(self.device)
        for rows in order.split(batch_size or len(order)):
            yield MaskableRolloutBufferSamples(*(tensor.index_select(0, rows) for tensor in tensors))
