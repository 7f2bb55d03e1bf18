import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import EAGLE_WING, WINDMILL
from solitaire_env import deal_numbers


def pack_of(env_id, **options):
    env = gym.make(env_id)
    env.reset(options=options)
    return env.unwrapped.pack


def documented_shuffle(cards, number):
    def splitmix(seed, index):
        z = (seed + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    for turn, last in enumerate(range(len(cards) - 1, 0, -1)):
        other = (splitmix(splitmix(number, 0), turn) >> 32) * (last + 1) >> 32
        cards[last], cards[other] = cards[other], cards[last]
    return cards


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**64 - 1))
def test_a_deal_number_means_the_documented_shuffle(number):
    pack = [rank + suit for suit in "CDHS" for rank in "A23456789TJQK"]
    assert pack_of(WINDMILL, deal=number) == ["AC", *documented_shuffle(pack[1:] + pack, number)]
    assert pack_of(EAGLE_WING, deal=number) == documented_shuffle(pack, number)


def test_the_splits():
    assert list(deal_numbers("test", 2)) == [0, 1]
    assert list(deal_numbers("validation", 1, start=5)) == [2**31 + 5]
    assert list(deal_numbers("train", 1)) == [2**32]
    with pytest.raises(ValueError, match="start"):
        deal_numbers("test", 2, start=2**31 - 1)


def test_resets_draw_only_train_deals():
    envs = gym.make_vec(EAGLE_WING, 1000, max_episode_steps=1)
    envs.reset(seed=0)
    for _ in range(4):
        assert envs._batch.slots["deal"].min() >= 2**32
        envs.step(np.zeros(1000, int))


@pytest.mark.parametrize(
    "typed",
    [
        " ".join,
        lambda pack: ",\r\n".join(pack).lower().replace("t", "10"),
        lambda pack: "; ".join(pack).translate(str.maketrans("CDHS", "♣♦♥♠")),
        lambda pack: "\u00a0".join(card + "\ufe0f" for card in pack).translate(str.maketrans("CDHS", "♣♦♥♠")),
        np.array,
    ],
)
def test_packs_are_read_as_people_type_them(typed):
    pack = pack_of(WINDMILL, deal=7)
    assert pack_of(WINDMILL, pack=typed(pack)) == pack


def test_wrong_packs_are_refused_with_the_cards_named():
    pack = pack_of(WINDMILL, deal=7)
    with pytest.raises(ValueError, match="missing: AC; surplus: 7H"):
        pack_of(WINDMILL, pack=["7H", *pack[1:]])
    with pytest.raises(ValueError, match="'1X' is not a card"):
        pack_of(WINDMILL, pack=["1X", *pack[1:]])
    with pytest.raises(ValueError, match="must be an Ace"):
        pack_of(WINDMILL, pack=sorted(pack))


@pytest.mark.parametrize(
    "options", [{"deal": -1}, {"deal": 2**64}, {"deal": 1.0}, {"dael": 1}, {"deal": 1, "pack": "AC"}]
)
def test_bad_reset_options_are_refused(options):
    with pytest.raises(ValueError, match="deal"):
        pack_of(WINDMILL, **options)
