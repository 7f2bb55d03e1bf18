"""An update reads many steps at once, and play one at a time. A memory must give the same outputs to both."""

import numpy as np
import torch
from torch import Tensor

from solitaire_agents.networks.in_torch.memory import MemoryPolicy, Sequences
from solitaire_agents.networks.in_torch.probing import CALLS, GAMES, STEPS, Probe
from solitaire_agents.networks.record import Numbers
from solitaire_env.core.errors import InputError, blaming

IN_ONE_PROCESS = 0.01
"""The share of a record's room for rounding that is needed here. A new network's memory has little effect."""
MIDDLE = GAMES // 2
"""The game that is watched. A layer that runs along the games' axis, in either direction, reaches it."""


def check_memory(policy: MemoryPolicy, probe: Probe, part: str) -> None:
    games = policy.afresh(probe.observations, STEPS)
    games.starts[STEPS // 2, 1:] = True
    with blaming(part):
        expected = [_at_once(policy, games, probe.masks) for _ in range(CALLS)]
        used_state = policy.run(games, probe.masks)[2]
        after_other_games = _at_once(policy, games._replace(state=used_state), probe.masks)
        among_copies = _at_once(policy, games._replace(observations=_copies(games.observations)), _copies(probe.masks))
        step_by_step = _in_turn(policy, games, probe.masks)

    if not _agree([outputs[:, MIDDLE] for outputs in expected], among_copies[:, MIDDLE]):
        raise InputError(f"{part} lets one game read another: the axes are step and game, not batch_first")
    if not _agree(expected, after_other_games):
        raise InputError(f"{part} does not forget: where `starts` is true, it must reset its state before it reads")
    if not _agree(expected, step_by_step):
        raise InputError(
            f"{part} gives other outputs for one step at a time than for many at once: it must read no later step, "
            "keep all that it remembers in the state that it returns, and reset that wherever `starts` is true"
        )


def _at_once(policy: MemoryPolicy, games: Sequences, masks: Tensor) -> np.ndarray:
    """The axes are step, game and output."""
    values, log_probs, _ = policy.run(games, masks)
    return _outputs(values, log_probs, masks).reshape(STEPS, GAMES, -1)


def _in_turn(policy: MemoryPolicy, games: Sequences, masks: Tensor) -> np.ndarray:
    state = games.state
    steps = []
    for seen, legal, starts in zip(games.observations.split(GAMES), masks.split(GAMES), games.starts, strict=True):
        values, log_probs, state = policy.run(policy.one_step(seen, starts, state), legal)
        steps.append(_outputs(values, log_probs, legal))
    return np.stack(steps)


def _copies(rows: Tensor) -> Tensor:
    """With the middle game's in place of every game's."""
    return rows[MIDDLE::GAMES].repeat_interleave(GAMES, dim=0)


def _outputs(values: Tensor, log_probs: Tensor, masks: Tensor) -> np.ndarray:
    return torch.cat([values, log_probs.T.where(masks, 0)], dim=1).numpy()


def _agree(expected: list[np.ndarray], found: np.ndarray) -> bool:
    return Numbers.of([outputs.ravel() for outputs in expected]).matches(Numbers.of([found.ravel()]), IN_ONE_PROCESS)
