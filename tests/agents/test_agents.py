import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from helpers import (
    CARPET,
    EAGLE_WING,
    KLONDIKE,
    MAIN_RULESETS,
    SHIPPED_GAMES,
    STORED,
    WINDMILL,
    greedy,
    json_lines,
    legal,
    play,
    referee,
    with_unseen_reshuffled,
)
from solitaire_agents import evaluate, load_agent
from solitaire_agents.games import kit_for
from solitaire_agents.games.eagle_wing.solver import EagleWingSolver
from solitaire_agents.games.windmill import PRETRAINED
from solitaire_agents.storage.weights import Weights
from solitaire_env import Simulator
from solitaire_env.core.registry import find_ruleset

NAMES = ["random", "greedy", "heuristic", "rollout", "ppo", "expert"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("env_id", "rules"), [(EAGLE_WING, {"redeals": 0}), (WINDMILL, {"refill": "auto"}), (KLONDIKE, {})], ids=str
)
def test_no_agent_sees_a_hidden_card(env_id, rules, name, tmp_path):
    """Two deals that differ only in the cards that were unseen at some move get the same moves up to it."""

    def moves(pack, file):
        evaluate(env_id, name, [pack], rules=rules, bound="none", save_games=tmp_path / file)
        return json_lines(tmp_path / file)[0]["actions"]

    env = gym.make(env_id, **rules)
    env.reset(options={"deal": 13})
    actions = moves(env.unwrapped.pack, "first")
    shared = len(actions) // 2
    for action in actions[:shared]:
        env.step(action)
    other_pack = with_unseen_reshuffled(env, np.random.default_rng(0))
    assert other_pack != env.unwrapped.pack
    assert moves(other_pack, "second")[: shared + 1] == actions[: shared + 1]


def test_eagle_wings_expert_searches_without_seeing_the_stock(monkeypatch):
    """The clubs open the body before a card is drawn, so the search begins with the whole stock hidden."""
    clubs = [f"{rank}C" for rank in "3456789TJQK"]
    rest = [rank + suit for suit in "DHS" for rank in "KQJT98765432A" if rank + suit not in ("AD", "2D")]
    start, stock = ["2D", "AD", *clubs[::-1], "2C", *rest[:7], "AC"], rest[7:]
    searched, solve = [], EagleWingSolver.solve
    monkeypatch.setattr(EagleWingSolver, "solve", lambda *given: searched.append(given[2].copy()) or solve(*given))
    for order in (stock, stock[::-1]):
        env = gym.make(EAGLE_WING)
        env.reset(options={"pack": start + order, "actions": [2] * 12})
        load_agent("expert", EAGLE_WING).choose(env)
    assert np.array_equal(*searched)
    assert len(np.unique(searched[0], axis=0)) == 32


def test_choose_takes_a_table_or_a_simulator_too():
    env, agent = gym.make(WINDMILL), load_agent("heuristic", WINDMILL)
    for _ in play(env, 4):
        table = env.unwrapped.table
        assert agent.choose(env) == agent.choose(table) == agent.choose(Simulator.sample(table))


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "rules"), MAIN_RULESETS, ids=str)
def test_every_agent_plays_whole_legal_games_under_any_rules(env_id, rules, tmp_path):
    report = evaluate(env_id, NAMES, [4, 13], rules=rules, bound="none", save_games=tmp_path / "games")
    games = json_lines(tmp_path / "games")
    assert [referee(game) for game in games] == [(True, won) for name in NAMES for won in report[name].won]
    assert ("ppo was trained on other rules" in str(report)) == (rules != gym.make(env_id).unwrapped.rules)


@pytest.mark.parametrize("name", ["random", "heuristic", "ppo", "expert"])
@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_choose_plays_in_a_hand_written_loop(env_id, name):
    env, agent = gym.make(env_id), load_agent(name, env_id)
    _, info = env.reset(seed=0)
    ended = False
    while not ended:
        action = agent.choose(env)
        assert action in legal(info)
        _, _, ended, _, info = env.step(action)
    assert agent.choose(env) == 0


def test_random_is_uniform_over_the_legal_actions():
    env, agent = gym.make(WINDMILL), load_agent("random", WINDMILL)
    info = next(info for deal in range(99) if len(legal(info := env.reset(options={"deal": deal})[1])) == 3)
    counts = np.bincount([agent.choose(env) for _ in range(900)], minlength=19)
    assert np.all(abs(counts[legal(info)] - 300) < 50)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "weaker", "stronger", "deals"),
    [
        (EAGLE_WING, "greedy", "heuristic", 30_000),
        pytest.param(EAGLE_WING, "heuristic", "ppo", 100_000, marks=pytest.mark.learns),
        (WINDMILL, "greedy", "heuristic", 2000),
        (WINDMILL, "heuristic", "ppo-v0", 500),
        (WINDMILL, "ppo-v0", "ppo-v1", 300),
        (WINDMILL, "ppo-v1", "ppo", 500),
        (WINDMILL, "heuristic", "value", 40),
        (WINDMILL, "greedy", "rollout", 30),
        (WINDMILL, "ppo-v0", "expert", 24),
        pytest.param(KLONDIKE, "value-v0", "expert", 192, marks=pytest.mark.learns),
        (KLONDIKE, "random", "heuristic", 500),
        (KLONDIKE, "ppo-v0", "ppo", 500),
        (KLONDIKE, "heuristic", "value", 100),
        (CARPET, "greedy", "rollout", 300),
    ],
)
def test_the_stronger_agent_wins_more_of_the_same_deals(env_id, weaker, stronger, deals):
    figures = evaluate(env_id, [weaker, stronger], deals, "validation", bound="none").as_json()
    assert figures["agents"][stronger]["against_first"]["interval"][0] > 0


@pytest.mark.slow
def test_eagle_wings_expert_wins_the_winnable_deals():
    report = evaluate(EAGLE_WING, "expert", 30_000, "validation")
    assert report["expert"].wins >= 0.999 * report.bound.won.sum() > 1500


def test_names_mean_the_newest_version_and_unknown_ones_list_the_choices():
    assert [load_agent(name, WINDMILL).version for name in ("ppo", "ppo-v0", "Expert")] == [
        "ppo-v2",
        "ppo-v0",
        "expert-v2",
    ]
    assert load_agent("ppo", EAGLE_WING).version == "ppo-v0"
    with pytest.raises(ValueError, match=r"unknown agent 'best'.*rollout, ppo, value, expert, cardnet"):
        load_agent("best", WINDMILL)
    with pytest.raises(ValueError, match=r"unknown game 'spider'.*windmill"):
        load_agent("greedy", "spider")


def test_a_path_is_never_a_shipped_agent_and_a_name_that_is_both_is_refused(cli):
    for name in ("ppo", "heuristic"):
        shutil.copytree(STORED / "run-1", name)
    report = evaluate(WINDMILL, [STORED / "run-1", Path("./ppo"), "./heuristic", "ppo-v2"], 20)
    mine, *same, shipped = (result.cards.tolist() for result in report.values())
    assert (same, list(report)[1]) == ([mine, mine], "./ppo")
    assert shipped != mine
    with pytest.raises(ValueError, match=r"both a shipped agent and a run's folder here: write \./ppo"):
        load_agent("ppo", WINDMILL)
    with pytest.raises(ValueError, match="no run's folder or weight file"):
        load_agent(Path("expert"), WINDMILL)
    assert cli("leaderboard windmill-cards-4M").code == 0  # It means the shipped heuristic.


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_a_kits_table_lists_every_file_with_the_rules_that_it_was_trained_on(env_id):
    kit = kit_for(find_ruleset(env_id))
    assert {model.weights for model in kit.models} == kit.weight_files().keys()
    for model in kit.models:
        assert load_agent(model.name, env_id).trained_rules == find_ruleset(env_id, model.rules).options


def test_an_agent_of_another_game_is_refused():
    with pytest.raises(ValueError, match="plays Solitaire/Windmill-v0"):
        evaluate(EAGLE_WING, load_agent("ppo", WINDMILL), 1)


def test_weights_that_are_not_finite_are_refused(tmp_path):
    weights = Weights.read(PRETRAINED / "ppo-v0.safetensors")
    weights.arrays["policy.0.bias"][3] = np.nan
    weights.write(tmp_path / "weights.safetensors")
    with pytest.raises(ValueError, match="not finite"):
        load_agent(tmp_path, WINDMILL)


def test_weights_for_another_game_or_observation_are_refused(tmp_path):
    weights = Weights.read(PRETRAINED / "ppo-v0.safetensors")
    Weights(weights.arrays, weights.about | {"observation": "waste:96"}).write(tmp_path / "weights.safetensors")
    with pytest.raises(ValueError, match="another observation"):
        load_agent(tmp_path, WINDMILL)
    with pytest.raises(ValueError, match="trained for Solitaire/Windmill-v0"):
        load_agent(tmp_path, EAGLE_WING)


def test_an_agent_that_was_loaded_by_its_kind_plays_each_tables_rules_by_their_own_network():
    env = gym.make(WINDMILL, refill="auto")
    loaded, right, wrong = (load_agent(name, WINDMILL) for name in ("value", "value-auto-v0", "value-v2"))
    moves = [[agent.choose(env) for agent in (loaded, right, wrong)] for _ in play(env, 4)]
    loaded_moves, right_moves, wrong_moves = zip(*moves, strict=True)
    assert loaded_moves == right_moves != wrong_moves
    assert evaluate(WINDMILL, loaded, 1, rules={"refill": "auto"})["agent"].agent == "value-auto-v0"


def test_choose_and_watch_show_a_function_the_observation_that_it_reads(cli):
    def sizes_seen(observations, masks):
        sizes.add(observations.shape[1])
        return greedy(observations, masks)

    sizes, env = set(), gym.make(WINDMILL, observation="cards")
    env.reset(seed=0)
    load_agent(sizes_seen, WINDMILL).choose(env)
    load_agent(sizes_seen, WINDMILL, observation="cards").choose(env.unwrapped.table)
    assert sizes == {832}
    Path("on_cards.py").write_text("def act(seen, masks):\n    return masks.argmax(axis=1) + seen.shape[1] - 832")
    assert cli("watch windmill --agent on_cards:act --observation cards").code == 0


@pytest.mark.parametrize("name", ["heuristic", "rollout", "ppo", "expert", greedy])
def test_an_agent_that_is_handed_an_observation_names_choose(name):
    agent, (observation, _) = load_agent(name, EAGLE_WING), gym.make(EAGLE_WING).reset(seed=0)
    with pytest.raises(AttributeError, match=r"choose\(env\)"):
        agent.predict(observation)
    with pytest.raises(ValueError, match=r"choose\(env\)"):
        agent.act(observation)
    assert not hasattr(agent, "predict")


def test_an_observation_that_no_agent_reads_is_rejected_with_the_right_one():
    with pytest.raises(ValueError, match=r"no agent would be shown the observation 'cards'.*'features'"):
        load_agent("ppo-v1", WINDMILL, observation="cards")
