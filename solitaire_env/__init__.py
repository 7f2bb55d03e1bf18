"""Eagle Wing and Windmill as Gymnasium environments. Importing this package registers them."""

from solitaire_env.deals import deal_numbers
from solitaire_env.registry import register_game

__version__ = "1.0.0"
__all__ = ["deal_numbers"]

register_game("solitaire_env.games.eagle_wing")
register_game("solitaire_env.games.windmill")
