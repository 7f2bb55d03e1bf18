"""Asks a live policy about some positions that are always the same."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents.core.agent import NOT_A_NUMBER
from solitaire_agents.core.observing import ObservationChoice, observe, probe_steps
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.networks.in_torch.memory import MemoryPolicy
from solitaire_agents.networks.in_torch.own_layers import OwnLayersPolicy
from solitaire_agents.networks.record import Numbers, Record
from solitaire_env.core.errors import BadOutputError
from solitaire_env.core.ruleset import Ruleset

STEPS, GAMES = 7, 5
"""Their product is the number of positions, on which stored records depend."""
CALLS = 9
LEAST_GRADIENT = 1e-4
"""Rounding decides any that is far below this."""


class Probe(NamedTuple):
    looks: list[Tensor]
    """The observations, once for each call, since a user's function of the tables may be noisy too."""
    masks: Tensor

    @property
    def observations(self) -> Tensor:
        return self.looks[0]


def probe_for(ruleset: Ruleset, observation: ObservationChoice) -> Probe:
    """From every stage of some greedy games, and with a choice of moves where there are such positions."""
    tables, _ = probe_steps(ruleset)
    choices = np.flatnonzero(ruleset.masks(tables).sum(axis=1) > 1)
    tables = tables.take(choices) if len(choices) else tables
    tables = tables.take(np.arange(STEPS * GAMES) * len(tables) // (STEPS * GAMES))
    with Randomness(0).in_force():
        looks = [torch.from_numpy(observe(observation, tables)) for _ in range(CALLS)]
    return Probe(looks, torch.from_numpy(ruleset.masks(tables)))


@torch.no_grad()
def record_of(policy: OwnLayersPolicy, probe: Probe) -> Record:
    """In float32 and in eval mode, as it plays."""
    masks = probe.masks.to(policy.device)
    with _left_as_it_is(policy), Randomness(0).in_force():
        answers = [_ask(policy, observations.to(policy.device), masks) for observations in probe.looks]
    values = [answer[0].cpu().numpy().ravel() for answer in answers]
    logits = [_centred(answer[1].T.cpu().numpy(), probe.masks.numpy()) for answer in answers]
    if not (np.isfinite(values).all() and np.isfinite(logits).all()):
        raise BadOutputError(f"{NOT_A_NUMBER}, or as a value")
    return Record(Numbers.of(logits), Numbers.of(values))


@torch.enable_grad()
def gradients_of(policy: OwnLayersPolicy, probe: Probe) -> Numbers:
    """In training mode, which may change the policy."""
    policy.set_training_mode(True)
    calls = []
    with Randomness(0).in_force():
        for _ in range(CALLS):
            policy.zero_grad()
            values, log_probs = policy.values_and_log_probs(policy.afresh(probe.observations, STEPS), probe.masks)
            (values.mean() + log_probs.T[probe.masks].mean()).backward()
            sizes = [0.0 if weight.grad is None else float(weight.grad.norm()) for weight in policy.parameters()]
            calls.append(np.log(np.add(sizes, LEAST_GRADIENT)))
    return Numbers.of(calls)


def _ask(policy: OwnLayersPolicy, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """A memory reads them as one game, some steps at a time, so that the state that it returns counts too."""
    if not isinstance(policy, MemoryPolicy):
        return policy.values_and_log_probs(observations, masks)
    sequences = policy.afresh(observations[:STEPS], STEPS)
    values, log_probs = [], []
    for seen, legal in zip(observations.split(STEPS), masks.split(STEPS), strict=True):
        own_values, own_log_probs, state = policy.run(sequences._replace(observations=seen), legal)
        values.append(own_values)
        log_probs.append(own_log_probs)
        sequences = sequences._replace(starts=torch.zeros_like(sequences.starts), state=state)
    return torch.cat(values), torch.cat(log_probs, dim=1)


def _centred(log_probs: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return (log_probs - log_probs.mean(axis=1, keepdims=True, where=masks))[masks]


@contextmanager
def _left_as_it_is(policy: OwnLayersPolicy) -> Iterator[None]:
    """Some modules learn from all that they are shown, such as one that normalises its inputs."""
    modes: dict[nn.Module, bool] = {module: module.training for module in policy.modules()}
    state = copy.deepcopy(policy.own_layers.state_dict())
    in_bfloat16, policy.in_bfloat16 = policy.in_bfloat16, False
    policy.set_training_mode(False)
    try:
        yield
    finally:
        policy.own_layers.load_state_dict(state)
        policy.in_bfloat16 = in_bfloat16
        for module, mode in modes.items():
            module.training = mode
