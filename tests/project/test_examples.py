"""`make integrations` runs the examples whose libraries are heavy."""

import runpy

from examples.mcts import TreeSearch
from helpers import ROOT, WINDMILL
from solitaire_agents import evaluate


def run(name, argument, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, str(argument)])
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_stock_ppo_trains_and_is_evaluated(monkeypatch, capsys):
    assert run("stock_ppo.py", 1, monkeypatch)["model"].num_timesteps > 0
    assert "mine" in capsys.readouterr().out


def test_the_dqn_learns_and_never_stores_a_reset(monkeypatch, capsys):
    names = run("masked_dqn.py", 100_000, monkeypatch)
    cards = {
        line.split()[0]: float(line.split("%")[3].split()[0]) for line in capsys.readouterr().out.splitlines()[3:5]
    }
    assert cards["dqn"] > cards["random"] + 10
    observations, _, _, next_observations, _, terminated = (store[: names["stored"]] for store in names["memory"])
    stock = names["envs"].observation_parts["stock_size"]
    assert terminated.any()
    assert (next_observations[:, stock] <= observations[:, stock]).all()


def test_the_tree_search_places_more_cards_than_greedy():
    report = evaluate(WINDMILL, {"greedy": "greedy", "mcts": TreeSearch()}, 4, "validation", start=2)
    assert report["mcts"].mean_cards > report["greedy"].mean_cards
