"""Lists every possible result of a move, over all the hidden cards that the move might reveal.

Call this code through `Ruleset.outcomes`.
"""

from typing import NamedTuple

import numpy as np

from solitaire_env.core.cards import CARD_CODES, NO_CARD, find
from solitaire_env.core.engine import check_not_endless, move
from solitaire_env.core.game import Game, Table, count_unseen
from solitaire_env.core.jit import UNBOUND, generic, jitable

game: Game = UNBOUND

NO_ROOM = -1


class Outcomes(NamedTuple):
    """The game states that some moves can lead to, depending on the hidden cards, with one row per result.

    If several results of one move are equivalent (they have the same hash in `keys`), they are merged into one row.
    """

    tables: np.ndarray
    moves: np.ndarray
    """For each result, the index of the move that it comes from."""
    weights: np.ndarray
    """For each result, a number proportional to its probability among the results of the same move.

    If the move reveals one card, the weight is the number of hidden cards that lead to this result.
    """
    keys: np.ndarray

    def odds(self) -> np.ndarray:
        """Return each result's probability, given its move."""
        return self.weights / np.bincount(self.moves, self.weights)[self.moves]

    def means(self, values: np.ndarray) -> np.ndarray:
        """Given a value for each result, return each move's expected value."""
        return np.bincount(self.moves, self.weights * values) / np.bincount(self.moves, self.weights)


class Guesses(NamedTuple):
    """Scratch space for trying every unseen card in the hidden places that a move reveals."""

    deck: np.ndarray
    """A made-up order of the cards, which holds the current guesses."""
    places: np.ndarray
    """The indices of the deck for which a card is being guessed."""
    left: np.ndarray
    """How many copies of each card are unseen and not used by a current guess."""


def new_guesses(cards: int) -> Guesses:
    return Guesses(np.zeros(cards, np.int8), np.zeros(cards, np.int64), np.zeros(CARD_CODES, np.int8))


@generic
def list_outcomes(
    tables: np.ndarray, actions: np.ndarray, guesses: Guesses, out: Outcomes, done: int, count: int
) -> tuple[int, int]:
    """Write the moves' results to `out` until every move is done or `out` is full.

    `done` and `count` say how many moves and results earlier calls have written. Return their new values.
    """
    for i in range(done, len(tables)):
        check_not_endless(tables[i])
        end = add_outcomes(tables[i], actions[i], guesses, out, count)
        if end == NO_ROOM:
            return i, count
        for row in range(count, end):
            out.moves[row] = i
        count = end
    return len(tables), count


@generic
def add_outcomes(table: Table, action: int, guesses: Guesses, out: Outcomes, first: int) -> int:
    """Write one move's results to `out` from row `first`. Return the next free row, or NO_ROOM if `out` is full.

    The move is made on a made-up deck. Whenever it reveals a place of the deck that has no guess yet, the move is made
    again with each unseen card in that place.
    """
    deck, places, left = guesses
    hidden, guessed, end, any_card = count_unseen(table), 0, first, next_left(table.unseen, NO_CARD)
    for card in range(CARD_CODES):
        left[card] = table.unseen[card]
    for place in range(len(deck)):
        deck[place] = any_card
    while end < len(out.tables):
        out.tables[end] = table
        move(out.tables[end], deck, action)
        place = unguessed_place(table, out.tables[end], hidden, places[:guessed], len(deck))
        if place >= 0:
            places[guessed], deck[place], guessed = place, NO_CARD, guessed + 1
        else:
            end = keep(out, first, end, weight_of(guesses, guessed, hidden))
        while guessed and not guess_next(deck, places[guessed - 1], left):
            deck[places[guessed - 1]], guessed = any_card, guessed - 1
        if not guessed:
            return end
    return NO_ROOM


@generic
def unguessed_place(before: Table, after: Table, hidden: int, guessed: np.ndarray, cards: int) -> int:
    """Return an index of the deck that the move revealed and that has no guess yet, or -1 if there is none."""
    unexplained = hidden - count_unseen(after)
    for place in guessed:
        unexplained -= not game.is_hidden(after, place)
    for place in range(cards if unexplained else 0):
        if game.is_hidden(before, place) and not game.is_hidden(after, place) and find(guessed, place) < 0:
            return place
    return -1


@jitable
def guess_next(deck: np.ndarray, place: int, left: np.ndarray) -> bool:
    """Replace the guess at `place` with the next unused card. Return False if every card has been tried."""
    left[deck[place]] += deck[place] != NO_CARD
    deck[place] = next_left(left, deck[place])
    left[deck[place]] -= deck[place] != NO_CARD
    return deck[place] != NO_CARD


@jitable
def next_left(counts: np.ndarray, after: int) -> int:
    for card in range(after + 1, CARD_CODES):
        if counts[card]:
            return card
    return NO_CARD


@jitable
def weight_of(guesses: Guesses, guessed: int, hidden: int) -> float:
    """Return the probability that the guessed hidden cards are the real ones, times the number of hidden cards."""
    deck, places, left = guesses
    weight = float(hidden) if hidden and not guessed else 1.0
    for i in range(guessed):
        copies = left[deck[places[i]]]
        for later in range(i, guessed):
            copies += deck[places[later]] == deck[places[i]]
        weight *= copies / (hidden - i) if i else copies
    return weight


@generic
def keep(out: Outcomes, first: int, end: int, weight: float) -> int:
    """Keep the result in row `end`, or merge it into an earlier result of the same move that has the same hash.

    Return the next free row.
    """
    out.keys[end], out.weights[end], same = game.key(out.tables[end]), 0, first
    while out.keys[same] != out.keys[end]:
        same += 1
    out.weights[same] += weight
    return end + (same == end)
