"""The policy around a recurrent custom network, which also takes the episode starts and a hidden state."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents.networks.in_torch.lean import LeanBuffer, Outputs, as_distribution, check_not_nan, sample
from solitaire_agents.networks.in_torch.module import ModulePolicy, as_inputs, as_outputs
from solitaire_agents.networks.in_torch.own_layers import borrowed
from solitaire_env.core.errors import InputError

MemoryBuffer = LeanBuffer
"""An old name of `LeanBuffer`, kept so that SB3 .zip files saved by release 1.5 still load."""


def is_recurrent(network: nn.Module, inputs: int, actions: int) -> bool:
    """Whether the module has a `state_size`, and its `forward` takes and returns a hidden state.

    The attribute alone is not enough, because many feed-forward modules call their number of inputs `state_size`.
    """
    if not (hasattr(network, "state_size") and forward_takes(network, 4)):
        return False
    if not forward_takes(network, 2):
        return True
    # The last two arguments are optional, so only a call can tell.
    device = next(network.parameters(), torch.empty(0)).device
    observations, masks = torch.zeros(1, 2, inputs).to(device), torch.ones(1, 2, actions).bool().to(device)
    with torch.no_grad(), borrowed(network):
        with suppress(Exception):
            state = observations.new_zeros(2, network.state_size)  # type: ignore[call-overload]
            if network(observations, masks, masks[..., 0], state)[2].shape == state.shape:
                return True
        with suppress(Exception):
            return len(network(observations[0], masks[0])) != 2
    return True  # Neither call works. The check of a recurrent network's outputs will report the error.


def forward_takes(network: nn.Module, arguments: int) -> bool:
    try:
        inspect.signature(network.forward).bind(*range(arguments))
    except TypeError:
        return False
    return True


class MemoryPolicy(ModulePolicy):
    """The SB3 policy that runs a user's recurrent torch module.

    The policy stores no hidden state. Each caller passes the state in, and gets the next state back.

    `skip_forced` says whether the training env plays forced moves (the only legal move) by itself. The hidden state
    depends on which positions the network sees, so use the same setting when playing.
    """

    def __init__(self, *arguments: Any, skip_forced: bool | None = None, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.skip_forced = skip_forced

    @property
    def state_size(self) -> int:  # type: ignore[override]
        return int(self.network.state_size)  # type: ignore[arg-type]

    def run(self, obs: Tensor, masks: Any, starts: Tensor | None = None, state: Tensor | None = None) -> Outputs:
        if starts is None or state is None:
            raise InputError(
                "this network is recurrent, so it needs its hidden state: call predict or get_distribution with "
                "state= and episode_start=. Stock MaskablePPO cannot train it: to train the network further, "
                "use the model that load_sb3_model returns"
            )
        masks = self._as_masks(masks, obs)
        inputs = (as_inputs(obs).unflatten(0, starts.shape), masks.clone().unflatten(0, starts.shape))
        with self._calling_network():
            logits, values, after = self.network(*inputs, starts.clone(), state.clone())
        return as_outputs(logits, values, masks)._replace(state=after.detach().float().reshape(state.shape))

    def run_one_step(self, obs: Tensor, masks: Any, state: Any, episode_start: Any) -> Outputs:
        """Return the outputs for one step, given `state` and `episode_start` in the form that `predict` takes.

        `state` may be None only if every episode is starting.
        """
        if episode_start is None:
            raise InputError(
                "this network is recurrent, so it needs episode_start= on every call, and state= after the first: "
                "action, state = model.predict(obs, state=state, episode_start=is_first_step, action_masks=mask)"
            )
        if state is None and not np.all(_as_array(episode_start)):
            raise InputError(
                "this network is recurrent, but it got no state for an episode that is under way: pass the state "
                "that predict last returned. sb3-contrib's evaluate_policy and MaskableEvalCallback drop the state "
                "when they use masks, so use solitaire_agents.evaluate instead"
            )
        starts = _as_array(episode_start).astype(bool)
        state = np.zeros((len(obs), self.state_size)) if state is None else state
        state = _as_array(state[0] if isinstance(state, tuple | list) else state).astype(np.float32)
        if starts.size != len(obs) or state.size != len(obs) * self.state_size:
            raise InputError(
                f"for {len(obs)} observation(s), episode_start needs {len(obs)} flag(s), and state needs the shape "
                f"{(1, len(obs), self.state_size)}, but their shapes are {starts.shape} and {state.shape}"
            )
        arrays = (starts.reshape(1, len(obs)), state.reshape(len(obs), self.state_size))
        return self.run(obs, masks, *(torch.as_tensor(array, device=obs.device) for array in arrays))

    def get_distribution(self, obs: Any, action_masks: Any = None, state: Any = None, episode_start: Any = None) -> Any:
        return as_distribution(self.run_one_step(obs, action_masks, state, episode_start))

    @torch.no_grad()
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """Return the actions and the next state. As in SB3, the state is a tuple of arrays whose second axis is env."""
        self.set_training_mode(False)
        obs, is_batch = self.obs_to_tensor(observation)
        outputs = self.run_one_step(obs, action_masks, state, episode_start)
        actions = sample(check_not_nan(outputs.log_probs), deterministic).cpu().numpy()
        return actions if is_batch else actions[0], (_as_array(outputs.state)[None],)


def _as_array(given: Any) -> np.ndarray:
    return given.detach().cpu().numpy() if torch.is_tensor(given) else np.asarray(given)
