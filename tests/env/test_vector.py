import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import EAGLE_WING, KLONDIKE, WINDMILL, greedy
from solitaire_env import deal_numbers, with_mask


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
    ("actions", "message"), [([0, 19], "sub-env 1.*outside"), ([0, 1], "sub-env 1.*park"), ([0], "2 whole")]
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


GAMES = 3
SOME_GAMES = st.lists(st.booleans(), min_size=GAMES, max_size=GAMES).filter(any)
RESETS = st.fixed_dictionaries(
    {"seed": st.none() | st.lists(st.none() | st.integers(0, 9), min_size=GAMES, max_size=GAMES)},
    optional={"reset_mask": SOME_GAMES.map(np.array), "deal": st.integers(0, 9)},
)


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(calls=st.lists(RESETS | st.lists(st.integers(0, 5), min_size=GAMES, max_size=GAMES), min_size=8, max_size=25))
def test_any_calls_give_what_gymnasiums_own_vector_env_gives(mode, calls):
    options = {"max_episode_steps": 2, "skip_forced": True}
    native = gym.make_vec(EAGLE_WING, GAMES, autoreset_mode=mode, **options)
    real = gym.vector.SyncVectorEnv([lambda: gym.make(EAGLE_WING, **options)] * GAMES, autoreset_mode=mode)
    both = with_mask(native), with_mask(real)

    def compare(call):
        if isinstance(call, dict):
            seed = call["seed"]
            options = {key: value for key, value in call.items() if key != "seed"}
            ours, theirs = (envs.reset(seed=seed, options=dict(options)) for envs in both)
        else:
            ours, theirs = (envs.step(np.array(call)) for envs in both)
        assert data_equivalence(ours[:-1], theirs[:-1])
        assert ours[-1].keys() == theirs[-1].keys()
        for key in ("action_mask", "is_success", "foundation_cards", "illegal_action"):
            present = theirs[-1][f"_{key}"]
            assert np.array_equal(ours[-1][f"_{key}"], present)
            assert np.array_equal(ours[-1][key][present], theirs[-1][key][present])
        assert native.get_attr("pack") == real.get_attr("pack")
        if mode is AutoresetMode.DISABLED and len(ours) == 5 and (ours[2] | ours[3]).any():
            compare({"seed": None, "reset_mask": ours[2] | ours[3]})

    for call in [{"seed": [1, 2, 3]}, *calls]:
        compare(call)


@pytest.mark.parametrize("vectorization", ["sync", "async", "vector_entry_point"])
def test_after_a_partial_reset_with_mask_still_shows_the_running_games_masks(vectorization):
    envs = with_mask(gym.make_vec(WINDMILL, 2, vectorization_mode=vectorization))
    run(envs, 3)
    shown, _ = envs.reset(options={"reset_mask": np.array([False, True])})
    assert np.array_equal(shown["action_mask"], envs.unwrapped.call("action_masks"))
    envs.close()


def test_one_seed_for_some_games_gives_each_its_own_deal_and_leaves_the_others_their_seeds():
    whole, partly, alone = gym.make_vec(WINDMILL, 3), gym.make_vec(WINDMILL, 3), gym.make(WINDMILL)
    whole.reset(seed=7), partly.reset(seed=[1, 2, 3]), alone.reset(seed=1)
    partly.reset(seed=7, options={"reset_mask": np.array([False, False, True])})
    assert partly.packs[2] == whole.packs[2]
    partly.reset(), alone.reset()
    assert partly.packs[0] == alone.unwrapped.pack


def test_a_games_spec_makes_the_same_env_again():
    envs = gym.make_vec(KLONDIKE, 2, draw=1, observation="cards", skip_forced=True, deals=[5], threads=2)
    envs.reset()
    env = gym.make(envs.get_attr("spec")[0])
    env.reset()
    assert (env.unwrapped.rules, env.unwrapped.skip_forced) == ({"draw": 1}, True)
    assert (env.observation_space, env.unwrapped.pack) == (envs.single_observation_space, envs.packs[0])


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_spec_with_any_kind_of_pool_goes_through_json(make):
    dealt = gym.make(WINDMILL).unwrapped
    dealt.reset(seed=0)
    for deals in (deal_numbers("train", 3), np.arange(3), [dealt.pack], [dealt.table]):
        env = make(WINDMILL, deals=deals)
        twin = make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json()))
        assert data_equivalence(env.reset(seed=1), twin.reset(seed=1))


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_an_envs_metadata_is_its_own(make):
    metadata = make(WINDMILL).metadata
    metadata["render_fps"] = 99
    metadata["render_modes"].clear()
    assert all(other(EAGLE_WING).metadata["render_fps"] == 4 for other in (gym.make, gym.make_vec))
    assert make(EAGLE_WING).metadata["render_modes"]


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_making_an_env_writes_out_no_position_of_its_pool(make, monkeypatch):
    env = gym.make("Solitaire/Windmill-v0")
    env.reset(seed=0)
    monkeypatch.setattr("solitaire_env.envs.settings.position_text", lambda table: pytest.fail("it was written"))
    assert len(make("Solitaire/Windmill-v0", deals=[env.unwrapped.table] * 3).unwrapped.spec.kwargs["deals"]) == 3
    assert make("Solitaire/Windmill-v0", deals=range(2)).unwrapped.spec.kwargs["deals"].copy() == [0, 1]


def test_the_rules_are_built_from_plain_types_as_torch_load_and_yaml_require():
    env, envs = gym.make(KLONDIKE, draw=np.int64(1)), gym.make_vec(KLONDIKE, 2, draw=np.int64(1))
    for rules in (env.unwrapped.rules, envs.rules, *envs.get_attr("rules")):
        assert (type(rules), type(rules["draw"]), rules) == (dict, int, {"draw": 1})
