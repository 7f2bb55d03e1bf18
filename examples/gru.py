"""A recurrent network for any game and any observation. The recipe gru.toml trains it."""

import torch


class Remembers(torch.nn.Module):
    def __init__(self, inputs, actions, width=128):
        super().__init__()
        self.state_size = width  # This attribute marks the network as recurrent.
        self.body = torch.nn.Sequential(torch.nn.Linear(inputs, width), torch.nn.ReLU())
        self.cell = torch.nn.GRUCell(width, width)
        self.head = torch.nn.Sequential(torch.nn.Linear(2 * width, width), torch.nn.ReLU())
        self.actor = torch.nn.Linear(width, actions)
        self.critic = torch.nn.Linear(width, 1)

    def forward(self, observations, masks, starts, state):  # All but `state` have the axes (step, env, ...).
        seen = self.body(observations)
        states = []
        for step in range(len(seen)):
            state = self.cell(seen[step], state * ~starts[step, :, None])  # Reset where an episode starts.
            states.append(state)
        hidden = self.head(torch.cat([seen, torch.stack(states)], dim=2))
        return self.actor(hidden), self.critic(hidden)[..., 0], state
