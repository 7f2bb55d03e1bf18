"""The luck head and the places head of the card networks."""

import inspect

import gymnasium as gym
import numpy as np
import pytest
import torch

from helpers import KLONDIKE, WINDMILL, lively
from small_runs import SMALL
from solitaire_agents import load_network, train
from solitaire_agents.games.klondike import cardnet as klondike
from solitaire_agents.games.windmill import cardnet as windmill

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def rollout_of(env_id, steps, envs, **options):
    """It has only the keys that are computed from observations and actions, and zeros for the rewards and values."""
    env = gym.make_vec(env_id, envs, observation="cards", autoreset_mode="SameStep", **options)
    rng, rows = np.random.default_rng(0), []
    seen, info = env.reset(seed=0)
    for _ in range(steps):
        masks = info["action_mask"] == 1
        actions = lively(masks, rng)
        later, _, dones, _, info = env.step(actions)
        final = later.copy()
        for row in np.flatnonzero(dones):
            final[row] = info["final_obs"][row]
        rows.append((seen, masks, actions, dones, final, info["action_mask"] == 1))
        seen = later
    keys = ("observations", "masks", "actions", "dones", "next_observations", "next_masks")
    rollout = {key: torch.tensor(np.array(column)) for key, column in zip(keys, zip(*rows, strict=True), strict=True)}
    return rollout | dict.fromkeys(("rewards", "values", "next_values"), torch.zeros(steps, envs))


@pytest.mark.slow
@pytest.mark.parametrize("skip_forced", [False, True])
@torch.no_grad()
def test_the_correction_of_the_shipped_head_averages_zero(skip_forced):
    rollout = rollout_of(WINDMILL, 200, 128, skip_forced=skip_forced)
    luck = -load_network("cardnet-v1", "windmill").postprocess_rollout(rollout)["rewards"]
    assert luck.std() > 0.005
    # Skipped forced moves may turn up several cards in one step, and then the mean is only close to zero.
    assert luck.mean().abs() < luck.std() * (0.05 if skip_forced else 3 / luck.numel() ** 0.5)


@pytest.mark.parametrize(("game", "env_id"), [(windmill, WINDMILL), (klondike, KLONDIKE)])
@torch.no_grad()
def test_any_heads_correction_averages_zero_and_depends_only_on_the_observations(game, env_id):
    rollout = rollout_of(env_id, 60, 64)
    torch.manual_seed(0)
    network = game.CardNet(rollout["observations"].shape[2], rollout["masks"].shape[2], channels=8, luck_weight=1.0)
    for weight in network.luck.parameters():
        weight.normal_()
    luck = -network.postprocess_rollout(rollout)["rewards"]
    assert luck.mean().abs() < 3 * luck.std() / luck.numel() ** 0.5

    hidden, next_hidden = (network.count_by_zone(rollout[key])[1] for key in ("observations", "next_observations"))
    assert not luck[(hidden == next_hidden).all(dim=2)].any()
    others = {"values": torch.rand(60, 64), "next_values": torch.rand(60, 64), "dones": ~rollout["dones"]}
    assert network.postprocess_rollout(rollout | others)["rewards"].equal(-luck)


@pytest.mark.parametrize("name", ["LuckHead", "surprise_of", "places_targets"])
def test_both_files_have_the_same_method(name):
    """Each file has a copy, so that a user can copy one file and change it."""
    assert inspect.getsource(getattr(windmill, name)) == inspect.getsource(getattr(klondike, name))


def test_the_surprise_of_one_card_has_a_mean_of_exactly_zero():
    hidden = torch.tensor([3.0, 0, 1, 4])
    surprises = windmill.surprise_of(hidden.expand(4, 4), hidden - torch.eye(4))
    assert (hidden @ surprises).abs().max() < 1e-6


@pytest.mark.parametrize("game", [windmill, klondike])
def test_the_places_targets_are_td_lambdas(game):
    predictions = torch.tensor([9.0, 2, 3, 4]).view(4, 1, 1, 1, 1).expand(4, 1, 1, 2, 1)
    next_counts, dones = torch.tensor([1.0, 5, 7]).view(3, 1, 1, 1), torch.tensor([[False], [True], [False]])
    at_the_end, soon = game.places_targets(predictions, next_counts, dones).view(3, 2).T.tolist()
    assert at_the_end == pytest.approx([0.1 * 2 + 0.9 * 5, 5, 4])
    assert soon == pytest.approx([0.1 * 1 + 0.9 * (0.1 * 2 + 0.9 * 5), 5, 0.1 * 7 + 0.9 * 4])


@pytest.mark.parametrize("recipe", ["windmill-luck-quick", "klondike-luck-quick"])
def test_each_loss_and_the_subtraction_can_be_ablated(recipe):
    def metrics(**arguments):
        return train(recipe, network_kwargs={"channels": 8} | arguments, **SMALL | {"batch_size": 64}).metrics

    both, without_luck, not_subtracted = (
        metrics(),
        metrics(luck_weight=0),
        metrics(subtract_luck=False, places_weight=0),
    )
    losses = [{"luck_loss", "places_loss"} & run.keys() for run in (both, without_luck, not_subtracted)]
    assert losses == [{"luck_loss", "places_loss"}, {"places_loss"}, {"luck_loss"}]
    assert metrics(places_weight=0)["value_loss"][-1] != not_subtracted["value_loss"][-1]


class Copy(windmill.CardNet):
    pass


class TakesNoArguments(windmill.CardNet):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions, channels=8)


def test_a_copy_of_the_network_keeps_the_recipes_heads_and_another_network_is_told():
    assert "luck_loss" in train("windmill-luck-quick", network=f"{__name__}:Copy", **SMALL).metrics
    with pytest.warns(UserWarning, match="luck_weight.*not used"):
        assert "luck_loss" not in train("windmill-luck-quick", network=TakesNoArguments, **SMALL).metrics
