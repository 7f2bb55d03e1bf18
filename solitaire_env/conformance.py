"""Tests that a game follows the interface that the engine, the agents and the solver rely on."""

import faulthandler
import inspect
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from solitaire_env.core import engine
from solitaire_env.core.cards import CARD_CODES, NO_CARD, PACK
from solitaire_env.core.checks import import_named
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_MOVES, Game
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.observer import observations_of
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.rendering.text import draw_text

game: Game = UNBOUND
policy: Any = UNBOUND
prune: Any = UNBOUND

GAMES, DRAWN_GAMES = 200, 2
"""How many episodes to play for each set of rule options, and how many of them to render as well."""
PATIENCE = 120
"""How many seconds one call of a game's function may take, including compiling it."""
_STAGE, _FAULT = "checking: ", "broken: "


def check_game(module: str) -> None:
    """Test a game that you have written, by playing hundreds of episodes with array bounds checking turned on.

    If the game has a fault, such as leaking a hidden card or letting a position repeat, this raises a `ValueError` that
    names the first faulty function. The episodes run in a child process, so even a crash produces a message.

    Args:
        module: The name of the module that defines the game, such as "examples.carpet".
    """
    if module == "__main__":
        raise InputError(
            "check_game cannot check '__main__', because a child process must import the game: give the file's name "
            "without .py"
        )
    _check_names(import_named(module))
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-X", "utf8", "-c", f"import {__name__} as c; c._play_all({module!r})"]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        _, _, fault = done.stdout.partition(_FAULT)
        stage = done.stdout.rpartition(_STAGE)[2].partition("\n")[0]
        raise InputError(f"{module}: {fault.strip() or f'{stage} crashed or never returned'}\n{done.stderr}".strip())


def _check_names(game: Any) -> None:
    wanted = [*Game.__annotations__, *(name for name, _ in inspect.getmembers(Game) if not name.startswith("_"))]
    if missing := [name for name in wanted if not hasattr(game, name)]:
        raise InputError(f"{game.__name__} lacks {', '.join(missing)}, which every game must define")
    if "env_tag" not in (getattr(game.TABLE, "names", None) or ()):
        raise InputError(f"{game.__name__}.TABLE must come from table_dtype: write TABLE = table_dtype(...)")
    for name, option in game.OPTIONS.items():
        if name not in game.TABLE.names or option.default not in option.choices:
            raise InputError(
                f"the option {name!r} needs a field of that name in TABLE, and a default among its choices"
            )
    if not 0 <= game.FIXED_CARDS <= len(PACK) * game.PACKS:
        raise InputError(f"{game.__name__}.FIXED_CARDS must be from 0 to the number of cards")
    Ruleset(game.__name__, {})


def _play_all(module: str) -> None:
    """Check the game with its default rule options, and then with each option set to its first and its last choice."""
    try:
        options = import_named(module).OPTIONS
        variants = [{name: option.choices[end]} for name, option in options.items() for end in (0, -1)]
        rulesets = [Ruleset(module, chosen) for chosen in ({}, *variants)]
        for ruleset in {repr(ruleset.options): ruleset for ruleset in rulesets}.values():
            _Checker(ruleset).play()
    except InputError as error:
        print(_FAULT, error)
        sys.exit(1)


@contextmanager
def _checking(name: str) -> Iterator[None]:
    """Run a block that tests the game's function `name`, and put `name` at the start of any error from the block.

    The name is also printed, so that the parent process can say which function crashed.
    """
    print(_STAGE + name, flush=True)
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    try:
        yield
    except Exception as error:
        fault = error if isinstance(error, InputError) else f"raised {type(error).__name__}: {error}"
        raise InputError(f"{name} {fault}") from None


def _expect(condition: Any, fault: str) -> None:
    if not np.all(condition):
        raise InputError(fault)


def _positions(tables: np.ndarray) -> np.ndarray:
    """Return a row of numbers for each game state, leaving out the fields that record how it was reached."""
    names = [name for name in tables.dtype.names or () if name not in ("moves", "last_action", "last_card")]
    return np.hstack([tables[name].reshape(len(tables), -1).astype(np.int16) for name in names])


class _Checker:
    """Plays many episodes of one game with one set of rule options, and checks each position.

    The policies range from always taking the highest-numbered legal action to choosing at random.
    """

    def __init__(self, ruleset: Ruleset) -> None:
        self.ruleset, self.rng = ruleset, np.random.default_rng(0)
        self.legal_by_key: dict[int, tuple[int, int]] = {}

    def play(self) -> None:
        ruleset, decks = self.ruleset, self.ruleset.numbered_decks(range(GAMES))
        with _checking("deal"):
            tables = ruleset.deal(decks)
        self.check_secrecy("deal", tables, decks, ruleset.deal)
        games = np.arange(GAMES)
        visited: set[tuple[int, bytes]] = set()
        for _ in range(MAX_MOVES + 1):
            with _checking("legal"):
                legal = ruleset.legal(tables)
                _expect(legal >> ruleset.action_count == 0, "allows an action that is not in ACTIONS")
            self.check_positions(tables, decks, legal)
            self.check_drawing(tables[games < DRAWN_GAMES])
            with _checking("apply"):
                here = set(zip(games.tolist(), map(bytes, _positions(tables)), strict=True))
                _expect(visited.isdisjoint(here), "lets a position repeat, so an episode might never end")
                visited |= here
            games, tables, decks = games[legal != 0], tables[legal != 0], decks[legal != 0]
            if not len(games):
                return
            tables = self.moved(games, tables, decks)
        raise InputError(f"legal lets an episode continue for more than {MAX_MOVES:,} moves")

    def moved(self, games: np.ndarray, tables: np.ndarray, decks: np.ndarray) -> np.ndarray:
        masks = self.ruleset.masks(tables)
        is_random = self.rng.random(len(games)) < (games % 5 / 4) ** 2
        preference = np.where(is_random[:, None], self.rng.random(masks.shape), np.arange(masks.shape[1]))
        actions = ((1 + preference) * masks).argmax(axis=1)

        def move(decks: np.ndarray) -> np.ndarray:
            self.ruleset.move(after := tables.copy(), decks, np.arange(len(games)), actions)
            return after

        with _checking("apply"):
            after = move(unchanged := decks.copy())
            _expect(unchanged == decks, "changes the deck")
            _expect(np.isin(after["last_card"], [NO_CARD, *PACK]), "must return the card that it moved, or NO_CARD")
        self.check_secrecy("apply", after, decks, move)
        return after

    def hidden(self, tables: np.ndarray) -> np.ndarray:
        with _checking("is_hidden"):
            self.ruleset.kernel(list_hidden)(tables, hidden := np.empty((len(tables), self.ruleset.cards), np.bool_))
        return hidden

    def check_secrecy(self, name: str, tables: np.ndarray, decks: np.ndarray, make: Any) -> None:
        """Check that the game's function `name` leaks no hidden card, and that `is_hidden` agrees with `table.unseen`.

        `make(decks)` repeats the deal or move that produced `tables`. It must give the same result after the hidden
        cards are shuffled.
        """
        hidden = self.hidden(tables)
        with _checking(f"is_hidden, after {name},"):
            counts = [
                np.bincount(deck[places], minlength=CARD_CODES) for deck, places in zip(decks, hidden, strict=True)
            ]
            _expect(counts == tables["unseen"], "disagrees with the cards that were revealed through turn_up")
        others = decks.copy()
        for deck, places in zip(others, hidden, strict=True):
            deck[places] = self.rng.permutation(deck[places])
        with _checking(name):
            _expect(make(others) == tables, "leaks a hidden card: read the deck only through turn_up")

    def check_positions(self, tables: np.ndarray, decks: np.ndarray, legal: np.ndarray) -> None:
        ruleset, game, before = self.ruleset, self.ruleset.game, tables.copy()
        with _checking("foundation_cards"):
            placed = tables["foundation_cards"]
            _expect(
                (placed >= 0) & (placed + tables["unseen"].sum(axis=1) <= ruleset.cards),
                "is negative, or more than the number of cards revealed",
            )
            _expect(legal[placed == ruleset.cards] == 0, "says that the game is won, but legal still allows a move")
        with _checking("key"):
            for key, *facts in zip(ruleset.keys(tables).tolist(), legal.tolist(), placed.tolist(), strict=True):
                _expect(
                    self.legal_by_key.setdefault(key, tuple(facts)) == tuple(facts),
                    "is equal for positions that differ in their legal actions or foundation_cards",
                )
        for name in observations_of(game):
            with _checking(f"observe, for the {name!r} observation,"):
                observations, space = ruleset.observer(name)(tables), ruleset.observer(name).space()
                _expect(
                    (space.low <= observations) & (observations <= space.high),
                    "writes a value outside OBSERVATION_RANGE",
                )
                _expect(tables == before, "changes the table")
        if hasattr(game, "is_possible"):
            with _checking("is_possible"):
                refused = ruleset.kernel(engine.first_impossible, is_possible=game.is_possible)(tables)
                _expect(refused < 0, "rejects a position that was reached in play")
        playing, answers = tables[legal != 0], np.empty(np.count_nonzero(legal), np.int64)
        kit = getattr(game, "KIT", None)
        if heuristic := getattr(game, "heuristic", getattr(kit, "heuristic", None)):
            with _checking("heuristic"):
                ruleset.kernel(list_choices, policy=heuristic)(playing, answers)
                _expect(legal[legal != 0] >> answers & 1, "chooses an illegal action")
        if pruning := getattr(game, "prune", getattr(kit, "prune", None)):
            with _checking("prune"):
                ruleset.kernel(list_pruned, prune=pruning)(playing, answers)
                _expect(answers & ~legal[legal != 0] == 0, "returns an action that is not legal")

    def check_drawing(self, tables: np.ndarray) -> None:
        for row, table in enumerate(tables):
            with _checking("layout"):
                draw_text(self.ruleset, table)
            with _checking("describe"):
                words = [
                    self.ruleset.game.describe(table, action) for action in self.ruleset.legal_actions(tables[row:])
                ]
                _expect([isinstance(text, str) and text != "" for text in words], "must return a non-empty string")


@generic
def list_hidden(tables: np.ndarray, hidden: np.ndarray) -> None:
    for i in range(len(tables)):
        for place in range(hidden.shape[1]):
            hidden[i, place] = game.is_hidden(tables[i], place)


@generic
def list_choices(tables: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(tables)):
        actions[i] = policy(tables[i], game.legal(tables[i]), np.uint64(i))


@generic
def list_pruned(tables: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(tables)):
        actions[i] = prune(tables[i], game.legal(tables[i]))
