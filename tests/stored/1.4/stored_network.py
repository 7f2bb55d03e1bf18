"""The user's network of own-network.safetensors."""

import torch


class Network(torch.nn.Module):
    def __init__(self, inputs, actions, width):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(inputs, width), torch.nn.BatchNorm1d(width))
        self.head = torch.nn.Linear(width, actions + 1)

    def forward(self, observations, masks):
        output = self.head(self.body(observations))
        return output[:, 1:], output[:, 0]
