from concurrent.futures import CancelledError
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from helpers import CARPET, EAGLE_WING, WINDMILL, greedy, json_lines, referee
from solitaire_agents import Agent, evaluate, solve
from solitaire_agents.core.agent import CompiledAgent
from solitaire_agents.evaluation.statistics import paired_difference, seeds_margin, wilson
from solitaire_env import InputError
from solitaire_env.toolkit import jitable


def test_a_users_callable_is_evaluated_in_one_call():
    report = evaluate(WINDMILL, {"mine": greedy, "greedy": "greedy"}, deals=300, split="test", seed=0)
    assert report["mine"].won.shape == (300,)
    assert np.array_equal(report["mine"].won, report["greedy"].won)
    assert np.array_equal(report["mine"].cards == 104, report["mine"].won)
    assert report["mine"].cards.mean() == report["mine"].mean_cards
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
        (lambda observations, masks: 0, "'mine' returned a single number, but must return 3"),
        (lambda observations, masks: (greedy(None, masks), None), r"'mine' must return only the actions.*add \[0\]"),
        (lambda observations, masks: [0, [0, 0], 0], "'mine' returns must be 3 whole numbers"),
    ],
)
def test_a_faulty_agent_is_named_and_leaves_no_file(policy, message, tmp_path):
    with pytest.raises(InputError, match=message):
        evaluate(WINDMILL, {"mine": policy}, 3, save_games=tmp_path / "games")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("thread_safe", [False, True])
@pytest.mark.parametrize("fault", [StopIteration, SystemExit, ValueError, BrokenPipeError, CancelledError])
def test_a_fault_in_an_agent_gives_no_report_and_names_the_agent(fault, thread_safe):
    class Faulty(Agent):
        def act(self, positions):
            if 4 in positions.games:
                raise fault
            return greedy(None, positions.masks)

    Faulty.thread_safe = thread_safe
    with pytest.raises(RuntimeError if fault in (StopIteration, SystemExit) else fault) as caught:
        evaluate(WINDMILL, {"mine": Faulty()}, 6, chunk_size=2)
    assert not isinstance(caught.value, InputError)
    assert caught.value.__notes__ == ["This came from the agent 'mine'."]


def test_an_agent_is_told_each_games_place_and_shown_its_own_observation():
    class Counting(Agent):
        observation, chunk_size = "cards", 3

        def act(self, positions):
            assert positions.observations.shape[1] == 832
            assert np.array_equal(moves[positions.games], positions.tables["moves"])
            moves[positions.games] += 1
            return greedy(None, positions.masks)

    moves = np.zeros(8, int)
    evaluate(WINDMILL, Counting(), 8)
    assert moves.min() > 95


@pytest.mark.parametrize(("observation", "width"), [("cards", 832), (lambda tables: tables["waste"], 96)])
def test_a_callable_is_shown_the_observation_that_is_asked_for(observation, width):
    widths = set()
    evaluate(WINDMILL, lambda seen, masks: widths.add(seen.shape[1]) or greedy(None, masks), 2, observation=observation)
    assert widths == {width}


@pytest.mark.parametrize("progress", [False, True])
def test_a_standard_error_that_can_only_write_will_do(progress, monkeypatch):
    monkeypatch.setattr("sys.stderr", SimpleNamespace(write=len))
    assert evaluate(WINDMILL, "greedy", 3, progress=progress)["greedy"].games == 3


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
    assert report.as_json()["groups"]["mine"]["win_rate"] == pytest.approx(np.mean(rates))
    assert "mine: mean of 3 runs" in str(report)


def test_intervals_match_published_examples():
    """Newcombe, Statist. Med. 17 (1998): 857-872, Table I; and 2635-2650, Table III, method 10."""
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert paired_difference(36, 12, 2, 50) == pytest.approx((0.0569, 0.3404), abs=1e-4)
    assert paired_difference(20, 12, 2, 50) == pytest.approx((0.0562, 0.3292), abs=1e-4)


def test_the_seeds_margin_is_students_and_for_two_groups_at_least_welchs():
    first, second = [0.3, 0.4, 0.5], [0.21, 0.2, 0.26, 0.22]
    assert 2 * seeds_margin(first) == pytest.approx(np.ptp(stats.ttest_1samp(first, 0).confidence_interval()))
    assert 2 * seeds_margin(first, second) >= np.ptp(
        stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    )


@pytest.mark.slow
def test_the_seeds_margin_holds_the_truth_where_a_small_group_spreads_most():
    rng = np.random.default_rng(0)
    groups = [(rng.normal(0, 0.05, 2), rng.normal(0, 0.015, 5)) for _ in range(2000)]
    assert np.mean([abs(few.mean() - many.mean()) <= seeds_margin(few, many) for few, many in groups]) >= 0.95


def test_a_repeated_deal_counts_once_and_a_repeated_position_each_time():
    env = gym.make(WINDMILL)
    env.reset(options={"deal": 4})
    deals = [*range(20), *[4] * 100, env.unwrapped.pack]
    agents = {"greedy": "greedy", "heuristic": "heuristic", "both": [greedy, "random"]}
    once, often = (evaluate(WINDMILL, agents, listed, chunk_size=7) for listed in (list(range(20)), deals))
    assert often.as_json()["agents"]["heuristic"]["interval"] == once.as_json()["agents"]["heuristic"]["interval"]
    assert often.compare("heuristic", "both") == once.compare("heuristic", "both")
    assert (often["greedy"].win_rate, len(often["greedy"].won)) == (once["greedy"].win_rate, len(deals))
    assert "20 deals (of 121 listed" in str(often)
    assert solve(EAGLE_WING, [13] * 50 + [0]).interval == solve(EAGLE_WING, [13, 0]).interval
    assert evaluate(WINDMILL, "greedy", [env.unwrapped.table] * 30)["greedy"].games == 30


def test_actions_on_another_device_get_a_clear_message():
    class OnAGpu:
        def __array__(self, *_, **__):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")

    envs = gym.make_vec(WINDMILL, 2)
    envs.reset()
    for use in (lambda: envs.step(OnAGpu()), lambda: evaluate(WINDMILL, lambda *_: OnAGpu(), 2)):
        with pytest.raises(InputError, match="must be on the CPU"):
            use()


def test_a_group_may_have_numbers_for_keys_or_a_members_name_and_is_compared_by_its_mean():
    report = evaluate(WINDMILL, {"both": {0: greedy, 1: "heuristic"}, "random": "random"}, 100)
    difference = report.as_json()["agents"]["random"]["against_first"]["difference"]
    assert difference == pytest.approx(report["random"].win_rate - (report["0"].win_rate + report["1"].win_rate) / 2)
    assert "points over both" in str(report)
    with pytest.warns(UserWarning, match="names both a group and an agent"):
        report = evaluate(WINDMILL, {"greedy": ["greedy", "heuristic"]}, 100)
    assert report.compare("heuristic", "greedy").difference == pytest.approx(
        report["heuristic"].win_rate - report["greedy"].win_rate
    )


@pytest.mark.parametrize(
    "policy",
    [
        lambda observation: 0,
        lambda observation, mask: int(np.flatnonzero(mask)[0]),
        lambda observation, mask: next(action for action in range(19) if mask[action]),
    ],
)
def test_a_function_of_one_observation_is_told_that_it_receives_a_batch(policy):
    with pytest.raises(ValueError, match="receives a batch"):
        evaluate(WINDMILL, policy, 50)
