"""Turns a policy from a benchmarked training function into an agent, and scores it without disturbing the training."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from solitaire_agents.benchmarking.tracks import Track
from solitaire_agents.catalogue import Adapting, as_agent
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.components import takes_argument
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.report import Result
from solitaire_agents.networks.memory import MemoryAgent, MemoryNetwork
from solitaire_agents.networks.policy import PolicyAgent
from solitaire_env.core.errors import InputError


def score(track: Track, player: AbstractContextManager[Agent], seed: int, deals: int, split: str) -> Result:
    """Play the agent that `player` provides on the first `deals` deals of a split.

    Scoring has its own state of the global random generators, so that neither the score nor the training depends on
    how often the entrant yields a policy.
    """
    with Randomness(~seed).in_force(), player as agent:
        return evaluate(track.env_id, {"policy": agent}, deals, split, bound="none")["policy"]


@contextmanager
def playing(policy: Any, track: Track) -> Iterator[Agent]:
    """Provide an agent that plays `policy`. A torch network is in eval mode until the block ends."""
    if not _is_played_by_forward(policy) or _returns_actions(policy, track):
        yield _function_or_model_agent(policy, track)
        return
    from solitaire_agents.networks.in_torch.rebuilding import live_network

    with live_network(policy, track.ruleset(), track.observation) as network:
        if isinstance(network, MemoryNetwork):
            yield MemoryAgent(network, track.skip_forced)
        else:
            yield PolicyAgent(network)


def _is_played_by_forward(policy: Any) -> bool:
    """Return whether `policy` is a torch module that does not have SB3's `predict` method."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(policy, torch.nn.Module):
        return False
    predict = getattr(policy, "predict", None)
    if not inspect.ismethod(predict):  # A layer may be called `predict` too.
        return True
    return not (hasattr(policy, "observation_space") or takes_argument(predict, "action_masks"))


def _returns_actions(module: Any, track: Track) -> bool:
    """Return whether a module is a function `(observations, masks) -> actions`, instead of giving logits and values."""
    ruleset = track.ruleset()
    observations = np.zeros((2, ruleset.observer(track.observation).size), np.float32)
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()  # In training mode, this call could change a BatchNorm layer's statistics.
    try:
        output = module(observations, np.ones((2, ruleset.action_count), np.bool_))
    except Exception:  # A network needs tensors. If it fails on those too, playing it will show the error.
        return False
    finally:
        for layer, was_training in modes:  # Each parent comes before its children, whose modes it also sets.
            layer.train(was_training)
    return not (isinstance(output, tuple | list) and all(getattr(item, "ndim", 0) for item in output))


def _function_or_model_agent(policy: Any, track: Track) -> Agent:
    if isinstance(policy, Agent | type) or not (callable(policy) or hasattr(policy, "predict")):
        raise InputError(
            f"the entrant gave {policy!r} as a policy. A policy must be a function (observations, masks) -> actions, "
            "an instance of a torch module, or an object with predict. An Agent is not accepted, because it can read "
            "the whole public game state, and a policy may see only the track's observation."
        )
    adapting = Adapting(track.observation, best_legal=True, skips_forced=track.skip_forced)
    agent = as_agent(policy, track.ruleset(), adapting)
    if agent.observation != track.observation:
        raise InputError(
            f"the model does not read the {track.observation!r} observation of {track.name}. "
            "Train it on an env from the trial, such as trial.make_sb3_vec_env(n)."
        )
    return agent
