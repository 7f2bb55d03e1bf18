"""The networks of PPO with sparse input features. They compute their inputs from the "table" observation."""

import functools
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from solitaire_agents.networks.in_torch.lean import MASKED_LOGIT, LeanBuffer, LeanPolicy, Outputs, masked, probabilities
from solitaire_agents.networks.reading import ROW_SCALE, Reader
from solitaire_agents.networks.sparse import Bags, aligned_zeros
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import joined
from solitaire_env.envs.batch import thread_pool

MIN_CHUNK = 256
"""A chunk of fewer tables than this is not worth waking a thread for."""
LOGIT_SCALE = 4.0
"""A factor on each move's logit. Two moves' results differ in few inputs, so unscaled logits would separate slowly."""
ILLEGAL_LOG_ODDS = -30.0


def _on_threads(function: Callable[..., Any], *chunks: Sequence[Any]) -> list[Any]:
    """Call the function on each chunk of a batch, one chunk per thread. The calling thread takes the first chunk."""
    first, *others = zip(*chunks, strict=True)
    running = [thread_pool(len(others)).submit(function, *arguments) for arguments in others]
    return [function(*first), *(task.result() for task in running)]


class _SumRows(torch.autograd.Function):
    """Sums the embedding rows of the active inputs, always on the CPU. `embedding_bag` has a far slower gradient."""

    @staticmethod
    def forward(context: Any, rows: Tensor, chunks: Sequence[Bags]) -> Tensor:
        context.chunks = chunks
        context.shape = rows.shape
        array = rows.detach().cpu().numpy()
        sums = np.concatenate(_on_threads(lambda chunk: chunk.sums(array), chunks))
        return torch.from_numpy(sums).mul_(ROW_SCALE).to(rows.device)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (gradient,) = gradients
        shares = (gradient * ROW_SCALE).cpu().contiguous().split([len(chunk.starts) for chunk in context.chunks])

        def spread(chunk: Bags, share: Tensor) -> Tensor:
            own = aligned_zeros(context.shape)
            chunk.spread(share.numpy(), own)
            return torch.from_numpy(own)

        row_gradients = _on_threads(spread, context.chunks, shares)
        return functools.reduce(Tensor.add_, row_gradients).to(gradient.device), None


class SparseLayers(BaseFeaturesExtractor):
    """The layers that the actor and the critic share. The first layer reads sparse inputs."""

    threads: int | None = None
    """How many threads share the sparse layer's work. By default, as many as torch uses."""

    def __init__(self, observation_space: gym.spaces.Box, widths: tuple[int, ...], reader: Reader) -> None:
        super().__init__(observation_space, widths[-1])
        self.reader = reader
        self.rows = nn.Parameter(torch.zeros(reader.rows, widths[0]))
        if reader.observation:
            self.dense = nn.Linear(reader.ruleset.observer(reader.observation).size, widths[0])
        else:  # Without a dense layer, only random initial rows can make the units differ.
            nn.init.normal_(self.rows[1:], std=0.01 / ROW_SCALE)
        self.layers = nn.Sequential(
            nn.ReLU(), *(layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU()))
        )

    def forward(self, observations: Tensor) -> Tensor:
        inputs, dense = zip(*_on_threads(self.reader.positions, self._tables(observations)), strict=True)
        observed = torch.from_numpy(np.concatenate(dense)).to(observations.device)
        return self.layers(self.dense(observed) + _SumRows.apply(self.rows, inputs))

    def of_results(self, observations: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Return one row of features for the result of each legal move, and each row's action and sample index."""
        chunks = self._tables(observations)
        legal_moves = self.reader.ruleset.legal_moves(joined(chunks))
        rows, actions = (torch.from_numpy(column).to(observations.device) for column in legal_moves)
        inputs = _on_threads(self.reader.results, chunks)
        return self.layers(_SumRows.apply(self.rows, inputs)), (actions, rows)

    def _tables(self, observations: Tensor) -> list[np.ndarray]:
        """Turn the observations back into tables, split into one chunk per thread."""
        if torch.jit.is_tracing():
            raise InputError(
                "a sparse policy cannot be traced or exported. Its encoder runs outside torch, so the trace would "
                "always return the answer for the example batch. Export a network that is not sparse"
            )
        as_bytes = observations.to(torch.uint8).cpu().contiguous().numpy()
        tables = as_bytes.view(self.reader.ruleset.game.TABLE).reshape(-1)
        return np.array_split(tables, min(self.threads or torch.get_num_threads(), 1 + len(tables) // MIN_CHUNK))


class MovesPolicy(LeanPolicy):
    """A policy that reads the position after each legal move, and gives that move a logit and a win probability, Q.

    One network scores every move, so what it learns about one move helps with all moves. A position's value is the mean
    of Q under the policy.
    """

    has_q_critic = True

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        self.action_net = nn.Linear(self.mlp_extractor.latent_dim_pi, 1)
        self.init_weights(self.action_net, gain=0.01)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def run(self, obs: Tensor, masks: Any, starts: Tensor | None = None, state: Tensor | None = None) -> Outputs:
        extractor: Any = self.features_extractor
        with self.precision():
            results, places = extractor.of_results(obs)
            policy, value = (latent.float() for latent in self.mlp_extractor(results))
        shape = (extractor.reader.ruleset.action_count, len(obs))
        logits = policy.new_full(shape, MASKED_LOGIT).index_put(places, LOGIT_SCALE * self.action_net(policy)[:, 0])
        log_odds = value.new_full(shape, ILLEGAL_LOG_ODDS).index_put(places, self.value_net(value)[:, 0])
        log_probs = masked(logits, masks).log_softmax(0)
        return Outputs((probabilities(log_probs) * log_odds.sigmoid()).sum(0), log_probs, q_log_odds=log_odds)

    def predict_values(self, obs: Any) -> Tensor:
        return self.run(obs, None).values[:, None]


MovesBuffer = LeanBuffer
"""An old name of `LeanBuffer`, kept so that SB3 .zip files saved by releases 1.2 to 1.5 still load."""
