"""Training a loaded model further, and resuming with a custom reward."""

import pytest
import torch

from helpers import WINDMILL
from small_runs import THREE_UPDATES
from solitaire_agents import evaluate, load_sb3_model, train
from solitaire_env import InputError

pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


@pytest.mark.learns
def test_a_loaded_model_goes_on_learning_and_keeps_its_strength():
    model = load_sb3_model("ppo", WINDMILL, observation="features")
    before = model.policy.action_net.weight.clone()
    assert not torch.equal(model.learn(1).policy.action_net.weight, before)
    assert evaluate(WINDMILL, model.learn(100_000), 300)["agent"].win_rate > 0.7


def test_a_resume_with_another_reward_is_refused():
    def reward(sign):
        return lambda before, after: sign * (after["foundation_cards"] - before["foundation_cards"])

    train("windmill-quick", "run", reward=reward(1), **THREE_UPDATES)
    train("windmill-quick", "run", resume=True, reward=reward(1), total_steps=1024)
    with pytest.raises(InputError, match="another reward"):
        train("windmill-quick", "run", resume=True, reward=reward(-1), total_steps=1280)
