"""A table as text."""

import textwrap
from collections import defaultdict

from solitaire_env.core.cards import NO_CARD
from solitaire_env.core.game import Spot, Table
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.rendering.scene import is_face_down, label, last_move, status

COLUMNS, ROWS = 7, 2  # For one card, gaps included.
WIDTH = 78


def draw_text(ruleset: Ruleset, table: Table) -> str:
    """Cards are [10♥], face down [###], empty places [   ], and the card that moved last <10♥>."""
    layout = ruleset.game.layout(table)
    rows: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for spot in layout.spots:
        row, column = round(spot.y * ROWS), round(spot.x * COLUMNS)
        rows[row].update(enumerate(_card(spot, spot is layout.landed), column))
        if spot.pile_size is not None:
            name = spot.name if spot.name in ("stock", "waste") else ""
            rows[row + 1].update(enumerate(str(spot.pile_size).center(5), column))
            rows[row - 1].update(enumerate(name, column))
    first = min(row for row, characters in rows.items() if characters)
    lines = [
        "".join(rows[row].get(column, " ") for column in range(max(rows[row], default=0) + 1)).rstrip()
        for row in range(first, max(rows) + 1)
    ]
    for name, pile in layout.piles.items():
        if cards := " ".join(label(card) for card in pile if card != NO_CARD):
            lines += textwrap.wrap(f"{name.capitalize()}, from the top: {cards}", WIDTH, subsequent_indent="  ")
    move, card = last_move(ruleset, table)
    return (
        "\n".join([*lines, "", f"{move} {label(card)}".rstrip(), status(ruleset, table), layout.note]).rstrip() + "\n"
    )


def _card(spot: Spot, landed: bool) -> str:
    face = "###" if is_face_down(spot) else "" if spot.card == NO_CARD else label(spot.card)
    return f"<{face:>3}>" if landed else f"[{face:>3}]"
