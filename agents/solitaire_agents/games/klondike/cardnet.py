"""A network for Klondike's "cards" and "features" observations. It imports only torch, so you can copy and change it.

One small network reads every card, and another scores every legal action. The two cards of one rank and colour share a
vector, their *token*. The inputs are raw: nothing here knows which card fits on which, or how many cards are drawn at a
time. Two optional auxiliary outputs, `LuckHead` and `PlacesHead`, speed up training, as docs/auxiliary-losses.md
explains.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, mse_loss, pad

SUITS, RANKS, CARDS, STOCK_SIZE = 4, 13, 52, 24
COLOURS = (0, 1, 1, 0)
"""The colour of each suit, in the observation's order."""
NUMBERS = 13
"""How many numbers describe a card."""
CODE = 4
"""The size of the learned embedding of each place in the stock."""
ZONES = 3
"""`PlacesHead` counts the cards that are on a foundation, in the stock or the waste, and hidden."""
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


class Layout(NamedTuple):
    """Where the cards lie. Each field has one row per sample, and the first six have one column per card."""

    played: Tensor
    hidden: Tensor
    in_run: Tensor
    on_top: Tensor  # Whether the card is the top card of its column.
    lies_on: Tensor  # For a run's lowest card, 1 + the face-down cards beneath it.
    place: Tensor  # The card's position in the waste and the stock, counted from 1.
    turned: Tensor  # How many cards the waste has.
    of_actions: Tensor  # Any other features that the observation has for each action.
    of_game: Tensor  # Any other features of the whole position.


def read_cards(observations: Tensor) -> Layout:
    rows = observations.reshape(-1, CARDS + 1, 8)
    _, played, in_run, in_waste, in_stock, hidden, column, height = rows[:, :CARDS].permute(2, 0, 1).contiguous()
    column = (7 * column).round_().long()
    face_down = pad(6 * rows[:, CARDS, :7], (1, 0)).round_().gather(1, column)
    run_size = rows.new_zeros(rows.shape[0], 8).scatter_add_(1, column, in_run).gather(1, column)
    height_in_run = ((19 * height).round_() - face_down) * in_run
    return Layout(
        played=played,
        hidden=hidden,
        in_run=in_run,
        on_top=in_run * (height_in_run == run_size),
        lies_on=(1 + face_down) * (height_in_run == 1),
        place=(STOCK_SIZE * height).round_() * (in_waste + in_stock),
        turned=in_waste.sum(dim=1, keepdim=True),
        of_actions=rows.new_zeros(rows.shape[0], CARDS + SUITS, 0),
        of_game=rows.new_zeros(rows.shape[0], 0),
    )


def read_features(observations: Tensor) -> Layout:
    """Read the "features" observation, whose slices are listed in docs/klondike.md."""
    hidden, face_up, lies_on, stock_order = observations[:, :208].unflatten(1, (4, CARDS)).unbind(1)
    gains = observations[:, 320:488].unflatten(1, (3, CARDS + SUITS))
    unwanted = pad(observations[:, None, 488:492], (CARDS, 0))
    return Layout(
        played=(hidden + face_up + stock_order == 0).float(),
        hidden=hidden,
        in_run=face_up.ceil(),
        on_top=face_up.floor(),
        lies_on=4 * lies_on,
        place=(STOCK_SIZE * stock_order).round_(),
        turned=(STOCK_SIZE * observations[:, 266:267]).round_(),
        of_actions=torch.cat([gains, unwanted], dim=1).transpose(1, 2),
        of_game=observations[:, 496:],
    )


READERS = {424: (read_cards, 0, 0), 509: (read_features, 4, 13)}
"""For each size of observation: the function that reads it, and the sizes of `of_actions` and `of_game`."""


class CardNet(nn.Module):
    """An actor-critic network for Klondike's "cards" or "features" observation.

    Residual layers make one vector, a *token*, for each rank and colour. An MLP then scores each legal action from the
    token of the card that it moves. The *luck* of a step is how much the cards that it turned up changed the value.

    channels, layers: the size of a token, and the number of residual layers.
    width: the size of the MLPs' hidden layers.
    stock_channels: the size of the vector that describes each place in the stock.
    luck_weight: the weight of `LuckHead`'s loss. With 0 the head is kept but unused, and with None it is not built.
    places_weight: the same, for `PlacesHead`.
    subtract_luck: whether PPO learns from the rewards minus the luck, if `luck_weight` is above 0.
    """

    def __init__(
        self,
        inputs: int,
        actions: int,
        channels: int = 32,
        layers: int = 2,
        width: int = 64,
        stock_channels: int = 8,
        luck_weight: float | None = None,
        places_weight: float | None = None,
        subtract_luck: bool = True,
    ) -> None:
        super().__init__()
        if inputs not in READERS:
            raise ValueError(
                'this network reads Klondike\'s "cards" or "features" observation: '
                'set observation="cards" or observation="features"'
            )
        self.read, of_actions, of_game = READERS[inputs]
        # As buffers, these constants follow the network to its device.
        tokens = [2 * rank + colour for colour in COLOURS for rank in range(RANKS)]
        self.token_of = nn.Buffer(torch.tensor(tokens), persistent=False)
        self.sides = nn.Buffer(torch.tensor([-1, 1]), persistent=False)
        self.later_places = nn.Buffer(torch.ones(STOCK_SIZE + 2, STOCK_SIZE + 2).triu(1) / 4, persistent=False)

        self.place_code = nn.Parameter(0.5 * torch.randn(STOCK_SIZE + 2, CODE))
        self.in_suit = nn.Linear(3 * NUMBERS, channels)
        self.in_stock = nn.Linear(CODE, channels, bias=False)
        self.rank = nn.Parameter(0.1 * torch.randn(RANKS, 1, channels))
        self.layers = nn.Sequential(*(AlongRanks(channels) for _ in range(layers)))
        self.stock_card = nn.Linear(NUMBERS, stock_channels, bias=False)
        self.stock_place = nn.Linear(CODE, stock_channels, bias=False)
        self.stock_token = nn.Linear(channels, stock_channels, bias=False)
        self.game = nn.Sequential(nn.Linear(channels + stock_channels + NUMBERS + of_game, width), nn.ReLU())
        self.action = nn.Linear(3 * NUMBERS + CODE + channels + 3 * stock_channels + 1 + of_actions, width)
        self.action_in_game = nn.Linear(width, width, bias=False)
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU())
        self.actor = nn.Linear(width, 1)
        self.critic = nn.Linear(width, 1)

        # Only training uses these heads, so they cost nothing in play.
        self.luck_weight, self.places_weight, self.subtract_luck = luck_weight, places_weight, subtract_luck
        if luck_weight is not None:
            self.luck = LuckHead(channels, width, actions)
        if places_weight is not None:
            self.places = PlacesHead(channels, width)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encode(observations, masks)
        return encoded.logits, encoded.values

    def encode(self, observations: Tensor, masks: Tensor) -> Encoded:
        layout = self.read(observations)
        places = layout.place.long()
        # Each of the last four actions plays a suit's lowest remaining card, so its mask bit describes that card.
        foundations = layout.played.unflatten(1, (SUITS, RANKS)).sum(dim=2).long()
        next_cards = RANKS * torch.arange(SUITS, device=masks.device) + foundations.clamp(max=RANKS - 1)
        numbers = self.describe_cards(layout, masks, next_cards)

        # A card reads its neighbours in its suit, and its place. The two suits of a colour are then summed.
        cards = with_neighbours(numbers)
        of_places = self.in_stock(self.place_code).index_select(0, places.flatten())
        suits = self.in_suit(cards.flatten(0, 1)).add_(of_places).relu_().view(cards.shape[0], SUITS, RANKS, -1)
        clubs, diamonds, hearts, spades = suits.unbind(1)
        colours = torch.stack([clubs + spades, diamonds + hearts], dim=2)
        tokens = self.layers(colours + self.rank.to(colours.dtype)).flatten(1, 2)
        stock = self.in_stock_order(numbers, tokens, places)
        game = self.game(torch.cat([pooled(tokens), pooled(stock), numbers.sum(dim=1) / 6, layout.of_game], dim=1))

        # A legal action reads its card. For a card in the stock, it also reads both neighbours and all later cards.
        samples, actions = masks.nonzero(as_tuple=True)
        is_play = actions >= CARDS
        moved = torch.where(is_play, next_cards[samples, actions % SUITS], actions)
        place = places[samples, moved]
        next_to = pick(stock, samples[:, None], (place[:, None] + self.sides).clamp(min=0))
        following = pick(self.later_places @ stock, samples, place)
        features = [
            pick(cards, samples, moved),
            self.place_code.index_select(0, place),
            pick(tokens, samples, self.token_of[moved]),
            torch.cat([next_to.flatten(1), following], dim=1) * (place > 0)[:, None],
            is_play[:, None],
            layout.of_actions[samples, actions],
        ]
        hidden = (self.action(torch.cat(features, dim=1)) + self.action_in_game(game).index_select(0, samples)).relu_()
        logits = hidden.new_zeros(masks.shape).index_put((samples, actions), self.actor(hidden)[:, 0])
        for_critic = self.value(game)
        return Encoded(logits, self.critic(for_critic)[:, 0], tokens, for_critic)

    def describe_cards(self, layout: Layout, masks: Tensor, next_cards: Tensor) -> Tensor:
        """Return the `NUMBERS` that describe each card, with the axes sample, card and number."""
        in_stock = layout.place.clamp(max=1)
        numbers = [
            layout.played,
            layout.hidden,
            layout.in_run,
            layout.on_top,
            layout.lies_on == 1,
            layout.lies_on > 1,
            (layout.lies_on - 1).relu_() / 3,
            layout.place / STOCK_SIZE,
            in_stock * (layout.place <= layout.turned),
            in_stock * (layout.place == layout.turned),
            in_stock * (layout.place == layout.place.amax(dim=1, keepdim=True)),
            masks[:, :CARDS],
            torch.zeros_like(in_stock).scatter_(1, next_cards, masks[:, CARDS:].float()),
        ]
        return torch.stack([number.float() for number in numbers], dim=1).transpose(1, 2).contiguous()

    def in_stock_order(self, numbers: Tensor, tokens: Tensor, places: Tensor) -> Tensor:
        """Return a vector for each place in the stock. An empty place gets zeros, and each end has one empty place."""
        every_sample = torch.arange(places.shape[0], device=places.device)[:, None]
        every_card = torch.arange(CARDS, device=places.device).expand_as(places)
        cards = places.new_zeros(places.shape[0], STOCK_SIZE + 2).scatter_(1, places, every_card)
        is_filled = torch.zeros_like(cards, dtype=torch.bool).scatter_(1, places, places > 0)
        own = self.stock_card(pick(numbers, every_sample, cards)) + self.stock_place(self.place_code)
        of_its_token = pick(self.stock_token(tokens), every_sample, self.token_of.take(cards))
        return (own + of_its_token).relu_() * is_filled[..., None]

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
        """Return how many cards of each token lie in each of the `ZONES`, and how many are hidden."""
        by_step = []
        for layout in map(self.read, observations):
            by_card = torch.stack([layout.played, layout.place.clamp(max=1), layout.hidden], dim=2)
            clubs, diamonds, hearts, spades = by_card.unflatten(1, (SUITS, RANKS)).unbind(1)
            by_step.append(torch.stack([clubs + spades, diamonds + hearts], dim=2).flatten(1, 2))
        counts = torch.stack(by_step)
        return counts, counts[..., -1]


class AlongRanks(nn.Module):
    """A residual layer. Each token reads both colours at its rank and at both neighbouring ranks, and the mean."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.near = nn.Linear(3 * 2 * channels, channels, bias=False)  # A Linear layer, so that Muon trains it.
        self.far = nn.Linear(channels, channels)

    def forward(self, tokens: Tensor) -> Tensor:
        """Update the tokens, whose axes are sample, rank, colour and channel. Both colours share their weights."""
        own, other = self.near.weight.unflatten(1, (1, 3, -1)).chunk(2, dim=3)
        kernel = torch.cat([torch.cat([own, other], dim=3), torch.cat([other, own], dim=3)]).permute(0, 3, 1, 2)
        row = tokens.flatten(2)[:, None].permute(0, 3, 1, 2)  # With channels last, `conv2d` is faster than `conv1d`.
        near = conv2d(row, kernel, padding=(0, 1)).permute(0, 2, 3, 1).reshape(tokens.shape)
        return tokens + (near + self.far(pooled(tokens))[:, None, None]).relu_()


def with_neighbours(numbers: Tensor) -> Tensor:
    """Join each card's numbers to those of its two neighbours in its suit. A missing neighbour gives zeros."""
    suits = pad(numbers.view(numbers.shape[0], SUITS, -1), (NUMBERS, NUMBERS))
    return suits.unfold(2, 3 * NUMBERS, NUMBERS).flatten(1, 2)


def pick(tokens: Tensor, samples: Tensor, places: Tensor) -> Tensor:
    """Return `tokens[samples, places]`. Plain indexing has a slower gradient."""
    rows = samples * tokens.shape[1] + places
    return tokens.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


def pooled(tokens: Tensor) -> Tensor:
    """The sum of each sample's tokens, divided by the number of ranks. `Tensor.mean` has a slower gradient."""
    return tokens.flatten(1, -2).sum(dim=1) / RANKS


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
        return counts[:, :, None] + change.unflatten(2, (len(DISCOUNTS), ZONES))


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
