import functools
import math
import random

import gymnasium as gym
import numpy as np
import pytest

from helpers import EAGLE_WING, EVERY_RULESET, KLONDIKE, MAIN_RULESETS, WINDMILL, legal
from naive import NAIVE
from solitaire_env.core.registry import find_ruleset


def greedy_cards(ruleset, count):
    decks = ruleset.numbered_decks(range(count))
    return ruleset.play_out(ruleset.deal(decks), decks)["foundation_cards"]


@functools.cache
def deals_for(env_id):
    """Half of these deals are ones that greedy wins, because most Eagle Wing episodes never reach the endgame."""
    ruleset = find_ruleset(env_id)
    won = np.flatnonzero(greedy_cards(ruleset, 5000) == ruleset.cards).tolist()
    return [deal for pair in zip(won, range(10_000, 20_000), strict=False) for deal in pair]


def side_by_side(env_id, rules, games):
    env, rng = gym.make(env_id, **rules), random.Random(0)
    for number, deal in enumerate(deals_for(env_id)[:games]):
        observation, info = env.reset(options={"deal": deal})
        game, randomness, ended = NAIVE[env_id](env.unwrapped.pack, **rules), (0, 0.1, 1)[number % 3], False
        while moves := game.moves():
            assert not ended
            assert (legal(info), info["foundation_cards"]) == (sorted(moves), game.placed())
            yield game, {name: observation[part] for name, part in env.unwrapped.observation_parts.items()}
            action, before = rng.choice(sorted(moves)) if rng.random() < randomness else max(moves), game.placed()
            moves[action]()
            observation, reward, ended, truncated, info = env.step(action)
            won = game.placed() == len(env.unwrapped.pack) if ended else False
            assert math.isclose(reward, (game.placed() - before) / 52 + won)
            assert (info["is_success"], truncated, info["illegal_action"]) == (won, False, False)
        assert ended or not env.unwrapped.table["moves"]


@pytest.mark.parametrize(("env_id", "rules"), EVERY_RULESET, ids=str)
def test_agrees_move_for_move(env_id, rules):
    games = 250 if (env_id, rules) in MAIN_RULESETS else 30
    assert sum(1 for _ in side_by_side(env_id, rules, games)) > 20 * games


def read_eagle_wing(parts):
    order = np.argsort(parts["order"]).tolist()
    sizes = [
        parts["body_size"] * 13,
        parts["stock_size"] * 10,
        parts["redeals_left"] * 2,
        parts["foundation_sizes"] * 13,
    ]
    return {
        "wings": np.flatnonzero(parts["face_up"] == 1).tolist(),
        "open body": np.flatnonzero(parts["face_up"] == 0.5).tolist(),
        "waste": [card for card in order if parts["order"][card] > 0],
        "stock": [card for card in reversed(order) if parts["order"][card] < 0],
        "unseen": np.flatnonzero(parts["unseen"]).tolist(),
        "sizes": np.concatenate(sizes).round().tolist(),
    }


def read_windmill(parts):
    def ranks(counts):
        return np.repeat(range(1, 14), counts.round().astype(int)).tolist()

    centre = round(parts["centre_size"][0] * 26)
    return {
        "reserve": ranks(parts["reserve"]),
        "waste": [rank for rank in (parts["waste"] * 13).round().tolist() if rank][::-1],
        "unseen": ranks(np.roll(parts["unseen_ahead"] * 4, centre)),
        "corners need": ranks(parts["corners_need"]),
        "centre": centre,
        "restricted": parts["restricted"][0],
    }


def read_klondike(parts):
    return {
        "hidden": np.flatnonzero(parts["hidden"]).tolist(),
        "tops": np.flatnonzero(parts["face_up"] == 1).tolist(),
        "covered": np.flatnonzero(parts["face_up"] == 0.5).tolist(),
        "bases": {card: 4 * parts["lies_on"][card] - 1 for card in np.flatnonzero(parts["lies_on"])},
        "stock": [card for card in np.argsort(parts["stock_order"]) if parts["stock_order"][card]],
        "within reach": np.flatnonzero(parts["within_reach"]).tolist(),
        "sizes": np.concatenate([parts["turned"] * 24, parts["foundation_sizes"] * 13]).round().tolist(),
    }


@pytest.mark.slow
@pytest.mark.parametrize(("env_id", "rules"), MAIN_RULESETS, ids=str)
def test_every_fact_that_matters_can_be_read_back_from_the_observation(env_id, rules):
    """It follows that positions that differ in any such fact, however deep in the waste, look different."""
    read = {EAGLE_WING: read_eagle_wing, WINDMILL: read_windmill, KLONDIKE: read_klondike}[env_id]
    for game, parts in side_by_side(env_id, rules, 18):
        assert read(parts) == game.facts()


@pytest.mark.parametrize(
    ("env_id", "fields"),
    [
        (EAGLE_WING, "redeals_left stock_size body_size body_card base_rank foundation_sizes wings waste stock"),
        (WINDMILL, "restricted stock_size centre_size reserve corner_sizes waste"),
        (KLONDIKE, "turned foundation_sizes face_down runs stock"),
    ],
)
def test_the_key_changes_with_every_fact_that_matters(env_id, fields):
    """A search skips any position whose key it has already seen, so equal keys must mean equivalent positions."""
    ruleset = find_ruleset(env_id)
    tables = ruleset.replay(ruleset.numbered_decks([0])[0], [] if env_id == KLONDIKE else [0] * 40)[-1:]
    for field in fields.split():
        changed = tables.copy()
        changed[field].reshape(-1)[0] += 1
        assert ruleset.keys(changed) != ruleset.keys(tables), field


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "rules", "expected", "its_deals"),
    [
        (EAGLE_WING, {}, 0.0585, 5e6),
        (EAGLE_WING, {"refill": "optional"}, 0.0585, 5e6),
        (WINDMILL, {}, 0.2021, 2e6),
        (WINDMILL, {"corner_runs": True}, 0.2698, 2e6),
        (WINDMILL, {"refill": "auto"}, 0.2052, 2e6),
        (WINDMILL, {"refill": "auto", "corner_runs": True}, 0.2681, 2e6),
        (KLONDIKE, {}, 0.0300, 5e5),
        (KLONDIKE, {"draw": 1}, 0.1098, 5e5),
    ],
)
def test_greedy_wins_as_often_as_in_a_separate_implementation(env_id, rules, expected, its_deals):
    """The figures come from an independent implementation of the same rules."""
    ruleset, deals = find_ruleset(env_id, rules), 100_000
    rate = np.mean(greedy_cards(ruleset, deals) == ruleset.cards)
    assert abs(rate - expected) < 3.3 * math.sqrt(expected * (1 - expected) * (1 / deals + 1 / its_deals))
