import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import EAGLE_WING, WINDMILL
from solitaire_env import deal_numbers
from solitaire_env.core.bits import splitmix
from solitaire_env.core.jit import compiled
from solitaire_env.envs.stepping import chain_deals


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


def test_a_batchs_next_deal_is_never_a_test_or_a_validation_deal():
    """Only one random number in four billion is outside the train split, so these come from inverting SplitMix64."""
    for wanted in (7, 2**31 + 7, 2**32 - 1):
        number = np.array([number_whose_next_output_is(wanted)], np.uint64)
        assert splitmix(number, [1])[0] == wanted
        compiled(chain_deals)(number, following := np.empty(1, np.uint64))
        assert following[0] >= 2**32


def number_whose_next_output_is(output):
    def undo_shift(z, bits):
        return z ^ z >> bits ^ z >> 2 * bits

    z = undo_shift(output, 31) * pow(0x94D049BB133111EB, -1, 2**64) % 2**64
    z = undo_shift(z, 27) * pow(0xBF58476D1CE4E5B9, -1, 2**64) % 2**64
    return (undo_shift(z, 30) - 2 * 0x9E3779B97F4A7C15) % 2**64


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_the_lowest_deal_that_a_reset_can_draw_is_the_first_train_deal(make):
    class Lowest:
        def integers(self, low, high, size, dtype, endpoint):
            return np.full(size, low, dtype)

    env = make(WINDMILL)
    env.unwrapped.np_random = Lowest()
    assert np.array_equal(env.reset()[0].ravel(), gym.make(WINDMILL).reset(options={"deal": 2**32})[0])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_with_a_pool_resets_draw_all_of_it_and_nothing_else(mode):
    pool = [3, pack_of(WINDMILL, deal=5), " ".join(pack_of(WINDMILL, deal=2**64 - 1))]
    wanted = {tuple(pack_of(WINDMILL, deal=deal)) for deal in (3, 5, 2**64 - 1)}
    env, envs = (
        gym.make(WINDMILL, deals=pool),
        gym.make_vec(WINDMILL, 1, deals=pool, autoreset_mode=mode, max_episode_steps=1),
    )
    env.reset(seed=0), envs.reset(seed=0)
    assert {tuple(env.unwrapped.pack) for _ in range(40) if env.reset()} == wanted
    assert {tuple(envs.packs[0]) for _ in range(80) if envs.step([0])} == wanted
    env.reset(options={"deal": 7})
    assert env.unwrapped.pack == pack_of(WINDMILL, deal=7)


@pytest.mark.parametrize(
    ("pool", "message"),
    [([], "from 1 to"), (5, "a list"), ([1, -1], "item 1: a deal number"), (range(10**12), "2,000,000")],
)
def test_a_bad_pool_is_refused(pool, message):
    with pytest.raises(ValueError, match=message):
        gym.make(WINDMILL, deals=pool)


def test_a_game_starts_after_given_moves_and_an_illegal_one_is_refused_by_its_place():
    env, twin, envs = gym.make(WINDMILL), gym.make(WINDMILL), gym.make_vec(WINDMILL, 2)
    twin.reset(options={"deal": 7})
    after = [twin.step(0)[0] for _ in range(3)]
    assert np.array_equal(env.reset(options={"deal": 7, "actions": np.zeros(3, int)})[0], after[2])
    assert np.array_equal(envs.reset(options={"deal": 7, "actions": [0, 0]})[0], [after[1]] * 2)
    assert np.array_equal(envs.reset(options={"deal": 7, "actions": [[0], [0, 0, 0]]})[0], after[::2])
    for one in (env, envs):
        with pytest.raises(ValueError, match=r"move 3: action 1 \(park\) is illegal"):
            one.reset(options={"deal": 0, "actions": [0, 0, 1]})
    assert np.array_equal(env.step(0)[0], twin.step(0)[0])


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
