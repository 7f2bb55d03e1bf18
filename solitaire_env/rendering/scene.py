"""Helpers that the text and image renderers share, such as the status line and the description of the last move."""

from solitaire_env.core.cards import NO_CARD, card_label, card_name
from solitaire_env.core.game import FACE_DOWN, Layout, Spot, Table, is_won
from solitaire_env.core.ruleset import Ruleset, as_array


def cards_at(spot: Spot) -> list[int]:
    """List what to draw at one place on the board, deepest first: cards and FACE_DOWN values, or one NO_CARD."""
    top = FACE_DOWN if spot.card == NO_CARD and spot.pile_size else int(spot.card)
    return [int(card) for card in spot.fan if card != NO_CARD] or [top]


def has_landed(layout: Layout, table: Table, spot: Spot, card: int) -> bool:
    """Return whether the last move put this card at this spot, in which case the card is highlighted."""
    return spot is layout.landed and (not spot.fan or card == table.last_card)


def status(ruleset: Ruleset, table: Table) -> str:
    placed = f"{table.foundation_cards} of {ruleset.cards} cards placed"
    if ruleset.legal(as_array(table))[0]:
        return placed
    return f"{'Won' if is_won(table) else 'Lost'}: {placed}"


def last_move(ruleset: Ruleset, table: Table) -> tuple[str, int]:
    """Return a caption for the last move and, separately, the card that it moved.

    The caption does not name the card.
    """
    if not table.moves:
        return "The start", NO_CARD
    name, card = ruleset.game.ACTIONS[table.last_action], table.last_card
    return f"Move {table.moves}: {name.replace(card_name(card), 'card') if card else name}", card


def label(card: int) -> str:
    return "" if card == NO_CARD else card_label(card)
