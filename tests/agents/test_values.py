"""Tests `load_value`, and `search_agent` with a user's value function."""

import gymnasium as gym
import numpy as np
import pytest

from helpers import CARPET, EAGLE_WING, KLONDIKE, STORED, WINDMILL, games_of, play, tables_of
from solitaire_agents import advise, evaluate, load_value, review, search_agent
from solitaire_agents.games.klondike import PRETRAINED
from solitaire_agents.search.endings import Breadth
from solitaire_agents.storage.run_folder import read_weights
from solitaire_agents.toolkit import value_expert
from solitaire_env import InputError, SimulatorBatch, parse_position


def share_placed(tables):
    assert not SimulatorBatch.sample(tables).ended.any()
    return tables["foundation_cards"] / tables["cards_in_game"]


@pytest.mark.parametrize("env_id", [WINDMILL, KLONDIKE])
def test_a_value_tells_won_games_from_lost_ones_and_is_exact_at_the_end(env_id, tmp_path):
    games, value = games_of(env_id, "heuristic", 60, tmp_path), load_value("value", env_id)
    won, tables = np.array([game.won for game in games]), list(map(tables_of, games))
    assert value(np.array([game[-1] for game in tables])).tolist() == won.tolist()
    halfway = value(middles := np.array([game[len(game) // 2] for game in tables]))
    assert halfway[won].mean() > halfway[~won].mean() + 0.25
    assert value(middles[::-1]).tolist() == halfway[::-1].tolist()
    assert (value(middles[:0]).shape, value(middles[3])) == ((0,), halfway[3])


def test_a_value_comes_from_a_run_too_and_refuses_what_is_no_value_network():
    env = gym.make(KLONDIKE)
    tables = np.array([env.unwrapped.table for _ in play(env, 0)])
    assert (
        load_value(STORED / "1.1/klondike-value-run", KLONDIKE)(tables) != load_value("value", KLONDIKE)(tables)
    ).any()
    with pytest.raises(InputError, match="has no value network"):
        load_value("ppo", KLONDIKE)
    with pytest.raises(InputError, match="plays Solitaire/Windmill"):
        load_value("value", WINDMILL)(tables)


def test_value_means_the_network_for_the_tables_rules():
    envs = gym.make_vec(KLONDIKE, 16, draw=1)
    envs.reset(seed=0)
    values = load_value("value", KLONDIKE)(envs.tables)
    assert values.tolist() == load_value("value-draw1-v1", KLONDIKE)(envs.tables).tolist()
    with pytest.warns(UserWarning, match="value-v1 was trained on other rules"):
        assert load_value("value-v1", KLONDIKE)(envs.tables).mean() < values.mean() - 0.05


def expectimax(table, depth, value):
    """Return each move's win probability, computed by plain recursion."""
    children, _, actions, odds = SimulatorBatch.sample(table).outcomes()
    chances = {}
    for child, ended, won, action, share in zip(
        children.tables, children.ended, children.won, actions, odds, strict=True
    ):
        left = depth - (child["unseen"].sum() < table["unseen"].sum())
        chance = won if ended else max(expectimax(child, left, value).values()) if left else value(np.array([child]))[0]
        chances[int(action)] = chances.get(int(action), 0) + share * chance
    return chances


@pytest.mark.parametrize(("depth", "moves"), [(1, slice(0, 40, 5)), (2, slice(6, 7))])
def test_the_search_is_expectimax_through_the_turn(depth, moves):
    def arbitrary(tables):
        return SimulatorBatch.sample(tables).keys() % 1000 / 1000 if depth == 1 else share_placed(tables)

    env, agent = gym.make(WINDMILL), search_agent(arbitrary, depth)
    for table in [env.unwrapped.table for _ in play(env, 1)][moves]:
        expected = expectimax(table, depth, arbitrary)
        assert advise(table, agent) == pytest.approx(expected)
        assert expected[search_agent(arbitrary, depth).choose(table)] == pytest.approx(max(expected.values()))


def test_it_digs_though_every_step_of_that_looks_bad():
    table = parse_position("Windmill\nCentre: 5\nRound: 1\nCorners: - - - -\nSails: 9 9 9 9 9 - - -\nWaste: 6 8 8 8")

    def likes_gaps_and_the_centre(tables):
        return (tables["reserve"] == 0).sum(axis=1) / 100 + tables["centre_size"] / 20

    assert search_agent(likes_gaps_and_the_centre).choose(table) == 1
    assert search_agent(lambda tables: (tables["reserve"] == 0).sum(axis=1) / 100).choose(table) == 0


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "deals"), [(EAGLE_WING, 60), (KLONDIKE, 30), (CARPET, 20)])
def test_it_plays_any_game_better_than_its_baseline_whatever_the_batch(env_id, deals):
    report = evaluate(env_id, {"random": "random", "mine": search_agent(share_placed)}, deals, bound="none")
    assert report["mine"].mean_cards > report["random"].mean_cards + 2
    one_by_one = evaluate(env_id, search_agent(share_placed), 4, bound="none", chunk_size=1)["agent"]
    assert one_by_one.cards.tolist() == report["mine"].cards[:4].tolist()


@pytest.mark.slow
def test_on_our_own_values_it_beats_the_heuristic_and_reviews_a_game(tmp_path):
    value = load_value("value", KLONDIKE)
    agent = search_agent(lambda tables: value(tables))
    report = evaluate(KLONDIKE, {"heuristic": "heuristic", "mine": agent}, 16)
    assert report["mine"].wins > report["heuristic"].wins
    (record,) = games_of(CARPET, "greedy", [0], tmp_path)
    game, tables = review(record, search_agent(share_placed)), tables_of(record)
    draw = record.actions.index(0)  # Greedy draws only when it must.
    before, after = (max(expectimax(table, 1, share_placed).values()) for table in tables[draw : draw + 2])
    assert (game.errors[draw], game.luck[draw]) == pytest.approx((0, after - before))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda n: np.zeros((n, 1)), "shape"),
        (lambda n: np.full(n, np.nan), "NaN"),
        (lambda n: np.full(n, 1.5), "1.5, but"),
    ],
)
def test_a_faulty_function_is_refused_by_name(wrong, message):
    def my_value(tables):
        return wrong(len(tables))

    with pytest.raises(InputError, match=f"the value function .*my_value returned .*{message}"):
        evaluate(WINDMILL, search_agent(my_value), 2)


def test_a_bare_torch_module_is_rejected_with_the_way_to_wrap_it():
    import torch

    with pytest.raises(InputError, match=r"not a torch module \(Linear\).*SimulatorBatch\.sample"):
        search_agent(torch.nn.Linear(4, 1))


def test_a_search_that_runs_out_of_room_gives_neither_a_verdict_nor_even_odds(monkeypatch, tmp_path):
    tables = np.array(
        [table for game in games_of(KLONDIKE, "heuristic", 30, tmp_path) for table in tables_of(game)[:-1]]
    )
    value = load_value("value", KLONDIKE)
    roomy = value(tables)
    monkeypatch.setattr("solitaire_agents.values.VALUE_BREADTH", Breadth(2, room=0))
    cramped, in_doubt = value(tables), (roomy > 0.01) & (roomy < 0.99)
    assert (cramped != roomy)[in_doubt].sum() > 50
    assert not np.isin(cramped[in_doubt], [0, 0.5, 1]).any()


def test_an_expert_is_made_from_any_value_weights_and_each_file_names_its_encoder():
    files = [PRETRAINED / f"{name}.safetensors" for name in ("value-v0", "value-draw1-v0")]
    assert [read_weights(file).config["encoder"] for file in files] == [1, 3]
    env = gym.make(KLONDIKE, draw=1)
    env.reset(seed=0)
    mine = advise(env, value_expert(files[1])())
    assert mine == pytest.approx(advise(env), abs=0.1)
    assert np.mean(list(mine.values())) > 0.2
