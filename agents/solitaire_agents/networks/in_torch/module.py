"""The policy around a feed-forward custom network: a plain torch module that returns logits and values."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from solitaire_agents.networks.in_torch.hooks import checked_additions, checked_training_output
from solitaire_agents.networks.in_torch.lean import MASKED_LOGIT, Outputs
from solitaire_agents.networks.in_torch.own_layers import OwnLayersPolicy, fused_attention
from solitaire_env.core.errors import InputError


class ModulePolicy(OwnLayersPolicy):
    """The SB3 policy that runs a user's torch module as both actor and critic. None of SB3's own layers are built."""

    uses_hooks = True
    """If False, the module's `forward_train` and `postprocess_rollout` are never called."""

    def __init__(self, *arguments: Any, network_class: Any, network_kwargs: Any, **named: Any) -> None:
        self.network_class = network_class
        self.network_kwargs = network_kwargs
        super().__init__(*arguments, **named)

    @property
    def own_layers(self) -> nn.Module:  # type: ignore[override]
        return self.network

    @property
    def has_training_hooks(self) -> bool:  # type: ignore[override]
        return any(self._hook(name) for name in ("forward_train", "postprocess_rollout"))

    def run(self, obs: Tensor, masks: Any, starts: Tensor | None = None, state: Tensor | None = None) -> Outputs:
        masks = self._as_masks(masks, obs)
        with self._calling_network():
            logits, values = self.network(as_inputs(obs), masks.clone())
        return as_outputs(logits, values, masks)

    def run_minibatch(self, batch: dict[str, Tensor]) -> Outputs:
        masks = batch["masks"].flatten(0, -2)
        forward_train = self._hook("forward_train")
        if not forward_train:
            observations = batch["observations"].reshape(len(masks), -1)
            return self.run(observations, masks, batch.get("starts"), batch.get("state"))
        with self._calling_network():
            output = forward_train(batch | {"masks": batch["masks"].clone()})
        logits, values, losses = checked_training_output(output, batch["masks"])
        return as_outputs(logits, values, masks)._replace(losses=losses)

    def bootstrap_values(self, obs: Tensor, masks: Any, starts: Tensor, state: Tensor | None) -> Tensor:
        return self.run(obs, masks, starts, state).values

    @torch.no_grad()
    def postprocess(self, rollout: dict[str, Tensor]) -> dict[str, Tensor]:
        rollout = rollout | {key: rollout[key].flatten(2).float() for key in ("observations", "next_observations")}
        postprocess_rollout = self._hook("postprocess_rollout")
        if not postprocess_rollout:
            return rollout
        copies = {key: tensor.clone() for key, tensor in rollout.items()}  # The module may change them in place.
        self.set_training_mode(False)
        with self._calling_network():
            output = postprocess_rollout(dict(copies))
        return rollout | checked_additions(output, copies)

    def predict_values(self, obs: Any, action_masks: Any = None) -> Tensor:
        if action_masks is None:
            raise InputError(
                "this network's critic reads the action masks, so call predict_values(obs, action_masks). Stock "
                "MaskablePPO does not pass them: to train the network further, get its model from load_sb3_model"
            )
        return self.run(obs, action_masks).values[:, None]

    def _build(self, lr_schedule: Any) -> None:
        self._actions = int(self.action_space.n)  # type: ignore[attr-defined]
        inputs = math.prod(self.observation_space.shape or ())
        self.network: nn.Module = self.network_class(inputs, self._actions, **self.network_kwargs)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"network_class": self.network_class, "network_kwargs": self.network_kwargs}
        return super()._get_constructor_parameters() | own

    def _hook(self, name: str) -> Any:
        return getattr(self.network, name, None) if self.uses_hooks else None

    @contextmanager
    def _calling_network(self) -> Iterator[None]:
        with self.precision(), fused_attention(self.uses_fused_attention):
            yield

    def _as_masks(self, masks: Any, obs: Tensor) -> Tensor:
        if masks is None:  # In SB3, that means that every action is legal.
            masks = obs.new_ones(len(obs), self._actions)
        return torch.as_tensor(masks, device=obs.device).reshape(len(obs), self._actions).bool()


def as_inputs(obs: Tensor) -> Tensor:
    """Return the observations as one flat float32 row each, in a copy that the user's module may change."""
    return obs.flatten(1).to(torch.float32, copy=True)


def as_outputs(logits: Tensor, values: Tensor, masks: Tensor) -> Outputs:
    """Mask and normalise a module's logits. The logit of an illegal action may be anything, even NaN."""
    by_action = logits.float().reshape(masks.shape).T.contiguous()
    log_probs = by_action.where(masks.T.contiguous(), MASKED_LOGIT).log_softmax(0)
    return Outputs(values.float().reshape(len(masks)), log_probs)
