"""Pruning rules for Klondike, which identify the moves that a search can skip without losing a win.

docs/solver.md explains in full why each rule is sound. Sets of moves are bit sets.
"""

from solitaire_env.core.bits import has, only
from solitaire_env.core.cards import NO_CARD
from solitaire_env.core.game import Table, allow
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.card_sets import KINGS, as_indices, hosts_of, with_twins
from solitaire_env.games.klondike.counting import chains_from, is_unwanted, survey
from solitaire_env.games.klondike.rules import (
    COLUMNS,
    NO_COLUMN,
    ONE_BY_ONE,
    PLAY,
    base_of,
    cards_within_reach,
    column_of,
    next_card,
)


@jitable
def moves_that_matter(table: Table, legal: int) -> int:
    """Return the legal moves that remain after all the pruning rules.

    No rule depends on a hidden card. So the result contains a best move for a player who cannot see those cards, as
    well as a winning move for the solver if there is one.
    """
    return safe_play(table, legal) or legal & ~early_emptying(table, legal) & ~idle_stock_cards(table)


@jitable
def safe_play(table: Table, legal: int) -> int:
    """Return a set with one move to a foundation that cannot hurt, or the empty set if there is no such move.

    A card is useful in a column only to hold lower cards of the opposite colour. If those cards can all go to their
    foundations instead, the card can be played at once. For example, the 7 of hearts is safe to play once both black 6s
    are on the foundations.

    With `draw=3`, a play from the stock is never safe, because it changes which other stock cards are within reach.
    """
    for suit in range(4):
        card = next_card(table, suit)
        if has(legal, PLAY + suit) and is_unwanted(table, card):  # noqa: SIM102
            if table.draw == ONE_BY_ONE or column_of(table, card) != NO_COLUMN:
                return only(PLAY + suit)
    return 0


@jitable
def early_emptying(table: Table, legal: int) -> int:
    """Return the moves that would empty a column before any King needs the space. A search can skip them.

    Only a King can use an empty column, so moving a whole column onto another can wait until a King is ready to move
    and no other column is empty. For example, a lone black 6 gains nothing by moving onto a red 7 until then: a red 5
    can be placed on the 6 in either spot, and the 7 stays free.
    """
    bottoms = blockers = 0
    for column in range(COLUMNS):
        bottoms |= allow(base_of(table, column), table.face_down[column] == 0)
        blockers |= allow(base_of(table, column), table.face_down[column] > 0)
    moves = legal & as_indices(bottoms)
    has_empty_column = has(bottoms, NO_CARD)
    if moves and not has_empty_column and (blockers | cards_within_reach(table)) & KINGS:
        return 0
    return moves


@jitable
def idle_stock_cards(table: Table) -> int:
    """Return the moves from the stock to a column that can be postponed. This applies only with `draw=1`.

    With `draw=1`, every stock card stays within reach, so it can stay in the stock until a face-up card needs to move
    onto it, either directly or through a chain of other stock cards. For example, a black 6 in the stock can wait until
    a red 5 in a column needs somewhere to go.
    """
    if table.draw != ONE_BY_ONE:
        return 0
    seen = survey(table)
    wanted = hosts_of(seen.blockers | seen.bottoms) | with_twins(seen.needed & seen.face_up)
    return as_indices(seen.stock & ~chains_from(seen, wanted))
