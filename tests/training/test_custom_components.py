"""Training from Python, with the user's own network, observation, reward and callback."""

import importlib
import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from helpers import WINDMILL
from small_runs import THREE_UPDATES
from solitaire_agents import evaluate, load_agent, load_sb3_model, make_sb3_vec_env, train
from solitaire_env import InputError, deal_numbers

VALIDATED_TWICE = THREE_UPDATES | {"total_steps": 512, "validations": 2}
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


class Normed(BaseFeaturesExtractor):
    def __init__(self, space, width=8):
        super().__init__(space, width)
        self.register_buffer("mask", torch.tensor([0, -np.inf]))
        self.layers = torch.nn.Sequential(
            torch.nn.Flatten(), torch.nn.Linear(np.prod(space.shape), width), torch.nn.BatchNorm1d(width)
        )

    def forward(self, observations):
        return self.layers(observations)


class TooWide(Normed):
    def forward(self, observations):
        return observations


class Watching(BaseCallback):
    def __init__(self, stop_at=None):
        super().__init__()
        self.stop_at, self.rewards, self.decks, self.has_ended = stop_at, [], set(), False

    def _on_step(self):
        assert len(self.locals["infos"][0]["action_mask"]) == 19
        self.rewards.append(self.locals["rewards"].copy())
        self.decks.update(map(tuple, self.training_env.get_attr("pack")))
        return self.num_timesteps != self.stop_at

    def _on_training_end(self):
        self.has_ended = True


def piles(tables):
    return np.stack([tables["waste"][:, :8], tables["reserve"]], axis=1) / 64


def cards_drawn(before, after):
    return before["stock_size"] - after["stock_size"]


def test_a_run_with_every_custom_component_has_all_that_ours_have():
    parts = {"features_extractor": Normed, "observation": piles, "reward": cards_drawn}
    how = VALIDATED_TWICE | {"skip_forced": False, "features_extractor_kwargs": {"width": 5}, "test_deals": 10}
    run = train("windmill-quick", "run", callback=(watcher := Watching()), **parts, **how)
    assert (np.unique(watcher.rewards).tolist(), len(watcher.rewards), watcher.has_ended) == ([0, 1], 32, True)
    assert (run.folder, run.metrics["decisions"].tolist()) == (Path("run"), [256, 512])
    assert json.loads(Path("run/report.json").read_text()) == run.report.as_json()
    report = evaluate(
        WINDMILL, {"agent": run.agent, "folder": "run", "live": load_sb3_model("run")}, 10, observation=piles
    )
    assert all(np.array_equal(result.cards, run.report["run"].cards) for result in report.values())

    with pytest.raises(InputError, match=r"a Watching.*pass the object again"):
        train("windmill-quick", "run", resume=True, total_steps=768)
    more = train("windmill-quick", "run", resume=True, total_steps=768, callback="", test_deals=5)
    assert more.metrics["decisions"].tolist() == [256, 512, 768]
    assert json.loads(Path("run/report.json").read_text()) == run.report.as_json()


def test_a_callback_can_stop_a_run_and_a_pool_holds_its_deals():
    run = train("windmill-quick", callback=(watcher := Watching(stop_at=320)), train_deals=3, **VALIDATED_TWICE)
    assert (run.metrics["decisions"].tolist(), run.report) == ([256, 320], None)
    assert not np.isnan(run.metrics["validation_win_rate"][-1])
    env = gym.make(WINDMILL)
    assert watcher.decks == {
        tuple(env.unwrapped.pack) for deal in deal_numbers("train", 3) if env.reset(options={"deal": deal})
    }


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"observation": lambda tables: np.zeros(3)}, "the observation .*returned the shape"),
        ({"observation": lambda tables: np.full((len(tables), 2), np.nan)}, "the observation .*NaN"),
        ({"reward": lambda before, after: np.zeros((len(before), 1))}, "the reward .*returned the shape"),
        ({"reward": lambda before, after: np.full(len(before), np.inf)}, "the reward .*NaN"),
        ({"features_extractor": TooWide}, "the features extractor .*TooWide returned the shape"),
        ({"features_extractor": piles}, "the features extractor .*subclass"),
        ({"callback": 3}, "the callback"),
    ],
)
def test_a_faulty_part_is_refused_by_name_before_any_folder_is_made(part, message):
    with pytest.raises(InputError, match=message):
        train("windmill-quick", **VALIDATED_TWICE, **part)
    assert not list(Path().iterdir())


def test_a_runs_folder_never_causes_an_import_nor_plays_on_an_edited_observation(cli, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("my_parts.py").write_text("def seen(tables):\n    return tables['waste']")
    importlib.invalidate_caches()
    train("windmill-quick", "run", observation="my_parts:seen", **VALIDATED_TWICE)
    del sys.modules["my_parts"]
    for line in ("evaluate windmill --agents run --deals 2", "train windmill-quick --out run --resume"):
        assert "--module my_parts" in cli(line).err
        assert "my_parts" not in sys.modules
    assert cli("evaluate windmill --agents run --deals 2 --module my_parts").code == 0
    sys.modules["my_parts"].seen = lambda tables: tables["waste"] / 2
    with pytest.raises(InputError, match="trained for another observation"):
        load_agent("run", WINDMILL)


def test_seeds_that_had_not_begun_are_resumed_with_the_same_config():
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("windmill-quick", "all", seeds=[0, 1], callback=interrupt, **VALIDATED_TWICE)
    Path("all/seed-2").mkdir()  # As release 1 left them.
    runs = train(out="all", resume=True, callback=Watching(stop_at=400))
    assert [run.metrics["decisions"].tolist() for run in runs] == [[256, 400]] * 3
    assert [json.loads((run.folder / "run.json").read_text())["config"]["seed"] for run in runs] == [0, 1, 2]


@pytest.mark.parametrize(("recipe", "own"), [("windmill-sparse-quick", {}), ("windmill-quick", {"observation": piles})])
def test_an_eval_callback_on_the_wrong_env_is_told_the_right_one(recipe, own):
    def evaluating(**options):
        return MaskableEvalCallback(
            make_sb3_vec_env(WINDMILL, 1, **options), n_eval_episodes=1, eval_freq=32, verbose=0
        )

    with pytest.raises(InputError, match=r"make_sb3_vec_env\('windmill', n_envs, observation=(\"table\"|piles)"):
        train(recipe, callback=evaluating(observation="features"), **own, **VALIDATED_TWICE)
    assert not list(Path().iterdir())
    train(
        recipe, callback=(callback := evaluating(observation=own.get("observation", "table"))), **own, **VALIDATED_TWICE
    )
    assert callback.last_mean_reward > 0


def test_a_model_that_a_callback_saves_under_muon_loads():
    train("windmill-quick", optimizer="muon", callback=CheckpointCallback(32, "saved"), **VALIDATED_TWICE)
    assert MaskablePPO.load(next(Path("saved").iterdir())).num_timesteps == 512


def test_train_deals_hold_no_test_or_validation_deal_and_must_not_change():
    env = gym.make(WINDMILL)
    env.reset(options={"deal": 3})
    for held_out in (3, deal_numbers("validation", 1)[0], " ".join(env.unwrapped.pack)):
        Path("deals").write_text(f"{2**40}\n{held_out}\n")
        with pytest.raises(InputError, match="holds test or validation deals"):
            train("windmill-quick", "run", train_deals=Path("deals"), **VALIDATED_TWICE)
    Path("deals").write_text(f"{2**40}\n")
    train("windmill-quick", "run", train_deals=Path("deals"), **VALIDATED_TWICE)
    Path("deals").write_text(f"{2**41}\n")
    Path("run/train-deals.safetensors").unlink()  # As in a run of release 1.3.
    with pytest.raises(InputError, match="no longer holds the deals"):
        train("windmill-quick", "run", resume=True)
    Path("deals").write_text(f"{2**40}\n")
    assert train(out="run", resume=True).folder.joinpath("train-deals.safetensors").exists()


def test_a_callback_class_that_cannot_be_made_leaves_no_folder():
    with pytest.raises(TypeError, match="came from the callback"):
        train("windmill-quick", "run", callback=CheckpointCallback, **VALIDATED_TWICE)
    assert not list(Path().iterdir())


def test_a_loaded_model_keeps_its_runs_reward_and_deals():
    def first_draw(model):
        model.env.reset()
        return model.env.step(np.zeros(16, int))[1].tolist(), len(set(map(tuple, model.env.get_attr("pack"))))

    how = VALIDATED_TWICE | {"skip_forced": False, "train_deals": 1}
    train("windmill-quick", "named", reward=cards_drawn, **how)
    assert first_draw(load_sb3_model("named")) == ([1] * 16, 1)
    train("windmill-quick", "nameless", reward=lambda before, after: cards_drawn(before, after), **how)
    with pytest.raises(InputError, match="reward="):
        load_sb3_model("nameless")
    assert first_draw(load_sb3_model("nameless", reward=cards_drawn, train_deals=0)) == ([1] * 16, 16)


def test_a_path_to_start_from_is_never_a_shipped_network():
    mine = train("windmill-quick", "ppo", shared_layers=[7], **VALIDATED_TWICE)
    run = train("windmill-quick", "run", start_from=mine.folder, **VALIDATED_TWICE)
    assert json.loads((run.folder / "run.json").read_text())["config"]["shared_layers"] == [7]
