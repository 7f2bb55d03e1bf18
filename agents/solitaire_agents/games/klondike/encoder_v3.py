"""Version 3 of the sparse input features for Klondike: version 2, plus how far the visible cards could take the game.

The earlier versions follow one suit, or one alternating-colour sequence, at a time. Real chains of moves mix them. For
example, a play to a foundation empties a column, a King moves there, a Queen from the stock goes on the King, and that
brings other stock cards within reach. prospects.py follows all such chains at once. encoder_v1.py defines the terms.
"""

import numpy as np

from solitaire_agents.games.klondike import encoder_v2
from solitaire_agents.games.klondike.encoder_v1 import RANK, RANKS, STAGE, STAGES
from solitaire_agents.games.klondike.encoder_v2 import BENEATH, BENEATHS
from solitaire_agents.games.klondike.prospects import Prospects, a_step_further, as_it_stands, in_the_end, next_in_suit
from solitaire_agents.networks.encoder import Encoder, Numbering, add, bands
from solitaire_env.core.bits import has, lowest, only, size_of, without
from solitaire_env.core.cards import KING, card_of, rank_of, suit_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.card_sets import KINGS, hosts_of, ranks_in, twin_of
from solitaire_env.games.klondike.counting import Survey, chains_from, survey
from solitaire_env.games.klondike.rules import CARDS, COLUMNS, DEALT_FACE_DOWN, STOCK, base_of, next_card

Growing = tuple[int, int, int]
"""Three sets of cards: those for which some condition holds now, within two steps, and eventually."""
WHENS = 4  # The three cases of Growing, and a fourth: not until a hidden card is revealed.
FEW, FEWS = bands(0, 1, 2, 3, 4, 6, 9, 13)

INPUTS = Numbering(after=encoder_v2.ENCODER)
BLOCKER = INPUTS.group("blocker", BENEATHS, WHENS, 2, 4, 4)
HIDDEN_CARD = INPUTS.group("hidden_card", RANKS, WHENS, 2, 3)
STOCK_PROSPECT = INPUTS.group("stock_prospect", STOCK // 6, WHENS, WHENS)
SUIT_PROSPECT = INPUTS.group("suit_prospect", KING + 1, 4, 3)
SURE_TURNS = INPUTS.group("sure_turns", STAGES, 5, FEWS)
HELPFUL = INPUTS.group("helpful", 5, 7, 4)
STUCK_STOCK = INPUTS.group("stuck_stock", STAGES, FEWS, FEWS)
COLUMNS_FOR_KINGS = INPUTS.group("columns_for_kings", 4, 4, 4, 2)
HOPELESS = INPUTS.group("hopeless", STAGES, FEWS)
SLOTS = COLUMNS + STOCK + 4 + 5 + DEALT_FACE_DOWN


@jitable
def write(table: Table, memo: np.ndarray, out: np.ndarray) -> int:
    count = encoder_v2.write(table, memo, out)
    seen = survey(table)
    now = as_it_stands(table, seen)
    soon = a_step_further(table, seen, a_step_further(table, seen, now))
    end = in_the_end(table, seen, soon)
    movable = (seen.taken | seen.needed & now.at_hand, soon.taken | soon.played, end.taken | end.played)
    count = add_blockers(table, seen, end, movable, out, count)
    count = add_stock(table, (now.at_hand, soon.at_hand, end.at_hand), movable, out, count)
    count = add_suits(table, seen, end, out, count)
    count = add_counts(table, seen, end, out, count)
    return add_hidden_cards(seen, soon, end, out, count)


@jitable
def how_soon(cards: Growing, card: int) -> int:
    """Return 0, 1 or 2 for the first of the three sets that contains the card, or 3 if none does."""
    return 3 - has(cards[0], card) - has(cards[0] | cards[1], card) - has(cards[0] | cards[1] | cards[2], card)


@jitable
def up_to_three(cards: int) -> int:
    return min(size_of(cards), 3)


@jitable
def openers(seen: Survey, cards: int) -> int:
    """Return the cards that would give one of `cards` a spot in a column, directly or via a chain of stock cards."""
    return hosts_of(cards | chains_from(seen, hosts_of(cards)))


@jitable
def stuck_blockers(seen: Survey, end: Prospects) -> int:
    return seen.blockers & ~(end.taken | end.played)


@jitable
def add_blockers(table: Table, seen: Survey, end: Prospects, movable: Growing, out: np.ndarray, count: int) -> int:
    """Add an input for each blocker (a face-up card that lies on a face-down card), and return the new count.

    The input says how soon the blocker can move, how many hidden cards would give it a spot in a column, and how many
    lower cards of its suit cannot be reached.
    """
    for column in range(COLUMNS):
        base = base_of(table, column)
        beneath = BENEATH[np.uint8(table.face_down[column])]
        earlier = only(base) - only(min(next_card(table, suit_of(base)), base))
        ways = up_to_three(openers(seen, only(base)) & seen.hidden)
        lacking = up_to_three(earlier & ~end.at_hand)
        number = BLOCKER[beneath, how_soon(movable, base), has(end.played, base), ways, lacking]
        count = add(out, count, number, has(seen.blockers, base) == 1)
    return count


@jitable
def add_stock(table: Table, at_hand: Growing, movable: Growing, out: np.ndarray, count: int) -> int:
    for place in range(STOCK):
        card = int(table.stock[place])
        number = STOCK_PROSPECT[place // 6, how_soon(at_hand, card), how_soon(movable, card)]
        count = add(out, count, number, place < table.stock_size)
    return count


@jitable
def add_suits(table: Table, seen: Survey, end: Prospects, out: np.ndarray, count: int) -> int:
    """Add an input for each foundation: how far it can be built, and where the card that stops it is."""
    for suit in range(4):
        size = size_of(ranks_in(end.played, suit))
        place = has(seen.hidden, card_of(size + 1, suit)) + 2 * has(seen.stock, card_of(size + 1, suit))
        count = add(out, count, SUIT_PROSPECT[size, min(size - table.foundation_sizes[suit], 3), place])
    return count


@jitable
def add_counts(table: Table, seen: Survey, end: Prospects, out: np.ndarray, count: int) -> int:
    hidden = size_of(seen.hidden)
    movable = end.taken | end.played
    stuck = stuck_blockers(seen, end)
    buried = 0
    for column in range(COLUMNS):
        buried += table.face_down[column] * has(stuck, base_of(table, column))
    stage = STAGE[hidden]
    sure_turns = min(size_of(seen.blockers & movable), 4)
    count = add(out, count, SURE_TURNS[stage, sure_turns, FEW[buried]])

    helpful = size_of(seen.hidden & (end.taken | next_in_suit(end.played) | seen.needed | openers(seen, stuck)))
    count = add(out, count, HELPFUL[sure_turns, 6 * helpful // max(hidden, 1), up_to_three(stuck)])

    out_of_reach = size_of(seen.stock & ~end.at_hand)
    unplayable = size_of(seen.stock & ~(movable & end.at_hand))
    count = add(out, count, STUCK_STOCK[stage, FEW[out_of_reach], FEW[unplayable]])

    emptied = up_to_three(seen.bottoms & movable)
    is_one_empty = int(seen.taken & KINGS != 0)
    blocking_kings = up_to_three(KINGS & seen.blockers)
    hidden_kings = up_to_three(KINGS & seen.hidden)
    count = add(out, count, COLUMNS_FOR_KINGS[emptied, blocking_kings, hidden_kings, is_one_empty])

    with_every_card = in_the_end(table, seen, Prospects(end.at_hand | seen.hidden, end.taken, end.played))
    return add(out, count, HOPELESS[stage, FEW[CARDS - size_of(with_every_card.played)]])


@jitable
def add_hidden_cards(seen: Survey, soon: Prospects, end: Prospects, out: np.ndarray, count: int) -> int:
    """Add an input for each hidden card, describing what would happen if it were revealed.

    The input says how soon a column would accept the card, whether a foundation would, and whether the card would free
    a face-up card that is stuck on face-down cards. In that last case it also says whether the other card of the same
    rank and colour is hidden too.
    """
    needed = next_in_suit(end.played) | seen.needed
    wanted = openers(seen, stuck_blockers(seen, end))
    cards = seen.hidden
    while cards:
        card = lowest(cards)
        taken = how_soon((seen.taken, soon.taken, end.taken), card)
        use = has(wanted, card) * (2 - has(seen.hidden, twin_of(card)))
        count = add(out, count, HIDDEN_CARD[RANK[rank_of(card)], taken, has(needed, card), use])
        cards = without(cards, card)
    return count


ENCODER = Encoder(INPUTS.groups, SLOTS + encoder_v2.ENCODER.slots, write)
