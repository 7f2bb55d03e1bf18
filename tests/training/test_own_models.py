"""Evaluating the SB3 models that people really have."""

import pickle

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from helpers import WINDMILL
from solitaire_agents import evaluate, make_sb3_vec_env
from solitaire_agents.catalogue import as_agent
from solitaire_env import InputError, with_mask
from solitaire_env.core.registry import find_ruleset

TINY = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "seed": 0}
DEALS = 4


def by_hand(choose, **options):
    """The cards placed when `choose(observation, mask, state)` gives the action and the next state."""
    env, cards = gym.make(WINDMILL, **options), []
    for deal in range(DEALS):
        (observation, info), state, ended = env.reset(options={"deal": deal}), None, False
        while not ended:
            action, state = choose(observation, info["action_mask"], state)
            observation, _, ended, _, info = env.step(int(action))
        cards.append(info["foundation_cards"])
    return cards


def evaluated(model, **how):
    return evaluate(WINDMILL, {"mine": model}, DEALS, chunk_size=3, **how)["mine"].cards.tolist()


def test_a_model_trained_under_vec_normalize_gets_its_observations_normalised(tmp_path):
    envs = VecNormalize(make_sb3_vec_env(WINDMILL, 8, 0))
    model = MaskablePPO("MlpPolicy", envs, **TINY).learn(512)
    expected = by_hand(
        lambda seen, mask, _: model.predict(envs.normalize_obs(seen), action_masks=mask, deterministic=True)
    )
    assert (
        evaluated(model)
        == expected
        != by_hand(lambda seen, mask, _: model.predict(seen, action_masks=mask, deterministic=True))
    )
    model.save(tmp_path / "model.zip")
    for without_statistics in (tmp_path / "model.zip", MaskablePPO.load(tmp_path / "model.zip", envs.venv)):
        with pytest.raises(InputError, match=r"VecNormalize\.load"):
            evaluated(without_statistics, trust=True)


def test_a_saved_model_whose_rewards_alone_were_normalised_is_played(tmp_path):
    model = MaskablePPO("MlpPolicy", VecNormalize(make_sb3_vec_env(WINDMILL, 2, 0), norm_obs=False), **TINY).learn(32)
    model.save(tmp_path / "model.zip")
    assert evaluated(tmp_path / "model.zip", trust=True) == evaluated(model)


def test_a_model_on_with_mask_and_another_observation_is_shown_those():
    env = with_mask(gym.make(WINDMILL, observation="cards"), "obs", "mask")
    model = MaskablePPO("MultiInputPolicy", env, **TINY)
    assert evaluated(model) == by_hand(
        lambda seen, mask, _: model.predict({"obs": seen, "mask": mask}, action_masks=mask, deterministic=True),
        observation="cards",
    )


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_model_without_masks_plays_its_best_legal_action_on_request_also_from_a_zip(algorithm, cli):
    model = algorithm("MlpPolicy", gym.make(WINDMILL), seed=0, **({"buffer_size": 9} if algorithm is DQN else {}))

    def best_legal(seen, mask, _):
        tensor = torch.tensor(seen)[None]
        scores = model.q_net(tensor) if algorithm is DQN else model.policy.get_distribution(tensor).distribution.probs
        return np.where(mask, scores.detach()[0], -np.inf).argmax(), None

    model.save("model.zip")
    assert (
        evaluated(model, best_legal=True) == evaluated("model.zip", best_legal=True, trust=True) == by_hand(best_legal)
    )
    line = "evaluate windmill --deals 2 --agents model.zip"
    assert "unpickles" in cli(line).err
    assert "--best-legal" in cli(f"{line} --trust").err
    assert cli(f"{line} --trust --best-legal").code == 0


def test_a_recurrent_model_keeps_its_state_and_sees_only_the_moves_that_it_did_in_training():
    model = RecurrentPPO("MlpLstmPolicy", make_sb3_vec_env(WINDMILL, 1, skip_forced=True), **TINY)
    _, forget_gate, _, _ = model.policy.lstm_actor.bias_hh_l0.data.chunk(4)
    forget_gate.fill_(3)  # A long memory. Large weights give one too, but they blow up rounding errors.

    def remembering(seen, mask, state):
        state = state or (torch.zeros(1, 1, 256),) * 2
        with torch.no_grad():
            chances, state = model.policy.get_distribution(torch.tensor(seen)[None], state, torch.zeros(1))
        return np.where(mask, chances.distribution.logits[0], -np.inf).argmax(), state

    assert evaluated(model, best_legal=True) == by_hand(remembering, skip_forced=True) != by_hand(remembering)


def test_any_models_state_and_episode_start_are_carried():
    class Counting:
        observation_space, action_space = gym.make(WINDMILL).observation_space, gym.make(WINDMILL).action_space

        def predict(self, observations, state=None, episode_start=None, deterministic=False, action_masks=None):
            assert episode_start.tolist() == [state is None] * len(observations)
            count = np.zeros(len(observations), int) if state is None else state["count"] + 1
            return np.where(count % 3, 18 - action_masks[:, ::-1].argmax(1), action_masks.argmax(1)), {"count": count}

    def one_game(seen, mask, state):
        actions, state = Counting().predict(seen[None], state, np.array([state is None]), action_masks=mask[None])
        return actions[0], state

    assert evaluated(Counting()) == by_hand(one_game)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: VecFrameStack(make_sb3_vec_env(WINDMILL, 1), 2), "stacked frames"),
        (lambda: gym.wrappers.NormalizeObservation(gym.make(WINDMILL)), "a wrapper rescaled"),
        (
            lambda: DummyVecEnv([lambda: gym.wrappers.TransformObservation(gym.make(WINDMILL), np.sqrt, None)]),
            "a wrapper",
        ),
    ],
)
def test_what_cannot_be_played_faithfully_is_refused_with_the_way_round(make, cause):
    with pytest.raises(InputError, match=f"{cause}.*evaluate a function"):
        evaluated(MaskablePPO("MlpPolicy", make(), **TINY))


def test_a_model_travels_to_a_cluster_without_its_buffers():
    model = MaskablePPO("MlpPolicy", make_sb3_vec_env(WINDMILL, 64), n_steps=256)
    parcel = cloudpickle.dumps(as_agent(model, find_ruleset(WINDMILL)))
    assert len(parcel) < model.rollout_buffer.observations.nbytes / 20
    assert evaluated(pickle.loads(parcel)) == evaluated(model)
