"""Runs the solver over a list of deals, to find how many are winnable with every card visible.

That share is an upper bound on any agent's win rate. Reports call it the clairvoyant bound.
"""

import json
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from solitaire_agents.evaluation.deal_list import Deals, choose_deals
from solitaire_agents.evaluation.job import FORMAT, Job, heading, json_heading, open_job
from solitaire_agents.evaluation.statistics import Interval, wilson
from solitaire_agents.evaluation.table import percent_range
from solitaire_agents.games import kit_for
from solitaire_agents.search.depth_first import LOST, UNKNOWN, WON
from solitaire_agents.search.solver import Solver
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.files import PathLike, check_format
from solitaire_env.core.registry import GAMES, find_ruleset
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.records import VERDICTS, game_line, listed_moves

LETTERS = "LW?"  # Indexed by the verdicts LOST, WON and UNKNOWN.
MAX_LETTERS = 100_000


class Winnability:
    """The solver's verdict on each deal in a list: won, lost or unknown. `solve` returns it.

    The arrays `won`, `lost` and `unknown` have one entry for each listed deal. `counts` and `interval` count a repeated
    deal once.
    """

    def __init__(self, ruleset: Ruleset, deals: Deals, budget: int, verdicts: np.ndarray, seconds: float = 0.0) -> None:
        self._ruleset, self._deals = ruleset, deals
        self._verdicts = verdicts
        self.budget = budget
        """The solver's limit on the number of positions that it visits for one deal."""
        self.seconds = seconds
        """The CPU time that solving took, in seconds, summed over all threads. It is 0 for stored verdicts."""

    @property
    def won(self) -> np.ndarray:
        """A bool array that is true for each deal for which the solver found a win."""
        return self._verdicts == WON

    @property
    def lost(self) -> np.ndarray:
        """A bool array that is true for each deal that the solver proved impossible to win."""
        return self._verdicts == LOST

    @property
    def unknown(self) -> np.ndarray:
        """A bool array that is true for each deal on which the solver used up its budget without a verdict."""
        return self._verdicts == UNKNOWN

    @property
    def counts(self) -> dict[str, int]:
        """The number of deals with each verdict, under the keys "won", "lost" and "unknown"."""
        verdicts = self._deals.once_each(self._verdicts)
        codes = {"won": WON, "lost": LOST, "unknown": UNKNOWN}
        return {name: int(np.count_nonzero(verdicts == code)) for name, code in codes.items()}

    @property
    def interval(self) -> Interval:
        """The 95% confidence interval of the share of deals that are winnable, as (low, high).

        Unknown deals count as lost for the low end, and as won for the high end.
        """
        surely, at_most = _winnable(self)
        return wilson(surely, self._deals.counted)[0], wilson(at_most, self._deals.counted)[1]

    def as_json(self) -> dict[str, Any]:
        """Collect the counts, the interval and each deal's verdict.

        Returns:
            A dict that can be saved as JSON. Its "verdicts" has one letter for each deal (W for won, L for lost and ?
            for unknown), or is None if there are more than 100,000 deals.
        """
        is_short = len(self._deals) <= MAX_LETTERS
        letters = "".join(LETTERS[code] for code in self._verdicts) if is_short else None
        return json_heading(self._ruleset, self._deals) | bound_figures(self) | {"verdicts": letters}

    def __str__(self) -> str:
        return f"{heading(self._ruleset, self._deals)}\n{bound_summary(self)}"


def share_of_winnable(bound: Winnability, deals: Deals, won: np.ndarray) -> Interval | None:
    """Return the lowest and highest possible share of the winnable deals that an agent won.

    It is a range because the solver may have left some deals unknown. Any of those that the agent won is winnable.
    """
    wins = int(np.count_nonzero(won))
    surely = int(np.count_nonzero(won | deals.once_each(bound.won)))
    _, at_most = _winnable(bound)
    return (wins / at_most, wins / surely) if surely else None


def bound_figures(bound: Winnability) -> dict[str, Any]:
    return {"budget": bound.budget, **bound.counts, "interval": list(bound.interval)}


def bound_summary(bound: Winnability) -> str:
    low, high = bound.interval
    share = percent_range([count / sum(bound.counts.values()) for count in _winnable(bound)])
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in bound.counts.items())
    return f"Clairvoyant bound: {share} winnable, 95% interval {low:.2%} to {high:.2%} ({counts})"


def stored_bound(ruleset: Ruleset, deals: Deals) -> Winnability | None:
    """Look the deals up in the verdicts that ship with the game, and return None unless all of them are there.

    The shipped files were written by `solve --json`, and cover the first test deals.
    """
    folder = kit_for(ruleset).pretrained
    for path in sorted(folder.glob("verdicts*.json")) if folder else ():
        stored = json.loads(path.read_text("utf-8"))
        check_format(path, stored["format"], FORMAT)
        letters = stored["verdicts"]
        solved = GAMES.get(stored["env"])
        is_same_game = solved is not None and ruleset.follows(solved) and stored["rules"] == ruleset.options
        if is_same_game and all(isinstance(deal, int) and deal < len(letters) for deal in deals.items):
            verdicts = np.array([LETTERS.index(letters[deal]) for deal in deals.items], np.int8)
            return Winnability(ruleset, deals, stored["budget"], verdicts)
    return None


def _winnable(bound: Winnability) -> tuple[int, int]:
    """Return the lowest and the highest possible number of winnable deals."""
    counts = bound.counts
    return counts["won"], counts["won"] + counts["unknown"]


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
    """Find out which deals can be won by a player who sees every card, including the hidden ones.

    Args:
        env_id: The game, as a short name such as "windmill" or as a Gymnasium id.
        deals: The number of deals to solve from `split`, a list of deals and positions, or the path of a deal file.
        split: The set that a number of deals is taken from: "test", "validation" or "train".
        start: How many deals to skip at the start of `split`.
        rules: The game's rule options. Options that you leave out take their defaults.
        budget: The largest number of positions to visit for one deal, after which its verdict is unknown. The default
            depends on the game.
        save_games: The path of a new JSON Lines file, to which each deal's verdict and any winning moves are written.
        threads: The number of threads to use. The default is one for each core.
        cluster: The address of a Dask scheduler to run on.
        chunk_size: The number of deals that are handed to a thread or worker at a time.
        progress: Whether to show a progress bar.
        seed: The seed of the hidden cards of any positions in `deals`.

    Returns:
        The verdict on each deal, and the share of deals that are winnable.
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
