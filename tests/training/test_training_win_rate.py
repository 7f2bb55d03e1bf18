"""`train_win_rate` does not favour short episodes."""

import numpy as np
import pytest

from small_runs import LITTLE_EVALUATION
from solitaire_agents import train
from solitaire_agents.training.ppo.win_rate import TrainingWinRate


@pytest.mark.parametrize("n_envs", [8, 1024])
def test_it_is_flat_when_losses_end_much_sooner_than_wins(n_envs):
    rng, counter, rates = np.random.default_rng(0), TrainingWinRate(n_envs), []
    won = rng.random(n_envs) < 0.75
    ends = np.where(won, 50, 10)
    for step in range(2500):
        ended = np.flatnonzero(ends == step)
        counter.add(ended, won[ended])
        won[ended] = rng.random(len(ended)) < 0.75
        ends[ended] += np.where(won[ended], 50, 10)
        rates.append(counter.measure() if step % 8 == 0 else None)
    measured = np.array([rate for rate in rates if rate is not None])
    assert len(measured) > 10
    assert np.abs(measured - 0.75).max() < 0.11


def test_a_frozen_policys_curve_is_blank_and_then_flat(tmp_path):
    frozen = {"start_from": "ppo-v0", "learning_rate": 1e-30, "n_envs": 256, "total_steps": 160_000}
    metrics = train("windmill-quick", tmp_path, **frozen, **LITTLE_EVALUATION).metrics
    rates = metrics["train_win_rate"]
    assert np.isnan(rates[:3]).all() and np.isfinite(rates).sum() > 3
    assert np.nanmax(rates) - np.nanmin(rates) < 0.15
    assert metrics["episodes"][-1] > 256 and (np.diff(metrics["episodes"]) >= 0).all()
