"""The warning for a policy that ignores the action mask."""

import gymnasium as gym
import numpy as np
import pytest

from helpers import WINDMILL, greedy


def warnings_in(recwarn):
    return [warning for warning in recwarn if "action_mask" in str(warning.message)]


def play_episode(env, choose):
    _, info = env.reset(options={"deal": 0})
    terminated = truncated = False
    while not (terminated or truncated):
        _, _, terminated, truncated, info = env.step(choose(info["action_mask"]))
    return truncated


def test_a_single_env_warns_once_and_as_soon_as_it_truncates(recwarn):
    env = gym.make(WINDMILL)
    for _ in range(3):
        assert play_episode(env, np.argmin)
        (warning,) = warnings_in(recwarn)
        assert "MaskablePPO" in str(warning.message)


def test_under_a_shorter_step_limit_a_single_env_warns_at_the_next_reset(recwarn):
    env = gym.make(WINDMILL, max_episode_steps=50)
    assert play_episode(env, np.argmin)
    env.reset()
    assert len(warnings_in(recwarn)) == 1


def test_a_single_env_is_silent_if_episodes_finish_or_are_truncated_in_legal_play(recwarn):
    env, rng = gym.make(WINDMILL), np.random.default_rng(0)
    for _ in range(2):
        assert not play_episode(env, lambda mask: mask.argmin() if rng.random() < 0.5 else greedy(None, mask))
        assert play_episode(gym.wrappers.TimeLimit(env, 50), np.argmax)
    assert not warnings_in(recwarn)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("is_legal", [False, True])
def test_a_vector_env_warns_once_if_illegal_actions_use_up_an_episode(is_legal, threads, recwarn):
    envs = gym.make_vec(WINDMILL, 4, max_episode_steps=10, threads=threads)
    _, info = envs.reset(seed=0)
    truncations = 0
    for _ in range(35):
        actions = greedy(None, info["action_mask"])
        if not is_legal:
            actions[-1] = info["action_mask"][-1].argmin()
        *_, truncated, info = envs.step(actions)
        truncations += truncated[-1]
    assert (truncations, len(warnings_in(recwarn))) == (3, 0 if is_legal else 1)


@pytest.mark.slow
def test_the_sb3_vec_env_warns_too(recwarn):
    from solitaire_agents import make_sb3_vec_env

    envs = make_sb3_vec_env(WINDMILL, 2, seed=0, max_episode_steps=10)
    envs.reset()
    for _ in range(25):
        envs.step(envs.action_masks().argmin(axis=1))
    assert len(warnings_in(recwarn)) == 1
