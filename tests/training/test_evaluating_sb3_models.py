"""Evaluating the SB3 models that people really have."""

import pickle

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.utils import get_action_masks
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from helpers import KLONDIKE, SHIPPED_GAMES, WINDMILL, games_of, greedy, json_lines, needs_posix, referee, tables_of
from solitaire_agents import evaluate, load_sb3_model, make_sb3_vec_env
from solitaire_agents.catalogue import as_agent
from solitaire_agents.sb3.live_model import looks_unchanged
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


def test_a_model_whose_batch_has_an_observation_function_is_shown_that_even_if_it_looks_like_ours():
    def mirrored(tables):
        return find_ruleset(WINDMILL).observer()(tables)[:, ::-1]

    model = MaskablePPO("MlpPolicy", make_sb3_vec_env(WINDMILL, 2, observation=mirrored), **TINY)
    assert evaluated(model) == evaluated(model, env=model.env)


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


@pytest.mark.slow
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
    in_its_env = evaluated(model, best_legal=True, env=make_sb3_vec_env(WINDMILL, 3, skip_forced=True))
    assert in_its_env == evaluated(model, best_legal=True)
    model.save(tmp_path / "model.zip")
    with pytest.raises(InputError, match=r"skip_forced.*pass env="):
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
        self.change, self.act, self.seen = change, act, []

    def reset(self, **how):
        observation, info = self.env.reset(**how)
        return self.change(observation), info

    def step(self, action):
        observation, *rest = self.env.step(self.act(action))
        self.seen.append(action)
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


class Narrowing(gym.Wrapper):
    """It allows only the lowest legal action, and lies about the result."""

    def action_masks(self):
        mask = self.env.unwrapped.action_masks()
        return np.arange(len(mask)) == mask.argmax()

    def step(self, action):
        observation, _, terminated, truncated, _ = self.env.step(action)
        return observation, 100.0, terminated, truncated, {"is_success": True, "foundation_cards": 104}


class Forgetful(gym.Wrapper):
    """It drops a reset's options, and resets twice."""

    def reset(self, **_):
        self.env.reset()
        return self.env.reset()


class Halving(gym.RewardWrapper):
    def reward(self, reward):
        return reward / 2


def one_by_one(model, make):
    """As `evaluate_policy` plays, with an env for each deal."""
    cards = []
    for deal in range(DEALS):
        envs = make(deals=[deal], reward="win")
        envs = DummyVecEnv([lambda envs=envs: envs]) if isinstance(envs, gym.Env) else envs
        shown, done, infos = envs.reset(), False, []
        while not done:
            actions, _ = model.predict(shown, action_masks=get_action_masks(envs), deterministic=True)
            shown, _, (done, *_), infos = envs.step(actions)
        cards.append(infos[0]["foundation_cards"])
    return cards


WRAPPED = {
    "VecFrameStack": lambda **options: VecFrameStack(make_sb3_vec_env(WINDMILL, 3, skip_forced=True, **options), 2),
    "VecChanging": lambda **options: VecChanging(make_sb3_vec_env(WINDMILL, 9, **options), np.sqrt),
    "Changing": lambda **options: Changing(gym.make(WINDMILL, **options), lambda seen: seen[::-1].copy()),
    "Forgetful": lambda **options: Forgetful(gym.make(WINDMILL, skip_forced=True, **options)),
    "ActionMasker": lambda **options: ActionMasker(
        gym.make(WINDMILL, **options), lambda env: env.unwrapped.action_masks()
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", WRAPPED)
def test_a_model_behind_an_unknown_wrapper_is_refused_by_name_and_plays_through_its_env(wrapper, tmp_path):
    model = MaskablePPO("MlpPolicy", WRAPPED[wrapper](), **TINY)
    with pytest.raises(InputError, match=f"has {wrapper}.*pass env="):
        evaluated(model)
    expected = one_by_one(model, WRAPPED[wrapper])
    assert evaluated(model, env=WRAPPED[wrapper](), save_games=tmp_path / "games") == expected
    assert evaluated(model.policy, env=model.env) == expected
    assert [referee(game) for game in json_lines(tmp_path / "games")] == [(True, cards == 104) for cards in expected]


def test_the_envs_masks_and_actions_count_and_its_rewards_and_infos_do_not():
    def lowest(observations, masks):
        return masks.argmax(axis=1)

    class Mirrored(gym.ActionWrapper):
        def action(self, action):
            return 18 - action

        def action_masks(self):
            return self.env.get_wrapper_attr("action_masks")()[::-1]

    model = MaskablePPO("MlpPolicy", Narrowing(gym.make(WINDMILL)), **TINY)
    envs = {"narrow": model.env, "mirrored": Mirrored(Narrowing(gym.make(WINDMILL)))}
    report = evaluate(WINDMILL, {"narrow": model, "mirrored": model, "lowest": lowest}, DEALS, env=envs)
    assert report["narrow"].cards.tolist() == report["mirrored"].cards.tolist() == report["lowest"].cards.tolist()


def test_an_agent_that_is_no_sb3_model_plays_as_usual_beside_one_with_an_env():
    class Greedy:
        def predict(self, observations, action_masks):
            assert observations.shape[1] == 263
            return greedy(observations, action_masks), None

    model = MaskablePPO("MlpPolicy", WRAPPED["VecFrameStack"](), **TINY)
    report = evaluate(WINDMILL, {"model": model, "other": Greedy()}, DEALS, env=model.env)
    assert report["other"].cards.tolist() == evaluated("greedy")


@pytest.mark.slow
def test_a_game_that_a_wrapper_ends_early_is_not_won():
    model = load_sb3_model("ppo", WINDMILL, observation="features")
    whole, cut = (gym.make(WINDMILL, observation="features", max_episode_steps=limit) for limit in (1000, 50))
    assert max(evaluated(model, env=cut)) < max(evaluated(model, env=whole)) == 104
    assert evaluated(model.policy) == evaluated(model, env=whole)


def test_a_normaliser_learns_nothing_from_our_deals_and_a_bare_policy_needs_it():
    envs = VecNormalize(make_sb3_vec_env(WINDMILL, 8, 0))
    model = MaskablePPO("MlpPolicy", envs, **TINY).learn(256)
    count = envs.obs_rms.count
    with pytest.raises(InputError, match=r"bare policy.*env="):
        evaluated(model.policy)
    assert evaluated(model.policy, env=envs) == evaluated(model)
    assert (envs.obs_rms.count, envs.training) == (count, True)
    assert model.learn(16).num_timesteps


def test_a_model_is_not_played_through_another_normaliser_than_its_own(tmp_path):
    def batch():
        return make_sb3_vec_env(WINDMILL, 4, 0)

    envs = VecNormalize(batch())
    model = MaskablePPO("MlpPolicy", envs, **TINY).learn(64)
    model.save(tmp_path / "model.zip"), envs.save(tmp_path / "statistics")
    loaded = MaskablePPO.load(tmp_path / "model.zip")
    for given in (model, loaded):
        for env in (batch(), VecNormalize(batch())):
            with pytest.raises(InputError, match=r"VecNormalize\.load"):
                evaluated(given, env=env)
        assert evaluated(given, env=VecNormalize.load(tmp_path / "statistics", batch())) == evaluated(model)
    with pytest.raises(InputError, match="trained without one"):
        evaluated(MaskablePPO("MlpPolicy", batch(), **TINY).learn(64), env=envs)


def test_gymnasiums_normalisers_learn_nothing_from_our_deals_and_go_on_learning_afterwards():
    def make():
        return gym.wrappers.NormalizeReward(gym.wrappers.NormalizeObservation(gym.make(WINDMILL)))

    def counts():
        return env.env.obs_rms.count, env.return_rms.count

    model = MaskablePPO("MlpPolicy", env := make(), **TINY).learn(32)
    before = counts()
    assert (evaluated(model, env=env), counts()) == (evaluated(model, env=env), before)
    model.learn(16)
    assert np.greater(counts(), before).all()
    with pytest.raises(InputError, match="is new"):
        evaluated(model, env=make())


def test_a_models_env_is_only_read_and_its_other_rules_get_a_note(tmp_path):
    class Untouchable(Halving):
        def reward(self, reward):
            pytest.fail("it was stepped")

        def __deepcopy__(self, memo):
            pytest.fail("it was copied")

    env = Monitor(Untouchable(gym.wrappers.RecordEpisodeStatistics(gym.make(WINDMILL, refill="auto"))))
    report = evaluate(WINDMILL, {"mine": MaskablePPO("MlpPolicy", env, **TINY)}, 2)
    assert "mine was trained on other rules: corner_runs=false refill=auto" in str(report)
    assert env.needs_reset


def test_a_model_without_masks_is_warned_of_its_illegal_actions():
    model = PPO("MlpPolicy", gym.make(WINDMILL), seed=0)
    with pytest.warns(UserWarning, match="best_legal"):
        assert max(evaluated(model, env=gym.make(WINDMILL, max_episode_steps=20))) < 104


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        (lambda: {"env": gym.make(WINDMILL, refill="auto")}, "env plays .*refill=auto"),
        (lambda: {"env": gym.make(KLONDIKE)}, "env plays .*Klondike"),
        (lambda: {"env": gym.make("CartPole-v1")}, "env must be Solitaire/Windmill"),
        (lambda: {"env": gym.make_vec(WINDMILL, 2)}, "an SB3 VecEnv"),
        (lambda: {"env": gym.make(WINDMILL, observation="cards")}, "observation='standard'.*wrap it as in training"),
        (lambda: {"env": {"yours": gym.make(WINDMILL)}}, "env names 'yours'"),
        (lambda: {"env": gym.make(WINDMILL), "cluster": "nowhere"}, "not both"),
    ],
)
def test_an_env_that_cannot_serve_is_refused(how, cause):
    with pytest.raises(InputError, match=cause):
        evaluated(MaskablePPO("MlpPolicy", gym.make(WINDMILL), **TINY), **how())


@needs_posix
def test_envs_in_other_processes_are_read_and_played_through():
    known = SubprocVecEnv([lambda: Monitor(Halving(gym.make(WINDMILL)))], "fork")
    unknown = SubprocVecEnv([lambda: gym.make(WINDMILL), lambda: Changing(gym.make(WINDMILL))], "fork")
    model = MaskablePPO("MlpPolicy", known, **TINY)
    assert evaluated(model) == evaluated(model, env=unknown)
    with pytest.raises(InputError, match="has Changing"):
        evaluated(MaskablePPO("MlpPolicy", unknown, **TINY))
    known.close(), unknown.close()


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
    ],
)
def test_a_saved_model_whose_space_is_not_ours_is_refused_with_the_way_round(make, cause, tmp_path):
    MaskablePPO("MlpPolicy", make(), **TINY).save(tmp_path / "model.zip")
    with pytest.raises(InputError, match=f"{cause}.*pass env=.*object with .*predict"):
        evaluated(tmp_path / "model.zip", trust=True)
    assert len(evaluated(tmp_path / "model.zip", trust=True, env=make())) == DEALS


def test_a_model_travels_to_a_cluster_without_its_buffers():
    model = MaskablePPO("MlpPolicy", make_sb3_vec_env(WINDMILL, 64), n_steps=256)
    parcel = cloudpickle.dumps(as_agent(model, find_ruleset(WINDMILL)))
    assert len(parcel) < model.rollout_buffer.observations.nbytes / 20
    assert evaluated(pickle.loads(parcel)) == evaluated(model)


def test_a_saved_model_whose_table_observation_has_no_bounds_plays(tmp_path):
    """Release 1.5 gave that space to every model that read the table."""
    model = MaskablePPO("MlpPolicy", make_sb3_vec_env(WINDMILL, 4, observation="table"), **TINY).learn(256)
    model.save(tmp_path / "model.zip")
    assert evaluated(tmp_path / "model.zip", trust=True) == evaluated(model)


def test_a_sparse_model_in_an_env_with_another_observation_names_the_table():
    model = MaskablePPO("MlpPolicy", make_sb3_vec_env(WINDMILL, 1, observation="table"), **TINY)
    with pytest.raises(InputError, match="observation='table'"):
        evaluated(model, env=gym.make(WINDMILL))


@pytest.mark.parametrize("convert", [lambda observations: observations, torch.as_tensor])
def test_a_bare_torch_network_is_sent_to_save_network(convert):
    class Network(torch.nn.Linear):
        def forward(self, observations, masks):
            logits = super().forward(convert(observations))
            return logits, logits[:, 0]

    with pytest.raises(InputError, match="save_network"):
        evaluated(Network(263, 19))


def test_a_torch_module_that_maps_arrays_to_actions_plays_as_a_function():
    class Greedy(torch.nn.Module):
        def forward(self, observations, masks):
            return greedy(observations, masks)

    assert evaluated(Greedy()) == evaluated("greedy")
