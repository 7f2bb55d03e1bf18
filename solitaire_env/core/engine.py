"""Dealing, moving and observing, written once for any game. Run these through `Ruleset.kernel`."""

from typing import Any

import numpy as np

from solitaire_env.core.bits import BITS_OF_BYTE, has, highest, is_single, lowest, size_of, splitmix, without
from solitaire_env.core.cards import ACE, CARD_CODES, KING, PACK, card_of, is_card
from solitaire_env.core.deals import shuffle
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import ENDLESS, MAX_MOVES, Game, Table
from solitaire_env.core.jit import UNBOUND, generic, jitable

game: Game = UNBOUND
policy: Any = UNBOUND
"""A jitable `(table, legal, noise) -> action`, where `legal` is a set of bits and `noise` 64 random ones."""
observe: Any = UNBOUND
OBSERVATION: Any = UNBOUND
is_possible: Any = UNBOUND


# Dealing


@generic
def choose_deck(deck: np.ndarray, number: np.uint64, pool: np.ndarray) -> None:
    """Make the deal of that number or, if there is a pool of decks, let the number pick one of those."""
    if len(pool):
        chosen = pool[number % np.uint64(len(pool))]
        for place in range(len(deck)):
            deck[place] = chosen[place]
        return
    for pack in range(game.PACKS):
        for place in range(len(PACK)):
            deck[pack * len(PACK) + place] = PACK[place]
    shuffle(deck[game.FIXED_CARDS :], number)


@generic
def choose_decks(decks: np.ndarray, numbers: np.ndarray, pool: np.ndarray) -> None:
    for i in range(len(decks)):
        choose_deck(decks[i], numbers[i], pool)


@generic
def deal_tables(tables: np.ndarray, decks: np.ndarray) -> None:
    for i in range(len(tables)):
        game.deal(tables[i], decks[i])


@generic
def sample_deck(table: Table, deck: np.ndarray, unseen: np.ndarray, noise: np.uint64) -> None:
    """Fill the deck's hidden places with a shuffle of the unseen cards. `unseen` is scratch space of a deck's size."""
    count = 0
    for card in range(CARD_CODES):
        for _ in range(table.unseen[card]):
            unseen[count] = card
            count += 1
    shuffle(unseen[:count], noise)
    for place in range(len(deck)):
        if game.is_hidden(table, place):
            count -= 1
            if count < 0:
                raise InputError("the game's is_hidden names more places than there are unseen cards")
            deck[place] = unseen[count]


@generic
def sample_decks(tables: np.ndarray, decks: np.ndarray, unseen: np.ndarray, noise: np.ndarray) -> None:
    for i in range(len(tables)):
        sample_deck(tables[i], decks[i], unseen, noise[i])


@generic
def complete_decks(tables: np.ndarray, decks: np.ndarray) -> None:
    """Put the cards that have been seen in the places that are not hidden, the Aces first."""
    for i in range(len(tables)):
        place = 0
        for rank in range(ACE, KING + 1):
            for suit in range(4):
                for _ in range(game.PACKS - tables[i].unseen[card_of(rank, suit)]):
                    while game.is_hidden(tables[i], place):
                        place += 1
                    decks[i, place], place = card_of(rank, suit), place + 1


@jitable
def anything_is_possible(table: Table) -> bool:
    return True


@generic
def first_impossible(tables: np.ndarray) -> int:
    """The first table that no game could have led to, as far as can be told; -1 if there is none."""
    for i in range(len(tables)):
        table, unseen, hidden = tables[i], 0, 0
        if not (0 <= table.moves < MAX_MOVES and 0 <= table.last_action < len(game.ACTIONS) and is_possible(table)):
            return i
        for card in range(CARD_CODES):
            if not 0 <= table.unseen[card] <= game.PACKS * is_card(card):
                return i
            unseen += table.unseen[card]
        for place in range(game.PACKS * len(PACK)):
            hidden += game.is_hidden(table, place) != 0
        if hidden != unseen or not 0 <= table.foundation_cards <= table.cards_in_game - unseen:
            return i
    return -1


# Moving


@generic
def move(table: Table, deck: np.ndarray, action: int) -> int:
    """Make a legal move, and return the actions that are legal next."""
    table.last_card = game.apply(table, deck, action)
    table.last_action = action
    table.moves += 1
    return game.legal(table)


@generic
def is_among(legal: int, action: int) -> bool:
    """Safe for any integer, which `has` is not."""
    return 0 <= action < len(game.ACTIONS) and has(legal, action) == 1


@jitable
def check_not_endless(table: Table) -> None:
    """Every loop that plays until a game ends calls this before a move."""
    if table.moves >= MAX_MOVES:
        raise InputError(ENDLESS)


@generic
def step(table: Table, deck: np.ndarray, legal: int, action: int, skip_forced: bool) -> tuple[int, bool]:
    """Take any action of the space. Return the actions that are legal next, and whether this one was illegal."""
    if not has(legal, action):
        return legal, legal != 0 or action != 0
    while True:
        legal = move(table, deck, action)
        if not (skip_forced and is_single(legal)):
            return legal, False
        check_not_endless(table)
        action = highest(legal)


@generic
def list_legal(tables: np.ndarray, legal: np.ndarray) -> None:
    for i in range(len(tables)):
        legal[i] = game.legal(tables[i])


@generic
def list_keys(tables: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(tables)):
        keys[i] = game.key(tables[i])


@generic
def move_tables(
    tables: np.ndarray, decks: np.ndarray, games: np.ndarray, actions: np.ndarray, legal: np.ndarray
) -> int:
    """Make one move in each of `games`, and write what is then legal. Return the first illegal one's index, or -1.

    If one is illegal, none is made.
    """
    for i in range(len(games)):
        if not is_among(game.legal(tables[games[i]]), actions[i]):
            return i
        check_not_endless(tables[games[i]])
    for i in range(len(games)):
        legal[i] = move(tables[games[i]], decks[games[i]], actions[i])
    return -1


@generic
def expand(
    tables: np.ndarray, decks: np.ndarray, children: np.ndarray, parents: np.ndarray, actions: np.ndarray
) -> None:
    """Make every legal move of every table, each on a copy."""
    child = 0
    for i in range(len(tables)):
        check_not_endless(tables[i])
        untried = game.legal(tables[i])
        for _ in range(size_of(untried)):
            children[child], parents[child], actions[child] = tables[i], i, lowest(untried)
            move(children[child], decks[i], actions[child])
            untried, child = without(untried, actions[child]), child + 1


@generic
def replay(tables: np.ndarray, deck: np.ndarray, actions: np.ndarray) -> int:
    """Make the moves as long as they are legal, and return how many were.

    Each move fills the next of `tables` or, once there is no next, changes the last.
    """
    at, legal = 0, game.legal(tables[0])
    for i in range(len(actions)):
        if not is_among(legal, actions[i]):
            return i
        if at + 1 < len(tables):
            tables[at + 1] = tables[at]
            at += 1
        legal = move(tables[at], deck, actions[i])
    return len(actions)


@jitable
def greedy(table: Table, legal: int, noise: np.uint64) -> int:
    """The policy that takes the highest-numbered legal action."""
    return highest(legal)


@generic
def play_out(table: Table, deck: np.ndarray, seed: np.uint64, actions: np.ndarray) -> None:
    """Play to the end with `policy`. `actions` gets as many of the game's moves as fit."""
    legal = game.legal(table)
    while legal:
        check_not_endless(table)
        action = policy(table, legal, splitmix(seed, table.moves))
        if not is_among(legal, action):
            raise InputError("the game's heuristic chose an illegal action")
        if table.moves < len(actions):
            actions[table.moves] = action
        legal = move(table, deck, action)


@generic
def play_out_tables(tables: np.ndarray, decks: np.ndarray, seeds: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(tables)):
        play_out(tables[i], decks[i], seeds[i], actions[i])


# Observing


@generic
def write_observation(table: Table, observation: np.ndarray) -> None:
    for i in range(len(observation)):
        observation[i] = 0
    observe(table, observation.view(OBSERVATION)[0])


@generic
def write_mask(legal: int, mask: np.ndarray) -> None:
    legal |= legal == 0  # A finished game allows action 0.
    for action in range(len(game.ACTIONS)):
        # A lookup for each byte lets the compiler write eight entries at once.
        mask[action] = BITS_OF_BYTE[legal >> (action & ~7) & 255, action & 7]


@generic
def write_observations(tables: np.ndarray, observations: np.ndarray) -> None:
    for i in range(len(tables)):
        write_observation(tables[i], observations[i])


@generic
def write_masks(tables: np.ndarray, masks: np.ndarray) -> None:
    for i in range(len(tables)):
        write_mask(game.legal(tables[i]), masks[i])
