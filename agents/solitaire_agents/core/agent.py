"""What an agent is, and what it is shown."""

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
_AGENT_STREAM = 2**40  # Far from the outputs that the shuffle takes from the same generator.


def game_seeds(seed: int, places: range, stream: int = _AGENT_STREAM) -> np.ndarray:
    """The seeds of an agent's randomness, or of another stream, in the games at these places of a list."""
    first = splitmix(np.array([seed], np.uint64), np.array([stream]))
    return np.asarray(splitmix(first, np.arange(places.start, places.stop)))


def best_actions(scores: np.ndarray) -> np.ndarray:
    """Each row's best action. Ties go the way of greedy."""
    return scores.shape[1] - 1 - scores[:, ::-1].argmax(axis=1)


def best_legal_actions(scores: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """By a network's scores, of which those of illegal actions may be anything. Ties go to the first."""
    if np.isnan(scores[masks]).any():
        raise BadOutputError(NOT_A_NUMBER)
    return np.where(masks, scores, -np.inf).argmax(axis=1)


def read_position(position: Any) -> tuple[Ruleset, np.ndarray]:
    """The ruleset and the public table of a single env, a `Simulator`, a table or a text."""
    if isinstance(position, str):
        position = parse_position(position)
    holder: Any = position if isinstance(position, Simulator) else getattr(position, "unwrapped", None)
    if not hasattr(holder, "table"):
        return read_table(position)
    tables = as_array(holder.table)
    return ruleset_of(tables), tables


@dataclass(frozen=True)
class Positions:
    """A batch of public positions, with a row for each."""

    tables: np.ndarray
    noise: np.ndarray
    """64 random bits, new at every move."""
    games: np.ndarray
    """The game's place in the list of deals."""
    _observation: ObservationChoice = "standard"

    @cached_property
    def observations(self) -> np.ndarray:
        """The one that the agent's `observation` names."""
        return observe(self._observation, self.tables)

    @cached_property
    def masks(self) -> np.ndarray:
        """A bool for each action: whether it is legal."""
        return ruleset_of(self.tables).masks(self.tables)


def check_positions(positions: Any) -> None:
    """Reject an observation that was passed to `act`, which is a natural first guess."""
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
    """A kind of shipped agent, which has a newest version for each set of rules."""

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
    """Maps a batch of public positions to actions. Subclass it and define `act`."""

    version: str | None = None
    """The exact name that outputs record, such as ppo-v0."""
    env_id: str | None = None
    """The one game that it plays, if it cannot play any."""
    trained_rules: dict[str, Any] | None = None
    observation: ObservationChoice = "standard"
    """What `positions.observations` holds: one of the game's by name, or a function of the tables."""
    chunk_size = 1024
    """How many games to play side by side."""
    thread_safe = False
    seed = 0
    _choices = 0
    skip_forced = False
    """Whether it is asked only where an env with `skip_forced` would ask it."""
    newest_of: "Newest | None" = None
    """Set for a shipped agent that was loaded by its kind, such as "expert", and not by its exact name."""

    def act(self, positions: Positions) -> np.ndarray:
        """Return one legal action for each position."""
        raise NotImplementedError

    def choose(self, env: Any) -> int:
        """Return an action for a single env, a table or a `Simulator`. Only the public table is read."""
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
        """The observation that its moves depend on."""
        return self.observation


def for_rules(agent: A, ruleset: Ruleset) -> A:
    """The agent that is to play these rules: itself, unless it stands for a kind. Another game is refused."""
    if agent.env_id is not None and not (agent.env_id in GAMES and ruleset.follows(GAMES[agent.env_id])):
        raise InputError(f"{agent.version or 'the agent'} plays {agent.env_id}, not {ruleset.env_id}")
    if not callable(agent.observation):
        ruleset.observer(agent.observation).check_skipping(agent.skip_forced)
    if agent.newest_of is None or not other_rules_note(agent, ruleset):
        return agent
    newest = cast(A, agent.newest_of.for_rules(ruleset))
    return agent if newest.version == agent.version else newest


def check_chances(agent: Agent, ruleset: Ruleset) -> None:
    if agent.newest_of and other_rules_note(agent, ruleset):
        raise InputError(
            f"{other_rules_note(agent, ruleset)}, so as {agent.newest_of.kind!r} it gives no chances for "
            f"{describe_rules(ruleset.options)}: give a value run on those rules or a search_agent, "
            f"or name {agent.version} to get its chances anyway"
        )


def other_rules_note(agent: Agent, ruleset: Ruleset) -> str | None:
    if agent.trained_rules is None or agent.trained_rules == ruleset.options:
        return None
    return f"{agent.version or 'the agent'} was trained on other rules: {describe_rules(agent.trained_rules)}"


def vouch_for_chances(agent: Agent, ruleset: Ruleset) -> None:
    """Under other rules than its own, a network is refused, unless the user chose that very one."""
    check_chances(agent, ruleset)
    note = other_rules_note(agent, ruleset)
    if note:
        warnings.warn(f"{note}, so its chances may be far off", stacklevel=4)


class CompiledAgent(Agent):
    """Plays a jitable `(table, legal, noise) -> action`, so that whole games run in compiled code."""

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
    for _ in range(below(noise, size_of(legal))):
        legal = without(legal, lowest(legal))
    return lowest(legal)


class FunctionAgent(Agent):
    """A user's `(observations, masks) -> actions`. If no observation is named, an env shows it that env's own."""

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
        """Call this only after a failure, since a module that maps NumPy arrays to actions is a valid function."""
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
