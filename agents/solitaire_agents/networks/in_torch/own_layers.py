"""The base class of the policies that run a user's module, and the policy for a custom features extractor."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from solitaire_agents.networks.in_torch.lean import LeanPolicy, Outputs, check_not_nan


@contextmanager
def fused_attention(enabled: bool) -> Iterator[None]:
    """Turn the fused path of torch's transformer layers on or off for the block.

    That path runs only in eval mode without gradients. It reads a float mask as boolean, and zeroes padded rows. So it
    must be off for a transformer to compute the same function in play as in training.
    """
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(enabled)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)


@contextmanager
def borrowed(module: nn.Module, training: bool = False) -> Iterator[None]:
    """Put a module in eval mode (or in training mode) for the block, and then restore its modes and its state_dict.

    Some modules change whenever they are called, such as one that keeps running statistics of its inputs. Others
    override `train`, as LoRA layers do to merge their weights, so the modes are restored by calling that method.
    """
    modes = [(layer, layer.training) for layer in module.modules()]
    state = copy.deepcopy(module.state_dict())
    module.train(training)
    try:
        yield
    finally:
        for layer, mode in modes:  # Parents come first, so a layer with a mode of its own gets that mode last.
            if layer.training != mode:
                layer.train(mode)
        if not _is_same_state(state, module.state_dict()):  # Loading would invalidate a pending backward pass.
            module.load_state_dict(state)


def _is_same_state(before: dict[str, Any], after: dict[str, Any]) -> bool:
    return all(torch.is_tensor(old) and not is_lazy(old) and old.equal(after[name]) for name, old in before.items())


class OwnLayersPolicy(LeanPolicy):
    """The base class of the policies that run a user's torch module, as the whole network or as a features extractor.

    SB3 does not re-initialise the module's weights. The module gets copies of its inputs, so it may change them in
    place.
    """

    own_layers: nn.Module
    uses_fused_attention = False
    """Whether torch's transformer layers may use their fused fast path.

    It is True only while outputs are compared with those stored by release 1.5, which used that path.
    """

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        if any(map(is_lazy, chain(self.parameters(), self.buffers()))):
            self._give_lazy_layers_their_shapes()

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        actions, values, log_probs = super().forward(obs, deterministic, action_masks)
        return actions, values, check_not_nan(log_probs)

    def run_first_step(self, obs: Tensor, masks: Any) -> Outputs:
        """Compute the outputs as if each row were the first observation of an episode."""
        starts = torch.ones(1, len(obs), dtype=torch.bool, device=obs.device)
        return self.run(obs, masks, starts, torch.zeros(len(obs), self.state_size, device=obs.device))

    @torch.no_grad()
    def _give_lazy_layers_their_shapes(self) -> None:
        self.set_training_mode(False)
        self.run_first_step(torch.zeros(2, *self.observation_space.shape or (), device=self.device), None)


class ExtractorPolicy(OwnLayersPolicy):
    """SB3's MLP policy on top of a user's features extractor."""

    @property
    def own_layers(self) -> nn.Module:  # type: ignore[override]
        return self.features_extractor

    def _build(self, lr_schedule: Any) -> None:
        """Apply SB3's orthogonal initialisation to SB3's layers, but not to the user's."""
        self.ortho_init = False
        super()._build(lr_schedule)
        for layers, gain in ((self.mlp_extractor, 2**0.5), (self.action_net, 0.01), (self.value_net, 1.0)):
            layers.apply(partial(self.init_weights, gain=gain))

    def run(self, obs: Tensor, masks: Any, starts: Tensor | None = None, state: Tensor | None = None) -> Outputs:
        with fused_attention(self.uses_fused_attention):
            return super().run(obs.clone(), masks)

    def predict_values(self, obs: Any) -> Tensor:
        with fused_attention(self.uses_fused_attention):
            return super().predict_values(obs.clone())
