"""Only finished runs that differ in nothing but their seeds may form a group."""

import shutil
from pathlib import Path

import pytest

from helpers import WINDMILL
from small_runs import THREE_UPDATES
from solitaire_agents import evaluate, plot_learning, train
from solitaire_env import InputError

pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


def test_runs_that_are_not_alike_make_no_group():
    train("windmill-quick", "sd", seeds=[0], **THREE_UPDATES)
    difference = r"differ in learning_rate \(0.002 and 0.05\)$"
    with pytest.raises(InputError, match=difference):
        train("windmill-quick", "sd", seeds=[1], learning_rate=0.05, **THREE_UPDATES)
    train("windmill-quick", "sd/seed-1", seed=1, learning_rate=0.05, **THREE_UPDATES)
    for mix in (
        lambda: evaluate(WINDMILL, "sd", 2),
        lambda: evaluate(WINDMILL, {"mine": ["sd/seed-0", "sd/seed-1"]}, 2),
        lambda: plot_learning({"mine": "sd"}),
        lambda: plot_learning({"mine": ["sd/seed-0", "sd/seed-1"]}),
    ):
        with pytest.raises(InputError, match=difference):
            mix()


def test_copies_of_one_run_make_no_group():
    train("windmill-quick", "sd", seeds=[0], **THREE_UPDATES)
    shutil.copytree("sd/seed-0", "sd/seed-1")
    checkpoints = [*Path("sd/seed-0/checkpoints").iterdir()]
    for mix in (
        lambda: evaluate(WINDMILL, "sd", 2),
        lambda: evaluate(WINDMILL, {"mine": checkpoints}, 2),
        lambda: plot_learning({"mine": "sd"}),
    ):
        with pytest.raises(InputError, match="are one run"):
            mix()


def test_a_run_that_has_not_finished_makes_no_group():
    train("windmill-quick", "sd", seeds=[0], **THREE_UPDATES)
    train("windmill-quick", "sd", seeds=[1], on_metrics=lambda row: False, **THREE_UPDATES)
    with pytest.raises(InputError, match="seed-1 has not finished: it has taken 256 of its 768"):
        evaluate(WINDMILL, "sd", 2)
