"""Reproduces the numbered deals of PySolFC, an open-source solitaire program. See docs/positions.md."""

import random
import re
from collections.abc import Iterator

import numpy as np

from solitaire_env.core.cards import ACE, KING, PACK, SUITS, card_of
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset

PREFIX = re.compile(r"\s*pysol\s*:\s*#?", re.IGNORECASE)
FIRST_TWISTER_DEAL, LAST_DEAL = 32_000, 10**20


def pysol_deck(ruleset: Ruleset, name: str) -> np.ndarray:
    """Return the cards, in dealing order, of a numbered deal of the solitaire program PySolFC.

    `name` looks like pysol:24, pysol:#ms24 or pysol:#12345678901234567890.
    """
    from_pysol = getattr(getattr(ruleset.game, "NOTATION", None), "from_pysol", None)
    if from_pysol is None:
        raise InputError(f"{ruleset.env_id} has no PySolFC deals: give an ordinary deal number")
    number, ranks = _read_number(name), range(ACE, KING + 1)
    if number < FIRST_TWISTER_DEAL and ruleset.cards == len(PACK):
        cards = [card_of(rank, suit) for rank in ranks for suit in range(4)]
    else:
        cards = [card_of(rank, SUITS.index(suit)) for suit in "CSHD" for rank in ranks] * ruleset.game.PACKS
    order = list(range(len(cards)))
    for place, other in _swaps(number, len(cards)):
        order[place], order[other] = order[other], order[place]
    # PySolFC takes these cards out after shuffling, and deals the rest from the end of the pack.
    fixed = range(ruleset.game.FIXED_CARDS)
    dealt = [*fixed, *(card for card in reversed(order) if card not in fixed)]
    return np.array(from_pysol([cards[card] for card in dealt]), np.int8)


def _read_number(name: str) -> int:
    found = re.fullmatch(PREFIX.pattern + r"(ms)?([0-9]{1,30})\s*", name, re.IGNORECASE)
    if not found or not 1 <= int(found[2]) <= LAST_DEAL:
        raise InputError(f"{name[:40]!r} is not a PySolFC deal: write pysol: and a number from 1 to 10**20")
    if found[1] and int(found[2]) >= FIRST_TWISTER_DEAL:
        raise InputError(
            f"{name!r} is not supported: from {FIRST_TWISTER_DEAL:,} up, PySolFC's prefix ms selects another deal than "
            "the plain number does. List that deal's cards in dealing order (a pack) instead"
        )
    return int(found[2])


def _swaps(number: int, count: int) -> Iterator[tuple[int, int]]:
    state, twister = number, random.Random(number)
    for place in range(count - 1, 0, -1):
        if number < FIRST_TWISTER_DEAL:  # Microsoft FreeCell's generator.
            state = (214013 * state + 2531011) % 2**31
            yield place, (state >> 16) % (place + 1)
        else:
            yield place, int(twister.random() * (place + 1))
