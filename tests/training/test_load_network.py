"""Our networks in a researcher's hands."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from helpers import KLONDIKE, WINDMILL, games_of, tables_of
from small_runs import SMALL
from solitaire_agents import evaluate, load_agent, load_network, load_value, save_network, search_agent, train
from solitaire_env import InputError, SimulatorBatch

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def inputs(tables):
    games = SimulatorBatch.sample(tables)
    return torch.tensor(games.observations("cards")), torch.tensor(games.action_masks())


@pytest.mark.slow
@pytest.mark.parametrize("env_id", [WINDMILL, KLONDIKE])
def test_cardnets_module_plays_as_the_agent_and_exports_with_any_batch(env_id, tmp_path):
    module = load_network("cardnet", env_id)
    assert (type(module).__name__, module.training) == ("CardNet", False)
    (game,) = games_of(env_id, "cardnet", [0], tmp_path)
    tables = tables_of(game)[:-1]
    games = torch.export.Dim.DYNAMIC
    exported = torch.export.export(module, inputs(tables[:4]), dynamic_shapes=({0: games}, {0: games})).module()
    observations, masks = inputs(tables)
    logits = module(observations, masks)[0].masked_fill(~masks, -np.inf)
    assert torch.allclose(logits[range(len(tables)), game.actions], logits.amax(dim=1), atol=1e-4)
    assert torch.allclose(exported(observations, masks)[0][masks], logits[masks], atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("ppo", "klondike"), "use load_sb3_model"),
        (("expert", "klondike"), "use load_value"),
        (("heuristic", "klondike"), "use load_agent"),
        (("cardnet",), "say which game it is for"),
    ],
)
def test_load_network_names_the_function_for_anything_else(arguments, advice):
    with pytest.raises(InputError, match=advice):
        load_network(*arguments)


def test_klondikes_critic_is_a_value_function(tmp_path):
    games = games_of(KLONDIKE, "cardnet", 8, tmp_path)
    value, module = load_value("cardnet", "klondike"), load_network("cardnet", "klondike")
    for game in games:
        tables = tables_of(game)
        expected = [*module(*inputs(tables[:-1]))[1].clip(0, 1).tolist(), float(game.won)] if game.actions else [0]
        assert value(tables) == pytest.approx(expected, abs=1e-5)
    assert {game.won for game in games} == {True, False}
    assert evaluate(KLONDIKE, search_agent(value), 2)["agent"].mean_cards > 0
    with pytest.raises(InputError, match="other rules"):
        load_value("cardnet", "klondike", rules={"draw": 1})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({}, "the reward 'cards'"),
        ({"reward": "win", "gamma": 0.9}, "discount"),
        ({"reward": "win", "shaped_steps": 999}, "shaped"),
    ],
)
def test_a_critic_that_is_not_a_chance_is_refused_with_the_reason(how, cause):
    with pytest.raises(InputError, match=f"not a win probability: .*{cause}"):
        load_value(train("klondike-cardnet-quick", **SMALL, **how).folder, "klondike")


def test_so_are_windmills_and_one_whose_reward_is_unknown():
    with pytest.raises(InputError, match="not a win probability: it was trained on the reward 'cards'"):
        load_value("cardnet", "windmill")
    save_network("mine.safetensors", type(load_network("cardnet", "klondike"))(424, 56), "klondike", "cards")
    with pytest.raises(InputError, match="does not know the reward"):
        load_value("mine.safetensors", "klondike")


def no_stock(tables):
    return np.zeros((len(tables), 424))


def test_an_observation_that_no_agent_reads_is_refused(cli):
    for refused in (
        lambda: load_agent("cardnet", "klondike", observation=no_stock),
        lambda: load_agent("heuristic", "klondike", observation="cards"),
        lambda: evaluate("klondike", ["cardnet", "heuristic"], 2, observation=no_stock),
    ):
        with pytest.raises(InputError, match="no agent would be shown"):
            refused()
    for line in ("watch klondike", "watch klondike --agent ppo", "play klondike", "evaluate klondike"):
        assert "no agent would be shown" in cli(f"{line} --observation cards").err

    env = gym.make(KLONDIKE)
    env.reset(seed=0)
    assert env.unwrapped.action_masks()[load_agent("cardnet", "klondike", observation="cards").choose(env)]
    agents = {"heuristic": "heuristic", "blind": lambda observations, masks: masks.argmax(axis=1)}
    with_it, alone = evaluate("klondike", agents, 9, observation=no_stock), evaluate("klondike", "heuristic", 9)
    assert with_it["heuristic"].cards.tolist() == alone["heuristic"].cards.tolist()
