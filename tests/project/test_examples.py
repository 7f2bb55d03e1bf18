"""`make integrations` runs the examples whose libraries are heavy."""

import runpy
import sys

import gymnasium as gym
import nbformat
import numpy as np
import pytest
import torch
from nbclient import NotebookClient

from examples import masked_dqn, masked_ppo, stock_ppo
from examples.lookahead import Lookahead
from examples.mcts import TreeSearch
from helpers import KLONDIKE, ROOT, WINDMILL, games_of
from solitaire_agents import Trial, benchmark, evaluate, load_agent, review, search_agent
from solitaire_agents.benchmarking.tracks import TRACKS
from solitaire_agents.games.klondike.cardnet import CardNet


def run(name, arguments, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, *str(arguments).split()])
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


@pytest.mark.slow
def test_stock_ppo_enters_the_benchmark(monkeypatch, capsys, seeds_in_turn):
    run("stock_ppo.py", 8192, monkeypatch)
    assert "1 seed(s) of up to 8,192 steps" in capsys.readouterr().out


def trial_of(track, steps):
    return Trial(TRACKS[track]._replace(steps=steps), 0, lambda _: None)


def test_stock_ppo_keeps_to_the_cpu_and_one_schedule_and_its_model_can_be_saved(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setitem(stock_ppo.SETTINGS, "n_envs", 64)
    rates = []
    for model in stock_ppo.learn(trial_of("windmill-features-4M", 3 * 1024)):
        rates.append(model.policy.optimizer.param_groups[0]["lr"])
    model.save(tmp_path / "model.zip")
    assert (model.device.type, rates) == ("cpu", pytest.approx([0.002, 0.001, 0]))


@pytest.mark.slow
def test_masked_ppo_leaves_a_network_that_plays_and_enters_the_benchmark(monkeypatch, cli, seeds_in_turn):
    main = type(sys)("__main__")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "__main__", main)
        run("masked_ppo.py", 1, patch)
        assert cli("evaluate windmill --agents masked-ppo.safetensors --deals 2 --module examples.masked_ppo").code == 0
    assert benchmark("windmill-cards-4M", masked_ppo.learn, steps=9000, seeds=[0], test_deals=2).steps == 8192


def test_masked_ppo_carries_nothing_over_the_end_of_a_game():
    rewards, values = torch.tensor([[0.0], [1], [0]]), torch.tensor([[0.5], [0.7], [0.2], [0.4]])
    advantages = masked_ppo.advantages_of(rewards, values, torch.tensor([[False], [True], [False]]), 0.5)
    assert advantages[:, 0].tolist() == pytest.approx([0.2 + 0.5 * 0.3, 0.3, 0.2])


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_masked_ppo_trains_any_network_on_any_vector_env(has_bfloat16, monkeypatch):
    monkeypatch.setattr(masked_ppo, "HAS_BFLOAT16", has_bfloat16)
    options = {"observation": "cards", "vectorization_mode": "sync"}
    network = CardNet(424, 56)
    network.game.requires_grad_(False)
    before = network.actor.weight.clone()
    with pytest.raises(ValueError, match="SameStep"):
        next(masked_ppo.ppo(gym.make_vec(KLONDIKE, 4, **options), network, 8))
    envs = gym.make_vec(KLONDIKE, 4, **options, vector_kwargs={"autoreset_mode": "SameStep"})
    (policy,) = masked_ppo.ppo(envs, network, 8, masked_ppo.Settings(rollout=2))
    assert not torch.equal(before, network.actor.weight)
    assert evaluate(KLONDIKE, policy, 1, observation="cards")["agent"].games == 1


def test_muon_leaves_torch_in_float32(monkeypatch):
    monkeypatch.setattr(masked_ppo, "HAS_BFLOAT16", True)
    masked_ppo.orthogonalised(torch.ones(3, 2))
    assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32


@pytest.mark.learns
def test_the_dqn_learns_and_never_stores_a_reset():
    *_, dqn = masked_dqn.learn(trial_of("windmill-features-4M", 150_000))
    report = evaluate(WINDMILL, {"random": "random", "dqn": dqn}, 300, observation="features")
    assert report["dqn"].mean_cards > report["random"].mean_cards + 10
    observations, _, _, next_observations, _, terminated = (store[: dqn.stored] for store in dqn.memory)
    stock = gym.make(WINDMILL).unwrapped.observation_parts["stock_size"]
    assert terminated.any()
    assert (next_observations[:, stock] <= observations[:, stock]).all()


@pytest.mark.learns
def test_a_users_own_value_network_learns(monkeypatch):
    names = run("own_value.py", "25 2", monkeypatch)
    agents = {"mine": search_agent(names["value"]), "blind": search_agent(lambda tables: np.full(len(tables), 0.3))}
    report = evaluate(WINDMILL, agents, 12)
    assert report["mine"].mean_cards > report["blind"].mean_cards + 10


def test_the_text_policy_plays_from_words_alone(monkeypatch):
    report = run("text_policy.py", 20, monkeypatch)["report"]
    assert report["text"].mean_cards > report["greedy"].mean_cards


@pytest.mark.learns
def test_the_tree_search_places_more_cards_than_greedy():
    report = evaluate(WINDMILL, {"greedy": "greedy", "mcts": TreeSearch()}, 4, "validation", start=2)
    assert report["mcts"].mean_cards > report["greedy"].mean_cards


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_tour_runs_in_a_notebook(tmp_path):
    """With a shorter run, and fewer deals."""
    text = (ROOT / "examples" / "tour.ipynb").read_text()
    notebook = nbformat.reads(
        text.replace("2_000_000", "8192, validation_deals=20").replace("deals=2000", "deals=20"), 4
    )
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    shown = [output.get("data", {}).keys() for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [sum(kind in kinds for kinds in shown) for kind in ("image/png", "image/gif", "text/html")] == [3, 1, 1]
    assert r"\begin{tabular}" in notebook.cells[-1].outputs[0].text
