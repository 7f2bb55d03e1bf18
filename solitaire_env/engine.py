"""Dealing, stepping and observing, written once for any game. Run these through `Ruleset.kernel`."""

from typing import Any

import numpy as np

from solitaire_env.bits import BITS_OF_BYTE, has, highest, is_single, splitmix
from solitaire_env.cards import CARD_CODES, PACK
from solitaire_env.deals import next_train_deal, shuffle
from solitaire_env.game import Game, Table
from solitaire_env.jit import UNBOUND, generic, jitable

game: Game = UNBOUND
policy: Any = UNBOUND
"""A jitable `(table, legal, noise) -> action`, where `legal` is a set of bits and `noise` 64 random ones."""

# What a batch keeps for each game beside its position. `legal` is remembered from the last step, or else 0.
SLOT = np.dtype(
    (np.record, [("deal", np.uint64), ("steps", np.int64), ("legal", np.int64), ("ended", np.bool_)]), align=True
)


@generic
def shuffle_deck(deck: np.ndarray, number: np.uint64) -> None:
    for pack in range(game.PACKS):
        for place in range(len(PACK)):
            deck[pack * len(PACK) + place] = PACK[place]
    shuffle(deck[game.FIXED_CARDS :], number)


@generic
def shuffle_decks(decks: np.ndarray, numbers: np.ndarray) -> None:
    for i in range(len(decks)):
        shuffle_deck(decks[i], numbers[i])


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
            deck[place] = unseen[count]


@generic
def sample_decks(tables: np.ndarray, decks: np.ndarray, unseen: np.ndarray, noise: np.ndarray) -> None:
    for i in range(len(tables)):
        sample_deck(tables[i], decks[i], unseen, noise[i])


@generic
def is_won(table: Table) -> bool:
    return table.foundation_cards == game.PACKS * len(PACK)


@generic
def move(table: Table, deck: np.ndarray, action: int) -> int:
    """Make a legal move, and return the actions that are legal next."""
    table.last_card = game.apply(table, deck, action)
    table.last_action = action
    table.moves += 1
    return game.legal(table)


@generic
def step(table: Table, deck: np.ndarray, legal: int, action: int, skip_forced: bool) -> tuple[int, bool]:
    """Take any action of the space. Return the actions that are legal next, and whether this one was illegal."""
    if not has(legal, action):
        return legal, legal != 0 or action != 0
    while True:
        legal = move(table, deck, action)
        if not (skip_forced and is_single(legal)):
            return legal, False
        action = highest(legal)


@generic
def show(table: Table, legal: int, observation: np.ndarray, mask: np.ndarray) -> None:
    for i in range(len(observation)):
        observation[i] = 0
    game.observe(table, observation.view(game.OBSERVATION)[0])
    write_mask(legal, mask)


@generic
def write_mask(legal: int, mask: np.ndarray) -> None:
    legal |= legal == 0  # A finished game allows action 0.
    for action in range(len(game.ACTIONS)):
        mask[action] = BITS_OF_BYTE[legal >> (action & ~7) & 255, action & 7]


@generic
def show_tables(tables: np.ndarray, observations: np.ndarray, masks: np.ndarray) -> None:
    for i in range(len(tables)):
        show(tables[i], game.legal(tables[i]), observations[i], masks[i])


@generic
def write_masks(tables: np.ndarray, masks: np.ndarray) -> None:
    for i in range(len(tables)):
        write_mask(game.legal(tables[i]), masks[i])


@generic
def legal_single(tables: np.ndarray) -> int:
    return game.legal(tables[0])


@generic
def key_single(tables: np.ndarray) -> np.uint64:
    return game.key(tables[0])


@generic
def move_single(tables: np.ndarray, deck: np.ndarray, action: int) -> None:
    move(tables[0], deck, action)


@generic
def step_single(
    tables: np.ndarray, deck: np.ndarray, action: int, skip_forced: bool, observation: np.ndarray, mask: np.ndarray
) -> tuple[int, int, bool, bool]:
    """Return the foundation cards before and after, whether the game has ended, and whether the action was illegal."""
    table = tables[0]
    before = table.foundation_cards
    legal, illegal = step(table, deck, game.legal(table), action, skip_forced)
    show(table, legal, observation, mask)
    return before, table.foundation_cards, legal == 0, illegal


@generic
def first_refused(tables: np.ndarray, slots: np.ndarray, actions: np.ndarray, strict: bool, restart: bool) -> int:
    """The first game whose action is outside the space or, if `strict`, illegal; -1 if there is none."""
    for i in range(len(actions)):
        if not 0 <= actions[i] < len(game.ACTIONS):
            return i
        if strict and not (restart and slots[i].ended) and not has(max(game.legal(tables[i]), 1), actions[i]):
            return i
    return -1


@generic
def step_batch(
    blank: np.ndarray,
    card_reward: float,
    skip_forced: bool,
    step_limit: int,
    restart: bool,
    tables: np.ndarray,
    decks: np.ndarray,
    slots: np.ndarray,
    actions: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    won: np.ndarray,
    foundation_cards: np.ndarray,
    illegal: np.ndarray,
) -> None:
    """Step every game. With `restart`, one that ended on the step before is dealt anew instead."""
    for i in range(len(tables)):
        table, deck, slot = tables[i], decks[i], slots[i]
        if restart and slot.ended:
            slot.deal, slot.steps = next_train_deal(slot.deal), 0
            shuffle_deck(deck, slot.deal)
            tables[i] = blank[0]
            game.deal(table, deck)
            legal, illegal[i], gained = game.legal(table), False, 0
        else:
            before = table.foundation_cards
            legal, illegal[i] = step(table, deck, slot.legal or game.legal(table), actions[i], skip_forced)
            gained = table.foundation_cards - before
            slot.steps += 1
        show(table, legal, observations[i], masks[i])
        won[i], foundation_cards[i] = is_won(table), table.foundation_cards
        rewards[i] = gained * card_reward + (won[i] and gained > 0)
        terminated[i], truncated[i] = legal == 0, legal != 0 and slot.steps >= step_limit
        slot.legal, slot.ended = legal, terminated[i] or truncated[i]


@generic
def move_tables(
    tables: np.ndarray, decks: np.ndarray, games: np.ndarray, actions: np.ndarray, goes_on: np.ndarray
) -> int:
    """Make one move in each of `games`. Stop at the first illegal one and return its index, or else -1."""
    for i in range(len(games)):
        table = tables[games[i]]
        if not (0 <= actions[i] < len(game.ACTIONS) and has(game.legal(table), actions[i])):
            return i
        goes_on[i] = move(table, decks[games[i]], actions[i]) != 0
    return -1


@generic
def replay(tables: np.ndarray, deck: np.ndarray, actions: np.ndarray) -> int:
    """Fill each table after the first by one move, as long as they are legal. Return how many were made."""
    for i in range(len(actions)):
        if actions[i] < 0 or not has(game.legal(tables[i]), actions[i]):
            return i
        tables[i + 1] = tables[i]
        move(tables[i + 1], deck, actions[i])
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
        action = policy(table, legal, splitmix(seed, table.moves))
        if not (0 <= action < len(game.ACTIONS) and has(legal, action)):
            raise ValueError("the game's heuristic chose an illegal action")
        if table.moves < len(actions):
            actions[table.moves] = action
        legal = move(table, deck, action)


@generic
def play_out_tables(tables: np.ndarray, decks: np.ndarray, seeds: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(tables)):
        play_out(tables[i], decks[i], seeds[i], actions[i])
