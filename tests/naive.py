"""A second, simple implementation of each game, written from its rules with plain lists, to test the envs against.

In this file, a pile's top card is the last item of its list.
"""

from functools import partial

RANKS, SUITS = "A23456789TJQK", "CDHS"


def rank(card):
    return RANKS.index(card[0]) + 1


def index(card):
    return 13 * SUITS.index(card[1]) + rank(card) - 1


class EagleWing:
    def __init__(self, pack, refill="required", redeals=2):
        self.required, self.redeals, self.stock_is_known = refill == "required", redeals, False
        self.body, self.wings, self.stock, self.waste = pack[:13], pack[13:21], pack[:21:-1], []
        self.base = rank(pack[21])
        self.foundations = {suit: [] for suit in SUITS}
        self.foundations[pack[21][1]].append(pack[21])
        while found := [card for card in self.wings if rank(card) == self.base]:
            self.play(found[0])

    def placed(self):
        return sum(map(len, self.foundations.values()))

    def wait(self, card):
        return (rank(card) - self.base) % 13 - len(self.foundations[card[1]])

    def play(self, card):
        next(pile for pile in (self.wings, self.waste, self.body) if card in pile).remove(card)
        self.foundations[card[1]].append(card)
        if len(self.wings) < 8 and len(self.body) >= 2:
            self.wings.append(self.body.pop())

    def open_body(self):
        return self.body if len(self.body) == 1 else []

    def moves(self):
        moves, gap = {}, len(self.wings) < 8
        if self.stock:
            moves[0] = lambda: (self.wings if gap and self.required else self.waste).append(self.stock.pop())
        elif self.waste and self.redeals and not (gap and self.required):
            moves[0] = self.redeal
        if gap and self.waste:
            moves[1] = lambda: self.wings.append(self.waste.pop())
        for card in self.wings + self.waste[-1:] + self.open_body():
            if self.wait(card) == 0:
                moves[2 + SUITS.index(card[1])] = lambda card=card: self.play(card)
        return moves

    def redeal(self):
        self.stock, self.waste, self.stock_is_known = self.waste[::-1], [], True
        self.redeals -= 1

    def facts(self):
        """Return everything that the player knows and that affects play. Each card is given as 13 * suit + wait."""

        def places(cards):
            return [13 * SUITS.index(card[1]) + self.wait(card) for card in cards]

        unseen = (self.body if len(self.body) > 1 else []) + ([] if self.stock_is_known else self.stock)
        return {
            "wings": sorted(places(self.wings)),
            "open body": places(self.open_body()),
            "waste": places(self.waste),
            "stock": places(self.stock) if self.stock_is_known else [],
            "unseen": sorted(places(unseen)),
            "sizes": [len(self.body), len(self.stock), self.redeals, *map(len, self.foundations.values())],
        }


class Windmill:
    def __init__(self, pack, corner_runs=False, refill="optional"):
        self.corner_runs, self.auto, self.restricted = corner_runs, refill == "auto", False
        ranks = [rank(card) for card in pack]
        self.centre, self.reserve, self.stock, self.waste = ranks[:1], ranks[1:9], ranks[:8:-1], []
        self.corners = [[], [], [], []]

    def placed(self):
        return len(self.centre) + sum(map(len, self.corners))

    def from_reserve(self, card):
        self.reserve.remove(card)
        if self.auto and (self.waste or self.stock):
            self.reserve.append((self.waste or self.stock).pop())
        return card

    def to_centre(self, card, from_corner=False):
        self.centre.append(card)
        self.restricted = from_corner and not self.corner_runs

    def moves(self):
        moves, top = {}, self.waste[-1] if self.waste else None
        if self.stock:
            moves[0] = lambda: self.waste.append(self.stock.pop())
        if top and len(self.reserve) < 8 and not self.auto:
            moves[1] = lambda: self.reserve.append(self.waste.pop())
        for corner in reversed(self.corners):
            need = corner[-1] - 1 if corner else 13
            if top == need:
                moves[2] = lambda corner=corner: corner.append(self.waste.pop())
            if need in self.reserve:
                moves[2 + need] = lambda corner=corner, need=need: corner.append(self.from_reserve(need))
        if len(self.centre) < 52:
            wanted = self.centre[-1] % 13 + 1
            for corner in reversed(self.corners):
                if corner[-1:] == [wanted] and not self.restricted:
                    moves[16] = lambda corner=corner: self.to_centre(corner.pop(), from_corner=True)
            if top == wanted:
                moves[17] = lambda: self.to_centre(self.waste.pop())
            if wanted in self.reserve:
                moves[18] = lambda: self.to_centre(self.from_reserve(wanted))
        return moves

    def facts(self):
        """Return everything that the player knows and that affects play."""
        return {
            "reserve": sorted(self.reserve),
            "waste": self.waste,
            "unseen": sorted(self.stock),
            "corners need": sorted(13 - len(corner) for corner in self.corners if len(corner) < 13),
            "centre": len(self.centre),
            "restricted": self.restricted,
        }


class Klondike:
    def __init__(self, pack, draw=3):
        self.draw, self.waste, self.stock = draw, [], pack[:27:-1]
        self.down, self.up = [[] for _ in range(7)], [[] for _ in range(7)]
        self.foundations, cards = {suit: [] for suit in SUITS}, iter(pack)
        for row in range(7):
            for column in range(row, 7):
                (self.up if row == column else self.down)[column].append(next(cards))

    def placed(self):
        return sum(map(len, self.foundations.values()))

    def turnings(self):
        """Turn the stock as a person would, and give the waste and the stock for each card that comes to the top."""
        waste, stock, found = self.waste, self.stock, {}
        for _ in range(60):
            if waste:
                found[waste[-1]] = waste, stock
            waste, stock = (waste + stock[::-1][: self.draw], stock[: -self.draw]) if stock else ([], waste[::-1])
        return found

    def taker(self, card):
        for run in self.up:
            if (
                (rank(run[-1]) == rank(card) + 1 and (run[-1][1] in "DH") != (card[1] in "DH"))
                if run
                else card[0] == "K"
            ):
                return run
        return None

    def is_next(self, card):
        return rank(card) == len(self.foundations[card[1]]) + 1

    def from_stock(self, card, target):
        self.waste, self.stock = self.turnings()[card]
        target.append(self.waste.pop())

    def from_column(self, column, staying, then_play=False):
        run = self.up[column]
        if run[staying:]:
            self.taker(run[staying]).extend(run[staying:])
            del run[staying:]
        if then_play:
            self.foundations[run[-1][1]].append(run.pop())
        if self.down[column] and not run:
            run.append(self.down[column].pop())

    def moves(self):
        moves = {}
        for card in self.turnings():
            if self.taker(card) is not None:
                moves[index(card)] = partial(self.from_stock, card, self.taker(card))
            if self.is_next(card):
                moves[52 + SUITS.index(card[1])] = partial(self.from_stock, card, self.foundations[card[1]])
        for column, run in enumerate(self.up):
            if run and self.taker(run[0]) is not None and (self.down[column] or run[0][0] != "K"):
                moves[index(run[0])] = partial(self.from_column, column, 0)
            for height, card in enumerate(run, 1):
                if self.is_next(card) and (card == run[-1] or self.taker(run[height]) is not None):
                    moves[52 + SUITS.index(card[1])] = partial(self.from_column, column, height, then_play=True)
        return moves

    def facts(self):
        """Return everything that the player knows and that affects play."""
        return {
            "hidden": sorted(index(card) for cards in self.down for card in cards),
            "tops": sorted(index(run[-1]) for run in self.up if run),
            "covered": sorted(index(card) for run in self.up for card in run[:-1]),
            "bases": {index(run[0]): len(down) for run, down in zip(self.up, self.down, strict=True) if run},
            "stock": [index(card) for card in self.waste + self.stock[::-1]],
            "within reach": sorted(map(index, self.turnings())),
            "sizes": [len(self.waste), *map(len, self.foundations.values())],
        }


NAIVE = {"Solitaire/EagleWing-v0": EagleWing, "Solitaire/Windmill-v0": Windmill, "Solitaire/Klondike-v0": Klondike}
