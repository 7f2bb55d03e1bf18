"""Every result that a move can have, over the cards that it may turn up. Run this through `Ruleset.outcomes`."""

from typing import NamedTuple

import numpy as np

from solitaire_env.core.cards import CARD_CODES, NO_CARD, find
from solitaire_env.core.engine import check_not_endless, move
from solitaire_env.core.game import Game, Table, count_unseen
from solitaire_env.core.jit import UNBOUND, generic, jitable

game: Game = UNBOUND

NO_ROOM = -1


class Outcomes(NamedTuple):
    """A row for each result. Those that play alike come once."""

    tables: np.ndarray
    moves: np.ndarray
    """Which of the listed moves it comes from."""
    weights: np.ndarray
    """In proportion to its odds among that move's results. For one card, it is how many copies lead to it."""
    keys: np.ndarray

    def odds(self) -> np.ndarray:
        return self.weights / np.bincount(self.moves, self.weights)[self.moves]

    def means(self, values: np.ndarray) -> np.ndarray:
        """For each move, the expected value."""
        return np.bincount(self.moves, self.weights * values) / np.bincount(self.moves, self.weights)


class Guesses(NamedTuple):
    """Scratch space: a deck, and those of its hidden places that are being tried with each card in turn."""

    deck: np.ndarray
    places: np.ndarray
    left: np.ndarray
    """The unseen cards that are in none of those places."""


def new_guesses(cards: int) -> Guesses:
    return Guesses(np.zeros(cards, np.int8), np.zeros(cards, np.int64), np.zeros(CARD_CODES, np.int8))


@generic
def list_outcomes(
    tables: np.ndarray, actions: np.ndarray, guesses: Guesses, out: Outcomes, done: int, count: int
) -> tuple[int, int]:
    """Go on after `done` moves and `count` results, for as long as `out` has room. Return those two numbers anew."""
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
    """Make the move. If it turns up a place that has no guess yet, guess each card there in turn, and make it again."""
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
    """A place that the move has turned up and that is not among those guessed, or -1."""
    unexplained = hidden - count_unseen(after)
    for place in guessed:
        unexplained -= not game.is_hidden(after, place)
    for place in range(cards if unexplained else 0):
        if game.is_hidden(before, place) and not game.is_hidden(after, place) and find(guessed, place) < 0:
            return place
    return -1


@jitable
def guess_next(deck: np.ndarray, place: int, left: np.ndarray) -> bool:
    """Exchange the card in this place for the next one that is left, if there is one."""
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
    """The odds of the guesses, times the number of hidden cards."""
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
    """Keep the table at `end`, or add its weight to an earlier one that plays alike. Return the new end."""
    out.keys[end], out.weights[end], same = game.key(out.tables[end]), 0, first
    while out.keys[same] != out.keys[end]:
        same += 1
    out.weights[same] += weight
    return end + (same == end)
