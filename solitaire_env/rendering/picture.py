"""Draws a game state as an image."""

import functools
import math
from itertools import accumulate

from PIL import Image, ImageDraw

from solitaire_env.core.cards import NO_CARD, rank_label
from solitaire_env.core.game import FACE_DOWN, Layout, Spot, Table
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.rendering import sprites
from solitaire_env.rendering.scene import cards_at, has_landed, last_move, status

STEP_X, STEP_Y, MARGIN, FOOTER = 74, 106, 22, 54
TILE_X, TILE_Y, LABEL_WIDTH = sprites.TILE_WIDTH + 1, sprites.TILE_HEIGHT + 2, 40
# In pixels: the visible height of a covered face-down and face-up card, and the height reserved per card of a column.
FACE_DOWN_STEP, FACE_UP_STEP, FAN_ROOM = 8, 31, 24
FOOTER_COLOUR, PALE = "#143f2e", "#cfe6d9"


def corner_of(spot: Spot) -> tuple[int, int]:
    """Return the pixel coordinates of the top left corner of a spot, which is a card's place on the board."""
    return MARGIN + round(spot.x * STEP_X), MARGIN + round(spot.y * STEP_Y)


def placed_cards(spot: Spot) -> list[tuple[int, int]]:
    """List the cards to draw at one place on the board, deepest first, each with its vertical offset in pixels."""
    cards = cards_at(spot)
    tops = [0, *accumulate(FACE_DOWN_STEP if card == FACE_DOWN else FACE_UP_STEP for card in cards[:-1])]
    return list(zip(cards, tops, strict=True))


def draw_picture(ruleset: Ruleset, table: Table) -> Image.Image:
    layout = ruleset.game.layout(table)
    right = max(corner_of(spot)[0] for spot in layout.spots)
    bottom = max(corner_of(spot)[1] + FAN_ROOM * len(spot.fan[1:]) for spot in layout.spots)
    # Video codecs need a width and height that are multiples of 16.
    width = 16 * math.ceil((right + sprites.WIDTH + MARGIN) / 16)
    columns = max((width - 2 * MARGIN - LABEL_WIDTH) // TILE_X, 1)
    # Reserve room for each pile at its largest, so that all frames have the same size.
    pile_heights = [TILE_Y * math.ceil(len(pile) / columns) for pile in layout.piles.values()]
    height = 16 * math.ceil((bottom + STEP_Y + sum(pile_heights) + FOOTER) / 16)
    picture = Image.new("RGB", (width, height), sprites.FELT)

    for spot in layout.spots:
        x, y = corner_of(spot)
        cards = placed_cards(spot)
        for card, top in cards:
            if has_landed(layout, table, spot, card):
                _paste(picture, sprites.halo(), x - 4, y + top - 4)
            _paste(picture, _sprite(card, is_covered=top < cards[-1][1]), x, y + top)
        if spot.heading:
            heading = _words(spot.heading, 13, PALE)
            _paste(picture, heading, x + (sprites.WIDTH - heading.width) // 2, y - heading.height)
        if spot.pile_size is not None:
            caption = _words(f"{spot.name} {spot.pile_size}" if len(spot.name) < 8 else str(spot.pile_size), 13, PALE)
            _paste(picture, caption, x + (sprites.WIDTH - caption.width) // 2, y + sprites.HEIGHT + 3)

    for place, name in enumerate(layout.piles):
        _spread(picture, layout, name, bottom + STEP_Y + sum(pile_heights[:place]), columns)

    top = height - FOOTER
    picture.paste(FOOTER_COLOUR, (0, top, width, height))
    move, card = last_move(ruleset, table)
    words = _words(move if card == NO_CARD else f"{move}, {rank_label(card)}", 16, sprites.WHITE)
    _paste(picture, words, MARGIN, top + 6)
    if card != NO_CARD:
        _paste(picture, sprites.suit_mark(int(card), 13), MARGIN + words.width + 1, top + 10)
    _paste(picture, _words(status(ruleset, table), 16, PALE), MARGIN, top + 28)
    note = _words(layout.note, 16, sprites.GOLD)
    _paste(picture, note, width - MARGIN - note.width, top + 28)
    return picture


def _sprite(card: int, is_covered: bool) -> Image.Image:
    if card in (FACE_DOWN, NO_CARD):
        return sprites.back() if card == FACE_DOWN else sprites.empty_place()
    return sprites.face(card, is_covered)


def _spread(picture: Image.Image, layout: Layout, name: str, y: int, columns: int) -> None:
    """Draw one of the layout's piles as rows of small cards, starting at height `y`."""
    cards = [int(card) for card in layout.piles[name] if card != NO_CARD]
    if cards:
        _paste(picture, _words(name, 13, PALE), MARGIN, y + 4)
    for depth, card in enumerate(cards):
        row, column = divmod(depth, columns)
        tile = sprites.tile(card, sprites.GOLD if card in layout.playable else sprites.WHITE)
        _paste(picture, tile, MARGIN + LABEL_WIDTH + column * TILE_X, y + row * TILE_Y)


@functools.lru_cache(2048)
def _words(text: str, size: int, colour: str) -> Image.Image:
    font = sprites.font(size)
    image = Image.new("RGBA", (math.ceil(font.getlength(text)), size + 5))
    ImageDraw.Draw(image).text((0, 0), text, colour, font)
    return image


def _paste(picture: Image.Image, sprite: Image.Image, x: int, y: int) -> None:
    picture.paste(sprite, (x, y), sprite)
