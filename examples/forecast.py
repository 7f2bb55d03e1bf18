"""Two networks with an auxiliary loss that predicts the next observation. docs/auxiliary-losses.md explains them."""

import torch
from torch.nn.functional import mse_loss, one_hot


class Forecasting(torch.nn.Module):
    def __init__(self, inputs, actions, width=128, weight=1.0):
        super().__init__()
        self.weight, self.actions = weight, actions
        self.body = torch.nn.Sequential(torch.nn.Linear(inputs, width), torch.nn.ReLU())
        self.actor = torch.nn.Linear(width, actions)
        self.critic = torch.nn.Linear(width, 1)
        self.forecast = torch.nn.Linear(width + actions, inputs)

    def forward(self, observations, masks):
        hidden = self.body(observations)
        return self.actor(hidden), self.critic(hidden)[..., 0]

    def postprocess_rollout(self, rollout):
        return {"change": rollout["next_observations"] - rollout["observations"]}

    def forward_train(self, batch):
        hidden = self.body(batch["observations"])
        return self.actor(hidden), self.critic(hidden)[..., 0], self.losses(hidden, batch)

    def losses(self, hidden, batch):
        predicted = self.forecast(torch.cat([hidden, one_hot(batch["actions"], self.actions)], dim=-1))
        return {"forecast": self.weight * mse_loss(predicted, batch["change"])}


class RecurrentForecasting(Forecasting):
    def __init__(self, inputs, actions, width=128, weight=1.0):
        super().__init__(inputs, actions, width, weight)
        self.state_size = width
        self.cell = torch.nn.GRUCell(width, width)

    def unroll(self, observations, starts, state):
        states = []
        for seen, is_start in zip(self.body(observations), starts, strict=True):
            state = self.cell(seen, state * ~is_start[:, None])
            states.append(state)
        return torch.stack(states)

    def forward(self, observations, masks, starts, state):
        hidden = self.unroll(observations, starts, state)
        return self.actor(hidden), self.critic(hidden)[..., 0], hidden[-1]

    def forward_train(self, batch):
        hidden = self.unroll(batch["observations"], batch["starts"], batch["state"])
        return self.actor(hidden), self.critic(hidden)[..., 0], self.losses(hidden, batch)
