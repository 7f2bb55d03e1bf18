"""A network that learns Windmill from the "cards" observation. The file stands alone: copy it, and change it.

Suits play no part, so a *token* stands for a rank, and says how many of its eight cards lie in each place. All ranks
share their weights. The inputs are raw: only learned weights compare one card with another.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, one_hot, pad

RANKS, CARDS, SAILS = 13, 104, 8
CENTRE_TOP, CENTRE, CORNER_TOP, CORNER, RESERVE, STOCK, WASTE_TOP = range(7)
WASTE_BANDS = (1, 2, 3, 4, 5, 7, 10, 15, 22)
"""The depths at which the waste's further places start."""
PLACES = WASTE_TOP + 1 + len(WASTE_BANDS)
PLACE_BY_PILE_AND_DEPTH = (
    [CENTRE_TOP] + [CENTRE] * (CARDS - 1),
    [CORNER_TOP] + [CORNER] * (CARDS - 1),
    [RESERVE] * CARDS,
    [WASTE_TOP + sum(depth >= start for start in WASTE_BANDS) for depth in range(CARDS)],
    [STOCK] * CARDS,
)
PLACE_SCALES = [2, 1 / 2, 1, 1 / 2, 1, 1 / 2, 2] + [1] * len(WASTE_BANDS)
"""So that no place drowns the rest."""
SINGLE_CARDS = [CENTRE_TOP, WASTE_TOP, WASTE_TOP + 1]
PILES = [CENTRE, CORNER, STOCK]


class CardNet(nn.Module):
    """A convolution round the ring of ranks, and a head that reads the tokens of the cards on top.

    The head also reads the tokens' mean and, with `max_pool`, their maximum, in which a single rank can stand out.
    """

    def __init__(
        self, inputs: int, actions: int, channels: int = 48, layers: int = 2, width: int = 128, max_pool: bool = True
    ) -> None:
        super().__init__()
        if inputs != CARDS * 8:
            raise ValueError('this network reads Windmill\'s "cards" observation')
        # As buffers, these tables follow the network to its device.
        self.place_of = nn.Buffer(torch.tensor(PLACE_BY_PILE_AND_DEPTH), persistent=False)
        self.place_scales = nn.Buffer(torch.tensor(PLACE_SCALES), persistent=False)

        self.ring = nn.Linear(RANKS * PLACES, channels, bias=False)
        self.rank = nn.Parameter(0.1 * torch.randn(RANKS * channels))
        self.layers = nn.Sequential(*(AlongRanks(channels) for _ in range(layers)))
        self.pools = (pooled, largest) if max_pool else (pooled,)
        head_inputs = (len(SINGLE_CARDS) + len(self.pools)) * channels + (SAILS + 1) + len(PILES) + 1 + actions
        self.head = nn.Sequential(nn.Linear(head_inputs, width), nn.ReLU(), nn.Linear(width, width // 2), nn.ReLU())
        self.actor = nn.Linear(width // 2, actions)
        self.actor_by_rank = nn.Linear(channels, 1)
        self.critic = nn.Linear(width // 2, 1)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        counts, restricted = self.count(observations)

        # Each rank reads the whole ring, starting from itself, with the same weights.
        kernel = self.ring.weight.unflatten(1, (RANKS, PLACES))
        turned = torch.cat([kernel.roll(rank, dims=1) for rank in range(RANKS)]).flatten(1)
        tokens = linear((counts * self.place_scales).flatten(1), turned, self.rank).relu_()
        tokens = self.layers(tokens.unflatten(1, (RANKS, -1)))

        totals = counts.sum(dim=1)
        on_top = pick(tokens, counts[..., SINGLE_CARDS].argmax(dim=1))
        on_top = on_top * totals[:, SINGLE_CARDS, None]  # An empty place has no token.
        pools = [pool(tokens) for pool in self.pools]
        reserve = one_hot(totals[:, RESERVE].long(), SAILS + 1)
        sizes = totals[:, PILES] / 50
        hidden = self.head(torch.cat([on_top.flatten(1), *pools, reserve, sizes, restricted, masks], dim=1))

        # Actions 3 to 15 move a rank from the reserve to a corner, so that rank's token has a say.
        by_rank = self.actor_by_rank(tokens)[..., 0]
        return self.actor(hidden) + pad(by_rank, (3, 3)), self.critic(hidden)[:, 0]

    def count(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """How many cards of each rank lie in each place, and whether the centre is restricted."""
        _, _, corner, reserve, waste, stock, nearness, restricts = observations.reshape(-1, 8).T.contiguous()
        piles = corner + 2 * reserve + 3 * waste + 4 * stock
        depths = nearness.reciprocal().round_().clamp_(max=CARDS) - 1
        places = self.place_of.take((CARDS * piles + depths).long()).view(observations.shape[0], RANKS, -1)
        counts = observations.new_zeros(places.shape[0], RANKS, PLACES)
        counts.scatter_add_(2, places, observations.new_ones(1).expand(places.shape))
        return counts, restricts.view(-1, CARDS).sum(dim=1, keepdim=True)


class AlongRanks(nn.Module):
    """A residual layer in which each token reads itself, the ranks on either side, and the pool of all."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.near = nn.Linear(3 * channels, channels, bias=False)  # Held as a matrix, so that Muon trains it.
        self.far = nn.Linear(channels, channels)

    def forward(self, tokens: Tensor) -> Tensor:
        """The axes are game, rank and channel. With channels last, `conv2d` is quicker than `conv1d`."""
        kernel = self.near.weight.unflatten(1, (1, 3, -1)).permute(0, 3, 1, 2)
        near = conv2d(tokens[:, None].permute(0, 3, 1, 2), kernel, padding=(0, 1)).permute(0, 2, 3, 1).squeeze(1)
        return tokens + (near + self.far(pooled(tokens))[:, None]).relu_()


def pick(tokens: Tensor, ranks: Tensor) -> Tensor:
    """Each game's tokens of these ranks, in the way whose gradient is quickest."""
    rows = RANKS * torch.arange(tokens.shape[0], device=tokens.device)[:, None] + ranks
    return tokens.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


def pooled(tokens: Tensor) -> Tensor:
    """Each game's tokens as one. `mean` has a slower gradient."""
    return tokens.sum(dim=1) / RANKS


def largest(tokens: Tensor) -> Tensor:
    return tokens.amax(dim=1)
