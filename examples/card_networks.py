"""Networks that learn Windmill and Klondike from bare cards, with weights that all ranks or all cards share.

solitaire-rl benchmark klondike-cards-4M examples.card_networks:learn --raw --split validation --out try.json

Their inputs are raw: they lay the cards out by rank, suit and pile, and only learned weights compare one with another.
"""

import sys
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import conv2d, linear, one_hot, pad

from examples.masked_ppo import Settings, ppo

RANKS = 13


def pick(tokens, games, places):
    """`tokens[games, places]`, in the way whose gradient is quickest."""
    rows = games * tokens.shape[1] + places
    return tokens.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


def pooled(tokens):
    """Each game's tokens as one. `mean` has a slower gradient."""
    return tokens.flatten(1, -2).sum(dim=1) / RANKS


class AlongRanks(nn.Module):
    """A residual layer for rows of 13 tokens. Each reads itself, the ranks on either side, and the pool of all."""

    def __init__(self, channels):
        super().__init__()
        self.near = nn.Linear(3 * channels, channels, bias=False)  # Held as a matrix, so that Muon trains it.
        self.far = nn.Linear(channels, channels)

    def forward(self, tokens):
        """The axes are game, row, rank and channel."""
        kernel = self.near.weight.unflatten(1, (1, 3, -1)).permute(0, 3, 1, 2)
        near = conv2d(tokens.permute(0, 3, 1, 2), kernel, padding=(0, 1)).permute(0, 2, 3, 1)
        far = self.far(pooled(tokens))[:, None, None]
        return tokens + (near + far).relu_()


# Windmill. Suits play no part, so a token stands for a rank, and says how many of its eight cards lie in each place.

CENTRE_TOP, CENTRE, CORNER_TOP, CORNER, RESERVE, STOCK, WASTE_TOP = range(7)
WASTE_BANDS = torch.tensor([1, 2, 3, 4, 5, 7, 10, 15, 22])  # The depths at which the waste's further places start.
PLACES = WASTE_TOP + 1 + len(WASTE_BANDS)
PLACE_BY_PILE_AND_DEPTH = torch.stack(
    [
        torch.tensor([CENTRE_TOP] + [CENTRE] * 103),
        torch.tensor([CORNER_TOP] + [CORNER] * 103),
        torch.full([104], RESERVE),
        WASTE_TOP + torch.bucketize(torch.arange(104), WASTE_BANDS, right=True),
        torch.full([104], STOCK),
    ]
)
PLACE_SCALES = torch.tensor([2, 1 / 2, 1, 1 / 2, 1, 1 / 2, 2] + [1] * len(WASTE_BANDS))  # So that none drowns the rest.
SINGLE_CARDS = [CENTRE_TOP, WASTE_TOP, WASTE_TOP + 1]


def count_windmill(observations):
    """How many cards of each rank lie in each place, and whether the centre is restricted."""
    _, _, corner, reserve, waste, stock, nearness, restricts = observations.reshape(-1, 8).T.contiguous()
    piles = corner + 2 * reserve + 3 * waste + 4 * stock
    depths = nearness.reciprocal().round_().clamp_(max=104) - 1
    places = PLACE_BY_PILE_AND_DEPTH.take((104 * piles + depths).long()).view(-1, RANKS, 8)
    counts = torch.zeros(len(places), RANKS, PLACES).scatter_add_(2, places, torch.ones(1).expand(places.shape))
    return counts, restricts.view(-1, 104).sum(dim=1, keepdim=True)


class WindmillNetwork(nn.Module):
    """A convolution round the ring of ranks, and a head that reads the tokens of the cards on top."""

    def __init__(self, inputs, actions, channels=48, layers=2, width=128):
        super().__init__()
        self.ring = nn.Linear(RANKS * PLACES, channels, bias=False)
        self.rank = nn.Parameter(0.1 * torch.randn(1, RANKS, channels))
        self.layers = nn.Sequential(*(AlongRanks(channels) for _ in range(layers)))
        self.head = nn.Sequential(
            nn.Linear(4 * channels + 13 + actions, width), nn.ReLU(), nn.Linear(width, width // 2), nn.ReLU()
        )
        self.actor = nn.Linear(width // 2, actions)
        self.actor_by_rank = nn.Linear(channels, 1)
        self.critic = nn.Linear(width // 2, 1)

    def forward(self, observations, masks):
        counts, restricted = count_windmill(observations)
        every_game = torch.arange(len(counts))[:, None]

        # Each rank reads the whole ring, starting from itself, with the same weights.
        kernel = self.ring.weight.unflatten(1, (RANKS, PLACES))
        turned = torch.cat([kernel.roll(rank, dims=1) for rank in range(RANKS)]).flatten(1)
        tokens = linear((counts * PLACE_SCALES).flatten(1), turned, self.rank.flatten()).relu_()
        tokens = self.layers(tokens.view(len(counts), 1, RANKS, -1)).squeeze(1)

        totals = counts.sum(dim=1)
        on_top = pick(tokens, every_game, counts[..., SINGLE_CARDS].argmax(dim=1))
        on_top = on_top * totals[:, SINGLE_CARDS, None]  # An empty place has no token.
        reserve = one_hot(totals[:, RESERVE].long(), 9)
        sizes = totals[:, [CENTRE, CORNER, STOCK]] / 50
        hidden = self.head(torch.cat([on_top.flatten(1), pooled(tokens), reserve, sizes, restricted, masks], dim=1))

        # Actions 3 to 15 move a rank from the reserve to a corner, so that rank's token has a say.
        by_rank = self.actor_by_rank(tokens)[..., 0]
        return self.actor(hidden) + pad(by_rank, (3, 3)), self.critic(hidden)[:, 0]


# Klondike. A token stands for a card. They lie in four rows of 13, in which the colours alternate from rank to rank.
# Rows 2 and 3 hold the twins of rows 0 and 1: the cards of the same rank and colour.

CARDS, PAIRS, STOCK_SIZE, NUMBERS = 52, 26, 24, 16
SUITS_BY_COLOUR = ((0, 3), (1, 2))
CARD_AT = torch.tensor(
    [RANKS * SUITS_BY_COLOUR[(row + rank) % 2][row // 2] + rank for row in range(4) for rank in range(RANKS)]
)
TOKEN_OF = CARD_AT.argsort()
BELOW = torch.where(CARD_AT % RANKS > 0, CARD_AT - 1, CARDS)  # Past the ends of a suit lies a blank card.
ABOVE = torch.where(CARD_AT % RANKS < RANKS - 1, CARD_AT + 1, CARDS)
IN_ITS_SUIT = torch.stack([BELOW, CARD_AT, ABOVE], dim=1).flatten()
LATER_PLACES = torch.ones(STOCK_SIZE + 2, STOCK_SIZE + 2).triu(1) / 3


class Layout(NamedTuple):
    """Where Klondike's cards lie. Each part has a row for each game, and the first six a column for each card."""

    played: torch.Tensor
    hidden: torch.Tensor
    in_run: torch.Tensor
    on_top: torch.Tensor  # Of its column.
    lies_on: torch.Tensor  # For a run's lowest card, 1 + the face-down cards beneath it.
    place: torch.Tensor  # Its number in the waste and the stock, from 1.
    turned: torch.Tensor  # How many cards the waste has.
    of_actions: torch.Tensor  # Whatever else the observation says of each action,
    of_game: torch.Tensor  # and of the whole position.


def read_cards(observations):
    rows = observations.reshape(-1, CARDS + 1, 8)
    _, played, in_run, in_waste, in_stock, hidden, column, height = rows[:, :CARDS].permute(2, 0, 1).contiguous()
    column = (7 * column).round_().long()
    face_down = pad(6 * rows[:, CARDS, :7], (1, 0)).round_().gather(1, column)
    run_size = torch.zeros(len(rows), 8).scatter_add_(1, column, in_run).gather(1, column)
    height_in_run = ((19 * height).round_() - face_down) * in_run
    return Layout(
        played=played,
        hidden=hidden,
        in_run=in_run,
        on_top=in_run * (height_in_run == run_size),
        lies_on=(1 + face_down) * (height_in_run == 1),
        place=(STOCK_SIZE * height).round_() * (in_waste + in_stock),
        turned=in_waste.sum(dim=1, keepdim=True),
        of_actions=torch.zeros(len(rows), CARDS + 4, 0),
        of_game=torch.zeros(len(rows), 0),
    )


def read_features(observations):
    """docs/klondike.md names these slices."""
    hidden, face_up, lies_on, stock_order = observations[:, :208].unflatten(1, (4, CARDS)).unbind(1)
    gains = observations[:, 320:488].unflatten(1, (3, CARDS + 4))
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


def describe_cards(layout, masks, next_cards):
    """NUMBERS for each card, and then for the blank one."""
    in_stock = layout.place.clamp(max=1)
    in_threes = layout.place - 3 * (layout.place / 3).floor_()
    numbers = [
        layout.played,
        layout.hidden,
        layout.in_run,
        layout.on_top,
        layout.lies_on == 1,
        layout.lies_on > 1,
        (layout.lies_on - 1).relu_() / 3,
        in_stock * (in_threes == 0),
        in_threes == 1,
        in_threes == 2,
        layout.place / STOCK_SIZE,
        in_stock * (layout.place <= layout.turned),
        in_stock * (layout.place == layout.turned),
        in_stock * (layout.place == layout.place.amax(dim=1, keepdim=True)),
        masks[:, :CARDS],
        torch.zeros_like(in_stock).scatter_(1, next_cards, masks[:, CARDS:].float()),
    ]
    by_card = torch.stack([number.float() for number in numbers], dim=1).transpose(1, 2)
    return pad(by_card, (0, 0, 0, 1)).contiguous()


class KlondikeNetwork(nn.Module):
    """One small network for every card, and one for every legal action. It reads "cards" or "features"."""

    def __init__(self, inputs, actions, channels=16, layers=2, width=64, stock_channels=8):
        super().__init__()
        is_cards = inputs == (CARDS + 1) * 8
        self.read = read_cards if is_cards else read_features
        of_actions, of_game = (0, 0) if is_cards else (4, 13)
        self.in_suit = nn.Linear(3 * NUMBERS, channels)
        self.rank = nn.Parameter(0.1 * torch.randn(1, RANKS, channels))
        self.layers = nn.Sequential(*(AlongRanks(channels) for _ in range(layers)))
        self.stock_card = nn.Linear(NUMBERS, stock_channels, bias=False)
        self.stock_pair = nn.Linear(channels, stock_channels, bias=False)
        self.game = nn.Sequential(nn.Linear(channels + stock_channels + NUMBERS + of_game, width), nn.ReLU())
        self.action = nn.Linear(3 * NUMBERS + channels + 3 * stock_channels + 1 + of_actions, width)
        self.action_in_game = nn.Linear(width, width, bias=False)
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU())
        self.actor = nn.Linear(width, 1)
        self.critic = nn.Linear(width, 1)

    def forward(self, observations, masks):
        size = len(observations)
        layout = self.read(observations)
        places = layout.place.long()
        foundations = layout.played.view(size, 4, RANKS).sum(dim=2).long()
        next_cards = RANKS * torch.arange(4) + foundations.clamp(max=RANKS - 1)
        numbers = describe_cards(layout, masks, next_cards)

        # A card reads its neighbours in its suit. Then each pair of twins reads the pairs beside it in its row.
        cards = pick(numbers, torch.arange(size)[:, None], IN_ITS_SUIT).view(size, CARDS, -1)
        twins = self.in_suit(cards.flatten(0, 1)).relu_().view(size, 2, -1)
        pairs = self.layers(twins.sum(dim=1).view(size, 2, RANKS, -1) + self.rank).flatten(1, 2)
        stock = self.in_stock_order(numbers, pairs, places)
        game = self.game(torch.cat([pooled(pairs), pooled(stock), numbers.sum(dim=1) / 6, layout.of_game], dim=1))

        # A legal action reads its card. If that is in the stock, it reads the two beside it too, and all that follow.
        games, actions = masks.nonzero(as_tuple=True)
        is_play = actions >= CARDS
        moved = torch.where(is_play, next_cards[games, actions % 4], actions)
        place = places[games, moved]
        beside = pick(stock, games[:, None], (place[:, None] + torch.tensor([-1, 1])).clamp(min=0))
        following = pick(LATER_PLACES @ stock, games, place)
        parts = [
            pick(cards, games, TOKEN_OF[moved]),
            pick(pairs, games, TOKEN_OF[moved] % PAIRS),
            torch.cat([beside.flatten(1), following], dim=1) * (place > 0)[:, None],
            is_play[:, None],
            layout.of_actions[games, actions],
        ]
        hidden = (self.action(torch.cat(parts, dim=1)) + self.action_in_game(game).index_select(0, games)).relu_()
        logits = torch.zeros(masks.shape).index_put((games, actions), self.actor(hidden)[:, 0].float())
        return logits, self.critic(self.value(game))[:, 0]

    def in_stock_order(self, numbers, pairs, places):
        """A token for each place of the stock. It is 0 for an empty one, and there is one of those at each end."""
        size = len(places)
        every_game = torch.arange(size)[:, None]
        cards = torch.zeros(size, STOCK_SIZE + 2, dtype=torch.long)
        cards.scatter_(1, places, torch.arange(CARDS).expand(size, -1))
        is_filled = torch.zeros(size, STOCK_SIZE + 2).scatter_(1, places, (places > 0).float())
        own = self.stock_card(pick(numbers, every_game, cards))
        of_its_pair = pick(self.stock_pair(pairs), every_game, (TOKEN_OF % PAIRS).take(cards))
        return (own + of_its_pair).relu_() * is_filled[..., None]


WINDMILL = Settings(minibatch=512, entropy_weight=0.08)
KLONDIKE = Settings(envs=512, rollout=16, minibatch=512, rate=8e-3, entropy_weight=0.02, policy_lambda=0.7)
ENTRANTS = {
    "windmill-cards-4M": (WindmillNetwork, WINDMILL),
    "klondike-cards-4M": (KlondikeNetwork, KLONDIKE),
    "klondike-features-4M": (KlondikeNetwork, KLONDIKE),
}


def learn(trial, most_steps=sys.maxsize):
    if trial.track not in ENTRANTS:
        raise ValueError(f"these networks enter {', '.join(ENTRANTS)}, and not {trial.track}")
    network, settings = ENTRANTS[trial.track]
    return ppo(trial, network, settings, most_steps)
