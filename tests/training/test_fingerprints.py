"""A fingerprint notices that a class is no longer the one that was trained."""

import importlib
import json
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn
from torch.utils.checkpoint import checkpoint

from helpers import EVERY_GAME, KLONDIKE, STORED
from small_runs import SMALL
from solitaire_agents import (
    benchmark,
    evaluate,
    load_agent,
    load_network,
    load_sb3_model,
    merge_entries,
    read_entry,
    save_network,
    train,
)
from solitaire_agents.games.klondike import cardnet
from solitaire_agents.games.windmill import memorynet
from solitaire_agents.networks.probe_episodes import probe_episodes
from solitaire_agents.storage.run_folder import read_weights
from solitaire_agents.storage.weights import Weights
from solitaire_env import InputError
from solitaire_env.core.game import is_won
from solitaire_env.core.registry import find_ruleset

RECIPE = "klondike-cardnet-quick"
CHANGED = "not the network that was trained"
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


class Plain(nn.Module):
    bend = staticmethod(torch.relu)

    def __init__(self, inputs, actions, scale=1.0):
        super().__init__()
        self.scale = scale
        self.body = nn.Linear(inputs, 8)
        self.head = nn.Linear(8, actions + 1)

    def hidden(self, observations):
        return self.bend(self.scale * self.body(observations))

    def forward(self, observations, masks):
        output = self.head(self.hidden(observations))
        return output[:, 1:], output[:, 0]


@pytest.fixture
def edit(monkeypatch):
    return lambda bend=torch.tanh: monkeypatch.setattr(Plain, "bend", staticmethod(bend))


@pytest.fixture
def write_module():
    def write(name, source):
        Path(f"{name}.py").write_text(source)
        shutil.rmtree("__pycache__", ignore_errors=True)
        sys.modules.pop(name, None)
        importlib.invalidate_caches()
        names.append(name)

    names = []
    yield write
    for name in names:
        sys.modules.pop(name, None)


def cards_of(agent):
    return evaluate(KLONDIKE, {"it": agent}, 20)["it"].cards.tolist()


def test_an_edited_class_is_refused_wherever_it_would_be_rebuilt_but_may_be_started_from(edit):
    train(RECIPE, "run", network=Plain, **SMALL)
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    edit()
    for load in (
        lambda: load_agent("run", "klondike"),
        lambda: load_agent(max(Path("run/checkpoints").iterdir()), "klondike"),
        lambda: load_network("run"),
        lambda: load_sb3_model("run"),
        lambda: train("run", resume=True, total_steps=1024),
    ):
        with pytest.raises(InputError, match=CHANGED):
            load()
    assert {path: path.read_bytes() for path in before} == before
    assert train(RECIPE, start_from="run", network=Plain, **SMALL).metrics["decisions"].tolist() == [0, 256, 512]


@pytest.mark.slow
def test_the_message_leads_to_comparing_an_old_run_with_a_new_one(cli, write_module):
    source = Path(cardnet.__file__).read_text()
    write_module("my_net", source)
    old = cards_of(train(RECIPE, "old", network="my_net:CardNet", **SMALL).agent)
    write_module("my_net", source.replace("relu_()", "tanh()"))
    new = cards_of(train(RECIPE, "new", network="my_net:CardNet", **SMALL).agent)
    line = "evaluate klondike --agents old new --deals 20 --module my_net"
    assert "give --module my_net --module old_net" in cli(line).err

    write_module("old_net", source)
    assert cli(f"{line} --module old_net --json both.json").code == 0
    means = [agent["mean_cards"] for agent in json.loads(Path("both.json").read_text())["agents"].values()]
    assert means == [np.mean(old), np.mean(new)]
    assert cards_of(load_agent("old", "klondike", network=sys.modules["old_net"].CardNet)) == old
    with pytest.raises(InputError, match="takes no network="):
        load_agent("ppo", "klondike", network=Plain)


def test_a_class_that_takes_other_arguments_now_is_another_network(monkeypatch):
    train(RECIPE, "run", network=Plain, network_kwargs={"scale": 2}, **SMALL)
    monkeypatch.setattr(Plain, "__init__", lambda self, inputs, actions, size=1: None)
    with pytest.raises(InputError, match=f"{CHANGED}.*'scale'"):
        load_network("run")


def test_two_scripts_classes_of_one_name_are_told_apart(cli, write_module, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", type(sys)("__main__"))
    means = []
    for script, bend in (("a", "relu"), ("b", "neg")):
        scripted = type("Net", (Plain,), {"__module__": "__main__", "bend": staticmethod(getattr(torch, bend))})
        means.append(np.mean(cards_of(train(RECIPE, f"run-{script}", network=scripted, **SMALL).agent)))
        imports = "import torch\nfrom test_fingerprints import Plain\n"
        write_module(script, f"{imports}class Net(Plain):\n    bend = staticmethod(torch.{bend})")
    assert cli("evaluate klondike --agents run-a run-b --deals 20 --module a --module b --json both.json").code == 0
    assert [agent["mean_cards"] for agent in json.loads(Path("both.json").read_text())["agents"].values()] == means
    assert CHANGED in cli("evaluate klondike --agents run-b --module a").err
    assert "more than one --module" in cli("train --resume run-b --module a --module b").err


def test_an_edited_features_extractor_is_refused_too(edit):
    train("klondike-quick", "run", features_extractor=Extractor, **SMALL)
    assert cards_of("run")
    edit()
    with pytest.raises(InputError, match=CHANGED):
        cards_of("run")


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 8)
        self.plain = Plain(space.shape[0], 1)

    def forward(self, observations):
        return self.plain.hidden(observations)


class RandomTensor(Plain):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.mix = torch.randn(8, 8)

    def hidden(self, observations):
        return super().hidden(observations) @ self.mix


class ListBehindZeros(Plain):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.layers = [nn.Linear(8, 8)]
        nn.init.zeros_(self.head.weight)

    def hidden(self, observations):
        return self.layers[0](super().hidden(observations))


@pytest.mark.parametrize("network", [RandomTensor, ListBehindZeros])
def test_a_module_that_cannot_be_rebuilt_is_refused_before_it_trains(network):
    with pytest.raises(InputError, match=f"{network.__name__} could not be loaded again"):
        train(RECIPE, network=network, **SMALL)
    with pytest.raises(InputError, match="could not be loaded again"):
        save_network("mine.safetensors", network(424, 56), "klondike", "cards")
    assert not list(Path().iterdir())


def test_save_network_records_the_live_module_and_not_a_rebuilt_one():
    with pytest.raises(InputError, match=r"other outputs.*Give the network_kwargs"):
        save_network("mine.safetensors", Plain(424, 56, scale=3), "klondike", "cards")
    save_network("mine.safetensors", Plain(424, 56, scale=3), "klondike", "cards", {"scale": 3})
    assert load_network("mine.safetensors").scale == 3


def test_rounding_does_not_fire_the_check_and_a_file_with_no_record_opens_as_it_did(edit):
    train(RECIPE, "run", network=Plain, **SMALL)
    edit(lambda hidden: hidden.bfloat16().float().relu())
    load_network("run")
    edit()
    weights = read_weights("run")
    del weights.about["record"]
    Weights(weights.arrays, weights.about).write(Path("old.safetensors"))
    assert isinstance(load_network("old.safetensors"), Plain)


@pytest.mark.slow
@pytest.mark.parametrize(
    "noise",
    [
        lambda hidden: hidden + torch.randn_like(hidden),
        lambda hidden: hidden + np.random.default_rng().normal(size=hidden.shape).astype(np.float32).item(0),
        lambda hidden: nn.functional.dropout(hidden, 0.5),
    ],
    ids=["torch's", "its own generator's", "dropout"],
)
def test_a_module_that_is_noisy_on_purpose_loads_whatever_its_draws(noise, edit):
    edit(noise)
    train(RECIPE, "run", network=Plain, **SMALL)
    edit(lambda hidden: (torch.rand(7), noise(hidden))[1])  # As on another device, whose generator differs.
    assert isinstance(load_network("run"), Plain)


def noisy_observation(tables):
    return tables["face_down"] + np.random.default_rng().normal(size=tables["face_down"].shape)


def test_so_does_one_whose_observation_is_noisy():
    train(RECIPE, "run", network=Plain, observation=noisy_observation, **SMALL)
    assert isinstance(load_network("run"), Plain)


def test_the_fingerprint_leaves_alone_a_module_that_learns_from_all_it_sees():
    network = Counting(424, 56)
    network.body.eval()
    save_network("mine.safetensors", network, "klondike", "cards")
    assert (network.seen, load_network("mine.safetensors").seen) == (0, 0)
    assert (network.training, network.body.training) == (True, False)


class Counting(Plain):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.seen = nn.Buffer(torch.tensor(0.0))

    def hidden(self, observations):
        self.seen += 1
        return super().hidden(observations) * self.seen


@pytest.mark.slow
def test_seeds_and_entries_of_different_networks_are_not_joined(edit):
    def entry(*seeds, **how):
        return benchmark("klondike-cards-4M", "run/seed-0", steps=256, seeds=seeds, test_deals=2, **how)

    train(RECIPE, "run", network=Plain, seeds=[0], **SMALL)
    entry(0, out="first.json")
    assert merge_entries([read_entry("first.json"), entry(1)]).seeds == [0, 1]
    shutil.copy("first.json", "first-runs/seed-0/entry.json")
    Path("first.json").rename("kept.json")
    edit()
    with pytest.raises(InputError, match="not the same code"):
        merge_entries([read_entry("kept.json"), entry(1)])
    with pytest.raises(InputError, match="not the same code"):
        entry(0, 1, out="first.json", resume=True)
    with pytest.raises(InputError, match=CHANGED):
        train(RECIPE, "run", network=Plain, seeds=[1], **SMALL)


@pytest.mark.parametrize("env_id", EVERY_GAME)
def test_the_probe_has_whole_episodes_won_and_lost_in_which_every_action_is_legal(env_id):
    ruleset = find_ruleset(env_id)
    episodes = probe_episodes(ruleset)
    ends = episodes.next_tables[np.roll(episodes.starts, -1)]
    assert not ruleset.legal(ends).any() and not episodes.tables["moves"][episodes.starts].any()
    assert set(is_won(ends).tolist()) == {True, False}
    assert ruleset.masks(episodes.tables).any(axis=0).all()
    assert len(episodes.tables) < 1000


def edited(network_class, change):
    class Edited(network_class):
        def forward(self, observations, masks):
            logits, values = super().forward(observations, masks)
            return change(logits), values

    return Edited


@pytest.mark.slow
def test_one_actions_logit_and_a_recurrent_networks_depth_are_noticed():
    network = load_network("cardnet-v1", "windmill")
    for action in (3, 9, 15):
        penalty = 100 * (torch.arange(19) == action)
        with pytest.raises(InputError, match=CHANGED):
            load_network("cardnet-v1", "windmill", edited(type(network), partial(torch.sub, other=penalty)))

    class Shallow(memorynet.MemoryNet):
        def __init__(self, inputs, actions):
            super().__init__(inputs, actions, depth=8)

    class ForgetsTheDeepSlots(memorynet.MemoryNet):
        def forward(self, observations, masks, starts, state):
            return super().forward(observations, masks, starts, state * (torch.arange(self.state_size) < 8 * 13))

    for network_class in (Shallow, ForgetsTheDeepSlots):
        with pytest.raises(InputError, match=CHANGED):
            load_network("memorynet", "windmill", network_class)


def test_a_huge_logit_does_not_hide_the_others():
    pruning = 1e9 * (torch.arange(56) == 55)
    save_network("mine.safetensors", edited(Plain, lambda logits: logits - pruning)(424, 56), "klondike", "cards")
    with pytest.raises(InputError, match=CHANGED):
        load_network("mine.safetensors", network=edited(Plain, lambda logits: -logits - pruning))


class Merging(Plain):
    """As a LoRA layer does, it adds its adapter to the weight in eval mode, and subtracts it in training mode."""

    is_merged = False

    def train(self, mode=True):
        if self.is_merged == mode:
            self.body.weight.data += -0.5 if mode else 0.5
            self.is_merged = not mode
        return super().train(mode)


def test_a_module_whose_train_method_changes_its_weights_is_left_as_it_was():
    network = Merging(424, 56)
    before = network.body.weight.detach().clone()
    save_network("mine.safetensors", network, "klondike", "cards")
    assert network.training and not network.is_merged and network.body.weight.equal(before)
    assert load_network("mine.safetensors").body.weight.equal(network.eval().body.weight)


def test_a_run_resumes_when_torchs_initialisers_have_changed(monkeypatch):
    train(RECIPE, "run", network=Plain, **SMALL)
    monkeypatch.setattr(nn.init, "kaiming_uniform_", lambda weight, **_: nn.init.trunc_normal_(weight, std=0.02))
    assert train("run", resume=True, total_steps=768).metrics["decisions"][-1] == 768


def test_a_file_with_the_old_fingerprint_is_still_checked(monkeypatch):
    monkeypatch.syspath_prepend(STORED / "1.5")
    tiny = importlib.import_module("stored_memory").Tiny
    assert isinstance(load_network(STORED / "1.5/memory-run"), tiny)
    forward = tiny.forward
    monkeypatch.setattr(tiny, "forward", lambda self, seen, *rest: forward(self, -seen, *rest))
    with pytest.raises(InputError, match=CHANGED):
        load_network(STORED / "1.5/memory-run")


def test_such_a_module_can_be_saved_in_eval_mode_and_stopped_by_a_callback():
    network = Merging(424, 56).eval()
    save_network("mine.safetensors", network, "klondike", "cards")
    assert torch.allclose(load_network("mine.safetensors").body.weight, network.body.weight, atol=1e-6)
    train(RECIPE, "run", network=Merging, callback=lambda *_: False, **SMALL)
    assert 0.4 < load_network("run").body.weight.mean() < 0.6


class Unusual(Plain):
    """It has a random index, a checkpointed layer, a bonus that ramps up, and a loss on every second call."""

    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.order = nn.Buffer(torch.tensor(np.random.default_rng().permutation(8)))
        self.calls = 0

    def hidden(self, observations):
        return checkpoint(torch.tanh, super().hidden(observations), use_reentrant=True)[:, self.order]

    def postprocess_rollout(self, rollout):
        return {"rewards": rollout["rewards"] + 0.001 * self.calls}

    def forward_train(self, batch):
        self.calls += 1
        return *self(batch["observations"], None), {"size": self.head.bias.square().sum()} if self.calls % 2 else {}


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
def test_an_unusual_but_unchanged_class_resumes():
    train(RECIPE, "run", network=Unusual, **SMALL)
    assert train("run", resume=True, total_steps=768).metrics["decisions"][-1] == 768


class WithAMask(Plain):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)

    def hidden(self, observations):
        bias = -(torch.arange(5.0) - torch.arange(5.0)[:, None]).abs()
        return self.layer(observations[:, :40].unflatten(1, (5, 8)), src_mask=bias).mean(dim=1)


def test_a_transformer_whose_old_fingerprint_was_taken_on_the_fused_path_opens():
    assert isinstance(load_network(STORED / "1.5/transformer.safetensors", network=WithAMask), WithAMask)
