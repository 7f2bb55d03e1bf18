"""Playing policies that have a hidden state: `choose`, `evaluate(env=)` and the hints of `play`."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import RecurrentPPO

from helpers import SHIPPED_GAMES, WINDMILL, greedy, legal, lively, play
from solitaire_agents import evaluate, load_agent, make_sb3_vec_env
from solitaire_agents.networks.memory import MemoryAgent, MemoryNetwork
from solitaire_env import InputError
from solitaire_env.core.registry import find_ruleset


class Counter(MemoryNetwork):
    """Its hidden state is the number of positions that it has been shown in this episode."""

    observation, state_size, count = "standard", 1, 0

    def __init__(self, env_id):
        self.actions = find_ruleset(env_id).action_count

    def step(self, tables, starts, state):
        self.count = state[0, 0] + 1
        return np.zeros((len(tables), self.actions)), state + 1


class CountingModel:
    """The same, as an object with `predict`."""

    skip_forced, count = True, 0

    def predict(self, observations, state, episode_start, deterministic, action_masks):
        assert state is None or not episode_start.any()
        self.count = 1 if state is None else state[0].item() + 1
        return greedy(observations, action_masks), (np.full((1, 1), self.count),)


@pytest.fixture(params=["network", "predict"])
def counting(request):
    """Makes an agent that skips forced moves, and returns it with the object that holds its count."""

    def make(env_id):
        if request.param == "network":
            return MemoryAgent(network := Counter(env_id), skip_forced=True), network
        return load_agent(model := CountingModel(), env_id), model

    return make


def decisions(env_id, deal):
    """The tables of one episode at which an env with `skip_forced` asks for an action."""
    env = gym.make(env_id, skip_forced=True)
    return [env.unwrapped.table for _ in play(env, deal)][:-1]


@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_choose_accepts_every_gap_that_forced_moves_explain(counting, env_id):
    agent, counter = counting(env_id)
    for deal in range(5):
        for count, table in enumerate(decisions(env_id, deal), 1):
            assert agent.choose(table) == agent.choose(table)
            assert counter.count == count


def test_choose_accepts_a_long_run_of_forced_draws():
    """Twenty cards that fit nowhere are drawn in a row. They could have come in too many orders to try each."""
    ranks = "3456789TJQ"
    sails = ["3C", "4C", "5C", "6C", "7C", "8C", "9C", "TC"]
    draws = np.random.default_rng(0).permutation([rank + suit for rank in ranks for suit in "DH"]).tolist()
    pack = [rank + suit for rank in "A2" + ranks + "K" for suit in "CDHS"] * 2
    for card in (start := ["AC", *sails, *draws, "2C"]):
        pack.remove(card)
    env, agent = gym.make(WINDMILL, skip_forced=True), MemoryAgent(network := Counter(WINDMILL), skip_forced=True)
    env.reset(options={"pack": start + pack})
    env.step(agent.choose(env))
    agent.choose(env)
    assert (env.unwrapped.table["moves"], network.count) == (21, 2)


@pytest.mark.parametrize("missed", [1, 6])
@pytest.mark.parametrize("env_id", SHIPPED_GAMES)
def test_choose_rejects_a_position_after_decisions_that_it_never_saw(counting, env_id, missed):
    agent, _ = counting(env_id)
    tables = max((decisions(env_id, deal) for deal in range(20)), key=len)
    for table in tables[:2]:
        agent.choose(table)
    with pytest.raises(InputError, match="does not follow"):
        agent.choose(tables[2 + missed])


def test_an_env_that_is_reset_to_a_mid_game_table_starts_a_new_episode(counting):
    agent, counter = counting(WINDMILL)
    env = gym.make(WINDMILL, skip_forced=True)
    _, info = env.reset(seed=0, options={"position": decisions(WINDMILL, 0)[9]})
    assert agent.choose(env) in legal(info)
    env.step(lively(info["action_mask"], np.random.default_rng(0)))
    agent.choose(env)
    assert counter.count == 2


def test_the_env_and_evaluate_give_the_same_first_tops_observation_of_a_mid_game_table():
    def note(observations, masks):
        seen.append(observations[0].copy())
        return greedy(observations, masks)

    seen, table = [], decisions(WINDMILL, 0)[9]
    evaluate(WINDMILL, note, [table], observation="tops", bound="none")
    single, _ = gym.make(WINDMILL, observation="tops").reset(options={"position": table})
    (pooled,), _ = gym.make_vec(WINDMILL, 1, observation="tops", deals=[table]).reset()
    assert single.tolist() == pooled.tolist() == seen[0].tolist()


@pytest.mark.parametrize("skip_forced", [False, True])
def test_evaluate_rejects_an_env_that_would_change_a_recurrent_models_skip_forced(skip_forced):
    trained_in, other = (make_sb3_vec_env(WINDMILL, 1, skip_forced=skip) for skip in (skip_forced, not skip_forced))
    declared = CountingModel()
    declared.observation_space, declared.skip_forced = trained_in.observation_space, skip_forced
    for model in (RecurrentPPO("MlpLstmPolicy", trained_in, policy_kwargs={"lstm_hidden_size": 4}), declared):
        with pytest.raises(InputError, match=f"trained with skip_forced={skip_forced}, but env has"):
            evaluate(WINDMILL, model, 1, env=other, best_legal=True, bound="none")


def test_a_hint_shows_an_object_with_predict_the_episode_so_far(cli):
    Path("remembering.py").write_text(
        "class Model:\n"
        "    def predict(self, observations, state, episode_start, deterministic, action_masks):\n"
        "        self.starts = (*(state or ()), bool(episode_start[0]))\n"
        "        return action_masks.argmax(axis=1), self.starts\n"
        "model = Model()"
    )
    assert cli("play windmill --deal 0 --agent remembering:model", "1h11hq").out.count("Hint: ") == 2
    assert sys.modules.pop("remembering").model.starts == (True, False, False, False)
