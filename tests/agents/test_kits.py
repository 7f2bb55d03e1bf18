"""Tests how the agents and the solver handle a user's own game, with and without a kit."""

import shutil

import gymnasium as gym
import numpy as np
import pytest

from helpers import CARPET, STORED, WINDMILL
from solitaire_agents import advise, evaluate, load_agent, solve

WINDMILL_V1 = """
from solitaire_env.games.windmill import *
from solitaire_env.games.windmill.cards import CARD_ROWS
from solitaire_env.toolkit import register_game

ENV_ID = "Solitaire/Carpet-v0".replace("-v0", "-v1")
OBSERVATION, OBSERVATION_RANGE, observe = CARD_ROWS
register_game(__name__)
"""
WITH_A_KIT = """
from solitaire_agents import Agent
from solitaire_agents.toolkit import Kit
from solitaire_env.toolkit import lowest

@jitable
def timid(table, legal, noise):
    return lowest(legal)

class Bold(Agent):
    def act(self, positions):
        return 5 - positions.masks[:, ::-1].argmax(axis=1)

KIT = Kit(heuristic=timid, experts={"expert-v2": Bold, "expert-v10": Bold})
register_game("""


@pytest.mark.slow
def test_another_version_of_an_env_keeps_the_agents_and_the_bound_of_its_rules(own_game):
    env_id, agents = own_game(source=WINDMILL_V1).ENV_ID, ["heuristic", "ppo-v0", load_agent("ppo", WINDMILL)]
    assert gym.make(env_id).observation_space.shape == (832,)
    first, second = (evaluate(one, agents, 20).as_json() for one in (WINDMILL, env_id))
    assert (first["agents"], first["bound"]) == (second["agents"], second["bound"])
    assert load_agent("expert", env_id).version == "expert-v2"


def test_a_version_with_other_deals_gets_no_stored_bound(own_game):
    game = own_game({"register_game(__name__)": "FIXED_CARDS = 2\nregister_game(__name__)"}, WINDMILL_V1)
    assert evaluate(game.ENV_ID, "greedy", 5).bound is None


def test_a_users_game_can_hand_over_a_kit(own_game):
    report = evaluate(own_game({"register_game(": WITH_A_KIT}).ENV_ID, ["greedy", "heuristic", "expert"], 20)
    assert [result.agent for result in report.values()] == ["greedy", "heuristic", "expert-v10"]
    assert np.array_equal(report["expert"].cards, report["greedy"].cards)
    assert report["heuristic"].mean_cards < report["greedy"].mean_cards


def test_a_row_of_the_table_says_which_rules_an_expert_is_for(own_game):
    kit = WITH_A_KIT.replace("Kit\n", "Kit, Model\n").replace(
        "Bold})", 'Bold}, models=[Model("expert-v10", "expert", rules={"corner_runs": True})])'
    )
    env_id = own_game({"\nregister_game(": "\nfrom solitaire_env.toolkit import jitable" + kit}, WINDMILL_V1).ENV_ID
    versions = [load_agent("expert", env_id, rules={"corner_runs": runs}).version for runs in (False, True)]
    assert versions == ["expert-v2", "expert-v10"]


@pytest.mark.slow
def test_a_weight_file_in_a_users_kit_is_an_agent_of_its_name_and_kind(own_game, tmp_path):
    shutil.copy(STORED / "run-1/weights.safetensors", tmp_path / "ppo-v7.safetensors")
    kit = "import pathlib, solitaire_agents.toolkit as t\nKIT = t.Kit(pretrained=pathlib.Path(__file__).parent)\n"
    env_id = own_game({"register_game(__name__)": f"{kit}register_game(__name__)"}, WINDMILL_V1).ENV_ID
    report = evaluate(env_id, ["ppo", STORED / "run-1"], 5)
    first, second = report.values()
    assert (first.agent, first.cards.tolist()) == ("ppo-v7", second.cards.tolist())


def test_without_a_heuristic_or_an_expert_that_is_said():
    assert "heuristic (greedy)" in str(evaluate(CARPET, "heuristic", 5))
    env = gym.make(CARPET)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="has no expert"):
        advise(env)


def test_a_deal_with_no_move_is_a_lost_game(own_game):
    env_id = own_game({"    return actions": "    return 0"}).ENV_ID
    report = evaluate(env_id, ["greedy", lambda observations, masks: masks.argmax(axis=1)], 5, bound="solve")
    assert [result.card_counts[0] for result in report.values()] == [5, 5]
    assert report.bound.lost.all()


def test_a_move_that_can_be_repeated_gets_a_message(own_game):
    changes = {
        "    return actions": "    return 1",
        "    if action == DRAW:\n        push": "    if action == DRAW:\n        return 0\n        push",
    }
    env_id = own_game(changes).ENV_ID
    for endless in (lambda: evaluate(env_id, lambda _, masks: masks.argmax(axis=1), 1), lambda: solve(env_id, 1)):
        with pytest.raises(ValueError, match="let a position repeat"):
            endless()
