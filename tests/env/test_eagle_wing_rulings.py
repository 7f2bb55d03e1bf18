import gymnasium as gym

from helpers import EAGLE_WING, legal
from solitaire_env.core.cards import card_names

DRAW, PARK, CLUB, DIAMOND, HEART, SPADE = range(6)
PACK = [rank + suit for rank in "KQJT98765432A" for suit in "SHDC"]


class Game:
    """Aces are the base. Piles are given from the top, and filled up with the highest cards left."""

    def __init__(self, wings, body="", stock="", **rules):
        spare = [card for card in PACK if card not in f"{wings} {body} {stock} AC"]
        body, wings, stock = (
            cards.split() + [spare.pop(0) for _ in range(size - len(cards.split()))]
            for cards, size in ((body, 13), (wings, 8), (stock, 30))
        )
        self.env = gym.make(EAGLE_WING, on_illegal="raise", **rules)
        _, self.info = self.env.reset(options={"pack": [*body[::-1], *wings, "AC", *stock]})

    def play(self, *actions):
        for action in actions:
            _, _, self.ended, _, self.info = self.env.step(action)
        return self

    def cards(self, pile):
        cards = self.env.unwrapped.table[pile].reshape(-1)
        return card_names(cards[cards != 0])


def open_body(stock="", **rules):
    """The clubs have run the body down to its last card, the 2♦. The A♦ is on a wing, and there is no gap yet."""
    game = Game("2C", body="3C 4C 5C 6C 7C 8C 9C TC JC QC KC AD 2D", stock=stock, **rules)
    return game.play(*[CLUB] * 12)


def test_the_deal_plays_base_cards_from_the_wings_and_from_their_refills():
    game = Game("AD", body="AH 9D")
    assert game.info["foundation_cards"] == 3
    assert game.cards("wings")[0] == "9D"


def test_after_the_deal_no_play_is_compulsory():
    game = Game("2C")
    assert legal(game.info) == [DRAW, CLUB]
    assert "2C" in game.play(DRAW).cards("wings")


def test_a_gap_is_filled_from_the_body_at_once():
    assert Game("2C", body="9D").play(CLUB).cards("wings")[0] == "9D"


def test_a_drawn_card_lands_on_the_waste_and_is_played_from_there():
    game = Game("", stock="2C").play(DRAW)
    assert (game.cards("waste"), game.info["foundation_cards"]) == (["2C"], 1)
    assert game.play(CLUB).cards("waste") == []


def test_the_bodys_last_card_is_face_up_and_playable_but_never_fills_a_gap():
    game = open_body().play(DIAMOND)
    assert (game.cards("body_card"), len(game.cards("wings"))) == (["2D"], 7)
    assert game.play(DIAMOND).cards("body_card") == []


def test_with_refill_required_a_draw_goes_to_the_gap():
    game = open_body("9D").play(DIAMOND, DRAW)
    assert "9D" in game.cards("wings")
    assert game.cards("waste") == []


def test_with_refill_optional_a_draw_goes_to_the_waste_and_may_be_parked():
    game = open_body("9D", refill="optional").play(DIAMOND, DRAW)
    assert game.cards("waste") == ["9D"]
    assert "9D" in game.play(PARK).cards("wings")


def test_a_gap_forbids_a_redeal_only_if_refill_is_required():
    assert DRAW not in legal(open_body().play(*[DRAW] * 30, DIAMOND).info)
    assert DRAW in legal(open_body(refill="optional").play(*[DRAW] * 30, DIAMOND).info)


def test_a_redeal_is_a_move_of_its_own_and_keeps_the_order():
    game = Game("", stock="9D 5D").play(*[DRAW] * 31)
    assert game.cards("waste") == []
    assert game.play(DRAW, DRAW).cards("waste") == ["5D", "9D"]


def test_two_redeals_are_three_passes():
    game = Game("", body="2C AD AH AS").play(*[DRAW] * 91)
    assert not game.ended
    assert game.play(DRAW).ended


def test_an_ace_follows_a_king():
    env = gym.make(EAGLE_WING)
    rest = [card for card in reversed(PACK) if card not in ("AC", "KC")]
    _, info = env.reset(options={"pack": [*rest[:13], "AC", *rest[13:20], "KC", *rest[20:]]})
    assert CLUB in legal(info)
