"""Draws images of single cards.

Suit symbols are drawn as shapes and the font is Pillow's, so no system font is needed.
"""

import functools
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from solitaire_env.core.cards import SUITS, is_red, rank_label, suit_of

WIDTH, HEIGHT = 64, 84
TILE_WIDTH, TILE_HEIGHT = 18, 26
FELT, OUTLINE, WHITE, GOLD = "#1f6347", "#5c9a7e", "#fdfcf7", "#ffd34e"
RED, BLACK, BLUE, PALE_BLUE = "#c4202c", "#1b1b22", "#2b4a8b", "#6f8fd0"
_ZOOM = 4  # Pillow does not anti-alias shapes, so they are drawn this many times larger and then reduced.


@functools.cache
def font(size: int) -> Any:
    return ImageFont.load_default(size)


@functools.cache
def face(card: int, is_covered: bool = False) -> Image.Image:
    """Draw a face-up card. Only the top of a covered card is visible, so a covered card has its suit symbol there."""
    image, draw = _blank(WHITE, "#c9c6b8")
    ink = RED if is_red(card) else BLACK
    draw.text((6 * _ZOOM, 3 * _ZOOM), rank_label(card), ink, font(27 * _ZOOM), stroke_width=2)
    x, y, radius = (51, 18, 8) if is_covered else (38, 57, 18)
    _draw_suit(draw, card, x * _ZOOM, y * _ZOOM, radius * _ZOOM, ink)
    return image.reduce(_ZOOM)


@functools.cache
def tile(card: int, paper: str = WHITE) -> Image.Image:
    """Draw a small face-up card, for a pile that is spread out below the board."""
    image = Image.new("RGBA", (TILE_WIDTH * _ZOOM, TILE_HEIGHT * _ZOOM))
    draw, ink, middle = ImageDraw.Draw(image), RED if is_red(card) else BLACK, TILE_WIDTH * _ZOOM / 2
    draw.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 3 * _ZOOM, paper)
    draw.text((middle, 8 * _ZOOM), rank_label(card), ink, font(13 * _ZOOM), "mm", stroke_width=1)
    _draw_suit(draw, card, middle, 19.5 * _ZOOM, 4.5 * _ZOOM, ink)
    return image.reduce(_ZOOM)


@functools.cache
def back() -> Image.Image:
    image, draw = _blank(BLUE, WHITE)
    for x in range(12, WIDTH - 8, 10):
        for y in range(12, HEIGHT - 8, 10):
            draw.regular_polygon((x * _ZOOM, y * _ZOOM, 4 * _ZOOM), 4, 45, PALE_BLUE)
    return image.reduce(_ZOOM)


@functools.cache
def empty_place() -> Image.Image:
    return _blank(FELT, OUTLINE)[0].reduce(_ZOOM)


@functools.cache
def halo() -> Image.Image:
    """Draw the highlight that goes behind the card that moved last."""
    return _blank(GOLD, GOLD, margin=4)[0].reduce(_ZOOM)


@functools.cache
def suit_mark(card: int, size: int) -> Image.Image:
    """Draw the card's suit symbol in white, for use in a line of text."""
    image = Image.new("RGBA", (size * _ZOOM, size * _ZOOM))
    _draw_suit(ImageDraw.Draw(image), card, size * _ZOOM / 2, size * _ZOOM / 2, size * _ZOOM / 2, WHITE)
    return image.reduce(_ZOOM)


def _blank(fill: str, outline: str, margin: int = 0) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    width, height = (WIDTH + 2 * margin) * _ZOOM, (HEIGHT + 2 * margin) * _ZOOM
    image = Image.new("RGBA", (width, height))
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((0, 0, width - 1, height - 1), (7 + margin) * _ZOOM, fill, outline, 6)
    return image, draw


def _draw_suit(draw: ImageDraw.ImageDraw, card: int, x: float, y: float, radius: float, ink: str) -> None:
    """Draw a suit symbol centred on (x, y).

    Outline points are complex numbers in units of `radius`, and +1j is down.
    """
    angles = np.linspace(0, 2 * np.pi, 120)
    heart = (16 * np.sin(angles) ** 3 - 1j * (np.cos(np.outer(angles, [1, 2, 3, 4])) @ [13, -5, -2, -1] + 2.5)) / 16
    leaf, stem = 0.44 * np.exp(1j * angles), np.array([-0.05, 0.05, 0.1 + 0.65j, 0.36 + 1j, -0.36 + 1j, -0.1 + 0.65j])
    outlines = {
        "C": [leaf - 0.55j, leaf - 0.5 + 0.2j, leaf + 0.5 + 0.2j, leaf / 2, stem],
        "D": [np.array([-1j, 0.78, 1j, -0.78])],
        "H": [heart],
        "S": [-0.9 * heart - 0.2j, stem],
    }
    for outline in outlines[SUITS[suit_of(card)]]:
        draw.polygon([(x + radius * point.real, y + radius * point.imag) for point in outline], ink)
