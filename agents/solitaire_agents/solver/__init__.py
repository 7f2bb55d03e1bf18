"""The solver. It sees every card, so it is not an agent."""

from solitaire_agents.solver.any_game import Solver
from solitaire_agents.solver.eagle_wing import EagleWingSolver
from solitaire_agents.solver.windmill import WindmillSolver
from solitaire_env.games import eagle_wing, windmill
from solitaire_env.ruleset import Ruleset

_SOLVERS = {eagle_wing.ENV_ID: EagleWingSolver, windmill.ENV_ID: WindmillSolver}


def solver_for(ruleset: Ruleset, budget: int | None = None) -> Solver:
    return _SOLVERS.get(ruleset.env_id, Solver)(ruleset, budget)
