"""A network that learns Windmill from the "cards" observation. It imports only torch, so you can copy and change it.

Suits do not matter in Windmill, so the network keeps one vector, a *token*, for each rank. Its inputs are how many of
that rank's eight cards lie in each place. All ranks share their weights. The inputs are raw: only learned weights
compare one card with another. Two optional auxiliary outputs, `LuckHead` and `PlacesHead`, speed up training, as
docs/auxiliary-losses.md explains.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, mse_loss, one_hot, pad

RANKS, CARDS, SAILS = 13, 104, 8
CENTRE_TOP, CENTRE, CORNER_TOP, CORNER, RESERVE, STOCK, WASTE_TOP = range(7)
WASTE_BANDS = (1, 2, 3, 4, 5, 7, 10, 15, 22)
"""Below its top card, the waste is divided into places that start at these depths."""
PLACES = WASTE_TOP + 1 + len(WASTE_BANDS)
PLACE_BY_PILE_AND_DEPTH = (
    [CENTRE_TOP] + [CENTRE] * (CARDS - 1),
    [CORNER_TOP] + [CORNER] * (CARDS - 1),
    [RESERVE] * CARDS,
    [WASTE_TOP + sum(depth >= start for start in WASTE_BANDS) for depth in range(CARDS)],
    [STOCK] * CARDS,
)
PLACE_SCALES = [2, 1 / 2, 1, 1 / 2, 1, 1 / 2, 2] + [1] * len(WASTE_BANDS)
"""A factor for each place's count, so that all have a similar magnitude."""
SINGLE_CARDS = [CENTRE_TOP, WASTE_TOP, WASTE_TOP + 1]
PILES = [CENTRE, CORNER, STOCK]
ZONES = 4
"""`PlacesHead` counts cards in the centre, the corners, the reserve and the waste."""
COUNTS_WHEN_WON = (4.0, 4.0, 0.0, 0.0)
DISCOUNTS = (1.0, 0.9)
"""`PlacesHead` predicts for two horizons: the end of the episode, and about ten steps ahead."""
PLACES_LAMBDA = 0.9


class Encoded(NamedTuple):
    """The network's outputs for a batch, with the intermediate results that the auxiliary losses read."""

    logits: Tensor
    values: Tensor
    tokens: Tensor
    """The axes are sample, token and channel."""
    hidden: Tensor
    """The vector that the critic reads."""


class CardNet(nn.Module):
    """An actor-critic network for Windmill's "cards" observation.

    A circular convolution over the 13 ranks makes one vector, a *token*, for each rank. An MLP then reads the tokens of
    the top cards and the mean token. The *luck* of a step is how much the cards that it turned up changed the value.

    channels, layers: the size of a token, and the number of residual layers.
    width: the size of the MLP's first layer.
    max_pool: whether the MLP also reads the maximum of the tokens, in which a single rank can stand out.
    luck_weight: the weight of `LuckHead`'s loss. With 0 the head is kept but unused, and with None it is not built.
    places_weight: the same, for `PlacesHead`.
    subtract_luck: whether PPO learns from the rewards minus the luck, if `luck_weight` is above 0.
    """

    def __init__(
        self,
        inputs: int,
        actions: int,
        channels: int = 48,
        layers: int = 2,
        width: int = 128,
        max_pool: bool = True,
        luck_weight: float | None = None,
        places_weight: float | None = None,
        subtract_luck: bool = True,
    ) -> None:
        super().__init__()
        if inputs != CARDS * 8:
            raise ValueError('this network reads Windmill\'s "cards" observation: set observation="cards"')
        # As buffers, these constants follow the network to its device.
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

        # Only training uses these heads, so they cost nothing in play.
        self.luck_weight, self.places_weight, self.subtract_luck = luck_weight, places_weight, subtract_luck
        if luck_weight is not None:
            self.luck = LuckHead(channels, width // 2, actions)
        if places_weight is not None:
            self.places = PlacesHead(channels, width // 2)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encode(observations, masks)
        return encoded.logits, encoded.values

    def encode(self, observations: Tensor, masks: Tensor) -> Encoded:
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

        # Actions 3 to 15 each move one rank from the reserve to a corner, so that rank's token adds to the logit.
        by_rank = self.actor_by_rank(tokens)[..., 0]
        return Encoded(self.actor(hidden) + pad(by_rank, (3, 3)), self.critic(hidden)[:, 0], tokens, hidden)

    def count(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return how many cards of each rank lie in each place, and whether the centre is restricted.

        The centre foundation is restricted while the one-in-a-row rule forbids moving a corner's card onto it.
        """
        _, _, corner, reserve, waste, stock, nearness, restricts = observations.reshape(-1, 8).unbind(1)
        piles = corner.add(reserve, alpha=2).add_(waste, alpha=3).add_(stock, alpha=4)
        depths = nearness.reciprocal().round_().clamp_(max=CARDS) - 1
        places = self.place_of.take((CARDS * piles + depths).long()).view(observations.shape[0], RANKS, -1)
        counts = observations.new_zeros(places.shape[0], RANKS, PLACES)
        counts.scatter_add_(2, places, observations.new_ones(1).expand(places.shape))
        return counts, restricts.view(-1, CARDS).sum(dim=1, keepdim=True)

    def forward_train(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Return the logits, the values and a dict of weighted auxiliary losses, for a minibatch of PPO's update."""
        encoded = self.encode(batch["observations"], batch["masks"])
        losses = {}
        if self.luck_weight:
            luck = self.luck(encoded, batch["actions"], batch["surprise"])
            losses["luck"] = self.luck_weight * mse_loss(luck, batch["td_errors"])
        if self.places_weight:
            predictions = self.places(encoded, batch["zone_counts"])
            losses["places"] = self.places_weight * mse_loss(predictions, batch["places_targets"])
        return encoded.logits, encoded.values, losses

    def postprocess_rollout(self, rollout: dict[str, Tensor]) -> dict[str, Tensor]:
        """Compute the training targets of the auxiliary heads that are in use, `LuckHead` and `PlacesHead`.

        With `subtract_luck`, also subtract from each reward the step's estimated luck, which is how much the card that
        turned up changed the expected return.
        """
        if not (self.luck_weight or self.places_weight):
            return {}
        counts, hidden_cards = self.count_by_zone(rollout["observations"])
        next_counts, next_hidden_cards = self.count_by_zone(rollout["next_observations"])
        surprise = surprise_of(hidden_cards, next_hidden_cards)

        luck, predictions = [], []
        for step, actions in enumerate(rollout["actions"]):  # One step's tokens fit in the processor's cache.
            encoded = self.encode(rollout["observations"][step], rollout["masks"][step])
            if self.luck_weight:
                luck.append(self.luck(encoded, actions, surprise[step]))
            if self.places_weight:
                predictions.append(self.places(encoded, counts[step]))

        added = {}
        if self.luck_weight:
            added["surprise"] = surprise
            added["td_errors"] = rollout["rewards"] + rollout["next_values"] - rollout["values"]
            if self.subtract_luck:
                added["rewards"] = rollout["rewards"] - torch.stack(luck)
        if self.places_weight:
            last = self.encode(rollout["next_observations"][-1], rollout["next_masks"][-1])
            predictions.append(self.places(last, next_counts[-1]))
            added["zone_counts"] = counts
            added["places_targets"] = places_targets(torch.stack(predictions), next_counts, rollout["dones"])
        return added

    def count_by_zone(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return how many cards of each rank lie in each of the `ZONES`, and how many are hidden in the stock."""
        by_pile = observations.unflatten(-1, (RANKS, -1, 8)).sum(dim=-2)
        return by_pile[..., 1 : 1 + ZONES].contiguous(), by_pile[..., 1 + ZONES]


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


def pick(tokens: Tensor, ranks: Tensor) -> Tensor:
    """Return each sample's tokens of the given ranks. Plain indexing has a slower gradient."""
    rows = RANKS * torch.arange(tokens.shape[0], device=tokens.device)[:, None] + ranks
    return tokens.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


def pooled(tokens: Tensor) -> Tensor:
    """The mean of each sample's tokens. `Tensor.mean` has a slower gradient."""
    return tokens.sum(dim=1) / RANKS


def largest(tokens: Tensor) -> Tensor:
    return tokens.amax(dim=1)


class LuckHead(nn.Module):
    """Estimates the *luck* of a step: how much the cards that it turned up changed the value.

    Subtracting the luck from the reward is a control variate for chance events (Pan and Schölkopf, 2024). It removes
    noise from the advantages, and leaves their mean alone, because the estimate is linear in the result of
    `surprise_of`, which has a mean of zero.
    """

    def __init__(self, channels: int, width: int, actions: int) -> None:
        super().__init__()
        self.by_hidden = zeroed(nn.Linear(width, channels, bias=False))
        self.by_action = nn.Parameter(torch.zeros(actions, channels))
        self.shared = nn.Parameter(torch.zeros(channels))

    def forward(self, encoded: Encoded, actions: Tensor, surprise: Tensor) -> Tensor:
        # The small factors keep the head's outputs, which are fractions of a reward, from changing too fast.
        query = self.shared + self.by_action[actions] + 0.2 * self.by_hidden(encoded.hidden)
        worth = 0.1 * (encoded.tokens * query[:, None]).sum(dim=2)  # How good it is if each token's card turns up.
        return (surprise * worth).sum(dim=1)


def surprise_of(hidden_before: Tensor, hidden_after: Tensor) -> Tensor:
    """Return, for each token, how many of its cards turned up minus the number that was expected to turn up.

    Every hidden card is equally likely. So the result has a mean of exactly zero if one card turned up, and of nearly
    zero if skipped forced moves turned up several.
    """
    shown = hidden_before - hidden_after
    shares = hidden_before / hidden_before.sum(dim=-1, keepdim=True).clamp(min=1)
    return shown - shown.sum(dim=-1, keepdim=True) * shares


class PlacesHead(nn.Module):
    """An auxiliary output that predicts where the cards will be later in the episode.

    For the cards that share each token, it predicts how many will lie in each of the `ZONES` (groups of piles), at each
    time horizon in `DISCOUNTS`.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.by_token = zeroed(nn.Linear(channels, len(DISCOUNTS) * ZONES))
        self.by_hidden = zeroed(nn.Linear(width, len(DISCOUNTS) * ZONES, bias=False))

    def forward(self, encoded: Encoded, counts: Tensor) -> Tensor:
        """Return predicted counts, with the axes sample, token, discount and zone. `counts` are the counts now."""
        change = self.by_token(encoded.tokens) + self.by_hidden(encoded.hidden)[:, None]
        at_the_end = counts.new_tensor(COUNTS_WHEN_WON).expand_as(counts)  # Most episodes are won.
        return torch.stack([at_the_end, counts], dim=2) + change.unflatten(2, (len(DISCOUNTS), ZONES))


def places_targets(predictions: Tensor, next_counts: Tensor, dones: Tensor) -> Tensor:
    """Return the TD(λ) training targets for `PlacesHead`.

    `predictions` has one more step than the rollout: its last step is for the observation after the rollout's end.
    """
    discounts = (~dones)[..., None, None, None] * next_counts.new_tensor(DISCOUNTS)[:, None]
    targets = predictions.to(torch.float32, copy=True)
    for step in reversed(range(len(dones))):
        future = predictions[step + 1].float().lerp(targets[step + 1], PLACES_LAMBDA)
        targets[step] = next_counts[step, :, :, None].lerp(future, discounts[step])
    return targets[:-1]


def zeroed(layer: nn.Linear) -> nn.Linear:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer
