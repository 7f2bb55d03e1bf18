"""A network that learns Klondike from "cards", or from "features". The file stands alone: copy it, and change it.

One small network reads every card, and another scores every legal action. The two cards of a rank and a colour share
a *token*. The inputs are raw: nothing here knows which card fits on which, or how many cards are drawn at a time.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

SUITS, RANKS, CARDS, STOCK_SIZE = 4, 13, 52, 24
COLOURS = (0, 1, 1, 0)
"""Of the suits, in the observation's order."""
NUMBERS = 13
"""How many describe a card."""
CODE = 4
"""How many are learned for each place of the stock."""


class Layout(NamedTuple):
    """Where the cards lie. Each part has a row for each game, and the first six a column for each card."""

    played: Tensor
    hidden: Tensor
    in_run: Tensor
    on_top: Tensor  # Of its column.
    lies_on: Tensor  # For a run's lowest card, 1 + the face-down cards beneath it.
    place: Tensor  # Its number in the waste and the stock, from 1.
    turned: Tensor  # How many cards the waste has.
    of_actions: Tensor  # Whatever else the observation says of each action,
    of_game: Tensor  # and of the whole position.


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
    """docs/klondike.md names these slices."""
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
"""By an observation's size: its reader, and the sizes of `of_actions` and `of_game`."""


class CardNet(nn.Module):
    def __init__(
        self, inputs: int, actions: int, channels: int = 32, layers: int = 2, width: int = 64, stock_channels: int = 8
    ) -> None:
        super().__init__()
        if inputs not in READERS:
            raise ValueError('this network reads Klondike\'s "cards" or "features" observation')
        self.read, of_actions, of_game = READERS[inputs]
        # As buffers, these tables follow the network to its device.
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

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        layout = self.read(observations)
        places = layout.place.long()
        # The last four actions each play a suit's lowest card that is left. Each bit of the mask goes beside its card.
        foundations = layout.played.unflatten(1, (SUITS, RANKS)).sum(dim=2).long()
        next_cards = RANKS * torch.arange(SUITS, device=masks.device) + foundations.clamp(max=RANKS - 1)
        numbers = self.describe_cards(layout, masks, next_cards)

        # A card reads its neighbours in its suit, and its place. The two suits of a colour are then summed.
        cards = with_neighbours(numbers)
        of_places = self.in_stock(self.place_code).index_select(0, places.flatten())
        suits = (self.in_suit(cards.flatten(0, 1)) + of_places).relu_().view(cards.shape[0], SUITS, RANKS, -1)
        clubs, diamonds, hearts, spades = suits.unbind(1)
        colours = torch.stack([clubs + spades, diamonds + hearts], dim=2)
        tokens = self.layers(colours + self.rank.to(colours.dtype)).flatten(1, 2)
        stock = self.in_stock_order(numbers, tokens, places)
        game = self.game(torch.cat([pooled(tokens), pooled(stock), numbers.sum(dim=1) / 6, layout.of_game], dim=1))

        # A legal action reads its card. If that is in the stock, it reads the two beside it too, and all that follow.
        games, actions = masks.nonzero(as_tuple=True)
        is_play = actions >= CARDS
        moved = torch.where(is_play, next_cards[games, actions % SUITS], actions)
        place = places[games, moved]
        next_to = pick(stock, games[:, None], (place[:, None] + self.sides).clamp(min=0))
        following = pick(self.later_places @ stock, games, place)
        parts = [
            pick(cards, games, moved),
            self.place_code.index_select(0, place),
            pick(tokens, games, self.token_of[moved]),
            torch.cat([next_to.flatten(1), following], dim=1) * (place > 0)[:, None],
            is_play[:, None],
            layout.of_actions[games, actions],
        ]
        hidden = (self.action(torch.cat(parts, dim=1)) + self.action_in_game(game).index_select(0, games)).relu_()
        logits = hidden.new_zeros(masks.shape).index_put((games, actions), self.actor(hidden)[:, 0])
        return logits, self.critic(self.value(game))[:, 0]

    def describe_cards(self, layout: Layout, masks: Tensor, next_cards: Tensor) -> Tensor:
        """The axes are game, card and number."""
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
        """A token for each place of the stock. It is 0 for an empty one, and there is one of those at each end."""
        every_game = torch.arange(places.shape[0], device=places.device)[:, None]
        every_card = torch.arange(CARDS, device=places.device).expand_as(places)
        cards = places.new_zeros(places.shape[0], STOCK_SIZE + 2).scatter_(1, places, every_card)
        is_filled = torch.zeros_like(cards, dtype=torch.bool).scatter_(1, places, places > 0)
        own = self.stock_card(pick(numbers, every_game, cards)) + self.stock_place(self.place_code)
        of_its_token = pick(self.stock_token(tokens), every_game, self.token_of.take(cards))
        return (own + of_its_token).relu_() * is_filled[..., None]


class AlongRanks(nn.Module):
    """A residual layer. Each token reads both colours at its rank and the two beside it, and the pool of all."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.near = nn.Linear(3 * 2 * channels, channels, bias=False)  # Held as a matrix, so that Muon trains it.
        self.far = nn.Linear(channels, channels)

    def forward(self, tokens: Tensor) -> Tensor:
        """The axes are game, rank, colour and channel. Both colours read their own and the other by one matrix."""
        own, other = self.near.weight.unflatten(1, (1, 3, -1)).chunk(2, dim=3)
        kernel = torch.cat([torch.cat([own, other], dim=3), torch.cat([other, own], dim=3)]).permute(0, 3, 1, 2)
        row = tokens.flatten(2)[:, None].permute(0, 3, 1, 2)  # With channels last, `conv2d` is quicker than `conv1d`.
        near = conv2d(row, kernel, padding=(0, 1)).permute(0, 2, 3, 1).reshape(tokens.shape)
        return tokens + (near + self.far(pooled(tokens))[:, None, None]).relu_()


def with_neighbours(numbers: Tensor) -> Tensor:
    """Each card's numbers between those of the two beside it in its suit. Past a suit's ends they are 0."""
    suits = pad(numbers.view(numbers.shape[0], SUITS, -1), (NUMBERS, NUMBERS))
    return suits.unfold(2, 3 * NUMBERS, NUMBERS).flatten(1, 2)


def pick(tokens: Tensor, games: Tensor, places: Tensor) -> Tensor:
    """`tokens[games, places]`, in the way whose gradient is quickest."""
    rows = games * tokens.shape[1] + places
    return tokens.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


def pooled(tokens: Tensor) -> Tensor:
    """Each game's tokens as one. `mean` has a slower gradient."""
    return tokens.flatten(1, -2).sum(dim=1) / RANKS
