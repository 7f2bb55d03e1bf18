"""The game Klondike. This module gathers the names that the `solitaire_env.toolkit.Game` interface requires."""

from .cards import CARD_ROWS
from .features import FEATURES
from .layout import describe, describe_briefly, layout, route
from .notation import NOTATION
from .observation import OBSERVATION, OBSERVATION_RANGE, observe
from .rules import ACTIONS, FIXED_CARDS, OPTIONS, PACKS, TABLE, apply, deal, is_hidden, is_possible, key, legal

ENV_ID = "Solitaire/Klondike-v0"
OTHER_OBSERVATIONS = {"features": FEATURES, "cards": CARD_ROWS}
