"""One suite for every registered game."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from scipy import stats

from helpers import EVERY_GAME, greedy, legal, play, winning_deal
from solitaire_env.core.cards import PACK, rank_of, suit_of
from solitaire_env.core.registry import GAMES, find_ruleset
from solitaire_env.toolkit import check_game

pytestmark = pytest.mark.parametrize("env_id", EVERY_GAME)


def greedy_steps(env, deal):
    _, info = env.reset(options={"deal": deal})
    steps = []
    while not (steps and steps[-1][2]):
        steps.append(env.step(greedy(None, info["action_mask"])))
        info = steps[-1][4]
    return steps


@pytest.mark.slow
def test_it_keeps_the_protocol(env_id):
    assert check_game(GAMES[env_id].__name__) is None


def test_no_card_is_lost_or_doubled(env_id):
    env, game = gym.make(env_id), GAMES[env_id]
    for deal in [*range(5), winning_deal(env_id)]:
        for _ in play(env, deal):
            table = env.unwrapped.table
            cards = Counter(dict(enumerate(table["unseen"].tolist())))
            for pile in {"wings", "body_card", "reserve", "carpet", "waste", "stock", "corners", "runs"} & {
                *table.dtype.names
            }:
                cards.update(card for card in table[pile].ravel().tolist() if card)
            if "centre_size" in table.dtype.names:  # The table keeps only the ranks of the centre's cards.
                ranks = Counter(map(rank_of, cards.elements())) + Counter(
                    i % 13 + 1 for i in range(table["centre_size"])
                )
                assert ranks == Counter(dict.fromkeys(range(1, 14), 8))
            else:
                base = table["base_rank"] if "base_rank" in table.dtype.names else 1
                sizes = table["foundation_sizes"]
                cards.update(card for card in PACK.tolist() if (rank_of(card) - base) % 13 < sizes[suit_of(card)])
                assert +cards == Counter(PACK.tolist())
            assert sum(game.is_hidden(table, place) for place in range(52 * game.PACKS)) == table["unseen"].sum()


def test_a_seed_gives_the_same_games_again(env_id):
    def games(seed):
        env = gym.make(env_id)
        steps = [env.reset(seed=seed)]
        for _ in range(600):
            ended = len(steps[-1]) == 5 and steps[-1][2]
            steps.append(env.reset() if ended else env.step(greedy(None, steps[-1][-1]["action_mask"])))
        return tuple(steps)

    assert data_equivalence(games(2**63 + 1), games(np.uint64(2**63 + 1)))
    assert not data_equivalence(games(0)[0], games(1)[0])


def test_deals_are_uniform(env_id):
    ruleset, fixed = find_ruleset(env_id), GAMES[env_id].FIXED_CARDS
    decks = ruleset.numbered_decks(range(20_000))[:, fixed:]
    counts = [np.bincount(place, minlength=64)[PACK] for place in decks.T]
    assert stats.chi2_contingency(counts).pvalue > 0.001
    neighbours = np.bincount(64 * decks[1:, -1].astype(int) + decks[:-1, -1], minlength=64**2).reshape(64, 64)
    assert stats.chi2_contingency(neighbours[np.ix_(PACK, PACK)]).pvalue > 0.001


def test_a_win_is_terminated_and_rewarded_once(env_id):
    env = gym.make(env_id, reward="win", on_illegal="raise")
    *before, (observation, reward, terminated, truncated, info) = greedy_steps(env, winning_deal(env_id))
    assert (reward, terminated, truncated, info["is_success"], legal(info)) == (1, True, False, True, [0])
    assert not any(step[1] for step in before)
    assert data_equivalence(env.step(0), (observation, 0.0, True, False, info))


def test_info_has_the_same_keys_throughout(env_id):
    for _, info in play(gym.make(env_id), 0):
        assert list(info) == ["action_mask", "is_success", "foundation_cards", "illegal_action"]
        assert info["action_mask"].dtype == np.int8


def test_skip_forced_plays_the_same_game_and_stops_only_at_choices(env_id):
    plain, skipping = (greedy_steps(gym.make(env_id, skip_forced=skip), winning_deal(env_id)) for skip in (False, True))
    assert sum(step[1] for step in skipping) == pytest.approx(sum(step[1] for step in plain))
    choices = [step[0] for step in plain if len(legal(step[4])) > 1 or step[2]]
    assert np.array_equal([step[0] for step in skipping], choices)


def test_an_illegal_action_changes_nothing_until_the_step_limit_truncates(env_id):
    env = gym.make(env_id)
    first, info = env.reset(options={"deal": 0})
    illegal = info["action_mask"].argmin()
    for count in range(1, 1001):
        observation, reward, terminated, truncated, info = env.step(illegal)
        assert (reward, terminated, truncated, info["illegal_action"]) == (0, False, count == 1000, True)
    assert np.array_equal(observation, first)


def test_bad_actions_are_named(env_id):
    env = gym.make(env_id, on_illegal="raise")
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    _, info = env.reset(options={"deal": winning_deal(env_id)})
    names, wrong, right = GAMES[env_id].ACTIONS, info["action_mask"].argmin(), legal(info)[0]
    for action, message in [
        (wrong, rf"{wrong} \({names[wrong]}\) is illegal.*{right} \({names[right]}\)"),
        (-1, "outside"),
        (99, "outside"),
        (0.0, "whole"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.step(action)
    for kind in (int, np.int8, np.uint64, np.array):
        *_, info = env.step(kind(legal(info)[-1]))
    assert env.unwrapped.table["moves"] == 4


def test_masks_are_had_through_the_wrappers(env_id):
    env = gym.make(f"solitaire_env:{env_id}")
    for _, info in play(env, 0):
        mask = env.get_wrapper_attr("action_masks")()
        assert mask.dtype == bool
        assert np.array_equal(mask, info["action_mask"])
        assert mask[env.action_space.sample(info["action_mask"])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colour": 1}, "'colour'.*'reward'"),
        ({"reward": "score"}, "'cards', 'win'"),
        ({"skip_forced": 1}, "False, True"),
    ],
)
def test_bad_options_are_named_with_the_choices(env_id, options, message):
    with pytest.raises(ValueError, match=message):
        gym.make(env_id, **options)
