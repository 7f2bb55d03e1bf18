"""Draws a game state as text."""

import textwrap
from collections import defaultdict

from solitaire_env.core.cards import NO_CARD
from solitaire_env.core.game import FACE_DOWN, Layout, Table
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.rendering.scene import cards_at, has_landed, label, last_move, status

COLUMNS, ROWS = 7, 2  # The characters and lines that one card takes up, including the gaps around it.
WIDTH = 78


def draw_text(ruleset: Ruleset, table: Table) -> str:
    return "\n".join([*board_lines(ruleset, table), *lines_below(ruleset, table)]).rstrip() + "\n"


def board_lines(ruleset: Ruleset, table: Table, is_compact: bool = False) -> list[str]:
    """Return the lines of text that show the board.

    A card is drawn as [10♥], a face-down card as [###], an empty place as [   ], and the card that moved last as <10♥>.
    A compact board has narrower gaps and no captions, and shows only a count of face-down cards, such as [ 4#].
    """
    layout = ruleset.game.layout(table)
    rows: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for spot in layout.spots:
        row, column = round(spot.y * ROWS), round(spot.x * (COLUMNS - is_compact))
        cards = [_card(card, has_landed(layout, table, spot, card)) for card in cards_at(spot)]
        if is_compact and (face_down := cards_at(spot).count(FACE_DOWN)):
            cards[:face_down] = [f"[{spot.pile_size or face_down:2}#]"]
        for depth, face in enumerate(cards):
            rows[row + depth].update(enumerate(face, column))
        if spot.heading:
            rows[row - 1].update(enumerate(spot.heading.center(5), column))
        if spot.pile_size is not None and not is_compact:
            rows[row + 1].update(enumerate(str(spot.pile_size).center(5), column))
    if not is_compact:
        _add_names(rows, layout)
    return [
        "".join(rows[row].get(column, " ") for column in range(max(rows[row], default=0) + 1)).rstrip()
        for row in (sorted(rows) if is_compact else range(min(rows), max(rows) + 1))
    ]


def _add_names(rows: defaultdict[int, dict[int, str]], layout: Layout) -> None:
    """Write each pile's name above the pile, if the name fits there."""
    for spot in layout.spots:
        row, column = round(spot.y * ROWS) - 1, round(spot.x * COLUMNS)
        name = dict(enumerate(spot.name, column))
        if len(name) < COLUMNS and name.keys().isdisjoint(rows.get(row, ())):
            rows[row].update(name)


def lines_below(ruleset: Ruleset, table: Table) -> list[str]:
    """Return the lines that go below the board: the spread-out piles, the last move, the score and the game's note."""
    layout, lines = ruleset.game.layout(table), []
    for name, pile in layout.piles.items():
        if words := " ".join(f"[{label(c)}]" if c in layout.playable else label(c) for c in pile if c != NO_CARD):
            lines += textwrap.wrap(f"{name.capitalize()}, from the top: {words}", WIDTH, subsequent_indent="  ")
    move, card = last_move(ruleset, table)
    return [*lines, "", f"{move}, {label(card)}" if card else move, status(ruleset, table), layout.note]


def _card(card: int, landed: bool) -> str:
    face = "###" if card == FACE_DOWN else label(card)
    return f"<{face:>3}>" if landed else f"[{face:>3}]"
