"""Checks the compiled search against a brute-force search, which recurses in Python and runs the network in NumPy."""

import numpy as np
import pytest
from scipy.special import expit

from helpers import KLONDIKE, WINDMILL, games_of, rule_options, tables_of
from solitaire_agents import advise, load_agent, load_value
from solitaire_agents.assembly import network_agent
from solitaire_agents.games import kit_for
from solitaire_agents.networks.sparse import encode
from solitaire_agents.search.effort import Effort
from solitaire_agents.search.endings import Breadth
from solitaire_agents.storage.run_folder import read_weights
from solitaire_env import SimulatorBatch
from solitaire_env.core.jit import compiled
from solitaire_env.core.registry import find_ruleset

NETWORK = "value-v1"
CASES = pytest.mark.parametrize(
    ("env_id", "rules"), [*((WINDMILL, rules) for rules in rule_options(WINDMILL)), (KLONDIKE, {})], ids=str
)
pytestmark = pytest.mark.filterwarnings("ignore:.*trained on other rules")


class TooLargeError(Exception):
    pass


class BruteForce:
    def __init__(self, env_id, most_positions):
        self.kit = kit_for(find_ruleset(env_id))
        weights = read_weights(self.kit.pretrained / f"{NETWORK}.safetensors")
        self.encoder = self.kit.encoders[weights.config["encoder"] - 1]
        self.arrays = {name: array.astype(float) for name, array in weights.arrays.items()}
        self.most_positions = most_positions

    def network(self, table, action):
        afterstate = np.array([table])
        compiled(self.kit.turns.begin_move)(afterstate[0], np.zeros(104, np.int8), action)
        numbers, _, (end,) = encode(self.encoder, afterstate)
        wide = np.maximum(self.arrays["first"][numbers[:end]].sum(axis=0) + self.arrays["first_bias"], 0)
        narrow = np.maximum(wide @ self.arrays["second"] + self.arrays["second_bias"], 0)
        return expit(narrow @ self.arrays["third"] + self.arrays["third_bias"][0])

    def move_chances(self, table, depth, put_off=(), is_pruned=True):
        """Return each move's win probability, skipping the moves that the game's hints prune.

        The real search skips those moves too, and including them would matter because the network may overrate them.
        """
        self.left -= 1
        if self.left < 0:
            raise TooLargeError
        children, _, actions, odds = SimulatorBatch.sample(table).outcomes()
        hints, turns_up = self.kit.hints, children.tables["unseen"].sum(axis=1) < table["unseen"].sum()
        legal = sum(1 << action for action in set(actions.tolist()))
        tried = compiled(hints.worth_trying)(table, legal) if is_pruned else legal
        turning = [action for action in actions[turns_up].tolist() if tried >> action & 1 and hints.never_delays]
        chances = {action: 0 for action in actions.tolist() if tried >> action & 1 and action not in put_off}
        for child, action, share, turned_up in zip(children.tables, actions.tolist(), odds, turns_up, strict=True):
            if action in chances and turned_up > depth:
                chances[action] = chances[action] or self.network(table, action)
            elif action in chances:
                later = self.move_chances(child, depth - turned_up, turning if depth == 0 and not turned_up else ())
                chances[action] += share * max(later.values(), default=0)
        return chances

    def small_positions(self, tables, depth):
        """Yield each undecided position that is small enough to search fully, with its moves' win probabilities."""
        for table in tables[tables["unseen"].sum(axis=1) > 8]:
            self.left = self.most_positions
            try:
                chances = self.move_chances(table, depth, is_pruned=depth == 0)
            except TooLargeError:
                continue
            if len(chances) > 1 and max(chances.values()) > 0.01:
                yield table, chances


def played_tables(env_id, rules, folder):
    games = games_of(env_id, "heuristic", 20 if env_id == KLONDIKE else 1, folder, rules)
    return np.concatenate([tables_of(game) for game in games])[::3]


@pytest.mark.slow
@CASES
def test_a_value_is_the_best_ending_of_the_turn_and_the_agent_heads_for_it(env_id, rules, tmp_path):
    value, agent = load_value(NETWORK, env_id), load_agent(NETWORK, env_id)
    cases = list(BruteForce(env_id, 20).small_positions(played_tables(env_id, rules, tmp_path), depth=0))
    best = np.array([max(chances.values()) for _, chances in cases])
    values = value(np.array([table for table, _ in cases]))
    chosen = np.array([chances[agent.choose(table)] for table, chances in cases])
    assert len(cases) >= 10
    assert (values < best + 1e-4).all()
    assert np.isclose(values, best, atol=1e-4).mean() >= 0.9  # The real search skips unpromising lines.
    assert np.isclose(chosen, best, atol=1e-4).mean() >= 0.9


@pytest.mark.slow
@CASES
def test_advice_is_the_mean_of_those_over_the_next_card(env_id, rules, tmp_path):
    cases = BruteForce(env_id, 400).small_positions(played_tables(env_id, rules, tmp_path)[::-1], depth=1)
    weights = read_weights(kit_for(find_ruleset(env_id)).pretrained / f"{NETWORK}.safetensors")
    whole_turn = Breadth(positions=400, kept=400, keep_margin=np.inf, search_margin=np.inf)
    thorough = network_agent(weights, NETWORK, effort=Effort(whole_turn, whole_turn))
    for _ in range(2):
        table, chances = next(cases)
        # Brute force reaches a position by every possible path, so in Klondike it scores a few extra delayed moves.
        assert advise(table, thorough) == pytest.approx(chances, abs=1e-3 if env_id == KLONDIKE else 1e-4)
        assert advise(table, NETWORK) == pytest.approx(chances, abs=0.01)  # The real search skips unpromising lines.
