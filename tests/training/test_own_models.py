"""Evaluating the SB3 models that people really have."""

import io
import pickle
from contextlib import nullcontext

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from helpers import SHIPPED_GAMES, WINDMILL, games_of, greedy, needs_posix, tables_of
from solitaire_agents import evaluate, make_sb3_vec_env
from solitaire_agents.catalogue import as_agent
from solitaire_agents.sb3.wrappers import looks_unchanged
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


def test_a_recurrent_model_keeps_its_state_and_sees_only_the_moves_that_it_did_in_training(tmp_path):
    model = RecurrentPPO("MlpLstmPolicy", make_sb3_vec_env(WINDMILL, 1, skip_forced=True), **TINY)
    _, forget_gate, _, _ = model.policy.lstm_actor.bias_hh_l0.data.chunk(4)
    forget_gate.fill_(3)  # A long memory. Large weights give one too, but they blow up rounding errors.

    def remembering(seen, mask, state):
        state = state or (torch.zeros(1, 1, 256),) * 2
        with torch.no_grad():
            chances, state = model.policy.get_distribution(torch.tensor(seen)[None], state, torch.zeros(1))
        return np.where(mask, chances.distribution.logits[0], -np.inf).argmax(), state

    assert evaluated(model, best_legal=True) == by_hand(remembering, skip_forced=True) != by_hand(remembering)
    model.save(tmp_path / "model.zip")
    with pytest.raises(InputError, match=r"skip_forced.*load it with env="):
        evaluated(tmp_path / "model.zip", best_legal=True, trust=True)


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


def test_observations_that_a_policy_remembers_are_not_written_to_again():
    class Remembering:
        def predict(self, observations, state, episode_start, deterministic, action_masks):
            assert state is None or np.array_equal(*state)
            return greedy(observations, action_masks), (observations[None], observations[None].copy())

    assert evaluated(Remembering()) == evaluated("greedy")


def test_any_object_with_predict_plays_or_gets_one_message():
    class Greedy:
        def predict(self, observations, state, episode_start, deterministic, action_masks):
            return greedy(observations, action_masks), None

    class Maskless:
        def predict(self, observations):
            return observations

    assert evaluated(Greedy()) == evaluated("greedy")
    for best_legal in (False, True):
        with pytest.raises(InputError, match=r"Maskless\.predict takes no masks"):
            evaluated(Maskless(), best_legal=best_legal)


class Changing(gym.Wrapper):
    def __init__(self, env, change=lambda observation: observation, act=int):
        super().__init__(env)
        self.change, self.act, self.seen, self.log = change, act, [], io.StringIO()

    def reset(self, **how):
        observation, info = self.env.reset(**how)
        return self.change(observation), info

    def step(self, action):
        observation, *rest = self.env.step(self.act(action))
        self.seen.append(action)
        self.log.write(".")
        return self.change(observation), *rest


class VecChanging(VecEnvWrapper):
    def __init__(self, envs, change=lambda observations: observations):
        super().__init__(envs)
        self.change = change

    def reset(self):
        return self.change(self.venv.reset())

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return self.change(observations), *rest


def test_wrappers_that_only_record_are_welcome_and_record_nothing_of_ours(tmp_path):
    recorder = Changing(gym.wrappers.RecordEpisodeStatistics(gym.make(WINDMILL)))
    recorder.log = (tmp_path / "log").open("w")
    for envs in (DummyVecEnv([lambda: recorder]), make_sb3_vec_env(WINDMILL, 2, 0)):
        model = MaskablePPO("MlpPolicy", VecChanging(envs), **TINY).learn(16)
        model.save(tmp_path / "model.zip")
        assert evaluated(model) == evaluated(tmp_path / "model.zip", trust=True)
    recorder.log.close()
    assert len(recorder.seen) == len((tmp_path / "log").read_text()) == 16


@pytest.mark.xdist_group("cluster")  # It starts processes of its own.
@pytest.mark.parametrize("change", [np.copy, np.zeros_like])
@needs_posix
def test_a_wrapper_in_another_process_is_judged_by_what_it_showed_last(change):
    envs = SubprocVecEnv([lambda: Changing(gym.make(WINDMILL), change)], "fork")
    model = MaskablePPO("MlpPolicy", envs, **TINY).learn(16)
    with nullcontext() if change is np.copy else pytest.raises(InputError, match="a wrapper that changes"):
        assert len(evaluated(model)) == DEALS
    envs.close()


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_a_real_observation_from_any_stage_of_a_game_looks_unchanged(env_id, tmp_path):
    ruleset = find_ruleset(env_id)
    won = next(game for game in games_of(env_id, "heuristic", list(range(100, 400)), tmp_path) if game.won)
    for observation in ruleset.observer()(tables_of(won)[[0, 20, -12, -2]]):
        assert looks_unchanged(observation[None], ruleset, "standard")


def test_a_saved_model_whose_last_observations_were_changed_is_refused(tmp_path):
    MaskablePPO("MlpPolicy", Changing(gym.make(WINDMILL), np.sin), **TINY).learn(16).save(tmp_path / "model.zip")
    with pytest.raises(InputError, match="a wrapper that changes"):
        evaluated(tmp_path / "model.zip", trust=True)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: VecFrameStack(make_sb3_vec_env(WINDMILL, 1), 2), "stacked frames"),
        (lambda: gym.wrappers.NormalizeObservation(gym.make(WINDMILL)), "a wrapper rescaled"),
        (lambda: Changing(gym.make(WINDMILL), lambda seen: seen[::-1]), "a wrapper that changes"),
        (lambda: Changing(gym.make(WINDMILL), act=lambda action: 18 - action), "a wrapper that changes"),
        (lambda: VecChanging(make_sb3_vec_env(WINDMILL, 2), np.sqrt), "a wrapper that changes"),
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
