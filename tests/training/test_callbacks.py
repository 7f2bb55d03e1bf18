"""What `on_metrics`, SB3 callbacks and the SB3 logger receive during training."""

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import WINDMILL
from small_runs import SMALL_VALUE, THREE_UPDATES
from solitaire_agents import make_sb3_vec_env, train

pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "small"),
    [("windmill-quick", THREE_UPDATES), ("shipped/windmill-value", SMALL_VALUE | {"total_steps": 4000})],
)
def test_on_metrics_gets_each_row_and_can_stop_the_run(recipe, small):
    run = train(recipe, on_metrics=(rows := []).append, seed=7, **small)
    assert ["validation_win_rate" in row for row in rows] == [False, False, True]
    assert (rows[-1].keys(), rows[0]["seed"]) == ({*run.metrics, "seed"}, 7)
    assert [row["value_loss"] for row in rows] == run.metrics["value_loss"].tolist()
    stopped = train(recipe, on_metrics=lambda row: False, **small)
    assert np.isfinite(stopped.metrics["validation_win_rate"]).tolist() == [True]
    assert len(train(recipe, stopped.folder, resume=True).metrics["decisions"]) == 3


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
    train("windmill-quick", callback=ours, **THREE_UPDATES)
    MaskablePPO("MlpPolicy", make_sb3_vec_env(WINDMILL, 16), n_steps=16, n_epochs=1).learn(768, stock)
    assert ours.dumps == stock.dumps == [(256, 1, 136), (512, None, 392), (768, None, 648)]


def test_an_eval_callbacks_figures_reach_tensorboard():
    run = train(
        "windmill-quick",
        callback=MaskableEvalCallback(make_sb3_vec_env(WINDMILL, 5), eval_freq=24, verbose=0),
        **THREE_UPDATES,
    )
    board = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("eval/mean_reward")] == [512, 768]
