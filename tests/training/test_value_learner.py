import numpy as np
import pytest

from helpers import WINDMILL
from solitaire_agents import evaluate, train
from solitaire_agents.core.weights import Weights
from solitaire_agents.games.windmill import FEATURES, PRETRAINED
from solitaire_agents.networks.value import read_layers
from solitaire_agents.search.endings import new_turn, value_kernel
from solitaire_agents.training.td.descent import Descent
from solitaire_agents.training.td.self_play import Games, lambda_returns, play_turns
from solitaire_env.core.registry import find_ruleset

SMALL = {"width": 16, "n_games": 16, "validation_deals": 10, "test_deals": 0, "learning_rate": 4e-3}


def test_it_learns_and_its_folder_is_an_agent(tmp_path):
    run = train("windmill-value", tmp_path, total_steps=60_000, batch_size=128, turn_positions=12, **SMALL)
    report = evaluate(WINDMILL, {"random": "random", "run": run.folder}, 20)
    assert report["run"].mean_cards > report["random"].mean_cards + 15
    assert run.metrics["games"][-1] * 95 == run.metrics["decisions"][-1]


def test_it_repeats_with_its_seed_and_resumes_with_its_optimiser(tmp_path):
    runs = [train("windmill-value", tmp_path / name, total_steps=3040, **SMALL) for name in "ab"]
    assert len({(run.folder / "weights.safetensors").read_bytes() for run in runs}) == 1
    assert train("windmill-value", runs[0].folder, resume=True, total_steps=4560).metrics["games"].tolist() == [
        16,
        32,
        48,
    ]
    assert Weights.read(max(runs[0].folder.glob("checkpoints/*"))).arrays["adam/updates"] == 3


def test_it_stops_when_it_diverges(tmp_path):
    with pytest.raises(ValueError, match="diverged"):
        train("windmill-value", tmp_path, total_steps=3040, **SMALL | {"learning_rate": 1e30})


@pytest.mark.parametrize("refill", ["optional", "auto"])
def test_the_sums_that_play_keeps_up_are_those_that_training_takes_afresh(refill):
    ruleset, layers = (
        find_ruleset(WINDMILL, {"refill": refill}),
        read_layers(Weights.read(PRETRAINED / "value-v1.safetensors").arrays),
    )
    decks = ruleset.numbered_decks(range(3))
    games = Games(np.empty((3, 95), ruleset.game.TABLE), *np.zeros((2, 3, 95), np.float32), np.zeros(3, np.int64))
    turn = new_turn(ruleset, FEATURES, layers, 32, 1)
    value_kernel(ruleset, FEATURES, play_turns)(turn, ruleset.deal(decks), decks, np.zeros(3, np.uint64), 0.0, games)
    assert games.turns.tolist() == [95] * 3
    assert games.chances.std() > 0.05
    assert Descent(ruleset, FEATURES, layers, 0).fit(games.afterstates.ravel(), games.chances.ravel(), 0) < 1e-9


def test_a_target_mixes_the_next_turns_best_chance_with_what_followed():
    games = Games(None, np.array([[0.5, 0.2, 0.6]]), np.array([[0.5, 0.4, 0.6]]), np.array([3]))
    lambda_returns(games, np.ones(1), 0.5, targets := np.zeros((1, 3)))
    assert targets[0] == pytest.approx([0.4 + 0.5 * (0.8 - 0.2), 0.6 + 0.5 * (1 - 0.6), 1])


CARPETS_FEATURES = """
from solitaire_agents.toolkit import Features, Kit

@jitable
def write(table, memo, out):
    out[0], out[1] = 1 + table.waste_size, 34 + table.foundation_cards
    return 2

@jitable
def turns_up(table, legal):
    return legal & 1

KIT = Kit(features=Features({"waste_size": 33, "placed": 53}, 2, write, turns_up))
register_game("""


@pytest.mark.slow
def test_it_learns_a_users_game_from_its_features_alone(own_game, tmp_path):
    env_id = own_game({"register_game(": CARPETS_FEATURES}).ENV_ID
    run = train("windmill-value", tmp_path / "run", game=env_id, total_steps=30_000, batch_size=128, **SMALL)
    report = evaluate(env_id, {"random": "random", "run": run.agent}, 200)
    assert report.compare("run", "random").interval[0] > 0


@pytest.mark.parametrize(
    ("right", "wrong", "cause"), [("legal & 1", "legal & 2", "turns_up"), ('": 53', '": 2', "within")]
)
def test_a_mistake_in_a_users_features_gets_a_message(own_game, tmp_path, right, wrong, cause):
    env_id = own_game({"register_game(": CARPETS_FEATURES.replace(right, wrong)}).ENV_ID
    with pytest.raises(ValueError, match=cause):
        train("windmill-value", tmp_path / "run", game=env_id)
