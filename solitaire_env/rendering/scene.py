"""What every renderer shows of a table, beyond the game's layout."""

from solitaire_env.core.cards import NO_CARD, card_label, card_name
from solitaire_env.core.game import FACE_DOWN, Layout, Spot, Table, is_won
from solitaire_env.core.ruleset import Ruleset, as_array


def cards_at(spot: Spot) -> list[int]:
    """What shows there, from the lowest up: cards, FACE_DOWN, or a lone NO_CARD for an empty place."""
    top = FACE_DOWN if spot.card == NO_CARD and spot.pile_size else int(spot.card)
    return [int(card) for card in spot.fan if card != NO_CARD] or [top]


def has_landed(layout: Layout, table: Table, spot: Spot, card: int) -> bool:
    return spot is layout.landed and (not spot.fan or card == table.last_card)


def status(ruleset: Ruleset, table: Table) -> str:
    placed = f"{table.foundation_cards} of {ruleset.cards} cards placed"
    if ruleset.legal(as_array(table))[0]:
        return placed
    return f"{'Won' if is_won(table) else 'Lost'}: {placed}"


def last_move(ruleset: Ruleset, table: Table) -> tuple[str, int]:
    """The last move in words, and the card that it moved, which the words leave out."""
    if not table.moves:
        return "The start", NO_CARD
    name, card = ruleset.game.ACTIONS[table.last_action], table.last_card
    return f"Move {table.moves}: {name.replace(card_name(card), 'card') if card else name}", card


def label(card: int) -> str:
    return "" if card == NO_CARD else card_label(card)
