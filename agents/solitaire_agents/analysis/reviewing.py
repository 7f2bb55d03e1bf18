"""Splits a game's outcome into what the choices gave away and what the cards brought."""

import bisect
import html
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from solitaire_agents.analysis.advice import adviser, move_chances
from solitaire_agents.analysis.page import review_page
from solitaire_agents.analysis.story import Story
from solitaire_agents.catalogue import other_rules_note
from solitaire_agents.core.agent import best_actions
from solitaire_agents.core.libraries import require_plotting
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
        return (self.start + np.cumsum([0, *(self.luck - self.errors)])).clip(0, 1)

    def plot(self) -> Any:
        """A Matplotlib figure of the chance through the game."""
        return require_plotting("solitaire_agents.analysis.plots").draw_review(self.chances, self.errors, self.lost_at)

    def as_html(self) -> str:
        """One page that steps through the game, and needs nothing else to open."""
        return review_page(self._story, self)

    def _repr_html_(self) -> str:
        page = html.escape(self.as_html())
        return (
            f'<iframe srcdoc="{page}" sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0"></iframe>'
        )

    def __str__(self) -> str:
        story = self._story
        remarks = [*story.costliest(self), *story.luckiest(self), *story.hindsight(self)]
        return "\n".join([*story.summary(self), *(remark.text for remark in remarks)])


def review(record: GameRecord, agent: Any = None) -> Review:
    """Judge each move of anyone's game by what the player could know. Only `lost_at` uses the hidden cards.

    agent: who states the chances, as for `advise`.
    """
    if not isinstance(record, GameRecord):
        raise InputError(f"review takes one game from read_games, not a {type(record).__name__}")
    ruleset, deck, tables = replay_record(record)
    judge = adviser(ruleset, agent)
    chances, played = np.nan_to_num(move_chances(ruleset, tables, judge), nan=-1), tables["last_action"][1:]
    best = np.where(ruleset.legal(tables) == 0, is_won(tables), chances.max(axis=1))
    turned_up = np.diff(tables["unseen"].sum(axis=1)) != 0
    for move in reversed(range(len(played))):
        if not turned_up[move]:  # No luck was involved, so the move is worth what the position after it is.
            chances[move, played[move]] = best[move + 1]
            best[move] = chances[move].max()
    taken = chances[np.arange(len(played)), played]
    errors, (lost_at, rescue) = best[:-1] - taken, _hindsight(ruleset, deck, tables)
    judged_by = "the expert" if agent is None else judge.version or "the given agent"
    story = Story(ruleset, record, tables, chances, judged_by, other_rules_note(judge, ruleset), rescue)
    better = np.where(errors > 0, best_actions(chances[:-1]), played)
    return Review(float(best[0]), errors, best[1:] - taken, better, lost_at, story)


def _hindsight(ruleset: Ruleset, deck: np.ndarray, tables: np.ndarray) -> tuple[int | None, int | None]:
    """The move that lost the game, and one that the solver wins by instead.

    A game that is lost stays lost, so bisect for the first position that the solver proves so.
    """
    if is_won(tables[-1]):
        return None, None
    solver, winning_moves = kit_for(ruleset).make_solver(ruleset, HINDSIGHT_BUDGET), {}

    def is_lost(position: int) -> bool:
        (verdict,), _, (line,) = solver.solve(tables[position : position + 1].copy(), deck[None])
        winning_moves[position] = int(line[0]) if line[0] >= 0 else None
        return bool(verdict == LOST)

    if is_lost(0):
        return -1, None
    first_lost = bisect.bisect_left(range(len(tables)), True, lo=1, key=is_lost)
    return (first_lost - 1, winning_moves.get(first_lost - 1)) if first_lost < len(tables) else (None, None)
