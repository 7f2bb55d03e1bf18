"""Any torch module as PPO's network, and our own card networks."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from torch import nn

from helpers import KLONDIKE, WINDMILL, play
from small_runs import SMALL
from solitaire_agents import benchmark, evaluate, load_agent, load_sb3_model, make_sb3_vec_env, save_network, train
from solitaire_agents.games.klondike import cardnet as klondike
from solitaire_agents.games.windmill import cardnet as windmill
from solitaire_agents.storage.run_folder import read_weights
from solitaire_env import InputError

RECIPE = "klondike-cardnet-quick"
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


class Mine(nn.Module):
    def __init__(self, inputs, actions, width=8):
        super().__init__()
        self.never = nn.Buffer(torch.tensor(-np.inf))
        self.body = nn.Sequential(nn.Linear(inputs + actions, width), nn.BatchNorm1d(width), nn.Dropout(0.5))
        self.head = nn.Linear(width, actions + 1)

    def forward(self, observations, masks):
        output = self.head(self.body(torch.cat([observations, masks], dim=1)))
        return output[:, 1:], output[:, 0]


def played_by(network, env_id=KLONDIKE, **how):
    @torch.no_grad()
    def policy(observations, masks):
        logits, _ = network.eval()(torch.tensor(observations), torch.tensor(masks))
        return np.where(masks, logits, -np.inf).argmax(axis=1)

    return cards_of(policy, env_id, observation="cards", **how)


def cards_of(agent, env_id=KLONDIKE, **how):
    return evaluate(env_id, {"it": agent}, 20, **how)["it"].cards.tolist()


@pytest.mark.slow
def test_a_run_with_a_network_has_all_that_any_run_has(cli):
    rules = {"draw": 1}
    run = train(RECIPE, "run", network=Mine, network_kwargs={"width": 5}, rules=rules, **SMALL)
    model = load_sb3_model("run")
    assert isinstance(model, MaskablePPO)
    assert model.policy.network.body[1].num_batches_tracked == 2
    assert not model.policy.network.training
    model.save("model.zip")
    expected = played_by(model.policy.network, rules=rules)
    assert all(cards_of(agent, rules=rules, trust=True) == expected for agent in (run.agent, "run", model, "model.zip"))
    assert cli("watch klondike --agent run --gif game.gif").code == 0
    assert model.learn(1).num_timesteps == 256

    assert train(out="run", resume=True, total_steps=768).metrics["decisions"].tolist() == [256, 512, 768]
    tuned = train("klondike-quick", start_from="run", rules=rules, **SMALL)
    assert json.loads((tuned.folder / "run.json").read_text())["config"]["network_kwargs"] == {"width": 5}


def test_a_runs_folder_enters_the_benchmark_by_its_config():
    run = train(RECIPE, "run", network=Mine, **SMALL)
    entry = benchmark("klondike-cards-4M", run.folder, steps=512, seeds=[0], test_deals=5, out="mine.json")
    assert (entry.hyperparameters["network"], entry.engineered) == ("test_custom_networks:Mine", None)
    ours, again = (read_weights(max(Path(run).glob("checkpoints/*"))).arrays for run in ("run", "mine-runs/seed-0"))
    assert all(np.array_equal(ours[name], again[name]) for name in ours)


def test_it_trains_in_training_mode_alone_and_always_gets_the_real_masks():
    class Spy(Mine):
        def forward(self, observations, masks):
            assert (observations.dtype, masks.dtype) == (torch.float32, torch.bool)
            assert 0 < masks.sum(dim=1).min() <= masks.sum(dim=1).max() < 30
            modes.add((self.training, torch.is_grad_enabled()))
            return super().forward(observations, masks)

    modes = set()
    train(RECIPE, network=Spy, **SMALL)
    assert modes == {(True, True), (False, False)}


def changing(change):
    class Faulty(Mine):
        def forward(self, observations, masks):
            return change(*super().forward(observations, masks))

    return Faulty


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (changing(lambda logits, values: (logits, values[:, None])), "Faulty, for its values, returned the shape"),
        (changing(lambda logits, values: (logits.T, values)), "Faulty, for its logits, returned the shape"),
        (changing(lambda logits, values: (logits * np.nan, values)), "Faulty, for its logits, returned NaN"),
        (changing(lambda logits, values: logits), "Faulty must return two tensors"),
        (Mine(424, 56), "give the class itself"),
    ],
)
@pytest.mark.parametrize("seeds", [None, [0, 1]])
def test_a_faulty_network_is_refused_by_name_before_any_folder_is_made(network, cause, seeds):
    with pytest.raises(InputError, match=cause):
        train(RECIPE, "run", network=network, seeds=seeds, **SMALL)
    assert not list(Path().iterdir())


def test_a_module_that_was_trained_elsewhere_is_saved_as_an_ordinary_weight_file():
    network = Mine(424, 56, width=3)
    network(torch.randn(9, 424), torch.ones(9, 56, dtype=torch.bool))  # For its batch norm's buffers.
    how = {"observation": "cards", "rules": {"draw": 1}}
    with pytest.raises(InputError, match=r"mine.safetensors do not fit.*network.body.0.weight.*\(3, 480\).*\(8, 480\)"):
        save_network("mine.safetensors", network, "klondike", **how)
    save_network("mine.safetensors", network, "klondike", network_kwargs={"width": 3}, **how)
    assert network.training
    with pytest.raises(FileExistsError):
        save_network("mine.safetensors", network, "klondike", network_kwargs={"width": 3}, **how)
    assert cards_of("mine.safetensors") == cards_of(load_sb3_model("mine.safetensors")) == played_by(network)
    assert load_agent("mine.safetensors", "klondike").trained_rules == {"draw": 1}
    assert train(RECIPE, start_from="mine.safetensors", **SMALL).metrics["decisions"][0] == 0


def test_our_own_class_is_saved_under_its_plain_name():
    save_network("ours.safetensors", windmill.CardNet(832, 19), "windmill", "cards")
    assert read_weights("ours.safetensors").config["network"] == "cardnet"


def test_a_copy_of_a_card_network_trains_and_its_name_causes_no_import(cli):
    shutil.copy(klondike.__file__, "my_net.py")
    importlib.invalidate_caches()
    train(RECIPE, "run", network="my_net:CardNet", **SMALL)
    del sys.modules["my_net"]
    assert "--module my_net" in cli("evaluate klondike --agents run --deals 2").err
    assert cli("evaluate klondike --agents run --deals 2 --module my_net").code == 0


def test_the_command_sets_a_networks_arguments_one_by_one_or_says_how(cli):
    small = " ".join(f"{key}={value}" for key, value in SMALL.items())
    line = f"train windmill-cardnet-quick --out run --rules refill=auto --set {small}"
    assert "network_kwargs.NAME=VALUE" in cli(f'{line} network_kwargs={{"layers":1}}').err
    assert "without .py" in cli(f"{line} network=my_net.py:CardNet").err
    assert cli(f"{line} network_kwargs={{layers=1}} network_kwargs.width=4 rules.corner_runs=true").code == 0
    config = read_weights("run").config
    assert config["network_kwargs"] == {"layers": 1, "width": 4}
    assert config["rules"] == {"refill": "auto", "corner_runs": True}


def test_the_command_lets_torchs_threads_sleep_before_it_imports_a_users_module(cli, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    Path("waiting.py").write_text("import os; print(os.environ.get('OMP_WAIT_POLICY'))")
    importlib.invalidate_caches()
    assert cli("evaluate klondike --agents greedy --deals 2 --module waiting").out.startswith("PASSIVE")


def test_a_class_of_a_training_script_is_found_through_module(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", type(sys)("__main__"))
    train(RECIPE, "run", network=type("Scripted", (Mine,), {"__module__": "__main__"}), **SMALL)
    Path("my_script.py").write_text("from test_custom_networks import Mine as Scripted")
    importlib.invalidate_caches()
    assert "--module SCRIPT" in cli("evaluate klondike --agents run --deals 2").err
    assert cli("evaluate klondike --agents run --deals 2 --module my_script").code == 0


def test_a_model_that_cannot_ask_its_env_for_the_masks_does_not_learn_from_wrong_ones():
    load_sb3_model(train(RECIPE, network=Mine, **SMALL).folder).save("model.zip")
    with pytest.raises(InputError, match="load_sb3_model"):
        MaskablePPO.load("model.zip", make_sb3_vec_env(KLONDIKE, 16, observation="cards")).learn(1)


def positions(env_id, observation):
    steps = list(play(gym.make(env_id, observation=observation), 4))[:-1]
    observations, masks = zip(*((seen, info["action_mask"] == 1) for seen, info in steps), strict=True)
    return torch.tensor(np.array(observations)), torch.tensor(np.array(masks))


@pytest.mark.parametrize(
    ("game", "env_id", "observation"),
    [(windmill, WINDMILL, "cards"), (klondike, KLONDIKE, "cards"), (klondike, KLONDIKE, "features")],
)
def test_a_card_network_makes_every_tensor_on_its_inputs_device_and_bears_bfloat16(game, env_id, observation):
    observations, masks = positions(env_id, observation)
    network = game.CardNet(observations.shape[1], masks.shape[1])
    assert not any(map(torch.is_tensor, vars(game).values()))
    assert not any(torch.is_tensor(value) for module in network.modules() for value in vars(module).values())
    with torch.device("meta"):  # A tensor that is made with no device goes there, and cannot be mixed with the rest.
        logits, values = network(observations, masks)
    with torch.autocast("cpu", torch.bfloat16):
        rough = network(observations, masks)
    assert torch.allclose(logits[masks], rough[0][masks].float(), atol=0.05)
    assert torch.allclose(values[:3], network(observations[:3], masks[:3])[1], atol=1e-5)


def test_the_card_networks_lay_the_cards_out_as_they_lie():
    env, network = gym.make(WINDMILL, observation="cards"), windmill.CardNet(832, 19)
    for observation, _ in play(env, 4):
        (counts,), table = network.count(torch.tensor(observation)[None])[0], env.unwrapped.table
        assert counts[:, windmill.STOCK].tolist() == table["unseen_ranks"][1:].tolist()
        assert counts[:, windmill.WASTE_TOP :].sum() == table["waste_size"]
        assert counts[:, windmill.CENTRE_TOP].argmax() == (table["centre_size"] - 1) % 13
    (cards, _), (features, _) = (positions(KLONDIKE, name) for name in ("cards", "features"))
    assert all(map(torch.equal, klondike.read_cards(cards)[:7], klondike.read_features(features)))


@pytest.mark.slow
@pytest.mark.parametrize("env_id", [WINDMILL, KLONDIKE])
def test_the_shipped_cardnet_beats_the_heuristic_and_a_run_can_start_from_it(env_id):
    report = evaluate(env_id, ["heuristic", "cardnet"], 400)
    assert report["cardnet"].agent == ("cardnet-v1" if env_id == WINDMILL else "cardnet-v0")
    assert report.compare("cardnet", "heuristic").interval[0] > 0
    run = train("windmill-quick", game=env_id, start_from="cardnet", learning_rate=1e-12, **SMALL)
    assert (
        cards_of(run.agent, env_id)
        == cards_of("cardnet", env_id)
        == cards_of(load_sb3_model("cardnet", env_id), env_id)
    )


@pytest.mark.learns
@pytest.mark.parametrize("game", ["windmill", "klondike"])
def test_the_card_networks_learn(game):
    run = train(f"{game}-cardnet-quick", total_steps=100_000, validations=1, validation_deals=10, test_deals=300)
    assert run.report[str(run.folder)].mean_cards > run.report["random"].mean_cards + 2
