"""The columns of metrics.csv, and resuming a run that was written with other columns."""

import csv
from pathlib import Path

import numpy as np
import pytest

from small_runs import SMALL_VALUE
from solitaire_agents import train
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.td.learner import TDLearner
from solitaire_env import InputError

SHORT_RUN = SMALL_VALUE | {"total_steps": 380, "n_games": 2}
pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def rows():
    return list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))


def test_a_run_with_other_columns_and_fewer_counts_resumes_and_loses_no_cell():
    train("windmill-value-quick", "run", **SHORT_RUN)
    text = Path("run/metrics.csv").read_text()
    Path("run/metrics.csv").write_text(text.replace("episodes", "retired"))
    path = RunFolder("run").checkpoints()[-1]
    checkpoint = Weights.read(path)
    del checkpoint.about["episodes"]
    checkpoint.write(path)
    before = rows()

    train(out="run", resume=True, total_steps=570)
    assert rows()[:2] == [row | {"episodes": ""} for row in before]
    assert [(row["episodes"], row["retired"]) for row in rows()[2:]] == [("6", "")]


@pytest.mark.parametrize("header", ["decisions,loss", "step,seconds,train_win_rate,validation_win_rate"])
def test_another_programs_file_is_rejected_and_kept(header):
    train("windmill-value-quick", "run", **SHORT_RUN)
    Path("run/metrics.csv").write_text(f"{header}\n")
    with pytest.raises(InputError, match="other columns"):
        train(out="run", resume=True, total_steps=570)
    assert Path("run/metrics.csv").read_text() == f"{header}\n"


def test_a_column_may_be_blank_in_every_row(monkeypatch):
    update = TDLearner.update
    monkeypatch.setattr(TDLearner, "update", lambda *args: {"value_loss": update(*args)["value_loss"]})
    run = train("windmill-value-quick", "run", on_metrics=(seen := []).append, **SHORT_RUN)
    assert np.isnan([*run.metrics["train_win_rate"], *(row["train_win_rate"] for row in seen)]).all()
    assert [row["episodes"] for row in seen] == run.metrics["episodes"].tolist() == [2, 4]
    assert Path("run/learning-curve.png").exists()


def test_a_metric_that_first_appears_late_gets_a_column(monkeypatch):
    def update(self, share_done):
        if share_done:
            self.METRICS = (*TDLearner.METRICS, "late_loss")
        return real(self, share_done) | ({"late_loss": 0.5} if share_done else {})

    real = TDLearner.update
    monkeypatch.setattr(TDLearner, "update", update)
    run = train("windmill-value-quick", "run", on_metrics=(seen := []).append, **SHORT_RUN)
    assert [row["late_loss"] for row in rows()] == ["", "0.5"]
    assert seen[1]["late_loss"] == run.metrics["late_loss"][1] == 0.5
