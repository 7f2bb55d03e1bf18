"""Runs the solver over a list of deals."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from solitaire_agents.evaluation.deal_list import Deals, choose_deals
from solitaire_agents.evaluation.job import Job, open_job
from solitaire_agents.evaluation.winnability import Winnability
from solitaire_agents.games import kit_for
from solitaire_agents.search.depth_first import WON
from solitaire_agents.search.solver import Solver
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.files import PathLike
from solitaire_env.core.registry import find_ruleset
from solitaire_env.records import VERDICTS, game_line, listed_moves


def solve(
    env_id: str,
    deals: int | Iterable[Any] | PathLike = 1000,
    split: str = "test",
    *,
    start: int = 0,
    rules: dict[str, Any] | None = None,
    budget: int | None = None,
    save_games: PathLike | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    chunk_size: int | None = None,
    progress: bool = False,
    seed: int = 0,
) -> Winnability:
    """Find which deals can be won with every card in view, visiting at most `budget` positions for each.

    The other arguments are those of `evaluate`.
    """
    ruleset = find_ruleset(env_id, rules)
    solver = kit_for(ruleset).make_solver(ruleset, budget)
    chosen = choose_deals(ruleset, deals, split, start, whole_number("seed", seed, 0, MAX_SEED), rules or {})
    with open_job(ruleset, chosen, save_games, threads, cluster, chunk_size, progress) as job:
        job.result = run_solver(job, solver, saves_games=save_games is not None)
    return job.result


def run_solver(job: Job, solver: Solver, saves_games: bool = False) -> Winnability:
    verdicts = np.empty(len(job.deals), np.int8)
    seconds = job.run("solver", partial(_solve_chunk, solver, saves_games), verdicts, solver.chunk_size)
    return Winnability(solver.ruleset, job.deals, solver.budget, verdicts, seconds)


def _solve_chunk(solver: Solver, saves_games: bool, chunk: Deals) -> tuple[np.ndarray, str]:
    ruleset = solver.ruleset
    tables, decks = chunk.games(ruleset)
    verdicts, _, lines = solver.solve(tables, decks)
    games = (
        game_line(ruleset, "solver", deck, listed_moves(line), bool(verdict == WON), start, verdict=VERDICTS[verdict])
        for start, deck, line, verdict in zip(chunk.items, decks, lines, verdicts, strict=True)
    )
    return verdicts, "".join(games) if saves_games else ""
