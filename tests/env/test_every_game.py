"""One suite for every registered game."""

import copy
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from scipy import stats

from helpers import EVERY_GAME, greedy, legal, lively, play, rule_options, with_unseen_reshuffled
from solitaire_env.core.cards import PACK, rank_of, suit_of
from solitaire_env.core.registry import GAMES, find_ruleset

pytestmark = pytest.mark.parametrize("env_id", EVERY_GAME)


def winning_deal(env_id):
    ruleset = find_ruleset(env_id)
    decks = ruleset.numbered_decks(range(200))
    ruleset.play_out(tables := ruleset.deal(decks), decks)
    return int(tables["foundation_cards"].argmax())


def greedy_steps(env, deal):
    _, info = env.reset(options={"deal": deal})
    steps = []
    while not (steps and steps[-1][2]):
        steps.append(env.step(greedy(None, info["action_mask"])))
        info = steps[-1][4]
    return steps


@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker(env_id):
    check_env(gym.make(env_id).unwrapped, skip_render_check=True)


def test_observations_stay_in_their_space_under_every_option(env_id):
    for rules in rule_options(env_id):
        envs, rng = gym.make_vec(env_id, 64, **rules), np.random.default_rng(0)
        observations, info = envs.reset(seed=0)
        for _ in range(300):
            assert envs.observation_space.contains(observations)
            observations, _, _, truncated, info = envs.step(lively(info["action_mask"], rng))
            assert not truncated.any()


def test_no_card_is_lost_or_doubled(env_id):
    env, game = gym.make(env_id), GAMES[env_id]
    for deal in [*range(5), winning_deal(env_id)]:
        for _ in play(env, deal):
            table = env.unwrapped.table
            cards = Counter(dict(enumerate(table["unseen"].tolist())))
            for pile in {"wings", "body_card", "reserve", "carpet", "waste", "stock", "corners"} & {*table.dtype.names}:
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


@pytest.mark.parametrize("options", [{}, {"skip_forced": True, "reward": "win"}])
def test_single_and_batch_agree_deal_by_deal(env_id, options):
    deals = [*range(15), winning_deal(env_id)]
    envs, rng = gym.make_vec(env_id, len(deals), autoreset_mode="Disabled", **options), np.random.default_rng(0)
    singles = [gym.make(env_id, **options) for _ in deals]
    batch = envs.reset(options={"deal": deals})
    steps = [env.reset(options={"deal": deal}) for env, deal in zip(singles, deals, strict=True)]
    for _ in range(300):
        for i, (*values, info) in enumerate(steps):
            assert all(np.array_equal(value, column[i]) for value, column in zip(values, batch, strict=False))
            assert all(np.array_equal(value, batch[-1][key][i]) for key, value in info.items())
        actions = lively(batch[-1]["action_mask"], rng)
        actions[0], actions[-1] = rng.integers(envs.single_action_space.n), greedy(None, batch[-1]["action_mask"][-1])
        batch, steps = envs.step(actions), [env.step(action) for env, action in zip(singles, actions, strict=True)]
    assert batch[-1]["is_success"][-1]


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


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_reshuffling_the_unseen_cards_changes_nothing_that_the_player_gets(env_id, mode):
    rng, changed = np.random.default_rng(0), 0
    for deal, rules in enumerate(rule_options(env_id)[:4] * 2):
        env, twin = (gym.make(env_id, render_mode=mode, **rules) for _ in range(2))
        steps, actions = [env.reset(options={"deal": deal})], []
        for _ in range(5 * deal):
            actions.append(lively(steps[-1][-1]["action_mask"], rng))
            steps.append(env.step(actions[-1]))
        twin_steps = [twin.reset(options={"pack": with_unseen_reshuffled(env, rng)}), *map(twin.step, actions)]
        assert data_equivalence(tuple(steps), tuple(twin_steps), exact=True)
        assert env.unwrapped.table.tobytes() == twin.unwrapped.table.tobytes()
        assert np.array_equal(env.render(), twin.render())
        changed += env.unwrapped.pack != twin.unwrapped.pack
    assert changed >= 2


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
    first, _ = env.reset(options={"deal": 0})
    for count in range(1, 1001):
        observation, reward, terminated, truncated, info = env.step(1)
        assert (reward, terminated, truncated, info["illegal_action"]) == (0, False, count == 1000, True)
    assert np.array_equal(observation, first)


def test_bad_actions_are_named(env_id):
    env = gym.make(env_id, on_illegal="raise")
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset(options={"deal": 0})
    for action, message in [
        (1, r"1 \(park\) is illegal.*0 \(draw\)"),
        (-1, "outside"),
        (99, "outside"),
        (0.0, "whole"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.step(action)
    for action in (0, np.int8(0), np.uint64(0), np.array(0)):
        env.step(action)
    assert env.unwrapped.table["moves"] == 4


def test_returned_arrays_are_never_written_to_again(env_id):
    pairs = [((o, i["action_mask"]), (o.copy(), i["action_mask"].copy())) for o, i in play(gym.make(env_id), 0)]
    assert all(data_equivalence(*pair) for pair in pairs)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_copy_keeps_the_position_and_goes_its_own_way(env_id, make, duplicate):
    env = make(env_id)
    env.reset(seed=0)
    draw = np.zeros(env.action_space.shape, int)
    env.step(draw)
    twin = duplicate(env)
    assert data_equivalence(*(tuple(one.step(draw) for _ in range(20)) for one in (env, twin)))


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
