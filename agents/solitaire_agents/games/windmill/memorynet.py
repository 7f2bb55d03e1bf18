"""Networks that learn Windmill from "tops": one with a memory, one without. The file stands alone: copy it, change it.

`TopsNet` is the card network on what is in view. `MemoryNet` adds a stack, whose gates start with no preference.
They learn from a loss of their own: the stack must help to predict the next observation. No rule is written here.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, one_hot, pad

RANKS, ACTIONS, SAILS = 13, 19, 8
CENTRE_TOP, CENTRE, CORNER_TOPS, CORNERS, RESERVE, WASTE_TOP, LAST_CARD = range(7)
BY_RANK = 7
"""So many of the observation's parts have a number for each rank. The last action follows them, and then the sizes."""
SCALES = [2, 2, 1, 2, 1, 2, 1]
"""So that no part drowns the rest."""
SIZES = 3
BANDS = (1, 2, 3, 4, 5, 7, 10, 15, 22)
"""The stack is read in bands, which start at these depths."""
FORECAST_PLACES = 2
GATE_SCALE = 10
"""The gates' few weights must get far from 0, in the same small steps as all the others."""


class TopsNet(nn.Module):
    """A convolution round the ring of ranks, and a head that reads the tokens of single cards, and pools of all."""

    def __init__(
        self, inputs: int, actions: int, channels: int = 48, layers: int = 2, width: int = 128, recalled: int = 0
    ) -> None:
        """`recalled` is how many more numbers a memory gives for each rank."""
        super().__init__()
        if inputs != BY_RANK * RANKS + ACTIONS + SIZES:
            raise ValueError('this network reads Windmill\'s "tops" observation')
        self.scales = nn.Buffer(torch.tensor(SCALES + [1] * recalled), persistent=False)
        self.single_cards = [CENTRE_TOP, WASTE_TOP, *([BY_RANK] if recalled else [])]

        self.ring = nn.Linear(RANKS * (BY_RANK + recalled), channels, bias=False)
        self.rank = nn.Parameter(0.1 * torch.randn(RANKS * channels))
        self.layers = nn.Sequential(*(AlongRanks(channels) for _ in range(layers)))
        head_inputs = (len(self.single_cards) + 2) * channels + (SAILS + 1) + 2 + SIZES + actions
        self.head = nn.Sequential(nn.Linear(head_inputs, width), nn.ReLU(), nn.Linear(width, width // 2), nn.ReLU())
        self.actor = nn.Linear(width // 2, actions)
        self.actor_by_rank = nn.Linear(channels, 1)
        self.critic = nn.Linear(width // 2, 1)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        numbers, _, sizes = split(observations)
        return self.judge(numbers, sizes, masks)

    def judge(self, numbers: Tensor, sizes: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The axes of `numbers` are position, part and rank."""
        # Each rank reads the whole ring, starting from itself, with the same weights.
        kernel = self.ring.weight.unflatten(1, (-1, RANKS))
        turned = torch.cat([kernel.roll(rank, dims=2) for rank in range(RANKS)]).flatten(1)
        tokens = linear((numbers * self.scales[:, None]).flatten(1), turned, self.rank).relu_()
        tokens = self.layers(tokens.unflatten(1, (RANKS, -1)))

        single_cards = (numbers[:, self.single_cards] @ tokens).flatten(1)
        totals = numbers.sum(dim=2)
        reserve = one_hot(totals[:, RESERVE].long(), SAILS + 1)
        piles = totals[:, [CENTRE, CORNERS]] / RANKS
        parts = [single_cards, pooled(tokens), tokens.amax(dim=1), reserve, piles, sizes, masks]
        hidden = self.head(torch.cat(parts, dim=1))

        # Actions 3 to 15 move a rank from the reserve to a corner, so that rank's token has a say.
        by_rank = self.actor_by_rank(tokens)[..., 0]
        return self.actor(hidden) + pad(by_rank, (3, 3)), self.critic(hidden)[:, 0]


class MemoryNet(nn.Module):
    def __init__(
        self, inputs: int, actions: int, channels: int = 48, layers: int = 2, width: int = 128, depth: int = 32
    ) -> None:
        super().__init__()
        self.state_size = depth * RANKS
        self.stack = Stack(depth)
        self.forecast = Forecast()
        band_of = [sum(place >= start for start in BANDS) for place in range(depth)]
        self.bands = nn.Buffer(one_hot(torch.tensor(band_of), len(BANDS) + 1).T[1:].float(), persistent=False)
        self.in_view = TopsNet(inputs, actions, channels, layers, width, recalled=len(BANDS))

    def forward(
        self, observations: Tensor, masks: Tensor, starts: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        numbers, last_action, sizes = split(observations)
        with torch.autocast(observations.device.type, enabled=False):  # Rounding would add up over a game.
            stacks = self.stack(numbers, last_action, starts, state.unflatten(1, (-1, RANKS)))

        # PPO's gradient is too noisy to train the gates well, so it stops here.
        known = torch.cat([numbers, self.bands @ stacks.detach()], dim=2)
        logits, values = self.in_view.judge(known.flatten(0, 1), sizes.flatten(0, 1), masks.flatten(0, 1))
        if self.training:
            values = WithLoss.apply(values, self.forecast(numbers, last_action, starts, stacks))
        return logits.unflatten(0, starts.shape), values.unflatten(0, starts.shape), stacks[-1].flatten(1)


class Stack(nn.Module):
    """After Joulin and Mikolov (2015), each step's stack is a mix of the last one pushed, popped and left as it is.

    A place holds a number for each rank. The last action chooses the mix, and a learned mean of the parts is pushed.
    """

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.gates = nn.Parameter(torch.zeros(ACTIONS, 3))
        self.pushed = nn.Parameter(torch.zeros(BY_RANK))
        shifts = [torch.ones(depth - abs(by)).diag(by) for by in (-1, 1, 0)]
        self.shifts = nn.Buffer(torch.stack(shifts).flatten(1), persistent=False)

    def forward(self, numbers: Tensor, last_action: Tensor, starts: Tensor, stack: Tensor) -> Tensor:
        """The axes of the result are step, game, place and rank."""
        depth = stack.shape[1]
        gates = (GATE_SCALE * last_action @ self.gates).softmax(dim=2) * ~starts[..., None]
        mixes = (gates @ self.shifts).unflatten(2, (depth, depth))
        pushed = gates[..., :1] * ((GATE_SCALE * self.pushed).softmax(dim=0) @ numbers)
        stacks = []
        for mix, added in zip(mixes, pad(pushed[:, :, None], (0, 0, 0, depth - 1)), strict=True):
            stack = torch.baddbmm(added, mix, stack)
            stacks.append(stack)
        return torch.stack(stacks)


class Forecast(nn.Module):
    """Predicts how an action changes each rank's numbers, from those and from the stack's top places."""

    def __init__(self) -> None:
        super().__init__()
        self.by_action = nn.Parameter(torch.zeros(ACTIONS, BY_RANK * (BY_RANK + FORECAST_PLACES)))

    def forward(self, numbers: Tensor, last_action: Tensor, starts: Tensor, stacks: Tensor) -> Tensor:
        """Its squared error. A game's first observation follows from no other."""
        before = torch.cat([numbers, stacks[:, :, :FORECAST_PLACES]], dim=2)[:-1]
        weights = (last_action[1:] @ self.by_action).unflatten(2, (BY_RANK, -1))
        errors = (weights @ before - numbers.diff(dim=0)) * ~starts[1:, :, None, None]
        return errors.square().sum() / starts.numel()


class WithLoss(torch.autograd.Function):
    """Passes a tensor on, and adds a loss to whichever is made from it. So PPO trains by that loss too."""

    @staticmethod
    def forward(context: Any, tensor: Tensor, loss: Tensor) -> Tensor:
        return tensor.clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        return gradients[0], gradients[0].new_ones(())


class AlongRanks(nn.Module):
    """A residual layer in which each token reads itself, the ranks on either side, and the pool of all."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.near = nn.Linear(3 * channels, channels, bias=False)  # Held as a matrix, so that Muon trains it.
        self.far = nn.Linear(channels, channels)

    def forward(self, tokens: Tensor) -> Tensor:
        """The axes are position, rank and channel. With channels last, `conv2d` is quicker than `conv1d`."""
        kernel = self.near.weight.unflatten(1, (1, 3, -1)).permute(0, 3, 1, 2)
        near = conv2d(tokens[:, None].permute(0, 3, 1, 2), kernel, padding=(0, 1)).permute(0, 2, 3, 1).squeeze(1)
        return tokens + (near + self.far(pooled(tokens))[:, None]).relu_()


def split(observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The parts that go by rank, the last action, and the sizes."""
    numbers, last_action, sizes = observations.split([BY_RANK * RANKS, ACTIONS, SIZES], dim=-1)
    return numbers.unflatten(-1, (BY_RANK, RANKS)), last_action, sizes


def pooled(tokens: Tensor) -> Tensor:
    """Each position's tokens as one. `mean` has a slower gradient."""
    return tokens.sum(dim=1) / RANKS
