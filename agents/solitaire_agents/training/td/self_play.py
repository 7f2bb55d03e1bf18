"""Plays the value learner's training episodes, and computes their TD(λ) targets.

A *turn* is a sequence of moves that ends by turning up a hidden card. In each turn, the network scores the possible
*endings* (the ways to finish the turn), and the best one is played.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.networks.sparse import Bags, fill_bag, new_bags
from solitaire_agents.networks.value import Accumulator, ValueNetwork, log_odds, start_afresh
from solitaire_agents.search.depth_first import WON
from solitaire_agents.search.endgame import QuickSolver
from solitaire_agents.search.ending_tree import CERTAIN, Tree, explore, new_tree, score_ending, search_kernel
from solitaire_agents.search.endings import NO_MOVE, Breadth
from solitaire_agents.search.turn import Hints, Turns
from solitaire_env.core.bits import below, splitmix
from solitaire_env.core.game import Game, count_unseen, is_won
from solitaire_env.core.jit import UNBOUND, compiled, generic, jitable
from solitaire_env.core.ruleset import Ruleset

game: Game = UNBOUND

_DRAW_RANGE = 2**20
"""The range of the random integer that decides whether training explores, by playing randomly chosen moves."""


class Played(NamedTuple):
    """The log of a batch of episodes, with one row per turn (the moves up to the next hidden card).

    Each episode's rows are consecutive.
    """

    inputs: Bags
    """The network's inputs for the position in which each turn ended."""
    chances: np.ndarray
    """The network's estimate of the win probability in the position in which each turn ended."""
    best_chances: np.ndarray
    """The win probability of the best way to end each turn. It equals `chances` unless a random way was played."""
    counts: np.ndarray
    """The number of rows that each episode has."""


class TrainingBatch(NamedTuple):
    """The training data from a batch of complete episodes: the network's inputs and its target for each turn."""

    inputs: Bags
    targets: np.ndarray
    won: np.ndarray
    """Whether each episode was won."""


class Kept(NamedTuple):
    """The working arrays of the `Keeping` scorer.

    It holds the inputs and the score of the best position so far in this turn, so that the chosen position does not
    have to be encoded a second time.
    """

    accumulator: Accumulator
    slots: np.ndarray
    filled: np.ndarray
    log_odds: np.ndarray


class Keeping(NamedTuple):
    """A scorer for the search that uses the value network, and remembers the inputs of the best position it scores."""

    network: ValueNetwork

    def bindings(self) -> dict[str, Any]:
        return self.network.bindings() | {"score": score_and_keep}

    def new_scratch(self) -> Kept:
        accumulator = self.network.new_scratch()
        return Kept(accumulator, accumulator.wanted.copy(), np.zeros(1, np.int64), np.zeros(1))


class SelfPlay(NamedTuple):
    """The settings with which training episodes are played."""

    ruleset: Ruleset
    turns: Turns
    hints: Hints
    breadth: Breadth
    exploration: float
    td_lambda: float

    def play(self, network: ValueNetwork, decks: np.ndarray, seeds: np.ndarray, shaping: float) -> TrainingBatch:
        """Play one episode with each deck (a deal's order of cards), and return the training data.

        The outcome of a win is 1. The outcome of a loss is `shaping` times the square of the share of the cards that
        reached the foundations.
        """
        ruleset = self.ruleset
        tables = ruleset.deal(decks)
        room = int(tables["unseen"].sum())
        played = Played(
            inputs=new_bags(room, network.encoder.slots),
            chances=np.zeros(room, np.float32),
            best_chances=np.zeros(room, np.float32),
            counts=np.zeros(len(decks), np.int64),
        )
        scorer = Keeping(network)
        kernel = search_kernel(ruleset, self.turns, self.hints, scorer, play_turns)
        count = kernel(new_tree(ruleset, scorer, self.breadth), tables, decks, seeds, self.exploration, played)

        # Once no card is hidden, the solver decides the result. An undecided endgame counts as a loss: if it were
        # scored by the network's own estimate, the network would learn to steer towards such endgames.
        won = is_won(tables)
        endgames = np.flatnonzero(~tables["unseen"].any(axis=1))
        won[endgames] = QuickSolver(ruleset, self.hints).solve(tables.take(endgames), decks[endgames]).verdicts == WON

        outcomes = np.maximum(won, shaping * (tables["foundation_cards"] / ruleset.cards) ** 2)
        targets = np.empty(count, np.float32)
        compiled(lambda_returns)(played, outcomes, self.td_lambda, targets)
        return TrainingBatch(played.inputs.first(count), targets.clip(0, 1), won)


@generic
def score_and_keep(kept: Kept, table: Any) -> float:
    """Return the network's log odds of winning from `table`, and store its inputs if it is the best so far."""
    found = log_odds(kept.accumulator, table)
    if found > kept.log_odds[0]:
        kept.log_odds[0] = found
        kept.filled[0] = kept.accumulator.summed_count[0]
        for slot in range(kept.filled[0]):
            kept.slots[slot] = kept.accumulator.wanted[slot]
    return found


@generic
def play_turns(
    tree: Tree, tables: np.ndarray, decks: np.ndarray, seeds: np.ndarray, exploration: float, played: Played
) -> int:
    """Play each episode in `tables` in place, record its turns in `played`, and return the number of rows filled.

    An episode stops when it has no hidden card left, or when the search finds no way to turn one up.
    """
    kept = tree.scratch
    found = tree.found[0]
    row = 0
    for i in range(len(tables)):
        start_afresh(kept.accumulator)
        tree.tables[0] = tables[i]
        for turn in range(count_unseen(tables[i])):
            kept.log_odds[0] = -np.inf
            explore(tree, decks[i])
            if not found.endings:
                break
            ending = best = tree.endings[found.best]
            if below(splitmix(seeds[i], 2 * turn), _DRAW_RANGE) < exploration * _DRAW_RANGE:
                ending = tree.endings[below(splitmix(seeds[i], 2 * turn + 1), found.endings)]
                if ending.action != NO_MOVE:
                    kept.log_odds[0] = -np.inf
                    score_ending(tree, decks[i], ending.node, ending.action)
                else:
                    ending = best
            tree.tables[0] = tree.tables[ending.node]
            if ending.action == NO_MOVE:
                break
            fill_bag(played.inputs, row, kept.slots[: kept.filled[0]])
            played.chances[row] = chance_from(ending.log_odds)
            played.best_chances[row] = chance_from(best.log_odds)
            played.counts[i] = turn + 1
            row += 1
            game.apply(tree.tables[0], decks[i], ending.action)
        tables[i] = tree.tables[0]
    return row


@jitable
def chance_from(log_odds: float) -> float:
    """Convert log odds to a win probability."""
    return 1 / (1 + math.exp(-log_odds)) if log_odds > -CERTAIN else 0.0


def lambda_returns(played: Played, outcomes: np.ndarray, td_lambda: float, targets: np.ndarray) -> None:
    """Fill `targets` with the TD(λ) target of each turn.

    A turn is the moves up to the next hidden card. The target of an episode's last turn is the outcome. The target of
    an earlier turn is the win probability of the best way to end the next turn, plus `td_lambda` times the next turn's
    error (its target minus its estimate).
    """
    end = 0
    for i in range(len(outcomes)):
        start = end
        end += played.counts[i]
        target = outcomes[i]
        for row in range(end - 1, start - 1, -1):
            targets[row] = target
            target = played.best_chances[row] + td_lambda * (target - played.chances[row])
