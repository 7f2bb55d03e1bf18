"""What every renderer shows of a table, beyond the game's layout."""

from solitaire_env.cards import NO_CARD, SUITS, card_label, suit_of
from solitaire_env.game import Spot, Table
from solitaire_env.ruleset import Ruleset, as_array


def is_red(card: int) -> bool:
    return SUITS[suit_of(card)] in "DH"


def is_face_down(spot: Spot) -> bool:
    return spot.card == NO_CARD and bool(spot.pile_size)


def status(ruleset: Ruleset, table: Table) -> str:
    placed = f"{table.foundation_cards} of {ruleset.cards} cards placed"
    if ruleset.legal(as_array(table)):
        return placed
    return f"{'Won' if table.foundation_cards == ruleset.cards else 'Lost'}: {placed}"


def last_move(ruleset: Ruleset, table: Table) -> tuple[str, int]:
    """The last move in words, and the card that it moved."""
    if not table.moves:
        return "The deal", NO_CARD
    return f"Move {table.moves}: {ruleset.game.ACTIONS[table.last_action]}", table.last_card


def label(card: int) -> str:
    return "" if card == NO_CARD else card_label(card)
