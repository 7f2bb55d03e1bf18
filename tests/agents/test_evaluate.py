import numpy as np
import pytest

from helpers import CARPET, EAGLE_WING, WINDMILL, greedy, json_lines, referee
from solitaire_agents import Agent, evaluate
from solitaire_agents.core.agent import CompiledAgent
from solitaire_agents.evaluation.statistics import mean_interval, paired_difference, wilson
from solitaire_env.toolkit import jitable


def test_a_users_callable_is_evaluated_in_one_call():
    report = evaluate(WINDMILL, {"mine": greedy, "greedy": "greedy"}, deals=300, split="test", seed=0)
    assert report["mine"].won.shape == (300,)
    assert np.array_equal(report["mine"].won, report["greedy"].won)
    assert report["mine"].win_rate == report["mine"].won.mean()
    assert f"{report['mine'].win_rate:.2%}" in str(report)


def test_the_figures_are_those_of_the_saved_games(tmp_path):
    report = evaluate(EAGLE_WING, ["greedy", "expert"], 500, save_games=tmp_path / "games", chunk_size=77)
    games = json_lines(tmp_path / "games")
    assert [game["agent"] for game in games] == ["greedy"] * 500 + ["expert-v0"] * 500
    assert [game["pack"] for game in games[:500]] == [game["pack"] for game in games[500:]]
    first, second = np.array([referee(game)[1] for game in games]).reshape(2, 500)
    figures = report.as_json()["agents"]["expert"]
    assert (figures["wins"], figures["share_of_winnable"]) == (second.sum(), [1, 1])
    paired = figures["against_first"]
    assert (paired["only_this_won"], paired["only_first_won"]) == ((second & ~first).sum(), (first & ~second).sum())


def test_the_share_of_winnable_deals_is_a_range_where_some_are_unknown():
    report = evaluate(WINDMILL, "greedy", 10_000)
    won, bound = report["greedy"].won, report.bound
    expected = [won.sum() / (~bound.lost).sum(), won.sum() / (bound.won | won).sum()]
    assert report.as_json()["agents"]["greedy"]["share_of_winnable"] == expected
    assert expected[0] < expected[1]


def test_results_are_identical_whatever_the_threads_or_the_chunk_size(tmp_path):
    def outputs(file, **how):
        report = evaluate(
            EAGLE_WING, ["random", "rollout", "ppo", "expert"], 60, seed=5, save_games=tmp_path / file, **how
        )
        return str(report), report.as_json(), (tmp_path / file).read_text()

    assert outputs("a", threads=1) == outputs("b", threads=3, chunk_size=7)


def test_an_agents_randomness_follows_the_seed_and_the_place_but_not_the_deal():
    class Spy(Agent):
        def act(self, positions):
            noise.append(positions.noise.tolist())
            return greedy(None, positions.masks)

    def first_noise(deals, seed):
        noise.clear()
        evaluate(WINDMILL, Spy(), deals, seed=seed)
        return noise[0]

    noise = []
    assert first_noise([0, 1], 0) == first_noise([7, 8, 9], 0)[:2] != first_noise([0, 1], 1)
    assert len(set(first_noise([0, 0], 0))) == 2


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda observations, masks: np.ones(len(masks), int), r"'mine' chose an illegal action: action 1 \(park\)"),
        (lambda observations, masks: np.full(len(masks), 99), "'mine' chose an illegal action.*outside"),
        (lambda observations, masks: 0, "'mine' must return 3 whole numbers"),
    ],
)
def test_a_faulty_agent_is_named_and_leaves_no_file(policy, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        evaluate(WINDMILL, {"mine": policy}, 3, save_games=tmp_path / "games")
    assert not list(tmp_path.iterdir())


def test_listed_agents_get_names_and_renamed_ones_keep_their_own():
    assert list(evaluate(WINDMILL, [greedy, greedy, "random"], 1)) == ["agent", "agent 2", "random"]
    assert evaluate(WINDMILL, {"base": "heuristic"}, 1)["base"].agent == "heuristic"


def test_a_compiled_policy_that_breaks_the_rules_is_stopped():
    @jitable
    def always_park(table, legal, noise):
        return 1

    with pytest.raises(ValueError, match="illegal action"):
        evaluate(CARPET, CompiledAgent(always_park), 1)


def test_a_group_reports_each_run_and_their_mean():
    report = evaluate(WINDMILL, {"mine": ["greedy", "heuristic", greedy]}, 200)
    rates = [result.win_rate for result in report.values()]
    assert list(report) == ["greedy", "heuristic", "mine[2]"]
    assert report.as_json()["groups"]["mine"]["interval"] == list(mean_interval(rates))
    assert "mine: mean of 3 runs" in str(report)


def test_intervals_match_published_examples():
    """Newcombe, Statist. Med. 17 (1998): 857-872, Table I; and 2635-2650, Table III, method 10."""
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert paired_difference(36, 12, 2, 50) == pytest.approx((0.0569, 0.3404), abs=1e-4)
    assert paired_difference(20, 12, 2, 50) == pytest.approx((0.0562, 0.3292), abs=1e-4)
    assert mean_interval([0.3, 0.4, 0.5]) == pytest.approx((0.4 - 0.2484, 0.4 + 0.2484), abs=1e-4)
