"""MaskablePPO, made fast through its own extension points, and its weights as plain arrays."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from solitaire_agents.networks.weights import Weights
from solitaire_agents.training.config import Config, make_config
from solitaire_agents.training.vec_env import SolitaireVecEnv
from solitaire_env.registry import registered_ruleset

_MASKED_LOGIT = -1e8


class SharedLayers(BaseFeaturesExtractor):
    """The layers that the policy and the value function have in common."""

    def __init__(self, observation_space: gym.spaces.Box, widths: tuple[int, ...]) -> None:
        sizes = [observation_space.shape[0], *widths]
        super().__init__(observation_space, sizes[-1])
        self.layers = nn.Sequential(*(part for a, b in pairwise(sizes) for part in (nn.Linear(a, b), nn.ReLU(True))))

    def forward(self, observations: Tensor) -> Tensor:
        return self.layers(observations)


class LeanPolicy(MaskableActorCriticPolicy):
    """The stock policy's results with one softmax, where it builds and validates a distribution twice."""

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        values, log_probs = self._values_and_log_probs(obs, action_masks)
        # Adding Gumbel noise and taking the largest samples from a softmax.
        scores = (
            log_probs if deterministic else log_probs - torch.rand_like(log_probs).log_().neg_().log_().clamp(max=5)
        )
        actions = scores.argmax(0)
        return actions, values, log_probs.gather(0, actions[None])[0]

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        values, log_probs = self._values_and_log_probs(obs, action_masks)
        # exp is many times slower where it underflows.
        entropy = -(log_probs.clamp(min=-50).exp() * log_probs).sum(0)
        return values, log_probs.gather(0, actions[None])[0], entropy

    def _values_and_log_probs(self, obs: Tensor, masks: Any) -> tuple[Tensor, Tensor]:
        """The log-probabilities come with one row for each action: torch is slow along short rows."""
        policy, value = self.mlp_extractor(self.features_extractor(obs.float()))
        logits = torch.addmm(self.action_net.bias[:, None], self.action_net.weight, policy.T)  # type: ignore[index,arg-type]
        if masks is not None:
            allowed = torch.as_tensor(masks, device=obs.device).reshape(len(obs), -1).T.float()
            logits = logits + (1 - allowed) * _MASKED_LOGIT
        return self.value_net(value), logits.log_softmax(0)


class LeanBuffer(MaskableRolloutBuffer):
    """Keeps its arrays between rollouts, and cuts minibatches without transposing them first."""

    def reset(self) -> None:
        if not hasattr(self, "observations"):
            super().reset()
        self.pos, self.full = 0, False

    def get(self, batch_size: int | None = None) -> Iterator[MaskableRolloutBufferSamples]:  # type: ignore[override]
        arrays = (self.observations, self.actions, self.values, self.log_probs, self.advantages, self.returns)
        tensors = [torch.from_numpy(array).flatten(0, 1).to(self.device) for array in (*arrays, self.action_masks)]
        order = torch.randperm(len(tensors[0])).to(self.device)
        for rows in order.split(batch_size or len(order)):
            yield MaskableRolloutBufferSamples(*(tensor.index_select(0, rows) for tensor in tensors))


def build_model(config: Config, env: VecEnv) -> MaskablePPO:
    return MaskablePPO(
        LeanPolicy,
        env,
        learning_rate=LinearSchedule(config.learning_rate, config.final_learning_rate, 1.0),
        n_steps=config.n_steps,
        batch_size=config.batch_size,
        n_epochs=config.n_epochs,
        gamma=config.gamma,
        gae_lambda=config.gae_lambda,
        clip_range=config.clip_range,
        ent_coef=config.ent_coef,
        vf_coef=config.vf_coef,
        max_grad_norm=config.max_grad_norm,
        rollout_buffer_class=LeanBuffer,
        policy_kwargs={
            "features_extractor_class": SharedLayers,
            "features_extractor_kwargs": {"widths": config.shared_layers},
            "net_arch": {"pi": list(config.policy_layers), "vf": list(config.value_layers)},
            "activation_fn": nn.ReLU,
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        },
        device=checked_device(config.device),
    )


def revive_model(weights: Weights, source: object, device: str) -> MaskablePPO:
    """The model that trained these weights, on a new batch of its env."""
    ruleset = registered_ruleset(weights.about["env"], {})
    weights.check_game(ruleset, source)
    config = make_config(source, weights.about["config"] | {"game": ruleset.env_id, "device": device})
    model = build_model(config, SolitaireVecEnv(config.settings(), config.n_envs, None))
    import_arrays(model, weights.arrays)
    return model


def checked_device(name: str) -> str:
    """SB3 falls back to the CPU in silence; a user who asks for a GPU should hear that there is none."""
    if name != "auto":
        try:
            torch.empty(0, device=name)
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from None
    return name


def _parameters(model: MaskablePPO) -> dict[str, Tensor]:
    """The parameters by the names in our files, which do not follow SB3's."""
    policy = model.policy
    parts: dict[str, list[nn.Module]] = {
        "shared": [policy.features_extractor],
        "policy": [policy.mlp_extractor.policy_net, policy.action_net],
        "value": [policy.mlp_extractor.value_net, policy.value_net],
    }
    return {
        f"{part}.{i}.{name}": parameter
        for part, modules in parts.items()
        for i, layer in enumerate(m for module in modules for m in module.modules() if isinstance(m, nn.Linear))
        for name, parameter in layer.named_parameters()
    }


def export_arrays(model: MaskablePPO, with_optimiser: bool = False) -> dict[str, np.ndarray]:
    tensors = _parameters(model)
    if with_optimiser:
        state = model.policy.optimizer.state
        tensors |= {
            f"adam/{name}/{key}": value for name, p in tensors.items() for key, value in state.get(p, {}).items()
        }
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def import_arrays(model: MaskablePPO, arrays: dict[str, np.ndarray]) -> None:
    parameters = _parameters(model)
    given = {name: array.shape for name, array in arrays.items() if not name.startswith("adam/")}
    if given != {name: tuple(parameter.shape) for name, parameter in parameters.items()}:
        raise ValueError("the weights do not fit their config's shared_layers, policy_layers and value_layers")
    for name, array in arrays.items():
        tensor = torch.tensor(array, device=model.device)
        if name in parameters:
            parameters[name].data.copy_(tensor)
        else:
            _, parameter, key = name.split("/")
            model.policy.optimizer.state[parameters[parameter]][key] = tensor
