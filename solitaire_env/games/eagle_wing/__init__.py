"""The game Eagle Wing. This module gathers the names that the `solitaire_env.toolkit.Game` interface requires."""

from .cards import CARD_ROWS
from .layout import describe, layout, route
from .notation import NOTATION
from .observation import OBSERVATION, OBSERVATION_RANGE, observe
from .rules import ACTIONS, FIXED_CARDS, OPTIONS, PACKS, TABLE, apply, deal, is_hidden, is_possible, key, legal

ENV_ID = "Solitaire/EagleWing-v0"
OTHER_OBSERVATIONS = {"cards": CARD_ROWS}
