"""Value functions: `load_value` returns a trained one, and `search_agent` plays by searching over any such function."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from solitaire_agents.assembly import network_agent, value_function_agent
from solitaire_agents.catalogue import as_agent
from solitaire_agents.core.agent import Agent, check_chances, for_rules, vouch_for_chances
from solitaire_agents.core.components import checked_output, name_of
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

CHUNK = 4096  # The number of tables scored at a time, so that memory use does not grow with the batch.
VALUE_BREADTH = Breadth(positions=128)
MAX_DEPTH = 4
FUNCTION_EFFORT = Effort(Breadth(positions=24, kept=24), Breadth(positions=24, kept=3), games_at_once=128)


def load_value(name: PathLike, env_id: str, rules: dict[str, Any] | None = None) -> Callable[[np.ndarray], np.ndarray]:
    """Load a trained value network as a function that estimates win probabilities.

    For a value network, the function searches the moves that the player can make before the next hidden card is
    revealed, and returns the network's score for the best of those sequences of moves. Unlike `advise`, it does not
    look past that card, and it does not calibrate the result. The result is exactly 1 or 0 if the game is over, or if
    the order of the hidden cards no longer matters and the solver can decide the position. This does not need torch.

    You can also load the critic of a PPO run with a feed-forward custom `network`, such as Klondike's "cardnet", if it
    was trained with `reward="win"` and `gamma=1`. The function then does no search. It returns the critic's output
    clipped to between 0 and 1, or exactly 1 or 0 if the game is over.

    Args:
        name: A shipped network's exact version (such as "value-v1"), a run folder, a weight file, or "value". "value"
            uses the newest shipped network for the rules of the tables that you pass, and raises `InputError` if there
            is no network for those rules.
        env_id: The game's env id or short name.
        rules: Rule options to check now. If `name` is "value" and no network was trained on these rules, `InputError`
            is raised here instead of at the first call.

    Returns:
        A function that takes an array of tables (public game states) and returns the win probability of each.
    """
    ruleset = find_ruleset(env_id, rules)
    agent = as_agent(name, ruleset)
    if not isinstance(agent, SearchAgent):
        _check_critic(agent, name)
    check_chances(agent, ruleset)
    return partial(_values, agent)


def search_agent(value: Callable[[np.ndarray], Any], depth: int = 1) -> Agent:
    """Create an agent that plays any game by expectimax search over your value function.

    The agent searches the moves that it can make before the next hidden card is revealed. It then averages your
    function over the cards that could appear, weighted by their exact probabilities. Once the order of the hidden cards
    no longer matters, it uses the solver instead.

    Args:
        value: A function that takes an array of tables (public game states) and returns the win probability of each,
            with the player about to move. It is called only on unfinished games. To use a torch module, wrap it in a
            function: `SimulatorBatch.sample(tables)` has the methods `observations(name)` and `action_masks()` for
            building the module's inputs.
        depth: The number of card-revealing moves to look ahead, from 1 to 4. Each extra level makes the search tens of
            times slower.

    Returns:
        An agent that you can pass to `evaluate`, `advise` or `review`.
    """
    _check_value_function(value)
    look = Look(whole_number("depth", depth, 1, MAX_DEPTH))
    return value_function_agent(partial(_checked_values, value), FUNCTION_EFFORT._replace(looks=(look,)))


def value_expert(weights: PathLike) -> Callable[[], Agent]:
    """Make a search agent from a trained value network, in the form that `Kit.experts` takes.

    The agent looks ahead past the next hidden cards. Put the result in your game's `Kit`, as in `experts={"expert-v0":
    value_expert(weights)}`.

    Args:
        weights: The folder or weight file of a run trained with `learner = "td"`.

    Returns:
        A function with no arguments that loads the weights and returns the agent.
    """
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
    """Raise `InputError` unless the agent has a critic that maps a single position to a win probability."""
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
    """Call a user's value function on a copy of the tables, and check that it returned one probability per table."""
    description = f"the value function {name_of(value)}"
    with blaming(description):
        output = value(copy_of(tables))
    values = checked_output(description, output, len(tables), (), np.float64)
    outside = values[(values < 0) | (values > 1)]
    if len(outside):
        raise BadOutputError(f"{description} returned {outside[0]:g}, but a win probability must be between 0 and 1")
    return values
