"""`make integrations` runs the examples whose libraries are heavy."""

import runpy

import nbformat
import pytest
from nbclient import NotebookClient

from examples.lookahead import Lookahead
from examples.mcts import TreeSearch
from helpers import ROOT, WINDMILL
from solitaire_agents import evaluate, load_agent


def run(name, argument, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, str(argument)])
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_stock_ppo_trains_and_is_evaluated(monkeypatch, capsys):
    assert run("stock_ppo.py", 1, monkeypatch)["model"].num_timesteps > 0
    assert "mine" in capsys.readouterr().out


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_tree_search_places_more_cards_than_greedy():
    report = evaluate(WINDMILL, {"greedy": "greedy", "mcts": TreeSearch()}, 4, "validation", start=2)
    assert report["mcts"].mean_cards > report["greedy"].mean_cards


def test_lookahead_places_more_cards_than_the_agent_that_it_improves():
    greedy = load_agent("greedy", WINDMILL)
    report = evaluate(WINDMILL, {"greedy": greedy, "lookahead": Lookahead(greedy, last_cards=95)}, 16, "validation")
    assert report["lookahead"].mean_cards > report["greedy"].mean_cards + 3


def test_the_points_that_an_agent_loses_are_split_by_stage_and_move(monkeypatch):
    monkeypatch.setattr("sys.argv", ["", "greedy", "2"])
    everything, *kinds = runpy.run_path(str(ROOT / "examples" / "where_points_go.py"))["rows"]
    assert everything[4] == pytest.approx(sum(row[4] for row in kinds)) == sum(everything[1:4])
    assert everything[4] > 10


def test_the_tour_runs_in_a_notebook(tmp_path):
    """With a shorter run."""
    notebook = nbformat.reads(
        (ROOT / "examples" / "tour.ipynb").read_text().replace("2_000_000", "8192, validation_deals=20"), 4
    )
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    shown = [output.get("data", {}).keys() for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [sum(kind in kinds for kinds in shown) for kind in ("image/png", "image/gif", "text/html")] == [3, 1, 1]
    assert r"\begin{tabular}" in notebook.cells[-1].outputs[0].text
