"""Training, storing and playing recurrent networks."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.env_util import make_vec_env
from torch import nn

from examples.gru import Remembers
from helpers import EAGLE_WING, KLONDIKE, WINDMILL, greedy
from small_runs import SMALL_RECURRENT
from solitaire_agents import (
    benchmark,
    evaluate,
    load_agent,
    load_network,
    load_sb3_model,
    load_value,
    make_sb3_vec_env,
    save_network,
    train,
)
from solitaire_agents.games.windmill import memorynet
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env import InputError, read_games

RECIPE, TRACK = "windmill-memory-quick", "windmill-tops-4M"
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


class Echo(nn.Module):
    """Its moves depend on every position that it has been shown."""

    def __init__(self, inputs, actions):
        super().__init__()
        self.state_size = 8
        self.read = nn.Linear(inputs, 8)
        self.head = nn.Linear(8, actions + 1)

    def remember(self, state, seen, starts):
        return 0.9 * state.roll(1, dims=1) * ~starts[:, None] + seen

    def forward(self, observations, masks, starts, state):
        states = []
        for seen, begins in zip(self.read(observations), starts, strict=True):
            states.append(state := self.remember(state, seen, begins))
        output = self.head(torch.stack(states).sin())
        return output[..., 1:], output[..., 0], state


@torch.no_grad()
def played_by_hand(network, env, deal):
    observation, info = env.reset(options={"deal": deal})
    state, ended, starts = torch.zeros(1, network.state_size), False, True
    while not ended:
        masks = torch.tensor(info["action_mask"] == 1)[None, None]
        logits, _, state = network(torch.tensor(observation)[None, None], masks, torch.tensor([[starts]]), state)
        observation, _, ended, _, info = env.step(int(logits.masked_fill(~masks, -np.inf).argmax()))
        starts = False
    return info["foundation_cards"], int(env.unwrapped.table["moves"])


def played(agent, env_id, deals=6, **how):
    Path("games.jsonl").unlink(missing_ok=True)
    cards = evaluate(env_id, {"it": agent}, deals, save_games="games.jsonl", bound="none", **how)["it"].cards.tolist()
    return list(zip(cards, (len(game.actions) for game in read_games("games.jsonl")), strict=True))


def chosen(agent, env, deal):
    env.reset(options={"deal": deal})
    ended = False
    while not ended:
        _, _, ended, _, info = env.step(agent.choose(env))
    return info["foundation_cards"], int(env.unwrapped.table["moves"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "observation", "skip_forced"),
    [(WINDMILL, "tops", False), (WINDMILL, "standard", True), (KLONDIKE, "cards", True), (EAGLE_WING, "cards", False)],
)
def test_everything_that_plays_a_network_keeps_one_state_for_each_game(env_id, observation, skip_forced):
    how = {"observation": observation, "skip_forced": skip_forced}
    run = train(RECIPE, "run", game=env_id, network=Echo, **how, **SMALL_RECURRENT)
    network, env = load_network("run"), gym.make(env_id, **how)
    expected = [played_by_hand(network, env, deal) for deal in range(6)]
    save_network("saved.safetensors", network, env_id, **how)
    model = load_sb3_model("run")
    assert all(played(agent, env_id) == expected for agent in (run.agent, "saved.safetensors", model))
    assert played("run", env_id, chunk_size=4, threads=2) == played(model, env_id, env=env) == expected
    for env in (gym.make(env_id, skip_forced=skip_forced), gym.make(env_id)):
        assert [chosen(run.agent, env, deal) for deal in range(3)] == expected[:3]


def two_numbers(tables):
    return np.zeros((len(tables), 2))


@pytest.mark.slow
def test_a_task_that_needs_a_memory_is_learned():
    """The fifth move must repeat a cue that only the first observation shows."""

    class Task(gym.Env):
        observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
        action_space = gym.spaces.Discrete(19)

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            self.cue, self.moves = self.np_random.integers(2), 0
            return np.float32([2 * self.cue - 1, 0]), {}

        def step(self, action):
            self.moves += 1
            is_over = self.moves == 5
            return np.float32([0, self.moves / 5]), float(is_over and action == self.cue), is_over, False, {}

        def action_masks(self):
            return np.arange(19) < 2

    def share_right():
        envs = make_vec_env(Task, 100, seed=99)
        seen, state, masks = envs.reset(), None, np.tile(Task().action_masks(), (100, 1))
        for step in range(5):
            actions, state = model.predict(seen, state, np.full(100, step == 0), deterministic=True, action_masks=masks)
            seen, rewards, _, _ = envs.step(actions)
        return rewards.mean()

    how = {"observation": two_numbers, "network_kwargs": {"width": 16}, "gamma": 0.9}
    model = load_sb3_model(train(RECIPE, network=Remembers, **how, **SMALL_RECURRENT).folder)
    model.set_env(make_vec_env(Task, 16, seed=0))
    model.lr_schedule = lambda _: 1e-2
    torch.manual_seed(0)
    assert share_right() < 0.7
    model.learn(256 * 30)
    assert share_right() == 1


def test_choose_begins_afresh_and_refuses_a_position_that_does_not_follow():
    agent = train(RECIPE, network=Echo, **SMALL_RECURRENT).agent
    env, other = gym.make(WINDMILL), gym.make(WINDMILL)
    other.reset(options={"deal": 1, "actions": [0] * 3})
    with pytest.raises(InputError, match="does not follow"):
        agent.choose(other)
    env.reset(options={"deal": 0})
    for _ in range(2):
        assert agent.choose(env) == agent.choose(env.unwrapped.table)
        env.step(0)  # Any legal move may be made.
    agent.choose(env)
    with pytest.raises(InputError, match="does not follow"):
        agent.choose(other)  # It is one move later, in another game.
    env.step(0), env.step(0)
    with pytest.raises(InputError, match="does not follow"):
        agent.choose(env)
    assert [chosen(agent, env, 0)] == played(agent, WINDMILL, 1)


@pytest.mark.slow
def test_a_run_with_a_memory_resumes_is_watched_hints_and_enters_its_track(cli):
    train(RECIPE, "run", network=Echo, **SMALL_RECURRENT)
    assert train("run", resume=True, total_steps=768).metrics["decisions"].tolist() == [256, 512, 768]
    assert cli("watch windmill --agent run --gif game.gif").code == 0
    assert "Hint: " in cli("play windmill --deal 0 --agent run", "1\n1\nh\nq\n").out
    entry = benchmark(TRACK, "run", steps=256, seeds=[0], test_deals=20, split="validation", out="try.json")
    assert entry.hyperparameters["skip_forced"] is False
    last = max(RunFolder("try-runs/seed-0").checkpoints())
    assert entry.won[0].tolist() == evaluate(WINDMILL, {"it": last}, 20, "validation")["it"].won.tolist()
    assert "heuristic (sees the whole waste)" in cli(f"leaderboard {TRACK} try.json").out


def test_a_trial_of_the_track_skips_no_move():
    def learn(trial):
        assert not trial.make().unwrapped.skip_forced
        return lambda observations, masks: (forced.append((masks.sum(axis=1) == 1).any()), greedy(None, masks))[1]

    forced = []
    benchmark(TRACK, learn, steps=1, seeds=[0], test_deals=2)
    assert np.mean(forced) > 0.5


class NeverForgets(Echo):
    def remember(self, state, seen, starts):
        return 0.9 * state + seen


class ReadsAhead(Echo):
    def forward(self, observations, masks, starts, state):
        return super().forward(observations + observations.mean(dim=0), masks, starts, state)


class KeepsNoState(Echo):
    def forward(self, observations, masks, starts, state):
        return super().forward(observations, masks, starts, state)[:2]


class WrongState(Echo):
    def forward(self, observations, masks, starts, state):
        logits, values, state = super().forward(observations, masks, starts, state)
        return logits, values, state[None]


class FaintlyRemembers(Remembers):
    def forward(self, observations, masks, starts, state):
        return super().forward(observations, masks, starts & False, state)


class MixesGames(Echo):
    def forward(self, observations, masks, starts, state):
        return super().forward(observations.cumsum(dim=1), masks, starts, state)


class HasNoSize(Echo):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        del self.state_size


class LosesItsState(Remembers):
    def forward(self, observations, masks, starts, state):
        return *super().forward(observations, masks, starts, state)[:2], 0 * state


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"network": NeverForgets}, "does not forget"),
        ({"network": FaintlyRemembers}, "does not forget"),
        ({"network": LosesItsState}, "one step at a time"),
        ({"network": MixesGames}, "One sample reads another"),
        ({"network": HasNoSize}, "needs the attribute state_size"),
        ({"network": ReadsAhead}, "one step at a time"),
        ({"network": KeepsNoState}, "three tensors"),
        ({"network": WrongState}, "for its state"),
        ({"batch_size": 72}, r"batch_size \(72\) must be a multiple of n_steps"),
        ({"skip_forced": True}, "cannot go with skip_forced"),
    ],
)
def test_what_cannot_train_is_refused_before_any_folder_is_made(how, cause):
    with pytest.raises(InputError, match=cause):
        train(RECIPE, **SMALL_RECURRENT | how)
    assert not list(Path().iterdir())


def test_what_cannot_carry_a_state_is_refused_by_name():
    train(RECIPE, "run", network=Echo, reward="win", **SMALL_RECURRENT)
    with pytest.raises(InputError, match="is a recurrent network"):
        load_value("run", "windmill")
    model = load_sb3_model("run")
    with pytest.raises(InputError, match="evaluate_policy and MaskableEvalCallback drop the state"):
        evaluate_policy(model, model.env, 1)
    model.save("model.zip")
    assert played("model.zip", WINDMILL, trust=True) == played("run", WINDMILL)
    with pytest.raises(InputError, match="load_sb3_model"):
        MaskablePPO.load("model.zip", make_sb3_vec_env(WINDMILL, 16, observation="tops")).learn(1)


def test_the_fingerprint_notices_a_change_to_the_memory_alone(monkeypatch):
    train(RECIPE, "run", network=Echo, **SMALL_RECURRENT)
    monkeypatch.setattr(Echo, "remember", lambda self, state, seen, starts: 0.5 * state * ~starts[:, None] + seen)
    with pytest.raises(InputError, match="not the network that was trained"):
        load_agent("run", "windmill")


def test_the_fingerprint_notices_a_change_to_the_state_that_is_returned(monkeypatch):
    train(RECIPE, "run", network=Echo, **SMALL_RECURRENT)
    forward = Echo.forward
    monkeypatch.setattr(Echo, "forward", lambda self, *inputs: (*forward(self, *inputs)[:2], inputs[-1]))
    with pytest.raises(InputError, match="not the network that was trained"):
        load_agent("run", "windmill")


class CallsItsInputsAState(nn.Module):
    def __init__(self, state_size, action_size):
        super().__init__()
        self.state_size = state_size
        self.head = nn.Linear(state_size, action_size + 1)

    def forward(self, observations, masks):
        return self.head(observations)[:, 1:], self.head(observations)[:, 0]


def test_a_module_that_takes_no_state_has_no_memory_whatever_its_attributes():
    env = gym.make(WINDMILL)
    env.reset(options={"deal": 0, "actions": [0, 0]})
    action = train(RECIPE, network=CallsItsInputsAState, **SMALL_RECURRENT).agent.choose(env)
    assert env.unwrapped.action_masks()[action]


def test_our_stack_starts_with_no_preference():
    assert not any(weight.any() for weight in memorynet.Stack(8).parameters())


@pytest.mark.learns
def test_our_stack_learns_to_keep_the_waste():
    run = train(RECIPE, total_steps=600_000, final_learning_rate=3e-3, validation_deals=10, test_deals=0)
    network = load_network(RunFolder(run.folder).checkpoints()[-1])
    envs = gym.make_vec(WINDMILL, 64, observation="tops")
    (observations, infos), state = envs.reset(seed=0), torch.zeros(64, network.state_size)
    for _ in range(60):
        observations, *_, infos = envs.step(greedy(None, infos["action_mask"]))
        masks, starts = torch.tensor(infos["action_mask"] == 1), torch.full((1, 64), False)
        state = network(torch.tensor(observations)[None], masks[None], starts, state)[2]
    beneath = envs.tables["waste"][:, 1:4] % 16
    recalled = 1 + state.unflatten(1, (-1, 13))[:, 1:4].argmax(dim=2).numpy()
    assert np.mean((recalled == beneath)[beneath > 0]) > 0.95


def test_predict_requires_the_episode_starts_and_takes_a_float64_state():
    model = load_sb3_model(train(RECIPE, network=Echo, **SMALL_RECURRENT).folder)
    seen, masks = model.env.reset(), model.env.action_masks()
    _, state = model.predict(seen, episode_start=np.ones(16, bool), action_masks=masks)
    for given in ({}, {"state": state}):
        with pytest.raises(InputError, match="needs episode_start"):
            model.predict(seen, action_masks=masks, **given)
    later = {"episode_start": np.zeros(16, bool), "action_masks": masks}
    doubled = (state[0].astype(np.float64),)
    assert np.array_equal(model.predict(seen, doubled, **later)[1][0], model.predict(seen, state, **later)[1][0])


class TakesOptions(CallsItsInputsAState):
    def forward(self, observations, masks, temperature=1.0, verbose=False):
        return super().forward(observations / temperature, masks)


class HasDefaults(Echo):
    def forward(self, observations, masks, dones=None, hidden=None):
        if hidden is None:
            return self.head(self.read(observations))[:, 1:], self.head(self.read(observations))[:, 0]
        return super().forward(observations, masks, dones, hidden)


@pytest.mark.parametrize(("network", "state_size"), [(TakesOptions, 0), (HasDefaults, 8)])
def test_optional_arguments_do_not_decide_whether_a_module_is_recurrent(network, state_size):
    assert load_sb3_model(train(RECIPE, network=network, **SMALL_RECURRENT).folder).policy.state_size == state_size


class Constant(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.slots = nn.Parameter(torch.ones(depth, 13))

    def forward(self, numbers, last_action, starts, slots):
        return self.slots.expand(*starts.shape, -1, -1)

    def recall(self, slots):
        return slots[:, :, : memorynet.RECALLED]


class WithMyCore(memorynet.MemoryNet):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions, core=Constant)


@pytest.mark.parametrize(
    ("how", "weight", "has_forecast"),
    [
        ({"network_kwargs": {"core": "gru"}}, "gru.cell.weight_hh", True),
        ({"network_kwargs": {"forecast_weight": 0, "ppo_trains_core": True}}, "stack.gates", False),
        ({"network": WithMyCore}, "core.slots", True),
    ],
)
def test_memorynets_core_can_be_swapped_and_its_loss_turned_off(how, weight, has_forecast):
    run = train(RECIPE, **how, **SMALL_RECURRENT, checkpoint_seconds=0)
    before, after = (load_network(path).state_dict()[weight] for path in RunFolder(run.folder).checkpoints())
    assert not before.equal(after)
    assert ("forecast_loss" in run.metrics) == has_forecast


@pytest.mark.slow
def test_the_shipped_memorynet_beats_the_heuristic_which_sees_the_whole_waste():
    report = evaluate(WINDMILL, ["heuristic", "memorynet"], 200)
    assert report.compare("memorynet", "heuristic").interval[0] > 0
    assert isinstance(load_network("memorynet", "windmill"), memorynet.MemoryNet)
