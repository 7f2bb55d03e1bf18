import copy
import json
import pickle
import random
from itertools import product
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback

from examples.gru import Remembers
from helpers import KLONDIKE, greedy, needs_posix
from solitaire_agents import Trial, benchmark, evaluate, load_agent, merge_entries, read_entry, save_network, train
from solitaire_agents.benchmarking import running
from solitaire_agents.benchmarking.tracks import TRACKS
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.ppo.learner import PPOLearner
from solitaire_agents.training.trainer import Trainer
from solitaire_env import InputError, with_mask

TRACK = "klondike-cards-4M"
QUICK = {"seeds": [0], "test_deals": 50}
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setitem(TRACKS, TRACK, TRACKS[TRACK]._replace(steps=40_000, validation_deals=20))


def lowest(observations, masks):
    assert observations.shape[1] == 424
    return masks.argmax(axis=1)


def two_policies(trial):
    envs = trial.make_vec(10, reward="win")
    envs.reset()
    yield lowest
    envs.step(np.zeros(10, int))
    yield greedy


def test_the_tracks_never_change():
    assert [tuple(track) for track in TRACKS.values()] == [
        (
            f"{game.lower()}-{observation}-4M",
            f"Solitaire/{game}-v0",
            observation,
            4_000_000,
            (0, 1, 2, 3, 4),
            10_000,
            1000,
        )
        for game, observation in [*product(("Windmill", "Klondike"), ("features", "cards")), ("Windmill", "tops")]
    ]
    assert [track.skip_forced for track in TRACKS.values()] == [True, True, True, True, False]


def test_each_policy_is_validated_and_the_last_is_tested_and_saved():
    entry = benchmark(TRACK, two_policies, "mine", **QUICK)
    assert entry.won.tolist() == [evaluate(KLONDIKE, "greedy", 50)["greedy"].won.tolist()]
    rates = evaluate(KLONDIKE, {"a": lowest, "b": greedy}, 1000, "validation", observation="cards")
    assert (entry.curves[0].tolist(), entry.steps, entry.is_official) == (
        [[0, rates["a"].win_rate], [10, rates["b"].win_rate]],
        10,
        False,
    )
    entry.save("mine.json")
    assert str(read_entry("mine.json")) == str(entry)
    assert benchmark(TRACK, lambda trial: greedy, **QUICK).win_rate == entry.win_rate
    assert [path.name for path in Path().iterdir()] == ["mine.json"]


def test_all_envs_draw_on_one_budget_and_a_step_past_it_is_refused():
    trial = Trial(TRACKS[TRACK]._replace(steps=9), 0, lambda _: None)
    env, envs, sb3 = trial.make(), trial.make_vec(2), trial.make_sb3_vec_env(3)
    assert env.reset()[0].shape == envs.reset()[0].shape[1:] == sb3.reset().shape[1:] == (424,)
    assert env.unwrapped.skip_forced
    for step in (lambda: env.unwrapped.step(0), lambda: copy.deepcopy(envs).step([0, 0]), lambda: sb3.step([0] * 3)):
        step()
    sb3.step([0] * 3)
    assert (trial.steps, trial.steps_left) == (9, 0)
    before = envs.tables, sb3.tables, env.unwrapped.table
    with pytest.raises(InputError, match="allows 9 steps"):
        envs.step([0, 0])
    assert env.step(0)[1:4] == (0, False, True)
    _, rewards, dones, infos = sb3.step([0] * 3)
    assert (rewards.any(), dones.all(), all(info["TimeLimit.truncated"] for info in infos)) == (False, True, True)
    assert all(map(np.array_equal, before, (envs.tables, sb3.tables, env.unwrapped.table)))
    with pytest.raises(InputError, match="allows 9 steps"):
        while True:
            env.step(0)
    assert trial.steps == 9


@pytest.mark.parametrize(
    ("cheat", "message"),
    [
        (lambda trial: trial.make(deals=[0]), "does not let you set deals"),
        (lambda trial: trial.make_vec(2, observation="features"), "does not let you set observation"),
        (lambda trial: trial.make_sb3_vec_env(2, draw=1), "does not let you set draw"),
        (lambda trial: trial.make().reset(options={"deal": 0}), "their own train deals"),
        (lambda trial: trial.make_vec(2).reset(options={"pack": []}), "their own train deals"),
        (lambda trial: ((envs := trial.make_sb3_vec_env(1)).set_options({"deal": 0}), envs.reset()), "own train deals"),
        (lambda trial: pickle.dumps(trial.make()), "another process"),
        (lambda trial: load_agent("heuristic", KLONDIKE), "may see only the track's observation"),
        (lambda trial: "expert", "may see only the track's observation"),
        (lambda trial: None, "must yield or return a policy"),
        ("klondike-moves-quick", "reads the table"),
        ("klondike-value-quick", "only PPO"),
        ("windmill-quick", "another game"),
    ],
)
def test_what_the_rules_forbid_is_refused(cheat, message):
    with pytest.raises(InputError, match=message):
        benchmark(TRACK, cheat, **QUICK)


def test_a_recipe_enters_by_being_trained_and_its_last_weights_are_scored(small_budget, cli):
    line = f"benchmark {TRACK} klondike-quick --seeds 3 --test-deals 200 --steps 35000 --out a.json"
    assert "not official" in cli(line).out
    entry = read_entry("a.json")
    assert (entry.steps, entry.budget) == (2 * 2048 * 8, 35_000)
    assert (entry.engineered, entry.code) == (False, "configs/klondike-quick.toml")
    assert (entry.hyperparameters["observation"], entry.hyperparameters["n_envs"]) == ("cards", 2048)

    run = train(out="a-runs/seed-3", resume=True)
    assert entry.curves[0].T.tolist() == [run.metrics[key].tolist() for key in ("decisions", "validation_win_rate")]
    assert any((run.folder / "tensorboard").iterdir())
    last = evaluate(KLONDIKE, {"last": max(run.folder.glob("checkpoints/*"))}, 200)["last"]
    assert entry.won[0].tolist() == last.won.tolist()
    assert "at least one update" in cli(f"benchmark {TRACK} klondike-quick --steps 9 --out b.json").err


def test_a_recipes_seed_goes_on_from_its_checkpoint_but_not_with_another_config(small_budget, monkeypatch):
    def recipe(rate, steps=1024):
        Path("mine.toml").write_text(f'game = "klondike"\nn_envs = 8\ncheckpoint_seconds = 0\nlearning_rate = {rate}')
        return benchmark(TRACK, "mine.toml", out="mine.json", steps=steps, resume=True, **QUICK)

    def update(self, done):
        shares.append(done)
        if shares == [0, 0.25, 0.5]:
            raise KeyboardInterrupt
        return real(self, done)

    shares, real = [], PPOLearner.update
    monkeypatch.setattr(PPOLearner, "update", update)
    with pytest.raises(KeyboardInterrupt):
        recipe(0.01)
    with pytest.raises(InputError, match=r"has learning_rate = 0\.01"):
        recipe(0.02)
    with pytest.raises(InputError, match="has total_steps = 1024"):
        recipe(0.01, steps=2048)
    assert (recipe(0.01).curves[0][:, 0].tolist(), shares) == ([256, 512, 768, 1024], [0, 0.25, 0.5, 0.5, 0.75])


def tiny_recipe():
    Path("tiny.toml").write_text('game = "klondike"\nn_envs = 8\ncheckpoint_seconds = 0\nlearning_rate = 0.01')
    return "tiny.toml"


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_seeds_folder_plays_the_last_weights_even_if_earlier_ones_validated_better(
    is_resumed, small_budget, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    def enter():
        return benchmark(TRACK, tiny_recipe(), out="mine.json", steps=768, resume=True, **QUICK)

    monkeypatch.setattr(Trainer, "_win_rate", lambda self, agent: 1 - self.learner.steps / 1024)
    if is_resumed:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("solitaire_agents.benchmarking.recipes.read_curve", interrupt)
            enter()
    entry = enter()
    folder = Path("mine-runs/seed-0")
    played, last = Weights.read(folder / "weights.safetensors"), Weights.read(max(folder.glob("checkpoints/*")))
    assert all(np.array_equal(array, last.arrays[name]) for name, array in played.arrays.items())
    assert (played.about["decisions"], played.about["validation_win_rate"]) == (768, entry.curves[0][-1, 1])
    assert evaluate(KLONDIKE, {"run": folder}, 50)["run"].won.tolist() == entry.won[0].tolist()


def test_overrides_reach_the_run_and_show_in_the_entrys_name_and_hyperparameters(small_budget, cli):
    Path("wide.py").write_text(
        "from torch import nn\n"
        "class Net(nn.Module):\n"
        "    def __init__(self, inputs, actions, width=4):\n"
        "        super().__init__()\n"
        "        self.layers = nn.Sequential(nn.Linear(inputs, width), nn.Linear(width, actions + 1))\n"
        "    def forward(self, observations, masks):\n"
        "        outputs = self.layers(observations)\n"
        "        return outputs[:, 1:], outputs[:, 0]\n"
    )
    line = f"benchmark {TRACK} {tiny_recipe()} --seeds 0 --test-deals 5 --steps 256 --out a.json"
    assert cli(f"{line} --set network_kwargs.width=6 n_envs=4 --set network=wide:Net").code == 0
    entry = read_entry("a.json")
    assert entry.name == "tiny.toml (n_envs=4, network=wide:Net, network_kwargs.width=6)"
    assert (entry.hyperparameters["n_envs"], entry.hyperparameters["network_kwargs"]) == (4, {"width": 6})
    assert entry.curves[0][:, 0].tolist() == [128, 256]
    assert (6, 424) in [
        array.shape for array in Weights.read(Path("a-runs/seed-0/weights.safetensors")).arrays.values()
    ]


def test_overrides_are_recorded_beside_given_hyperparameters_and_unnamed_rewards_do_not_merge(small_budget):
    def enter(seed):
        overrides = {"ent_coef": 0.5, "reward": lambda before, after: after["moves"] * seed}
        how = {"seeds": [seed], "test_deals": 2, "steps": 256, "hyperparameters": {"note": "mine"}}
        return benchmark(TRACK, tiny_recipe(), overrides=overrides, **how)

    first = enter(0)
    assert (first.hyperparameters["note"], first.hyperparameters["ent_coef"]) == ("mine", 0.5)
    with pytest.raises(InputError, match="unnamed"):
        merge_entries([first, enter(1)])


@pytest.mark.parametrize(
    ("entrant", "overrides", "message"),
    [
        ("klondike-quick", {"observation": "features"}, "observation cannot be overridden"),
        ("klondike-quick", {"rules": {"draw": 1}}, "rules cannot be overridden"),
        ("klondike-quick", {"total_steps": 10}, "total_steps cannot be overridden.*--steps"),
        ("klondike-quick", {"seed": 3}, "seed cannot be overridden.*--seeds"),
        ("klondike-quick", {"start_from": "ppo"}, "start_from is not allowed"),
        ("klondike-quick", {"train_deals": np.arange(3)}, "train_deals is not allowed"),
        ("klondike-quick", {"ent_cof": 0.1}, "ent_cof"),
        ("klondike-quick", ["ent_coef=0.1"], "overrides must be a dict"),
        (two_policies, {"ent_coef": 0.1}, "ent_coef cannot be overridden.*is a function"),
    ],
)
def test_overrides_that_cannot_apply_are_rejected_by_name(entrant, overrides, message):
    with pytest.raises(InputError, match=message):
        benchmark(TRACK, entrant, overrides=overrides, out="mine.json", **QUICK)
    assert not list(Path().iterdir())


def test_parallel_limits_the_seeds_that_run_at_once_and_a_failure_spares_the_later_seeds(monkeypatch):
    def run_seeds(jobs, *arguments):
        batches.append(list(jobs))
        real(jobs, *arguments)

    def learn(trial):
        if trial.seed == 1:
            raise ZeroDivisionError
        return greedy

    batches, real = [], running.run_seeds
    monkeypatch.setattr(running, "run_seeds", run_seeds)
    with pytest.raises(ZeroDivisionError):
        benchmark(TRACK, learn, seeds=[0, 1, 2], test_deals=2, parallel=2, out="mine.json")
    assert batches == [[0, 1], [2]]
    assert sorted(path.parent.name for path in Path("mine-runs").glob("*/entry.json")) == ["seed-0", "seed-2"]


@pytest.mark.slow
def test_a_smaller_budget_is_kept_to_and_is_never_official():
    def learn(trial):
        assert trial.steps_left == 7
        return greedy

    entry = benchmark(TRACK, learn, steps=7)
    assert (entry.budget, entry.seeds, entry.deals, entry.is_official) == (7, [0, 1, 2, 3, 4], 10_000, False)


def new_trial(steps=1000, seed=0):
    return Trial(TRACKS[TRACK]._replace(steps=steps), seed, lambda _: None)


@needs_posix
def test_a_forked_process_cannot_step_a_trials_env():
    trial = new_trial()
    envs = gym.vector.AsyncVectorEnv([trial.make], context="fork")
    envs.reset()
    with pytest.raises(InputError, match="another process"), pytest.warns(UserWarning):
        envs.step([0])
    envs.close(terminate=True)


def test_a_trials_spaces_come_seeded():
    def samples(trial):
        envs = trial.make_vec(9)
        spaces = trial.make().action_space, envs.action_space, envs.single_action_space
        return [
            [np.sum(space.sample()) for _ in range(9)] for space in (*spaces, trial.make_sb3_vec_env(1).action_space)
        ]

    assert samples(new_trial()) == samples(new_trial()) != samples(new_trial(seed=1))


def test_the_result_does_not_depend_on_how_often_the_entrant_yields(small_budget):
    def noisy(observations, masks):
        torch.rand(1), random.random()
        return (np.random.random(masks.shape) * masks).argmax(axis=1)  # noqa: NPY002

    def outcome(yields):
        def learn(trial):
            yield from [noisy] * yields
            draws.append((np.random.random(), random.random(), torch.rand(1).item()))  # noqa: NPY002

        return benchmark(TRACK, learn, seeds=[0], test_deals=300).won.tolist()

    draws = []
    assert (outcome(1), draws[0]) == (outcome(3), draws[1])


@pytest.mark.parametrize(
    "make_model",
    [
        lambda trial: MaskablePPO("MlpPolicy", trial.make_sb3_vec_env(3), n_steps=16, batch_size=48, n_epochs=1),
        lambda trial: MaskablePPO("MultiInputPolicy", with_mask(trial.make()), n_steps=48, batch_size=48, n_epochs=1),
        lambda trial: DQN("MlpPolicy", trial.make_sb3_vec_env(3), buffer_size=200),
    ],
)
def test_sb3s_learn_ends_at_the_budget_however_often_it_is_called(make_model, small_budget):
    def learn(trial):
        model = make_model(trial)
        while trial.steps_left > 0:
            yield model.learn(min(trial.steps_left, 40))
        yield model.learn(10)

    assert 99 <= benchmark(TRACK, learn, steps=100, seeds=[0], test_deals=2).steps <= 100


def test_a_callback_that_plays_past_the_budget_ends_and_the_steps_there_have_no_advantage():
    class Playing(BaseCallback):
        def _on_step(self):
            return True

        def _on_rollout_end(self):
            self.advantages = self.model.rollout_buffer.advantages.copy()
            evaluate_policy(self.model, trial.make_sb3_vec_env(1), 3)

    trial = new_trial(steps=20)
    model = MaskablePPO("MlpPolicy", trial.make_sb3_vec_env(2), n_steps=16, batch_size=32, gamma=1)
    model.learn(trial.steps_left, callback := Playing())
    assert trial.steps == 20
    assert np.abs(callback.advantages[10:]).max() < 1e-5 < np.abs(callback.advantages[:10]).max()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_trials_envs_take_a_reward_function(mode):
    def moves_made(before, after):
        return after["moves"] - before["moves"] + 100

    trial = new_trial()
    assert (trial.track, trial.env_id) == (TRACK, KLONDIKE)
    envs = trial.make_vec(8, reward=moves_made, autoreset_mode=mode, max_episode_steps=2)
    rewards, (_, info) = [], envs.reset()
    for _ in range(3):
        _, reward, _, _, info = envs.step(greedy(None, info["action_mask"]))
        rewards.append(reward)
    assert np.min(rewards[:2]) > 100  # The last step of a game is judged before the next is dealt.
    assert np.all(rewards[2] == 0) if mode == "NextStep" else np.all(rewards[2] > 100)

    env, sb3 = trial.make(reward=moves_made), trial.make_sb3_vec_env(2, reward=moves_made)
    sb3.reset()
    assert env.step(greedy(None, env.reset()[1]["action_mask"]))[1] == env.unwrapped.table["moves"] + 100
    assert sb3.step(greedy(None, sb3.action_masks()))[1].tolist() == (sb3.tables["moves"] + 100).tolist()


def test_a_policy_with_memory_enters_through_predict(small_budget):
    class Alternating:
        def predict(self, observations, state, episode_start, deterministic, action_masks):
            assert episode_start.tolist() == [state is None] * len(observations)
            count = np.zeros((1, len(observations)), int) if state is None else state[0] + 1
            return np.where(count[0] % 3, lowest(observations, action_masks), greedy(None, action_masks)), (count,)

    env, won = gym.make(KLONDIKE, observation="cards", skip_forced=True), []
    for deal in range(60):
        (observation, info), state, ended = env.reset(options={"deal": deal}), None, False
        while not ended:
            starts, masks = np.array([state is None]), info["action_mask"][None]
            (action,), state = Alternating().predict(observation[None], state, starts, True, masks)
            observation, _, ended, _, info = env.step(action)
        won.append(info["is_success"])
    assert any(won)
    assert benchmark(TRACK, lambda trial: Alternating(), seeds=[0], test_deals=60).won.tolist() == [won]


class FeedForward(torch.nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.body = torch.nn.Sequential(
            torch.nn.Linear(inputs, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(), torch.nn.Dropout()
        )
        self.predict = torch.nn.Linear(8, actions + 1)

    def forward(self, observations, masks):
        outputs = self.predict(self.body(torch.as_tensor(observations)))
        return outputs[:, 1:], outputs[:, 0]


@pytest.mark.parametrize("network_class", [FeedForward, Remembers])
def test_a_yielded_torch_module_plays_as_its_weight_file_does(network_class, small_budget):
    def learn(trial):
        env = trial.make()
        module = network_class(env.observation_space.shape[0], int(env.action_space.n))
        save_network("module.safetensors", module, KLONDIKE, "cards", skip_forced=True)
        yield module

    entry = benchmark(TRACK, learn, seeds=[0], test_deals=400)
    saved = evaluate(KLONDIKE, {"saved": "module.safetensors"}, 400)["saved"]
    assert (entry.won[0].tolist(), saved.won.any()) == (saved.won.tolist(), True)


def test_scoring_a_torch_module_leaves_it_and_the_generators_as_they_were(small_budget):
    def state_of(module):
        tensors = (*module.state_dict().values(), torch.get_rng_state())
        return [layer.training for layer in module.modules()], [tensor.tolist() for tensor in tensors]

    def learn(trial):
        module = FeedForward(424, int(trial.make().action_space.n))
        module.body[3].eval()
        states.append(state_of(module))
        yield module
        states.append(state_of(module))

    states = []
    benchmark(TRACK, learn, **QUICK)
    assert states[0] == states[1]


def test_a_torch_module_that_returns_actions_plays_as_a_function(small_budget):
    class Greedy(torch.nn.Module):
        def forward(self, observations, masks):
            return greedy(observations, masks.astype(bool))

    entry = benchmark(TRACK, lambda trial: Greedy(), **QUICK)
    assert entry.won[0].tolist() == evaluate(KLONDIKE, "greedy", 50)["greedy"].won.tolist()


def test_an_interrupted_benchmark_goes_on_only_when_it_is_told_to(tmp_path):
    def learn(trial):
        with (tmp_path / f"starts-{trial.seed}").open("a") as log:
            log.write("x")
        if trial.seed == 1 and not (tmp_path / "mended").exists():
            raise ZeroDivisionError
        return lambda observations, masks: masks.argmax(axis=1)

    how = {"seeds": [0, 1], "test_deals": 10, "out": "mine.json"}
    with pytest.raises(ZeroDivisionError):
        benchmark(TRACK, learn, **how)
    Path("mended").touch()
    with pytest.raises(FileExistsError, match="holds the seeds of an earlier benchmark"):
        benchmark(TRACK, learn, **how)
    with pytest.raises(InputError, match="differ in hyperparameters"):
        benchmark(TRACK, learn, resume=True, hyperparameters={"rate": 1}, **how)
    assert benchmark(TRACK, learn, resume=True, **how).seeds == [0, 1]
    assert [Path(f"starts-{seed}").read_text() for seed in (0, 1)] == ["x", "xx"]
    assert sorted(path.name for path in Path().iterdir()) == ["mended", "mine.json", "starts-0", "starts-1"]


def test_two_benchmarks_cannot_share_an_out():
    def learn(trial):
        with pytest.raises(InputError, match="another run is using"):
            benchmark(TRACK, two_policies, out="mine.json", resume=True, **QUICK)
        return greedy

    assert benchmark(TRACK, learn, out="mine.json", **QUICK).seeds == [0]


def test_finished_seeds_survive_a_full_disk(monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("solitaire_agents.benchmarking.running.create_file", disk_full)
        with pytest.raises(OSError, match="add --resume"):
            benchmark(TRACK, two_policies, "mine", out="mine.json", **QUICK)
    benchmark(TRACK, lambda trial: pytest.fail("it trained again"), "mine", out="mine.json", resume=True, **QUICK)
    assert json.loads(Path("mine.json").read_text())["steps"] == 10


def test_a_run_with_an_observation_of_its_own_cannot_enter():
    small = {"total_steps": 1, "n_envs": 4, "validation_deals": 2, "test_deals": 0}
    train("klondike-quick", "run", observation=face_down, **small)
    with pytest.raises(InputError, match="it reads test_benchmark:face_down, not 'cards'"):
        benchmark(TRACK, "run", steps=32, **QUICK)


def test_the_seeds_are_a_list_and_not_a_count():
    with pytest.raises(InputError, match="give the seeds as a list"):
        benchmark(TRACK, two_policies, seeds=3)


def face_down(tables):
    return tables["face_down"]


@pytest.mark.parametrize("out", [".", ""])
def test_a_folder_is_refused_as_the_entrys_file(out):
    with pytest.raises(FileExistsError, match="already exists"):
        benchmark(TRACK, two_policies, out=out)
