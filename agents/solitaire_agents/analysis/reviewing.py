"""Splits a game's outcome into what the choices gave away and what the cards brought."""

import bisect
import html
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from solitaire_agents.analysis.advice import adviser, move_chances
from solitaire_agents.analysis.page import review_page
from solitaire_agents.analysis.story import Story
from solitaire_agents.core.agent import best_actions, other_rules_note
from solitaire_agents.core.extras import extra
from solitaire_agents.games import kit_for
from solitaire_agents.search.depth_first import LOST
from solitaire_env import GameRecord
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.records import replay_record

HINDSIGHT_BUDGET = 3_000_000
"""The solver's, for each position that it is asked about."""


@dataclass(frozen=True, eq=False)
class Review:
    """Made by `review`. `start - sum(errors) + sum(luck)` is 1 for a won game and 0 for a lost one."""

    start: float
    """The chance of winning at the start."""
    errors: np.ndarray
    """For each move, the chance that the choice gave away."""
    luck: np.ndarray
    """For each move, the chance that the cards brought."""
    best_actions: np.ndarray
    """For each move, the one with the best chance."""
    lost_at: int | None
    """Hindsight: the index of the move after which the solver, seeing every card, proves the game lost.

    -1 if it was lost from the start. None if the game was won, or is not proved lost.
    """
    _story: Story = field(repr=False)

    @property
    def chances(self) -> np.ndarray:
        """The chance of winning at the start, and after each move."""
        return self._story.chances.copy()

    def plot(self) -> Any:
        """A Matplotlib figure of the chance through the game."""
        with extra("plot"):
            from solitaire_agents.plots import draw_review
        return draw_review(self.chances, self.errors, self.lost_at)

    def as_html(self) -> str:
        """One page that steps through the game, and needs nothing else to open."""
        return review_page(self._story, self)

    def _repr_html_(self) -> str:
        page = html.escape(self.as_html())
        # As high as the window allows, less the notebook's own bars.
        size = "width: 100%; height: clamp(400px, 100vh - 180px, 760px); border: 0"
        return f'<iframe title="A game review" srcdoc="{page}" sandbox="allow-scripts" style="{size}"></iframe>'

    def __str__(self) -> str:
        return self._story.text(self)


def review(record: GameRecord, agent: Any = None) -> Review:
    """Judge each move of anyone's game by what the player could know. Only `lost_at` uses the hidden cards.

    agent: who states the chances, as for `advise`.
    """
    if not isinstance(record, GameRecord):
        raise InputError(f"review takes one GameRecord, such as next(read_games(path)), not a {type(record).__name__}")
    ruleset, deck, tables = replay_record(record)
    judge = adviser(ruleset, agent)
    played = tables["last_action"][1:]
    of_moves = np.nan_to_num(move_chances(ruleset, tables, judge), nan=-1)
    of_positions = _back_up(ruleset, tables, of_moves)

    taken = of_moves[np.arange(len(played)), played]
    errors = of_positions[:-1] - taken
    luck = of_positions[1:] - taken
    better = np.where(errors > 0, best_actions(of_moves[:-1]), played)

    lost_at, rescue = _hindsight(ruleset, deck, tables)
    judged_by = "the expert" if agent is None else judge.version or "the given agent"
    caveat = other_rules_note(judge, ruleset)
    story = Story(ruleset, record, tables, of_positions, of_moves, judged_by, caveat, rescue)
    return Review(float(of_positions[0]), errors, luck, better, lost_at, story)


def _back_up(ruleset: Ruleset, tables: np.ndarray, of_moves: np.ndarray) -> np.ndarray:
    """Return each position's chance, which is its best move's.

    A move that turned up no card involved no luck, so in `of_moves` it is given the chance of the position after it.
    """
    of_positions = np.where(ruleset.legal(tables) == 0, is_won(tables), of_moves.max(axis=1))
    turned_up = np.diff(tables["unseen"].sum(axis=1)) != 0
    for move in reversed(np.flatnonzero(~turned_up)):
        played = tables["last_action"][move + 1]
        of_moves[move, played] = of_positions[move + 1]
        of_positions[move] = of_moves[move].max()
    return of_positions


def _hindsight(ruleset: Ruleset, deck: np.ndarray, tables: np.ndarray) -> tuple[int | None, int | None]:
    """The move that lost the game, and one that the solver wins by instead.

    A game that is lost stays lost, so bisect for the first position that the solver proves so.
    """
    if is_won(tables[-1]):
        return None, None
    solver = kit_for(ruleset).make_solver(ruleset, HINDSIGHT_BUDGET)
    winning_moves = {}

    def is_lost(position: int) -> bool:
        (verdict,), _, (line,) = solver.solve(tables[position : position + 1].copy(), deck[None])
        winning_moves[position] = int(line[0]) if line[0] >= 0 else None
        return bool(verdict == LOST)

    if is_lost(0):
        return -1, None
    first_lost = bisect.bisect_left(range(len(tables)), True, lo=1, key=is_lost)
    if first_lost == len(tables):
        return None, None
    return first_lost - 1, winning_moves.get(first_lost - 1)
