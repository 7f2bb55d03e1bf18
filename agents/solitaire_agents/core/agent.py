"""The `Agent` base class, the batch of positions that an agent is shown, and the simplest kinds of agent."""

import inspect
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from solitaire_agents.core.observing import ObservationChoice, observe
from solitaire_env import Simulator, parse_position
from solitaire_env.core.bits import below, lowest, size_of, splitmix, without
from solitaire_env.core.checks import whole_numbers
from solitaire_env.core.errors import BadOutputError, InputError
from solitaire_env.core.game import Game, Table
from solitaire_env.core.jit import UNBOUND, generic, jitable
from solitaire_env.core.registry import GAMES
from solitaire_env.core.ruleset import Ruleset, as_array, describe_rules, read_table, ruleset_of

game: Game = UNBOUND
policy: Any = UNBOUND

A = TypeVar("A", bound="Agent")

NOT_A_NUMBER = "the network returned NaN or infinity for a legal action"
_USE_CHOOSE = (
    "To get an action in an env loop, call agent.choose(env): an agent reads the env's public game state itself, "
    "and takes no observation"
)
_RECEIVES_A_BATCH = (
    "A policy receives a batch: observations and masks each have one row for each episode that is being played, "
    "and it must return one action for each row. To use a function of one observation, call it in a loop: "
    "lambda observations, masks: [f(o, m) for o, m in zip(observations, masks)]"
)
_AGENT_STREAM = 2**40  # Shuffles use the same generator's first outputs, so agents start far beyond those.


def game_seeds(seed: int, places: range, stream: int = _AGENT_STREAM) -> np.ndarray:
    """Return one seed for each episode, derived from `seed` and the episode's index in the list of deals.

    `places` holds those indices. A different `stream` gives an independent set of seeds for another purpose.
    """
    first = splitmix(np.array([seed], np.uint64), np.array([stream]))
    return np.asarray(splitmix(first, np.arange(places.start, places.stop)))


def best_actions(scores: np.ndarray) -> np.ndarray:
    """Return the action with the highest score in each row. As with `greedy`, the highest number wins a tie."""
    return scores.shape[1] - 1 - scores[:, ::-1].argmax(axis=1)


def best_legal_actions(scores: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the legal action with the highest score in each row. The lowest-numbered action wins a tie.

    The scores of illegal actions are ignored, so they may even be NaN.
    """
    if np.isnan(scores[masks]).any():
        raise BadOutputError(NOT_A_NUMBER)
    return np.where(masks, scores, -np.inf).argmax(axis=1)


def read_position(position: Any) -> tuple[Ruleset, np.ndarray]:
    """Return the `Ruleset` (game and rule options) and the public game state, as an array of one, of a position.

    `position` may be a single env, a `Simulator`, a table (the public game state itself) or a position's text.
    """
    if isinstance(position, str):
        position = parse_position(position)
    holder: Any = position if isinstance(position, Simulator) else getattr(position, "unwrapped", None)
    if not hasattr(holder, "table"):
        return read_table(position)
    tables = as_array(holder.table)
    return ruleset_of(tables), tables


@dataclass(frozen=True)
class Positions:
    """The batch of positions that `Agent.act` receives. Every array has one row for each episode being played.

    It holds only public information, so an agent cannot see a hidden card.
    """

    tables: np.ndarray
    """The table (the public game state) of each episode, as a NumPy record array."""
    noise: np.ndarray
    """64 random bits for each episode, new at every move. Seed any random choices of your agent from them."""
    games: np.ndarray
    """The index of each episode in the list of deals being evaluated. Use it to keep data for each episode."""
    _observation: ObservationChoice = "standard"

    @cached_property
    def observations(self) -> np.ndarray:
        """The observation of each position, of the kind that the agent's `observation` attribute names."""
        return observe(self._observation, self.tables)

    @cached_property
    def masks(self) -> np.ndarray:
        """The action mask of each position: one bool for each action, which is true if the action is legal."""
        return ruleset_of(self.tables).masks(self.tables)


def check_positions(positions: Any) -> None:
    """Raise `InputError` if `act` was given something other than `Positions`, such as an observation."""
    if not hasattr(positions, "tables"):
        raise InputError(f"act takes a batch of Positions, but got {type(positions).__name__}. {_USE_CHOOSE}")


def checked_actions(who: str, answer: Any, count: int) -> np.ndarray:
    """Return a policy's answer as an array of `count` actions. `who` names the policy in error messages."""
    if isinstance(answer, tuple) and len(answer) == 2 and getattr(answer[0], "ndim", isinstance(answer[0], list)):
        raise BadOutputError(f"{who} must return only the actions, but returned a pair, as predict does: add [0]")
    if getattr(answer, "ndim", None) == 0 or isinstance(answer, int | float):
        raise BadOutputError(f"{who} returned a single number, but must return {count}. {_RECEIVES_A_BATCH}")
    return whole_numbers(f"what {who} returns", answer, count)


class Newest:
    """Finds the newest version of one kind of shipped agent, such as "expert", for any rule options, and caches it."""

    def __init__(self, kind: str, load: Callable[[str, Ruleset], "Agent"]) -> None:
        self.kind = kind
        self._load = load
        self._loaded: dict[str, Agent] = {}

    def for_rules(self, ruleset: Ruleset) -> "Agent":
        rules = describe_rules(ruleset.options)
        if rules not in self._loaded:
            self._loaded[rules] = self._load(self.kind, ruleset)
        return self._loaded[rules]


class Agent:
    """The base class of all agents. An agent maps a batch of public positions to actions.

    To write your own, subclass `Agent` and define `act`. To play one env with any agent, call `choose(env)`.
    """

    version: str | None = None
    """The exact name that reports and saved games record for this agent, such as "ppo-v0"."""
    env_id: str | None = None
    """The id of the only game that this agent can play, or None if it can play any game."""
    trained_rules: dict[str, Any] | None = None
    """The game's rule options that the agent was trained with, if any. A report notes when it uses other options."""
    observation: ObservationChoice = "standard"
    """What `positions.observations` holds: an observation's name, or a function of the public game states."""
    chunk_size = 1024
    """The largest number of episodes that `evaluate` passes to `act` in one batch."""
    thread_safe = False
    """Whether `act` may be called from several threads at once, which lets `evaluate` use every core."""
    seed = 0
    """The seed of the `positions.noise` that `choose` passes to `act`."""
    _choices = 0
    skip_forced = False
    """Whether forced moves (those with no alternative) are made without asking the agent.

    As in an env with `skip_forced=True`, the agent is still asked for an episode's first move.
    """
    newest_of: "Newest | None" = None
    """Finds the version of this agent for other rule options. None unless it was loaded by a kind, such as "expert"."""

    def act(self, positions: Positions) -> np.ndarray:
        """Return one legal action for each position in a batch. Subclasses must define this method.

        Args:
            positions: The positions to act in, with their observations and action masks.

        Returns:
            An integer array with one action for each position.
        """
        raise NotImplementedError

    def choose(self, env: Any) -> int:
        """Return the agent's action in one position, as in `env.step(agent.choose(env))`.

        The agent reads only the table (the public game state), so it sees no hidden card.

        Args:
            env: A single env in any wrappers, a table, a position's text or a `Simulator`.

        Returns:
            A legal action, or 0 if the episode has ended.
        """
        ruleset, tables = read_position(env)
        agent = for_rules(self, ruleset)
        self._choices += 1
        noise = game_seeds(self.seed, range(self._choices - 1, self._choices))
        legal = ruleset.legal_actions(tables)
        if not legal or (len(legal) == 1 and self.skip_forced and tables["moves"][0]):
            return max(legal, default=0)
        answer = agent.act(Positions(tables, noise, np.zeros(1, np.int64), self._observation_in(env)))
        return int(checked_actions("the agent", answer, 1)[0])

    if not TYPE_CHECKING:  # Otherwise mypy would accept any attribute.

        def __getattr__(self, name):
            # `predict` is not a method that raises, because `hasattr(x, "predict")` tells a model from an agent.
            if name == "predict":
                raise AttributeError(f"an Agent is not an SB3 model, and has no predict. {_USE_CHOOSE}")
            return object.__getattribute__(self, name)

    def _observation_in(self, env: Any) -> ObservationChoice:
        return self.observation

    def _reads(self) -> ObservationChoice:
        """Return the observation that the agent's policy really reads, which a network computes for itself."""
        return self.observation


def for_rules(agent: A, ruleset: Ruleset) -> A:
    """Return the agent that should play under `ruleset`, and raise `InputError` if `agent` is for another game.

    The result is `agent` itself, unless it was loaded by kind (such as "expert") and another version fits these rules.
    """
    if agent.env_id is not None and not (agent.env_id in GAMES and ruleset.follows(GAMES[agent.env_id])):
        raise InputError(
            f"{agent.version or 'the agent'} plays {agent.env_id}, not {ruleset.env_id}: choose another agent or game"
        )
    if not callable(agent.observation):
        ruleset.observer(agent.observation).check_skipping(agent.skip_forced)
    if agent.newest_of is None or not other_rules_note(agent, ruleset):
        return agent
    newest = cast(A, agent.newest_of.for_rules(ruleset))
    return agent if newest.version == agent.version else newest


def check_chances(agent: Agent, ruleset: Ruleset) -> None:
    """Raise `InputError` if the agent was loaded by a kind, such as "expert", but trained on other rule options."""
    if agent.newest_of and other_rules_note(agent, ruleset):
        raise InputError(
            f"{other_rules_note(agent, ruleset)}, so {agent.newest_of.kind!r} gives no chances for "
            f"{describe_rules(ruleset.options)}. To get win probabilities, pass a value network that was trained on "
            f"these rules, or a search_agent. To use {agent.version} anyway, ask for it by that exact name"
        )


def other_rules_note(agent: Agent, ruleset: Ruleset) -> str | None:
    """Return a sentence that says the agent was trained on other rules than `ruleset`'s, or None if it was not."""
    if agent.trained_rules is None or agent.trained_rules == ruleset.options:
        return None
    return f"{agent.version or 'the agent'} was trained on other rules: {describe_rules(agent.trained_rules)}"


def vouch_for_chances(agent: Agent, ruleset: Ruleset) -> None:
    """Check that an agent's win probabilities apply to the rule options in `ruleset`.

    An agent that was trained on other rules is rejected if it was loaded by kind, such as "expert". If the user named
    the exact version, such as "expert-v2", they get a warning instead.
    """
    check_chances(agent, ruleset)
    note = other_rules_note(agent, ruleset)
    if note:
        warnings.warn(f"{note}, so its win probabilities may be far off", stacklevel=4)


class CompiledAgent(Agent):
    """An agent whose policy `(table, legal, noise) -> action` is compiled by Numba, along with the episode loop."""

    chunk_size = 8192
    thread_safe = True

    def __init__(self, policy: Callable[..., int]) -> None:
        self.policy = policy

    def act(self, positions: Positions) -> np.ndarray:
        check_positions(positions)
        actions = np.empty(len(positions.tables), np.int64)
        ruleset_of(positions.tables).kernel(ask_policy, policy=self.policy)(positions.tables, positions.noise, actions)
        return actions


@generic
def ask_policy(tables: np.ndarray, noise: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(tables)):
        actions[i] = policy(tables[i], game.legal(tables[i]), noise[i])


@jitable
def random(table: Table, legal: int, noise: np.uint64) -> int:
    """The policy that picks uniformly among the legal actions."""
    for _ in range(below(noise, size_of(legal))):
        legal = without(legal, lowest(legal))
    return lowest(legal)


class FunctionAgent(Agent):
    """An agent that calls a user's function `(observations, masks) -> actions`.

    If the user named no observation, `choose(env)` gives the function the kind of observation that `env` returns.
    """

    def __init__(
        self, function: Callable[[np.ndarray, np.ndarray], Any], observation: ObservationChoice | None
    ) -> None:
        _check_takes_two_arguments(function)
        self.function = function
        self.observation = observation or "standard"
        self._named = observation

    def act(self, positions: Positions) -> np.ndarray:
        check_positions(positions)
        observations, masks = positions.observations, positions.masks
        try:
            answer = self.function(observations, masks)
        except (TypeError, AttributeError) as error:
            self._reject_if_torch_module(error)
            error.add_note(_RECEIVES_A_BATCH)
            raise
        except (ValueError, IndexError) as error:
            error.add_note(_RECEIVES_A_BATCH)
            raise
        if isinstance(answer, tuple):
            self._reject_if_torch_module(None)
        return answer

    def _reject_if_torch_module(self, cause: Exception | None) -> None:
        """Explain a failed call, if the function is a torch module.

        Modules are not rejected in advance, since one that maps NumPy arrays to actions is a valid policy function.
        """
        torch = sys.modules.get("torch")
        if torch and isinstance(self.function, torch.nn.Module):
            raise BadOutputError(
                f"the torch module {type(self.function).__name__} cannot play as it is, because it does not map NumPy "
                "observations and masks to actions. If it returns logits and values, write it to a file with "
                "save_network(path, module, game, observation=...), and give that path as the agent"
            ) from cause

    def _observation_in(self, env: Any) -> ObservationChoice:
        if self._named or self.observation != "standard":
            return self.observation
        return getattr(getattr(env, "unwrapped", None), "observation_name", "standard")


def _check_takes_two_arguments(function: Callable[..., Any]) -> None:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # Some built-in callables have no signature.
        return
    try:
        signature.bind("observations", "masks")
    except TypeError:
        raise InputError(
            f"a policy function must take (observations, masks), but this one takes {signature}. {_RECEIVES_A_BATCH}"
        ) from None
