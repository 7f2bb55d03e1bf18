"""The solver. It sees every card, so it is not an agent."""

from solitaire_agents.solver.any_game import Solver
from solitaire_agents.solver.eagle_wing import EagleWingSolver
from solitaire_agents.solver.windmill import WindmillSolver
from solitaire_env.ruleset import Ruleset

_SOLVERS = {"Solitaire/EagleWing-v0": EagleWingSolver, "Solitaire/Windmill-v0": WindmillSolver}


def solver_for(ruleset: Ruleset, budget: int | None = None) -> Solver:
    return _SOLVERS.get(ruleset.env_id, Solver)(ruleset, budget)
