"""A run's effects on its caller, on the runs beside it and on SB3's tools, and theirs on it."""

import os
import random
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import WINDMILL, python
from solitaire_agents import evaluate, load_sb3_model, make_sb3_vec_env, plot_learning, train
from solitaire_env import InputError

WEIGHTS = "weights.safetensors"
SMALL = {"total_steps": 768, "n_envs": 16, "validation_deals": 10, "validations": 1, "test_deals": 0, "threads": 1}
SMALL_VALUE = {"total_steps": 4000, "width": 8, "n_games": 16, "validation_deals": 2, "validations": 1, "test_deals": 0}
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "small"), [("windmill-quick", SMALL), ("shipped/windmill-value", SMALL_VALUE)])
def test_on_metrics_gets_each_row_and_can_stop_the_run(recipe, small):
    run = train(recipe, on_metrics=(rows := []).append, seed=7, **small)
    assert ["validation_win_rate" in row for row in rows] == [False, False, True]
    assert (rows[-1].keys(), rows[0]["seed"]) == ({*run.metrics, "seed"}, 7)
    assert [row["value_loss"] for row in rows] == run.metrics["value_loss"].tolist()
    stopped = train(recipe, on_metrics=lambda row: False, **small)
    assert np.isfinite(stopped.metrics["validation_win_rate"]).tolist() == [True]
    assert len(train(recipe, stopped.folder, resume=True).metrics["decisions"]) == 3


def test_the_callers_generators_and_threads_are_left_as_they_were_and_change_no_weight():
    def draws():
        return random.random(), np.random.random(), torch.rand(1).item()  # noqa: NPY002

    def seed_all():
        random.seed(1), np.random.seed(1), torch.manual_seed(1)  # noqa: NPY002

    seed_all()
    expected, weights, environment = draws(), set(), dict(os.environ)
    for threads in (2, 1):
        seed_all()
        torch.set_num_threads(threads)
        run = train("windmill-quick", shared_layers=[512], **SMALL)
        assert (draws(), torch.get_num_threads()) == (expected, threads)
        weights.add((run.folder / "weights.safetensors").read_bytes())
    assert len(weights) == 1
    assert os.environ.get("OMP_WAIT_POLICY") == environment.get("OMP_WAIT_POLICY")


class Logging(BaseCallback, KVWriter):
    def _on_training_start(self):
        self.dumps = []
        self.logger.output_formats.append(self)
        self.logger.record("once", 1)

    def _on_step(self):
        self.logger.record_mean("mean", self.num_timesteps)
        return True

    def write(self, key_values, key_excluded, step=0):
        self.dumps.append((step, key_values.get("once"), key_values["mean"]))


def test_the_logger_is_dumped_as_stock_maskable_ppos_is():
    ours, stock = Logging(), Logging()
    train("windmill-quick", callback=ours, **SMALL)
    MaskablePPO("MlpPolicy", make_sb3_vec_env(WINDMILL, 16), n_steps=16, n_epochs=1).learn(768, stock)
    assert ours.dumps == stock.dumps == [(256, 1, 136), (512, None, 392), (768, None, 648)]


def test_an_eval_callbacks_figures_reach_tensorboard():
    run = train(
        "windmill-quick", callback=MaskableEvalCallback(make_sb3_vec_env(WINDMILL, 5), eval_freq=24, verbose=0), **SMALL
    )
    board = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("eval/mean_reward")] == [512, 768]


@pytest.mark.learns
def test_a_loaded_model_goes_on_learning_and_keeps_its_strength():
    model = load_sb3_model("ppo", WINDMILL, observation="features")
    before = model.policy.action_net.weight.clone()
    assert not torch.equal(model.learn(1).policy.action_net.weight, before)
    assert evaluate(WINDMILL, model.learn(100_000), 300)["agent"].win_rate > 0.7


def test_runs_that_are_not_alike_make_no_group():
    train("windmill-quick", "sd", seeds=[0], **SMALL)
    difference = r"differ in learning_rate \(0.002 and 0.05\)$"
    with pytest.raises(InputError, match=difference):
        train("windmill-quick", "sd", seeds=[1], learning_rate=0.05, **SMALL)
    train("windmill-quick", "sd/seed-1", seed=1, learning_rate=0.05, **SMALL)
    for mix in (
        lambda: evaluate(WINDMILL, "sd", 2),
        lambda: evaluate(WINDMILL, {"mine": ["sd/seed-0", "sd/seed-1"]}, 2),
        lambda: plot_learning({"mine": "sd"}),
        lambda: plot_learning({"mine": ["sd/seed-0", "sd/seed-1"]}),
    ):
        with pytest.raises(InputError, match=difference):
            mix()


def test_copies_of_one_run_make_no_group():
    train("windmill-quick", "sd", seeds=[0], **SMALL)
    shutil.copytree("sd/seed-0", "sd/seed-1")
    checkpoints = [*Path("sd/seed-0/checkpoints").iterdir()]
    for mix in (
        lambda: evaluate(WINDMILL, "sd", 2),
        lambda: evaluate(WINDMILL, {"mine": checkpoints}, 2),
        lambda: plot_learning({"mine": "sd"}),
    ):
        with pytest.raises(InputError, match="are one run"):
            mix()


def test_torchs_threads_sleep_if_we_load_it_and_a_notebooks_backend_does_no_harm():
    code = """
import os, sys
class Spy:
    def find_spec(name, *_):
        if name == "torch":
            print(os.environ["OMP_WAIT_POLICY"])
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Spy)
import solitaire_agents
try:
    solitaire_agents.make_sb3_vec_env("windmill", 1)
except ModuleNotFoundError:
    print("matplotlib" in sys.modules, os.environ["MPLBACKEND"], "OMP_WAIT_POLICY" in os.environ)
"""
    environment = {key: value for key, value in os.environ.items() if key != "OMP_WAIT_POLICY"}
    assert python(code, env=environment | {"MPLBACKEND": "nonsense"}).split() == [
        "PASSIVE",
        "True",
        "nonsense",
        "False",
    ]


def test_a_run_that_has_not_finished_makes_no_group():
    train("windmill-quick", "sd", seeds=[0], **SMALL)
    train("windmill-quick", "sd", seeds=[1], on_metrics=lambda row: False, **SMALL)
    with pytest.raises(InputError, match="seed-1 has not finished: it has taken 256 of its 768"):
        evaluate(WINDMILL, "sd", 2)


def test_runs_in_two_threads_get_the_weights_that_they_would_alone():
    def weights(name, seed, on_metrics=None):
        return (train("windmill-quick", name, seed=seed, on_metrics=on_metrics, **SMALL).folder / WEIGHTS).read_bytes()

    in_step = threading.Barrier(2, timeout=120)
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(weights, "ab", (0, 1), [lambda row: in_step.wait()] * 2))
    assert together == [weights("c", 0), weights("d", 1)]


def test_a_resume_with_another_reward_is_refused():
    def reward(sign):
        return lambda before, after: sign * (after["foundation_cards"] - before["foundation_cards"])

    train("windmill-quick", "run", reward=reward(1), **SMALL)
    train("windmill-quick", "run", resume=True, reward=reward(1), total_steps=1024)
    with pytest.raises(InputError, match="another reward"):
        train("windmill-quick", "run", resume=True, reward=reward(-1), total_steps=1280)


def test_a_path_may_start_with_a_tilde_and_a_name_that_is_no_run_has_no_curve(monkeypatch, tmp_path):
    monkeypatch.setenv("USERPROFILE" if sys.platform == "win32" else "HOME", str(home := tmp_path / "home"))
    train("windmill-quick", "~/x", **SMALL)
    evaluate(WINDMILL, "~/x", 1, save_games="~/games")
    assert plot_learning({"x": "~/x"}).axes[0].lines
    assert (sorted(path.name for path in home.iterdir()), Path("~").exists()) == (["games", "x"], False)
    with pytest.raises(InputError, match="'ppo' is not a run's folder"):
        plot_learning({"ppo": "ppo"})
