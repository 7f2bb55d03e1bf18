"""Solitaire card games as Gymnasium environments. Importing this package registers their env ids."""

from solitaire_env.core.deals import deal_numbers
from solitaire_env.core.errors import InputError
from solitaire_env.core.registry import register_game
from solitaire_env.notation import describe_move, parse_position, position_text
from solitaire_env.records import GameRecord, Transition, read_games
from solitaire_env.simulator import Simulator, SimulatorBatch
from solitaire_env.wrappers import with_mask

__version__ = "1.6.0"
__all__ = [
    "GameRecord",
    "InputError",
    "Simulator",
    "SimulatorBatch",
    "Transition",
    "deal_numbers",
    "describe_move",
    "parse_position",
    "position_text",
    "read_games",
    "with_mask",
]

register_game("solitaire_env.games.eagle_wing", "eagle-wing")
register_game("solitaire_env.games.windmill", "windmill")
register_game("solitaire_env.games.klondike", "klondike")
