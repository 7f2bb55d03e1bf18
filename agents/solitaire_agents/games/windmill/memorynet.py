"""Networks for Windmill's "tops" observation. The file imports only torch, so you can copy it and change it.

`TopsNet` is a feed-forward network over the cards in view. `MemoryNet` gives the same network a recurrent *core*, which
is a differentiable stack by default. An auxiliary loss trains the core to predict the next observation. None of the
game's rules is written here: the core has to learn what to keep and what to drop.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, one_hot, pad

RANKS, ACTIONS, SAILS = 13, 19, 8
CENTRE_TOP, CENTRE, CORNER_TOPS, CORNERS, RESERVE, WASTE_TOP, LAST_CARD = range(7)
BY_RANK = 7
"""The observation starts with this many rows of one number per rank. The last action and the pile sizes follow."""
SCALES = [2, 2, 1, 2, 1, 2, 1]
"""A factor for each of those rows, so that all have a similar magnitude."""
SIZES = 3
BANDS = (1, 2, 3, 4, 5, 7, 10, 15, 22)
"""The stack's slots are summed into bands, which start at these depths."""
RECALLED = len(BANDS)
"""How many numbers per rank the recurrent core passes to the feed-forward network, `TopsNet`."""
FORECAST_SLOTS = 2
"""How many slots of the hidden state `Forecast` reads to predict the next observation."""
GATE_SCALE = 10
"""A factor on the stack's weights, which must move far from 0 but get the same small updates as all other weights."""


class TopsNet(nn.Module):
    """A feed-forward actor-critic network for Windmill's "tops" observation.

    A circular convolution over the 13 ranks makes one vector, a *token*, for each rank. An MLP then reads the tokens of
    the top cards, and the mean and the maximum of all tokens. `recalled` is the number of extra inputs per rank that a
    recurrent core supplies.
    """

    def __init__(
        self, inputs: int, actions: int, channels: int = 48, layers: int = 2, width: int = 128, recalled: int = 0
    ) -> None:
        super().__init__()
        if inputs != BY_RANK * RANKS + ACTIONS + SIZES:
            raise ValueError('this network reads Windmill\'s "tops" observation: set observation="tops"')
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
        """Return the logits and the values. The axes of `numbers` are sample, row and rank."""
        # Each rank reads the whole ring, starting from itself, with the same weights.
        kernel = self.ring.weight.unflatten(1, (-1, RANKS))
        turned = torch.cat([kernel.roll(rank, dims=2) for rank in range(RANKS)]).flatten(1)
        tokens = linear((numbers * self.scales[:, None]).flatten(1), turned, self.rank).relu_()
        tokens = self.layers(tokens.unflatten(1, (RANKS, -1)))

        single_cards = (numbers[:, self.single_cards] @ tokens).flatten(1)
        totals = numbers.sum(dim=2)
        reserve = one_hot(totals[:, RESERVE].long(), SAILS + 1)
        piles = totals[:, [CENTRE, CORNERS]] / RANKS
        features = [single_cards, pooled(tokens), tokens.amax(dim=1), reserve, piles, sizes, masks]
        hidden = self.head(torch.cat(features, dim=1))

        # Actions 3 to 15 each move one rank from the reserve to a corner, so that rank's token adds to the logit.
        by_rank = self.actor_by_rank(tokens)[..., 0]
        return self.actor(hidden) + pad(by_rank, (3, 3)), self.critic(hidden)[:, 0]


class MemoryNet(nn.Module):
    """A recurrent actor-critic network for Windmill's "tops" observation: `TopsNet` plus a recurrent layer, the *core*.

    The core's hidden state is `depth` rows, called *slots*, of one number per rank.

    core: "stack", "gru", or a class with the same methods as `Stack`, which your own subclass of `MemoryNet` passes.
    forecast_weight: the weight of the auxiliary loss, which predicts the next observation. 0 turns that loss off.
    ppo_trains_core: whether PPO's gradient reaches the core. By default it does not, because that gradient is too
        noisy to train the stack's gates well.
    """

    def __init__(
        self,
        inputs: int,
        actions: int,
        channels: int = 48,
        layers: int = 2,
        width: int = 128,
        depth: int = 32,
        core: str | Callable[[int], nn.Module] = "stack",
        forecast_weight: float = 1.0,
        ppo_trains_core: bool = False,
    ) -> None:
        super().__init__()
        if isinstance(core, str) and core not in CORES:
            raise ValueError(f"core must be one of {list(CORES)}, not {core!r}")
        self.state_size = depth * RANKS
        self.forecast_weight = forecast_weight
        self.ppo_trains_core = ppo_trains_core
        self.core_name, make_core = (core, CORES[core]) if isinstance(core, str) else ("core", core)
        self.add_module(self.core_name, make_core(depth))  # Weight files store the core's weights under this name.
        self.forecast = Forecast()
        self.in_view = TopsNet(inputs, actions, channels, layers, width, RECALLED)

    def forward(
        self, observations: Tensor, masks: Tensor, starts: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, values, slots = self.unroll(observations, masks, starts, state)
        return logits, values, slots[-1].flatten(1)

    def forward_train(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        observations, starts = batch["observations"], batch["starts"]
        logits, values, slots = self.unroll(observations, batch["masks"], starts, batch["state"])
        if not self.forecast_weight:
            return logits, values, {}
        numbers, last_action, _ = split(observations)
        return logits, values, {"forecast": self.forecast_weight * self.forecast(numbers, last_action, starts, slots)}

    def unroll(
        self, observations: Tensor, masks: Tensor, starts: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits, the values and the core's slots after each step."""
        core = getattr(self, self.core_name)
        numbers, last_action, sizes = split(observations)
        with torch.autocast(observations.device.type, enabled=False):  # Rounding errors would add up over an episode.
            slots = core(numbers, last_action, starts, state.unflatten(1, (-1, RANKS)))
        recalled = core.recall(slots if self.ppo_trains_core else slots.detach())
        known = torch.cat([numbers, recalled], dim=2)
        logits, values = self.in_view.judge(known.flatten(0, 1), sizes.flatten(0, 1), masks.flatten(0, 1))
        return logits.unflatten(0, starts.shape), values.unflatten(0, starts.shape), slots


class Stack(nn.Module):
    """A differentiable stack (Joulin and Mikolov, 2015). Each step mixes the results of a push, a pop and no change.

    The last action sets the weights of the mix. What is pushed is a learned weighted mean of the observation's rows.
    """

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.gates = nn.Parameter(torch.zeros(ACTIONS, 3))
        self.pushed = nn.Parameter(torch.zeros(BY_RANK))
        shifts = [torch.ones(depth - abs(by)).diag(by) for by in (-1, 1, 0)]
        self.shifts = nn.Buffer(torch.stack(shifts).flatten(1), persistent=False)
        band_of = [sum(slot >= start for start in BANDS) for slot in range(depth)]
        self.bands = nn.Buffer(one_hot(torch.tensor(band_of), len(BANDS) + 1).T[1:].float(), persistent=False)

    def forward(self, numbers: Tensor, last_action: Tensor, starts: Tensor, slots: Tensor) -> Tensor:
        """Return the slots after each step, with the axes step, env, slot and rank. `slots` has no step axis."""
        depth = slots.shape[1]
        gates = (GATE_SCALE * last_action @ self.gates).softmax(dim=2) * ~starts[..., None]
        mixes = (gates @ self.shifts).unflatten(2, (depth, depth))
        pushed = gates[..., :1] * ((GATE_SCALE * self.pushed).softmax(dim=0) @ numbers)
        history = []
        for mix, added in zip(mixes, pad(pushed[:, :, None], (0, 0, 0, depth - 1)), strict=True):
            slots = torch.baddbmm(added, mix, slots)
            history.append(slots)
        return torch.stack(history)

    def recall(self, slots: Tensor) -> Tensor:
        """Sum the stack's slots by ranges of depth, to give the `RECALLED` numbers per rank that `TopsNet` reads."""
        return self.bands @ slots


class RankGRU(nn.Module):
    """A GRU with one unit per slot. It runs once for each rank, and all ranks share its weights, as in the stack."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(BY_RANK + ACTIONS, depth)
        self.readout = nn.Linear(depth, RECALLED, bias=False)

    def forward(self, numbers: Tensor, last_action: Tensor, starts: Tensor, slots: Tensor) -> Tensor:
        inputs = torch.cat([numbers.mT, last_action[:, :, None].expand(-1, -1, RANKS, -1)], dim=3).flatten(1, 2)
        keeps = (~starts).repeat_interleave(RANKS, dim=1)[..., None].float()
        units = slots.mT.flatten(0, 1)
        history = []
        for seen, keep in zip(inputs, keeps, strict=True):
            units = self.cell(seen, units * keep)
            history.append(units)
        return torch.stack(history).unflatten(1, (-1, RANKS)).mT

    def recall(self, slots: Tensor) -> Tensor:
        return self.readout(slots.mT).mT


CORES: dict[str, Callable[[int], nn.Module]] = {"stack": Stack, "gru": RankGRU}


class Forecast(nn.Module):
    """Predicts how an action changes each rank's numbers, from those numbers and from the core's first slots."""

    def __init__(self) -> None:
        super().__init__()
        self.by_action = nn.Parameter(torch.zeros(ACTIONS, BY_RANK * (BY_RANK + FORECAST_SLOTS)))

    def forward(self, numbers: Tensor, last_action: Tensor, starts: Tensor, slots: Tensor) -> Tensor:
        """Return the loss: the prediction's squared error per step. An episode's first observation is not predicted."""
        before = torch.cat([numbers, slots[:, :, :FORECAST_SLOTS]], dim=2)[:-1]
        weights = (last_action[1:] @ self.by_action).unflatten(2, (BY_RANK, -1))
        errors = (weights @ before - numbers.diff(dim=0)) * ~starts[1:, :, None, None]
        return errors.square().sum() / starts.numel()


class AlongRanks(nn.Module):
    """A residual layer in which each token reads itself, the ranks on either side, and the mean of all tokens."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.near = nn.Linear(3 * channels, channels, bias=False)  # A Linear layer, so that Muon trains it.
        self.far = nn.Linear(channels, channels)

    def forward(self, tokens: Tensor) -> Tensor:
        """Update the tokens, whose axes are sample, rank and channel. `conv2d` is faster here than `conv1d`."""
        kernel = self.near.weight.unflatten(1, (1, 3, -1)).permute(0, 3, 1, 2)
        near = conv2d(tokens[:, None].permute(0, 3, 1, 2), kernel, padding=(0, 1)).permute(0, 2, 3, 1).squeeze(1)
        return tokens + (near + self.far(pooled(tokens))[:, None]).relu_()


def split(observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Split observations into the rows of one number per rank, the last action, and the pile sizes."""
    numbers, last_action, sizes = observations.split([BY_RANK * RANKS, ACTIONS, SIZES], dim=-1)
    return numbers.unflatten(-1, (BY_RANK, RANKS)), last_action, sizes


def pooled(tokens: Tensor) -> Tensor:
    """The mean of each sample's tokens. `Tensor.mean` has a slower gradient."""
    return tokens.sum(dim=1) / RANKS
