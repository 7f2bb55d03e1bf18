"""A game with its options chosen: the way from Python to the compiled engine."""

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
"""Every game that has had a ruleset here, by the tag that its tables carry. Registering an id anew takes it over."""
_UNKNOWN_GAME = "the table is of no known game: take it from an env, after importing the game's module"


class Ruleset:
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
            raise InputError(f"{self.env_id} and {TAGGED[self.tag].ENV_ID} would tag their tables alike: rename one")
        self.no_pool = np.empty((0, self.cards), np.int8)
        self._observers: dict[str, Observer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Ruleset, (self.game.__name__, self.options)

    def kernel(self, function: F, **bindings: Any) -> F:
        return compiled(function, game=self.game, **bindings)

    def observer(self, name: str = "standard") -> Observer:
        if not isinstance(name, str) or name not in self._observers:
            self._observers[name] = Observer(self.game, name)
        return self._observers[name]

    def follows(self, rules: Any) -> bool:
        """Whether this game is played by the rules in that module, whatever its id, observation and layout."""
        names = ("PACKS", "FIXED_CARDS", "deal", "legal", "apply")
        return all(getattr(self.game, name) == getattr(rules, name) for name in names)

    @cached_property
    def blank(self) -> np.ndarray:
        """One table before the deal."""
        table = np.zeros(1, self.game.TABLE)
        table["unseen"][:, PACK] = self.game.PACKS
        table["cards_in_game"], table["env_tag"] = self.cards, self.tag
        for name, option in self.game.OPTIONS.items():
            table[name] = option.choices.index(self.options[name])
        return table

    def numbered_decks(self, numbers: np.ndarray | Sequence[int], pool: np.ndarray | None = None) -> np.ndarray:
        """The deals of those numbers or, from a `pool` of decks, the ones that the numbers pick."""
        decks = np.empty((len(numbers), self.cards), np.int8)
        self.kernel(engine.choose_decks)(decks, np.array(numbers, np.uint64), self.no_pool if pool is None else pool)
        return decks

    def read_deck(self, pack: str | Iterable[str]) -> np.ndarray:
        cards = read_cards(pack)
        if sorted(cards) != self._sorted_cards:
            given, wanted = Counter(cards), Counter(self._sorted_cards)
            faults = [
                f"{fault}: {' '.join(card_name(card) for card in sorted(wrong.elements())[: self.cards])}"
                for fault, wrong in (("missing", wanted - given), ("surplus", given - wanted))
                if wrong
            ]
            raise InputError(f"a pack for {self.env_id} has {self.cards} cards; {'; '.join(faults)}")
        for place, fixed in enumerate(PACK[: self.game.FIXED_CARDS]):
            if rank_of(cards[place]) != rank_of(fixed):
                found = card_name(cards[place])
                raise InputError(f"card {place + 1} of the pack must be an Ace (rank {rank_label(fixed)}), not {found}")
        return np.frombuffer(bytearray(cards), np.int8)

    @cached_property
    def _sorted_cards(self) -> list[int]:
        return sorted(PACK.tolist() * self.game.PACKS)

    def deal(self, decks: np.ndarray) -> np.ndarray:
        tables = self.blank.repeat(len(decks))
        self.kernel(engine.deal_tables)(tables, decks)
        return tables

    def sampled_decks(self, tables: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """For each table, a deck whose hidden places hold a shuffle of the unseen cards."""
        decks = np.zeros((len(tables), self.cards), np.int8)
        self.kernel(engine.sample_decks)(tables, decks, np.empty(self.cards, np.int8), noise)
        return decks

    def sampled_packs(self, tables: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """As `sampled_decks`, but with every card: those that have been seen fill the other places."""
        decks = self.sampled_decks(tables, noise)
        self.kernel(engine.complete_decks)(tables, decks)
        return decks

    def legal(self, tables: np.ndarray) -> np.ndarray:
        """Each table's legal actions as bits; 0 once its game has ended."""
        legal = np.empty(len(tables), np.int64)
        self.kernel(engine.list_legal)(tables, legal)
        return legal

    def legal_actions(self, tables: np.ndarray) -> list[int]:
        """Those of the first table."""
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
        """Make one move in each of `games`, or in none if one is illegal. Return what is then legal in each."""
        legal = np.empty(len(games), np.int64)
        refused = self.kernel(engine.move_tables)(tables, decks, games, actions, legal)
        if refused >= 0:
            raise IllegalMoveError(self.refusal(tables[games[refused]], actions[refused]), int(games[refused]))
        return legal

    def expand(self, tables: np.ndarray, decks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The result of every legal move, each one's row in `tables`, and its move."""
        count = int(np.bitwise_count(self.legal(tables)).sum())
        children, parents, actions = np.empty(count, tables.dtype), np.empty(count, np.int64), np.empty(count, np.int64)
        self.kernel(engine.expand)(tables, decks, children, parents, actions)
        return children, parents, actions

    def legal_moves(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every legal move's row in `tables`, and its action."""
        return listed_actions(self.legal(tables))

    def outcomes(self, tables: np.ndarray, actions: np.ndarray) -> chance.Outcomes:
        """The results of one legal move for each table."""
        out = chance.Outcomes(*(np.empty(0, kind) for kind in (tables.dtype, np.int64, np.float64, np.uint64)))
        guesses, done, count = chance.new_guesses(self.cards), 0, 0
        while done < len(tables):
            _resize(out, 2 * len(out.keys) + 4 * len(tables) + len(PACK))
            done, count = self.kernel(chance.list_outcomes)(tables, actions, guesses, out, done, count)
        _resize(out, count)
        return out

    def play_out(self, tables: np.ndarray, decks: np.ndarray) -> np.ndarray:
        """How the games end if they are played on greedily."""
        ends, no_noise = copy_of(tables), np.zeros(len(tables), np.uint64)
        no_record = np.empty((len(tables), 0), np.int8)
        self.kernel(engine.play_out_tables, policy=engine.greedy)(ends, decks, no_noise, no_record)
        return ends

    def replay(
        self, deck: np.ndarray, actions: Sequence[Any], keep_all: bool = True, start: np.ndarray | None = None
    ) -> np.ndarray:
        """The tables of a game from its `start` or deal on, or only the last. A bad move is refused by its place."""
        if len(actions) > MAX_MOVES:
            raise InputError(f"no game has more than {MAX_MOVES:,} moves")
        tables = (self.deal(deck[None]) if start is None else start).repeat(len(actions) + 1 if keep_all else 1)
        made = self.kernel(engine.replay)(tables, deck, _as_moves(actions))
        if made < len(actions):
            action, table = actions[made], tables[made if keep_all else 0]
            fault = self.refusal(table, action) if _is_whole(action) else f"{action!r} is not an action"
            raise InputError(f"move {made + 1}: {fault}")
        return tables

    def refusal(self, table: Table, action: Any) -> str:
        """Why an action that is not legal cannot be taken."""
        names, legal = self.game.ACTIONS, self.legal_actions(as_array(table))
        if not 0 <= action < len(names):
            return f"action {action} is outside the action space, 0 to {len(names) - 1}"
        if not legal:
            return f"action {action} ({names[action]}) is illegal: the game has ended"
        choices = ", ".join(f"{i} ({names[i]})" for i in legal if i < len(names))
        return f"action {action} ({names[action]}) is illegal; the legal actions are {choices}"


class IllegalMoveError(InputError):
    def __init__(self, message: str, game: int = 0) -> None:
        super().__init__(message)
        self.game = game


def describe_rules(rules: dict[str, Any]) -> str:
    return " ".join(f"{name}={str(value).lower()}" for name, value in rules.items())


def ruleset_of(tables: np.ndarray) -> Ruleset:
    """That of the first table, which must have come from the engine."""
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
    """As `read_tables`, for just one."""
    if getattr(table, "shape", None) != ():
        raise InputError(f"expected one table, such as env.unwrapped.table, not {type(table).__name__}")
    return read_tables(table)


def read_tables(given: Any, first_row: int = 0) -> tuple[Ruleset, np.ndarray]:
    """Check tables that a user hands in, and may have edited. Return their ruleset, and a flat copy of them."""
    tables = copy_of(as_tables(given))
    if "env_tag" not in (tables.dtype.names or ()):
        raise InputError(
            f"expected tables, such as envs.unwrapped.tables, not {len(tables)} of {str(tables.dtype)[:40]}"
        )
    ruleset = ruleset_of(tables) if len(tables) else _any_ruleset_for(tables.dtype)
    tables = tables.view(ruleset.game.TABLE)
    for name in ("env_tag", "cards_in_game", *ruleset.options):
        if (tables[name] != ruleset.blank[name]).any():
            raise InputError(f"the tables must all be of one game, with the same valid rule options: see their {name}")
    is_possible = getattr(ruleset.game, "is_possible", engine.anything_is_possible)
    impossible = ruleset.kernel(engine.first_impossible, is_possible=is_possible)(tables)
    if impossible >= 0:
        raise InputError(
            f"table {first_row + impossible} is not a position of {ruleset.env_id}: its cards and counts disagree"
        )
    return ruleset, tables


def as_tables(given: Any) -> np.ndarray:
    """As an array. NumPy would repack a list of records that `np.load` gave, which then fits no game."""
    if not isinstance(given, list | tuple):
        return np.asarray(given)
    dtypes = {getattr(table, "dtype", None) for table in given}
    return np.asarray(list(given), dtypes.pop() if len(dtypes) == 1 else None)  # It would take a tuple for one record.


def copy_of(tables: np.ndarray) -> np.ndarray:
    """NumPy's own copy goes through records field by field. That is slow, and leaves stray bytes in their padding."""
    return tables.repeat(1)


def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate flat arrays of one dtype, as quickly if they hold records."""
    return np.concatenate([array.view(np.uint8) for array in map(np.ascontiguousarray, arrays)]).view(arrays[0].dtype)


def as_array(table: Table) -> np.ndarray:
    """A copy of one table, as kernels take it."""
    return copy_of(np.asarray(table))


def listed_actions(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the number of each member of these sets of actions."""
    members = np.unpackbits(sets.astype("<i8").view(np.uint8), bitorder="little")
    rows, actions = np.divmod(np.flatnonzero(members), 64)
    return rows, actions


def _resize(columns: Iterable[np.ndarray], size: int) -> None:
    for column in columns:
        column.resize(size, refcheck=False)


def _is_whole(action: Any) -> bool:
    return type(action) is int or isinstance(action, np.integer)


def _as_moves(actions: Sequence[Any]) -> np.ndarray:
    """What cannot be an action becomes -1, which is never legal."""
    if set(map(type, actions)) == {int} and min(actions) >= 0 and max(actions) < MAX_ACTIONS:  # Far quicker.
        return np.frombuffer(bytearray(actions), np.int8)
    return np.array([action if _is_whole(action) and 0 <= action < MAX_ACTIONS else -1 for action in actions], np.int8)
