import dataclasses
import itertools
import re
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from helpers import (
    EAGLE_WING,
    EVERY_RULESET,
    KLONDIKE,
    WINDMILL,
    games_of,
    json_lines,
    legal,
    play,
    tables_of,
    with_unseen_reshuffled,
)
from solitaire_agents import Agent, advise, evaluate, load_agent, load_value, review
from solitaire_agents.games import kit_for, models
from solitaire_agents.search.depth_first import LOST, WON
from solitaire_env import GameRecord, InputError, Simulator, describe_move, position_text, read_games
from solitaire_env.core.registry import find_ruleset
from solitaire_env.records import replay_record

RULESETS = [(EAGLE_WING, {}), (WINDMILL, {}), (KLONDIKE, {})]


@pytest.fixture(autouse=True)
def little_hindsight(monkeypatch):
    monkeypatch.setattr("solitaire_agents.analysis.reviewing.HINDSIGHT_BUDGET", 50_000)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "rules"), RULESETS, ids=str)
def test_a_review_adds_up_and_only_a_card_brings_luck(env_id, rules, tmp_path):
    for record in games_of(env_id, "greedy", [13, 0], tmp_path, rules):
        game, tables = review(record), replay_record(record)[2]
        assert game.start - game.errors.sum() + game.luck.sum() == pytest.approx(int(record.won))
        assert len(game.errors) == len(game.luck) == len(record.actions)
        assert game.errors.min() == 0
        assert not game.luck[np.diff(tables["unseen"].sum(axis=1)) == 0].any()
        assert (game.lost_at is None) == record.won


def test_a_reviews_errors_and_luck_are_those_worked_out_by_hand():
    draw, park, waste_to_centre, reserve_to_centre = 0, 1, 17, 18
    stated = np.full((3, 19), 0.9)
    stated[0, [draw, park, waste_to_centre]] = 0.5, 0.55, 0.7
    stated[1, [draw, reserve_to_centre]] = 0.4, 0.6

    class Judge(Agent):
        def chances(self, tables):
            return stated[tables["moves"]]

    env = gym.make(WINDMILL)
    text = "Windmill\nCentre: 5\nRound: 1\nCorners: - - - -\nSails: 9 9 9 9 9 9 9 -\nWaste: 6"
    env.reset(seed=0, options={"position": text})
    game = review(GameRecord(WINDMILL, {}, "me", env.unwrapped.pack, [park, draw], False, position=text), Judge())
    assert game.start == pytest.approx(0.7)
    assert game.errors == pytest.approx([0.7 - 0.6, 0.6 - 0.4])  # Parking is worth the position that it leads to.
    assert game.luck == pytest.approx([0, 0.9 - 0.4])
    assert game.chances == pytest.approx([0.7, 0.6, 0.9])
    assert game.best_actions.tolist() == [waste_to_centre, reserve_to_centre]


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


@pytest.mark.parametrize("agent", [None, "expert-v0"])
def test_with_no_doubt_left_in_klondike_the_chances_are_the_solvers_verdicts(agent, tmp_path):
    ruleset, seen = find_ruleset(KLONDIKE), set()
    for record in games_of(KLONDIKE, "heuristic", [222, 291, *range(20)], tmp_path):
        _, deck, tables = replay_record(record)
        late = tables[tables["unseen"].sum(axis=1) <= 1][:6]
        children, rows, actions = ruleset.expand(late, np.tile(deck, (len(late), 1)))
        wins = kit_for(ruleset).make_solver(ruleset).solve(children, np.tile(deck, (len(rows), 1))).verdicts == WON
        assert advise(late, agent)[rows, actions].tolist() == wins.tolist()
        seen.update(wins.tolist())
    assert seen == {False, True}


@pytest.mark.parametrize("agent", ["expert-v0", "expert"])
def test_every_expert_wins_a_won_game_with_one_card_hidden(agent, tmp_path):
    (record,) = games_of(KLONDIKE, "heuristic", [291], tmp_path)
    env = gym.make(KLONDIKE)
    env.reset(options={"deal": 291, "actions": [*record.actions[:32], 7]})
    assert evaluate(KLONDIKE, agent, [env.unwrapped.table])[agent].wins == 1


def test_an_endgame_that_stays_undecided_gets_an_estimate_and_a_warning(monkeypatch, tmp_path):
    table = tables_of(games_of(KLONDIKE, "heuristic", [222], tmp_path)[0])[33]
    monkeypatch.setattr("solitaire_agents.search.endgame.QuickSolver.decide", lambda *_: None)
    monkeypatch.setattr("solitaire_agents.search.endgame.FULL_BUDGET", 1)
    with pytest.warns(UserWarning, match="could not decide 7 move"):
        assert all(0 < chance < 1 and chance != 0.5 for chance in advise(table).values())


def test_a_network_under_other_rules_is_said_to_be(cli, tmp_path):
    (record,) = games_of(KLONDIKE, "greedy", [0], tmp_path, {"draw": 1})
    with pytest.warns(UserWarning, match="expert-v0 was trained on other rules: draw=3") as caught:
        advise(tables_of(record)[0], "expert-v0")
        assert "trained on other rules" in str(review(record, "expert-v0"))
    assert len(caught) == 2
    report = evaluate(KLONDIKE, ["greedy", "ppo"], 2, rules={"draw": 1})
    assert all("ppo was trained on other rules: draw=3" in report.as_table(kind) for kind in ("csv", "md", "tex"))
    assert load_agent("expert", KLONDIKE, rules={"draw": 1}).version == "expert-draw1-v1"


@pytest.mark.parametrize(("env_id", "rules"), [case for case in EVERY_RULESET if case[0] != EAGLE_WING], ids=str)
def test_every_rule_set_has_an_expert_of_its_own_and_a_stored_bound(env_id, rules):
    env = gym.make(env_id, **rules)
    env.reset(options={"deal": 4})
    with warnings.catch_warnings(action="error"):
        best, (value,) = max(advise(env).values()), load_value("value", env_id)(np.array([env.unwrapped.table]))
    assert value - 0.05 < best < value + 0.2
    assert load_agent("expert", env_id, rules=rules).trained_rules == rules
    assert evaluate(env_id, "greedy", 2, start=9998, rules=rules).bound is not None


def test_with_no_network_for_the_rules_the_expert_plays_but_states_no_chance(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "every_model", lambda kit: [model for model in kit.models if not model.rules])
    rules = {"refill": "auto"}
    (record,) = games_of(WINDMILL, "greedy", [0], tmp_path, rules)
    tables, expert = tables_of(record), load_agent("expert", WINDMILL)
    for ask in (
        lambda: advise(tables[0]),
        lambda: advise(tables[0], "value"),
        lambda: advise(tables[0], expert),
        lambda: expert.chances(tables[:1]),
        lambda: review(record),
        lambda: load_value("value", WINDMILL)(tables),
        lambda: load_value("value", WINDMILL, rules),
    ):
        with pytest.raises(InputError, match=r"gives no chances for corner_runs=false refill=auto"):
            ask()
    shown = cli("play windmill --rules refill=auto --deal 4", "h").out
    assert "Note: expert-v2 was trained on other rules" in shown
    assert "Hint: " in shown
    assert "% to win" not in shown


@pytest.mark.slow
def test_a_review_names_the_losing_move_a_winning_one_and_the_cards_that_mattered(tmp_path):
    reviews = ((record, review(record)) for record in games_of(KLONDIKE, "heuristic", 20, tmp_path))
    record, game = next((record, game) for record, game in reviews if game.lost_at and "winnable: " in str(game))
    (ruleset, deck, tables), played = replay_record(record), record.actions[game.lost_at]
    children, _, actions = ruleset.expand(tables[game.lost_at : game.lost_at + 1], deck[None])
    wins = kit_for(ruleset).make_solver(ruleset).solve(children, np.tile(deck, (len(actions), 1))).verdicts == WON
    lost_by, instead = re.search(r"lost after move \d+: (.*)\.\n.* winnable: (.*)\.", str(game)).groups()
    assert lost_by == describe_move(tables[game.lost_at], played)
    assert instead in [describe_move(tables[game.lost_at], action) for action in actions[wins]]
    move = np.abs(game.luck).argmax()
    assert re.search(f"Move {move + 1} turned up \\S+[♣♦♥♠], .* to {game.chances[move + 1]:.1%}", str(game))


def test_advice_takes_a_text_and_an_empty_batch_and_refuses_an_agent_with_no_chances(cli):
    env = gym.make(KLONDIKE)
    env.reset(options={"deal": 4})
    table, chances = env.unwrapped.table, advise(env)
    assert advise(position_text(table)) == chances
    assert advise(np.array([table])[:0]).shape == (0, 56)
    with pytest.raises(InputError, match="does not estimate win probabilities"):
        advise(table, "greedy")
    shown = cli("advise -", position_text(table)).out
    best_first = sorted(chances, key=chances.get)[::-1]
    assert shown.endswith("".join(f"{chances[a]:6.1%}  {describe_move(table, a)}\n" for a in best_first))
    assert "[###]" in shown


@pytest.mark.slow
@pytest.mark.parametrize("env_id", [EAGLE_WING, WINDMILL, KLONDIKE])
def test_games_from_a_position_get_other_hidden_cards_and_are_saved_replayed_and_reviewed(env_id, cli, tmp_path):
    table = tables_of(games_of(env_id, "heuristic", [13], tmp_path)[0])[8]
    report = evaluate(env_id, "heuristic", [table, position_text(table)] * 4 + [7], bound="solve", save_games="games")
    games = list(read_games("games"))
    assert len({tuple(game.pack) for game in games}) == 9
    assert [line["format"] for line in json_lines(Path("games"))] == [2] * 8 + [1]
    assert all(position_text(tables_of(game)[0]) == position_text(table) for game in games[:8])
    assert [tables_of(game)[-1]["foundation_cards"] for game in games] == report["heuristic"].cards.tolist()
    assert not (report.bound.lost & report["heuristic"].won).any()
    assert "At the start" in cli("review games").out
    assert "legal in the 9 game" in cli("replay games").out
    Path("position.txt").write_text(position_text(table))
    assert "Saved" in cli(f"play {env_id} --position position.txt --seed 3", "1" * 300 + "s").out
    assert position_text(tables_of(next(read_games("position-3.jsonl")))[0]) == position_text(table)
