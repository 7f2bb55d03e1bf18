"""The names that a new game is written with. Provisional: they may change between releases."""

from solitaire_env.bits import has, highest, lowest, splitmix
from solitaire_env.cards import ACE, KING, NO_CARD, card_label, card_of, find, pop, push, rank_of, suit_of
from solitaire_env.game import Game, Layout, Option, Spot, Table, observation_dtype, pile_key, table_dtype, turn_up
from solitaire_env.jit import jitable
from solitaire_env.registry import register_game

__all__ = [
    "ACE", "KING", "NO_CARD", "Game", "Layout", "Option", "Spot", "Table", "card_label", "card_of", "find", "has",
    "highest", "jitable", "lowest", "observation_dtype", "pile_key", "pop", "push", "rank_of", "register_game",
    "splitmix", "suit_of", "table_dtype", "turn_up",
]  # fmt: skip
