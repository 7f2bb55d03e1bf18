import gymnasium as gym
import numpy as np
import pytest

from helpers import EVERY_GAME, WINDMILL, legal, play
from solitaire_env import Simulator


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
