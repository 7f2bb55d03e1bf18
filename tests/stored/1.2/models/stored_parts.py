"""The user's parts of own-parts-run."""

import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space, width):
        super().__init__(space, width)
        self.layers = torch.nn.Sequential(torch.nn.Linear(space.shape[0], width), torch.nn.BatchNorm1d(width))

    def forward(self, observations):
        return self.layers(observations)


def reserve(tables):
    return tables["reserve"] % 16 / 13


def cards_drawn(before, after):
    return before["stock_size"] - after["stock_size"]
