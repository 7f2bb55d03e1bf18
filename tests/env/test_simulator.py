import itertools
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from helpers import EVERY_GAME, WINDMILL, greedy, legal, play
from solitaire_env import InputError, Simulator, SimulatorBatch


@pytest.mark.parametrize("env_id", EVERY_GAME)
def test_a_sample_shows_the_same_position_and_plays_to_the_end(env_id):
    env, rng = gym.make(env_id), np.random.default_rng(0)
    for count, (observation, info) in enumerate(play(env, 3)):
        game = Simulator.sample(env.unwrapped.table, rng)
        assert np.array_equal(game.observation(), observation)
        assert (game.legal_actions() or [0]) == legal(info)
        if count % 20 == 0:
            cards = game.playout()
            while not game.ended:
                game.step(game.legal_actions()[-1])
            assert game.foundation_cards == cards
            assert game.table["unseen"].min() == 0


def dealt(deal=0, **rules):
    env = gym.make(WINDMILL, **rules)
    env.reset(options={"deal": deal})
    return env.unwrapped.table


def test_any_unseen_card_may_come_next():
    table, rng, drawn = dealt(), np.random.default_rng(0), set()
    for _ in range(1500):
        game = Simulator.sample(table, rng)
        game.step(0)
        drawn.add(game.table["waste"][0])
    assert drawn == set(np.flatnonzero(table["unseen"]))


def test_a_copy_keeps_the_sample_and_goes_its_own_way():
    game = Simulator.sample(dealt(corner_runs=True), 0)
    twin = game.copy()
    twin.step(0)
    assert game.key() != twin.key()
    game.step(0)
    assert game.key() == twin.key()
    assert game.table["corner_runs"]


def test_bad_input_is_refused():
    for action in (1, -1, 64):
        with pytest.raises(ValueError, match=f"action {action}"):
            Simulator.sample(dealt(), 0).step(action)
    with pytest.raises(ValueError, match="expected one table"):
        Simulator.sample(np.zeros(3), 0)


@pytest.mark.parametrize("env_id", EVERY_GAME)
def test_an_edited_table_is_refused_or_else_plays_within_the_rules(env_id):
    env, rng, refused = gym.make(env_id), np.random.default_rng(0), 0
    tables = [env.unwrapped.table for _ in play(env, 3)]
    for _ in range(1500):
        table = np.array(tables[rng.integers(len(tables))]).copy()
        field = table[str(rng.choice(table.dtype.names))].reshape(-1)
        field[rng.integers(len(field))] = np.array(rng.choice([-128, -1, 0, 1, 14, 17, 63, 64, 127, 30_000])).astype(
            field.dtype
        )
        try:
            game = Simulator.sample(table[()], rng)
        except InputError:
            refused += 1
        else:
            assert env.observation_space.contains(game.observation())
            assert game.foundation_cards <= game.playout() <= len(env.unwrapped.pack)
    assert 900 < refused < 1500


@pytest.mark.parametrize("env_id", EVERY_GAME)
def test_a_batch_does_what_single_simulators_do(env_id):
    env = gym.make(env_id)
    tables = np.array([env.unwrapped.table for _ in play(env, 3)])[::-7]
    games = SimulatorBatch.sample(tables, 0, copies=2)
    assert (games.tables == tables.repeat(2)).all()
    children, parents, actions = games.expand()
    singles = [Simulator(games._ruleset, games.tables[[row]], games._decks[[row]]) for row in range(len(games))]
    assert list(zip(parents, actions, strict=True)) == [
        (row, a) for row, one in enumerate(singles) for a in one.legal_actions()
    ]
    expected = [singles[row].copy() for row in parents]
    for one, action in zip(expected, actions, strict=True):
        one.step(action)
    for name in ("ended", "won", "foundation_cards"):
        assert getattr(children, name).tolist() == [getattr(one, name) for one in expected]
    for many, one_name in (("observations", "observation"), ("action_masks",) * 2, ("keys", "key"), ("playout",) * 2):
        assert getattr(children, many)().tolist() == [np.array(getattr(one, one_name)()).tolist() for one in expected]


def test_a_batch_steps_in_place_leaves_ended_games_alone_and_is_copied_by_indexing():
    games = SimulatorBatch.sample(dealt(), 0, copies=50)
    cards, start = games.playout(), games[:]
    assert len(set(cards.tolist())) > 5
    while not games.ended.all():
        games.step(np.where(games.ended, 99, greedy(None, games.action_masks())))
    assert np.array_equal(games.foundation_cards, cards)
    assert np.array_equal(start[cards > 60].playout(), cards[cards > 60])
    assert (len(games.expand()[0]), len(start[3]), len(start[:0].observations())) == (0, 1, 0)
    with pytest.raises(ValueError, match=r"simulator 49: action 1 \(park\) is illegal"):
        start.step([0] * 49 + [1])
    assert not start.tables["moves"].any()


@pytest.mark.parametrize(
    ("tables", "copies", "message"),
    [
        ([dealt(), dealt(corner_runs=True)], 1, "same valid rule options"),
        ([dealt()], 0, "copies"),
        ([], 1, "expected tables"),
    ],
)
def test_a_bad_batch_is_refused(tables, copies, message):
    with pytest.raises(ValueError, match=message):
        SimulatorBatch.sample(tables, 0, copies)


def outcomes_by_hand(table, action):
    """Each result's odds, by its key, from every order of the cards that the move turns up."""
    game = Simulator.sample(table, 0)
    (after := game.copy()).step(action)
    is_hidden, deck, odds = game._ruleset.game.is_hidden, game._decks[0], Counter()
    places = [place for place in range(len(deck)) if is_hidden(table, place) and not is_hidden(after.table, place)]
    orders = list(itertools.permutations(np.arange(64).repeat(table["unseen"]), len(places)))
    for cards in orders:
        deck[places] = cards
        (after := game.copy()).step(action)
        odds[after.key()] += 1 / len(orders)
    return odds, len(places)


@pytest.mark.parametrize("env_id", EVERY_GAME)
def test_outcomes_have_the_exact_odds_whatever_the_samples(env_id):
    env = gym.make(env_id)
    tables = np.array([env.unwrapped.table for _ in play(env, 13)])
    about_to_open = tables[tables["body_size"] == 2][-1:] if "body_size" in tables.dtype.names else tables[:0]
    tables, most_cards = np.array([*tables[::9], *about_to_open, tables[-1]]), 0
    children, parents, actions, odds = SimulatorBatch.sample(tables, 0).outcomes()
    moves = [(row, action) for row, table in enumerate(tables) for action in Simulator.sample(table).legal_actions()]
    assert sorted(set(zip(parents, actions, strict=True))) == moves
    for row, action in moves:
        (expected, cards), own = outcomes_by_hand(tables[row], action), (parents == row) & (actions == action)
        assert dict(zip(children.keys()[own].tolist(), odds[own], strict=True)) == pytest.approx(expected)
        assert own.sum() == len(expected)
        most_cards = max(most_cards, cards)
    assert most_cards == 1 + len(about_to_open)
    assert (SimulatorBatch.sample(tables, 1).outcomes()[0].tables == children.tables).all()
    assert (SimulatorBatch.sample(children).playout() >= children.foundation_cards).all()


def test_an_empty_batch_gives_empty_results():
    games = SimulatorBatch.sample(np.array([dealt()])[:0])
    assert (games.observations().shape, len(games.outcomes()[0]), list(games)) == ((0, 263), 0, [])


def test_a_list_of_tables_that_came_back_from_a_file_is_taken_as_their_array_is(tmp_path):
    envs = gym.make_vec("Solitaire/Windmill-v0", 2)
    envs.reset(seed=0)
    np.save(tmp_path / "tables.npy", envs.tables)
    assert SimulatorBatch.sample(list(np.load(tmp_path / "tables.npy"))).tables.tobytes() == envs.tables.tobytes()
