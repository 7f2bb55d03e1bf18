"""Eagle Wing: the names that `solitaire_env.game.Game` asks for."""

from .layout import describe, layout
from .observation import OBSERVATION, OBSERVATION_RANGE, observe
from .rules import ACTIONS, FIXED_CARDS, OPTIONS, PACKS, TABLE, apply, deal, is_hidden, key, legal

ENV_ID = "Solitaire/EagleWing-v0"
