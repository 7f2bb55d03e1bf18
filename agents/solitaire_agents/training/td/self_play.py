"""Games in which the network ends each turn the way that it likes best, and what they teach it."""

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

_PARTS = 2**20


class Played(NamedTuple):
    """A row for each turn that was played, game after game."""

    inputs: Bags
    """Those of the position in which it ended."""
    chances: np.ndarray
    """The network's chance of winning from there."""
    best_chances: np.ndarray
    """That of the turn's best ending, which is another where the game explored."""
    counts: np.ndarray
    """How many rows each game has."""


class TrainingBatch(NamedTuple):
    inputs: Bags
    targets: np.ndarray
    won: np.ndarray
    """One for each game."""


class Kept(NamedTuple):
    """A scorer's scratch space, with the best position's inputs so far, so that they need not be worked out again."""

    accumulator: Accumulator
    slots: np.ndarray
    filled: np.ndarray
    log_odds: np.ndarray


class Keeping(NamedTuple):
    """The value network, as a scorer that keeps those."""

    network: ValueNetwork

    def bindings(self) -> dict[str, Any]:
        return self.network.bindings() | {"score": score_and_keep}

    def new_scratch(self) -> Kept:
        accumulator = self.network.new_scratch()
        return Kept(accumulator, accumulator.wanted.copy(), np.zeros(1, np.int64), np.zeros(1))


class SelfPlay(NamedTuple):
    ruleset: Ruleset
    turns: Turns
    hints: Hints
    breadth: Breadth
    exploration: float
    td_lambda: float

    def play(self, network: ValueNetwork, decks: np.ndarray, seeds: np.ndarray, shaping: float) -> TrainingBatch:
        """Play these decks. A lost game is worth `shaping` times the square of the share of its cards placed."""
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

        # An endgame that stays undecided counts as lost. Left to the network's own guess, it learns to seek those.
        won = is_won(tables)
        endgames = np.flatnonzero(~tables["unseen"].any(axis=1))
        won[endgames] = QuickSolver(ruleset, self.hints).solve(tables.take(endgames), decks[endgames]).verdicts == WON

        outcomes = np.maximum(won, shaping * (tables["foundation_cards"] / ruleset.cards) ** 2)
        targets = np.empty(count, np.float32)
        compiled(lambda_returns)(played, outcomes, self.td_lambda, targets)
        return TrainingBatch(played.inputs.first(count), targets.clip(0, 1), won)


@generic
def score_and_keep(kept: Kept, table: Any) -> float:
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
    """Play on in `tables` until no card is left to turn up, or no way to one is found. Return the rows filled."""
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
            if below(splitmix(seeds[i], 2 * turn), _PARTS) < exploration * _PARTS:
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
    return 1 / (1 + math.exp(-log_odds)) if log_odds > -CERTAIN else 0.0


def lambda_returns(played: Played, outcomes: np.ndarray, td_lambda: float, targets: np.ndarray) -> None:
    """Each turn's target is the next turn's best chance, plus `td_lambda` times the surprise that followed it."""
    end = 0
    for i in range(len(outcomes)):
        start = end
        end += played.counts[i]
        target = outcomes[i]
        for row in range(end - 1, start - 1, -1):
            targets[row] = target
            target = played.best_chances[row] + td_lambda * (target - played.chances[row])
