import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from helpers import EAGLE_WING, WINDMILL, greedy
from solitaire_env import with_mask


def run(envs, count, seed=0):
    steps = [envs.reset(seed=seed)]
    for _ in range(count):
        steps.append(envs.step(greedy(None, steps[-1][-1]["action_mask"])))
    return tuple(steps)


def until_a_game_ends(mode):
    envs = gym.make_vec(EAGLE_WING, 8, autoreset_mode=mode)
    assert envs.metadata["autoreset_mode"] is mode
    step = envs.reset(seed=0)
    while len(step) == 2 or not step[2].any():
        step = envs.step(greedy(None, step[-1]["action_mask"]))
    return envs, step, int(step[2].argmax())


def test_make_vec_gives_the_native_batch_with_presence_masks():
    envs = gym.make_vec(WINDMILL, 3)
    assert type(envs).__name__ == "SolitaireVectorEnv"
    for *_, info in run(envs, 2):
        assert all(info[f"_{key}"].all() for key in ("action_mask", "is_success", "foundation_cards", "illegal_action"))
    assert np.array_equal(envs.action_masks(), info["action_mask"])


def test_next_step_mode_deals_on_the_step_after_the_end_whatever_the_action():
    envs, _, game = until_a_game_ends(AutoresetMode.NEXT_STEP)
    observations, rewards, terminated, _, info = envs.step(np.ones(8, int))
    assert (rewards[game], terminated[game], info["illegal_action"][game]) == (0, False, False)
    assert np.array_equal(observations[game], gym.make(EAGLE_WING).reset(options={"pack": envs.packs[game]})[0])


def test_same_step_mode_deals_at_once_and_keeps_the_last_position_in_info():
    _, (last, *_, last_info), game = until_a_game_ends(AutoresetMode.NEXT_STEP)
    envs, (observations, _, terminated, _, info), _ = until_a_game_ends(AutoresetMode.SAME_STEP)
    assert np.array_equal(info["_final_obs"], terminated)
    assert np.array_equal(info["final_obs"][game], last[game])
    assert info["final_info"]["foundation_cards"][game] == last_info["foundation_cards"][game]
    first, first_info = gym.make(EAGLE_WING).reset(options={"pack": envs.packs[game]})
    assert np.array_equal(observations[game], first)
    assert all(np.array_equal(info[key][game], value) for key, value in first_info.items())


def test_disabled_mode_resets_only_the_chosen_games():
    envs, (before, _, terminated, _, _), _ = until_a_game_ends(AutoresetMode.DISABLED)
    after, _ = envs.reset(options={"reset_mask": terminated})
    assert np.array_equal((before != after).any(axis=1), terminated)


def test_the_step_limit_truncates():
    envs = gym.make_vec(WINDMILL, 2, max_episode_steps=3)
    assert [step[3][0] for step in run(envs, 7)[1:]] == [False, False, True, False, False, False, True]


@pytest.mark.parametrize(
    ("actions", "message"), [([0, 19], "game 1.*outside"), ([0, 1], "game 1.*park"), ([0], "2 whole")]
)
def test_a_refused_action_changes_no_game(actions, message):
    envs = gym.make_vec(WINDMILL, 2, on_illegal="raise")
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        envs.step(actions)
    assert not envs.tables["moves"].any()


def test_results_are_the_same_on_any_number_of_threads():
    assert data_equivalence(
        *(run(gym.make_vec(EAGLE_WING, 10, threads=threads), 300) for threads in (1, 3)), exact=True
    )


def test_neighbouring_seeds_share_no_deal():
    def packs(seed):
        envs = gym.make_vec(EAGLE_WING, 64, max_episode_steps=1)
        envs.reset(seed=seed)
        return {tuple(pack) for _ in range(10) if envs.step(np.zeros(64, int)) for pack in envs.packs}

    assert len(packs(0) | packs(1)) == 2 * 6 * 64


@pytest.mark.parametrize("count", [0, 2**20 + 1, 2.0])
def test_impossible_batch_sizes_are_refused(count):
    with pytest.raises(ValueError, match="1,048,576"):
        gym.make_vec(WINDMILL, count)


def test_gymnasiums_own_vector_envs_work_even_after_threads_have_run():
    run(gym.make_vec(WINDMILL, 4, threads=2), 1)
    forked, in_process = (gym.make_vec(WINDMILL, 2, vectorization_mode=mode) for mode in ("async", "sync"))
    assert data_equivalence(run(forked, 300), run(in_process, 300))
    forked.close()


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(("keys", "dtype"), [(("observations", "action_mask"), np.float32), (("obs", "mask"), bool)])
def test_with_mask_uses_the_given_keys_and_dtype(make, keys, dtype):
    env = with_mask(make(WINDMILL), *keys, dtype)
    for (joined, *_), (observation, *_, info) in zip(run(env, 20), run(make(WINDMILL), 20), strict=True):
        assert env.observation_space.contains(joined)
        assert data_equivalence(joined, dict(zip(keys, (observation, info["action_mask"].astype(dtype)), strict=True)))


def test_with_mask_joins_final_observations_too():
    envs = with_mask(gym.make_vec(EAGLE_WING, 2, autoreset_mode=AutoresetMode.SAME_STEP))
    finals = [final for *_, info in run(envs, 200) for final in info.get("final_obs", []) if final is not None]
    assert finals
    assert all(final["action_mask"].tolist() == [1, 0, 0, 0, 0, 0] for final in finals)


def test_with_mask_can_be_made_again_from_its_spec():
    env = with_mask(gym.make(WINDMILL), "obs", "mask", bool)
    assert gym.make(env.spec).observation_space == env.observation_space


def side_by_side(mode):
    native = gym.make_vec(EAGLE_WING, 3, autoreset_mode=mode)
    return native, gym.vector.SyncVectorEnv([lambda: gym.make(EAGLE_WING)] * 3, autoreset_mode=mode)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_with_a_list_of_seeds_it_plays_the_games_of_gymnasiums_own(mode):
    native, real = side_by_side(mode)
    assert native.autoreset_mode is real.autoreset_mode is mode
    for ours, theirs in zip(run(native, 400, [5, 1, 2**63]), run(real, 400, [5, 1, 2**63]), strict=True):
        assert all(map(np.array_equal, ours[:-1], theirs[:-1]))
        assert ours[-1].keys() == theirs[-1].keys()
        assert all(np.array_equal(ours[-1][key], theirs[-1][key]) for key in ours[-1] if "final" not in key)


def test_one_deal_for_all_and_each_games_attributes_are_as_in_gymnasiums_own():
    native, real = side_by_side(AutoresetMode.NEXT_STEP)
    assert np.array_equal(native.reset(options={"deal": 7})[0], real.reset(options={"deal": 7})[0])
    pack = real.get_attr("pack")[0]
    assert np.array_equal(native.reset(options={"pack": pack})[0], real.reset(options={"pack": pack})[0])
    native.reset(seed=[1, 2, 3]), real.reset(seed=[1, 2, 3])
    for name in ("table", "pack", "rules", "action_names", "observation_parts", "observation_space", "render_mode"):
        assert native.get_attr(name) == real.get_attr(name)
    assert np.array_equal(native.call("action_masks"), real.call("action_masks"))
    with pytest.raises(AttributeError, match="colour"):
        native.get_attr("colour")


def test_after_a_partial_reset_the_infos_are_present_only_for_the_games_that_were_reset():
    infos = [
        envs.reset(options={"reset_mask": np.array([False, True, False])})[1]
        for envs in side_by_side(AutoresetMode.DISABLED)
        if envs.reset(seed=0)
    ]
    assert all(np.array_equal(infos[0][key], infos[1][key]) for key in infos[1] if key.startswith("_"))


def test_stepping_an_ended_game_without_autoreset_warns():
    envs, _, _ = until_a_game_ends(AutoresetMode.DISABLED)
    with pytest.warns(UserWarning, match="has ended"):
        envs.step(np.zeros(8, int))
