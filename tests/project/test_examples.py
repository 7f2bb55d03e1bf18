"""`make integrations` runs the examples whose libraries are heavy."""

import runpy

import gymnasium as gym
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from examples import masked_dqn
from examples.lookahead import Lookahead
from examples.mcts import TreeSearch
from helpers import ROOT, WINDMILL, games_of
from solitaire_agents import Trial, evaluate, load_agent, review, search_agent
from solitaire_agents.benchmarking.tracks import TRACKS


def run(name, arguments, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, *str(arguments).split()])
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_stock_ppo_enters_the_benchmark(monkeypatch, capsys):
    run("stock_ppo.py", 1, monkeypatch)
    assert "1 seed(s) of up to 8,192 steps" in capsys.readouterr().out


@pytest.mark.slow
def test_the_dqn_learns_and_never_stores_a_reset():
    *_, dqn = masked_dqn.learn(Trial(TRACKS["windmill-features-4M"], 0, lambda _: None), 150_000)
    report = evaluate(WINDMILL, {"random": "random", "dqn": dqn}, 300, observation="features")
    assert report["dqn"].mean_cards > report["random"].mean_cards + 10
    observations, _, _, next_observations, _, terminated = (store[: dqn.stored] for store in dqn.memory)
    stock = gym.make(WINDMILL).unwrapped.observation_parts["stock_size"]
    assert terminated.any()
    assert (next_observations[:, stock] <= observations[:, stock]).all()


@pytest.mark.slow
def test_a_users_own_value_network_learns(monkeypatch):
    names = run("own_value.py", "25 2", monkeypatch)
    agents = {"mine": search_agent(names["value"]), "blind": search_agent(lambda tables: np.full(len(tables), 0.3))}
    report = evaluate(WINDMILL, agents, 12)
    assert report["mine"].mean_cards > report["blind"].mean_cards + 10


def test_the_text_policy_plays_from_words_alone(monkeypatch):
    report = run("text_policy.py", 20, monkeypatch)["report"]
    assert report["text"].mean_cards > report["greedy"].mean_cards


@pytest.mark.slow
def test_the_tree_search_places_more_cards_than_greedy():
    report = evaluate(WINDMILL, {"greedy": "greedy", "mcts": TreeSearch()}, 4, "validation", start=2)
    assert report["mcts"].mean_cards > report["greedy"].mean_cards


def test_lookahead_places_more_cards_than_the_agent_that_it_improves():
    greedy = load_agent("greedy", WINDMILL)
    report = evaluate(WINDMILL, {"greedy": greedy, "lookahead": Lookahead(greedy, last_cards=95)}, 16, "validation")
    assert report["lookahead"].mean_cards > report["greedy"].mean_cards + 3


def test_the_points_that_an_agent_loses_are_split_by_stage_and_move(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.argv", ["", "greedy", "2"])
    everything, *kinds = runpy.run_path(str(ROOT / "examples" / "where_points_go.py"))["rows"]
    assert everything[4] == pytest.approx(sum(row[4] for row in kinds)) == sum(everything[1:4])
    errors = [review(record).errors.sum() for record in games_of(WINDMILL, "greedy", 2, tmp_path)]
    assert everything[4] == pytest.approx(100 * np.mean(errors))


def test_the_tour_runs_in_a_notebook(tmp_path):
    """With a shorter run."""
    notebook = nbformat.reads(
        (ROOT / "examples" / "tour.ipynb").read_text().replace("2_000_000", "8192, validation_deals=20"), 4
    )
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    shown = [output.get("data", {}).keys() for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [sum(kind in kinds for kinds in shown) for kind in ("image/png", "image/gif", "text/html")] == [3, 1, 1]
    assert r"\begin{tabular}" in notebook.cells[-1].outputs[0].text
