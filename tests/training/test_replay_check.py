"""Before a run starts, an update must reproduce its rollout's log-probabilities and values."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from examples.gru import Remembers
from small_runs import SMALL_RECURRENT
from solitaire_agents import train
from solitaire_env import InputError

RECIPE = "windmill-memory-quick"
pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


class Attends(nn.Module):
    def __init__(self, inputs, actions, right=True, dropout=0.0):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, dropout, batch_first=right)
        self.head = nn.Linear(8, actions + 1)

    def forward(self, observations, masks):
        output = self.head(self.layer(observations[:, :104].unflatten(1, (13, 8))).mean(dim=1))
        return output[:, 1:], output[:, 0]


class TwoLayers(nn.Module):
    def __init__(self, inputs, actions, right=True):
        super().__init__()
        self.state_size, self.right = 64, right
        self.gru = nn.GRU(inputs, 32, 2)
        self.head = nn.Linear(32, actions + 1)

    def forward(self, observations, masks, starts, state):
        state = state.view(-1, 2, 32).transpose(0, 1).contiguous() if self.right else state.reshape(2, -1, 32)
        outputs = []
        for seen, begins in zip(observations, starts, strict=True):
            output, state = self.gru(seen[None], state * ~begins[:, None])
            outputs.append(output)
        output = self.head(torch.cat(outputs))
        return output[..., 1:], output[..., 0], (state.transpose(0, 1) if self.right else state).reshape(-1, 64)


class Scans(Remembers):
    def __init__(self, inputs, actions, right=True):
        super().__init__(inputs, actions, 16)
        self.right = right

    def forward(self, observations, masks, starts, state):
        return super().forward(observations, masks, starts, state * (self.right or len(starts) == 1))


class Noisy(Remembers):
    def __init__(self, inputs, actions, right=True, own_generator=False):
        super().__init__(inputs, actions, 16)
        self.right, self.own_generator = right, own_generator

    def forward(self, observations, masks, starts, state):
        logits, values, state = super().forward(observations, masks, starts & self.right, state)
        noise = torch.randn_like(values)
        if self.own_generator:
            noise = torch.tensor(np.random.default_rng().normal(size=values.shape), dtype=torch.float32)
        return logits + 0.1 * torch.randn_like(logits), values + 0.1 * noise, state


class ResetsAllOrNone(Scans):
    def forward(self, observations, masks, starts, state):
        starts = starts if self.right else starts.all(dim=1, keepdim=True).expand_as(starts)
        return Remembers.forward(self, observations, masks, starts, state)


class SkipsResetsInTraining(Remembers):
    def forward(self, observations, masks, starts, state):
        return super().forward(observations, masks, starts & (not self.training), state)


def warnings_of(network, **network_kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        train(RECIPE, network=network, network_kwargs=network_kwargs, **SMALL_RECURRENT)
    return [str(warning.message) for warning in caught if "training mode" in str(warning.message)]


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (Attends, "batch_first"),
        (TwoLayers, "transpose"),
        (Scans, "state is ignored"),
        (Noisy, "does not forget"),
        (ResetsAllOrNone, "does not forget"),
    ],
)
def test_the_faulty_version_is_rejected_and_the_right_one_trains(network, cause):
    with pytest.raises(InputError, match=cause):
        warnings_of(network, right=False)
    assert not list(Path().iterdir())
    assert warnings_of(network) == []


def test_noise_from_a_private_generator_trains_too():
    assert warnings_of(Noisy, own_generator=True) == []


@pytest.mark.parametrize(("network", "arguments"), [(Attends, {"dropout": 0.1}), (SkipsResetsInTraining, {})])
def test_a_mismatch_in_training_mode_alone_gets_one_warning_with_its_size(network, arguments):
    (message,) = warnings_of(network, **arguments)
    assert "log-probabilities differ by 0." in message
