import itertools
import math
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import (
    CARPET,
    EAGLE_WING,
    EVERY_RULESET,
    KLONDIKE,
    MAIN_RULESETS,
    WINDMILL,
    json_lines,
    play,
    referee,
    rule_options,
)
from solitaire_agents import evaluate, solve
from solitaire_agents.games import kit_for
from solitaire_agents.games.eagle_wing.solver import play_at_once, play_at_once_until_the_body_opens
from solitaire_agents.games.windmill.refutation import is_refuted, new_scratch
from solitaire_agents.games.windmill.tightness import IMPOSSIBLE, clearing_cost, new_schedules
from solitaire_agents.search.depth_first import LOST, WON, prune_nothing
from solitaire_agents.search.solver import Solver
from solitaire_env import deal_numbers, read_games
from solitaire_env.core import engine
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import as_array
from solitaire_env.games.windmill.counting import held, jams
from solitaire_env.records import replay_record


def solver_for(ruleset):
    return kit_for(ruleset).make_solver(ruleset)


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "rules"), [*MAIN_RULESETS, (CARPET, {})], ids=str)
def test_every_won_verdict_replays_to_a_win(env_id, rules, tmp_path):
    deals = {2: 1500, 0: 30_000, None: 12}[rules.get("redeals")]
    bound = solve(env_id, deals, "validation", rules=rules, budget=100_000, save_games=tmp_path / "games")
    games = json_lines(tmp_path / "games")
    assert Counter(game["verdict"] for game in games) == +Counter(bound.counts)
    assert bound.won.any()
    assert all(referee(game) == (True, True) for game in itertools.compress(games, bound.won))
    assert not any(game["actions"] or game["won"] for game in itertools.compress(games, ~bound.won))


def can_win(ruleset, tables, deck, failed):
    """Return whether the position can be won, by a search that uses no pruning and no symmetry."""
    position = tables.copy()
    position[["moves", "last_action", "last_card"]] = 0
    if position.tobytes() in failed:
        return False
    for after in ruleset.expand(tables, deck[None])[0][::-1]:
        if can_win(ruleset, as_array(after), deck, failed):
            return True
    failed.add(position.tobytes())
    return tables["foundation_cards"][0] == ruleset.cards


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "rules"), EVERY_RULESET, ids=str)
def test_late_positions_agree_with_a_search_that_prunes_nothing(env_id, rules):
    ruleset, env, outcomes = find_ruleset(env_id, rules), gym.make(env_id, **rules), Counter()
    decks = ruleset.numbered_decks(range(30_000 if env_id == EAGLE_WING else 100))
    ends = ruleset.play_out(ruleset.deal(decks), decks)
    cards_left = ruleset.cards - ends["foundation_cards"]
    for deal in [*np.flatnonzero(cards_left == 0)[:4], *np.argsort(np.where(cards_left, cards_left, 99))[:4]]:
        tables = [env.unwrapped.table for _ in play(env, int(deal))]
        late = as_array(tables[-12 if env_id == EAGLE_WING else -6])
        expected = can_win(ruleset, late, decks[deal], set())
        assert solver_for(ruleset).solve(late, decks[deal][None]).verdicts[0] == (WON if expected else LOST)
        outcomes[bool(expected)] += 1
    assert len(outcomes) == 2


@pytest.mark.parametrize("refill", ["required", "optional"])
def test_playing_at_once_until_the_body_opens_loses_no_eagle_wing_deal(refill):
    ruleset, solver = (
        find_ruleset(EAGLE_WING, {"refill": refill}),
        solver_for(find_ruleset(EAGLE_WING, {"refill": refill})),
    )
    decks = ruleset.numbered_decks(range(20_000))
    tables = ruleset.deal(decks)
    winnable = solver.solve(tables, decks).verdicts == WON
    found = Solver(ruleset, 1).solve(tables[winnable], decks[winnable])
    found.budgets[:] = 10**8
    solver.search(tables[winnable], decks[winnable], found, engine.greedy, play_at_once_until_the_body_opens)
    assert (found.verdicts == WON).all()


def test_a_deal_that_is_won_only_if_a_play_is_held_back_is_not_called_lost():
    """With `refill="required"`, a gap must be filled, so playing every card at once loses some winnable deals."""
    ruleset = find_ruleset(EAGLE_WING)
    won = solve(EAGLE_WING, 60_000, "validation").won
    decks = ruleset.numbered_decks(np.array(deal_numbers("validation", 60_000))[won])
    hasty = Solver(ruleset, prune=play_at_once).solve(ruleset.deal(decks), decks)
    assert (hasty.verdicts == LOST).any()


def test_eagle_wing_from_the_deal_agrees_with_a_search_that_prunes_nothing():
    ruleset = find_ruleset(EAGLE_WING)
    decks = ruleset.numbered_decks(range(400))
    plain = Solver(ruleset, 1).solve(tables := ruleset.deal(decks), decks)
    plain.budgets[:] = 50_000
    Solver(ruleset).search(tables, decks, plain, engine.greedy, prune_nothing)
    decided = np.isin(plain.verdicts, [WON, LOST])
    assert decided.sum() > 200
    assert np.array_equal(plain.verdicts[decided], solver_for(ruleset).solve(tables, decks).verdicts[decided])


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "deals", "expected"), [(EAGLE_WING, 200_000, 0.0627), (CARPET, 1500, 0.87558)])
def test_winnability_agrees_with_figures_from_elsewhere(env_id, deals, expected):
    """Carpet's figure is from Blake and Gent (JAIR 85, 2026), Table 2.

    Eagle Wing's figure is from an exhaustive search of 5,000,000 deals, written independently of this package.
    """
    bound = solve(env_id, deals)
    assert not bound.unknown.any()
    assert abs(bound.won.mean() - expected) < 3.3 * math.sqrt(expected * (1 - expected) / deals)


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "agent", "deals"), [(EAGLE_WING, "ppo", 10_000), (WINDMILL, "ppo", 2000)])
def test_no_agent_wins_a_deal_judged_lost(env_id, agent, deals):
    report = evaluate(env_id, ["greedy", "heuristic", agent], deals)
    assert report.bound.lost.sum() > 50
    assert not any((result.won & report.bound.lost).any() for result in report.values())


@pytest.mark.slow
def test_the_counting_argument_refutes_no_deal_that_was_won_under_the_easiest_rules():
    ruleset = find_ruleset(WINDMILL, {"corner_runs": True})
    won = evaluate(WINDMILL, "ppo", 1500, rules=ruleset.options)["ppo"].won
    refuted = np.array(
        [ruleset.kernel(is_refuted)(new_scratch(d), d, 10**5)[0] for d in ruleset.numbered_decks(range(1500))]
    )
    assert refuted.sum() > 20
    assert not (refuted & won).any()


@pytest.mark.slow
@pytest.mark.parametrize("rules", rule_options(WINDMILL), ids=str)
def test_no_position_of_a_won_game_is_called_dead(rules, tmp_path):
    ruleset, dead = find_ruleset(WINDMILL, rules), Counter()
    evaluate(WINDMILL, "heuristic", 40, rules=rules, save_games=tmp_path / "games")
    for game in read_games(tmp_path / "games"):
        _, deck, tables = replay_record(game)
        ruleset.kernel(clearing_costs)(new_schedules(deck), tables, costs := np.empty(len(tables), int))
        dead[game.won] += int((costs >= IMPOSSIBLE).any())
    assert dead[True] == 0 < dead[False]


def clearing_costs(schedules, tables, costs):
    for i in range(len(tables)):
        costs[i] = clearing_cost(schedules, tables[i])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 8) | st.integers(5, 8), min_size=13, max_size=13))
def test_the_cards_held_are_those_left_by_the_best_split_between_the_centre_and_the_corners(counts):
    def placed(centre):
        left, total = Counter(dict(enumerate(counts, 1))), centre
        left.subtract(i % 13 + 1 for i in range(centre))
        if min(left.values()) < 0:
            return 0
        for _ in range(4):
            run = list(itertools.takewhile(left.get, range(13, 0, -1)))
            left.subtract(run)
            total += len(run)
        return total

    tally, total, firm = sum(count << 4 * rank for rank, count in enumerate(counts, 1)), sum(counts), range(3, 31)
    assert held(tally, total, 0) == total - max(map(placed, range(53)))
    ways = sum(placed(size) >= max(total - 8, 1) for size in firm)
    assert jams(tally, total, 3, 30) == (total - max(map(placed, range(3, 53))), total - max(map(placed, firm)), ways)


def test_a_spent_budget_gives_unknown_and_counts_against_both_ends():
    bound = solve(WINDMILL, 20, budget=10)
    assert bound.counts == {"won": 0, "lost": 0, "unknown": 20}
    assert bound.interval == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "rules"), [(WINDMILL, {}), (KLONDIKE, {}), (KLONDIKE, {"draw": 1})], ids=str)
def test_the_stored_verdicts_are_the_solvers(env_id, rules):
    report = evaluate(env_id, "heuristic", 10_000, rules=rules)
    stored = report.bound
    assert not (stored.lost & report["heuristic"].won).any()
    deals = [*np.flatnonzero(stored.won)[:8], *np.flatnonzero(stored.lost)[:50]]
    solved = solve(env_id, deals, rules=rules)
    assert (solved.won.tolist(), solved.lost.tolist()) == (stored.won[deals].tolist(), stored.lost[deals].tolist())
    assert solved.budget == stored.budget
    assert stored.unknown.mean() < 0.05


@pytest.mark.parametrize("rules", rule_options(WINDMILL)[1:], ids=str)
def test_the_verdicts_that_come_from_other_rules_hold_under_their_own(rules):
    report = evaluate(WINDMILL, "heuristic", 10_000, rules=rules)
    stored = report.bound
    assert not (stored.lost & report["heuristic"].won).any()
    deals = [*np.flatnonzero(stored.won)[:4], *np.flatnonzero(stored.lost)[:10]]
    solved = solve(WINDMILL, deals, rules=rules, budget=stored.budget)
    assert not (solved.won & stored.lost[deals]).any()
    assert (solved.won[:4].sum(), solved.lost[:4].sum()) == (4, 0)
    assert stored.unknown.mean() < 0.05


@pytest.mark.parametrize("other", [{"split": "validation"}, {"start": 9999}])
def test_with_other_deals_no_bound_is_stored(other):
    report = evaluate(WINDMILL, "greedy", 2, **other)
    assert report.bound is None
    assert "No clairvoyant bound is stored" in str(report)


def test_a_bound_is_solved_on_request():
    assert evaluate(WINDMILL, "greedy", 1, "validation", bound="solve").bound.won.all()
