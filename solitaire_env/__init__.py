"""Eagle Wing and Windmill as Gymnasium environments. Importing this package registers them."""

from solitaire_env.deals import deal_numbers
from solitaire_env.records import GameRecord, Transition, read_games
from solitaire_env.registry import register_game
from solitaire_env.simulator import Simulator
from solitaire_env.wrappers import with_mask

__version__ = "1.0.0"
__all__ = ["GameRecord", "Simulator", "Transition", "deal_numbers", "read_games", "with_mask"]

register_game("solitaire_env.games.eagle_wing")
register_game("solitaire_env.games.windmill")
