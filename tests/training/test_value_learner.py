import gymnasium as gym
import numpy as np
import pytest
import torch

from helpers import WINDMILL, legal
from small_runs import SMALL_VALUE
from solitaire_agents import advise, evaluate, train
from solitaire_agents.core.observing import probe_steps
from solitaire_agents.games.windmill import KIT
from solitaire_agents.games.windmill.solver import guiding_network
from solitaire_agents.networks.sparse import encode
from solitaire_agents.networks.value import Parameters
from solitaire_agents.search.endings import Breadth
from solitaire_agents.storage.run_folder import read_weights
from solitaire_agents.storage.weights import Weights
from solitaire_agents.toolkit import value_expert
from solitaire_agents.training.td.optimiser import Optimiser, new_parameters
from solitaire_agents.training.td.self_play import Played, SelfPlay, lambda_returns
from solitaire_env.core.registry import find_ruleset

OVERRIDES = SMALL_VALUE | {"width": 16, "validation_deals": 10, "learning_rate": 4e-3}


@pytest.mark.learns
def test_it_learns_and_its_folder_is_an_agent(tmp_path):
    how = OVERRIDES | {"batch_size": 128, "turn_positions": 12, "validations": 1}
    untrained = train("shipped/windmill-value", tmp_path / "a", total_steps=1, **how | {"learning_rate": 1e-12})
    run = train("shipped/windmill-value", tmp_path / "b", total_steps=150_000, **how)
    report = evaluate(WINDMILL, {"untrained": untrained.folder, "run": run.folder}, 60)
    assert report["run"].mean_cards > report["untrained"].mean_cards + 10
    assert run.metrics["games"][-1] * 95 == run.metrics["decisions"][-1]


@pytest.mark.slow
def test_a_seed_gives_the_same_weights_on_any_number_of_threads_and_it_resumes_with_its_optimiser(tmp_path):
    how = OVERRIDES | {"total_steps": 9120, "n_games": 48, "validations": 1}
    runs = [train("shipped/windmill-value", tmp_path / str(threads), threads=threads, **how) for threads in (1, 2, 5)]
    assert len({read_weights(run.folder).arrays["first"].tobytes() for run in runs}) == 1
    assert train("shipped/windmill-value", runs[0].folder, resume=True, total_steps=13_680).metrics[
        "games"
    ].tolist() == [
        48,
        96,
        144,
    ]
    assert Weights.read(max(runs[0].folder.glob("checkpoints/*"))).arrays["adam/updates"] == 12


def test_a_run_may_move_on_to_a_later_encoder(tmp_path):
    how = {
        "start_from": "value-v1",
        "encoder": 2,
        "total_steps": 1,
        "n_games": 2,
        "validation_deals": 2,
        "test_deals": 0,
    }
    run = train("shipped/windmill-value", tmp_path, learning_rate=1e-12, **how)
    first, start = read_weights(run.folder).arrays["first"], guiding_network().parameters.first
    assert len(first) == KIT.encoders[1].rows > len(start)
    assert np.allclose(first, np.vstack([start, np.zeros((len(first) - len(start), 128))]), atol=1e-9)


def test_the_gradient_is_torchs():
    encoder, rng = KIT.encoders[0], np.random.default_rng(0)
    inputs, parameters = (
        encode(encoder, probe_steps(find_ruleset(WINDMILL))[0][::150]),
        new_parameters(encoder, 16, rng),
    )
    targets = rng.random(len(inputs.starts), np.float32)
    ours = Optimiser(parameters, 0).gradients(inputs, targets)[0]
    net = Parameters(*(torch.tensor(array, requires_grad=True) for array in parameters))
    bags = [inputs.numbers[start:end].astype(int) for start, end in zip(*inputs[1:], strict=True)]
    wide = (torch.stack([net.first[bag[bag > 0]].sum(0) for bag in bags]) + net.first_bias).relu()
    log_odds = (wide @ net.second + net.second_bias).relu() @ net.third + net.third_bias
    torch.nn.functional.binary_cross_entropy_with_logits(log_odds, torch.tensor(targets)).backward()
    for gradient, weights in zip(ours, net, strict=True):
        assert np.abs(gradient).max() > 1e-4
        assert np.allclose(gradient, weights.grad, atol=1e-6)


def test_it_stops_when_it_diverges(tmp_path):
    with pytest.raises(ValueError, match="diverged"):
        train("shipped/windmill-value", tmp_path, total_steps=3040, **OVERRIDES | {"learning_rate": 1e30})


@pytest.mark.parametrize("refill", ["optional", "auto"])
def test_the_inputs_that_play_keeps_are_those_of_the_ending_that_it_chose(refill):
    """With λ = 0 and no exploration, a turn's target is the win probability of the next turn's ending."""
    ruleset, network = find_ruleset(WINDMILL, {"refill": refill}), guiding_network()
    self_play = SelfPlay(ruleset, KIT.turns, KIT.hints, Breadth(32), exploration=0.0, td_lambda=0.0)
    inputs, targets, _ = self_play.play(network, ruleset.numbered_decks([1]), np.zeros(1, np.uint64), 0)
    assert (len(targets), targets.std() > 0.02) == (95, True)
    assert Optimiser(network.parameters, 0).gradients(inputs.take(np.arange(1, 95)), targets[:-1])[2] == pytest.approx(
        0, abs=1e-4
    )


def test_a_target_mixes_the_next_turns_best_chance_with_what_followed():
    turns = Played(None, np.array([0.5, 0.2, 0.6, 0.3]), np.array([0.5, 0.4, 0.6, 0.3]), np.array([3, 1]))
    lambda_returns(turns, np.array([1.0, 0.0]), 0.5, targets := np.zeros(4))
    assert targets == pytest.approx([0.4 + 0.5 * (0.8 - 0.2), 0.6 + 0.5 * (1 - 0.6), 1, 0])


CARPETS_KIT = """
from solitaire_agents.toolkit import Encoder, Hints, Kit, Turns

@jitable
def write(table, memo, out):
    out[0], out[1] = 1 + table.waste_size, 34 + table.foundation_cards
    return 2

@jitable
def turns_up(table, legal):
    return legal & 1

KIT = Kit(
    turns=Turns(turns_up),
    encoders=[Encoder({"waste_size": 33, "placed": 53}, 2, write)],
    hints=Hints(worth_trying=prune),
)
register_game("""


@pytest.mark.learns
def test_it_learns_a_users_game_from_its_kit(own_game, tmp_path):
    env_id = own_game({"register_game(": CARPETS_KIT}).ENV_ID
    run = train(
        "shipped/windmill-value", tmp_path / "run", game=env_id, total_steps=30_000, batch_size=128, **OVERRIDES
    )
    report = evaluate(env_id, {"random": "random", "run": run.agent}, 200)
    assert report.compare("run", "random").interval[0] > 0
    env = gym.make(env_id)
    _, info = env.reset(options={"deal": 0})
    chances = advise(env, value_expert(run.folder)())
    assert list(chances) == legal(info)
    assert 0 < min(chances.values()) <= max(chances.values()) < 1


@pytest.mark.parametrize(
    ("right", "wrong", "cause"), [("legal & 1", "legal & 2", "turns_up"), ('": 53', '": 2', "within")]
)
def test_a_mistake_in_a_users_kit_gets_a_message(own_game, tmp_path, right, wrong, cause):
    env_id = own_game({"register_game(": CARPETS_KIT.replace(right, wrong)}).ENV_ID
    with pytest.raises(ValueError, match=cause):
        train("shipped/windmill-value", tmp_path / "run", game=env_id)
