"""Our PPO loop computes what SB3's does, and is still an SB3 model."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from examples.gru import Remembers
from helpers import KLONDIKE, WINDMILL
from small_runs import SMALL, SMALL_RECURRENT
from solitaire_agents import load_sb3_model, make_sb3_vec_env, train
from solitaire_agents.networks.in_torch.lean import LeanBuffer
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.training.ppo import algorithm, model
from solitaire_agents.training.ppo.algorithm import SolitairePPO, expected_sarsa
from solitaire_env import InputError

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


class Calling(BaseCallback):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def _on_step(self):
        self.function(self)
        return True


@pytest.mark.parametrize("options", [{}, {"clip_range_vf": 0.01, "normalize_advantage": False}, {"target_kl": 1e-6}])
def test_it_matches_stock_maskable_ppo_on_the_stock_policy(options, monkeypatch):
    """The two loops draw actions and minibatches differently, so both are given the same draws here."""
    steps, envs = 16, 4
    order = np.random.default_rng(0).permutation(steps * envs)
    monkeypatch.setattr(np.random, "permutation", lambda _: order % envs * steps + order // envs)
    monkeypatch.setattr(torch, "randperm", lambda _: torch.tensor(order))
    monkeypatch.setattr(
        algorithm, "sample", lambda log_probs: torch.distributions.Categorical(logits=log_probs.T).sample()
    )

    def trained(kind):
        env = make_sb3_vec_env(KLONDIKE, envs, max_episode_steps=20)  # Some episodes end, and some are truncated.
        how = {"n_steps": steps, "batch_size": 16, "n_epochs": 2, "ent_coef": 0.01, "gamma": 0.9, "seed": 0}
        learner = kind("MlpPolicy", env, **how, **options)
        learner.set_logger(Logger(None, []))
        names = []
        learner.learn(steps * envs * 5, Calling(lambda callback: names.extend(callback.locals)))
        return learner, set(names)

    (stock, stock_locals), (ours, our_locals) = trained(MaskablePPO), trained(SolitairePPO)
    assert {episode["l"] == 20 for episode in stock.ep_info_buffer} == {True, False}
    assert [episode["l"] for episode in ours.ep_info_buffer] == [episode["l"] for episode in stock.ep_info_buffer]
    torch.testing.assert_close(ours.policy.state_dict(), stock.policy.state_dict(), atol=1e-5, rtol=0)
    assert dict(ours.logger.name_to_value) == pytest.approx(dict(stock.logger.name_to_value), abs=1e-4)
    assert stock_locals - our_locals <= {"idx", "done", "terminal_obs", "terminal_value"}


def small_buffer(**named):
    return LeanBuffer(3, gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2), gamma=1, gae_lambda=0.5, **named)


def test_the_returns_of_a_q_critic_are_expected_sarsas():
    buffer = small_buffer()
    buffer.rewards[:, 0], buffer.dones[:, 0] = [0, 1, 0], [False, True, False]
    buffer.values[:, 0], buffer.critic_outputs[:, 0] = [0.5, 0.7, 0.2], [0.6, 0.8, 0.1]
    advantages, returns = expected_sarsa(buffer, np.float32([[0.7], [0], [0.4]]), 0.5)
    assert returns[:, 0] == pytest.approx([0.7 + 0.5 * (1 - 0.8), 1, 0.4])
    assert advantages[:, 0] == pytest.approx([0.3, 0.3, 0.2])


@pytest.mark.parametrize(("value_lambda", "returns"), [(1, [1, 1, 0]), (0, [0.85, 1, 0])])
def test_the_critics_returns_may_reach_further_than_the_advantages(value_lambda, returns):
    buffer = small_buffer(value_lambda=value_lambda)
    buffer.rewards[:, 0], buffer.dones[:, 0], buffer.values[:, 0] = [0, 1, 0], [False, True, True], [0.5, 0.7, 0]
    SolitairePPO("MlpPolicy", gym.make(WINDMILL))._estimate_advantages(buffer, np.float32([[0.7], [0], [0]]))
    assert buffer.returns[:, 0] == pytest.approx(returns)
    assert buffer.advantages[:, 0] == pytest.approx([0.2 + 0.5 * 0.3, 0.3, 0])


def last_arrays(**how):
    run = train("windmill-memory-quick", network=Remembers, **SMALL_RECURRENT, **how)
    return RunFolder(run.folder).read_checkpoint().arrays


def test_a_callback_that_queries_and_copies_the_policy_does_not_change_the_training():
    def meddle(callback):
        step, policy = callback.locals, copy.deepcopy(callback.model.policy)
        with pytest.raises(InputError, match="episode_start"):
            callback.model.policy.get_distribution(step["obs_tensor"])
        for asked in (policy, callback.model.policy):
            given = asked.get_distribution(step["obs_tensor"], step["action_masks"], step["state"], step["starts"])
            assert torch.allclose(given.log_prob(torch.tensor(step["actions"])), step["log_probs"], atol=1e-6)

    np.testing.assert_equal(last_arrays(callback=Calling(meddle)), last_arrays())


@pytest.mark.parametrize("recipe", ["windmill-quick", "windmill-sparse-quick", "windmill-cardnet-quick"])
def test_a_callback_can_copy_any_policy(recipe):
    copies = []
    train(recipe, callback=Calling(lambda callback: copies.append(copy.deepcopy(callback.model.policy))), **SMALL)
    first, last = (next(policy.parameters()) for policy in (copies[0], copies[-1]))
    assert not first.equal(last)


def test_a_recurrent_model_learns_on_a_truncating_env_and_after_save_and_load():
    loaded = load_sb3_model(train("windmill-memory-quick", network=Remembers, **SMALL_RECURRENT).folder)
    loaded.save("model.zip")
    with pytest.raises(InputError, match=r"MaskablePPO\.load.*load_sb3_model\(RUN_FOLDER\)\.load"):
        load_sb3_model("model.zip")
    again = loaded.load("model.zip", make_sb3_vec_env(WINDMILL, 4, observation="tops", max_episode_steps=5))
    again.learn(1)
    assert not again.policy.network.actor.weight.equal(loaded.policy.network.actor.weight)


def test_a_model_that_is_given_the_wrong_observation_names_the_right_one():
    loaded = load_sb3_model(train("windmill-sparse-quick", **SMALL).folder)
    with pytest.raises(InputError, match='observation="table"'):
        loaded.predict(gym.make(WINDMILL).reset()[0])
    with pytest.raises(InputError, match='observation="table"'):
        loaded.set_env(make_sb3_vec_env(WINDMILL, 16))
    observation, info = gym.make(WINDMILL, observation="table").reset()
    assert info["action_mask"][loaded.predict(observation, action_masks=info["action_mask"])[0]]


def test_a_network_that_scores_moves_uses_bfloat16_when_asked(monkeypatch):
    def watch(callback):
        layer = callback.model.policy.mlp_extractor
        hook = layer.register_forward_hook(lambda _, __, output: dtypes.update(latent.dtype for latent in output))
        callback.model.policy(callback.locals["obs_tensor"], deterministic=True)
        hook.remove()

    dtypes = set()
    monkeypatch.setattr(model, "_has_bfloat16", lambda device: True)
    train("klondike-moves-quick", bfloat16=True, callback=Calling(watch), **SMALL | {"total_steps": 1})
    assert dtypes == {torch.bfloat16}
