"""The game Windmill. This module gathers the names that the `solitaire_env.toolkit.Game` interface requires."""

from .cards import CARD_ROWS
from .features import FEATURES
from .layout import describe, layout, route
from .notation import NOTATION
from .observation import OBSERVATION, OBSERVATION_RANGE, observe
from .rules import ACTIONS, FIXED_CARDS, OPTIONS, PACKS, TABLE, apply, deal, is_hidden, is_possible, key, legal
from .tops import TOPS

ENV_ID = "Solitaire/Windmill-v0"
OTHER_OBSERVATIONS = {"features": FEATURES, "cards": CARD_ROWS, "tops": TOPS}
