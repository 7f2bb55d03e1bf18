import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from helpers import EAGLE_WING, EVERY_OBSERVATION, KLONDIKE, WINDMILL, greedy, lively, play
from solitaire_agents import evaluate, load_agent, load_sb3_model, make_sb3_vec_env
from solitaire_agents.networks.in_torch.lean import LeanBuffer


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("env_id", "name"), EVERY_OBSERVATION)
def test_sb3s_checker(env_id, name):
    check_env(gym.make(env_id, observation=name))


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make(EAGLE_WING, on_illegal="raise"),
        lambda: make_vec_env(EAGLE_WING, 2, env_kwargs={"on_illegal": "raise"}),
        lambda: make_vec_env(
            f"solitaire_env:{EAGLE_WING}", 2, env_kwargs={"on_illegal": "raise"}, vec_env_cls=SubprocVecEnv
        ),
        lambda: make_sb3_vec_env(EAGLE_WING, 4, 0, on_illegal="raise"),
        lambda: VecNormalize(make_sb3_vec_env(EAGLE_WING, 4, 0, on_illegal="raise")),
    ],
    ids=["gym.make", "DummyVecEnv", "SubprocVecEnv", "native", "VecNormalize"],
)
def test_stock_maskable_ppo_trains_and_logs_episodes(make):
    model = MaskablePPO("MlpPolicy", make(), n_steps=256, batch_size=256, n_epochs=1, seed=2**31).learn(256)
    model.env.close()
    assert len(model.ep_info_buffer) == len(model.ep_success_buffer) > 0
    assert evaluate(EAGLE_WING, model, 10)["agent"].mean_cards > 1


def test_the_native_vec_env_resets_in_the_same_step():
    envs, single = make_sb3_vec_env(EAGLE_WING, 1, 0), gym.make(EAGLE_WING)
    envs.set_options({"deal": 13})
    assert np.array_equal(envs.reset()[0], single.reset(options={"deal": 13})[0])
    total, ended = 0, False
    while not ended:
        actions = greedy(None, get_action_masks(envs))
        (observation,), _, (done,), (info,) = envs.step(actions)
        last, reward, ended, _, _ = single.step(actions[0])
        total += reward
        assert done == ended
    assert np.array_equal(info["terminal_observation"], last)
    assert not np.array_equal(observation, last)
    assert (info["is_success"], info["TimeLimit.truncated"], info["episode"]["r"]) == (
        True,
        False,
        pytest.approx(total),
    )


def test_the_native_vec_env_truncates_a_policy_that_is_stuck():
    envs = make_sb3_vec_env(WINDMILL, 1, 0)
    envs.reset()
    *_, (_, _, (done,), (info,)) = (envs.step(np.ones(1, int)) for _ in range(1000))
    assert done
    assert info["TimeLimit.truncated"]


def test_the_native_vec_env_answers_as_dummy_vec_env_does():
    options = {"max_episode_steps": 3, "observation": "cards", "deals": [7]}
    native, real = make_sb3_vec_env(WINDMILL, 2, **options), DummyVecEnv([lambda: gym.make(WINDMILL, **options)] * 2)
    for envs in (native, real):
        envs.set_options([{"deal": 0}, {"deal": 4, "actions": [0]}])
    assert np.array_equal(native.reset(), real.reset())
    for _ in range(7):
        assert data_equivalence(native.reset_infos, real.reset_infos)
        for name in ("table", "pack", "rules", "observation_space", "observation_parts", "render_mode"):
            assert native.get_attr(name) == real.get_attr(name)
        assert list(native.tables) == real.get_attr("table")
        (*ours, our_infos), (*theirs, their_infos) = (envs.step(np.zeros(2, int)) for envs in (native, real))
        assert all(map(np.array_equal, ours, theirs))
        assert data_equivalence([{key: info[key] for key in their_infos[0]} for info in our_infos], their_infos)
    assert native.get_attr("spec")[0].max_episode_steps == 3
    assert not native.has_attr("colour")


def test_a_games_spec_has_the_batchs_rules_and_observation():
    envs = make_sb3_vec_env(KLONDIKE, 2, draw=1, observation="cards")
    env = gym.make(envs.get_attr("spec")[0])
    assert (env.unwrapped.rules, env.observation_space) == ({"draw": 1}, envs.observation_space)


def test_a_game_that_ends_on_its_last_allowed_step_is_not_cut_short():
    steps = len(list(play(gym.make(WINDMILL), 0))) - 1
    envs, rng = make_sb3_vec_env(WINDMILL, 1, deals=[0], max_episode_steps=steps), np.random.default_rng(0)
    envs.reset()
    *_, (_, _, (done,), (info,)) = (envs.step([lively(envs.action_masks()[0], rng)]) for _ in range(steps))
    assert (done, info["TimeLimit.truncated"]) == (True, False)


def test_a_shipped_network_is_chosen_by_the_observation_that_it_reads():
    assert load_sb3_model("ppo", WINDMILL).observation_space == gym.make(WINDMILL).observation_space
    model = load_sb3_model("ppo", WINDMILL, observation="features")
    report = evaluate(WINDMILL, {"live": model, "shipped": "ppo-v1"}, 30)
    assert np.array_equal(report["live"].cards, report["shipped"].cards)
    with pytest.raises(ValueError, match="no ppo ships for that observation"):
        load_sb3_model("ppo", WINDMILL, observation="cards")


def test_a_rollout_without_masks_does_not_train_on_the_last_ones():
    buffer = LeanBuffer(2, gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(3))
    buffer.action_masks[:] = 0
    buffer.reset()
    assert buffer.action_masks.all()


def test_a_model_that_ignores_masks_is_refused():
    with pytest.raises(ValueError, match="a PPO ignores masks"):
        evaluate(WINDMILL, PPO("MlpPolicy", gym.make(WINDMILL)), 1)


def test_neighbouring_seeds_share_no_deal():
    observations = [make_sb3_vec_env(EAGLE_WING, 64, seed).reset() for seed in (0, 1)]
    assert len(np.unique(np.vstack(observations), axis=0)) == 128


@pytest.mark.parametrize(
    ("env_id", "reads"), [(EAGLE_WING, "standard"), (WINDMILL, "standard"), (KLONDIKE, "features")]
)
def test_numpy_plays_the_shipped_network_as_torch_does(env_id, reads):
    model = load_sb3_model("ppo", env_id, observation=reads)
    report = evaluate(env_id, {"numpy": "ppo-v0", "torch": model}, 200)
    assert np.array_equal(report["numpy"].card_counts, report["torch"].card_counts)
    env = gym.make(env_id, observation=reads)
    observations, tables = map(np.array, zip(*((seen, env.unwrapped.table) for seen, _ in play(env, 13)), strict=True))
    expected = model.policy.get_distribution(torch.tensor(observations)).distribution.logits
    logits = torch.tensor(load_agent("ppo-v0", env_id).network.logits(tables)).log_softmax(1)
    assert np.allclose(logits, expected.detach(), rtol=1e-4, atol=1e-3)


def test_a_loaded_model_works_with_sb3s_own_tools():
    model = load_sb3_model("ppo", WINDMILL)
    mean_return, _ = evaluate_policy(model, make_sb3_vec_env(WINDMILL, 20, 0), 20)
    assert mean_return > 1.8
    before = model.policy.action_net.weight.clone()
    assert not torch.equal(model.learn(40_000).policy.action_net.weight, before)


def test_the_lean_policy_computes_what_the_stock_one_does():
    policy = load_sb3_model("ppo", WINDMILL).policy
    steps = list(play(gym.make(WINDMILL), 0))
    observations, masks = (
        torch.tensor(np.array([step[0] for step in steps])),
        np.array([step[1]["action_mask"] for step in steps]),
    )
    actions = torch.tensor(greedy(None, masks))
    stock = MaskableActorCriticPolicy.evaluate_actions(policy, observations, actions, masks)
    for lean_part, stock_part in zip(policy.evaluate_actions(observations, actions, masks), stock, strict=True):
        assert torch.allclose(lean_part, stock_part, rtol=1e-4, atol=1e-4)

    torch.manual_seed(0)
    undecided = int(stock[2].argmax())
    sampled = policy(observations[undecided].repeat(20_000, 1), action_masks=np.tile(masks[undecided], (20_000, 1)))[0]
    chances = policy.get_distribution(observations[[undecided]], masks[[undecided]]).distribution.probs[0]
    assert torch.allclose(sampled.bincount(minlength=19) / 20_000, chances, atol=0.015)
