"""Reviews a recorded episode, separating the player's errors from the luck of the cards."""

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
"""The solver's budget for each position that it checks while looking for the move that lost the game."""


@dataclass(frozen=True, eq=False)
class Review:
    """The analysis of one episode, as returned by `review`. Print it for a summary.

    For a finished episode, `start - sum(errors) + sum(luck)` equals the result: 1 for a win and 0 for a loss.
    """

    start: float
    """The win probability before the first move."""
    errors: np.ndarray
    """For each move, the win probability of the best move minus that of the move played. It is never negative."""
    luck: np.ndarray
    """For each move, the change in win probability caused by the card that it revealed, or 0 if it revealed none."""
    best_actions: np.ndarray
    """For each move, the action that had the highest win probability."""
    lost_at: int | None
    """The index of the first move after which the solver, seeing every card, proves that the game is lost.

    It is -1 if the game could not be won from the start, and None if the game was won or is not proved lost.
    """
    _story: Story = field(repr=False)

    @property
    def chances(self) -> np.ndarray:
        """The win probability before the first move and after each move."""
        return self._story.chances.copy()

    def plot(self) -> Any:
        """Plot the win probability at each move. This needs the `plot` extra.

        Returns:
            A Matplotlib figure.
        """
        with extra("plot"):
            from solitaire_agents.plots import draw_review
        return draw_review(self.chances, self.errors, self.lost_at)

    def as_html(self) -> str:
        """Build a web page that steps through the episode.

        Returns:
            The HTML of a self-contained page, which works offline.
        """
        return review_page(self._story, self)

    def _repr_html_(self) -> str:
        page = html.escape(self.as_html())
        # Make the frame as tall as the window allows, leaving room for the notebook's toolbars.
        size = "width: 100%; height: clamp(400px, 100vh - 180px, 760px); border: 0"
        return f'<iframe title="A game review" srcdoc="{page}" sandbox="allow-scripts" style="{size}"></iframe>'

    def __str__(self) -> str:
        return self._story.text(self)


def review(record: GameRecord, agent: Any = None) -> Review:
    """Review a recorded episode: find the player's errors, and separate them from luck.

    Each move is judged only by what the player could see at the time. Only `Review.lost_at` uses the hidden cards.

    Args:
        record: One episode, as yielded by `read_games`. It may have been played by any agent or by a person.
        agent: The agent that estimates the win probabilities, or its name, as in `advise`. The default is the shipped
            expert for the episode's rules.

    Returns:
        A `Review`, with the error and the luck of every move.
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
    """Return each position's win probability, which is that of its best move. This also updates `of_moves` in place.

    A move that revealed no card involved no luck, so its entry in `of_moves` is replaced by the win probability of the
    position that followed it.
    """
    of_positions = np.where(ruleset.legal(tables) == 0, is_won(tables), of_moves.max(axis=1))
    turned_up = np.diff(tables["unseen"].sum(axis=1)) != 0
    for move in reversed(np.flatnonzero(~turned_up)):
        played = tables["last_action"][move + 1]
        of_moves[move, played] = of_positions[move + 1]
        of_positions[move] = of_moves[move].max()
    return of_positions


def _hindsight(ruleset: Ruleset, deck: np.ndarray, tables: np.ndarray) -> tuple[int | None, int | None]:
    """Return the index of the move that lost the game, and an action that would have won instead. Either may be None.

    Once a game is lost it stays lost, so a binary search finds the first position that the solver proves lost.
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
