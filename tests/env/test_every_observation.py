"""One suite for every observation of every registered game."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from helpers import EVERY_OBSERVATION, greedy, lively, play, rule_options, winning_deal, with_unseen_reshuffled
from solitaire_env import Simulator, SimulatorBatch
from solitaire_env.core.registry import GAMES

pytestmark = pytest.mark.parametrize(("env_id", "name"), EVERY_OBSERVATION)


@pytest.mark.filterwarnings("error", "ignore:.*Box observation space m.* is -?infinity")  # The "table" has no bounds.
def test_gymnasiums_checker(env_id, name):
    check_env(gym.make(env_id, observation=name).unwrapped, skip_render_check=True)


@pytest.mark.slow
def test_observations_stay_in_their_space_under_every_option(env_id, name):
    for rules in rule_options(env_id):
        envs, rng = gym.make_vec(env_id, 64, observation=name, **rules), np.random.default_rng(0)
        observations, info = envs.reset(seed=0)
        for _ in range(300):
            assert envs.observation_space.contains(observations)
            observations, _, _, truncated, info = envs.step(lively(info["action_mask"], rng))
            assert not truncated.any()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"skip_forced": True, "reward": "win"}])
@pytest.mark.filterwarnings("ignore:.*its episode has ended")
def test_single_and_batch_agree_deal_by_deal(env_id, name, options):
    options = options | ({"skip_forced": False} if name == "tops" else {})
    deals = [*range(15), winning_deal(env_id)]
    envs, rng = (
        gym.make_vec(env_id, len(deals), observation=name, autoreset_mode="Disabled", **options),
        np.random.default_rng(0),
    )
    singles = [gym.make(env_id, observation=name, **options) for _ in deals]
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


def test_reshuffling_the_unseen_cards_changes_nothing_that_the_player_gets(env_id, name):
    rng, changed = np.random.default_rng(0), 0
    for deal, rules in enumerate(rule_options(env_id)[:4] * 2):
        env, twin = (
            gym.make(env_id, observation=name, render_mode=("ansi", "rgb_array")[deal % 2], **rules) for _ in range(2)
        )
        steps, actions = [env.reset(options={"deal": deal})], []
        for _ in range(3 * deal):
            actions.append(lively(steps[-1][-1]["action_mask"], rng))
            steps.append(env.step(actions[-1]))
        twin_steps = [twin.reset(options={"pack": with_unseen_reshuffled(env, rng)}), *map(twin.step, actions)]
        assert data_equivalence(tuple(steps), tuple(twin_steps), exact=True)
        assert env.unwrapped.table.tobytes() == twin.unwrapped.table.tobytes()
        assert np.array_equal(env.render(), twin.render())
        changed += env.unwrapped.pack != twin.unwrapped.pack
    assert changed >= 2


def test_a_table_that_is_handed_out_holds_no_stray_bytes(env_id, name):
    env, envs = gym.make(env_id, observation=name).unwrapped, gym.make_vec(env_id, 1, observation=name)
    env.reset(seed=0), envs.reset(seed=[0])
    seen = set()
    for filler, read in enumerate([lambda: env.table, lambda: envs.tables, lambda: envs.get_attr("table")[0]] * 2):
        np.full(GAMES[env_id].TABLE.itemsize, filler, np.uint8)  # Its memory is the next to be used.
        seen.add(read().tobytes())
    assert len(seen) == 1


def test_returned_arrays_are_never_written_to_again(env_id, name):
    pairs = [
        ((o, i["action_mask"]), (o.copy(), i["action_mask"].copy()))
        for o, i in play(gym.make(env_id, observation=name), 0)
    ]
    assert all(data_equivalence(*pair) for pair in pairs)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_copy_keeps_the_position_and_goes_its_own_way(env_id, name, make, duplicate):
    env = make(env_id, observation=name)
    *_, info = env.step(greedy(None, env.reset(seed=0)[1]["action_mask"]))
    twin = duplicate(env)
    for _ in range(20):
        step, twins_step = (one.step(greedy(None, info["action_mask"])) for one in (env, twin))
        assert data_equivalence(step, twins_step)
        info = step[-1]


def test_it_is_a_function_of_the_table_and_its_parts_cover_it(env_id, name):
    env = gym.make(env_id, observation=name)
    observations, tables = zip(
        *((seen, env.unwrapped.table) for seen, _ in play(env, winning_deal(env_id))), strict=True
    )
    assert np.array_equal(SimulatorBatch.sample(tables, 0).observations(name), observations)
    assert np.array_equal(Simulator.sample(tables[9], 0).observation(observation=name), observations[9])
    parts = env.unwrapped.observation_parts.values()
    assert [i for part in parts for i in range(part.start, part.stop)] == list(range(len(observations[0])))


def test_positions_that_play_differently_look_different(env_id, name):
    if name == "tops":
        pytest.skip("it hides the waste on purpose")
    envs, rng, keys = gym.make_vec(env_id, 64, observation=name), np.random.default_rng(0), {}
    observations, info = envs.reset(options={"deal": winning_deal(env_id)})
    for _ in range(120):
        for seen, key in zip(observations, SimulatorBatch.sample(envs.tables, 0).keys().tolist(), strict=True):
            keys.setdefault(seen.tobytes(), set()).add(key)
        observations, *_, info = envs.step(lively(info["action_mask"], rng))
    assert len(keys) > 500
    assert max(map(len, keys.values())) == 1
