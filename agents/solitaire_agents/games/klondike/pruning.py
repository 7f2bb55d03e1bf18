"""The moves that a search may leave out. docs/solver.md argues why each rule is sound."""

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
    """No rule here depends on a hidden card, so these hold a best move for a player, as well as a winning one."""
    return safe_play(table, legal) or legal & ~early_emptying(table, legal) & ~idle_stock_cards(table)


@jitable
def safe_play(table: Table, legal: int) -> int:
    """A play to a foundation that cannot hurt, if any. By threes, one from the stock shifts what is within reach."""
    for suit in range(4):
        card = next_card(table, suit)
        if has(legal, PLAY + suit) and is_unwanted(table, card):  # noqa: SIM102
            if table.draw == ONE_BY_ONE or column_of(table, card) != NO_COLUMN:
                return only(PLAY + suit)
    return 0


@jitable
def early_emptying(table: Table, legal: int) -> int:
    """The moves that empty a column by putting its run on another, unless a King is waiting for just that."""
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
    """With `draw=1`, the moves from the stock to a column that do not lead to a place for a card that is face up."""
    if table.draw != ONE_BY_ONE:
        return 0
    seen = survey(table)
    wanted = hosts_of(seen.blockers | seen.bottoms) | with_twins(seen.needed & seen.face_up)
    return as_indices(seen.stock & ~chains_from(seen, wanted))
