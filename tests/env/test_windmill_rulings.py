import gymnasium as gym

from helpers import WINDMILL, legal
from naive import RANKS
from solitaire_env.core.cards import card_names

DRAW, PARK, WASTE_TO_CORNER, CORNER_TO_CENTRE, WASTE_TO_CENTRE, RESERVE_TO_CENTRE = 0, 1, 2, 16, 17, 18


def to_corner(rank):
    return 3 + RANKS.index(rank)


class Game:
    """The reserve and the stock's first cards are given by their ranks."""

    def __init__(self, reserve, stock="", **rules):
        spare = {rank: [rank + suit for suit in "CDHS" * 2] for rank in RANKS}
        pack = [spare[rank].pop() for rank in f"A{reserve}{stock}"]
        self.env = gym.make(WINDMILL, on_illegal="raise", **rules)
        _, self.info = self.env.reset(options={"pack": pack + [card for cards in spare.values() for card in cards]})

    def play(self, *actions):
        for action in actions:
            _, self.reward, self.ended, _, self.info = self.env.step(action)
        return self

    def ranks(self, pile):
        cards = self.env.unwrapped.table[pile]
        return "".join(name[0] for name in card_names(cards[cards != 0]))


def centre_at_ten(reserve, stock="", **rules):
    return Game(reserve, "23456789T" + stock, **rules).play(*[DRAW, WASTE_TO_CENTRE] * 9)


def jack_from_a_corner(stock="", **rules):
    """The centre has taken the Jack from a corner that still holds a King and a Queen."""
    game = centre_at_ten("KQJKQ555", stock, **rules)
    return game.play(to_corner("K"), to_corner("Q"), to_corner("J"), CORNER_TO_CENTRE)


def test_a_king_goes_to_a_corner_only_by_the_players_move():
    game = Game("K5555555")
    assert (game.info["foundation_cards"], legal(game.info)) == (1, [DRAW, to_corner("K")])


def test_a_lone_king_may_go_to_the_centre_and_its_corner_takes_a_later_one():
    game = centre_at_ten("KKKKKJQ5").play(*[to_corner("K")] * 4, RESERVE_TO_CENTRE, RESERVE_TO_CENTRE)
    assert to_corner("K") not in legal(game.info)
    assert to_corner("K") in legal(game.play(CORNER_TO_CENTRE).info)


def test_a_full_corner_takes_nothing_but_its_ace_may_go_to_the_centre_and_reopen_it():
    game = centre_at_ten("JQKA5555", RANKS[::-1]).play(*[RESERVE_TO_CENTRE] * 3, *[DRAW, WASTE_TO_CORNER] * 13)
    assert to_corner("A") not in legal(game.info)
    assert to_corner("A") in legal(game.play(CORNER_TO_CENTRE).info)


def test_a_move_between_foundations_earns_nothing():
    assert jack_from_a_corner().reward == 0


def test_one_in_a_row_holds_against_every_corner_and_through_draws_parks_and_corner_plays():
    game = jack_from_a_corner("7")
    for action in (to_corner("K"), to_corner("Q"), DRAW, PARK):
        assert CORNER_TO_CENTRE not in legal(game.play(action).info)


def test_a_card_from_the_reserve_lifts_one_in_a_row():
    game = jack_from_a_corner().play(to_corner("K"), RESERVE_TO_CENTRE)
    assert CORNER_TO_CENTRE in legal(game.info)


def test_corner_runs_allows_any_number_in_a_row():
    game = jack_from_a_corner(corner_runs=True).play(CORNER_TO_CENTRE, CORNER_TO_CENTRE)
    assert game.env.unwrapped.table["centre_size"] == 13


def test_a_gap_stays_open_and_a_card_from_the_stock_is_seen_before_it_is_parked():
    game = Game("25555555", "9").play(RESERVE_TO_CENTRE, DRAW)
    assert (game.ranks("reserve"), game.ranks("waste")) == ("5555555", "9")
    assert game.play(PARK).ranks("reserve") == "95555555"


def test_auto_refill_takes_the_waste_first_and_then_the_stock():
    game = Game("23555555", "97", refill="auto").play(DRAW, RESERVE_TO_CENTRE, RESERVE_TO_CENTRE)
    assert (game.ranks("reserve"), game.ranks("waste")) == ("97555555", "")


def test_the_centre_takes_nothing_after_its_52nd_card():
    game = Game("A5555KKK", (RANKS * 4)[1:]).play(*[DRAW, WASTE_TO_CENTRE] * 51)
    assert RESERVE_TO_CENTRE not in legal(game.info)


def test_there_is_no_redeal():
    assert DRAW not in legal(Game("K5555555").play(*[DRAW] * 95).info)
