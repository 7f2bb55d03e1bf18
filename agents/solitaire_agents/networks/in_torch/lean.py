"""The contract between PPO's loop and every policy, with the plain MLP policy and the rollout buffer.

Stored SB3 .zip files name the classes of this folder, so keep their names and their modules.
"""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from sb3_contrib.common.maskable.distributions import MaskableCategoricalDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from solitaire_agents.core.agent import NOT_A_NUMBER
from solitaire_env.core.errors import BadOutputError, InputError

MASKED_LOGIT = -1e8


class Outputs(NamedTuple):
    """What a policy computes for some samples. A recurrent policy's samples are ordered by step, and then by env."""

    values: Tensor
    """The critic's value of each sample."""
    log_probs: Tensor
    """The actions' log-probabilities, with one row per action and one column per sample (the faster layout)."""
    state: Tensor | None = None
    """A recurrent policy's hidden state after the last step, with one row per env."""
    q_log_odds: Tensor | None = None
    """If the critic scores actions: the log-odds of winning after each action, laid out as `log_probs` is."""
    losses: Mapping[str, Tensor] = {}
    """A custom network's auxiliary losses, by name."""

    def log_probs_of(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(0, actions[None])[0]

    def entropy(self) -> Tensor:
        return -(probabilities(self.log_probs) * self.log_probs).sum(0)

    def critic(self, actions: Tensor) -> Tensor:
        """Return what the value loss trains: the values, or the Q of these actions if the critic scores actions."""
        if self.q_log_odds is None:
            return self.values
        # The gradient skips the sigmoid, so that PPO's squared error acts as a cross-entropy loss.
        chosen = self.q_log_odds.gather(0, actions[None])[0]
        return chosen - chosen.detach() + chosen.detach().sigmoid()


class LeanPolicy(MaskableActorCriticPolicy):
    """The base class of our policies. By itself it is SB3's MLP policy, without the cost of torch's distributions.

    `reads` is the text that error messages put after `observation=`, to say which observation the policy needs.
    """

    state_size = 0
    """How many numbers the hidden state has for each env. It is 0 for a feed-forward policy."""
    has_q_critic = False
    """Whether the outputs include `q_log_odds`."""
    has_training_hooks = False
    """Whether a custom network defines `forward_train` or `postprocess_rollout`."""
    in_bfloat16 = False
    """Whether the hidden layers multiply in bfloat16 during training. The weights stay in float32."""

    def __init__(self, *arguments: Any, reads: str = "", **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.reads = reads

    # The contract with PPO's loop.

    def run(self, obs: Tensor, masks: Any, starts: Tensor | None = None, state: Tensor | None = None) -> Outputs:
        """Return the values and the log-probabilities for `obs` and `masks`, which have one row per sample.

        If `masks` is None, every action is legal.

        Only a recurrent policy reads `starts`, whose axes are step and env, and `state`, which has one row per env.
        """
        with self.precision():
            policy, value = (latent.float() for latent in self.mlp_extractor(self.features_extractor(obs.float())))
        logits = torch.addmm(self.action_net.bias[:, None], self.action_net.weight, policy.T)  # type: ignore[index,arg-type]
        return Outputs(self.value_net(value).flatten(), masked(logits, masks).log_softmax(0))

    def run_minibatch(self, batch: dict[str, Tensor]) -> Outputs:
        """Compute the outputs, with any auxiliary losses, for one minibatch of an update."""
        return self.run(batch["observations"], batch["masks"])

    def bootstrap_values(self, obs: Tensor, masks: Any, starts: Tensor, state: Tensor | None) -> Tensor:
        """Compute only the values, where a rollout or a truncated episode stops. The arguments are those of `run`."""
        return self.predict_values(obs).flatten()

    def postprocess(self, rollout: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the rollout, with whatever a custom network's `postprocess_rollout` adds to it."""
        return rollout

    def precision(self) -> Any:
        return torch.autocast(self.device.type, torch.bfloat16) if self.in_bfloat16 else nullcontext()

    # SB3's interface, for users' code.

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.run(obs, action_masks)
        actions = sample(outputs.log_probs, deterministic)
        return actions, outputs.values[:, None], outputs.log_probs_of(actions)

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.run(obs, action_masks)
        return outputs.critic(actions)[:, None], outputs.log_probs_of(actions), outputs.entropy()

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        return as_distribution(self.run(obs, action_masks))

    def obs_to_tensor(self, observation: Any) -> Any:
        if not isinstance(observation, dict):
            self.check_observation_shape(np.shape(observation)[-len(self.observation_space.shape or ()) :])
        return super().obs_to_tensor(observation)

    def check_observation_shape(self, shape: tuple[int, ...] | None) -> None:
        """Raise `InputError` if `shape` is not the policy's observation shape, and name the observation to use."""
        if self.reads and shape != self.observation_space.shape:
            raise InputError(
                f"this model reads observations of shape {self.observation_space.shape}, not {shape}: "
                f"make its env with observation={self.reads}"
            )

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"reads": self.reads}


class SharedLayers(BaseFeaturesExtractor):
    """The ReLU layers that the actor and the critic share."""

    def __init__(self, observation_space: gym.spaces.Box, widths: tuple[int, ...]) -> None:
        sizes = [math.prod(observation_space.shape), *widths]
        super().__init__(observation_space, sizes[-1])
        self.layers = nn.Sequential(*(layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU(True))))

    def forward(self, observations: Tensor) -> Tensor:
        return self.layers(observations.flatten(1))


def masked(logits: Tensor, masks: Any) -> Tensor:
    if masks is None:
        return logits
    allowed = torch.as_tensor(masks, device=logits.device).reshape(logits.shape[1], -1).T.float()
    return logits + (1 - allowed) * MASKED_LOGIT


def sample(log_probs: Tensor, deterministic: bool = False) -> Tensor:
    """Choose one action for each column. The largest entry after adding Gumbel noise is a sample of the softmax."""
    if deterministic:
        return log_probs.argmax(0)
    return (log_probs - torch.rand_like(log_probs).log_().neg_().log_().clamp(max=5)).argmax(0)


def as_distribution(outputs: Outputs) -> MaskableCategoricalDistribution:
    """Return the outputs' action probabilities as a new SB3 distribution.

    SB3 reuses one distribution that is stored in the policy, but a policy cannot be copied while that holds gradients.
    """
    return MaskableCategoricalDistribution(len(outputs.log_probs)).proba_distribution(outputs.log_probs.T)


def probabilities(log_probs: Tensor) -> Tensor:
    return log_probs.clamp(min=-50).exp()  # exp is many times slower where it underflows.


def check_not_nan(log_probs: Tensor) -> Tensor:
    if log_probs.isnan().any():
        raise BadOutputError(NOT_A_NUMBER)
    return log_probs


class LeanBuffer(MaskableRolloutBuffer):
    """SB3's rollout storage, with the few more arrays that our loop needs. It reuses its arrays between rollouts."""

    def __init__(self, *arguments: Any, value_lambda: float = 0.0, state_size: int = 0, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.value_lambda = value_lambda
        self.dones = np.zeros((self.buffer_size, self.n_envs), bool)
        self.critic_outputs = np.zeros((self.buffer_size, self.n_envs), np.float32)
        """`Outputs.critic` of each action taken."""
        self.first_state = torch.zeros(self.n_envs, state_size)
        """Each env's hidden state before the rollout's first step."""

    def reset(self) -> None:
        if not hasattr(self, "observations") or self.generator_ready:  # SB3's own `get` reshapes the arrays.
            super().reset()
            self.action_masks = self.action_masks.astype(bool)
        self.action_masks.fill(True)  # Stock MaskablePPO does not write the masks if it is told not to use them.
        self.postprocessed: dict[str, Tensor] = {}
        """The rollout as `LeanPolicy.postprocess` returned it, if the network has training hooks."""
        self.pos = 0
        self.full = False
