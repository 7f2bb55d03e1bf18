"""What the "features" and "cards" observations hold."""

import gymnasium as gym
import numpy as np
import pytest

from helpers import EAGLE_WING, KLONDIKE, WINDMILL, play
from naive import RANKS


def test_asking_for_an_observation_that_a_game_lacks_names_those_that_it_has():
    with pytest.raises(ValueError, match="'features': choose from 'standard', 'cards'"):
        gym.make(EAGLE_WING, observation="features")


@pytest.mark.parametrize("env_id", [WINDMILL, KLONDIKE])
def test_features_begin_with_the_standard_observation(env_id):
    plain, rich = (play(gym.make(env_id, observation=name), 4) for name in ("standard", "features"))
    for (standard, _), (features, _) in zip(plain, rich, strict=True):
        assert np.array_equal(features[: len(standard)], standard)
        assert len(features) <= 512


def test_windmills_cards_have_a_row_each_with_the_rank_and_the_pile():
    env = gym.make(WINDMILL, observation="cards")
    for observation, info in play(env, 4):
        rows, table = observation.reshape(104, 8), env.unwrapped.table
        assert np.array_equal((rows[:, 0] * 13).round(), np.repeat(range(1, 14), 8))
        assert (rows[:, 1:6].sum(axis=1) == 1).all()
        assert (rows[:, 1:3].sum(), rows[:, 5].sum()) == (info["foundation_cards"], table["stock_size"])
        assert rows[:, 7].sum() == table["restricted"]
        waste = rows[rows[:, 4] == 1]
        assert np.array_equal((waste[np.argsort(-waste[:, 6]), 0] * 13).round(), table["waste"][: len(waste)] % 16)


def test_eagle_wings_cards_have_a_row_each_and_then_one_of_counts():
    env = gym.make(EAGLE_WING, observation="cards")
    observation, _ = env.reset(options={"deal": 0, "actions": [0, 0]})
    *rows, counts = observation.reshape(53, 8)
    row_of = dict(zip((rank + suit for suit in "CDHS" for rank in RANKS), np.array(rows)[:, 1:].tolist(), strict=True))
    pack = env.unwrapped.pack
    assert row_of[pack[21]] == [1, 0, 0, 0, 0, 0, 1]
    assert row_of[pack[22]] == [0, 0, 0, 1, 0, 0, 0.5]
    assert row_of[pack[0]] == row_of[pack[51]] == [0, 0, 0, 0, 0, 1, 0]
    assert counts[1:3] == pytest.approx([28 / 30, 2 / 9])
