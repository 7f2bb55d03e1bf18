"""What `plot_learning` accepts."""

import sys
from pathlib import Path

import pytest

from helpers import WINDMILL
from small_runs import THREE_UPDATES
from solitaire_agents import evaluate, plot_learning, train
from solitaire_env import InputError

pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


def test_a_path_may_start_with_a_tilde_and_a_name_that_is_no_run_has_no_curve(monkeypatch, tmp_path):
    monkeypatch.setenv("USERPROFILE" if sys.platform == "win32" else "HOME", str(home := tmp_path / "home"))
    train("windmill-quick", "~/x", **THREE_UPDATES)
    evaluate(WINDMILL, "~/x", 1, save_games="~/games")
    assert plot_learning({"x": "~/x"}).axes[0].lines
    assert (sorted(path.name for path in home.iterdir()), Path("~").exists()) == (["games", "x"], False)
    with pytest.raises(InputError, match="'ppo' is not a run's folder"):
        plot_learning({"ppo": "ppo"})


def test_a_run_needs_no_name():
    run = train("windmill-quick", "first", **THREE_UPDATES)
    for given in ("first", Path("first"), run, [run], {"first": run}):
        assert [text.get_text() for text in plot_learning(given).legends[0].texts] == ["first"]
    for wrong in ([], 3):
        with pytest.raises(InputError, match="plot_learning"):
            plot_learning(wrong)
