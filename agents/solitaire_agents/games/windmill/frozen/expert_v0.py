"""Windmill's expert-v0: list the ways to end the turn, and look one draw past those that its network likes best.

It is frozen, so that it keeps its moves. Later experts use the search in solitaire_agents.search.value_agent.
"""

from typing import NamedTuple

import numpy as np

from solitaire_agents.core.agent import Agent, Positions
from solitaire_agents.core.weights import Weights
from solitaire_agents.games.windmill.frozen.value_v0 import Network, new_network, win_chance
from solitaire_agents.games.windmill.turn_tree import DRAW, Turn, explore, first_action, new_turn
from solitaire_env.core.bits import has, highest, is_single, only
from solitaire_env.core.cards import rank_of
from solitaire_env.core.game import Table, is_won
from solitaire_env.core.jit import generic, jitable
from solitaire_env.core.ruleset import ruleset_of
from solitaire_env.games import windmill
from solitaire_env.games.windmill import rules

TURN_SIZE, NEXT_TURN_SIZE = 2048, 256
CANDIDATES, MARGIN = 3, 0.005
"""It looks past at most this many endings, whose chances are within the margin of the best."""


class Scratch(NamedTuple):
    network: Network
    turn: Turn
    next_turn: Turn
    chances: np.ndarray
    """For each position of the turn, if it ends there."""
    candidates: np.ndarray


class FirstExpert(Agent):
    env_id = windmill.ENV_ID
    chunk_size = 8
    thread_safe = True

    def __init__(self, weights: Weights) -> None:
        self.trained_rules, self._network = weights.about["rules"], new_network(weights)

    def act(self, positions: Positions) -> np.ndarray:
        ruleset, tables = ruleset_of(positions.tables), positions.tables
        turns = new_turn(ruleset, TURN_SIZE), new_turn(ruleset, NEXT_TURN_SIZE)
        scratch = Scratch(self._network.with_own_scratch(), *turns, np.empty(TURN_SIZE), np.empty(CANDIDATES, np.int64))
        actions = np.empty(len(tables), np.int64)
        ruleset.kernel(choose_actions)(scratch, tables, ruleset.sampled_decks(tables, positions.noise), actions)
        return actions


@generic
def choose_actions(scratch: Scratch, tables: np.ndarray, sampled_decks: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(tables)):
        legal = rules.legal(tables[i])
        scratch.turn.tables[0] = tables[i]
        action = highest(legal) if is_single(legal) else choose(scratch, sampled_decks[i])
        actions[i] = action if has(legal, action) else highest(legal)  # A lost game must still be played out.


@generic
def choose(scratch: Scratch, deck: np.ndarray) -> int:
    turn, candidates = scratch.turn, scratch.candidates
    positions = explore(turn, deck)
    for node in range(positions):
        scratch.chances[node] = chance_if_ended(scratch.network, turn.tables[node])
    count = pick_candidates(scratch, positions)

    is_agreed = True
    for node in candidates[:count]:
        is_agreed &= first_action(turn, node) == first_action(turn, candidates[0])
    chosen, best_chance = candidates[0], -1.0
    if turn.tables[0].stock_size and not is_agreed:
        for node in candidates[:count]:
            chance = chance_after_draw(scratch, turn.tables[node], deck)
            if chance > best_chance:
                chosen, best_chance = node, chance
    return first_action(turn, chosen)


@jitable
def chance_if_ended(network: Network, table: Table) -> float:
    """The chance of winning if the turn ends here. Once the stock is empty, nothing is left to chance."""
    if table.stock_size:
        return win_chance(network, table)
    return 1.0 if is_won(table) else 0.0


@jitable
def pick_candidates(scratch: Scratch, positions: int) -> int:
    """List the best positions to end the turn at, the best first, and return how many."""
    chances, count, floor = scratch.chances, 0, 0.0
    while count < CANDIDATES:
        best = 0
        for node in range(positions):
            best = node if chances[node] > chances[best] else best
        if chances[best] < floor:
            break
        floor = max(floor, chances[best] - MARGIN)
        scratch.candidates[count], chances[best] = best, -1
        count += 1
    return count


@generic
def chance_after_draw(scratch: Scratch, table: Table, deck: np.ndarray) -> float:
    """The mean, over the ranks that may come next, of the best ending of the turn that follows."""
    if not table.stock_size:
        return chance_if_ended(scratch.network, table)
    top, total, ranks_done = rules.CARDS - table.stock_size, 0.0, 0
    for place in range(top, rules.CARDS):
        rank = rank_of(deck[place])
        if not has(ranks_done, rank):
            ranks_done |= only(rank)
            deck[top], deck[place] = deck[place], deck[top]
            scratch.next_turn.tables[0] = table
            rules.apply(scratch.next_turn.tables[0], deck, DRAW)
            total += table.unseen_ranks[rank] * best_chance_in(scratch.network, scratch.next_turn, deck)
            deck[top], deck[place] = deck[place], deck[top]
    return total / table.stock_size


@generic
def best_chance_in(network: Network, turn: Turn, deck: np.ndarray) -> float:
    best = 0.0
    for node in range(explore(turn, deck)):
        best = max(best, chance_if_ended(network, turn.tables[node]))
    return best
