import dataclasses
import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from helpers import EAGLE_WING, KLONDIKE, WINDMILL, legal, play, with_unseen_reshuffled
from solitaire_agents import advise, evaluate, review
from solitaire_agents.games import kit_for
from solitaire_agents.search.depth_first import LOST, WON
from solitaire_env import Simulator, read_games
from solitaire_env.core.registry import find_ruleset
from solitaire_env.records import replay_record

RULESETS = [(EAGLE_WING, {}), (WINDMILL, {}), (WINDMILL, {"refill": "auto"}), (KLONDIKE, {})]


@pytest.fixture(autouse=True)
def little_hindsight(monkeypatch):
    monkeypatch.setattr("solitaire_agents.analysis.reviewing.HINDSIGHT_BUDGET", 50_000)


def games_of(env_id, agent, deals, folder, rules=None):
    evaluate(env_id, agent, deals, rules=rules, bound="none", save_games=folder / "games")
    return list(read_games(folder / "games"))


@pytest.mark.parametrize(("env_id", "rules"), RULESETS, ids=str)
def test_advice_covers_the_legal_moves_alike_for_an_env_a_table_a_simulator_and_a_batch(env_id, rules):
    env, tables, rows = gym.make(env_id, **rules), [], []
    for _, info in itertools.islice(play(env, 13), 0, None, 5 if env_id == KLONDIKE else 30):
        tables.append(env.unwrapped.table)
        rows.append(advise(env))
        assert list(rows[-1]) == Simulator.sample(tables[-1]).legal_actions() <= legal(info)
        assert all(0 <= chance <= 1 for chance in rows[-1].values())
    assert rows[1] == advise(tables[1]) == advise(Simulator.sample(tables[1]))
    assert [{a: c for a, c in enumerate(row) if not np.isnan(c)} for row in advise(np.array(tables))] == rows
    assert advise(env) == {}


@pytest.mark.parametrize(("env_id", "rules"), RULESETS, ids=str)
def test_a_review_adds_up_and_only_a_card_brings_luck(env_id, rules, tmp_path):
    for record in games_of(env_id, "greedy", [13, 0], tmp_path, rules):
        game, tables = review(record), replay_record(record)[2]
        assert game.start - game.errors.sum() + game.luck.sum() == pytest.approx(int(record.won))
        assert len(game.errors) == len(game.luck) == len(record.actions)
        assert game.errors.min() == 0
        assert not game.luck[np.diff(tables["unseen"].sum(axis=1)) == 0].any()
        assert (game.lost_at is None) == record.won


def test_a_review_of_the_moves_so_far_does_not_depend_on_the_hidden_cards(tmp_path):
    (record,) = games_of(WINDMILL, "heuristic", [4], tmp_path)
    begun, env = dataclasses.replace(record, actions=record.actions[:30], won=False), gym.make(WINDMILL)
    env.reset(options={"pack": record.pack, "actions": begun.actions})
    first, second = (
        review(begun),
        review(dataclasses.replace(begun, pack=with_unseen_reshuffled(env, np.random.default_rng(0)))),
    )
    assert (first.errors.tolist(), first.luck.tolist()) == (second.errors.tolist(), second.luck.tolist())


def test_the_move_that_loses_a_winnable_deal_is_found_and_costs_the_game(tmp_path):
    report = evaluate(EAGLE_WING, "greedy", 5000)
    thrown_away, hopeless = np.flatnonzero(report.bound.won & ~report["greedy"].won)[0], report.bound.lost.argmax()
    record, lost_deal = games_of(EAGLE_WING, "greedy", [thrown_away, hopeless], tmp_path)
    game, (ruleset, deck, tables) = review(record), replay_record(record)
    around = tables[game.lost_at : game.lost_at + 2]
    assert kit_for(ruleset).make_solver(ruleset).solve(around, np.array([deck] * 2)).verdicts.tolist() == [WON, LOST]
    assert game.errors[game.lost_at] == 1
    assert review(lost_deal).lost_at == -1


def test_the_chance_of_windmills_last_draw_is_exact(tmp_path):
    """With one card hidden nothing is unknown, so the chances are the solver's verdicts."""
    ruleset, verdicts = find_ruleset(WINDMILL), []
    for record in games_of(WINDMILL, "heuristic", 12, tmp_path):
        _, deck, tables = replay_record(record)
        last = tables[tables["stock_size"] == 1][-1:]
        drawn = ruleset.expand(last, deck[None])[0][:1]
        verdicts.append(kit_for(ruleset).make_solver(ruleset).solve(drawn, deck[None]).verdicts[0] == WON)
        assert advise(last[0])[0] == verdicts[-1]
    assert len(set(verdicts)) == 2


def test_a_deal_with_no_move_is_played_solved_and_reviewed_as_lost(cli):
    Path("deals.txt").write_text("91\n")
    assert cli("evaluate klondike --agents heuristic expert --deal-file deals.txt --save-games games").code == 0
    assert [(game.actions, game.won) for game in read_games("games")] == [([], False)] * 2
    game = review(next(read_games("games")))
    assert (game.start, game.lost_at, len(game.errors)) == (0, -1, 0)
    assert "Lost after 0 moves" in cli("review games --plot chance.png").out
    assert "Lost: 0 of 52" in cli("replay games").out
    assert "no one can win" in cli("play klondike --deal 91", "q").out
