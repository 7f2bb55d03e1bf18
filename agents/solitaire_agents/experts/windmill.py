"""Windmill's expert: list the ways to end the turn, and look one draw past those that the value network likes best."""

from typing import NamedTuple

import numpy as np

from solitaire_agents.agent import Agent, Positions
from solitaire_agents.networks.weights import Weights
from solitaire_agents.search.turns import DRAW, Turn, explore, first_action, new_turn
from solitaire_agents.windmill.self_play import best_ending, worth
from solitaire_agents.windmill.value import Network, new_network
from solitaire_env.bits import has, highest, is_single
from solitaire_env.cards import rank_of
from solitaire_env.games import windmill
from solitaire_env.games.windmill import rules
from solitaire_env.jit import generic

TURN_SIZE, NEXT_TURN_SIZE = 2048, 256


class Mind(NamedTuple):
    network: Network
    turn: Turn
    next_turn: Turn
    worths: np.ndarray
    candidates: np.ndarray
    margin: float


class WindmillExpert(Agent):
    version, env_id = "expert-v0", windmill.ENV_ID
    chunk_size = 8
    thread_safe = True

    def __init__(self, weights: Weights, candidates: int = 3, margin: float = 0.005) -> None:
        """Look past at most `candidates` endings, whose chances are within `margin` of the best."""
        self.trained_rules = weights.about["rules"]
        self._network, self._candidates, self._margin = new_network(weights), candidates, margin

    def act(self, positions: Positions) -> np.ndarray:
        ruleset, tables = positions._ruleset, positions.tables
        turns = new_turn(ruleset, TURN_SIZE), new_turn(ruleset, NEXT_TURN_SIZE)
        lists = np.empty(TURN_SIZE), np.empty(self._candidates, np.int64)
        mind = Mind(self._network.for_another_thread(), *turns, *lists, self._margin)
        actions = np.empty(len(tables), np.int64)
        ruleset.kernel(choose_actions)(mind, tables, ruleset.sampled_decks(tables, positions.noise), actions)
        return actions


@generic
def choose_actions(mind: Mind, tables: np.ndarray, sampled_decks: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(tables)):
        legal = rules.legal(tables[i])
        mind.turn.tables[0] = tables[i]
        action = highest(legal) if is_single(legal) else choose(mind, sampled_decks[i])
        actions[i] = action if has(legal, action) else highest(legal)  # A lost game must still be played out.


@generic
def choose(mind: Mind, deck: np.ndarray) -> int:
    turn, worths, candidates = mind.turn, mind.worths, mind.candidates
    nodes = explore(turn, deck)
    for node in range(nodes):
        worths[node] = worth(mind.network, turn.tables[node])

    count, floor, is_agreed = 0, 0.0, True
    while count < len(candidates):
        best = 0
        for node in range(nodes):
            best = node if worths[node] > worths[best] else best
        if worths[best] < floor:
            break
        floor = max(floor, worths[best] - mind.margin)
        candidates[count], worths[best] = best, -1
        is_agreed &= first_action(turn, best) == first_action(turn, candidates[0])
        count += 1

    chosen, best_chance = candidates[0], -1.0
    if turn.tables[0].stock_size and not is_agreed:
        for node in candidates[:count]:
            chance = chance_after_draw(mind, node, deck)
            if chance > best_chance:
                chosen, best_chance = node, chance
    return first_action(turn, chosen)


@generic
def chance_after_draw(mind: Mind, node: int, deck: np.ndarray) -> float:
    """The mean, over the cards that may come next, of the best ending of the turn that follows."""
    table, total, ranks_done = mind.turn.tables[node], 0.0, 0
    if not table.stock_size:
        return worth(mind.network, table)
    top = rules.CARDS - table.stock_size
    for place in range(top, rules.CARDS):
        rank = rank_of(deck[place])
        if not has(ranks_done, rank):
            ranks_done |= 1 << rank
            deck[top], deck[place] = deck[place], deck[top]
            mind.next_turn.tables[0] = table
            rules.apply(mind.next_turn.tables[0], deck, DRAW)
            total += table.unseen_ranks[rank] * best_ending(mind.network, mind.next_turn, deck)[1]
            deck[top], deck[place] = deck[place], deck[top]
    return total / table.stock_size
