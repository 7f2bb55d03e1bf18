"""The networks of sparse PPO. Their observation is the public table, from which they read an encoder's inputs."""

import functools
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from solitaire_agents.networks.in_torch.lean import MASKED_LOGIT, LeanBuffer, LeanPolicy, entropy, masked, sample
from solitaire_agents.networks.reading import ROW_SCALE, Reader
from solitaire_agents.networks.sparse import Bags, aligned_zeros
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import joined
from solitaire_env.envs.batch import thread_pool

LEAST_PART = 256
"""Fewer tables than this are not worth waking a thread for."""
LOGIT_SCALE = 4.0
"""Two moves' results differ in few inputs, so their scores would otherwise draw apart only slowly."""


def _on_threads(function: Callable[..., Any], *parts: Sequence[Any]) -> list[Any]:
    """Map over the parts of a batch, of which each thread has one. This thread takes the first."""
    first, *others = zip(*parts, strict=True)
    running = [thread_pool(len(others)).submit(function, *arguments) for arguments in others]
    return [function(*first), *(task.result() for task in running)]


class _SumRows(torch.autograd.Function):
    """Torch's own embedding_bag is many times slower going backward. This runs on the CPU, wherever the rows are."""

    @staticmethod
    def forward(context: Any, rows: Tensor, parts: Sequence[Bags]) -> Tensor:
        context.parts = parts
        context.shape = rows.shape
        array = rows.detach().cpu().numpy()
        sums = np.concatenate(_on_threads(lambda part: part.sums(array), parts))
        return torch.from_numpy(sums).mul_(ROW_SCALE).to(rows.device)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (gradient,) = gradients
        shares = (gradient * ROW_SCALE).cpu().contiguous().split([len(part.starts) for part in context.parts])

        def spread(part: Bags, share: Tensor) -> Tensor:
            own = aligned_zeros(context.shape)
            part.spread(share.numpy(), own)
            return torch.from_numpy(own)

        row_gradients = _on_threads(spread, context.parts, shares)
        return functools.reduce(Tensor.add_, row_gradients).to(gradient.device), None


class SparseLayers(BaseFeaturesExtractor):
    """The layers that the policy and the value function have in common. The first is sparse."""

    threads: int | None = None
    """How many share the sparse layer's work; by default, as many as torch has."""

    def __init__(self, observation_space: gym.spaces.Box, widths: tuple[int, ...], reader: Reader) -> None:
        super().__init__(observation_space, widths[-1])
        self.reader = reader
        self.rows = nn.Parameter(torch.zeros(reader.rows, widths[0]))
        if reader.observation:
            self.dense = nn.Linear(reader.ruleset.observer(reader.observation).size, widths[0])
        else:  # No dense layer makes the units differ.
            nn.init.normal_(self.rows[1:], std=0.01 / ROW_SCALE)
        self.layers = nn.Sequential(
            nn.ReLU(), *(part for a, b in pairwise(widths) for part in (nn.Linear(a, b), nn.ReLU()))
        )

    def forward(self, observations: Tensor) -> Tensor:
        inputs, dense = zip(*_on_threads(self.reader.positions, self._tables(observations)), strict=True)
        observed = torch.from_numpy(np.concatenate(dense)).to(observations.device)
        return self.layers(self.dense(observed) + _SumRows.apply(self.rows, inputs))

    def of_results(self, observations: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """A row for each legal move's result, and each one's action and observation."""
        parts = self._tables(observations)
        legal_moves = self.reader.ruleset.legal_moves(joined(parts))
        rows, actions = (torch.from_numpy(column).to(observations.device) for column in legal_moves)
        inputs = _on_threads(self.reader.results, parts)
        return self.layers(_SumRows.apply(self.rows, inputs)), (actions, rows)

    def _tables(self, observations: Tensor) -> list[np.ndarray]:
        """In a part for each thread."""
        if torch.jit.is_tracing():
            raise InputError(
                "a sparse policy cannot be traced or exported: its encoder runs outside torch, so a trace would "
                "answer for its first batch for ever. Export a network that is not sparse"
            )
        as_bytes = observations.to(torch.uint8).cpu().contiguous().numpy()
        tables = as_bytes.view(self.reader.ruleset.game.TABLE).reshape(-1)
        return np.array_split(tables, min(self.threads or torch.get_num_threads(), 1 + len(tables) // LEAST_PART))


class MovesPolicy(LeanPolicy):
    """One network gives each legal move's result a logit and a chance of winning, Q.

    So what it learns of one move serves them all. A position's value is the mean of Q under the policy.
    """

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        self.action_net = nn.Linear(self.mlp_extractor.latent_dim_pi, 1)
        self.init_weights(self.action_net, gain=0.01)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The values have two columns, for `MovesBuffer`: the position's, and the chosen move's Q."""
        log_odds, log_probs = self._log_odds_and_log_probs(obs, action_masks)
        actions = sample(log_probs, deterministic)
        values = torch.stack([_value(log_odds, log_probs), log_odds.gather(0, actions[None])[0].sigmoid()], dim=1)
        return actions, values, log_probs.gather(0, actions[None])[0]

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        """The values are Q. Their gradient skips the sigmoid, so PPO's squared error acts as cross-entropy."""
        log_odds, log_probs = self._log_odds_and_log_probs(obs, action_masks)
        chosen = log_odds.gather(0, actions[None])[0]
        return (
            chosen - chosen.detach() + chosen.detach().sigmoid(),
            log_probs.gather(0, actions[None])[0],
            entropy(log_probs),
        )

    def predict_values(self, obs: Any) -> Tensor:
        return _value(*self._log_odds_and_log_probs(obs, None))[:, None]

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        return self.action_dist.proba_distribution(self._log_odds_and_log_probs(obs, action_masks)[1].T)

    def _log_odds_and_log_probs(self, obs: Tensor, masks: Any) -> tuple[Tensor, Tensor]:
        """Each has a row for each action."""
        extractor: Any = self.features_extractor
        results, places = extractor.of_results(obs)
        policy, value = self.mlp_extractor(results)
        shape = (extractor.reader.ruleset.action_count, len(obs))
        logits = results.new_full(shape, MASKED_LOGIT).index_put(places, LOGIT_SCALE * self.action_net(policy)[:, 0])
        log_odds = results.new_full(shape, -30.0).index_put(places, self.value_net(value)[:, 0])
        return log_odds, masked(logits, masks).log_softmax(0)


def _value(log_odds: Tensor, log_probs: Tensor) -> Tensor:
    return (log_probs.clamp(min=-50).exp() * log_odds.sigmoid()).sum(0)


class MovesBuffer(LeanBuffer):
    """Its returns are expected SARSA's, which leave out the luck of the policy's own later choices."""

    def reset(self) -> None:
        super().reset()
        self.move_values = np.zeros_like(self.values)

    def add(self, *arguments: Any, **named: Any) -> None:
        *before, values, log_probs = arguments
        self.move_values[self.pos] = values[:, 1].cpu().numpy()
        super().add(*before, values[:, 0], log_probs, **named)

    def _estimates(self, last_values: Tensor, dones: np.ndarray, gae_lambda: float) -> tuple[np.ndarray, np.ndarray]:
        future = last_values.cpu().numpy().flatten()
        goes_on = ~dones
        returns = np.empty_like(self.values)
        for step in reversed(range(self.buffer_size)):
            returns[step] = self.rewards[step] + self.gamma * goes_on * future
            future = self.values[step] + gae_lambda * (returns[step] - self.move_values[step])
            goes_on = self.episode_starts[step] == 0
        return returns.clip(0, 1), returns - self.values
