"""The user's network of hooks-run."""

import torch


class Tiny(torch.nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.state_size = 4
        self.cell = torch.nn.GRUCell(inputs, 4)
        self.head = torch.nn.Linear(4, actions + 1, bias=False)

    def forward(self, observations, masks, starts, state):
        states = []
        for seen, begins in zip(observations, starts):
            state = self.cell(seen, state * ~begins[:, None])
            states.append(state)
        output = self.head(torch.stack(states))
        return output[..., 1:], output[..., 0], state

    def postprocess_rollout(self, rollout):
        return {"rewards": 2 * rollout["rewards"]}

    def forward_train(self, batch):
        logits, values, _ = self(batch["observations"], batch["masks"], batch["starts"], batch["state"])
        return logits, values, {"size": values.square().mean()}
