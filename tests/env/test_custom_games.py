"""Games that users write: variants of the built-in games, and games with mistakes in them."""

import gymnasium as gym
import numpy as np
import pytest

from helpers import STORED, WINDMILL, python
from solitaire_env import Simulator
from solitaire_env.toolkit import check_game

MISTAKES = [
    ("def describe", "def described", "lacks describe"),
    ("return place >= CARDS - table.stock_size", "return place > CARDS - table.stock_size", "is_hidden.*disagrees"),
    ("    table.stock_size = STOCK\n", "    table.stock_size = STOCK\n    table.waste[9] = deck[51]\n", "deal leaks a hidden"),
    ("    return actions", "    return actions | 64", "legal allows an action that is not in ACTIONS"),
    ("table.stock_size / STOCK", "table.stock_size", "observe.*outside OBSERVATION_RANGE"),
    ("out.foundation_sizes[suit] =", "out.foundation_sizes[suit + 1] =", "observe.*IndexError"),
    ("    if action == DRAW:\n        push", "    if action == PARK:\n        return 0\n    if action == DRAW:\n        push", "apply lets a position repeat"),
    ("return pile_key(", "return np.uint64(0) * pile_key(", "key is equal for positions that differ"),
]  # fmt: skip


@pytest.mark.parametrize(("right", "wrong", "message"), MISTAKES, ids=[message for *_, message in MISTAKES])
@pytest.mark.slow
def test_check_game_names_the_broken_part(own_game, right, wrong, message):
    with pytest.raises(ValueError, match=message):
        check_game(own_game({right: wrong}).__name__)


def test_a_game_with_too_many_actions_cannot_register(own_game):
    with pytest.raises(ValueError, match="ACTIONS must be a whole number from 1 to 62, not 63"):
        own_game({'"play spade")': '"play spade") + ("spare",) * 57'})


def test_games_with_equal_tables_keep_their_own_rules(own_game):
    plain, no_draws = own_game(), own_game({"int(table.stock_size > 0) << DRAW": "0"})
    assert plain.TABLE == no_draws.TABLE
    for game, may_draw in ((plain, True), (no_draws, False)):
        env = gym.make(game.ENV_ID)
        env.reset(options={"deal": 0})
        assert (0 in Simulator.sample(env.unwrapped.table, 0).legal_actions()) == may_draw


def test_a_deal_with_no_move_ends_on_its_first_step(own_game):
    game = own_game({"    return actions": "    return 0"})
    env, envs = gym.make(game.ENV_ID), gym.make_vec(game.ENV_ID, 1)
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 0, 0, 0, 0, 0]
    assert env.step(0)[1:4] == (0, True, False)
    envs.reset(seed=0)
    assert [envs.step([0])[2][0] for _ in range(4)] == [True, False, True, False]


def test_a_forced_move_that_repeats_gets_a_message(own_game):
    game = own_game(
        {
            "    return actions": "    return 1",
            "    if action == DRAW:\n        push": "    if action == DRAW:\n        return 0\n        push",
        }
    )
    env = gym.make(game.ENV_ID, skip_forced=True)
    env.reset(seed=0)
    for endless in (Simulator.sample(env.unwrapped.table, 0).playout, lambda: env.step(0)):
        with pytest.raises(ValueError, match="let a position repeat"):
            endless()


def test_specs_and_the_game_that_release_1_came_with_still_work():
    spec = gym.envs.registration.EnvSpec.from_json((STORED / "spec-1.json").read_text())
    observation, _ = gym.make(spec).reset(options={"deal": 7})
    assert np.array_equal(observation["obs"], gym.make(WINDMILL).reset(options={"deal": 7})[0])
    code = "import gymnasium as gym, carpet_1; print(gym.make_vec('Solitaire/Carpet-v0', 2).reset()[0].shape)"
    assert python(code, cwd=STORED) == "(2, 109)\n"
