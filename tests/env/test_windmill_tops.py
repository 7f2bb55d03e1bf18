"""Windmill's "tops" observation hides the buried waste cards, but an episode's observations together reveal them."""

import gymnasium as gym
import numpy as np
import pytest

from helpers import WINDMILL, play, rule_options, winning_deal
from solitaire_env import GameRecord, InputError, SimulatorBatch

EVERY_RULESET = pytest.mark.parametrize("rules", rule_options(WINDMILL), ids=str)
RANKS = np.arange(1, 14)


@EVERY_RULESET
def test_positions_that_differ_only_under_the_wastes_top_and_in_the_stock_look_the_same(rules):
    env, rng, changed = gym.make(WINDMILL, observation="tops", **rules), np.random.default_rng(0), 0
    for observation, _ in play(env, 3):
        table = env.unwrapped.table
        buried = table["waste"][1 : max(table["waste_size"], 1)]
        cards = rng.permutation([*buried, *np.arange(len(table["unseen"])).repeat(table["unseen"])]).astype(int)
        changed += list(buried) != list(cards[: len(buried)])
        buried[:], stock = cards[: len(buried)], cards[len(buried) :]
        table["unseen"] = np.bincount(stock, minlength=len(table["unseen"]))
        table["unseen_ranks"] = np.bincount(stock % 16, minlength=14)
        twin = SimulatorBatch.sample([table])
        assert np.array_equal(twin.observations("tops")[0], observation)
        assert np.array_equal(twin.action_masks()[0], env.unwrapped.action_masks())
    assert changed > 50


def as_cards(seen, waste):
    """The "cards" observation, from the parts of "tops" and the waste's ranks, top first."""
    centre = [rank % 13 + 1 for rank in range(round(4 * seen["centre"].sum()))]
    corners = sorted(14 - RANKS.repeat(seen["corner_tops"].astype(int)))
    listed = [(rank, 1, len(centre) - 1 - height) for height, rank in enumerate(centre)]
    listed += [(13 - height, 2, size - 1 - height) for size in corners for height in range(size)]
    listed += [(rank, 3, 0) for rank in RANKS.repeat(seen["reserve"].astype(int))]
    listed += [(rank, 4, depth) for depth, rank in enumerate(waste)]
    rows = np.zeros((13, 8, 8), np.float32)
    rows[..., 0], rows[..., 5] = RANKS[:, None] / 13, 1
    for rank, pile, depth in listed:
        row = rows[rank - 1, rows[rank - 1, :, 5].argmax()]
        row[[5, pile, 6, 7]] = 0, 1, 1 / (1 + depth), seen["restricted"][0] * (pile == 1 and depth == 0)
    return rows.ravel()


@EVERY_RULESET
def test_the_observations_so_far_tell_all_that_cards_shows(rules):
    env = gym.make(WINDMILL, observation="tops", **rules)
    for deal in (0, 1, winning_deal(WINDMILL)):
        waste = []
        for observation, _ in play(env, deal):
            seen = {name: observation[part] for name, part in env.unwrapped.observation_parts.items()}
            size = round(16 * float(seen["waste_size"][0]))
            waste = [RANKS @ seen["waste_top"].astype(int), *waste] if size > len(waste) else waste[len(waste) - size :]
            cards = SimulatorBatch.sample([env.unwrapped.table]).observations("cards")[0]
            assert np.array_equal(as_cards(seen, waste), cards)


def test_it_shows_the_last_move_with_its_card_and_counts_each_pile_by_rank():
    env = gym.make(WINDMILL, observation="tops")
    for observation, _ in play(env, winning_deal(WINDMILL)):
        seen = {name: observation[part] for name, part in env.unwrapped.observation_parts.items()}
        table = env.unwrapped.table
        assert np.flatnonzero(seen["last_action"]).tolist() == [table["last_action"]] * bool(table["moves"])
        for name, cards, scale in [
            ("last_card", table["last_card"], 1),
            ("centre_top", table["centre_top"], 1),
            ("waste_top", table["waste"][0], 1),
            ("corners", table["corners"], 4),
        ]:
            assert np.array_equal(scale * seen[name], np.bincount(np.ravel(cards) % 16, minlength=14)[1:])
        assert round(48 * float(seen["stock_size"][0])) == table["stock_size"]


def test_it_cannot_go_with_skip_forced():
    env = gym.make(WINDMILL, observation="tops").unwrapped
    env.reset(seed=0)
    record = GameRecord(WINDMILL, {}, "me", env.pack, [0], False)
    for refused in (
        lambda: gym.make(WINDMILL, observation="tops", skip_forced=True),
        lambda: gym.make_vec(WINDMILL, 2, observation="tops", skip_forced=True),
        lambda: setattr(env, "skip_forced", True),
        lambda: list(record.transitions(skip_forced=True, observation="tops")),
    ):
        with pytest.raises(InputError, match="would hide drawn cards"):
            refused()
