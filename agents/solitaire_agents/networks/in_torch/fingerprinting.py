"""Takes the *fingerprint* of a policy that runs a user's module: its outputs on a few fixed episodes.

networks/fingerprint.py explains how fingerprints are used.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from solitaire_agents.core.agent import NOT_A_NUMBER
from solitaire_agents.core.observing import ObservationChoice, observe_as, probe_steps
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.networks.fingerprint import GRADIENT_UNIT, LOSS_UNIT, Fingerprint, Numbers, StoredFingerprint
from solitaire_agents.networks.in_torch.building import Blueprint, Spaces
from solitaire_agents.networks.in_torch.own_layers import OwnLayersPolicy, borrowed
from solitaire_agents.networks.old_record import OldRecord
from solitaire_agents.networks.probe_episodes import probe_episodes
from solitaire_env.core.errors import BadOutputError
from solitaire_env.core.ruleset import Ruleset

STEPS_PER_CALL = 7
"""The steps per call of a recurrent network. Using several calls also tests the hidden state that each call returns."""
NOISY_CALLS = 15
MIN_LOG_PROB = -12.0
"""An action that is less likely than this is as good as impossible, and its exact logit does not matter."""
OLD_POSITIONS, OLD_CALLS = 35, 9

Measures = dict[str, np.ndarray]


class Probe:
    """Supplies a game's fixed test episodes, on which a network's outputs are recorded, as observations and masks."""

    def __init__(self, ruleset: Ruleset, observation: ObservationChoice) -> None:
        self.ruleset = ruleset
        self.observation = observation
        self.episodes = probe_episodes(ruleset)

    def inputs(self, tables: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the observations and the masks. They are made anew each time, as a custom observation may be noisy."""
        observations = observe_as(self.ruleset, self.observation, tables)
        return torch.from_numpy(observations), torch.from_numpy(self.ruleset.masks(tables))


def fingerprint_of(policy: OwnLayersPolicy, probe: Probe) -> Fingerprint:
    """Return the policy's fingerprint: its outputs on the fixed episodes, computed in eval mode and in float32."""

    def measure() -> Measures:
        measures = _play(policy, probe)
        if not all(np.isfinite(numbers).all() for numbers in measures.values()):
            raise BadOutputError(f"{NOT_A_NUMBER}, or its value is not finite")
        return measures

    with _as_it_plays(policy):
        return Fingerprint(policy.state_size, _repeated(measure))


def has_fingerprint(policy: OwnLayersPolicy, probe: Probe, stored: StoredFingerprint) -> bool:
    if isinstance(stored, OldRecord):
        policy.uses_fused_attention = True
        try:
            return _has_old_record(policy, probe, stored)
        finally:
            policy.uses_fused_attention = False
    return stored.matches(fingerprint_of(policy, probe))


def fingerprint_of_method(blueprint: Blueprint, spaces: Spaces, probe: Probe, n_steps: int) -> Fingerprint:
    """Return a fingerprint of a network class: its outputs, losses and gradient norms on the fixed episodes.

    The network is built with fixed weights, so the result does not depend on any run's weights or seed.
    """
    policy = _with_fixed_weights(blueprint, spaces)

    def measure() -> Measures:
        with borrowed(policy):
            return _play(policy, probe) | _learn(policy, probe, n_steps)

    with Randomness(0).in_force():
        return Fingerprint(policy.state_size, _repeated(measure))


@torch.no_grad()
def _with_fixed_weights(blueprint: Blueprint, spaces: Spaces) -> Any:
    """Build a policy whose random weights come from our own generator, as torch's initialisers change over time.

    Weights that start at zero are filled too, because they would hide all that comes before them.
    """
    policy, other = blueprint.build(spaces, seed=0), blueprint.build(spaces, seed=1)
    others = other.state_dict()
    for name, tensor in policy.state_dict(keep_vars=True).items():
        is_blank_weight = isinstance(tensor, torch.nn.Parameter) and not tensor.any()
        if tensor.equal(others[name]) and not is_blank_weight:
            continue
        if tensor.is_floating_point() or tensor.is_complex():
            uniform = np.random.RandomState(zlib.crc32(name.encode())).random_sample(tuple(tensor.shape))
            # A vector may hold scales or rates, which must be positive. A matrix gets the usual spread.
            numbers = 0.05 + 0.2 * uniform if tensor.ndim < 2 else (2 * uniform - 1) / np.prod(tensor.shape[1:]) ** 0.5
            tensor.copy_(torch.as_tensor(numbers))
        else:
            tensor.fill_(tensor.dtype == torch.bool)  # A random mask keeps everything, and a random index becomes 0.
    return policy


def _repeated(measure: Callable[[], Measures]) -> dict[str, Numbers]:
    """Call `measure` twice, or `NOISY_CALLS` times if the results differ, and return a summary of each named array.

    An array that is missing from one call's result counts as zeros for that call.
    """
    calls = [measure(), measure()]
    first, second = ({name: numbers.tobytes() for name, numbers in call.items()} for call in calls)
    if first != second:
        calls += [measure() for _ in range(NOISY_CALLS - len(calls))]
    zeros = {name: np.zeros_like(numbers) for call in calls for name, numbers in call.items() if len(numbers)}
    return {name: Numbers.of([call.get(name, blank) for call in calls]) for name, blank in zeros.items()}


@contextmanager
def _as_it_plays(policy: OwnLayersPolicy) -> Iterator[None]:
    in_bfloat16, policy.in_bfloat16 = policy.in_bfloat16, False
    try:
        with borrowed(policy), Randomness(0).in_force():
            yield
    finally:
        policy.in_bfloat16 = in_bfloat16


def _play(policy: OwnLayersPolicy, probe: Probe) -> Measures:
    """Return the policy's values and its legal actions' log-probabilities on the fixed episodes.

    The log-probabilities are relative to a uniform choice, and omit the positions that have only one legal action.
    """
    observations, masks = probe.inputs(probe.episodes.tables)
    values, log_probs = _read_episodes(policy, observations, masks, probe.episodes.starts)
    choices = masks.sum(dim=1, keepdim=True)
    relative = log_probs.clamp(min=MIN_LOG_PROB) + choices.log()
    return {"log_probs": relative[masks & (choices > 1)].numpy(), "values": values.numpy()}


@torch.no_grad()
def _read_episodes(
    policy: OwnLayersPolicy, observations: Tensor, masks: Tensor, starts: np.ndarray
) -> tuple[Tensor, Tensor]:
    """Return the values and the log-probabilities, on the CPU, with one row per position."""
    observations, masks = observations.to(policy.device), masks.to(policy.device)
    if not policy.state_size:
        outputs = policy.run(observations, masks)
        return outputs.values.cpu(), outputs.log_probs.T.cpu()

    # The episodes run side by side. A short episode is repeated until the longest has ended.
    firsts = torch.from_numpy(np.flatnonzero(starts))
    lengths = firsts.diff(append=torch.tensor([len(starts)]))
    steps = torch.arange(int(lengths.max()))[:, None]
    rows = firsts + steps % lengths
    state: Any = torch.zeros(len(firsts), policy.state_size, device=policy.device)
    values, log_probs = [], []
    for chunk in rows.split(STEPS_PER_CALL):
        own_starts = (chunk == firsts).to(policy.device)
        outputs = policy.run(observations[chunk.flatten()], masks[chunk.flatten()], own_starts, state)
        values.append(outputs.values.cpu())
        log_probs.append(outputs.log_probs.T.cpu())
        state = outputs.state
    first_pass = (steps < lengths).flatten()
    order = rows.flatten()[first_pass].argsort()
    return torch.cat(values)[first_pass][order], torch.cat(log_probs)[first_pass][order]


@torch.enable_grad()
def _learn(policy: OwnLayersPolicy, probe: Probe, n_steps: int) -> Measures:
    """Treat the episodes as one rollout and one minibatch, and measure the rewards, the losses and the gradients."""
    rollout = _as_rollout(policy, probe, n_steps)
    batch = policy.postprocess(rollout)
    reward_changes = (batch["rewards"] - rollout["rewards"]).flatten()
    measures = {"reward_changes": reward_changes.numpy()} if reward_changes.any() else {}
    if not policy.state_size:
        batch = {key: tensor.flatten(0, 1) for key, tensor in batch.items()}

    policy.set_training_mode(True)
    outputs = policy.run_minibatch({key: tensor.clone() for key, tensor in batch.items()})
    measures |= {f"loss {name}": np.array([loss.item() / LOSS_UNIT]) for name, loss in outputs.losses.items()}

    # The gradient of each objective shows which weights it trains, and so notices a `detach`.
    policy_objective = outputs.log_probs_of(batch["actions"].flatten()).exp().mean()
    weights = [weight for _, weight in sorted(policy.named_parameters())]
    for name, objective in {
        "policy_gradient": policy_objective,
        "value": outputs.values.mean(),
        **outputs.losses,
    }.items():
        policy.zero_grad()
        if objective.requires_grad:
            objective.backward(retain_graph=True)
        norms = [0.0 if weight.grad is None else float(weight.grad.norm()) for weight in weights]
        measures[f"gradients {name}"] = np.divide(norms, GRADIENT_UNIT)
    return measures


def _as_rollout(policy: OwnLayersPolicy, probe: Probe, n_steps: int) -> dict[str, Tensor]:
    """Return the fixed episodes as a PPO rollout, by cutting them into pieces of `n_steps`, one piece per env."""
    episodes = probe.episodes
    observations, masks = probe.inputs(episodes.tables)
    next_observations, next_masks = probe.inputs(episodes.next_tables)
    values, _ = _read_episodes(policy, observations, masks, episodes.starts)
    starts = torch.from_numpy(episodes.starts)
    dones = starts.roll(-1)
    placed = episodes.next_tables["foundation_cards"].astype(np.float32) - episodes.tables["foundation_cards"]
    by_move = {
        "observations": observations,
        "masks": masks,
        "actions": torch.from_numpy(episodes.actions).long(),
        "rewards": torch.from_numpy(placed / probe.ruleset.cards).float(),
        "values": values,
        "dones": dones,
        "next_observations": next_observations,
        "next_masks": next_masks,
        "next_values": values.roll(-1) * ~dones,
    }
    envs = max(-(-len(starts) // n_steps), 2)
    rows = (torch.arange(envs * n_steps) % len(starts)).view(envs, n_steps).T.contiguous()
    rollout = {key: tensor[rows] for key, tensor in by_move.items()}
    if policy.state_size:
        rollout |= {"starts": starts[rows], "state": torch.zeros(envs, policy.state_size)}
    return rollout


def _has_old_record(policy: OwnLayersPolicy, probe: Probe, stored: OldRecord) -> bool:
    """Return whether the policy's outputs match a fingerprint that was stored by release 1.5.

    That release used positions from greedy episodes, which a recurrent network read as if they were one episode.
    """
    tables, _ = probe_steps(probe.ruleset)
    choices = np.flatnonzero(probe.ruleset.masks(tables).sum(axis=1) > 1)
    tables = tables.take(choices) if len(choices) else tables
    tables = tables.take(np.arange(OLD_POSITIONS) * len(tables) // OLD_POSITIONS)
    all_logits, all_values = [], []
    with _as_it_plays(policy):
        for _ in range(OLD_CALLS):
            observations, masks = probe.inputs(tables)
            values, log_probs = _read_episodes(policy, observations, masks, np.arange(OLD_POSITIONS) == 0)
            mean = log_probs.where(masks, 0).sum(dim=1, keepdim=True) / masks.sum(dim=1, keepdim=True)
            all_logits.append((log_probs - mean)[masks].numpy())
            all_values.append(values.numpy())
    return stored["logits"].matches(all_logits) and stored["values"].matches(all_values)
