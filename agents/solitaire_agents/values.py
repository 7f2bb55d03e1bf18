"""Value functions: ours for users to call, and theirs for our search to play by."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from solitaire_agents.assembly import network_agent, value_function_agent
from solitaire_agents.catalogue import as_agent
from solitaire_agents.core.agent import Agent, check_chances, for_rules, vouch_for_chances
from solitaire_agents.core.parts import checked_output, name_of
from solitaire_agents.networks.memory import MemoryAgent
from solitaire_agents.networks.policy import ModuleNetwork, PolicyAgent
from solitaire_agents.search.agent import SearchAgent
from solitaire_agents.search.effort import EXPERT, Effort, Look
from solitaire_agents.search.endings import Breadth
from solitaire_agents.storage.run_folder import read_weights
from solitaire_env import SimulatorBatch
from solitaire_env.core.checks import whole_number
from solitaire_env.core.errors import BadOutputError, InputError, blaming
from solitaire_env.core.files import PathLike
from solitaire_env.core.game import is_won
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset, as_tables, copy_of, read_tables

CHUNK = 4096  # Tables at a time, so that memory does not grow with the batch.
VALUE_BREADTH = Breadth(positions=128)
MAX_DEPTH = 4
FUNCTION_EFFORT = Effort(Breadth(positions=24, kept=24), Breadth(positions=24, kept=3), games_at_once=128)


def load_value(name: PathLike, env_id: str, rules: dict[str, Any] | None = None) -> Callable[[np.ndarray], np.ndarray]:
    """A value network as a function from an array of tables to each one's chance of winning.

    That is the network's own chance for the best end of the turn, with no lookahead and no calibration. It is 1 or 0
    for a game that is finished, or in which the hidden cards leave no doubt. It needs no torch.

    A `network` with no memory gives its critic, clipped to lie from 0 to 1, if it was trained on the reward "win" with
    no discount, as Klondike's "cardnet" was. That is 1 or 0 for a game that is finished.

    name: an exact version, a run's folder or its weight file; or "value", which is the newest network for the
        rules of the tables that it is shown, and refuses those that have none.
    rules: rule options, to be refused at once if "value" has no network for them.
    """
    ruleset = find_ruleset(env_id, rules)
    agent = as_agent(name, ruleset)
    if not isinstance(agent, SearchAgent):
        _check_critic(agent, name)
    check_chances(agent, ruleset)
    return partial(_values, agent)


def search_agent(value: Callable[[np.ndarray], Any], depth: int = 1) -> Agent:
    """An agent that plays any game by searching over your value function. `advise` and `review` take it too.

    It sees through the turn, takes the exact odds of each card, and solves the game once no doubt is left.

    value: `tables -> each one's chance of winning`, with the player to move. It is shown only unfinished games.
        For a torch module, `SimulatorBatch.sample(tables)` gives their `observations(name)` and `action_masks()`.
    depth: how many moves that turn up a card to look past, from 1 to 4. Each takes some tens of times longer.
    """
    _check_value_function(value)
    look = Look(whole_number("depth", depth, 1, MAX_DEPTH))
    return value_function_agent(partial(_checked_values, value), FUNCTION_EFFORT._replace(looks=(look,)))


def value_expert(weights: PathLike) -> Callable[[], Agent]:
    """For a kit's `experts`: one that looks past the next cards, by a value run's folder or weight file."""
    return lambda: _as_search_agent(network_agent(read_weights(weights), weights, effort=EXPERT), weights)


def _values(agent: Agent, given: Any) -> np.ndarray:
    tables = as_tables(given.tables if isinstance(given, SimulatorBatch) else given)
    flat = tables.reshape(-1)
    values = np.empty(len(flat))
    for start in range(0, len(flat), CHUNK):
        ruleset, chunk = read_tables(flat[start : start + CHUNK], start)
        judge = for_rules(agent, ruleset)
        vouch_for_chances(judge, ruleset)
        values[start : start + CHUNK] = _chances(judge, ruleset, chunk)
    return values.reshape(tables.shape)


def _chances(judge: Any, ruleset: Ruleset, tables: np.ndarray) -> np.ndarray:
    if isinstance(judge, SearchAgent):
        return judge.search_for(ruleset).position_chances(tables, 0, VALUE_BREADTH)
    values = checked_output("the network's critic", judge.network.values(tables), len(tables), ())
    return np.where(ruleset.legal(tables) == 0, is_won(tables), values.clip(0, 1))


def _check_value_function(value: object) -> None:
    if not callable(value):
        raise InputError(
            f"search_agent takes a function of tables, not {value!r}: pass your own function, "
            "or one that load_value returns"
        )
    torch = sys.modules.get("torch")  # If torch has not been imported, the value cannot be a torch module.
    if torch and isinstance(value, torch.nn.Module):
        raise InputError(
            f"search_agent takes a function of tables, not a torch module ({type(value).__name__}). "
            "Wrap the module in a function that builds its input with SimulatorBatch.sample(tables).observations(), "
            "calls it under torch.no_grad(), and returns one win probability per table"
        )


def _check_critic(agent: Agent, name: object) -> None:
    if isinstance(agent, MemoryAgent):
        raise InputError(
            f"{name} is a recurrent network, so its critic needs the episode's history, and load_value sees only "
            "single positions. Use a feed-forward network, or call the module from load_network yourself"
        )
    if not (isinstance(agent, PolicyAgent) and isinstance(agent.network, ModuleNetwork)):
        raise InputError(
            f"{name} has no value network. Pass 'value', a run trained with learner = 'td', "
            "or a PPO run trained with a custom network, reward = 'win' and gamma = 1"
        )
    if agent.network.spec.not_a_chance:
        raise InputError(
            f"the critic of {name} is not a win probability: {agent.network.spec.not_a_chance}. "
            "Train with reward = 'win' and gamma = 1, or call the module from load_network yourself"
        )


def _as_search_agent(agent: Agent, name: object) -> SearchAgent:
    if not isinstance(agent, SearchAgent):
        raise InputError(f"{name} is not a value network: value_expert needs a run trained with learner = 'td'")
    return agent


def _checked_values(value: Callable[[np.ndarray], Any], tables: np.ndarray) -> np.ndarray:
    description = f"the value function {name_of(value)}"
    with blaming(description):
        output = value(copy_of(tables))
    values = checked_output(description, output, len(tables), (), np.float64)
    outside = values[(values < 0) | (values > 1)]
    if len(outside):
        raise BadOutputError(f"{description} returned {outside[0]:g}, but a win probability must be between 0 and 1")
    return values
