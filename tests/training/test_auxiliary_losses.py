"""A custom network's `forward_train` and `postprocess_rollout`."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from examples.gru import Remembers
from helpers import KLONDIKE
from small_runs import SMALL_RECURRENT
from solitaire_agents import benchmark, evaluate, load_sb3_model, make_sb3_vec_env, merge_entries, train
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env import InputError

RECIPE = "windmill-tops-quick"
KEYS = {
    "observations",
    "masks",
    "actions",
    "rewards",
    "values",
    "dones",
    "next_observations",
    "next_masks",
    "next_values",
}
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


class Plain(nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.body = nn.Linear(inputs, 8)
        self.head = nn.Linear(8, actions + 1)

    def forward(self, observations, masks):
        output = self.head(self.body(observations).tanh())
        return output[:, 1:], output[:, 0]


class Forecasts:
    """Adds a bias that only its own loss trains, to a feed-forward or a recurrent network."""

    weight = 1.0

    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.change = nn.Parameter(torch.ones(inputs))

    def forward_train(self, batch):
        logits, values, *_ = self(*(batch[key] for key in ("observations", "masks", "starts", "state") if key in batch))
        assert batch["change"].equal(batch["next_observations"] - batch["observations"])
        return logits, values, {"forecast": self.weight * (self.change - batch["change"]).square().mean()}

    def postprocess_rollout(self, rollout):
        assert not (self.training or torch.is_grad_enabled())
        assert rollout.keys() == KEYS | ({"starts", "state"} if hasattr(self, "state_size") else set())
        return {"change": rollout["next_observations"] - rollout["observations"]}


class FeedForward(Forecasts, Plain):
    pass


class Recurrent(Forecasts, Remembers):
    pass


@pytest.mark.parametrize("network", [FeedForward, Recurrent])
def test_the_loss_is_trained_and_logged_in_a_run_after_a_resume_and_in_a_loaded_model(network):
    rows = []
    train(RECIPE, "run", network=network, on_metrics=rows.append, **SMALL_RECURRENT)
    losses = train("run", resume=True, total_steps=1024).metrics["forecast_loss"]
    assert losses[:2].tolist() == [row["forecast_loss"] for row in rows]
    assert (np.diff(losses) < 0).all()
    assert b"forecast_loss" in next(Path("run/tensorboard").iterdir()).read_bytes()
    model = load_sb3_model("run")
    before = model.policy.network.change.sum().item()
    assert model.learn(1).policy.network.change.sum() < before
    assert model.logger.name_to_value["train/forecast_loss"] > 0


kept = []


class Keeping(Plain):
    def postprocess_rollout(self, rollout):
        kept.append(rollout)
        return {}


@pytest.mark.parametrize("step_limit", [1000, 7])
def test_the_rollout_holds_each_episodes_final_position_and_the_values_that_follow(step_limit):
    def note(step, _):
        for env in np.flatnonzero(step["dones"]):
            finals[step["n_steps"], env] = step["infos"][env]
        return True

    finals = {}
    how = SMALL_RECURRENT | {"game": KLONDIKE, "observation": "standard", "n_steps": 64, "total_steps": 1}
    model = load_sb3_model(train(RECIPE, network=Keeping, learning_rate=1e-30, **how).folder)
    in_a_run = kept[-1]
    model.set_env(make_sb3_vec_env(KLONDIKE, 16, seed=0, max_episode_steps=step_limit))
    model.lr_schedule = lambda _: 0
    model.learn(1, note)

    truncations = torch.zeros(64, 16, dtype=torch.bool)
    for place, info in finals.items():
        truncations[place] = info["TimeLimit.truncated"]
    assert truncations.any() == (step_limit == 7)

    for rollout, is_truncated in ((in_a_run, False), (kept[-1], truncations)):
        dones, following = rollout["dones"], rollout["next_observations"]
        assert (dones.dtype, rollout["actions"].dtype, dones.any()) == (torch.bool, torch.int64, True)
        assert (following[:-1] == rollout["observations"][1:]).all(dim=2).equal(~dones[:-1])
        values = model.policy.network(following.flatten(0, 1), None)[1].view(dones.shape)
        assert torch.allclose(rollout["next_values"], values * (~dones | is_truncated), atol=1e-6)
    for place, info in finals.items():
        assert np.array_equal(kept[-1]["next_observations"][place], info["terminal_observation"])
        assert np.array_equal(kept[-1]["next_masks"][place], info["action_mask"])


def test_new_rewards_replace_the_envs_in_learning_but_not_in_the_logs():
    class Doubling(Plain):
        def postprocess_rollout(self, rollout):
            rollout["rewards"] *= 2
            rollout["observations"].zero_()  # This must not reach the update.
            return rollout

    def cards(before, after):
        return after["foundation_cards"] - before["foundation_cards"]

    def weights(**how):
        return RunFolder(train(RECIPE, **how, **SMALL_RECURRENT).folder).read_checkpoint().arrays

    doubled = weights(network=Doubling, reward=cards)
    np.testing.assert_equal(doubled, weights(network=Plain, reward=lambda *tables: 2 * cards(*tables)))

    def returns(network):
        def note(step, _):
            seen.extend(info["episode"]["r"] for info in step["infos"] if "episode" in info)
            return True

        seen = []
        how = SMALL_RECURRENT | {"game": KLONDIKE, "observation": "standard", "n_steps": 64, "total_steps": 1}
        train(RECIPE, network=network, callback=note, **how)
        return seen

    assert returns(Doubling) == returns(Plain) != []


def with_hook(name, function):
    return type("Faulty", (Plain,), {name: function})


def training(function):
    return with_hook("forward_train", lambda self, batch: function(*self(batch["observations"], batch["masks"])))


def postprocessing(function):
    return with_hook("postprocess_rollout", lambda self, rollout: function(rollout["rewards"]))


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (training(lambda logits, values: (logits, values)), "forward_train must return"),
        (training(lambda logits, values: (logits, values, values.mean())), "dict of named losses"),
        (training(lambda logits, values: (logits, values[:, None], {})), "forward_train must return values"),
        (training(lambda logits, values: (logits, values, {"mine": values})), "loss 'mine' must be a float tensor"),
        (training(lambda logits, values: (logits, values, {"mine": 0.5})), "loss 'mine' must be a float tensor"),
        (training(lambda logits, values: (logits, values, {"mine": values.mean() / 0})), "'mine' is NaN or infinite"),
        (training(lambda logits, values: (logits, values, {"value": values.mean()})), "loss named 'value'"),
        (training(lambda logits, values: (logits, values, {"a,b": values.mean()})), "loss named 'a,b'"),
        (training(lambda logits, values: (logits, 2 * values, {})), "forward_train computes other"),
        (postprocessing(lambda rewards: None), "postprocess_rollout must return a dict"),
        (postprocessing(lambda rewards: {"mine": rewards.flatten()}), "'mine' must be a tensor whose first two"),
        (postprocessing(lambda rewards: {"mine": rewards.numpy()}), "'mine' must be a tensor"),
        (postprocessing(lambda rewards: {"rewards": rewards[..., None]}), "'rewards' must be a tensor of shape"),
        (postprocessing(lambda rewards: {"rewards": rewards * np.nan}), "'rewards' contain NaN"),
        (postprocessing(lambda rewards: {"values": rewards}), "'values', which is a reserved key"),
    ],
)
def test_a_wrong_return_value_is_rejected_by_name_before_any_folder_is_made(network, cause):
    with pytest.raises(InputError, match=cause):
        train(RECIPE, network=network, **SMALL_RECURRENT)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "edit",
    [("weight", 0.0), ("weight", 1.2), ("weight", -1.0), ("forward_train", None), ("postprocess_rollout", "rewards")],
    ids=str,
)
def test_an_edited_hook_is_another_method_but_the_run_still_plays(edit, monkeypatch):
    def entry(seed):
        return benchmark("windmill-tops-4M", "runs/seed-0", steps=256, seeds=[seed], test_deals=2)

    def with_bonus(self, rollout):
        return Forecasts.postprocess_rollout(self, rollout) | {"rewards": rollout["rewards"] + 0.01}

    train(RECIPE, "runs", network=FeedForward, seeds=[0], **SMALL_RECURRENT)
    first = entry(0) if edit[1] == 0 else None
    monkeypatch.setattr(FeedForward, edit[0], with_bonus if edit[1] == "rewards" else edit[1], raising=False)
    with pytest.raises(InputError, match="trained by another method"):
        train("runs", resume=True, total_steps=1024)
    train(RECIPE, "other", network=FeedForward, seed=1, **SMALL_RECURRENT)
    with pytest.raises(InputError, match="auxiliary losses"):
        evaluate("windmill", {"both": ["runs/seed-0", "other"]}, 2)
    assert evaluate("windmill", {"run": "runs/seed-0", "model": load_sb3_model("runs/seed-0")}, 2)["run"].mean_cards
    if first:
        with pytest.raises(InputError, match="not the same code"):
            merge_entries([first, entry(1)])
