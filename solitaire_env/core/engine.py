"""Compiled dealing, moving and observing, written once for all games. Call these functions through `Ruleset.kernel`.

The globals that are set to UNBOUND are filled in when a function is compiled for a particular game (see jit.py).
"""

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
"""A jitable function `(table, legal, noise) -> action`. `legal` is a bit set, and `noise` is 64 random bits."""
observe: Any = UNBOUND
OBSERVATION: Any = UNBOUND
is_possible: Any = UNBOUND


# Dealing


@generic
def choose_deck(deck: np.ndarray, number: np.uint64, pool: np.ndarray) -> None:
    """Fill `deck` with the cards of deal `number`, in dealing order.

    If `pool`, an array of decks, is not empty, use the number to pick one of those decks instead.
    """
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
    """Guess the hidden cards: fill the places of `deck` that are face down with the unseen cards in random order.

    `noise` seeds the shuffle, and `unseen` is scratch space as long as a deck.
    """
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
                raise InputError(
                    "the game's is_hidden marks more places as hidden than there are unseen cards: run check_game"
                )
            deck[place] = unseen[count]


@generic
def sample_decks(tables: np.ndarray, decks: np.ndarray, unseen: np.ndarray, noise: np.ndarray) -> None:
    for i in range(len(tables)):
        sample_deck(tables[i], decks[i], unseen, noise[i])


@generic
def complete_decks(tables: np.ndarray, decks: np.ndarray) -> None:
    """Fill each deck's places that are not hidden with the cards already seen, in order of rank from the Aces up."""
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
    """Return True for any game state. This is the validity check for a game that defines no `is_possible`."""
    return True


@generic
def first_impossible(tables: np.ndarray) -> int:
    """Return the index of the first game state whose cards and counts are inconsistent, or -1 if there is none."""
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
    """Make a legal move, and return the bit set of the actions that are legal afterwards."""
    table.last_card = game.apply(table, deck, action)
    table.last_action = action
    table.moves += 1
    return game.legal(table)


@generic
def is_among(legal: int, action: int) -> bool:
    """Return whether `action` is in the bit set `legal`. Unlike `has`, this is safe for an out-of-range action."""
    return 0 <= action < len(game.ACTIONS) and has(legal, action) == 1


@jitable
def check_not_endless(table: Table) -> None:
    """Raise InputError if the episode has reached MAX_MOVES.

    Every loop that plays to the end calls this before each move.
    """
    if table.moves >= MAX_MOVES:
        raise InputError(ENDLESS)


@generic
def step(table: Table, deck: np.ndarray, legal: int, action: int, skip_forced: bool) -> tuple[int, bool]:
    """Make the move if it is legal. Return the bit set of the actions now legal, and whether the action was illegal.

    With `skip_forced`, keep playing while exactly one move is legal. Once the episode has ended, action 0 does nothing
    and does not count as illegal.
    """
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
    """Make one move in each game state whose index is in `games`, and write the new legal actions to `legal`.

    Return -1 on success. If any action is illegal, change nothing, and return the index of the first illegal action.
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
    """Make every legal move on a copy of each game state. Write each result, its parent's index and its action."""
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
    """Play the actions in order, stopping at the first illegal one. Return how many were played.

    `tables[0]` is the starting position. Each move writes its result to the next element of `tables`. When no element
    is left, the remaining moves update the last one in place.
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
    """Choose the highest-numbered legal action."""
    return highest(legal)


@generic
def play_out(table: Table, deck: np.ndarray, seed: np.uint64, actions: np.ndarray) -> None:
    """Play to the end of the episode with `policy`, and record as many of the moves as fit in `actions`."""
    legal = game.legal(table)
    while legal:
        check_not_endless(table)
        action = policy(table, legal, splitmix(seed, table.moves))
        if not is_among(legal, action):
            raise InputError("the game's heuristic chose an illegal action: it must return a member of `legal`")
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
    legal |= legal == 0  # A finished episode allows action 0, so that a mask is never all zeros.
    for action in range(len(game.ACTIONS)):
        # Looking up a whole byte of `legal` lets the compiler write eight entries of the mask at once.
        mask[action] = BITS_OF_BYTE[legal >> (action & ~7) & 255, action & 7]


@generic
def write_observations(tables: np.ndarray, observations: np.ndarray) -> None:
    for i in range(len(tables)):
        write_observation(tables[i], observations[i])


@generic
def write_masks(tables: np.ndarray, masks: np.ndarray) -> None:
    for i in range(len(tables)):
        write_mask(game.legal(tables[i]), masks[i])
