import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

from helpers import EAGLE_WING, EVERY_GAME, SHIPPED_GAMES, WINDMILL, greedy, play
from solitaire_agents import evaluate, load_agent, load_sb3_model, make_sb3_vec_env


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", EVERY_GAME)
def test_sb3s_checker(env_id):
    check_env(gym.make(env_id))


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


def test_a_model_that_ignores_masks_is_refused():
    with pytest.raises(ValueError, match="a PPO ignores masks"):
        evaluate(WINDMILL, PPO("MlpPolicy", gym.make(WINDMILL)), 1)


def test_neighbouring_seeds_share_no_deal():
    observations = [make_sb3_vec_env(EAGLE_WING, 64, seed).reset() for seed in (0, 1)]
    assert len(np.unique(np.vstack(observations), axis=0)) == 128


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_numpy_plays_the_shipped_network_as_torch_does(env_id):
    report = evaluate(env_id, {"numpy": "ppo", "torch": load_sb3_model("ppo", env_id)}, 200)
    assert np.array_equal(report["numpy"].card_counts, report["torch"].card_counts)
    observations = np.array([observation for observation, _ in play(gym.make(env_id), 13)])
    expected = load_sb3_model("ppo", env_id).policy.get_distribution(torch.tensor(observations)).distribution.logits
    logits = torch.tensor(load_agent("ppo", env_id).logits(observations)).log_softmax(1)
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
