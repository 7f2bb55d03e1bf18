"""What every renderer shows of a table, beyond the game's layout."""

from solitaire_env.core.cards import NO_CARD, card_label
from solitaire_env.core.game import Spot, Table, is_won
from solitaire_env.core.ruleset import Ruleset, as_array


def is_face_down(spot: Spot) -> bool:
    return spot.card == NO_CARD and bool(spot.pile_size)


def status(ruleset: Ruleset, table: Table) -> str:
    placed = f"{table.foundation_cards} of {ruleset.cards} cards placed"
    if ruleset.legal(as_array(table))[0]:
        return placed
    return f"{'Won' if is_won(table) else 'Lost'}: {placed}"


def last_move(ruleset: Ruleset, table: Table) -> tuple[str, int]:
    """The last move in words, and the card that it moved."""
    if not table.moves:
        return "The deal", NO_CARD
    return f"Move {table.moves}: {ruleset.game.ACTIONS[table.last_action]}", table.last_card


def label(card: int) -> str:
    return "" if card == NO_CARD else card_label(card)
