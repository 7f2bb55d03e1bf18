"""Defines `Ruleset`, through which Python code calls the compiled engine, and helpers for arrays of tables.

A *table* is the public game state, and a *deck* is all the cards of a deal in dealing order.
"""

import importlib
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from solitaire_env.core import chance, engine
from solitaire_env.core.bits import members
from solitaire_env.core.cards import PACK, card_name, rank_label, rank_of, read_cards
from solitaire_env.core.checks import one_of, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_ACTIONS, MAX_MOVES, Game, Table
from solitaire_env.core.jit import F, compiled
from solitaire_env.core.observer import Observer

TAGGED: dict[int, Game] = {}
"""Every game that this process has used, keyed by the hash of its env id, which each game state has in `env_tag`.

Registering an id again replaces its entry.
"""
_UNKNOWN_GAME = "the table belongs to no known game: import the game's module first, and take the table from an env"


class Ruleset:
    """A game together with a value for each of its rule options, such as Klondike with `draw=1`.

    Most methods work on whole arrays of *tables* (public game states) and *decks* (the cards in dealing order).
    """

    def __init__(self, module: str, options: Mapping[str, Any]) -> None:
        self.game = cast(Game, importlib.import_module(module))
        for name in options:
            one_of(f"a rule option of {self.game.ENV_ID}", name, self.game.OPTIONS)
        self.options = {
            name: one_of(name, options.get(name, option.default), option.choices)
            for name, option in self.game.OPTIONS.items()
        }
        self.env_id = self.game.ENV_ID
        self.tag = zlib.crc32(self.env_id.encode())
        self.cards = self.game.PACKS * len(PACK)
        self.action_count = whole_number(f"the number of {module}.ACTIONS", len(self.game.ACTIONS), 1, MAX_ACTIONS)
        if self.env_id != TAGGED.setdefault(self.tag, self.game).ENV_ID:
            raise InputError(
                f"{self.env_id} and {TAGGED[self.tag].ENV_ID} have the same hash: change the ENV_ID of one of them"
            )
        self.no_pool = np.empty((0, self.cards), np.int8)
        self._observers: dict[str, Observer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Ruleset, (self.game.__name__, self.options)

    def kernel(self, function: F, **bindings: Any) -> F:
        """Return a `@generic` function compiled for this game, with `bindings` as further global variables."""
        return compiled(function, game=self.game, **bindings)

    def observer(self, name: str = "standard") -> Observer:
        if not isinstance(name, str) or name not in self._observers:
            self._observers[name] = Observer(self.game, name)
        return self._observers[name]

    def follows(self, rules: Any) -> bool:
        """Return whether this game deals and plays exactly as the game module `rules` does.

        The two may differ in their env ids, observations and drawing. Rule options are not compared.
        """
        names = ("PACKS", "FIXED_CARDS", "deal", "legal", "apply")
        return all(getattr(self.game, name) == getattr(rules, name) for name in names)

    @cached_property
    def blank(self) -> np.ndarray:
        """An array of one game state as it is before the deal, with the rule options set and every card unseen."""
        table = np.zeros(1, self.game.TABLE)
        table["unseen"][:, PACK] = self.game.PACKS
        table["cards_in_game"], table["env_tag"] = self.cards, self.tag
        for name, option in self.game.OPTIONS.items():
            table[name] = option.choices.index(self.options[name])
        return table

    def numbered_decks(self, numbers: np.ndarray | Sequence[int], pool: np.ndarray | None = None) -> np.ndarray:
        """Return the deck (the cards in dealing order) for each deal number.

        If there is a `pool` of decks, each number picks one of those decks instead.
        """
        decks = np.empty((len(numbers), self.cards), np.int8)
        self.kernel(engine.choose_decks)(decks, np.array(numbers, np.uint64), self.no_pool if pool is None else pool)
        return decks

    def read_deck(self, pack: str | Iterable[str]) -> np.ndarray:
        """Parse card names in dealing order into an array, and check that they are exactly the game's cards."""
        cards = read_cards(pack)
        if sorted(cards) != self._sorted_cards:
            given, wanted = Counter(cards), Counter(self._sorted_cards)
            faults = [
                f"{fault}: {' '.join(card_name(card) for card in sorted(wrong.elements())[: self.cards])}"
                for fault, wrong in (("missing", wanted - given), ("surplus", given - wanted))
                if wrong
            ]
            raise InputError(
                f"a pack (the list of a deal's cards) for {self.env_id} must have each of the game's {self.cards} "
                f"cards; {'; '.join(faults)}"
            )
        for place, fixed in enumerate(PACK[: self.game.FIXED_CARDS]):
            if rank_of(cards[place]) != rank_of(fixed):
                found = card_name(cards[place])
                raise InputError(f"card {place + 1} of the pack must be an Ace (rank {rank_label(fixed)}), not {found}")
        return np.frombuffer(bytearray(cards), np.int8)

    @cached_property
    def _sorted_cards(self) -> list[int]:
        return sorted(PACK.tolist() * self.game.PACKS)

    def deal(self, decks: np.ndarray) -> np.ndarray:
        """Deal each deck (an order of the cards), and return the public game states in which play starts."""
        tables = self.blank.repeat(len(decks))
        self.kernel(engine.deal_tables)(tables, decks)
        return tables

    def sampled_decks(self, tables: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Guess the hidden cards of each game state, and return one deck for each.

        The deck's hidden places hold the unseen cards, in an order that `noise` seeds. Its other places are 0.
        """
        decks = np.zeros((len(tables), self.cards), np.int8)
        self.kernel(engine.sample_decks)(tables, decks, np.empty(self.cards, np.int8), noise)
        return decks

    def sampled_packs(self, tables: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Guess the hidden cards of each game state, and return decks that hold every card of the game.

        Unlike `sampled_decks`, this also fills the places that are not hidden, using the cards already seen.
        """
        decks = self.sampled_decks(tables, noise)
        self.kernel(engine.complete_decks)(tables, decks)
        return decks

    def legal(self, tables: np.ndarray) -> np.ndarray:
        """Return an integer for each game state, in which bit n is 1 if action n is legal."""
        legal = np.empty(len(tables), np.int64)
        self.kernel(engine.list_legal)(tables, legal)
        return legal

    def legal_actions(self, tables: np.ndarray) -> list[int]:
        """List the legal actions of the first game state in the array."""
        return members(int(self.legal(tables)[0]))

    def masks(self, tables: np.ndarray) -> np.ndarray:
        masks = np.empty((len(tables), self.action_count), np.int8)
        self.kernel(engine.write_masks)(tables, masks)
        return masks.view(np.bool_)

    def keys(self, tables: np.ndarray) -> np.ndarray:
        keys = np.empty(len(tables), np.uint64)
        self.kernel(engine.list_keys)(tables, keys)
        return keys

    def move(self, tables: np.ndarray, decks: np.ndarray, games: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Make one move in each game state whose index is in `games`, and return the new legal actions as bit sets.

        If any action is illegal, raise IllegalMoveError and change nothing.
        """
        legal = np.empty(len(games), np.int64)
        refused = self.kernel(engine.move_tables)(tables, decks, games, actions, legal)
        if refused >= 0:
            raise IllegalMoveError(self.refusal(tables[games[refused]], actions[refused]), int(games[refused]))
        return legal

    def expand(self, tables: np.ndarray, decks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Make every legal move on a copy of each game state.

        Return the resulting states, the index of each result's parent, and the action that led to each result.
        """
        count = int(np.bitwise_count(self.legal(tables)).sum())
        children, parents, actions = np.empty(count, tables.dtype), np.empty(count, np.int64), np.empty(count, np.int64)
        self.kernel(engine.expand)(tables, decks, children, parents, actions)
        return children, parents, actions

    def legal_moves(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """List every legal move of every game state, as an array of indices into `tables` and an array of actions."""
        return listed_actions(self.legal(tables))

    def outcomes(self, tables: np.ndarray, actions: np.ndarray) -> chance.Outcomes:
        """Given one legal action per game state, return every possible result, over the cards that it may reveal."""
        out = chance.Outcomes(*(np.empty(0, kind) for kind in (tables.dtype, np.int64, np.float64, np.uint64)))
        guesses, done, count = chance.new_guesses(self.cards), 0, 0
        while done < len(tables):
            _resize(out, 2 * len(out.keys) + 4 * len(tables) + len(PACK))
            done, count = self.kernel(chance.list_outcomes)(tables, actions, guesses, out, done, count)
        _resize(out, count)
        return out

    def play_out(self, tables: np.ndarray, decks: np.ndarray) -> np.ndarray:
        """Play a copy of each game state to the end with the highest-numbered legal actions. Return the end states."""
        ends, no_noise = copy_of(tables), np.zeros(len(tables), np.uint64)
        no_record = np.empty((len(tables), 0), np.int8)
        self.kernel(engine.play_out_tables, policy=engine.greedy)(ends, decks, no_noise, no_record)
        return ends

    def replay(
        self, deck: np.ndarray, actions: Sequence[Any], keep_all: bool = True, start: np.ndarray | None = None
    ) -> np.ndarray:
        """Play a list of actions from `start`, or else from the deck's deal, and return every game state on the way.

        If `keep_all` is false, return only the final state. An illegal action raises an InputError that gives its move
        number.
        """
        if len(actions) > MAX_MOVES:
            raise InputError(f"there are {len(actions):,} actions, but no episode has more than {MAX_MOVES:,} moves")
        tables = (self.deal(deck[None]) if start is None else start).repeat(len(actions) + 1 if keep_all else 1)
        made = self.kernel(engine.replay)(tables, deck, _as_moves(actions))
        if made < len(actions):
            action, table = actions[made], tables[made if keep_all else 0]
            fault = self.refusal(table, action) if _is_whole(action) else f"{action!r} is not an action"
            raise InputError(f"move {made + 1}: {fault}")
        return tables

    def refusal(self, table: Table, action: Any) -> str:
        """Return the error message for an action that is illegal or outside the action space."""
        names, legal = self.game.ACTIONS, self.legal_actions(as_array(table))
        if not 0 <= action < len(names):
            return f"action {action} is outside the action space, 0 to {len(names) - 1}"
        if not legal:
            return f"action {action} ({names[action]}) is illegal: the episode has ended"
        choices = ", ".join(f"{i} ({names[i]})" for i in legal if i < len(names))
        return f"action {action} ({names[action]}) is illegal; the legal actions are {choices}"


class IllegalMoveError(InputError):
    """An action was illegal. The attribute `game` is the index, in its batch, of the episode that got the action."""

    def __init__(self, message: str, game: int = 0) -> None:
        super().__init__(message)
        self.game = game


def describe_rules(rules: dict[str, Any]) -> str:
    return " ".join(f"{name}={str(value).lower()}" for name, value in rules.items())


def ruleset_of(tables: np.ndarray) -> Ruleset:
    """Return the game and rule options to which the first of the game states belongs.

    The state is not validated, so it must have come from the engine.
    """
    game = TAGGED.get(int(tables["env_tag"][0]))
    if game is None or tables.dtype != game.TABLE:
        raise InputError(_UNKNOWN_GAME)
    chosen = {name: option.choices[tables[name][0] % len(option.choices)] for name, option in game.OPTIONS.items()}
    return Ruleset(game.__name__, chosen)


def _any_ruleset_for(dtype: np.dtype) -> Ruleset:
    for game in TAGGED.values():
        if dtype == game.TABLE:
            return Ruleset(game.__name__, {})
    raise InputError(_UNKNOWN_GAME)


def read_table(table: Any) -> tuple[Ruleset, np.ndarray]:
    """Validate one game state from a user. Return its game and rule options, and a copy in an array of length 1."""
    if getattr(table, "shape", None) != ():
        raise InputError(f"expected one table, such as env.unwrapped.table, not {type(table).__name__}")
    return read_tables(table)


def read_tables(given: Any, first_row: int = 0) -> tuple[Ruleset, np.ndarray]:
    """Validate game states that a user may have edited. Return their game and rule options, and a 1-D copy."""
    tables = copy_of(as_tables(given))
    if "env_tag" not in (tables.dtype.names or ()):
        raise InputError(
            f"expected tables, such as envs.unwrapped.tables, not {len(tables)} values of dtype "
            f"{str(tables.dtype)[:40]}"
        )
    ruleset = ruleset_of(tables) if len(tables) else _any_ruleset_for(tables.dtype)
    tables = tables.view(ruleset.game.TABLE)
    for name in ("env_tag", "cards_in_game", *ruleset.options):
        if (tables[name] != ruleset.blank[name]).any():
            raise InputError(
                "the tables must all belong to one game and have the same valid rule options: check their field "
                f"{name!r}"
            )
    is_possible = getattr(ruleset.game, "is_possible", engine.anything_is_possible)
    impossible = ruleset.kernel(engine.first_impossible, is_possible=is_possible)(tables)
    if impossible >= 0:
        raise InputError(
            f"table {first_row + impossible} is not a position of {ruleset.env_id}: its cards and counts disagree. If "
            "you edited a pile, update the other fields to match"
        )
    return ruleset, tables


def as_tables(given: Any) -> np.ndarray:
    """Convert game states to an array, keeping their dtype.

    Given a list of records from `np.load`, NumPy would otherwise remove their padding, and the dtype would match no
    game.
    """
    if not isinstance(given, list | tuple):
        return np.asarray(given)
    dtypes = {getattr(table, "dtype", None) for table in given}
    # NumPy would treat a tuple as a single record.
    return np.asarray(list(given), dtypes.pop() if len(dtypes) == 1 else None)


def copy_of(tables: np.ndarray) -> np.ndarray:
    """Return a byte-for-byte copy of an array of game states.

    NumPy's `copy` goes field by field, which is slow and leaves old memory in the padding.
    """
    return tables.repeat(1)


def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate 1-D arrays of the same dtype. For records, this is much faster than `np.concatenate`."""
    return np.concatenate([array.view(np.uint8) for array in map(np.ascontiguousarray, arrays)]).view(arrays[0].dtype)


def as_array(table: Table) -> np.ndarray:
    """Copy one game state into an array of length 1, for functions that take a batch of states."""
    return copy_of(np.asarray(table))


def listed_actions(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Expand an array of bit sets into two arrays: the index of each member's set, and the member itself."""
    members = np.unpackbits(sets.astype("<i8").view(np.uint8), bitorder="little")
    rows, actions = np.divmod(np.flatnonzero(members), 64)
    return rows, actions


def _resize(columns: Iterable[np.ndarray], size: int) -> None:
    for column in columns:
        column.resize(size, refcheck=False)


def _is_whole(action: Any) -> bool:
    return type(action) is int or isinstance(action, np.integer)


def _as_moves(actions: Sequence[Any]) -> np.ndarray:
    """Convert actions to an int8 array. A value that cannot be an action becomes -1, which is never legal."""
    if set(map(type, actions)) == {int} and min(actions) >= 0 and max(actions) < MAX_ACTIONS:  # The fast path.
        return np.frombuffer(bytearray(actions), np.int8)
    return np.array([action if _is_whole(action) and 0 <= action < MAX_ACTIONS else -1 for action in actions], np.int8)
