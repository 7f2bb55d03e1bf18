"""MaskablePPO on a module with a memory. A minibatch is some envs' whole rollouts, from the state that each had."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples
from torch import Tensor, nn

from solitaire_agents.core.agent import NOT_A_NUMBER
from solitaire_agents.networks.in_torch.lean import LeanBuffer, sample
from solitaire_agents.networks.in_torch.module import ModulePolicy, are_equal, as_inputs, as_results
from solitaire_env.core.errors import BadOutputError, InputError


def has_memory(network: nn.Module) -> bool:
    """Many modules call their number of inputs `state_size`, so it counts only if `forward` has room for a state."""
    return hasattr(network, "state_size") and forward_takes(network, 4)


def forward_takes(network: nn.Module, arguments: int) -> bool:
    try:
        inspect.signature(network.forward).bind(*range(arguments))
    except TypeError:
        return False
    return True


class Sequences(NamedTuple):
    """Some steps of some games. It goes where SB3 has observations."""

    observations: Tensor
    """A row for each game's first step, then for each one's second, and so on."""
    starts: Tensor
    """For each step and game, whether the game begins there."""
    state: Tensor
    """Each game's, from before the first step."""


class MemoryPolicy(ModulePolicy):
    @property
    def state_size(self) -> int:
        return int(self.network.state_size)  # type: ignore[arg-type]

    def run(self, sequences: Sequences, masks: Any) -> tuple[Tensor, Tensor, Tensor]:
        """The values and log-probabilities of every row, and the state after the last step."""
        obs, starts, state = sequences
        masks = self._as_masks(masks, obs)
        inputs = (as_inputs(obs).unflatten(0, starts.shape), masks.clone().unflatten(0, starts.shape))
        with self.precision():
            logits, values, after = self.network(*inputs, starts.clone(), state.clone())
        return *as_results(logits, values, masks), after.detach().float().reshape(state.shape)

    def afresh(self, observations: Tensor, steps: int = 1) -> Sequences:
        games = len(observations) // steps
        starts = torch.zeros(steps, games, dtype=torch.bool, device=observations.device)
        starts[0] = True
        return Sequences(observations, starts, torch.zeros(games, self.state_size, device=observations.device))

    def one_step(self, obs: Tensor, starts: Any, state: Any) -> Sequences:
        starts = torch.as_tensor(starts, device=obs.device).bool().reshape(1, len(obs))
        return Sequences(obs, starts, torch.as_tensor(state, device=obs.device).reshape(len(obs), self.state_size))

    def values_and_log_probs(self, obs: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """Plain observations must be the ones that a rollout has come to, whose state its buffer holds."""
        if isinstance(obs, Sequences):
            return self.run(obs, masks)[:2]
        model = self.rollout and self.rollout.model
        if not (model and are_equal(obs, model._last_obs)):
            raise InputError(
                "this network has a memory, which only predict(state=, episode_start=) carries. For it to learn, "
                "get it from load_sb3_model, and keep it on an env that cuts no game short"
            )
        buffer = model.rollout_buffer
        values, log_probs, buffer.next_state = self.run(
            self.one_step(obs, model._last_episode_starts, buffer.state), masks
        )
        return values, log_probs

    @torch.no_grad()
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """As for SB3's recurrent policies, the state is a tuple of arrays whose second axis is the game."""
        self.set_training_mode(False)
        obs: Any
        obs, is_batch = self.obs_to_tensor(observation)
        if state is None and episode_start is not None and not np.all(episode_start):
            raise InputError(
                "this network has a memory, and predict got no state for a game that is under way. With masks, "
                "sb3-contrib's evaluate_policy and MaskableEvalCallback drop it: use evaluate instead"
            )
        starts = np.zeros(len(obs)) if episode_start is None else episode_start
        sequences = self.afresh(obs) if state is None else self.one_step(obs, starts, state[0])
        _, log_probs, after = self.run(sequences, action_masks)
        if log_probs.isnan().any():
            raise BadOutputError(NOT_A_NUMBER)
        actions = sample(log_probs, deterministic).cpu().numpy()
        return actions if is_batch else actions[0], (after.cpu().numpy()[None],)


class MemoryBuffer(LeanBuffer):
    """It carries each env's state from step to step, and keeps those that the rollout began with."""

    def __init__(self, *arguments: Any, state_size: int, **named: Any) -> None:
        self.state = self.next_state = torch.zeros(named["n_envs"], state_size)
        super().__init__(*arguments, **named)

    def reset(self) -> None:
        super().reset()
        self.first_state = self.state.to(self.device)

    def add(self, *arguments: Any, **named: Any) -> None:
        super().add(*arguments, **named)
        self.state = self.next_state

    def get(self, batch_size: int | None = None) -> Iterator[MaskableRolloutBufferSamples]:  # type: ignore[override]
        arrays = (self.observations, self.actions, self.values, self.log_probs, self.advantages, self.returns)
        tensors = [torch.from_numpy(array).to(self.device) for array in (*arrays, self.action_masks)]
        starts = torch.from_numpy(self.episode_starts).to(self.device).bool()
        order = torch.randperm(self.n_envs).to(self.device)
        for envs in order.split(envs_a_minibatch(batch_size or starts.numel(), self.buffer_size)):
            observations, *rest = (tensor.index_select(1, envs).flatten(0, 1) for tensor in tensors)
            sequences: Any = Sequences(observations, starts[:, envs], self.first_state[envs])
            yield MaskableRolloutBufferSamples(sequences, *rest)


def envs_a_minibatch(batch_size: int, n_steps: int) -> int:
    if batch_size % n_steps:
        raise InputError(
            f"a network with a memory learns from whole rollouts, so batch_size ({batch_size}) "
            f"must be a multiple of n_steps ({n_steps})"
        )
    return batch_size // n_steps
